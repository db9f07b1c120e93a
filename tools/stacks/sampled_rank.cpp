#include "tools/stacks/sampled_rank.h"

namespace peerscope {
namespace {

using stored::StackState;

// A thread is busy if it runs for this part of the time between two looks.
constexpr Nanoseconds busy_one_in = 20;
constexpr unsigned looks_per_idle_look = 8;
// Time off the processor that so many looks find no reason for was the host's, of a virtual
// machine.
constexpr Nanoseconds longest_debt = 4;
constexpr std::size_t most_threads = 1024;
constexpr Nanoseconds millisecond = 1'000'000;
// A thread that is started for one piece of work may wait for a lock before it has done any.
constexpr Nanoseconds youth = 300 * millisecond;

bool is_blocked(const LastStack& seen) { return (seen.state & flag(StackState::blocked)) != 0; }

}  // namespace

SampledRank::SampledRank(int file, Findings& findings, Unwinder& unwinder)
    : findings_(findings), unwinder_(unwinder), watched_(file) {
    if (!watched_.usable() || !watched_.find_times()) return;
    first_ = {watched_.times().process, watched_.times().main_thread};
    folder_ = "/proc/" + std::to_string(first_.process);
    if (findings.ranks.empty()) {
        findings.origin = watched_.origin();
        findings.ranks_on_node = std::max(watched_.times().ranks_on_node, 1);
    }
    found_ = &findings.ranks[number()];
    began_ = watched_.times().began;
    space_.emplace(findings.modules, first_.process,
                   own_numbers_.of({first_.process, first_.process}));
}

// The rank's own word comes a moment late. The kernel's comes at once, but does not hold for root.
bool SampledRank::is_open_to_us() {
    const Nanoseconds now = monotonic_clock();
    if (is_closed_ || now - checked_at_ < millisecond / 4) return !is_closed_;
    checked_at_ = now;
    struct stat status {};
    const bool is_others =
        stat((folder_ + "/maps").c_str(), &status) == 0 && status.st_uid != geteuid();
    // A process that is ending has no memory, and is root's too.
    is_closed_ = watched_.times().is_dumpable == 0 || (is_others && space_->is_there());
    if (!is_closed_) return true;
    findings_.caveats.insert(
        "A rank that is not dumpable is not sampled, so its functions are missing.");
    for (auto& [number, thread] : threads_) thread.has_ended = true;
    found_->last.clear();
    return false;
}

std::uint8_t SampledRank::state_of(const RankThread& thread) const {
    return thread.numbers.thread == first_.thread ? 0 : flag(StackState::other_thread);
}

// The times begin afresh at the end of MPI_Init, as the breakdown's do.
void SampledRank::count(const LastStack& seen, Nanoseconds time) {
    if (std::exchange(began_, watched_.times().began) != began_) found_->tally = {};
    const std::uint8_t ending = watched_.times().ended != 0 ? flag(StackState::finalizing) : 0;
    if (time > 0 && seen.stack != empty_stack) {
        found_->tally.add(seen.stack, seen.state | ending, time, seen.seen_at - began_);
    }
}

Unwound& SampledRank::unwind(const ThreadState& state) {
    Unwound& unwound = unwinder_.unwind(*space_, state);
    if (!unwound.has_met_unknown_code) return unwound;
    // Another thread may have loaded a library. A broken stack looks the same, and may come often.
    const Nanoseconds now = monotonic_clock();
    const Nanoseconds pause =
        std::clamp((now - began_) / 16, 20 * millisecond, 10'000 * millisecond);
    return space_->refresh(now - pause) ? unwinder_.unwind(*space_, state) : unwound;
}

int SampledRank::drain(RankThread& thread, double scale) {
    if (thread.event == nullptr || !thread.event->has_news() || !is_open_to_us()) return 0;
    const Nanoseconds now = monotonic_clock();
    int samples = 0;
    thread.event->drain(*space_, [&](const ThreadState& state, Nanoseconds time) {
        Unwound& unwound = unwind(state);
        const bool is_spoilt = unwound.has_outrun_copy && !unwound.is_whole();
        const bool has_python =
            python_ && python_->is_readable() && python_->merge_into(unwound.frames, thread.id);
        thread.needs_promptness = thread.needs_promptness || is_spoilt || has_python;
        const LastStack seen{findings_.tree.add(unwound.frames), state_of(thread), now};
        count(seen, static_cast<Nanoseconds>(static_cast<double>(time) * scale));
        // Of a rank that has died meanwhile, the stack before is the last whole one.
        const bool is_gone = (is_spoilt || python_) && !has_python && !space_->is_there();
        if (!is_gone) found_->last[thread.numbers.thread] = seen;
        ++samples;
    });
    found_->samples += samples;
    return samples;
}

void SampledRank::list_threads() {
    struct stat status {};
    if (stat((folder_ + "/task").c_str(), &status) != 0) return;
    for (auto thread = threads_.begin(); thread != threads_.end();) {
        if (thread->second.has_ended) {
            // The process may be dying, and the stacks that it had are then wanted.
            if (status.st_nlink > 3 && thread->first != first_.thread)
                found_->last.erase(thread->first);
            links_ = 0;
        }
        thread = thread->second.has_ended ? threads_.erase(thread) : std::next(thread);
    }
    // As many threads may have begun as have ended.
    const auto is_young = [](const auto& one) {
        return one.second.young_until > monotonic_clock();
    };
    if (std::exchange(links_, status.st_nlink) == status.st_nlink &&
        std::none_of(threads_.begin(), threads_.end(), is_young)) {
        return;
    }
    for_each_entry(Text((folder_ + "/task").c_str()), [&](const char* name) {
        const ProcNumbers numbers{first_.process, static_cast<int>(numbers_in<1>(name)[0])};
        if (threads_.count(numbers.thread) == 0) {
            threads_.try_emplace(numbers.thread, numbers, own_numbers_.of(numbers), reads_);
        }
        return threads_.size() < most_threads;
    });
}

void SampledRank::find_python() {
    if (python_ || !space_->interpreter() || space_->word_at(*space_->interpreter()) == 0) return;
    python_.emplace(*space_, findings_.modules, findings_.python);
    if (python_->is_cpython() && !python_->is_readable()) {
        findings_.caveats.insert(
            "Python's own functions are shown only for CPython 3.10 to 3.14, and not for a "
            "free-threaded build. These stacks have the interpreter's instead.");
    }
}

void SampledRank::look(Nanoseconds since, bool at_all) {
    if (!is_open_to_us()) return threads_.clear();
    const Nanoseconds now = monotonic_clock();
    // Another library may have taken the place of one that an unsampled thread unloaded.
    space_->refresh(now - std::max((now - began_) * 3 / 4, 2'000 * millisecond));
    if (at_all && space_->is_there()) found_->is_memory_refused = space_->is_refused();
    find_python();
    list_threads();
    const Nanoseconds listed_before = std::exchange(listed_at_, now);
    at_all = at_all || looks_++ % looks_per_idle_look == 0;
    for (auto& [number, thread] : threads_) {
        const bool is_new = thread.looked_at == 0;
        if (number == watched_.times().own.sampler) continue;
        if (is_new && looks_ > 1) {
            thread.young_until = now + youth;
            // This look stands for the time since the last, as the thread may not see another.
            thread.blocked = now - std::max(listed_before, since);
        }
        if (at_all || is_new || thread.may_work(now)) look_at(thread, since);
    }
}

void SampledRank::look_at(RankThread& thread, Nanoseconds since) {
    const Nanoseconds now = monotonic_clock();
    const Scheduling before = std::exchange(thread.totals, scheduling_in(thread.scheduling.read()));
    const bool is_first = thread.numbers.thread == first_.thread;
    const bool is_new = thread.looked_at == 0;
    const Nanoseconds length = is_new ? 0 : now - std::max(thread.looked_at, since);
    thread.looked_at = now;
    const Nanoseconds ran = thread.totals.ran - before.ran;
    const Nanoseconds wanted = ran + thread.totals.queued - before.queued;
    if (is_first || (is_new ? looks_ > 1 && ran > millisecond : ran * busy_one_in > length))
        thread.worked_at = now;
    if (length > 0) {
        thread.load +=
            (std::min(static_cast<double>(ran) / static_cast<double>(length), 1.0) - thread.load) /
            4;
        thread.blocked = std::min(thread.blocked + length - wanted, longest_debt * length);
    } else {
        thread.blocked = std::max<Nanoseconds>(thread.blocked - wanted, 0);
        thread.load = thread.worked_at != 0 ? 1 : thread.load;
    }

    LastStack& last = found_->last[thread.numbers.thread];
    const bool is_as_before = ran == 0 && is_blocked(last) && thread.totals.ran != hidden;
    if (!is_as_before) {
        const bool runs_on =
            !is_new && thread.blocked * busy_one_in < length && thread.totals.ran != hidden;
        const KernelFile call = runs_on ? KernelFile(-1) : thread.call.read();
        const Doing doing = runs_on ? Doing::running : doing_in(call, thread.numbers);
        if (doing == Doing::unknown) {
            thread.has_ended = thread.totals.ran == hidden;
            return;
        }
        if (doing == Doing::running || !find_blocked_stack(thread, call, doing)) {
            if (doing == Doing::running && thread.event == nullptr)
                sample_without_event(thread, std::min(ran, length));
            return;
        }
    }
    last.seen_at = now;
    const Nanoseconds blocked =
        std::exchange(thread.blocked, std::min<Nanoseconds>(thread.blocked, 0));
    if (thread.may_work(now) && !thread.is_stopped) count(last, blocked);
}

// The file ends with the stack pointer and the program counter.
bool SampledRank::find_blocked_stack(RankThread& thread, const KernelFile& call, Doing doing) {
    const std::string text = call.text();
    const std::size_t last = text.rfind(' ');
    if (last == std::string::npos || last == 0) return false;
    ThreadState state{};
    state.registers[stack_pointer] =
        std::strtoull(&text[text.rfind(' ', last - 1) + 1], nullptr, 16);
    state.registers.back() = std::strtoull(&text[last], nullptr, 16);
    std::array<char, 4096> top;
    state.stack = {top.data(),
                   space_->read_some(state.registers[stack_pointer], top.data(), top.size())};
    if (state.stack.empty()) return false;
    Unwound& unwound = unwind(state);
    if (python_ && python_->is_readable()) python_->merge_into(unwound.frames, thread.id);
    // One that has woken meanwhile may have left a torn stack.
    if (text != thread.call.read().text()) return false;
    const KernelFile stat(Text().format("%s/task/%d/stat", folder_.c_str(), thread.numbers.thread));
    thread.is_stopped = std::tolower(ProcessStat(stat).state) == 't';
    const bool on_file = doing == Doing::on_file && !thread.is_stopped;
    const int flags = flag(StackState::blocked) | (on_file ? flag(StackState::on_file) : 0);
    found_->last[thread.numbers.thread] = {findings_.tree.add(unwound.frames),
                                           static_cast<std::uint8_t>(state_of(thread) | flags), 0};
    return true;
}

// Only Python's frames can be read from a thread that runs.
void SampledRank::sample_without_event(RankThread& thread, Nanoseconds ran) {
    LastStack& last = found_->last[thread.numbers.thread];
    if (!findings_.lacks_running_code) {
        if (is_blocked(last)) last = {empty_stack, state_of(thread), thread.looked_at};
        return;
    }
    const Timer timer = watched_.first_thread().timer;
    std::vector<Location> frames;
    if (python_ && python_->is_readable() && python_->merge_into(frames, thread.id) &&
        thread.numbers.thread == first_.thread && timer.is_inside()) {
        frames.insert(frames.begin(), unseen_call);
    }
    last = {findings_.tree.add(frames), state_of(thread), thread.looked_at};
    count(last, ran);
}

void SampledRank::finish() {
    if (watched_.finished()) found_->last.clear();
}

}  // namespace peerscope
