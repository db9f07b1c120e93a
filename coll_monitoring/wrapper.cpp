#include "coll_monitoring/wrapper.h"

namespace peerscope {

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
