#include "tools/profiler/core/fast_path.h"

#include "common/base/mutex.h"

namespace peerscope::shim {

std::array<std::array<Gate, routine_count>, language_count> gates;
std::array<std::atomic<Bytes>, 4096> fortran_type_sizes;

namespace {

Mutex mutex;
std::atomic<bool> allowed;
std::atomic<bool> fortran_has_sizes;  // spares C programs the making of Fortran handles

// Not so in a debugging build of Open MPI, whose objects are larger.
bool sizes_are_where_expected() {
    return stored_size_of(MPI_CHAR) == 1 && stored_size_of(MPI_DOUBLE) == sizeof(double) &&
           stored_size_of(MPI_SHORT_INT) == sizeof(short) + sizeof(int);
}

void set_fortran_size(int handle, Bytes size) {
    const auto index = static_cast<std::size_t>(handle);
    if (index < fortran_type_sizes.size()) {
        fortran_type_sizes[index].store(size, std::memory_order_relaxed);
    }
}

void remember_fortran_size(const Call& call) {
    const Volume volume = call.info().volume;
    const bool receiving =
        volume == Volume::fetched || volume == Volume::scattered || volume == Volume::shares;
    const Role role = receiving ? Role::receive_type : Role::send_type;
    if (!call.has(role)) return;
    fortran_has_sizes.store(true, std::memory_order_relaxed);
    set_fortran_size(call.integer(role), stored_size_of(call.datatype(role)));
}

void remember_comm_size(const Call& call) {
    int inter = 0;
    int size = 0;
    PMPI_Comm_test_inter(call.comm(), &inter);
    if (inter != 0) return;
    PMPI_Comm_size(call.comm(), &size);
    call.thread().comm_size = static_cast<Bytes>(size);
    call.thread().sized_comm.store(raw_handle(call, Role::comm), std::memory_order_relaxed);
}

}  // namespace

void allow_fast_path() { allowed = uses_counter() && sizes_are_where_expected(); }

void forbid_fast_path() {
    const Lock lock(mutex);
    allowed = false;
    for (auto& language : gates) {
        for (Gate& gate : language) gate.open = 0;
    }
}

void prepare_fast_path(const Call& call, void* next) {
    if (!allowed.load(std::memory_order_relaxed)) return;
    const Volume volume = call.info().volume;
    if (call.language() != Language::c) remember_fortran_size(call);
    if (volume == Volume::exchanged || volume == Volume::shares) remember_comm_size(call);

    auto& gate = gates[static_cast<std::size_t>(call.language())][index_of(call.routine())];
    if (gate.open.load(std::memory_order_relaxed) != 0) return;
    const Lock lock(mutex);
    if (!allowed || gate.open != 0) return;
    gate.next = next;
    gate.open = 1;
}

void forget_handles(const Call& call) {
    if (call.routine() == Routine::Comm_free || call.routine() == Routine::Comm_disconnect) {
        for_each_thread([](Thread& thread) { thread.sized_comm = no_comm; });
    }
    if (!call.has(Role::datatype)) return;
    if (call.language() != Language::c) {
        set_fortran_size(call.integer(Role::datatype), 0);
    } else if (fortran_has_sizes.load(std::memory_order_relaxed)) {
        set_fortran_size(PMPI_Type_c2f(call.datatype(Role::datatype)), 0);
    }
}

std::uint64_t raw_handle(const Call& call, Role role) {
    if (call.language() != Language::c) return static_cast<std::uint32_t>(call.integer(role));
    return role == Role::comm ? reinterpret_cast<std::uintptr_t>(call.comm())
                              : reinterpret_cast<std::uintptr_t>(call.window());
}

}  // namespace peerscope::shim
