// What the generated wrappers are made of.
//
// The fast path keeps the plain profile and nothing else. It has no allocation, lock or call but
// the one it wraps. Whatever is unusual, and every call that a listener watches, takes the general
// path, which gives the same numbers.
#pragma once

#include <cstdarg>
#include <utility>

#include "tools/profiler/core/fast_path.h"
#include "tools/profiler/core/general_call.h"

#define PEERSCOPE_LIKELY(condition) __builtin_expect((condition), true)
// The empty statement keeps each test a branch. Merged, they take more instructions.
#define PEERSCOPE_HOLDS(condition) (PEERSCOPE_LIKELY(condition) && ::peerscope::shim::barrier())
#define PEERSCOPE_ALIAS(name, original) \
    PEERSCOPE_EXPORT decltype(original) name __attribute__((alias(#original)))

// Other tools take the name of a region after MPI_Pcontrol's level, and one may come after us.
#define PEERSCOPE_NEXT_VARIADIC(name, last) \
    std::va_list rest;                      \
    va_start(rest, last);                   \
    Word name = va_arg(rest, Word);         \
    va_end(rest)

namespace peerscope::shim {

[[gnu::always_inline]] inline bool barrier() {
    __asm__ volatile("");
    return true;
}

// A Fortran argument: an address, or the hidden length of a string.
using Word = void*;

template <Language language>
class FastCall {
public:
    [[gnu::always_inline]] explicit FastCall(Routine routine) : routine_(routine) {}

    [[gnu::always_inline]] bool open() {
        thread_ = this_thread;
        // One comparison for "open, and not inside another call".
        return gate().open.load(std::memory_order_acquire) >
               static_cast<std::uint8_t>(thread_->current.inside);
    }

    static int integer(int value) { return value; }
    static int integer(Word address) { return *static_cast<const int*>(address); }

    static bool in_place(const void* buffer) {
        return buffer == (language == Language::c ? MPI_IN_PLACE : library.fortran_in_place);
    }

    [[gnu::always_inline]] bool measure(int count, MPI_Datatype type) {
        if (!PEERSCOPE_LIKELY(type != nullptr)) return false;
        bytes_ = static_cast<Bytes>(count) * stored_size_of(type);
        measured_ = true;
        return true;
    }

    [[gnu::always_inline]] bool measure(int count, Word type) {
        const auto handle = static_cast<std::uint32_t>(integer(type));
        if (!PEERSCOPE_LIKELY(handle < fortran_type_sizes.size())) return false;
        const Bytes size = fortran_type_sizes[handle].load(std::memory_order_relaxed);
        bytes_ = static_cast<Bytes>(count) * size;
        measured_ = true;
        return size != 0;
    }

    template <typename Comm>
    [[gnu::always_inline]] bool for_each_rank(Comm comm) {
        bytes_ *= thread_->comm_size;
        return raw(comm) == thread_->sized_comm.load(std::memory_order_relaxed);
    }

    template <typename Status>
    [[gnu::always_inline]] void measure_by_status(Status*& status) {
        const void* ignored = language == Language::c ? nullptr : library.fortran_status_ignore;
        if (status == ignored) status = &thread_->spare_status;
        thread_->status = status;
        by_status_ = true;
    }

    template <typename Handle>
    [[gnu::always_inline]] void set_handle(Handle handle) {
        thread_->current.handle = raw(handle);
    }
    template <typename Integer>
    [[gnu::always_inline]] void set_peer(Integer peer) {
        thread_->current.peer = integer(peer);
    }
    template <typename Integer>
    [[gnu::always_inline]] void set_tag(Integer tag) {
        thread_->current.tag = integer(tag);
    }

    [[gnu::always_inline]] void start() {
        if (measured_) thread_->bytes = bytes_;
        thread_->current.routine = routine_;
        thread_->current.language = language;
        thread_->current.inside = true;
        thread_->current.since = read_counter_before_call();
    }

    template <typename Function>
    [[gnu::always_inline]] Function* next() const {
        return reinterpret_cast<Function*>(gate().next);
    }

    template <typename Result, typename... Words>
    [[gnu::always_inline]] Result forward(Words... words) const {
        return next<Result(Words...)>()(words...);
    }

    template <typename Result>
    [[gnu::always_inline]] Result finish(Result result) {
        stop();
        return result;
    }

    [[gnu::always_inline]] int finish_with_bytes(int error) {
        Tally& tally = stop();
        if (PEERSCOPE_LIKELY(error == MPI_SUCCESS)) tally.bytes += bytes();
        return error;
    }

    // mpi_f08 may leave IERROR out.
    [[gnu::always_inline]] Word finish_with_bytes(Word /*unused*/, Word error) {
        const bool absent_error = language == Language::fortran08 && error == nullptr;
        finish_with_bytes(absent_error ? MPI_SUCCESS : integer(error));
        return nullptr;
    }

    // Prepares general_call(), which gets the arguments untouched so that it can be a tail call.
    [[gnu::always_inline]] void divert(const void* site) const {
        diverted = {site, routine_, language};
    }

private:
    [[nodiscard, gnu::always_inline]] const Gate& gate() const {
        return gates[static_cast<std::size_t>(language)][index_of(routine_)];
    }

    static std::uint64_t raw(Word handle) { return static_cast<std::uint32_t>(integer(handle)); }
    static std::uint64_t raw(MPI_Comm comm) { return reinterpret_cast<std::uintptr_t>(comm); }
    static std::uint64_t raw(MPI_Win window) { return reinterpret_cast<std::uintptr_t>(window); }

    [[gnu::always_inline]] Tally& stop() {
        const Ticks duration = read_counter() - thread_->current.since;
        Tally& tally = (*thread_->tallies.load(std::memory_order_consume))[index_of(routine_)];
        tally.add(duration);
        thread_->current.inside = false;
        return tally;
    }

    [[nodiscard, gnu::always_inline]] Bytes bytes() const {
        if (!by_status_) return thread_->bytes;
        // Fortran aligns a status only as an integer.
        decltype(MPI_Status::_ucount) count = 0;
        std::memcpy(&count,
                    static_cast<const char*>(thread_->status) + offsetof(MPI_Status, _ucount),
                    sizeof count);
        return count;
    }

    Routine routine_;
    Thread* thread_ = nullptr;
    Bytes bytes_ = 0;
    bool measured_ = false;
    bool by_status_ = false;
};

// Whether a parameter is the address of its data, as opposed to an integer, handle or callback.
template <typename T, typename Target = std::remove_cv_t<std::remove_pointer_t<T>>>
constexpr bool is_address = std::is_pointer_v<T> && !std::is_function_v<Target> &&
                            (!std::is_class_v<Target> || std::is_same_v<Target, MPI_Status>);

template <typename T>
void* address_of_value(T& parameter) {
    if constexpr (is_address<T>) {
        return const_cast<void*>(static_cast<const void*>(parameter));
    } else {
        return static_cast<void*>(&parameter);
    }
}

template <typename T>
T value_at(void* address) {
    if constexpr (is_address<T>) {
        return static_cast<T>(address);
    } else {
        return *static_cast<T*>(address);
    }
}

template <typename Result, typename... Parameters, std::size_t... position>
Result call_with(void* function, [[maybe_unused]] void** arguments,
                 std::index_sequence<position...> /*unused*/) {
    return reinterpret_cast<Result (*)(Parameters...)>(function)(
        value_at<Parameters>(arguments[position])...);
}

// Shared by all routines with one signature.
template <typename Result, typename... Parameters>
[[gnu::noinline]] Result general_call(Parameters... parameters) {
    std::array<void*, sizeof...(Parameters)> arguments{address_of_value(parameters)...};
    GeneralCall call(diverted, arguments.data());
    void* next = call.enter();
    if (next == nullptr) {
        if constexpr (std::is_same_v<Result, int>) return call.answer_without_mpi();
        call.answer_without_mpi();
        return Result{};
    }
    Result result = call_with<Result, Parameters...>(next, arguments.data(),
                                                     std::index_sequence_for<Parameters...>{});
    if constexpr (std::is_same_v<Result, int>) {
        call.leave(result);
    } else {
        call.leave(MPI_SUCCESS);
    }
    return result;
}

}  // namespace peerscope::shim
