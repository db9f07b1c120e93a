// What the fast path of wrapper.h relies on, and how the general path keeps it true.
#pragma once

#include "tools/profiler/core/call.h"

namespace peerscope::shim {

struct Gate {
    // 1 stands for: MPI is running, `next` is found, and no listener watches the routine.
    std::atomic<std::uint8_t> open;
    // The function that the wrapper forwards to. It is set before the gate first opens, and stays.
    void* next;
};

extern std::array<std::array<Gate, routine_count>, language_count> gates
    __attribute__((visibility("hidden")));

// The sizes of datatypes by their Fortran handle; 0 if not known.
extern std::array<std::atomic<Bytes>, 4096> fortran_type_sizes
    __attribute__((visibility("hidden")));

// PMPI_Type_size would take half of the budget, so this reads the size where Open MPI keeps it.
// allow_fast_path() checks that it is there.
inline Bytes stored_size_of(MPI_Datatype type) {
    constexpr std::size_t offset = 24;
    Bytes size = 0;
    std::memcpy(&size, reinterpret_cast<const char*>(type) + offset, sizeof size);
    return size;
}

// Between these two, gates may open. MPI must be running.
void allow_fast_path();
void forbid_fast_path();

// Lets later calls like this one, which has succeeded and which nobody watches, take the fast path.
void prepare_fast_path(const Call& call, void* next);

// Before a call: drops what is cached about a handle that it frees or redefines.
void forget_handles(const Call& call);

// A handle as the application passed it, for CurrentCall::handle.
std::uint64_t raw_handle(const Call& call, Role role);

}  // namespace peerscope::shim
