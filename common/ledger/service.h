// What the components offer to peerscope's own profiler shim, which lives in another shared object.
//
// Reading the pvar `pml_monitoring_service` (one MPI_UNSIGNED_LONG_LONG, continuous, bound to no
// object) after MPI_Init gives the address of a Service, or 0 if monitoring is off. The shim must
// not start MPI_T, which loads every component, so it calls the function whose address is in the
// MCA variable `finder_name`. It is not for applications: both sides must come from one build,
// which `version` lets the shim check.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/ledger/counters.h"
#include "common/ledger/shared_state.h"

namespace peerscope {

// With one peer, as the pvars count it: point-to-point, collective, and one-sided both ways.
using PeerTraffic = std::array<Amount, 3>;

struct Service {
    static constexpr const char* finder_name = "pml_monitoring_service_finder";
    static constexpr std::uint32_t current_version = 5;
    std::uint32_t version;

    // This launch's folder inside the run folder, or null if there is none. It already exists.
    const char* (*job_folder)();

    // While muted, nothing that the calling thread sends or calls is counted. A communicator or
    // window that it creates meanwhile is never counted, muted or not: make one private
    // communicator that way and use it freely.
    void (*mute)(bool muted);

    // Stores the traffic since the previous cut in the run folder as (more of) the phase `name`;
    // a null name leaves that traffic outside all phases. Independent of the flush pvar. Cuts are
    // merged in memory and written with the totals, and cost what has changed since the last.
    void (*cut_phase)(const char* name);

    // The components' own run_while_ending(), for calls to the others here.
    bool (*run_while_ending)(void (*step)(void*), void* context);

    // Adds a sentence to this rank's caveats. Repeats are dropped.
    void (*add_caveat)(const char* sentence);

    // Zeros that the node's collector can read, aligned to 8 bytes and never freed; or null.
    void* (*add_state)(StateKind kind, std::size_t size);

    // The same as cut_phase(), for traffic that add_recorded() is to leave out.
    void (*cut_unrecorded)(const char* name);

    // Adds this rank's traffic so far to an entry for each world rank. False if memory ran out.
    bool (*add_recorded)(PeerTraffic* by_rank, std::size_t ranks);

    // The components' times count from the first and up to the second. The shim calls them when its
    // own work in MPI_Init is done, and before that in MPI_Finalize begins.
    void (*start_times)();
    void (*stop_times)();

    // Runs a write of so many bytes that is not to count as the application's.
    void (*write_own)(std::size_t bytes, void (*write)(void*), void* context);
};

}  // namespace peerscope
