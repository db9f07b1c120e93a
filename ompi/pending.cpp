#include "ompi/pending.h"

#include "ompi/caller.h"

namespace peerscope {
namespace {

using Flag = RoutineMeaning::Flag;
constexpr std::uint32_t has_envelope = Flag::has_peer | Flag::has_tag | Flag::has_communicator;

std::uint64_t address_of(const void* object) { return reinterpret_cast<std::uintptr_t>(object); }

Awaited awaited_by(const ompi_request_t& request) {
    const std::uint64_t comm = address_of(request.req_mpi_object.comm);
    if (request.req_type == OMPI_REQUEST_COLL) {
        return {comm, 0, 0, Flag::collective | Flag::has_communicator};
    }
    if (request.req_type != OMPI_REQUEST_PML) return {};
    if (request_layout == RequestLayout::base) {
        const auto& base = reinterpret_cast<const mca_pml_base_request_t&>(request);
        const Flag direction = base.req_type == MCA_PML_REQUEST_SEND ? Flag::sends : Flag::receives;
        return {address_of(base.req_comm), base.req_peer, base.req_tag, has_envelope | direction};
    }
    RequestNote note{};
    if (request_layout == RequestLayout::noted) {
        std::memcpy(&note, &request.super.registration, sizeof note);
    }
    if (note.flags != Flag::sends && note.flags != Flag::receives) return {};
    return {comm, note.peer, note.tag, has_envelope | note.flags};
}

void list_pending(const Request* requests, std::uint32_t count, ThreadTime& shared) {
    shared.search.step(count, [&](std::uint32_t place) {
        const ompi_request_t* request = requests[place];
        return request != nullptr && !REQUEST_COMPLETE(request) &&
               request->req_state != OMPI_REQUEST_INACTIVE;
    });
    for (const std::uint32_t place : shared.search) {
        shared.pending[shared.pending_listed++] = awaited_by(*requests[place]);
    }
}

Awaited awaited_by(const Timer& timer) {
    const TimeKind kind = kind_of(timer.activity());
    const std::uint32_t loop =
        kind == TimeKind::poll ? static_cast<std::uint32_t>(stored::CallFlag::polls) : 0;
    if ((timer.call & call_bit::route) != 0) {
        const auto& route = *static_cast<const Route*>(timer.object);
        return {address_of(route.object), route.peer, timer.tag, has_envelope | Flag::sends};
    }
    if ((timer.call & call_bit::envelope) != 0) {
        const Flag direction = kind == TimeKind::send ? Flag::sends : Flag::receives;
        return {address_of(timer.object), timer.peer, timer.tag, has_envelope | direction | loop};
    }
    if ((timer.call & call_bit::requests) != 0) {
        const auto any = static_cast<std::uint32_t>(stored::CallFlag::any_one);
        return {0, 0, 0, Flag::waits | loop | ((timer.call & call_bit::any_one) != 0 ? any : 0)};
    }
    if (timer.call != 0 && kind == TimeKind::collective) {
        return {address_of(timer.object), 0, 0, Flag::collective | Flag::has_communicator};
    }
    return {0, 0, 0, loop};
}

// The notes of a call that a long jump or an exception has left may point at anything. Later calls
// look as if they were inside it, and their wrappers leave no frame. A poll has only just returned.
bool is_under_way(const Timer& timer, const Caller& caller) {
    return kind_of(timer.activity()) == TimeKind::poll ||
           (caller.wrapped && (caller.purpose == Purpose::wait || caller.purpose == Purpose::send));
}

}  // namespace

void find_request_layout() {
    const char* name = mca_pml_base_selected_component.pmlm_version.mca_component_name;
    request_layout = RequestLayout::unknown;
    if (same_text(name, "ob1")) request_layout = RequestLayout::base;
    if (same_text(name, "ucx") || same_text(name, "cm")) request_layout = RequestLayout::noted;
}

void describe_wait(Timer timer, ThreadTime& shared) {
    const Caller caller = walk_stack(PEERSCOPE_SITE(), Reach::nearest_routine);
    if (shared.routine == no_cause) {
        shared.routine = caller.routine;
        shared.search = {};
    }
    if (!is_under_way(timer, caller)) timer.call &= ~(call_bit::route | call_bit::requests);
    shared.awaited = awaited_by(timer);
    shared.pending_listed = 0;
    if ((timer.call & call_bit::requests) != 0) {
        list_pending(static_cast<const Request*>(timer.object), timer.peer, shared);
    }
}

}  // namespace peerscope
