// The arguments of one call, by their role, and the same from C and from Fortran.
//
// Ask only for roles that the routine has. Before the call the values are unchecked, as the
// application gave them. With KnownArguments, all but the loads of the values folds away.
#pragma once

#include <type_traits>

#include "common/base/text.h"
#include "common/ledger/counters.h"
#include "tools/profiler/intercept/routine.h"

namespace peerscope::shim {

// Any argument or result: an integer, a handle or an address. Fortran passes only addresses, and
// then the lengths of its strings.
using Word = std::uintptr_t;

template <typename T>
PEERSCOPE_INLINE Word to_word(T value) {
    if constexpr (std::is_pointer_v<T>) {
        return reinterpret_cast<Word>(value);
    } else if constexpr (std::is_floating_point_v<T>) {
        return __builtin_bit_cast(Word, value);
    } else {
        return static_cast<std::make_unsigned_t<T>>(value);
    }
}

template <typename T>
PEERSCOPE_INLINE T from_word(Word word) {
    if constexpr (std::is_pointer_v<T>) {
        return reinterpret_cast<T>(word);
    } else if constexpr (std::is_floating_point_v<T>) {
        return __builtin_bit_cast(T, word);
    } else {
        return static_cast<T>(word);
    }
}

static_assert(std::is_same_v<MPI_Fint, int>, "Fortran's integers are read as C's");

inline void from_fortran(int number, MPI_Comm& handle) { handle = PMPI_Comm_f2c(number); }
inline void from_fortran(int number, MPI_Datatype& handle) { handle = PMPI_Type_f2c(number); }
inline void from_fortran(int number, MPI_File& handle) { handle = PMPI_File_f2c(number); }
inline void from_fortran(int number, MPI_Group& handle) { handle = PMPI_Group_f2c(number); }
inline void from_fortran(int number, MPI_Message& handle) { handle = PMPI_Message_f2c(number); }
inline void from_fortran(int number, MPI_Op& handle) { handle = PMPI_Op_f2c(number); }
inline void from_fortran(int number, MPI_Request& handle) { handle = PMPI_Request_f2c(number); }
inline void from_fortran(int number, MPI_Win& handle) { handle = PMPI_Win_f2c(number); }

// The descriptor by which the thread's present call of mpi_f08 passes MPI_IN_PLACE, if it does.
constexpr Word no_descriptor = 1;
inline PEERSCOPE_THREAD_LOCAL Word in_place_descriptor PEERSCOPE_HIDDEN = no_descriptor;

// A descriptor begins with the address of the data.
inline void look_into_descriptor(Word buffer, Language language) {
    const bool is_in_place = language == Language::fortran08 && has_f08ts() &&
                             *from_word<void* const*>(buffer) == library.fortran_in_place;
    in_place_descriptor = is_in_place ? buffer : no_descriptor;
}

struct AnyRoutine {
    const RoutineInfo* routine;
    bool is_from_fortran;

    [[nodiscard]] const RoutineInfo& info() const { return *routine; }
    [[nodiscard]] bool is_fortran() const { return is_from_fortran; }
    [[nodiscard]] bool has(Role role) const { return routine->has(role); }
};

template <Routine routine, bool is_from_fortran>
struct KnownRoutine {
    static constexpr const RoutineInfo& info() { return info_of(routine); }
    static constexpr bool is_fortran() { return is_from_fortran; }
    static constexpr bool has(Role role) { return info_of(routine).has(role); }
};

template <typename Which>
class ArgumentsOf : public Which {
public:
    using Which::has;
    using Which::info;
    using Which::is_fortran;

    PEERSCOPE_INLINE explicit ArgumentsOf(Word* words, Which which = {})
        : Which(which), words_(words) {}

    [[nodiscard]] PEERSCOPE_INLINE ArgumentsOf<AnyRoutine> any() const {
        return ArgumentsOf<AnyRoutine>(words_, {&info(), is_fortran()});
    }

    // What is written here before the call is what MPI gets.
    [[nodiscard]] PEERSCOPE_INLINE Word& word(Role role) const {
        return words_[info().position_of(role)];
    }

    // Whether C passed a null pointer, which MPI may ignore or refuse.
    [[nodiscard]] PEERSCOPE_INLINE bool is_null(Role role) const {
        return !is_fortran() && has(role) && !is_by_value(role) && word(role) == 0;
    }

    template <typename T>
    [[nodiscard]] PEERSCOPE_INLINE T value(Role role, int element = 0) const {
        return is_by_value(role) ? from_word<T>(word(role))
                                 : from_word<const T*>(word(role))[element];
    }

    // A rank, tag, count or flag; or an element of an array of them.
    [[nodiscard]] PEERSCOPE_INLINE int integer(Role role, int element = 0) const {
        return value<int>(role, element);
    }

    // A count of elements, or one of an array of them.
    [[nodiscard]] PEERSCOPE_INLINE std::int64_t count(Role role, int element = 0) const {
        return info().has_large_counts ? value<MPI_Count>(role, element) : integer(role, element);
    }

    // C's handle. Null if the routine has no such role, or the argument names no object.
    template <typename Handle>
    [[nodiscard]] PEERSCOPE_INLINE Handle handle(Role role, int element = 0) const {
        return has(role) && !is_null(role) ? valid_handle<Handle>(role, element) : nullptr;
    }

    // The same, where MPI has accepted the argument.
    template <typename Handle>
    [[nodiscard]] PEERSCOPE_INLINE Handle valid_handle(Role role, int element = 0) const {
        if (!is_fortran()) return value<Handle>(role, element);
        Handle converted = nullptr;
        from_fortran(integer(role, element), converted);
        return converted;
    }

    // A handle as the application passed it: C's pointer or Fortran's integer.
    [[nodiscard]] PEERSCOPE_INLINE std::uint64_t raw_handle(Role role) const {
        if (is_fortran()) return static_cast<std::uint32_t>(integer(role));
        return is_null(role) ? 0 : value<Word>(role);
    }

    // The application's variable for a request.
    [[nodiscard]] PEERSCOPE_INLINE Word variable(Role role, int element = 0) const {
        const std::size_t size = is_fortran() ? sizeof(MPI_Fint) : sizeof(MPI_Request);
        return word(role) + static_cast<std::size_t>(element) * size;
    }

    [[nodiscard]] PEERSCOPE_INLINE bool in_place(Role buffer) const {
        if (may_have_f08ts && is_fortran() && word(buffer) == in_place_descriptor) return true;
        return word(buffer) == to_word(is_fortran() ? library.fortran_in_place : MPI_IN_PLACE);
    }

    [[nodiscard]] PEERSCOPE_INLINE bool ignores_statuses() const {
        const void* given = from_word<const void*>(word(Role::statuses));
        if (!is_fortran()) return given == MPI_STATUS_IGNORE;
        return given == library.fortran_status_ignore ||
               (has(Role::request_count) && given == library.fortran_statuses_ignore);
    }

    // What the call has returned, given its function's result. mpi_f08 may leave IERROR out.
    [[nodiscard]] PEERSCOPE_INLINE int error(Word result, bool may_be_absent = true) const {
        if (info().fortran_error == absent) return MPI_SUCCESS;  // it returns something else
        if (!is_fortran()) return static_cast<int>(result);
        const Word address = words_[info().fortran_error];
        return may_be_absent && address == 0 ? MPI_SUCCESS : *from_word<const int*>(address);
    }

    // The name of a file or communicator, without Fortran's padding.
    [[nodiscard]] Text text() const {
        const auto* characters = from_word<const char*>(word(Role::text));
        if (characters == nullptr) return {};
        if (!is_fortran()) return Text(characters);
        // The hidden length follows IERROR. It is an int for some compilers, a size_t for others.
        std::size_t length = static_cast<std::uint32_t>(words_[info().fortran_error + 1]);
        while (length > 0 && characters[length - 1] == ' ') --length;
        Text text;
        text.append(characters, strnlen(characters, length));
        return text;
    }

private:
    [[nodiscard]] PEERSCOPE_INLINE bool is_by_value(Role role) const {
        return !is_fortran() && (info().by_value >> info().position_of(role) & 1U) != 0;
    }

    Word* words_;
};

using Arguments = ArgumentsOf<AnyRoutine>;

template <Routine routine, bool is_fortran>
using KnownArguments = ArgumentsOf<KnownRoutine<routine, is_fortran>>;

}  // namespace peerscope::shim
