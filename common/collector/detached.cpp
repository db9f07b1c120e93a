#include "common/collector/detached.h"

#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdint>

#include "common/base/helper.h"

namespace peerscope {
namespace {

class Spawn {
public:
    explicit Spawn(const Detached& program)
        : arguments_(program.arguments), environment_{program.variable, nullptr} {
        posix_spawn_file_actions_init(&actions_);
        if (program.input >= 0) {
            posix_spawn_file_actions_adddup2(&actions_, program.input, STDIN_FILENO);
        }
        // mpirun takes a rank for dead only when its output has closed.
        posix_spawn_file_actions_addopen(&actions_, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
        posix_spawn_file_actions_adddup2(&actions_, STDOUT_FILENO, STDERR_FILENO);
        posix_spawnattr_init(&attributes_);
        // It kills a rank's whole process group.
        posix_spawnattr_setflags(&attributes_, POSIX_SPAWN_SETSID);
    }
    Spawn(const Spawn&) = delete;
    Spawn& operator=(const Spawn&) = delete;
    ~Spawn() {
        posix_spawn_file_actions_destroy(&actions_);
        posix_spawnattr_destroy(&attributes_);
    }

    // Returns an errno value.
    int start(pid_t& process) const {
        return posix_spawn(&process, arguments_[0], &actions_, &attributes_,
                           const_cast<char* const*>(arguments_.data()),
                           const_cast<char* const*>(environment_.data()));
    }

private:
    std::array<const char*, 4> arguments_;
    std::array<const char*, 2> environment_;
    posix_spawn_file_actions_t actions_{};
    posix_spawnattr_t attributes_{};
};

// The program becomes an orphan, which some other process adopts.
bool start_and_abandon(Spawn& spawn) {
    const auto go_between = [](void* self) {
        pid_t process = 0;
        return static_cast<Spawn*>(self)->start(process);
    };
    return run_in_helper(go_between, &spawn) == 0;
}

struct Keeping {
    const Spawn& spawn;
    int answer;  // a pipe's end
};

void close_all_but(int kept) {
#ifdef SYS_close_range
    if (syscall(SYS_close_range, kept + 1, ~0U, 0) == 0 &&
        (kept == 0 || syscall(SYS_close_range, 0, kept - 1, 0) == 0)) {
        return;
    }
#endif
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    for (int file = 0; static_cast<rlim_t>(file) < files.rlim_cur; ++file) {
        if (file != kept) syscall(SYS_close, file);
    }
}

// It shares the starting thread's errno and other thread-local storage. So once it has answered,
// it makes only bare system calls that cannot fail, and never returns.
[[noreturn]] int keep(void* description) {
    const Keeping& keeping = *static_cast<Keeping*>(description);
    const int answer = keeping.answer;
    const std::array<std::uint64_t, 4> default_action{};
    syscall(SYS_rt_sigaction, SIGCHLD, default_action.data(), nullptr, sizeof(std::uint64_t));
    syscall(SYS_setsid);
    syscall(SYS_prctl, PR_SET_NAME, "peerscope-keep");
    pid_t process = 0;
    const char has_started = keeping.spawn.start(process) == 0 ? 1 : 0;
    close_all_but(answer);
    syscall(SYS_write, answer, &has_started, 1);
    if (has_started != 0) syscall(SYS_wait4, process, nullptr, 0, nullptr);
    for (;;) syscall(SYS_exit, 0);
}

// An orphan would come back as an ordinary child, and so would a helper that runs a program itself.
// So the helper stays, as the program's parent. Its stack is never given back.
bool start_and_keep(const Spawn& spawn) {
    constexpr std::size_t stack_size = std::size_t{64} << 10U;
    std::array<int, 2> ends{};
    void* stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED || pipe2(ends.data(), O_CLOEXEC) != 0) return false;
    Keeping keeping{spawn, ends[1]};
    const SignalsBlocked blocked;
    unwatched_clone(keep, static_cast<char*>(stack) + stack_size, CLONE_VM, &keeping);
    syscall(SYS_close, ends[1]);
    char has_started = 0;
    syscall(SYS_read, ends[0], &has_started, 1);
    syscall(SYS_close, ends[0]);
    return has_started != 0;
}

}  // namespace

bool adopts_orphans() {
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper != 0 || getpid() == 1;
}

pid_t start_child(const Detached& program) {
    pid_t process = 0;
    return Spawn(program).start(process) == 0 ? process : -1;
}

bool start_detached(const Detached& program) {
    if (access(program.arguments[0], X_OK) != 0) return false;
    Spawn spawn(program);
    return adopts_orphans() ? start_and_keep(spawn) : start_and_abandon(spawn);
}

}  // namespace peerscope
