// What we know about each of Open MPI's communicators.
#pragma once

#include "common/ledger/tag_log.h"
#include "ompi/caller.h"
#include "ompi/openmpi.h"

namespace peerscope {

// Outlives its communicator for as long as a window, request or pvar handle holds it.
struct MonitoredComm {
    Account& account;
    Purpose made_by;                 // the kind of call that made the communicator
    bool is_muted;                   // it is peerscope's own
    std::atomic<bool> library_own;   // the application never sees it
    MonitoredComm* outer = nullptr;  // the intercommunicator whose local half this is
    TagLog tags{};
    std::atomic<int> holders{1};
    bool freed = false;

    [[nodiscard]] bool has_peer(int position) const {
        return position >= 0 && position < account.peers().size();
    }
};

// From the PML, which hears of every communicator.
void start_monitoring(Comm comm);
void stop_monitoring(Comm comm);
void stop_monitoring_all();

// Null only if memory ran out. After a thread's first use of a communicator this takes no lock.
MonitoredComm* find_monitored(Comm comm);

MonitoredComm& hold(MonitoredComm& monitored);
void release(MonitoredComm& monitored);

// Open MPI does not tell components when a name changes.
void refresh_names();

// After the first partitioned call, Open MPI duplicates MPI_COMM_WORLD for itself in the
// background. On the stack that looks like the application's MPI_Comm_idup.
enum class Partitioned { unused, setting_up, ready };
inline std::atomic<Partitioned> partitioned{Partitioned::unused};

// Who called the wrapper that returns to `site`. A file's communicator is never the application's.
inline Caller caller_of(Site site, const MonitoredComm& monitored) {
    if (monitored.made_by == Purpose::file) return walk_stack(Reach::file_routine);
    const Code& code = code_at(site);
    if (code.is(Code::binding)) return {code.routine, code.purpose, true, false, false};
    return walk_stack(Reach::nearest_routine);
}

// The cause of a message or a collective that the library began on a communicator.
Cause cause_of(const Caller& caller, const MonitoredComm& monitored);

}  // namespace peerscope
