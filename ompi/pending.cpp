#include "ompi/pending.h"

#include "common/ledger/awaited.h"
#include "ompi/caller.h"

namespace peerscope {
namespace {

using Flag = RoutineMeaning::Flag;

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

void list_pending(const Request* requests, std::uint32_t count, ThreadTime::Told& shared) {
    shared.search.step(count, [&](std::uint32_t place) {
        const ompi_request_t* request = requests[place];
        return request != nullptr && !REQUEST_COMPLETE(request) &&
               request->req_state != OMPI_REQUEST_INACTIVE;
    });
    for (const std::uint32_t place : shared.search) {
        shared.pending[shared.pending_listed++] = awaited_by(*requests[place]);
    }
}

// The notes of a call that a long jump or an exception has left may point at anything. Later calls
// look as if they were inside it, and their wrappers leave no frame. A poll has only just returned.
bool is_under_way(const Timer& timer, const Caller& caller) {
    return kind_of(timer.call.activity) == TimeKind::poll ||
           (caller.wrapped && (caller.purpose == Purpose::wait || caller.purpose == Purpose::send));
}

}  // namespace

void find_request_layout() {
    const char* name = mca_pml_base_selected_component.pmlm_version.mca_component_name;
    request_layout = RequestLayout::unknown;
    if (same_text(name, "ob1")) request_layout = RequestLayout::base;
    if (same_text(name, "ucx") || same_text(name, "cm")) request_layout = RequestLayout::noted;
}

void describe_wait(ThreadTime& time) {
    const Timer& timer = time.timer;
    ThreadTime::Told& told = time.told;
    const Caller caller = walk_stack(PEERSCOPE_SITE(), Reach::nearest_routine);
    if (std::exchange(told.described, timer.wait()) != timer.wait()) {
        told.routine = caller.routine;
        told.search = {};
    }
    told.awaited = awaited_in(timer);
    told.pending_listed = 0;
    if (timer.call.state >= CallWord::requests && is_under_way(timer, caller)) {
        list_pending(static_cast<const Request*>(timer.object), timer.peer, told);
    }
}

}  // namespace peerscope
