// Tells the application's messages from the library's, and finds the call that caused the latter.
#include "ompi/monitor.h"
#include "pml_monitoring/pml.h"

namespace peerscope {
namespace {

Origin internal(Cause cause, bool lasting) {
    return {cause == muted ? Kind::uncounted : Kind::internal, cause, lasting};
}

// Who called the wrapper that returns to `site`. A file's communicator is never the application's.
Caller caller_of(Site site, const MonitoredComm& monitored) {
    if (monitored.made_by == Purpose::file) return walk_stack(site, Reach::file_routine);
    const Code& code = code_at(site);
    if (code.is(Code::binding)) return {code.routine, code.purpose, true, false, false};
    return walk_stack(site, Reach::nearest_routine);
}

// An intercommunicator's collectives also send on its local half, with the same tags.
Cause cause_of_tag(const MonitoredComm& monitored, int tag) {
    const Cause forgotten = other_causes.unidentified_nonblocking;
    const bool for_outer = monitored.outer != nullptr && this_thread.context == 0;
    const Cause outer = for_outer ? monitored.outer->tags.cause_of(tag, no_cause) : no_cause;
    const Cause cause = outer != no_cause ? outer : monitored.tags.cause_of(tag, forgotten);
    return cause == no_cause && monitored.outer != nullptr
               ? monitored.outer->tags.cause_of(tag, forgotten)
               : cause;
}

Cause cause_of_nonblocking(Site site, const MonitoredComm& monitored, int tag) {
    const Cause logged = cause_of_tag(monitored, tag);
    if (logged != no_cause && !may_be_set_up_tag(tag)) return logged;
    // Some blocking collectives draw tags too.
    if (logged == no_cause && this_thread.context != 0) return this_thread.cause();
    const Caller caller = caller_of(site, monitored);
    return logged != no_cause && !caller.constructing ? logged : cause_of(caller, monitored);
}

Origin origin_from_stack(Site site, MonitoredComm& monitored, int tag) {
    const Caller caller = caller_of(site, monitored);
    if (caller.direct && caller.purpose == Purpose::send) {
        if (this_thread.cause() == muted) return internal(muted, true);
        monitored.library_own = false;
        return {Kind::user, no_cause, true};
    }
    if (caller.routine >= first_collective_cause && caller.routine < Ledger::first_numbered_cause &&
        this_thread.context == 0 && !caller.in_progress) {
        ledger().add_caveat(
            "Another collective component took precedence over peerscope's on a communicator, so "
            "collective traffic is too low. Internal traffic is exact.");
    }
    // The receiver of a partitioned send answers its set-up whenever it makes progress.
    if (PEERSCOPE_HAS_PARTITIONED && caller.deferred() && tag >= 0 &&
        monitored.made_by != Purpose::file) {
        partitioned = Partitioned::ready;
        return internal(other_causes.partitioned_set_up, false);
    }
    // ROMIO's sends all come from one binding, whether they are deferred or not.
    const bool lasting = monitored.made_by == Purpose::file && this_thread.context != 0 &&
                         !caller.in_progress && !code_at(site).is(Code::binding);
    return internal(cause_of(caller, monitored), lasting);
}

}  // namespace

Origin origin_of(Site site, MonitoredComm& monitored, int tag) {
    if (monitored.is_muted) return internal(muted, true);
    if (is_nonblocking_tag(tag)) return internal(cause_of_nonblocking(site, monitored, tag), false);
    if (tag < 0 && this_thread.context != 0) return internal(this_thread.cause(), true);
    // These carry batches of operations, and answers to other ranks', so no one call causes them.
    if (tag >= 0 && monitored.made_by == Purpose::window)
        return internal(other_causes.emulation, true);
    return origin_from_stack(site, monitored, tag);
}

// Flattened, because a set-up call's own messages all come this way.
[[gnu::flatten]] void count_send(Site site, Comm comm, int peer, int tag, Bytes bytes) {
    const RouteKey key{comm, site + this_thread.context, peer};
    Route* route = this_thread.routes.find(key);
    Cause cause = this_thread.cause();
    if (route == nullptr) {
        MonitoredComm* monitored = find_monitored(comm);
        if (monitored == nullptr || !monitored->has_peer(peer)) return;
        const Origin origin = origin_of(site, *monitored, tag);
        cause = origin.cause;
        const Subject subject{origin.kind, origin.cause, peer};
        route = origin.lasting ? add_route(monitored->account, key, subject)
                               : route_for(monitored->account, subject);
        if (origin.lasting && route != nullptr) route->word = blocking_send(site);
    }
    if (route != nullptr) route->count_message(bytes);
    this_thread.timer->count_served(cause, bytes);
}

}  // namespace peerscope
