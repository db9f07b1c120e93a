#include "common/collector/collector_link.h"

#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>

#include <cerrno>
#include <cinttypes>
#include <csignal>

#include "common/base/output.h"
#include "common/collector/collector.h"
#include "common/collector/spool_writer.h"
#include "common/format/run_folder.h"

namespace peerscope {

// The C library's clone() under its other name, which no sanitizer intercepts. ThreadSanitizer
// takes any clone for a fork, and resets its state in the memory that the child shares with the
// rank.
int unwatched_clone(int (*function)(void*), void* stack, int flags, void* argument,
                    ...) asm("__clone");

namespace {

constexpr Nanoseconds patience = 3'000'000'000;

// docs/formats.md gives the name. Empty if the folder cannot be made.
Text socket_name(const CollectorSettings& settings) {
    const char* folder = settings.job_folder;
    Text name;
    struct stat status {};
    if (settings.is_spooled) {
        name.format("peerscope/spool/%u/%s", geteuid(), launch_in(folder).c_str());
    } else if (stat(folder, &status) == 0 ||
               (make_folders(folder) == 0 && stat(folder, &status) == 0)) {
        name.format("peerscope/%jx%s", std::uintmax_t{status.st_ino}, std::strrchr(folder, '/'));
    }
    return std::move(name.empty() ? name : name.format("/%s", host_name().c_str()));
}

struct Spawn {
    std::array<char*, 4> arguments;
    std::array<char*, 2> environment;  // the rank's would bring preloaded libraries
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
};

int spawn_and_exit(void* description) {
    const Spawn& spawn = *static_cast<Spawn*>(description);
    pid_t process = 0;
    // Not _exit(), in which a sanitizer would wind up.
    return posix_spawn(&process, spawn.arguments[0], &spawn.actions, &spawn.attributes,
                       spawn.arguments.data(), spawn.environment.data());
}

// The collector must not be the application's child, which wait() would find, so a go-between
// starts it and exits. That one raises no SIGCHLD, runs no fork handler and copies no memory.
bool start_process(const CollectorSettings& settings, int listener) {
    int adopts_orphans = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &adopts_orphans);
    if (adopts_orphans != 0 || getpid() == 1 || access(settings.program, X_OK) != 0) return false;
    Vector<char> stack;
    if (!stack.resize(std::size_t{64} << 10U)) return false;

    Text interval;
    interval.format("%" PRId64, settings.interval);
    Text job_file;
    if (settings.is_spooled) job_file.format("%s=%s", SpoolWriter::variable, settings.job_folder);
    Spawn spawn{{const_cast<char*>(settings.program),
                 const_cast<char*>(settings.is_spooled ? "spool" : settings.job_folder),
                 interval.data(), nullptr},
                {job_file.data(), nullptr},
                {},
                {}};
    posix_spawn_file_actions_init(&spawn.actions);
    posix_spawn_file_actions_adddup2(&spawn.actions, listener, STDIN_FILENO);
    // mpirun takes a rank for dead only when its output has closed.
    posix_spawn_file_actions_addopen(&spawn.actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(&spawn.actions, STDOUT_FILENO, STDERR_FILENO);
    posix_spawnattr_init(&spawn.attributes);
    // It kills a rank's whole process group.
    posix_spawnattr_setflags(&spawn.attributes, POSIX_SPAWN_SETSID);

    const pid_t go_between =
        unwatched_clone(spawn_and_exit, stack.end(), CLONE_VM | CLONE_VFORK, &spawn);
    int status = 1;
    if (go_between > 0) waitpid(go_between, &status, __WCLONE);
    posix_spawn_file_actions_destroy(&spawn.actions);
    posix_spawnattr_destroy(&spawn.attributes);
    if (status == 0) close(listener);
    return status == 0;
}

struct ThreadWork {
    int listener;
    Text job_folder;
    Nanoseconds interval;
};

void* collect_in_thread(void* description) {
    auto* work = static_cast<ThreadWork*>(description);
    collect(work->listener, work->job_folder.c_str(), work->interval);
    destroy(work);
    return nullptr;
}

bool start_thread(const CollectorSettings& settings, int listener) {
    auto* work = create<ThreadWork>(listener, Text(settings.job_folder), settings.interval);
    pthread_t thread{};
    if (work == nullptr || pthread_create(&thread, nullptr, collect_in_thread, work) != 0) {
        destroy(work);
        return false;
    }
    pthread_detach(thread);
    return true;
}

// The collector inherits the blocked signals and keeps them so: it must outlive what ends the job.
bool start_collector(const CollectorSettings& settings, int listener) {
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const bool started = start_process(settings, listener) ||
                         (!settings.is_spooled && start_thread(settings, listener));
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return started;
}

}  // namespace

// An abstract address, which vanishes with its socket.
class CollectorLink::Address {
public:
    explicit Address(const Text& name) {
        const std::size_t length = std::min(name.size(), sizeof address_.sun_path - 1);
        std::memcpy(address_.sun_path + 1, name.c_str(), length);
        size_ = static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + length);
    }

    // Each returns a socket, or -1.
    [[nodiscard]] int connected() const {
        const int socket = new_socket();
        return kept_if(socket, connect(socket, name(), size_) == 0);
    }
    [[nodiscard]] int listening() const {
        const int socket = new_socket();
        return kept_if(socket, bind(socket, name(), size_) == 0 && listen(socket, SOMAXCONN) == 0);
    }

private:
    static int new_socket() {
        return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    }
    static int kept_if(int socket, bool good) {
        if (!good && socket >= 0) close(socket);
        return good ? socket : -1;
    }
    [[nodiscard]] const sockaddr* name() const {
        return reinterpret_cast<const sockaddr*>(&address_);
    }

    sockaddr_un address_{AF_UNIX, {}};
    socklen_t size_;
};

bool CollectorLink::join(const CollectorSettings& settings, const SharedMemory& memory) {
    if (memory.file() < 0) return false;
    const Text name = socket_name(settings);
    if (name.empty()) return false;
    Outcome outcome = join_at(Address(name), settings, memory.file());
    // Another user has the name. A collector for this rank alone needs none that they could guess.
    std::uint64_t secret = 0;
    if (outcome == Outcome::taken && settings.is_spooled &&
        getrandom(&secret, sizeof secret, GRND_NONBLOCK) == sizeof secret) {
        outcome =
            join_at(Address(Text().format("peerscope/%" PRIx64, secret)), settings, memory.file());
    }
    return outcome == Outcome::joined;
}

CollectorLink::Outcome CollectorLink::join_at(const Address& address,
                                              const CollectorSettings& settings, int memory) {
    const Nanoseconds deadline = monotonic_clock() + patience;
    int listener = -1;
    while (true) {
        listener = address.listening();
        if (listener < 0 && errno != EADDRINUSE) return Outcome::failed;
        connection_.reset(address.connected());
        if (connection_.get() >= 0 || listener >= 0 || monotonic_clock() > deadline) break;
        // Another rank has the address, and is not listening yet.
        usleep(1000);
    }
    const int connection = connection_.get();
    const bool is_ours = is_same_user(connection);
    if (is_ours && hand_over(connection, memory) &&
        (listener < 0 || start_collector(settings, listener))) {
        return Outcome::joined;
    }
    if (listener >= 0) close(listener);
    drop();
    return is_ours ? Outcome::failed : Outcome::taken;
}

void CollectorLink::leave() {
    pollfd answer{connection_.get(), POLLIN, 0};
    if (answer.fd < 0) return;
    shutdown(answer.fd, SHUT_WR);
    const Nanoseconds deadline = monotonic_clock() + patience;
    while (poll(&answer, 1, 100) <= 0 && monotonic_clock() < deadline) {
    }
    drop();
}

}  // namespace peerscope
