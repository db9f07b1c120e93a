#include "tools/profiler/mpi/agreement.h"

#include <dlfcn.h>

#include <climits>

#include "common/base/immortal.h"
#include "common/base/text.h"
#include "tools/profiler/intercept/library.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/mpi/pmix_abi.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace {

// Lines, each between two newlines.
Immortal<Text> offered;

Text delimited(const char* line) {
    Text text;
    text.format("\n%s\n", line);
    return text;
}

constexpr const char* features_key = "peerscope.features";

// The PMIx library that Open MPI has published our features through.
void* pmix_library = nullptr;

void publish(void* commit) {
    Dl_info object{};
    if (std::getenv("PMIX_NAMESPACE") == nullptr) return;
    if (pmix_library != nullptr || offered->empty() || dladdr(commit, &object) == 0) return;
    void* handle = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) return;
    auto* put = reinterpret_cast<pmix::Put*>(dlsym(handle, "PMIx_Put"));
    pmix::Value value{};
    value.type = pmix::Type::string;
    value.data.string = offered->data();
    if (put != nullptr && put(pmix::Scope::global, features_key, &value) == pmix::success)
        pmix_library = handle;
}

template <std::size_t size>
void copy_name(std::array<char, size>& target, const char* name) {
    std::strncpy(target.data(), name, size - 1);
}

// Under Open MPI 5.0 the features of a rank on another node must first be fetched, and if it has
// published none, only a timeout tells.
pmix::Info how_long_to_wait() {
    pmix::Info directive{};
    const char* on_this_node = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (on_this_node != nullptr && std::strtol(on_this_node, nullptr, 10) == job().ranks) {
        copy_name(directive.key, pmix::immediate_key);
        directive.value.type = pmix::Type::boolean;
        directive.value.data.flag = true;
    } else {
        copy_name(directive.key, pmix::timeout_key);
        directive.value.type = pmix::Type::integer;
        directive.value.data.integer = 15;
    }
    return directive;
}

// Null if that rank published nothing.
pmix::Value* features_of(int rank) {
    static Immortal<HashMap<int, bool>> silent;
    if (silent->find(rank) != nullptr) return nullptr;
    pmix::Process process{};
    copy_name(process.nspace, std::getenv("PMIX_NAMESPACE"));
    process.rank = static_cast<std::uint32_t>(rank);
    const pmix::Info directive = how_long_to_wait();
    pmix::Value* value = nullptr;
    auto* get = reinterpret_cast<pmix::Get*>(dlsym(pmix_library, "PMIx_Get"));
    if (get(&process, features_key, &directive, 1, &value) == pmix::success) return value;
    silent->set(rank, true);
    return nullptr;
}

bool rank_has(int rank, const Text& line) {
    pmix::Value* value = features_of(rank);
    if (value == nullptr) return false;
    char* features = value->type == pmix::Type::string ? value->data.string : nullptr;
    const bool found = features != nullptr && std::strstr(features, line.c_str()) != nullptr;
    std::free(features);
    std::free(value);
    return found;
}

constexpr int nobody = INT_MAX;

// A rank that lacks the line, or nobody. The ranks form a binary tree, and each talks only to those
// of its neighbours that PMIx says will answer. These messages come before any of the application's
// between the same two ranks, so they cannot be confused.
int find_rank_without(const Text& line) {
    const Muted muted;
    const int rank = job().rank;
    int lacking = nobody;
    std::array<int, 2> children{2 * rank + 1, 2 * rank + 2};
    for (int& child : children) {
        int below = nobody;
        if (child >= job().ranks) {
            child = MPI_PROC_NULL;
        } else if (!rank_has(child, line)) {
            below = std::exchange(child, MPI_PROC_NULL);
        }
        PMPI_Recv(&below, 1, MPI_INT, child, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        lacking = std::min(lacking, below);
    }
    const int parent = (rank - 1) / 2;
    if (rank > 0 && rank_has(parent, line)) {
        PMPI_Send(&lacking, 1, MPI_INT, parent, 0, MPI_COMM_WORLD);
        PMPI_Recv(&lacking, 1, MPI_INT, parent, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    } else if (rank > 0) {
        lacking = parent;
    }
    for (const int child : children) PMPI_Send(&lacking, 1, MPI_INT, child, 0, MPI_COMM_WORLD);
    return lacking;
}

}  // namespace

void offer_feature(const char* line) { offered->append(delimited(line).c_str()); }

bool all_ranks_have(const char* line, const char* what) {
    if (job().ranks == 1) return true;
    if (pmix_library == nullptr) {
        warn("Off: %s. The ranks could not check through PMIx that all of them take part.", what);
        return false;
    }
    const int lacking = find_rank_without(delimited(line));
    if (lacking == nobody) return true;
    warn("Off: %s. Rank %d runs without the profiler, or with other settings.", what, lacking);
    return false;
}

}  // namespace peerscope::shim

// Open MPI calls this in MPI_Init, just before the ranks exchange what they have published. Adding
// our line here needs no PMIx session or exchange of our own.
extern "C" PEERSCOPE_EXPORT peerscope::shim::pmix::Status PMIx_Commit() {
    void* next = peerscope::shim::find_symbol("PMIx_Commit");
    if (next == nullptr) return peerscope::shim::pmix::not_supported;
    peerscope::shim::publish(next);
    return reinterpret_cast<peerscope::shim::pmix::Commit*>(next)();
}
