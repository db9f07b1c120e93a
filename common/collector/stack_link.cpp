#include "common/collector/stack_link.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>
#include <csignal>

#include "common/collector/detached.h"
#include "common/collector/handover.h"

namespace peerscope {

// An orphan could become the child of a rank that is process 1.
StackLink::~StackLink() {
    if (socket_ >= 0) close(socket_);
    if (process_ <= 0) return;
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
}

void StackLink::watch(WatchedRank& rank) {
    if (program_ == nullptr || !rank.find_times() || rank.times().wants_stacks == 0) return;
    std::array<int, 2> ends{};
    if (process_ == 0 && access(program_, X_OK) == 0 &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) == 0) {
        origin_ = rank.origin();
        socket_ = ends[0];
        fcntl(socket_, F_SETFL, O_NONBLOCK);
        process_ = start_child({{program_, nullptr}, nullptr, ends[1]});
        close(ends[1]);
    }
    send({StackOrder::watch, rank.origin().rank}, rank.file());
}

void StackLink::send(StackOrder order, int file) {
    if (socket_ < 0 || has_failed_) return;
    // A node's ranks may come faster than the program starts.
    pollfd room{socket_, POLLOUT, 0};
    has_failed_ = poll(&room, 1, 500) < 0 || !send_with_file(socket_, &order, sizeof order, file);
}

Text StackLink::ask(StackOrder::Kind kind, Nanoseconds patience) {
    if (socket_ < 0) return {};
    receive(0);
    // One that is behind is neither given more to do nor waited for again.
    if (unanswered_ == 0 || kind == StackOrder::last_report) {
        send({kind, 0});
        ++unanswered_;
        receive(monotonic_clock() + patience);
    }
    has_failed_ = has_failed_ || (kind == StackOrder::last_report && unanswered_ > 0);
    return latest();
}

void StackLink::receive(Nanoseconds deadline) {
    while (!has_failed_) {
        std::array<char, 16384> bytes;
        const ssize_t size = read(socket_, bytes.data(), bytes.size());
        if (size < 0 && errno == EAGAIN) {
            const Nanoseconds left = deadline - monotonic_clock();
            if (unanswered_ == 0 || left <= 0) return;
            pollfd answer{socket_, POLLIN, 0};
            poll(&answer, 1, static_cast<int>(left / 1'000'000 + 1));
            continue;
        }
        has_failed_ = size <= 0 || !arriving_.append(bytes.data(), static_cast<std::size_t>(size));
        for (std::uint64_t length = 0; arriving_.size() >= sizeof length; --unanswered_) {
            std::memcpy(&length, arriving_.data(), sizeof length);
            if (arriving_.size() - sizeof length < length) break;
            latest_ = std::move(Text().append(arriving_.data() + sizeof length, length));
            Vector<char> rest;
            rest.append(arriving_.data() + sizeof length + length,
                        arriving_.size() - sizeof length - length);
            arriving_ = std::move(rest);
        }
    }
}

Text StackLink::latest() const {
    Text frames;
    frames.append(latest_.c_str(), latest_.size());
    if (!has_failed_) return frames;
    Text facts;
    add_fact(facts, "part", "fault");
    add_fact(facts, "caveat",
             "The program that samples stacks failed or hung, so functions are missing or end "
             "early. The counts and times are whole.");
    Frame frame(SnapshotType::stacks, origin_);
    frame.add(Section::facts, facts);
    const Text fault = frame.finish();
    return std::move(frames.append(fault.c_str(), fault.size()));
}

}  // namespace peerscope
