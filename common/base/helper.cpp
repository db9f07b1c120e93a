#include "common/base/helper.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <initializer_list>

namespace peerscope {
namespace {

// By system calls, since the shim may stand in for libc's close().
bool lacks_descriptors() {
    const int error = errno;
    std::array<int, 2> ends{};
    const bool has_them = syscall(SYS_pipe2, ends.data(), O_CLOEXEC) == 0;
    const bool lacks = !has_them && errno == EMFILE;
    if (has_them) {
        for (const int end : ends) syscall(SYS_close, end);
    }
    errno = error;
    return lacks;
}

}  // namespace

int run_in_helper(int (*work)(void*), void* context) {
    constexpr std::size_t stack_size = std::size_t{256} << 10U;
    void* stack = mmap(nullptr, stack_size, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);
    if (stack == MAP_FAILED) return -1;
    const SignalsBlocked blocked;
    const pid_t helper = unwatched_clone(work, static_cast<char*>(stack) + stack_size,
                                         CLONE_VM | CLONE_VFORK, context);
    int status = 0;
    const bool has_ended = helper > 0 && syscall(SYS_wait4, helper, &status, __WCLONE, 0) > 0;
    munmap(stack, stack_size);
    return has_ended && WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

void with_descriptors(void (*work)(void*), void* context) {
    struct Task {
        void (*work)(void*);
        void* context;
        bool has_begun;
    } task{work, context, false};
    const auto make_room_and_work = [](void* self) {
        Task& own = *static_cast<Task*>(self);
        own.has_begun = true;
        for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) syscall(SYS_close, stream);
        own.work(own.context);
        return 0;
    };
    if (lacks_descriptors()) run_in_helper(make_room_and_work, &task);
    if (!task.has_begun) work(context);
}

}  // namespace peerscope
