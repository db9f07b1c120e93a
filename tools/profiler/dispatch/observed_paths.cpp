#include "tools/profiler/dispatch/gates.h"

namespace peerscope::shim {
namespace {

struct AllListeners {
    static constexpr bool is_chain = true;
    static Following following() { return follows_requests; }

    template <typename Rest>
    PEERSCOPE_INLINE static void handle(Call& call, Rest /*rest*/) {
        call.invoke = Rest::invoke;
        run_listeners(call);
    }
};

template <Routine routine>
ObservedPaths paths_if_any() {
    // A routine that this Open MPI lacks has no IERROR.
    if constexpr (has_observed_path(info_of(routine)) && info_of(routine).fortran_error != absent) {
        return paths_of<routine, AllListeners>();
    }
    return {};
}

template <std::size_t... index>
ObservedPaths paths_by_index(std::size_t wanted, std::index_sequence<index...> /*indices*/) {
    const std::array<ObservedPaths, routine_count> all{
        paths_if_any<static_cast<Routine>(index)>()...};
    return all[wanted];
}

}  // namespace

ObservedPaths paths_for_all_listeners(Routine routine) {
    return paths_by_index(index_of(routine), std::make_index_sequence<routine_count>{});
}

}  // namespace peerscope::shim
