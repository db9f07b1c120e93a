#include "tools/profiler/core/agreement.h"

#include <dlfcn.h>

#if __has_include(<pmix.h>)
#include <pmix.h>
#define PEERSCOPE_HAS_PMIX 1
#endif

#include "common/text.h"
#include "tools/profiler/core/immortal.h"
#include "tools/profiler/core/job.h"
#include "tools/profiler/core/library.h"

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

// Empty if that rank published nothing.
Text features_of(const char* job_name, int rank) {
    pmix_proc_t process{};
    copy_name(process.nspace, job_name);
    process.rank = static_cast<pmix_rank_t>(rank);
    pmix_key_t key{};
    copy_name(key, features_key);
    // All that will ever be published is on this node by now: do not wait for more.
    pmix_info_t immediate{};
    copy_name(immediate.key, PMIX_IMMEDIATE);
    immediate.value.type = PMIX_BOOL;
    immediate.value.data.flag = true;

    static auto* const get = reinterpret_cast<decltype(&PMIx_Get)>(dlsym(pmix, "PMIx_Get"));
    pmix_value_t* value = nullptr;
    Text features;
    if (get(&process, key, &immediate, 1, &value) != PMIX_SUCCESS || value == nullptr) return {};
    if (value->type == PMIX_STRING && value->data.string != nullptr) {
        features.append(value->data.string);
        std::free(value->data.string);
    }
    std::free(value);
    return features;
}

// `fallback` if this Open MPI has no such parameter.
bool mca_switch(const char* name, bool fallback) {
    int index = 0;
    int count = 0;
    MPI_T_cvar_handle handle{};
    if (PMPI_T_cvar_get_index(name, &index) != MPI_SUCCESS ||
        PMPI_T_cvar_handle_alloc(index, nullptr, &handle, &count) != MPI_SUCCESS) {
        return fallback;
    }
    std::uint64_t value = 0;  // room for a bool or an int
    PMPI_T_cvar_read(handle, &value);
    PMPI_T_cvar_handle_free(&handle);
    return value != 0;
}

// Without the full exchange in MPI_Init, ranks could come to different answers.
bool can_ask() {
    return pmix != nullptr && std::getenv("PMIX_NAMESPACE") != nullptr &&
           !mca_switch("pmix_base_async_modex", false) &&
           mca_switch("pmix_base_collect_data", true);
}

bool rank_has(int rank, const Text& line) {
    const Text features = features_of(std::getenv("PMIX_NAMESPACE"), rank);
    return std::strstr(features.c_str(), line.c_str()) != nullptr;
}

#else

bool can_ask() { return false; }
bool rank_has(int /*rank*/, const Text& /*line*/) { return false; }

#endif

}  // namespace

void offer_feature(const char* line) { offered->append(delimited(line).c_str()); }

bool all_ranks_have(const char* line, const char* what) {
    if (job().ranks == 1) return true;
    if (!can_ask()) {
        warn("Off: %s. The ranks could not check through PMIx that all of them take part.", what);
        return false;
    }
    const Text wanted = delimited(line);
    for (int rank = 0; rank < job().ranks; ++rank) {
        if (rank == job().rank || rank_has(rank, wanted)) continue;
        warn("Off: %s. Rank %d runs without the profiler, or with other settings.", what, rank);
        return false;
    }
    return true;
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
