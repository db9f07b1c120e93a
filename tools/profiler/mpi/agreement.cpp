#include "tools/profiler/mpi/agreement.h"

#include <dlfcn.h>

#include <climits>

#if __has_include(<pmix.h>)
#include <pmix.h>
#define PEERSCOPE_HAS_PMIX 1
#endif

#include "common/base/immortal.h"
#include "common/base/text.h"
#include "tools/profiler/intercept/library.h"
#include "tools/profiler/mpi/own_traffic.h"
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

#ifdef PEERSCOPE_HAS_PMIX

constexpr const char* features_key = "peerscope.features";

// The PMIx library that Open MPI has published our features through.
void* pmix = nullptr;

void publish(void* commit) {
    Dl_info object{};
    if (std::getenv("PMIX_NAMESPACE") == nullptr) return;
    if (pmix != nullptr || offered->empty() || dladdr(commit, &object) == 0) return;
    void* handle = dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
    if (handle == nullptr) return;
    auto* put = reinterpret_cast<decltype(&PMIx_Put)>(dlsym(handle, "PMIx_Put"));
    pmix_key_t key{};
    std::strcpy(key, features_key);  // NOLINT(clang-analyzer-security.insecureAPI.strcpy)
    pmix_value_t value{};
    value.type = PMIX_STRING;
    value.data.string = offered->data();
    if (put != nullptr && put(PMIX_GLOBAL, key, &value) == PMIX_SUCCESS) pmix = handle;
}

template <std::size_t size>
void copy_name(char (&target)[size], const char* name) {  // NOLINT(*-avoid-c-arrays)
    std::strncpy(target, name, size - 1);
}

// Under Open MPI 5.0 the features of a rank on another node must first be fetched, and if it has
// published none, only a timeout tells.
pmix_info_t how_long_to_wait() {
    pmix_info_t directive{};
    const char* on_this_node = std::getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
    if (on_this_node != nullptr && std::strtol(on_this_node, nullptr, 10) == job().ranks) {
        copy_name(directive.key, PMIX_IMMEDIATE);
        directive.value.type = PMIX_BOOL;
        directive.value.data.flag = true;
    } else {
        copy_name(directive.key, PMIX_TIMEOUT);
        directive.value.type = PMIX_INT;
        directive.value.data.integer = 15;
    }
    return directive;
}

// Null if that rank published nothing.
pmix_value_t* features_of(int rank) {
    static Immortal<HashMap<int, bool>> silent;
    if (silent->find(rank) != nullptr) return nullptr;
    pmix_proc_t process{};
    copy_name(process.nspace, std::getenv("PMIX_NAMESPACE"));
    process.rank = static_cast<pmix_rank_t>(rank);
    pmix_key_t key{};
    copy_name(key, features_key);
    const pmix_info_t directive = how_long_to_wait();
    pmix_value_t* value = nullptr;
    auto* get = reinterpret_cast<decltype(&PMIx_Get)>(dlsym(pmix, "PMIx_Get"));
    if (get(&process, key, &directive, 1, &value) == PMIX_SUCCESS) return value;
    silent->set(rank, true);
    return nullptr;
}

bool can_ask() { return pmix != nullptr; }

bool rank_has(int rank, const Text& line) {
    pmix_value_t* value = features_of(rank);
    if (value == nullptr) return false;
    char* features = value->type == PMIX_STRING ? value->data.string : nullptr;
    const bool found = features != nullptr && std::strstr(features, line.c_str()) != nullptr;
    std::free(features);
    std::free(value);
    return found;
}

#else

bool can_ask() { return false; }
bool rank_has(int /*rank*/, const Text& /*line*/) { return false; }

#endif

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
    if (!can_ask()) {
        warn("Off: %s. The ranks could not check through PMIx that all of them take part.", what);
        return false;
    }
    const int lacking = find_rank_without(delimited(line));
    if (lacking == nobody) return true;
    warn("Off: %s. Rank %d runs without the profiler, or with other settings.", what, lacking);
    return false;
}

}  // namespace peerscope::shim

#ifdef PEERSCOPE_HAS_PMIX

// Open MPI calls this in MPI_Init, just before the ranks exchange what they have published. Adding
// our line here needs no PMIx session or exchange of our own.
extern "C" PEERSCOPE_EXPORT pmix_status_t PMIx_Commit() {
    void* next = peerscope::shim::find_symbol("PMIx_Commit");
    if (next == nullptr) return PMIX_ERR_NOT_SUPPORTED;
    peerscope::shim::publish(next);
    return reinterpret_cast<decltype(&PMIx_Commit)>(next)();
}

#endif
