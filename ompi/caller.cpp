#include "ompi/caller.h"

#include <dlfcn.h>
#include <unwind.h>

#include "ompi/monitor.h"
#include "ompi/openmpi.h"

namespace peerscope {

OtherCauses other_causes{};

namespace {

enum class Region : std::uint8_t { outside, library, progress, construction, binding };

// What is known of one return address.
struct Code {
    Region region;
    Purpose purpose;
    Cause routine;
};

// Remembers what dladdr() said, without a lock: an entry is one word, and losing one is harmless.
class CodeCache {
public:
    bool find(Site address, Code& code) const {
        for (std::size_t way = 0; way < ways; ++way) {
            const std::uint64_t word = words_[slot(address, way)].load(std::memory_order_relaxed);
            if (word >> 16U != address) continue;
            code = {static_cast<Region>(word >> 13U & 7U), static_cast<Purpose>(word >> 10U & 7U),
                    static_cast<Cause>(word & largest_cause)};
            return true;
        }
        return false;
    }

    void add(Site address, Code code) {
        if (code.routine > largest_cause) return;
        std::size_t way = 0;
        while (way + 1 < ways && words_[slot(address, way)].load(std::memory_order_relaxed) != 0)
            ++way;
        words_[slot(address, way)].store(
            address << 16U | static_cast<unsigned>(code.region) << 13U |
                static_cast<unsigned>(code.purpose) << 10U | code.routine,
            std::memory_order_relaxed);
    }

    void clear() {
        for (auto& word : words_) word.store(0, std::memory_order_relaxed);
    }

private:
    static constexpr std::size_t size = 2048;
    static constexpr std::size_t ways = 4;
    static constexpr Cause largest_cause = 1023;

    static std::size_t slot(Site address, std::size_t way) {
        return (hash_word(address) + way) % size;
    }

    std::array<std::atomic<std::uint64_t>, size> words_;
};

CodeCache cache;
std::array<const void*, 3> library_bases{};  // libmpi, libopen-pal and ourselves

const void* base_of(const void* address) {
    Dl_info info{};
    return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

bool is_library(const Dl_info& info) {
    const char* slash = std::strrchr(info.dli_fname, '/');
    const char* file = slash == nullptr ? info.dli_fname : slash + 1;
    return std::count(library_bases.begin(), library_bases.end(), info.dli_fbase) != 0 ||
           starts_with(file, "mca_") || starts_with(file, "libmca_");
}

// `name` is without its "MPI_".
Purpose purpose_of(const char* name) {
    if (starts_with(name, "File_")) return Purpose::file;
    if (starts_with(name, "Win_")) return Purpose::window;
    for (const char* prefix : {"Comm_", "Intercomm_", "Cart_", "Graph_", "Dist_graph_", "Init"}) {
        if (starts_with(name, prefix)) return Purpose::constructor;
    }
    const bool sends = strcasestr(name, "send") != nullptr && !starts_with(name, "Psend");
    return sends ? Purpose::send : Purpose::other;
}

Code look_up(Site address) {
    Dl_info info{};
    // One less, because a call may be the last instruction of its function.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr(reinterpret_cast<const void*>(address - 1), &info) == 0 || !is_library(info)) {
        return {Region::outside, Purpose::none, no_cause};
    }
    const char* symbol = info.dli_sname == nullptr ? "" : info.dli_sname;
    for (const char* prefix : {"MPI_", "PMPI_", "MPIX_", "PMPIX_"}) {
        if (!starts_with(symbol, prefix) || info.dli_fbase != library_bases[0]) continue;
        const char* name = symbol + std::strlen(prefix);
        return {Region::binding, purpose_of(name),
                ledger().cause_named(Text("MPI_").append(name).c_str())};
    }
    if (same_text(symbol, "opal_progress")) return {Region::progress, Purpose::none, no_cause};
    const bool constructs =
        same_text(symbol, "ompi_comm_nextcid") || same_text(symbol, "ompi_comm_activate");
    return {constructs ? Region::construction : Region::library, Purpose::none, no_cause};
}

Code code_at(Site address) {
    Code code{};
    if (!cache.find(address, code)) {
        code = look_up(address);
        cache.add(address, code);
    }
    return code;
}

// Only ROMIO calls the bindings from within the library.
bool mpi_io_in_use() { return mca_base_framework_is_open(&ompi_io_base_framework); }

// Goes outwards until it leaves MPI. A routine further out than that has called the application
// back, as attribute functions are, and does not own the call. The exception is MPI-IO, whose calls
// may pass through a PMPI tool on their way to a binding.
class Walk {
public:
    // False when the answer is known.
    bool step(Site address) {
        const Code code = code_at(address);
        const bool found = caller_.purpose != Purpose::none;
        if (code.region == Region::outside) {
            left_mpi_ = found;
            ++frames_outside_;
            return frames_outside_ < most_frames_outside && (!found || mpi_io_in_use());
        }
        if (code.region == Region::binding && (!left_mpi_ || code.purpose == Purpose::file)) {
            caller_.routine = code.routine;
            caller_.purpose = code.purpose;
            caller_.constructing |= code.purpose == Purpose::constructor;
            return code.purpose != Purpose::file;
        }
        if (left_mpi_) return true;
        caller_.in_progress |= code.region == Region::progress;
        caller_.constructing |= code.region == Region::construction;
        return true;
    }

    [[nodiscard]] const Caller& caller() const { return caller_; }

private:
    // Enough for a PMPI tool, or for libevent or UCX between two parts of the library.
    static constexpr int most_frames_outside = 10;

    Caller caller_;
    int frames_outside_ = 0;
    bool left_mpi_ = false;
};

}  // namespace

void start_identifying_callers() {
    // Data, not functions: an executable can stand in for the address of a library's function.
    library_bases = {base_of(&ompi_io_base_framework), base_of(&opal_process_info),
                     base_of(&cache)};
    cache.clear();
    Ledger& names = ledger();
    names.define_cause(fence_cause, "MPI_Win_fence");
    other_causes = {
        names.cause_named("one-sided emulation"),
        names.cause_named("unidentified nonblocking collective"),
        names.cause_named("partitioned set-up"),
        names.cause_named("nonblocking MPI-IO"),
        // With threads, one may take the steps of another's blocking constructor.
        names.cause_named(ompi_mpi_thread_multiple ? "communicator set-up" : "MPI_Comm_idup"),
        names.cause_named("unknown"),
    };
}

Caller walk_stack() {
    Walk walk;
    _Unwind_Backtrace(
        [](_Unwind_Context* frame, void* state) {
            return static_cast<Walk*>(state)->step(_Unwind_GetIP(frame)) ? _URC_NO_REASON
                                                                         : _URC_END_OF_STACK;
        },
        &walk);
    return walk.caller();
}

Caller caller_of(Site site) {
    const Code code = code_at(site);
    const bool in_binding = code.region == Region::binding;
    if (in_binding && !mpi_io_in_use()) return {code.routine, code.purpose, true, false, false};
    Caller caller = walk_stack();
    caller.direct = in_binding && caller.purpose == code.purpose && !caller.in_progress;
    return caller;
}

bool is_in_binding(Site site) { return code_at(site).region == Region::binding; }

}  // namespace peerscope
