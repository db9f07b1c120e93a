// pml_monitoring_service: how the profiler shim reaches the components. See
// common/ledger/service.h.
#include "common/ledger/service.h"
#include "ompi/components.h"
#include "ompi/monitor.h"
#include "ompi/parameters.h"
#include "ompi/pvars.h"
#include "ompi/rank_time.h"
#include "ompi/thread.h"

namespace peerscope {
namespace {

bool add_recorded(PeerTraffic* by_rank, std::size_t ranks) {
    const Snapshot recorded = ledger().recorded();
    const auto add = [&](std::size_t column, std::initializer_list<Kind> kinds) {
        for (const auto [peer, amount] : recorded.per_peer(kinds)) {
            if (static_cast<std::size_t>(peer) < ranks) by_rank[peer][column].add(amount);
        }
    };
    add(0, {Kind::user});
    if (parameters.enable == together) add(0, {Kind::internal});
    add(1, {Kind::one_to_all, Kind::all_to_one, Kind::all_to_all});
    add(2, {Kind::rma_sent, Kind::rma_fetched});
    return !memory_ran_out;
}

// The thread may be muted inside a call, or after one that it has abandoned.
void mute(bool on) {
    [[gnu::tls_model("initial-exec")]] static __thread Context unmuted = 0;
    if (this_thread.context != context_of(muted)) unmuted = this_thread.context;
    this_thread.context = on ? context_of(muted) : unmuted;
}

constexpr Service service{
    Service::current_version,
    job_folder,
    mute,
    [](const char* name) { cut_profiler_phase(name, Recording::on); },
    run_while_ending,
    [](const char* sentence) { ledger().add_caveat(sentence); },
    [](StateKind kind, std::size_t size) {
        Vector<char> zeros;
        return zeros.resize(size) ? ledger().add_state(kind, zeros.data(), size) : nullptr;
    },
    [](const char* name) { cut_profiler_phase(name, Recording::off); },
    add_recorded,
    restart_timing,
    stop_timing,
    write_own,
};

const Service* find_service() { return is_monitoring() ? &service : nullptr; }

int get(const mca_base_pvar_t* /*pvar*/, void* value, void* /*object*/) {
    *static_cast<unsigned long long*>(value) = reinterpret_cast<std::uintptr_t>(find_service());
    return OMPI_SUCCESS;
}

}  // namespace

void register_service_pvar() {
    static unsigned long long finder;
    finder = reinterpret_cast<std::uintptr_t>(find_service);
    mca_base_var_register("ompi", nullptr, nullptr, Service::finder_name,
                          "For peerscope's profiler library only",
                          MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, nullptr, MPI_T_BIND_NO_OBJECT,
                          static_cast<mca_base_var_flag_t>(MCA_BASE_VAR_FLAG_INTERNAL |
                                                           MCA_BASE_VAR_FLAG_DEFAULT_ONLY),
                          OPAL_INFO_LVL_9, MCA_BASE_VAR_SCOPE_CONSTANT, &finder);
    mca_base_pvar_register("ompi", "pml", component_name, "service",
                           "For peerscope's profiler library only", OPAL_INFO_LVL_9,
                           MPI_T_PVAR_CLASS_GENERIC, MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, nullptr,
                           MPI_T_BIND_NO_OBJECT,
                           static_cast<mca_base_pvar_flag_t>(MCA_BASE_PVAR_FLAG_READONLY |
                                                             MCA_BASE_PVAR_FLAG_CONTINUOUS),
                           get, nullptr, nullptr, nullptr);
}

}  // namespace peerscope
