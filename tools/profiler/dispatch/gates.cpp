#include "tools/profiler/dispatch/gates.h"

#include "common/base/mutex.h"
#include "tools/profiler/listeners/listeners.h"

namespace peerscope::shim {
namespace {

struct Watchers {
    std::atomic<std::uint8_t> Gate::*fast_flag;       // the one that may open, or null
    std::array<Handler, most_handlers + 1> handlers;  // then one that invokes the routine
    ObservedPaths paths;                              // of the only listener, if it has them
};

std::array<Watchers, routine_count> watchers;
Mutex mutex;
std::atomic<bool> fortran_has_sizes;  // spares C programs the making of Fortran handles

void set_fortran_size(int handle, Bytes size) {
    const auto index = static_cast<std::size_t>(handle);
    if (index < fortran_type_sizes.size()) {
        fortran_type_sizes[index].store(size, std::memory_order_relaxed);
    }
}

Watchers watchers_of(const RoutineInfo& routine) {
    Watchers found{&Gate::fast, {}, {}};
    std::size_t count = 0;
    for (const Listener* listener : listeners()) {
        const Handler handler = listener->handler_for(routine);
        if (handler == nullptr) continue;
        const bool is_by_site = count == 0 && listener->counts_by_site() && routine.communicates();
        found.fast_flag = is_by_site ? &Gate::by_site : nullptr;
        const bool is_alone = count == 0 && !threads_call_mpi;
        found.paths = is_alone ? listener->own_paths_for(routine_of(routine)) : ObservedPaths{};
        found.handlers[count++] = handler;
    }
    found.handlers[count] = [](Call& call) { call.invoke(call); };
    if (model_needs(routine) || !uses_counter() || !abi.has_stored_sizes) found.fast_flag = nullptr;
    return found;
}

[[gnu::noinline]] void prepare_fast_path(const Call& call) {
    const Arguments given = call.arguments();
    const Volume volume = call.info().volume;
    // The conversions from C to Fortran return a handle, not an error.
    if (volume != Volume::none && !call.succeeded()) return;
    if (given.is_fortran() && given.has(usual_type(volume)) && has_usual_volume(given)) {
        fortran_has_sizes.store(true, std::memory_order_relaxed);
        set_fortran_size(given.integer(usual_type(volume)),
                         size_of(given.handle<MPI_Datatype>(usual_type(volume))));
    }
    const Communicator* communicator = call.communicator;
    if (needs_communicator(volume) && communicator != nullptr && !communicator->is_inter() &&
        !communicator->is_freed()) {
        learn_size(*call.thread, given.raw_handle(Role::comm), communicator->members->size());
    }
    auto& flag = gate_of(call.routine, call.language).*watchers[index_of(call.routine)].fast_flag;
    if (flag.load(std::memory_order_relaxed) != 0) return;
    const Lock lock(mutex);
    if (is_running()) flag = 1;
}

}  // namespace

void prepare_gates() {
    std::transform(routine_table.begin(), routine_table.end(), watchers.begin(), watchers_of);
}

void close_gates() {
    const Lock lock(mutex);
    for (auto& language : gates) {
        for (Gate& gate : language) gate.fast = gate.by_site = gate.observed = 0;
    }
}

void open_for_observing(Routine routine, Language language, void* next) {
    Gate& gate = gate_of(routine, language);
    if (gate.observed.load(std::memory_order_acquire) != 0) return;
    const Lock lock(mutex);
    if (gate.next == nullptr) {
        ObservedPaths paths = watchers[index_of(routine)].paths;
        if (paths.c == nullptr) paths = paths_for_all_listeners(routine);
        gate.next = next;
        gate.observed_path = language == Language::c ? paths.c : paths.fortran;
    }
    if (is_running()) gate.observed = 1;
}

void run_listeners(Call& call) {
    const Watchers& watching = watchers[index_of(call.routine)];
    call.handlers = watching.handlers.data();
    call.proceed();
    if (PEERSCOPE_UNLIKELY(watching.fast_flag != nullptr)) prepare_fast_path(call);
}

void forget_datatype(const Arguments& call) {
    if (call.is_fortran()) return set_fortran_size(call.integer(Role::datatype), 0);
    MPI_Datatype type = call.handle<MPI_Datatype>(Role::datatype);
    if (type != nullptr && fortran_has_sizes.load(std::memory_order_relaxed)) {
        set_fortran_size(PMPI_Type_c2f(type), 0);
    }
}

}  // namespace peerscope::shim
