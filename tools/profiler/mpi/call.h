// One MPI call as listeners see it: the same from C and from Fortran, with its communicator, peers
// and requests resolved. A field has a value only if the routine has such an argument.
#pragma once

#include "tools/profiler/mpi/abi.h"
#include "tools/profiler/mpi/communicators.h"

namespace peerscope::shim {

struct Call;
struct Request;

// What a listener does with a call. It must call Call::proceed() once.
using Handler = void (*)(Call&);

// One direction of a call, as its arguments give it: a rank in the communicator or window, and
// perhaps wildcards. A one-sided call's target counts as a destination, and has no tag.
struct Message {
    int peer;
    int tag;
    Bytes bytes;  // of an outgoing one
};

// The destination, or else the source, target or root. The routine may have none of them.
constexpr Role peer_role(const RoutineInfo& info) {
    if (info.has(Role::destination)) return Role::destination;
    if (info.has(Role::source)) return Role::source;
    return info.has(Role::target) ? Role::target : Role::root;
}

// That peer and its tag, or MPI_PROC_NULL and MPI_ANY_TAG.
template <typename Given>
PEERSCOPE_INLINE Message addressed_message(const Given& given, Bytes bytes) {
    const Role peer = peer_role(given.info());
    const Role tag = given.has(Role::send_tag) ? Role::send_tag : Role::receive_tag;
    return {given.has(peer) ? given.integer(peer) : MPI_PROC_NULL,
            given.has(tag) ? given.integer(tag) : MPI_ANY_TAG, bytes};
}

// One of the application's requests, in a call that starts, completes, cancels or frees it.
struct RequestUse {
    MPI_Request handle;    // as it was before the call
    Request* request;      // null if it is not followed
    const Status* status;  // of a completion
    int index;             // among the call's requests
    int error;             // of a completion
};

// A message that was too long has been received all the same.
constexpr bool took_place(int error) { return error == MPI_SUCCESS || error == MPI_ERR_TRUNCATE; }

struct Call {
    Routine routine;
    Language language;
    // Made by a callback of the application inside another call. Calls that the library makes for
    // itself reach no listener.
    bool is_nested;
    // These two are false until the routine has returned. A listener sets the second if it has
    // since done so much that `end` is no longer the present time.
    bool found_nothing;  // a test or probe
    bool is_delayed;
    const void* site;  // the return address in the application
    Thread* thread;
    Ticks start;

    // Of a call that communicates, or makes or frees a communicator or window. Before the call it
    // is null unless the shim has met it, and afterwards only if the call has failed.
    Communicator* communicator;
    Message outgoing;
    Message incoming;
    MPI_Message message;  // that a matched receive takes

    // Before the call, all that it starts, cancels or frees. For a wait or test, afterwards, those
    // that it has found complete, but for null requests.
    RequestUse* requests;
    int request_count;

    // Runs the other listeners and the routine itself. The fields below are valid after that.
    PEERSCOPE_INLINE void proceed() { (*handlers++)(*this); }

    int error;
    Ticks end;
    Ticks own_duration;  // what the profile counts: without nested calls
    Bytes bytes;         // what the profile charges it with: see Volume. 0 if it failed

    // Of a blocking receive or a probe. It is there even if the application ignores it.
    const Status* status;

    // Null if the call has failed.
    MPI_Request new_handle;
    Request* new_request;  // also null if it is not followed
    Communicator* new_communicator;

    [[nodiscard]] bool succeeded() const { return error == MPI_SUCCESS; }
    [[nodiscard]] const RoutineInfo& info() const { return info_of(routine); }
    [[nodiscard]] Arguments arguments() const {
        return Arguments(words, {&info(), language != Language::c});
    }

    struct Uses {
        RequestUse* first;
        RequestUse* last;
        [[nodiscard]] RequestUse* begin() const { return first; }
        [[nodiscard]] RequestUse* end() const { return last; }
    };
    [[nodiscard]] Uses uses() const { return {requests, requests + request_count}; }

    // These belong to the dispatcher and the model.
    Word* words;
    const Handler* handlers;
    Handler invoke;
    const MPI_Request* handles;  // all the call's requests, as they were
    int handle_count;
    std::uint64_t requests_before;  // how many the model had met when the call began
};

}  // namespace peerscope::shim
