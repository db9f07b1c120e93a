// One MPI call as listeners see it: the same from C and from Fortran, with C handles, C statuses
// and indices from 0.
//
// Ask only for roles that the routine has (see generate/routines.txt, or has()). Before the call
// the arguments are unchecked, as the application gave them. What the call returns is valid in
// Listener::after, if succeeded().
#pragma once

#include "common/base/text.h"
#include "tools/profiler/core/threads.h"

namespace peerscope::shim {

// A request that a wait or test has found complete.
struct Completion {
    int index;            // among the call's requests
    MPI_Request request;  // as it was before the call
    MPI_Status status;
};

class Call {
public:
    // arguments[i] is the address of the value of parameter i, which is how Fortran passes it.
    Call(Routine routine, Language language, const void* site, void** arguments)
        : info_(info_of(routine)),
          routine_(routine),
          language_(language),
          site_(site),
          arguments_(arguments) {}

    [[nodiscard]] Routine routine() const { return routine_; }
    [[nodiscard]] const RoutineInfo& info() const { return info_; }
    [[nodiscard]] Language language() const { return language_; }
    [[nodiscard]] bool has(Role role) const { return info_.has(role); }

    // Whether the application passed a null pointer, which MPI may ignore or refuse.
    [[nodiscard]] bool is_null(Role role) const { return has(role) && address_of(role) == nullptr; }

    // The return address in the application.
    [[nodiscard]] const void* site() const { return site_; }
    [[nodiscard]] Thread& thread() const { return *thread_; }

    // Made by a callback of the application inside another call. Calls that the library makes for
    // itself reach no listener.
    [[nodiscard]] bool nested() const { return outer_.inside; }

    // Read just before the first Listener::before, and just before the first Listener::after.
    [[nodiscard]] Ticks start() const { return start_; }
    [[nodiscard]] Ticks end() const { return end_; }

    // What the profile counts: without nested calls and excluded time.
    [[nodiscard]] Ticks own_duration() const { return own_duration_; }

    // In Listener::before: keeps time that the listener spent on its own work out of the profile.
    void exclude(Ticks duration) { thread_->current.since += duration; }

    [[nodiscard]] bool succeeded() const { return error_ == MPI_SUCCESS; }
    [[nodiscard]] int error() const { return error_; }

    // What the profile charges the call with: see Volume. 0 before the call and if it failed.
    [[nodiscard]] Bytes bytes() const { return bytes_; }

    // A rank, tag, count or other int; or an element of send_counts or receive_counts.
    [[nodiscard]] int integer(Role role, int element = 0) const {
        return static_cast<const int*>(address_of(role))[element];
    }
    [[nodiscard]] MPI_Count partition_count() const {
        return *static_cast<const MPI_Count*>(address_of(Role::partition_count));
    }
    [[nodiscard]] MPI_Datatype datatype(Role role, int element = 0) const;
    [[nodiscard]] bool in_place(Role buffer) const;

    // count x the size of the datatype on the sending or receiving side; for a routine with arrays
    // of counts, that of one block. They are 0 for a count of 0 or a null datatype.
    [[nodiscard]] Bytes send_bytes(int block = 0) const;
    [[nodiscard]] Bytes receive_bytes(int block = 0) const;

    // Handles as they were before the call, so also of what it frees. Null handles if absent.
    [[nodiscard]] MPI_Comm comm() const { return comm_; }
    [[nodiscard]] MPI_Win window() const { return window_; }
    [[nodiscard]] MPI_File file() const { return file_; }
    [[nodiscard]] MPI_Message message() const { return message_; }
    [[nodiscard]] int request_count() const { return static_cast<int>(requests_.size()); }
    [[nodiscard]] MPI_Request request(int index = 0) const {
        return requests_[static_cast<std::size_t>(index)];
    }
    // The address of the application's variable for request(index), or for new_request().
    [[nodiscard]] const void* request_variable(int index = 0) const;
    [[nodiscard]] MPI_Group group() const;
    [[nodiscard]] MPI_Op op() const;

    // The name of a file or communicator, without Fortran's padding.
    [[nodiscard]] Text text() const;

    [[nodiscard]] MPI_Comm new_comm() const;
    [[nodiscard]] MPI_Win new_window() const;
    [[nodiscard]] MPI_File new_file() const;
    [[nodiscard]] MPI_Message new_message() const;
    [[nodiscard]] MPI_Request new_request() const;

    // The flag of a test or probe; true for a routine without one.
    [[nodiscard]] bool flag() const { return !has(Role::flag) || integer(Role::flag) != 0; }

    // The status of a blocking receive, or of a probe whose flag() is true. It is there even if
    // the application ignores it.
    [[nodiscard]] MPI_Status status(int index = 0) const;

    // For waits and tests. Null and inactive requests appear too, with an empty status. After
    // MPI_ERR_IN_STATUS, each status holds its request's error or MPI_ERR_PENDING.
    [[nodiscard]] int completion_count() const;
    [[nodiscard]] Completion completion(int number) const;

private:
    friend class GeneralCall;

    // Values that fit on the stack in most calls.
    template <typename T>
    class Scratch {
    public:
        bool resize(std::size_t size) {
            size_ = size <= few_.size() || many_.resize(size) ? size : 0;
            return size_ == size;
        }
        [[nodiscard]] std::size_t size() const { return size_; }
        T* data() { return many_.empty() ? few_.data() : many_.data(); }
        const T& operator[](std::size_t at) const { return many_.empty() ? few_[at] : many_[at]; }

    private:
        std::array<T, 16> few_;
        Vector<T> many_;
        std::size_t size_ = 0;
    };

    [[nodiscard]] void* address_of(Role role) const { return arguments_[info_.position_of(role)]; }

    template <typename Handle>
    Handle handle(Role role, Handle (*from_fortran)(MPI_Fint), Handle null, int element = 0) const;

    // Remembers the handles that the call may overwrite, and stands in for ignored statuses.
    // False if memory ran out.
    bool capture();

    const RoutineInfo& info_;
    Routine routine_;
    Language language_;
    const void* site_;
    void** arguments_;

    Thread* thread_ = nullptr;
    CurrentCall outer_{};
    Ticks start_ = 0;
    Ticks end_ = 0;
    Ticks own_duration_ = 0;
    int error_ = MPI_SUCCESS;
    Bytes bytes_ = 0;

    MPI_Comm comm_ = nullptr;
    MPI_Win window_ = nullptr;
    MPI_File file_ = nullptr;
    MPI_Message message_ = nullptr;
    Scratch<MPI_Request> requests_;
    Scratch<MPI_Status> statuses_;
};

// A Fortran string without its padding.
Text fortran_text(const char* characters, std::size_t length);

// The bytes that a status stands for.
inline Bytes bytes_of(const MPI_Status& status) { return status._ucount; }

}  // namespace peerscope::shim
