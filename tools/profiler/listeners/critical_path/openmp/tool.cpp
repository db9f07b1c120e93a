#include "tools/profiler/listeners/critical_path/openmp/tool.h"

#include <dlfcn.h>

#include "tools/profiler/listeners/critical_path/critical_path.h"
#include "tools/profiler/process/job.h"

#ifdef PEERSCOPE_HAS_OMPT
#include "tools/profiler/listeners/critical_path/openmp/callbacks.h"
#endif

namespace peerscope::shim::critical {
namespace {

#ifdef PEERSCOPE_HAS_OMPT

std::atomic<const char*> obstacle{nullptr};
std::atomic<bool> is_attached{false};

int initialize(ompt_function_lookup_t lookup, int /*device*/, ompt_data_t* /*data*/) {
    const auto set_callback = reinterpret_cast<ompt_set_callback_t>(lookup("ompt_set_callback"));
    is_attached = set_callback != nullptr && register_callbacks(set_callback);
    if (!is_attached) obstacle = "its runtime does not report all events";
    return is_attached ? 1 : 0;
}

void finalize(ompt_data_t* /*data*/) {
    if (job().ranks == 0 && saw_parallel_region()) {
        say_once("this OpenMP program never called MPI_Init, where the critical path begins.");
    }
}

// Null if nothing is missing.
const char* why_missing() {
    if (is_attached || obstacle != nullptr) return obstacle;
    if (find_symbol("__kmpc_fork_call") != nullptr) {
        return std::getenv("OMP_TOOL") != nullptr ? "OMP_TOOL is set" : nullptr;
    }
    if (find_symbol("GOMP_parallel") == nullptr) return nullptr;
    return "GCC's libgomp has no tool interface. Run on LLVM's, with LD_PRELOAD=libomp.so.5";
}

#else

bool saw_parallel_region() { return false; }

const char* why_missing() {
    if (find_symbol("omp_get_num_threads") == nullptr) return nullptr;
    return "peerscope was built without omp-tools.h";
}

#endif

}  // namespace

bool follows_openmp() { return saw_parallel_region(); }

void add_openmp_caveat() {
    if (const char* reason = why_missing()) {
        add_caveat("The OpenMP factors are missing, and parallel regions count as one thread: %s.",
                   reason);
    }
}

}  // namespace peerscope::shim::critical

#ifdef PEERSCOPE_HAS_OMPT

// A runtime takes one tool, so any other that the user has brought goes first.
extern "C" PEERSCOPE_EXPORT ompt_start_tool_result_t* ompt_start_tool(unsigned version,
                                                                      const char* runtime) {
    namespace critical = peerscope::shim::critical;
    auto* next = reinterpret_cast<decltype(&ompt_start_tool)>(dlsym(RTLD_NEXT, "ompt_start_tool"));
    ompt_start_tool_result_t* other = next == nullptr ? nullptr : next(version, runtime);
    const char* libraries = std::getenv("OMP_TOOL_LIBRARIES");
    if (other != nullptr || (libraries != nullptr && libraries[0] != '\0')) {
        critical::obstacle = "another OpenMP tool is in use";
        return other;
    }
    static ompt_start_tool_result_t tool{critical::initialize, critical::finalize, {}};
    return peerscope::shim::wants_critical_path() ? &tool : nullptr;
}

#endif
