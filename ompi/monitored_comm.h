// What we know about each of Open MPI's communicators.
#pragma once

#include "common/ledger/tag_log.h"
#include "ompi/caller.h"
#include "ompi/openmpi.h"
#include "ompi/recent_calls.h"

namespace peerscope {

// Outlives its communicator for as long as a window, request or pvar handle holds it.
struct MonitoredComm {
    Account& account;
    Purpose made_by;                 // the kind of call that made the communicator
    bool is_muted;                   // it is peerscope's own
    std::atomic<bool> library_own;   // the application never sees it
    MonitoredComm* outer = nullptr;  // the intercommunicator whose local half this is
    TagLog tags{};
    OwnedRecentCalls recent_calls{};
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

// Null until this thread has used the communicator.
inline MonitoredComm* known_to_thread(Comm comm) {
    const Route* route = this_thread.routes.find({comm, 0, nobody});
    return route == nullptr ? nullptr : static_cast<MonitoredComm*>(route->payload);
}
MonitoredComm* introduce_to_thread(Comm comm);

// Null only if memory ran out. After a thread's first use of a communicator this takes no lock.
inline MonitoredComm* find_monitored(Comm comm) {
    if (comm == nullptr) return nullptr;
    MonitoredComm* monitored = known_to_thread(comm);
    return monitored != nullptr ? monitored : introduce_to_thread(comm);
}

MonitoredComm& hold(MonitoredComm& monitored);
void release(MonitoredComm& monitored);

// Open MPI does not tell components when a name changes.
void refresh_names();

// After the first partitioned call, Open MPI duplicates MPI_COMM_WORLD for itself in the
// background. On the stack that looks like the application's MPI_Comm_idup.
enum class Partitioned { unused, setting_up, ready };
inline std::atomic<Partitioned> partitioned{Partitioned::unused};

// The cause of a message or a collective that the library began on a communicator.
[[gnu::always_inline]] inline Cause cause_of(const Caller& caller, const MonitoredComm& monitored) {
    if (monitored.made_by == Purpose::file && (caller.deferred() || this_thread.context == 0))
        return other_causes.nonblocking_io;
    if (caller.deferred()) {
        return partitioned == Partitioned::setting_up ? other_causes.partitioned_set_up
                                                      : other_causes.deferred_set_up;
    }
    return this_thread.context != 0 ? this_thread.cause() : caller.routine;
}

}  // namespace peerscope
