#include "ompi/code.h"

#include <dlfcn.h>

#include "ompi/bindings.h"
#include "ompi/monitor.h"
#include "ompi/openmpi.h"

namespace peerscope {
namespace {

// Ends every bucket, and stands for an address that there was no memory for.
constexpr Code unknown_code{0, nullptr, {}, Code::outside, Purpose::none, no_cause};

// Open MPI's components, and the libraries that call them back.
constexpr std::array library_prefixes{
    "mca_",    "libmca_", "libopen-rte", "libevent-", "libevent_core", "libucp.", "libuct",
    "libucs.", "libucc",  "hmca_",       "libhcoll",  "libfabric.",    "libpsm"};
std::array<const void*, 3> library_bases{};  // the frameworks', libopen-pal and ourselves

const void* base_of(const void* address) {
    Dl_info info{};
    return dladdr(address, &info) != 0 ? info.dli_fbase : nullptr;
}

bool has_bindings(const Dl_info& info) {
    const auto is_it = [&](const Bindings& one) { return one.base == info.dli_fbase; };
    return std::any_of(bindings().begin(), bindings().end(), is_it);
}

bool is_library(const Dl_info& info) {
    const char* slash = std::strrchr(info.dli_fname, '/');
    const char* file = slash == nullptr ? info.dli_fname : slash + 1;
    return std::count(library_bases.begin(), library_bases.end(), info.dli_fbase) != 0 ||
           has_bindings(info) ||
           (std::strstr(file, ".so") != nullptr &&
            std::any_of(library_prefixes.begin(), library_prefixes.end(),
                        [&](const char* prefix) { return starts_with(file, prefix); }));
}

// `name` is without its "MPI_".
Purpose purpose_of(const char* name) {
    if (starts_with(name, "File_")) return Purpose::file;
    if (starts_with(name, "Win_")) return Purpose::window;
    if (starts_with(name, "Wait")) return Purpose::wait;
    for (const char* prefix : {"Comm_", "Intercomm_", "Cart_", "Graph_", "Dist_graph_", "Init"}) {
        if (starts_with(name, prefix)) return Purpose::constructor;
    }
    const bool sends = strcasestr(name, "send") != nullptr && !starts_with(name, "Psend");
    return sends ? Purpose::send : Purpose::other;
}

// Open MPI 6 has moved the bodies of these two out of their bindings.
const char* as_routine(const char* symbol) {
    if (same_text(symbol, "ompi_sendrecv")) return "MPI_Sendrecv";
    return same_text(symbol, "ompi_isendrecv") ? "MPI_Isendrecv" : symbol;
}

Code look_up(Site address) {
    Code code = unknown_code;
    code.address = address;
    Dl_info info{};
    // One less, because a call may be the last instruction of its function.
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    if (dladdr(reinterpret_cast<const void*>(address - 1), &info) == 0 || !is_library(info)) {
        return code;
    }
    code.rule = frame_rule_at(address);
    code.traits = code.rule.size == 0 ? Code::no_rule : 0;
    const char* symbol = as_routine(info.dli_sname == nullptr ? "" : info.dli_sname);
    for (const char* prefix : {"MPI_", "PMPI_", "MPIX_", "PMPIX_"}) {
        if (!starts_with(symbol, prefix) || !has_bindings(info)) continue;
        const char* name = symbol + std::strlen(prefix);
        code.traits |= Code::binding;
        code.purpose = purpose_of(name);
        // A routine's form for large counts has no name of its own here.
        const int length = static_cast<int>(std::strlen(name));
        const bool is_large = length > 2 && same_text(name + length - 2, "_c");
        const int kept = is_large ? length - 2 : length;
        code.routine = ledger().cause_named(Text().format("MPI_%.*s", kept, name).c_str());
    }
    // Linked into libmpi, ours differ from its waits and sends by exporting no name.
    if (info.dli_fbase == library_bases[2] && symbol[0] == '\0') code.traits |= Code::own;
    if (same_text(symbol, "opal_progress")) code.traits |= Code::progress;
    if (code.purpose == Purpose::constructor || same_text(symbol, "ompi_comm_nextcid") ||
        same_text(symbol, "ompi_comm_activate")) {
        code.traits |= Code::construction;
    }
    return code;
}

}  // namespace

void start_identifying_code() {
    // Data, not functions: an executable can stand in for the address of a library's function.
    library_bases = {base_of(&ompi_io_base_framework), base_of(&opal_process_info),
                     base_of(&library_bases)};
    for (auto& bucket : known_code::buckets) {
        const Code* code = bucket.exchange(&unknown_code);
        while (code != nullptr && code != &unknown_code)
            destroy(const_cast<Code*>(std::exchange(code, code->next)));
    }
}

const Code& known_code::find_or_add(Site address) {
    std::atomic<const Code*>& bucket = bucket_of(address);
    const Code* newest = bucket.load(std::memory_order_acquire);
    for (const Code* code = newest; code != nullptr; code = code->next) {
        if (code->address == address) return *code;
    }
    // Two threads may each add an address, which does no harm.
    auto* code = create<Code>(look_up(address));
    if (code == nullptr) return unknown_code;
    code->next = newest;
    while (!bucket.compare_exchange_weak(code->next, code)) continue;
    return *code;
}

}  // namespace peerscope
