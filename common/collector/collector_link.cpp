#include "common/collector/collector_link.h"

#include <poll.h>
#include <pthread.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cerrno>
#include <cinttypes>

#include "common/base/helper.h"
#include "common/base/output.h"
#include "common/collector/collector.h"
#include "common/collector/detached.h"
#include "common/collector/handover.h"
#include "common/collector/spool_writer.h"
#include "common/format/run_folder.h"

namespace peerscope {
namespace {

constexpr Nanoseconds patience = 3'000'000'000;

// docs/run-folder.md gives the name. Empty if the folder cannot be made.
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
    return std::move(
        name.empty() ? name : name.format("%s/%s", container_mark().c_str(), host_name().c_str()));
}

bool start_process(const CollectorSettings& settings, int listener) {
    Text interval;
    interval.format("%" PRId64, settings.interval);
    Text job_file;
    if (settings.is_spooled) job_file.format("%s=%s", SpoolWriter::variable, settings.job_folder);
    const char* place = settings.is_spooled ? "spool" : settings.job_folder;
    const bool started = start_detached(
        {{settings.program, place, interval.c_str(), nullptr}, job_file.data(), listener});
    if (started) close(listener);
    return started;
}

struct ThreadWork {
    int listener;
    Text job_folder;
    Nanoseconds interval;
};

void* collect_in_thread(void* description) {
    auto* work = static_cast<ThreadWork*>(description);
    collect(work->listener, work->job_folder.c_str(), work->interval, Life::as_long_as_a_rank);
    destroy(work);
    return nullptr;
}

bool start_thread(const CollectorSettings& settings, int listener) {
    auto* work = create<ThreadWork>(listener, Text(settings.job_folder), settings.interval);
    const SignalsBlocked blocked;
    pthread_t thread{};
    if (work == nullptr || pthread_create(&thread, nullptr, collect_in_thread, work) != 0) {
        destroy(work);
        return false;
    }
    pthread_detach(thread);
    return true;
}

// The collector keeps its signals blocked: it must outlive what ends the job.
bool start_collector(const CollectorSettings& settings, int listener) {
    if (settings.is_spooled) return start_process(settings, listener);
    return (!adopts_orphans() && start_process(settings, listener)) ||
           start_thread(settings, listener);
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
    const bool is_ours = peer_of_same_user(connection) >= 0;
    if (is_ours && send_with_file(connection, "", 1, memory) &&
        (listener < 0 || start_collector(settings, listener))) {
        has_started_it_ = listener >= 0;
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
