#include "coll_monitoring/wrapper.h"

namespace peerscope {

Attribution attribute_call(Comm comm, Site site, Subject subject, Form form, bool on_top) {
    Hooks& hooks = hooks_of(comm);
    MonitoredComm& monitored = *hooks.monitored;
    // A blocking collective inside another call is part of it. A nonblocking one may instead be a
    // step of an MPI_Comm_idup or of nonblocking MPI-IO, unless a collective made the communicator.
    if (this_thread.context != 0 &&
        (form == Form::blocking || (monitored.library_own && monitored.made_by != Purpose::file))) {
        return {this_thread.cause(), false};
    }
    const Caller caller = caller_of(site, monitored);
    if (this_thread.context != 0 || !caller.direct || caller.routine != subject.cause) {
        return {cause_of(caller, monitored), false};
    }
    monitored.library_own = false;
    hooks.covered = hooks.covered || !on_top;
    Slot& slot = hooks.slots[subject.cause - first_collective_cause];
    if (slot.operations == &no_counter) {
        Counter* added = ledger().add_counter(monitored.account, subject);
        if (added == nullptr) return {subject.cause, false};
        slot.operations = added;
    }
    if (slot.operations->gate == Counter::resting) ledger().wake(*slot.operations);
    if (!hooks.covered) slot.operations->gate = site;
    return {subject.cause, true};
}

}  // namespace peerscope
