#include "tools/profiler/listeners/critical_path/openmp/tool.h"

#include <dlfcn.h>

#include "tools/profiler/listeners/critical_path/critical_path.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/process/job.h"

#ifdef PEERSCOPE_HAS_OMPT
#include "tools/profiler/listeners/critical_path/openmp/callbacks.h"
#endif

namespace peerscope::shim::critical {
namespace {

std::atomic<bool> is_attached{false};
std::atomic<void (*)()> at_start{nullptr};

#ifdef PEERSCOPE_HAS_OMPT

std::atomic<const char*> obstacle{nullptr};

// The numbers of omp_control_tool, whose header only the runtime has.
enum class Command : std::uint64_t { start = 1, pause, flush, end };
enum ControlResult : int { no_tool = -2, success = 0, ignored = 1 };

int control(std::uint64_t number, std::uint64_t /*modifier*/, void* /*argument*/,
            const void* /*code*/) {
    static std::atomic<bool> has_ended{false};
    const auto command = static_cast<Command>(number);
    const bool stops = command == Command::pause || command == Command::end;
    if (has_ended || (command != Command::start && !stops)) return ignored;
    if (command == Command::end) has_ended = true;
    set_recording(!stops);
    return success;
}

int initialize(ompt_function_lookup_t lookup, int /*device*/, ompt_data_t* /*data*/) {
    const auto set_callback = reinterpret_cast<ompt_set_callback_t>(lookup("ompt_set_callback"));
    if (set_callback == nullptr || !register_callbacks(set_callback)) {
        obstacle = "its runtime does not report all events";
        return 0;
    }
    set_callback(ompt_callback_control_tool, reinterpret_cast<ompt_callback_t>(control));
    is_attached = true;
    if (void (*function)() = at_start) function();
    return 1;
}

void finalize(ompt_data_t* /*data*/) {}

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

void when_openmp_starts(void (*function)()) {
    at_start = function;
    if (is_attached) function();
}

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

// Until its first parallel region, LLVM's runtime denies that it has a tool and drops the command.
extern "C" PEERSCOPE_EXPORT int omp_control_tool(int command, int modifier, void* argument) {
    namespace critical = peerscope::shim::critical;
    auto* next = reinterpret_cast<decltype(&omp_control_tool)>(
        peerscope::shim::find_symbol("omp_control_tool"));
    const int result = next == nullptr ? critical::no_tool : next(command, modifier, argument);
    if (result != critical::no_tool || !critical::is_attached) return result;
    return critical::control(command, modifier, argument, nullptr);
}

#endif
