#include "common/collector/process_watch.h"

#include <sched.h>
#include <unistd.h>

namespace peerscope {
namespace {

// A thread is busy if it ran, or wanted to, for this part of the time.
constexpr Nanoseconds busy_one_in = 10;

void read_processor_time(int process, Usage& usage) {
    const ProcessStat stat(KernelFile(Text().format("/proc/%d/stat", process)));
    usage.main_state = stat.state;
    usage.started = stat.started;
    usage.faults = stat.faults;
    usage.processor = from_clock_ticks(stat.system < 0 ? hidden : stat.user + stat.system);
    usage.system = from_clock_ticks(stat.system);
}

void read_memory(int process, Usage& usage) {
    // The list of the user's groups comes first, and may be of any length.
    const KernelFile status(Text().format("/proc/%d/status", process), "\nVmPeak:");
    const auto bytes = [&](const char* key) {
        const std::int64_t kibibytes = status.number_after(key);
        return kibibytes < 0 ? hidden : kibibytes * 1024;
    };
    usage.resident = bytes("\nVmRSS:");
    usage.peak_resident = bytes("\nVmHWM:");
    usage.mapped = bytes("\nRssFile:");
    usage.allocated = bytes("\nVmData:");
}

void read_io(int process, const OwnUse& own, Usage& usage) {
    const KernelFile io(Text().format("/proc/%d/io", process));
    const auto without = [&](const char* key, std::int64_t ours) {
        const std::int64_t all = io.number_after(key);
        return all < 0 ? hidden : all - std::clamp<std::int64_t>(ours, 0, all);
    };
    usage.bytes_read = without("rchar:", own.bytes_read);
    usage.bytes_written = without("wchar:", own.bytes_written);
    usage.reads = without("syscr:", own.reads);
    usage.writes = without("syscw:", own.writes);
    const std::int64_t from_storage = io.number_after("\nread_bytes:");
    usage.stored_bytes = without("\nwrite_bytes:", own.bytes_written);
    usage.storage_bytes = from_storage < 0 ? hidden : from_storage + usage.stored_bytes;
}

// A thread's numbers: in the PID namespace of /proc, and then in each further one down to its own.
auto numbers_of(const Text& status_path) {
    constexpr std::size_t deepest = 33;
    const KernelFile status(status_path, "\nNSpid:");
    const char* line = std::strstr(status.text(), "\nNSpid:");
    return numbers_in<deepest>(line == nullptr ? "" : std::strchr(line, ':') + 1);
}

void add_processors(int thread, Usage& usage) {
    decltype(usage.processors) mask{};
    if (sched_getaffinity(thread, sizeof mask, reinterpret_cast<cpu_set_t*>(mask.data())) != 0) {
        return;
    }
    for (std::size_t word = 0; word < mask.size(); ++word) usage.processors[word] |= mask[word];
}

}  // namespace

int OwnNumbers::of(ProcNumbers thread) {
    if (!differ_) differ_ = numbers_of(Text("/proc/self/status"))[1] != hidden;
    if (!*differ_) return thread.thread;
    const auto numbers =
        numbers_of(Text().format("/proc/%d/task/%d/status", thread.process, thread.thread));
    const auto* last = std::find_if(numbers.rbegin(), numbers.rend(), [](auto one) {
                           return one != hidden;
                       }).base();
    return last == numbers.begin() ? -1 : static_cast<int>(last[-1]);
}

Usage ProcessWatch::read(const RankTime& rank) {
    const int process = rank.process;
    Usage usage{};
    usage.taken = monotonic_clock();
    read_processor_time(process, usage);
    read_memory(process, usage);
    read_io(process, rank.own, usage);
    read_threads(rank, usage);
    last_ = usage.taken;
    return usage;
}

void ProcessWatch::read_threads(const RankTime& rank, Usage& usage) {
    const int process = rank.process;
    const int main_thread = rank.main_thread;
    const auto by_id = [](const Thread& one, const Thread& other) { return one.id < other.id; };
    const auto callable = [&](int id) { return own_numbers_.of({process, id}); };
    Vector<Thread> now;
    for_each_entry(Text().format("/proc/%d/task", process), [&](const char* name) {
        const auto id = static_cast<int>(numbers_in<1>(name)[0]);
        if (id == rank.own.sampler) return true;
        const KernelFile file(Text().format("/proc/%d/task/%s/schedstat", process, name));
        const auto [ran, queued] = scheduling_in(file);
        if (ran != hidden) now.push_back({id, ran, queued});
        return true;
    });
    std::sort(now.begin(), now.end(), by_id);

    usage.main_processor = usage.main_queued = hidden;
    usage.queued = now.empty() ? hidden : 0;
    for (const Thread& thread : threads_) queued_gone_ += thread.queued;
    const auto earlier = [&](const Thread& thread) {
        const Thread* known = std::lower_bound(threads_.begin(), threads_.end(), thread, by_id);
        return known != threads_.end() && known->id == thread.id ? *known : Thread{};
    };
    Nanoseconds most_ran = 0;
    for (const Thread& thread : now)
        most_ran = std::max(most_ran, thread.ran - earlier(thread).ran);
    for (const Thread& thread : now) {
        const Thread before = earlier(thread);
        queued_gone_ -= before.queued;
        usage.queued += thread.queued;
        if (thread.id == main_thread) {
            usage.main_processor = thread.ran;
            usage.main_queued = thread.queued;
        }
        const Nanoseconds wanted = thread.ran + thread.queued - before.ran - before.queued;
        // On a crowded node, even a helper with nearly nothing to do waits long.
        const bool is_helper = (thread.ran - before.ran) * busy_one_in < most_ran;
        if (last_ != 0 && !is_helper && wanted * busy_one_in >= usage.taken - last_) {
            ++usage.busy_threads;
            add_processors(callable(thread.id), usage);
        }
    }
    if (usage.busy_threads == 0) add_processors(callable(main_thread), usage);
    usage.queued_gone = queued_gone_;
    threads_ = std::move(now);
}

Nanoseconds node_busy_time() {
    const KernelFile stat("/proc/stat");
    if (!starts_with(stat.text(), "cpu ")) return hidden;
    const auto [user, niced, system] = numbers_in<3>(stat.text() + 4);
    return system < 0 ? hidden : from_clock_ticks(user + niced + system);
}

}  // namespace peerscope
