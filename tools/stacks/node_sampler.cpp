#include "tools/stacks/node_sampler.h"

#include <sys/resource.h>

#include <cinttypes>

namespace peerscope {
namespace {

constexpr Nanoseconds second = 1'000'000'000;

// Of one processor, for the samples of running threads. It falls as the job ages.
constexpr double first_share = 0.012;
constexpr double last_share = 0.0012;
constexpr double young = 18.0 * second;
constexpr double looks_per_samples = 0.25;
constexpr Nanoseconds shortest_period = 2'000'000;

constexpr std::size_t entries_per_node = 1 << 15;
constexpr std::size_t fewest_entries = 1024;
constexpr std::size_t most_stacks = 200'000;

Nanoseconds own_clock() { return read_clock(CLOCK_PROCESS_CPUTIME_ID); }

// The buffers use up an allowance that all of the user's processes share. Their own perf then still
// works as long as its `ulimit -l` can make up for it.
std::size_t events_allowed() {
    constexpr rlim_t most_bytes = 32 << 20;
    rlimit locked{};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    return std::min(locked.rlim_cur, most_bytes) / 4 * 3 / ClockEvent::locked_bytes();
}

constexpr const char* no_locked_memory = "too little memory may be locked: raise `ulimit -l`";

}  // namespace

NodeSampler::NodeSampler(int refusal) : most_events_(events_allowed()) {
    if (refusal != 0) {
        refuse_events(refusal);
    } else if (most_events_ == 0) {
        refuse(no_locked_memory);
    }
}

void NodeSampler::refuse(const std::string& why) {
    most_events_ = 0;
    findings_.lacks_running_code = true;
    findings_.caveats.insert(
        "Running code was not sampled, so only Python's functions and blocked "
        "threads are shown. The reason is that " +
        why + ".");
}

void NodeSampler::refuse_events(int error) {
    const std::int64_t level = KernelFile("/proc/sys/kernel/perf_event_paranoid").number_after("");
    const std::string setting = "kernel.perf_event_paranoid is " + std::to_string(level);
    refuse(level > 2 ? "the kernel forbids perf events: " + setting + ", and must be 2 or less"
                     : "perf events are refused (" + std::string(std::strerror(error)) +
                           "), as by a container's seccomp filter, though " + setting);
}

void NodeSampler::watch(int file) {
    auto rank = std::make_unique<SampledRank>(file, findings_, unwinder_);
    if (!rank->usable()) return;
    rank->look(awake_since_, true);
    ranks_.push_back(std::move(rank));
    next_round_ = monotonic_clock();
}

void NodeSampler::forget(std::int32_t rank) {
    const auto found = std::find_if(ranks_.begin(), ranks_.end(),
                                    [&](const auto& one) { return one->number() == rank; });
    if (found == ranks_.end()) return;
    for (auto& [number, thread] : (*found)->threads()) (*found)->drain(thread, scale_);
    (*found)->finish();
    ranks_.erase(found);
}

double NodeSampler::share() const {
    const double aged = std::max(static_cast<double>(age()) / young, 1.0);
    return std::max(first_share / aged / aged, last_share);
}

// A power of two, short enough for the buffers.
Nanoseconds NodeSampler::pause() const {
    constexpr Nanoseconds longest = Nanoseconds{1} << 28U;
    const Nanoseconds wanted =
        std::min(period_ * (ClockEvent::samples - 1), std::max(age() / 32, second / 25));
    Nanoseconds length = longest;
    while (length > wanted && length > shortest_period) length /= 2;
    return length;
}

std::vector<NodeSampler::Slot> NodeSampler::slots() {
    std::vector<Slot> all;
    for (const auto& rank : ranks_) {
        for (auto& [number, thread] : rank->threads()) {
            if (thread.worked_at != 0) all.push_back({rank.get(), &thread});
        }
    }
    return all;
}

void NodeSampler::work_until_readable(int orders) {
    own_time_ = own_clock();
    for (;;) {
        if (monotonic_clock() >= next_round_) round();
        std::vector<pollfd> files{{orders, POLLIN, 0}};
        std::vector<Slot> prompt;
        for (const Slot& slot : slots()) {
            const auto& event = slot.thread->event;
            if (event == nullptr || !event->is_prompt() || slot.thread->has_ended) continue;
            files.push_back({event->file(), POLLIN, 0});
            prompt.push_back(slot);
        }
        for (Nanoseconds left = 0; (left = next_round_ - monotonic_clock()) > 0;) {
            const timespec timeout{left / second, left % second};
            if (ppoll(files.data(), files.size(), &timeout, nullptr) <= 0) break;
            if (files[0].revents != 0) return;
            drain(prompt);
            for (std::size_t index = 1; index < files.size(); ++index) {
                if ((files[index].revents & ~POLLIN) != 0) files[index].fd = -1;
            }
        }
    }
}

void NodeSampler::drain(const std::vector<Slot>& threads) {
    for (const Slot& slot : threads) samples_ += slot.rank->drain(*slot.thread, scale_);
    const Nanoseconds before = std::exchange(own_time_, own_clock());
    cost_ += static_cast<double>(own_time_ - before);
}

void NodeSampler::round() {
    const Nanoseconds now = monotonic_clock();
    // Slurm suspends the sampler with the job, whose threads then seem to have been blocked.
    if (now - next_round_ > second) awake_since_ = now;
    for (const auto& rank : ranks_) began_ = std::clamp(rank->began(), began_, now);
    drain(slots());
    look_while_affordable(now - std::exchange(round_at_, now));
    allot_events();
    bound_memory();
    const Nanoseconds length = pause();
    next_round_ = monotonic_clock() + length - wall_clock() % length;
    own_time_ = own_clock();
}

void NodeSampler::look_while_affordable(Nanoseconds elapsed) {
    const double rate = share() * (findings_.lacks_running_code ? 1 : looks_per_samples);
    credit_for_looks_ = std::min(credit_for_looks_, 0.0) + rate * static_cast<double>(elapsed);
    for (std::size_t done = 0; done < ranks_.size() && credit_for_looks_ > 0; ++done) {
        ranks_[next_look_++ % ranks_.size()]->look(awake_since_, false);
        const Nanoseconds before = std::exchange(own_time_, own_clock());
        // Opening a library is dear, but is done only once.
        credit_for_looks_ -=
            static_cast<double>(std::min<Nanoseconds>(own_time_ - before, 300'000));
    }
}

// Each change loses a part of a period, so there are few.
void NodeSampler::choose_period(const std::vector<Slot>& busy) {
    if (samples_ > 400) {
        samples_ /= 2;
        cost_ /= 2;
    }
    double load = 0;
    for (const Slot& slot : busy) load += slot.thread->load;
    const double wanted = std::max(load / scale_, 1.0) * cost_ / samples_ / share();
    const auto period = std::max(static_cast<Nanoseconds>(wanted), shortest_period);
    if (period > period_ + period_ / 4 || period < period_ / 2) period_ = period + period / 8;
}

void NodeSampler::allot_events() {
    const std::vector<Slot> busy = slots();
    const std::size_t count = std::min(busy.size(), most_events_);
    const Nanoseconds now = monotonic_clock();
    if (now >= next_turn_) {
        first_with_event_ += std::max<std::size_t>(count / 4, 1);
        next_turn_ = now + std::max(std::clamp(age() / 16, second / 20, 4 * second), 2 * period_);
    }
    scale_ = count == 0 ? 1 : static_cast<double>(busy.size()) / static_cast<double>(count);
    choose_period(busy);
    const auto slot_at = [&](std::size_t index) {
        return busy[(first_with_event_ + index) % busy.size()];
    };
    for (std::size_t index = count; index < busy.size(); ++index)
        slot_at(index).thread->event.reset();
    for (std::size_t index = 0; index < count && index < most_events_; ++index)
        give_event(slot_at(index));
}

void NodeSampler::give_event(const Slot& slot) {
    RankThread& thread = *slot.thread;
    if (thread.has_ended) return;
    // Each has its own, so that no loop of the application keeps in step with them all.
    const auto spread =
        static_cast<Nanoseconds>(hash_word(period_, thread.id) >> 1U) % (period_ / 8);
    const Nanoseconds period = period_ + spread;
    if (thread.event != nullptr && thread.event->is_prompt() == thread.needs_promptness) {
        if (thread.event->period() != period) thread.event->set_period(period);
        return;
    }
    thread.event.reset();
    auto event = std::make_unique<ClockEvent>(thread.id, period, thread.needs_promptness);
    const std::vector<Slot> all = slots();
    const auto in_use = static_cast<std::size_t>(std::count_if(
        all.begin(), all.end(), [](const Slot& one) { return one.thread->event != nullptr; }));
    if (event->error_in_mapping() != 0) {
        most_events_ = in_use;
        if (in_use == 0) refuse(no_locked_memory);
    } else if (event->error_in_opening() == 0) {
        thread.event = std::move(event);
    } else if (event->error_in_opening() == ESRCH || slot.rank->is_closed_or_gone()) {
        thread.has_ended = true;
    } else if (in_use == 0) {
        refuse_events(event->error_in_opening());
    } else {
        most_events_ = in_use;
    }
}

void NodeSampler::bound_memory() {
    StackTree& tree = findings_.tree;
    std::size_t most = std::max(entries_per_node / std::max<std::size_t>(findings_.ranks.size(), 1),
                                fewest_entries);
    for (auto& [number, rank] : findings_.ranks) {
        if (rank.tally.entries().size() > 2 * most) rank.tally.thin(most, tree);
    }
    for (std::size_t limit = most_stacks; tree.size() > limit; limit = most_stacks / 2, most /= 2) {
        StackTree used;
        for (auto& [number, rank] : findings_.ranks) {
            rank.tally.thin(std::max<std::size_t>(most, 1), tree);
            for (Tally::Entry& entry : rank.tally.entries())
                entry.stack = used.add_copy(tree, entry.stack);
            for (auto& [thread, last] : rank.last) last.stack = used.add_copy(tree, last.stack);
        }
        tree = std::move(used);
        if (most == 0) break;
    }
}

Findings& NodeSampler::fresh_findings() {
    drain(slots());
    for (const auto& rank : ranks_) rank->look(awake_since_, true);
    return findings_;
}

}  // namespace peerscope
