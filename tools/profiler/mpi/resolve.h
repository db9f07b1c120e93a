// Fills in a Call from its arguments. The dispatcher inlines this for each routine that
// communicates, and the compiler drops what that routine has no argument for.
#pragma once

#include "tools/profiler/mpi/requests.h"
#include "tools/profiler/mpi/volume.h"

namespace peerscope::shim {

// Room for a call's requests and statuses, which is on the stack in most calls. Give it back with
// release_room().
struct CallRoom {
    static constexpr int few = 16;

    void* many;
    std::array<MPI_Request, few> handles;
    std::array<RequestUse, few> uses;
    std::array<MPI_Status, few> statuses;
};

PEERSCOPE_INLINE bool has_communicator(const RoutineInfo& info) {
    if (info.family == Family::other && info.base != Routine::Comm_set_name) return false;
    if (info.family == Family::file || info.family == Family::control) return false;
    return info.has(Role::comm) || info.has(Role::window);
}

// Whether the model must see the routine's calls, even if no listener does.
inline bool model_needs(const RoutineInfo& info) {
    if (info.has(Role::new_request) || info.has(Role::requests)) {
        if (follows_requests != Following::none) return true;
    }
    return follows_communicators &&
           (info.family == Family::communicator || info.family == Family::window);
}

// For a call that has taken place on a communicator or window that the model has not met.
template <typename Given>
PEERSCOPE_INLINE Communicator* add_unseen(const Given& given, bool is_nested) {
    if (!follows_communicators && !needs_communicator(given.info().volume)) return nullptr;
    return given.has(Role::window)
               ? add_unseen(given.template handle<MPI_Win>(Role::window))
               : add_unseen(given.template handle<MPI_Comm>(Role::comm), is_nested);
}

// Copies the handles that the call may overwrite. Returns where its statuses could go. If memory
// runs out, the call counts as one without requests.
template <typename Given>
PEERSCOPE_INLINE MPI_Status* copy_requests(Call& call, const Given& given, CallRoom& room) {
    int count = given.has(Role::request_count) ? given.integer(Role::request_count) : 1;
    MPI_Request* handles = room.handles.data();
    MPI_Status* statuses = room.statuses.data();
    call.requests = room.uses.data();
    if (given.has(Role::request_count)) room.many = nullptr;
    if (PEERSCOPE_UNLIKELY(count > CallRoom::few)) {
        constexpr std::size_t each = sizeof(RequestUse) + sizeof(MPI_Status) + sizeof(Word);
        room.many = checked(std::malloc(count * each));
        if (room.many == nullptr) count = 0;
        call.requests = static_cast<RequestUse*>(room.many);
        handles = reinterpret_cast<MPI_Request*>(call.requests + count);
        statuses = reinterpret_cast<MPI_Status*>(handles + count);
    }
    call.handles = handles;
    call.handle_count = count = given.is_null(Role::requests) ? 0 : std::max(count, 0);
    call.request_count = given.info().completes_requests() ? 0 : count;
    for (int index = 0; index < count; ++index) {
        handles[index] = given.template handle<MPI_Request>(Role::requests, index);
        if (given.info().completes_requests()) continue;
        call.requests[index] = {handles[index], nullptr, nullptr, index, MPI_SUCCESS};
    }
    return statuses;
}

template <typename Given>
PEERSCOPE_INLINE void resolve_arguments(Call& call, Thread& thread, const Given& given,
                                        CallRoom& room) {
    const RoutineInfo& info = given.info();
    if (!has_communicator(info)) {
        call.communicator = nullptr;
    } else {
        const void* handle = given.template handle<MPI_Comm>(Role::comm);
        if (info.has(Role::window)) handle = given.template handle<MPI_Win>(Role::window);
        call.communicator = find_communicator(thread, handle, call.is_nested);
    }
    if (info.has(Role::destination)) {
        call.outgoing = {given.integer(Role::destination), given.integer(Role::send_tag),
                         block_bytes(given, send_side)};
    } else if (info.has(Role::target)) {
        call.outgoing.peer = given.integer(Role::target);
    }
    if (info.has(Role::source)) {
        call.incoming.peer = given.integer(Role::source);
        call.incoming.tag = given.integer(Role::receive_tag);
    }
    if (info.has(Role::message)) call.message = given.template handle<MPI_Message>(Role::message);
    MPI_Status* statuses = room.statuses.data();
    if (info.has(Role::requests)) {
        statuses = copy_requests(call, given, room);
        if (following(given) != Following::none) before_requests_are_used(call, given);
    }
    if (info.has(Role::statuses)) {
        const Word wanted =
            given.ignores_statuses() ? to_word(statuses) : given.word(Role::statuses);
        given.word(Role::statuses) = wanted;
        call.status = from_word<const Status*>(wanted);
    }
}

// How many requests a wait or test says that it has completed, null ones included.
template <typename Given>
PEERSCOPE_INLINE int completion_count(const Call& call, const Given& given) {
    if (given.has(Role::flag) && given.integer(Role::flag) == 0) return 0;
    if (given.has(Role::index_count)) {
        return std::clamp(given.integer(Role::index_count), 0, call.handle_count);
    }
    if (!given.has(Role::request_count)) return 1;
    if (!given.has(Role::index)) return call.handle_count;
    return given.integer(Role::index) == MPI_UNDEFINED ? 0 : 1;
}

template <typename Given>
PEERSCOPE_INLINE void list_completions(Call& call, const Given& given, int error) {
    const bool has_many =
        given.has(Role::request_count) && (given.has(Role::index_count) || !given.has(Role::index));
    // After an error, Fortran's bindings return no statuses.
    if (PEERSCOPE_UNLIKELY(error != MPI_SUCCESS) &&
        (given.is_fortran() || error != (has_many ? MPI_ERR_IN_STATUS : MPI_ERR_TRUNCATE))) {
        return;
    }
    const int count = completion_count(call, given);
    if (given.info().polls()) call.found_nothing = count == 0;
    const int first_index = given.is_fortran() ? 1 : 0;
    int listed = 0;
    for (int number = 0; number < count; ++number) {
        int index = number;
        if (given.has(Role::index)) {
            index = given.integer(Role::index, number) - first_index;
            if (static_cast<unsigned>(index) >= static_cast<unsigned>(call.handle_count)) continue;
        }
        const Status* status = call.status + number;
        const int own_error = has_many && error != MPI_SUCCESS ? status->error : error;
        MPI_Request handle = call.handles[index];
        if (handle == MPI_REQUEST_NULL || (has_many && own_error == MPI_ERR_PENDING)) continue;
        call.requests[listed++] = {handle, nullptr, status, index, own_error};
    }
    call.request_count = listed;
}

// Returns Call::bytes.
template <typename Given>
PEERSCOPE_INLINE Bytes resolve_results(Call& call, const Given& given, int error) {
    const RoutineInfo& info = given.info();
    const bool succeeded = error == MPI_SUCCESS;
    const bool makes = info.has(Role::new_comm) || info.has(Role::new_window);
    const bool frees =
        (info.family == Family::window || info.family == Family::communicator) && !makes;
    if (has_communicator(info) && !frees && PEERSCOPE_UNLIKELY(call.communicator == nullptr) &&
        took_place(error)) {
        call.communicator = add_unseen(given, call.is_nested);
    }
    const Bytes bytes = call.bytes =
        PEERSCOPE_LIKELY(succeeded) ? volume_of(given, call.communicator) : 0;
    if (info.completes_requests()) {
        list_completions(call, given, error);
    } else if (info.polls()) {
        call.found_nothing = succeeded && given.integer(Role::flag) == 0;
    }
    if (info.has(Role::requests) && following(given) != Following::none) {
        after_requests_are_used(call, given);
    }
    if (makes) {
        const bool is_wanted = succeeded && follows_communicators && info.family != Family::other;
        call.new_communicator = is_wanted ? add_made(given.any(), call.communicator) : nullptr;
    }
    if (info.base == Routine::Win_free && succeeded && call.communicator != nullptr) {
        forget_window(*call.communicator);
    }
    if (info.has(Role::new_request)) {
        call.new_handle = nullptr;
        call.new_request = nullptr;
        if (PEERSCOPE_UNLIKELY(!succeeded)) return bytes;
        call.new_handle = given.template valid_handle<MPI_Request>(Role::new_request);
        if (following(given) != Following::none) open_request(call, given, bytes);
    }
    return bytes;
}

// After the listeners.
template <typename Given>
PEERSCOPE_INLINE void release_room(Call& call, const Given& given, CallRoom& room) {
    const RoutineInfo& info = given.info();
    if (!info.has(Role::requests)) return;
    if (following(given) != Following::none) close_used_requests(call, given);
    if (info.has(Role::request_count) && room.many != nullptr) std::free(room.many);
}

}  // namespace peerscope::shim
