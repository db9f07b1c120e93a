// One communication of the application, and the edges that belong to it.
//
// Blocking, nonblocking and persistent forms differ only in when the steps come: describe, then
// begin just before MPI starts it, then finish once MPI has completed it. All need Post::mutex.
#pragma once

#include "tools/profiler/core/call.h"
#include "tools/profiler/listeners/critical_path/clocks.h"
#include "tools/profiler/listeners/critical_path/communicators.h"
#include "tools/profiler/listeners/critical_path/post.h"

namespace peerscope::shim::critical {

// One MPI call in progress.
struct Visit {
    ThreadClock* clock = nullptr;
    Nanoseconds start = 0;
    Path arrived;  // all that the call has depended on so far

    Operation* operation = nullptr;   // that the call describes
    Vector<Operation*> requested;     // for each of its requests; null if not followed
    Communicator* freeing = nullptr;  // held

    // The thread's clocks as they were when the call began.
    [[nodiscard]] Path departure() const {
        Moment moment;
        clock->merge_into(moment, start);
        return moment.path;
    }
};

struct Sending {
    int destination = nobody;  // a world rank
    int tag = 0;
    bool is_synchronous = false;
    bool may_block = false;
    Ticket ticket = no_ticket;
};

struct Receiving {
    // As posted, with wildcards; and as matched, once that is known.
    int posted_source = MPI_PROC_NULL;
    int posted_tag = 0;
    int source = MPI_PROC_NULL;
    int tag = 0;
    bool is_listed = false;
    bool may_be_cancelled = false;
    Operation* previous = nullptr;
    Operation* next = nullptr;
};

struct Collective {
    // A relay passes the maximum on in rounds, so it needs log(ranks) stamps for each rank. It
    // takes a call in which all members are present; otherwise stamps go straight to their peers.
    enum class Relay { none, among_all, upwards };

    std::uint64_t context = 0;
    Relay relay = Relay::none;
    bool contributes = true;
    bool listens = true;
    Vector<int> destinations;  // world ranks
    Vector<int> sources;
};

struct Operation {
    Communicator* communicator;  // held
    Sending sending{};
    Receiving receiving{};
    Collective collective{};

    MPI_Request request = nullptr;
    bool is_persistent = false;
    bool is_active = false;
    const Visit* user = nullptr;  // the call that may be freeing the request right now
};

// point_to_point.cpp
void describe_message(Operation& operation, const Call& call);
void begin_message(Operation& operation, const Visit& visit);
// For all that a call has completed, before any of them is finished.
void learn_match(Operation& operation, const MPI_Status& status);
void finish_message(Operation& operation, Visit& visit);
// The application frees the request, and will never see it complete.
void disown_message(Operation& operation, const Visit& visit);
void abandon_message(Operation& operation);
void follow_probe(Communicator& communicator, const Call& call, Visit& visit);

// collectives.cpp
void describe_collective(Operation& operation, const Call& call);
void describe_barrier(Operation& operation, Form form);
void begin_collective(Operation& operation, const Visit& visit);
void finish_collective(Operation& operation, Visit& visit);

// epochs.cpp: post, start, complete and wait
void before_epoch_call(Communicator& window, const Call& call, const Visit& visit);
void after_epoch_call(Communicator& window, const Call& call, Visit& visit);

}  // namespace peerscope::shim::critical
