#include "coll_monitoring/wrapper.h"

namespace peerscope {

// A context does not settle it: the application may have been called back, or have left the call
// that set the context by an exception.
bool application_called_binding(Site site) {
    if (this_thread.context == 0) return true;
    return this_thread.cause() != muted &&
           walk_stack(site, Reach::file_routine).purpose != Purpose::file;
}

bool admit_application(Hooks& hooks, Site site, Subject subject, bool on_top) {
    hooks.monitored->library_own = false;
    hooks.covered = hooks.covered || !on_top;
    Slot& slot = hooks.slots[subject.cause - first_collective_cause];
    if (slot.operations == &no_counter) {
        Counter* added = ledger().add_counter(hooks.monitored->account, subject);
        if (added == nullptr) return false;
        slot.operations = added;
    }
    if (slot.operations->gate == Counter::resting) ledger().wake(*slot.operations);
    if (!hooks.covered) slot.operations->gate = site;
    return true;
}

}  // namespace peerscope
