#include "common/collector/collector.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <cerrno>
#include <csignal>
#include <cstdio>

#include "common/base/output.h"
#include "common/collector/handover.h"
#include "common/collector/last_calls.h"
#include "common/collector/spool_writer.h"
#include "common/collector/stack_link.h"
#include "common/collector/time_profile.h"
#include "common/format/history.h"
#include "common/format/run_folder.h"
#include "common/format/snapshot_writer.h"

namespace peerscope {
namespace {

// Shutting down reaches the other end even if a forked process has a copy of the socket.
void hang_up(int connection) {
    shutdown(connection, SHUT_RDWR);
    close(connection);
}

// Less than the ranks' patience with the collector.
constexpr Nanoseconds patience_with_spool = 2'000'000'000;

// The rank's totals, and the phases that it still holds.
Text frames_of(Reading& reading, const WatchedRank& rank, pid_t process, bool ended) {
    Text frames = encode_phases(reading.counts, reading.origin,
                                with_phase_batch(reading.facts, reading.phase_batch));
    const Text times = time_profile(reading, ended);
    frames.append(times.c_str(), times.size());
    Extras extras;
    extras.calls = last_calls(reading);
    if (rank.aborting()) add_abort(extras);
    add_long_calls(extras, reading, rank.usage(), ended);
    add_time(extras, reading.time, rank.usage(), reading.counts);
    if (process > 0) add_fact(extras.facts, "process", Text().format("%d", process).c_str());
    if (ended) add_fact(reading.facts, "ended", "1");
    const Text totals =
        encode_totals(reading.counts, SnapshotType::running, reading.origin, reading.facts, extras);
    return std::move(frames.append(totals.c_str(), totals.size()));
}

// What a rank stores itself, unless it cannot or the job goes to the spool.
Text final_frame_of(const Reading& reading, const WatchedRank& rank) {
    Extras extras;
    add_time(extras, reading.time, rank.usage(), reading.counts);
    return encode_totals(reading.counts, SnapshotType::final, reading.origin, reading.facts,
                         extras);
}

// The signals with which batch systems announce the end. SIGKILL follows as the last rank exits.
int watch_for_warnings() {
    sigset_t warnings;
    sigemptyset(&warnings);
    for (const int signal : {SIGCONT, SIGHUP, SIGINT, SIGTERM, SIGUSR1, SIGUSR2}) {
        sigaddset(&warnings, signal);
    }
    return signalfd(-1, &warnings, SFD_NONBLOCK | SFD_CLOEXEC);
}

class Collector {
public:
    // With a `spool`, nothing is written to the job's folder.
    Collector(int listener, const char* job_folder, Nanoseconds interval,
              const char* stacks_program, SpoolWriter* spool = nullptr)
        : stacks_(stacks_program),
          listener_(listener),
          spool_(spool),
          warnings_(spool == nullptr ? -1 : watch_for_warnings()),
          job_folder_(job_folder),
          interval_(interval),
          live_path_(own_path("live")),
          history_(own_path("history")) {}
    Collector(const Collector&) = delete;
    Collector& operator=(const Collector&) = delete;

    ~Collector() {
        hang_up(listener_);
        for (const Member& member : members_) destroy(member.rank);
        for (const Connection& connection : connections_) hang_up(connection.socket);
    }

    void run(Life life) {
        constexpr Nanoseconds shortest_pause = 100'000'000;
        const Nanoseconds began = monotonic_clock();
        // Until the interval takes over, the pauses double: a rank loses half its life at most.
        Nanoseconds early = life == Life::as_long_as_a_rank ? began : INT64_MAX;
        std::uint64_t tick = 0;
        do {
            const Nanoseconds next = began + static_cast<Nanoseconds>(tick + 1) * interval_;
            wait(std::min({next, early, next_look_}) - monotonic_clock());
            hear_all();
            if (alive_ > 0 && monotonic_clock() >= next_look_) look_at_all(began);
            const Nanoseconds age = monotonic_clock() - began;
            const auto now = static_cast<std::uint64_t>(age / interval_);
            if (alive_ > 0 && (now > tick || began + age >= early)) store_all(now > tick ? now : 0);
            if (began + age >= early) {
                early = now > 0 ? INT64_MAX : began + age + std::max(age, shortest_pause);
            }
            tick = now;
        } while (alive_ > 0);
    }

    void run_for_spool() {
        const Nanoseconds began = monotonic_clock();
        do {
            wait(std::min(spool_->due(), next_look_) - monotonic_clock());
            signalfd_siginfo warning{};
            while (read(warnings_, &warning, sizeof warning) > 0) spool_->hurry();
            hear_all();
            if (alive_ > 0 && monotonic_clock() >= spool_->due()) store_in_spool();
            if (alive_ > 0 && monotonic_clock() >= next_look_) look_at_all(began);
        } while (alive_ > 0);
    }

private:
    struct Member {
        WatchedRank* rank;
        pid_t process;
        bool alive;
        bool stored;  // the node file has its last counts
    };
    struct Connection {
        int socket;
        WatchedRank* rank;  // null for a reader, or until the rank has handed over
        bool over;
    };

    [[nodiscard]] Text own_path(const char* suffix) const {
        return node_path(job_folder_, host_name().c_str(), collectors_suffix(suffix).c_str());
    }

    void wait(Nanoseconds longest) {
        if (alive_ == 0) return;
        Vector<pollfd> sockets;
        if (warnings_ >= 0) sockets.push_back({warnings_, POLLIN, 0});
        if (accepting_) sockets.push_back({listener_, POLLIN, 0});
        for (const Connection& each : connections_) sockets.push_back({each.socket, POLLIN, 0});
        constexpr Nanoseconds millisecond = 1'000'000;
        const Nanoseconds rounded = std::clamp<Nanoseconds>(longest / millisecond + 1, 0, 60'000);
        poll(sockets.data(), sockets.size(), static_cast<int>(rounded));
    }

    void accept_all() {
        int socket = -1;
        while ((socket = accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0) {
            if (peer_of_same_user(socket) < 0 ||
                !connections_.push_back({socket, nullptr, false})) {
                hang_up(socket);
            }
        }
        // Out of descriptors, polling the listener would never sleep.
        accepting_ = errno == EAGAIN;
    }

    void hear_all() {
        accept_all();
        bool asked = false;
        for (Connection& connection : connections_) asked = hear(connection) || asked;
        if (spool_ == nullptr) {
            if (asked && alive_ > 0) store_all(0);
            if (alive_ == 0) finish_in_folder();
        } else if (asked || alive_ == 0) {
            alive_ > 0 ? store_in_spool() : finish_in_spool();
            spool_->wait(patience_with_spool);
        }
        connections_.erase_if([](const Connection& connection) {
            if (connection.over) hang_up(connection.socket);
            return connection.over;
        });
    }

    // True if a reader asks for a fresh live file, or a rank that is about to abort the job.
    bool hear(Connection& connection) {
        char byte = 0;
        int file = -1;
        ssize_t size = 0;
        while ((size = receive_with_file(connection.socket, &byte, 1, file)) > 0) {
            if (file < 0) return connection.over = connection.rank == nullptr;
            connection.rank = admit(file, peer_of_same_user(connection.socket));
        }
        if (size < 0 && errno == EAGAIN) return false;
        connection.over = true;
        for (Member& member : members_) {
            if (member.rank == connection.rank) see_off(member);
        }
        return connection.rank != nullptr && connection.rank->aborting();
    }

    WatchedRank* admit(int file, pid_t process) {
        auto* rank = create<WatchedRank>(file);
        if (rank == nullptr || !rank->usable() || !members_.reserve(members_.size() + 1)) {
            destroy(rank);
            return nullptr;
        }
        // With MPI sessions a rank may come again.
        members_.erase_if([&](const Member& member) {
            const bool same = !member.alive && member.rank->origin().rank == rank->origin().rank;
            if (same) destroy(member.rank);
            return same;
        });
        members_.push_back({rank, process, true, false});
        stacks_.watch(*rank);
        ++alive_;
        next_look_ = std::min(next_look_, monotonic_clock());
        return rank;
    }

    void see_off(Member& member) {
        member.alive = false;
        --alive_;
        WatchedRank& rank = *member.rank;
        member.stored = rank.stored() || store_last(rank, member.process);
        stacks_.forget(rank);
    }

    bool store_last(WatchedRank& rank, pid_t process) {
        Reading reading = rank.read(rank.aborting());
        const Text frames = rank.finished() ? final_frame_of(reading, rank)
                                            : frames_of(reading, rank, process, true);
        if (spool_ == nullptr) return append_to_node_file(job_folder_, frames) == 0;
        spool_->add_last(frames, rank.origin(), rank.finished());
        return true;
    }

    // Often at first, then more and more seldom, and never for more than a small part of one core.
    // The moments are multiples of a power of two on the wall clock, so that all nodes lose their
    // few microseconds together, and a collective waits for them once.
    void look_at_all(Nanoseconds began) {
        constexpr Nanoseconds shortest_period = Nanoseconds{1} << 24U;
        constexpr Nanoseconds looks_per_doubling = 48;
        constexpr Nanoseconds rest_per_work = 200;
        const Nanoseconds before = read_clock(CLOCK_THREAD_CPUTIME_ID);
        bool timed = false;
        for (const Member& member : members_) {
            const auto share = before / static_cast<Nanoseconds>(members_.size());
            timed = (member.alive && member.rank->look(share)) || timed;
        }
        const Nanoseconds work = read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
        const Nanoseconds now = monotonic_clock();
        const Nanoseconds wanted =
            std::max(std::min((now - began) / looks_per_doubling, interval_),
                     std::min(work, std::exchange(last_work_, work)) * rest_per_work);
        Nanoseconds period = shortest_period;
        while (period < wanted) period *= 2;
        next_look_ = timed ? now + period - wall_clock() % period : INT64_MAX;
    }

    // Tick 0 is outside the history.
    void store_all(std::uint64_t tick) {
        Text live = stacks_.report();
        HistorySample sample;
        const bool historic = history_.wants(tick);
        for (const Member& member : members_) {
            if (member.stored && !historic) continue;
            Reading reading = member.rank->read(member.alive);
            if (!member.stored) {
                const Text frames = frames_of(reading, *member.rank, member.process, !member.alive);
                live.append(frames.c_str(), frames.size());
            }
            if (historic) sample.add(std::move(reading.counts), reading.origin, reading.facts);
        }
        Text draft(live_path_.c_str());
        draft.append(".new");
        if (write_file(draft.c_str(), live) == 0) {
            has_live_file_ = std::rename(draft.c_str(), live_path_.c_str()) == 0 || has_live_file_;
        }
        if (historic) history_.add(tick, sample.finish(), members_.size());
    }

    // When the job may be about to be killed, the counts do not wait for the stacks.
    void store_in_spool() {
        if (spool_->is_hurried()) write_part(stacks_.latest());
        write_part(stacks_.report());
    }

    void write_part(Text frames) {
        for (const Member& member : members_) {
            if (!member.alive) continue;
            Reading reading = member.rank->read(true);
            const Text living = frames_of(reading, *member.rank, member.process, false);
            frames.append(living.c_str(), living.size());
        }
        spool_->write(frames);
    }

    void finish_in_spool() {
        if (!spool_->have_all_finished()) write_part(stacks_.latest());
        spool_->finish(stacks_.last_report());
    }

    void finish_in_folder() {
        const Text stacks = stacks_.last_report();
        if (!stacks.empty()) append_to_node_file(job_folder_, stacks);
        const auto is_stored = [](const Member& member) { return member.stored; };
        if (has_live_file_ && std::all_of(members_.begin(), members_.end(), is_stored)) {
            unlink(live_path_.c_str());
        }
    }

    StackLink stacks_;  // the first, so that no rank waits for its end
    int listener_;
    SpoolWriter* spool_;
    int warnings_;
    const char* job_folder_;
    Nanoseconds interval_;
    Text live_path_;
    History history_;
    Vector<Member> members_;
    Vector<Connection> connections_;
    std::size_t alive_ = 0;
    Nanoseconds next_look_ = INT64_MAX;
    Nanoseconds last_work_ = 0;
    bool accepting_ = true;
    bool has_live_file_ = false;
};

}  // namespace

void collect(int listener, const char* job_folder, Nanoseconds interval, Life life,
             const char* stacks_program) {
    Collector(listener, job_folder, interval, stacks_program).run(life);
}

void collect_for_spool(int listener, const char* job_file, Nanoseconds interval,
                       const char* stacks_program) {
    // The looks at /proc cost the spool nothing, and stay as frequent as for a run folder.
    constexpr Nanoseconds between_looks = 10'000'000'000;
    constexpr Nanoseconds patience_after_job = 60'000'000'000;
    umask(S_IRWXG | S_IRWXO);
    SpoolWriter spool(job_file, interval);
    if (spool.start()) {
        Collector(listener, "", std::min(interval, between_looks), stacks_program, &spool)
            .run_for_spool();
        spool.wait(patience_after_job);
    }
    _exit(0);
}

}  // namespace peerscope
