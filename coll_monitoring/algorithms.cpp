#include "coll_monitoring/algorithms.h"

#include <dlfcn.h>

#include "common/base/rebinding.h"
#include "ompi/bindings.h"
#include "ompi/first_probe.h"
#include "ompi/monitor.h"
#include "ompi/rank_time.h"

namespace peerscope {
namespace {

struct Algorithm {
    Cause routine;
    int module;            // its position among the arguments, right after the communicator
    const char* function;  // after "ompi_coll_base_"
    const char* name;      // as ompi_info spells it for coll/tuned
};

// clang-format off
#define ALGORITHM(collective, module, function, name) \
    Algorithm{cause_of_collective(#collective), module, #collective "_" #function, name}
// A version of Open MPI may lack some.
constexpr std::array algorithms{
    ALGORITHM(allgather, 7, intra_basic_linear, "linear"),
    ALGORITHM(allgather, 7, intra_bruck, "bruck"),
    ALGORITHM(allgather, 7, intra_recursivedoubling, "recursive_doubling"),
    ALGORITHM(allgather, 7, intra_ring, "ring"),
    ALGORITHM(allgather, 7, intra_neighborexchange, "neighbor"),
    ALGORITHM(allgather, 7, intra_two_procs, "two_proc"),
    ALGORITHM(allgather, 7, intra_sparbit, "sparbit"),
    ALGORITHM(allgather, 7, intra_k_bruck, "bruck-k-fanout"),
    ALGORITHM(allgather, 7, direct_messaging, "direct-messaging"),
    ALGORITHM(allgatherv, 8, intra_basic_default, "default"),
    ALGORITHM(allgatherv, 8, intra_bruck, "bruck"),
    ALGORITHM(allgatherv, 8, intra_ring, "ring"),
    ALGORITHM(allgatherv, 8, intra_neighborexchange, "neighbor"),
    ALGORITHM(allgatherv, 8, intra_two_procs, "two_proc"),
    ALGORITHM(allgatherv, 8, intra_sparbit, "sparbit"),
    ALGORITHM(allreduce, 6, intra_basic_linear, "basic_linear"),
    ALGORITHM(allreduce, 6, intra_nonoverlapping, "nonoverlapping"),
    ALGORITHM(allreduce, 6, intra_recursivedoubling, "recursive_doubling"),
    ALGORITHM(allreduce, 6, intra_ring, "ring"),
    ALGORITHM(allreduce, 6, intra_ring_segmented, "segmented_ring"),
    ALGORITHM(allreduce, 6, intra_redscat_allgather, "rabenseifner"),
    ALGORITHM(allreduce, 6, intra_allgather_reduce, "allgather_reduce"),
    ALGORITHM(alltoall, 7, intra_basic_linear, "linear"),
    ALGORITHM(alltoall, 7, intra_pairwise, "pairwise"),
    ALGORITHM(alltoall, 7, intra_bruck, "modified_bruck"),
    ALGORITHM(alltoall, 7, intra_linear_sync, "linear_sync"),
    ALGORITHM(alltoall, 7, intra_two_procs, "two_proc"),
    ALGORITHM(alltoallv, 9, intra_basic_linear, "basic_linear"),
    ALGORITHM(alltoallv, 9, intra_pairwise, "pairwise"),
    ALGORITHM(barrier, 1, intra_basic_linear, "linear"),
    ALGORITHM(barrier, 1, intra_doublering, "double_ring"),
    ALGORITHM(barrier, 1, intra_recursivedoubling, "recursive_doubling"),
    ALGORITHM(barrier, 1, intra_bruck, "bruck"),
    ALGORITHM(barrier, 1, intra_two_procs, "two_proc"),
    ALGORITHM(barrier, 1, intra_tree, "tree"),
    ALGORITHM(bcast, 5, intra_basic_linear, "basic_linear"),
    ALGORITHM(bcast, 5, intra_chain, "chain"),
    ALGORITHM(bcast, 5, intra_pipeline, "pipeline"),
    ALGORITHM(bcast, 5, intra_split_bintree, "split_binary_tree"),
    ALGORITHM(bcast, 5, intra_bintree, "binary_tree"),
    ALGORITHM(bcast, 5, intra_binomial, "binomial"),
    ALGORITHM(bcast, 5, intra_knomial, "knomial"),
    ALGORITHM(bcast, 5, intra_scatter_allgather, "scatter_allgather"),
    ALGORITHM(bcast, 5, intra_scatter_allgather_ring, "scatter_allgather_ring"),
    ALGORITHM(exscan, 6, intra_linear, "linear"),
    ALGORITHM(exscan, 6, intra_recursivedoubling, "recursive_doubling"),
    ALGORITHM(gather, 8, intra_basic_linear, "basic_linear"),
    ALGORITHM(gather, 8, intra_binomial, "binomial"),
    ALGORITHM(gather, 8, intra_linear_sync, "linear_sync"),
    ALGORITHM(reduce, 7, intra_basic_linear, "linear"),
    ALGORITHM(reduce, 7, intra_chain, "chain"),
    ALGORITHM(reduce, 7, intra_pipeline, "pipeline"),
    ALGORITHM(reduce, 7, intra_binary, "binary"),
    ALGORITHM(reduce, 7, intra_binomial, "binomial"),
    ALGORITHM(reduce, 7, intra_in_order_binary, "in-order_binary"),
    ALGORITHM(reduce, 7, intra_redscat_gather, "rabenseifner"),
    ALGORITHM(reduce, 7, intra_knomial, "knomial"),
    ALGORITHM(reduce_scatter, 6, intra_nonoverlapping, "non-overlapping"),
    ALGORITHM(reduce_scatter, 6, intra_basic_recursivehalving, "recursive_halving"),
    ALGORITHM(reduce_scatter, 6, intra_ring, "ring"),
    ALGORITHM(reduce_scatter, 6, intra_butterfly, "butterfly"),
    ALGORITHM(reduce_scatter_block, 6, basic_linear, "basic_linear"),
    ALGORITHM(reduce_scatter_block, 6, intra_recursivedoubling, "recursive_doubling"),
    ALGORITHM(reduce_scatter_block, 6, intra_recursivehalving, "recursive_halving"),
    ALGORITHM(reduce_scatter_block, 6, intra_butterfly, "butterfly"),
    ALGORITHM(scan, 6, intra_linear, "linear"),
    ALGORITHM(scan, 6, intra_recursivedoubling, "recursive_doubling"),
    ALGORITHM(scatter, 8, intra_basic_linear, "basic_linear"),
    ALGORITHM(scatter, 8, intra_binomial, "binomial"),
    ALGORITHM(scatter, 8, intra_linear_nb, "linear_nb")};
#undef ALGORITHM
// clang-format on

constexpr const char* prefix = "ompi_coll_base_";
// Once so many rows are in use, each further one stands for all sizes.
constexpr std::size_t rows_by_size = most_served_rows - 40;

Mutex rows_mutex;
// From a row and an algorithm to the row of that algorithm in the same component, plus 1.
std::array<std::array<std::atomic<std::uint8_t>, algorithms.size()>, most_served_rows> siblings{};

const char* component_of(Comm comm, const void* module) {
    const char* name = "";
    for_each_item<EnabledCollective>(*comm->c_coll->module_list, [&](const auto& enabled) {
        if (enabled.module == module) name = enabled.component_name;
    });
    return name;
}

// `most_served_rows` if there is no room.
std::size_t row_of(Cause routine, const char* component, const char* algorithm,
                   std::uint16_t bucket) {
    ServedKey key{routine, ledger().cause_named(component), ledger().cause_named(algorithm),
                  bucket};
    const Lock lock(rows_mutex);
    ServedKeys& keys = served_keys();
    const auto find = [&] {
        const auto is_it = [&](ServedKey one) { return std::memcmp(&one, &key, sizeof key) == 0; };
        return static_cast<std::size_t>(
            std::find_if(keys.rows.begin(), keys.rows.begin() + keys.count, is_it) -
            keys.rows.begin());
    };
    if (keys.count >= rows_by_size && find() == keys.count) key.bucket = any_size;
    const std::size_t row = find();
    if (row == most_served_rows) {
        ledger().add_caveat("So many algorithms served the collectives that some are not listed.");
    } else if (row == keys.count) {
        keys.rows[row] = key;
        __atomic_store_n(&keys.count, keys.count + 1, __ATOMIC_RELEASE);
    }
    return row;
}

void remember(Slot& slot, const Timer& timer) {
    if (slot.recent != &no_recent_calls) {
        slot.recent->by_size[timer.serving.bucket] = {timer.call, timer.serving};
    }
}

void correct(std::size_t index, std::uintptr_t comm, std::uintptr_t module) {
    Timer& timer = *this_thread.timer;
    const Algorithm& algorithm = algorithms[index];
    // Other collectives, and han's on its own communicators, are steps of this call.
    if (!timer.is_inside() || timer.serving.offset == 0 ||
        timer.call.routine != algorithm.routine ||
        reinterpret_cast<std::uintptr_t>(timer.object) != comm) {
        return;
    }
    Comm own = static_cast<Comm>(const_cast<void*>(timer.object));
    Slot& slot = hooks_of(own).slots[algorithm.routine - first_collective_cause];
    // Or else a component has passed the call on, which it need not do next time.
    const bool is_direct = reinterpret_cast<std::uintptr_t>(slot.recent->module) == module;
    const std::size_t before = row_at(timer.serving.offset) % most_served_rows;
    std::atomic<std::uint8_t>& sibling = siblings[before][index];
    std::size_t row = is_direct ? sibling.load(std::memory_order_relaxed) : 0;
    if (row-- == 0) {
        const char* component = component_of(own, reinterpret_cast<const void*>(module));
        row =
            row_of(algorithm.routine, component, algorithm.name, served_keys().rows[before].bucket);
        if (is_direct) sibling.store(static_cast<std::uint8_t>(row + 1), std::memory_order_relaxed);
    }
    add_to(served_in(timer, timer.serving).calls, ~std::uint64_t{0});
    timer.serving.algorithm = static_cast<std::uint8_t>(index + 1);
    timer.serving.offset = offset_of_row(row);
    add_to(served_in(timer, timer.serving).calls, 1);
    if (is_direct) remember(slot, timer);
}

template <std::size_t Index, typename Function = WordFunction>
struct StandIn;

template <std::size_t Index, typename... Words>
struct StandIn<Index, int (*)(Words...)> {
    static inline WordFunction next = nullptr;

    [[gnu::noinline]] static int cold(Words... words) {
        const std::array all{words...};
        correct(Index, all[algorithms[Index].module - 1], all[algorithms[Index].module]);
        return next(words...);
    }

#if PEERSCOPE_SHORT_CUTS
    static inline auto* const on_miss = cold;

    PEERSCOPE_NAKED static int hot(Words... /*words*/) {
        asm(PEERSCOPE_FIND_TIMER
            "cmpb %[own], %c[algorithm](%%r11)\n"
            "jne 1f\n"
            "jmp *%[next]\n"
            "1: jmp *%[miss]\n"
            :
            : [timer] "i"(offsetof(ThreadState, timer)), [own] "i"(Index + 1),
              [algorithm] "i"(offsetof(Timer, serving) + offsetof(Serving, algorithm)),
              [next] "m"(next), [miss] "m"(on_miss));
    }
#else
    static int hot(Words... words) {
        const bool is_noted = this_thread.timer->serving.algorithm == Index + 1;
        return is_noted ? next(words...) : cold(words...);
    }
#endif
};

struct Entry {
    WordFunction stand_in;
    WordFunction* next;
};

template <std::size_t... Indices>
constexpr std::array<Entry, algorithms.size()> list(std::index_sequence<Indices...> /*indices*/) {
    return {{{StandIn<Indices>::hot, &StandIn<Indices>::next}...}};
}
constexpr auto entries = list(std::make_index_sequence<algorithms.size()>());

void* stand_in_for(const char* symbol) {
    if (!starts_with(symbol, prefix)) return nullptr;
    for (std::size_t index = 0; index < algorithms.size(); ++index) {
        if (!same_text(symbol + std::strlen(prefix), algorithms[index].function)) continue;
        WordFunction& next = *entries[index].next;
        if (next == nullptr) next = reinterpret_cast<WordFunction>(dlsym(RTLD_DEFAULT, symbol));
        return next == nullptr ? nullptr : reinterpret_cast<void*>(entries[index].stand_in);
    }
    return nullptr;
}

// Some algorithms are wrong for an operation that does not commute, if they are forced.
void* stand_in_for_operations(const char* symbol) {
    using Create = void* (*)(bool commutes, Word, Word);
    static Create next = nullptr;
    if (!same_text(symbol, "ompi_op_create_user")) return nullptr;
    next = reinterpret_cast<Create>(dlsym(RTLD_DEFAULT, symbol));
    const Create stand_in = [](bool commutes, Word second, Word third) {
        if (!commutes) __atomic_store_n(&served_keys().may_not_commute, 1, __ATOMIC_RELAXED);
        return next(commutes, second, third);
    };
    return next == nullptr ? nullptr : reinterpret_cast<void*>(stand_in);
}

}  // namespace

void watch_algorithms() {
    if (!is_timing()) return;
    if (rebind_in_openmpi(stand_in_for_operations) == 0) served_keys().may_not_commute = 1;
    served_keys().sees_fallbacks = rebind_in(&ompi_coll_base_framework, stand_in_for) > 0 ? 1 : 0;
    for_each_item<mca_base_component_list_item_t>(
        ompi_coll_base_framework.framework_components, [](const auto& item) {
            const char* name = item.cli_component->mca_component_name;
            if (same_text(name, "tuned") || same_text(name, "basic")) {
                rebind_in(item.cli_component, stand_in_for);
            }
        });
    dlerror();  // the application must not find ours
}

void note_served(Hooks& hooks, Slot& slot, const mca_coll_base_module_t* module, Bytes bytes) {
    Timer& timer = *this_thread.timer;
    if (slot.recent == &no_recent_calls) slot.recent = hooks.monitored->recent_calls.add(module);
    const auto bucket = static_cast<std::uint8_t>(bucket_of(bytes));
    const bool is_direct = slot.recent->module == module;
    timer.serving = is_direct ? slot.recent->by_size[bucket].serving : Serving{};
    if (timer.serving.offset == 0) {
        Comm comm = static_cast<Comm>(const_cast<void*>(timer.object));
        const std::size_t row = row_of(timer.call.routine, component_of(comm, module), "", bucket);
        timer.serving = {0, bucket, offset_of_row(row)};
        if (is_direct) remember(slot, timer);
    }
    add_to(served_in(timer, timer.serving).calls, 1);
}

}  // namespace peerscope
