// The pvars that hold times.
#include "ompi/components.h"
#include "ompi/pvars.h"
#include "ompi/rank_time.h"

namespace peerscope {
namespace {

enum class Part { all, estimated, elapsed };

template <typename... Kinds>
constexpr unsigned set_of(Kinds... kinds) {
    return ((1U << static_cast<unsigned>(kinds)) | ...);
}
constexpr unsigned every_kind = ~0U;

struct Variable {
    const char* name;
    unsigned kinds;
    Part part;
    const char* description;
};

// clang-format off
constexpr std::array<Variable, 9> variables{{
    {"time_elapsed", 0, Part::elapsed, "Seconds that have passed while MPI calls were timed"},
    {"time_in_mpi", every_kind, Part::all, "Seconds in MPI, summed over the threads"},
    {"time_estimated", every_kind, Part::estimated,
     "The part of pml_monitoring_time_in_mpi that is estimated from samples, and not known to lie within one call"},
    {"time_point_to_point", set_of(TimeKind::send, TimeKind::receive, TimeKind::probe, TimeKind::post), Part::all,
     "Seconds in sends, receives and blocking probes"},
    {"time_waiting", set_of(TimeKind::wait, TimeKind::poll), Part::all,
     "Seconds in waits for requests, and in loops of tests and probes"},
    {"time_collective", set_of(TimeKind::collective), Part::all, "Seconds in collective calls"},
    {"time_one_sided", set_of(TimeKind::one_sided, TimeKind::synchronisation), Part::all,
     "Seconds in one-sided operations and their synchronisation"},
    {"time_file", set_of(TimeKind::file), Part::all, "Seconds in MPI-IO"},
    {"time_other", set_of(TimeKind::other), Part::all, "Seconds in any other routine that communicates"},
}};
// clang-format on

Nanoseconds read(const Variable& variable) {
    const TimeState state = time_state();
    if (state.rank == nullptr || state.rank->began == 0) return 0;
    const Nanoseconds now = state.rank->ended != 0 ? state.rank->ended : monotonic_clock();
    if (variable.part == Part::elapsed) return now - state.rank->began;
    time_finely();
    // The latest sample counts in full now, and not towards what the application does next.
    const Nanoseconds soon = now + 10'000'000;
    Nanoseconds sum = 0;
    for (const ThreadTime* thread : state.threads) {
        for (Activity activity = 0; activity < activity_count; ++activity) {
            if ((variable.kinds & set_of(kind_of(activity))) == 0) continue;
            const auto [exact, estimated] = spent_on(*thread, activity, state.rank->sampled, soon);
            sum += estimated + (variable.part == Part::all ? exact : 0);
        }
    }
    // A reading that meets the sampler at work may count an interval twice, and none may fall.
    static std::array<std::atomic<Nanoseconds>, variables.size()> highest;
    std::atomic<Nanoseconds>& most = highest[&variable - variables.data()];
    return most = std::max(sum, most.load());
}

int get(const mca_base_pvar_t* pvar, void* value, void* /*object*/) {
    *static_cast<double*>(value) =
        static_cast<double>(read(*static_cast<const Variable*>(pvar->ctx))) / 1e9;
    return OMPI_SUCCESS;
}

int notify(mca_base_pvar_t* /*pvar*/, mca_base_pvar_event_t event, void* /*object*/, int* count) {
    if (event == MCA_BASE_PVAR_HANDLE_BIND) *count = 1;
    // With timing off, zeros from a started handle would be false.
    if (event == MCA_BASE_PVAR_HANDLE_START && !is_timing()) return OMPI_ERR_NOT_AVAILABLE;
    return OMPI_SUCCESS;
}

}  // namespace

void register_time_pvars() {
    for (const Variable& variable : variables) {
        mca_base_pvar_register("ompi", "pml", component_name, variable.name, variable.description,
                               OPAL_INFO_LVL_4, MPI_T_PVAR_CLASS_TIMER, MCA_BASE_VAR_TYPE_DOUBLE,
                               nullptr, MPI_T_BIND_NO_OBJECT, MCA_BASE_PVAR_FLAG_READONLY, get,
                               nullptr, notify, const_cast<Variable*>(&variable));
    }
}

}  // namespace peerscope
