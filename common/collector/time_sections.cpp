#include "common/collector/time_sections.h"

#include <cinttypes>
#include <cstdio>

#include "common/collector/usage_watch.h"

namespace peerscope {
namespace {

using Processors = decltype(Usage::processors);

// As the kernel writes them: 0-3,8.
Text list_of(const Processors& processors) {
    constexpr std::size_t bits = 64;
    const std::size_t count = processors.size() * bits;
    const auto has = [&](std::size_t one) {
        return one < count && (processors[one / bits] >> (one % bits) & 1U) != 0;
    };
    Text list;
    for (std::size_t first = 0; first < count; ++first) {
        if (!has(first)) continue;
        std::size_t last = first;
        while (has(last + 1)) ++last;
        list.format("%s%zu", list.empty() ? "" : ",", first);
        if (last > first) list.format("-%zu", last);
        first = last;
    }
    return list;
}

// The text may lack its NUL, if the application has overwritten it.
template <std::size_t Size>
void add_fact_if_set(Text& facts, const char* key, const std::array<char, Size>& text) {
    if (text[0] != '\0')
        add_fact(facts, key, Text().format("%.*s", int{Size}, text.data()).c_str());
}

void add_rows(Extras& extras, const ThreadTime& thread, std::uint32_t number,
              const Sampled& sampled, Nanoseconds now, const Snapshot& counts) {
    for (Activity activity = 0; activity < activity_count; ++activity) {
        const auto [exact, estimated] = spent_on(thread, activity, sampled, now);
        if (exact <= 0 && estimated <= 0) continue;
        const TimeKind kind = kind_of(activity);
        stored::TimeRow row{{}, exact, estimated, static_cast<std::uint32_t>(kind), number};
        if (kind == TimeKind::collective) {
            static_cast<void>(std::snprintf(row.routine.data(), row.routine.size(), "%s",
                                            counts.label(LabelType::cause, activity)));
        }
        extras.time.push_back(row);
    }
}

// The rank's own last reading knows nothing of threads that came and went.
Usage last_usage(const RankTime& rank, const UsageLog& log) {
    const bool final = rank.ended != 0;
    Usage usage = final ? rank.at_end : log.latest.taken != 0 ? log.latest : rank.at_start;
    if (final && usage.queued >= 0) {
        usage.queued_gone = std::max({usage.queued_gone, log.latest.queued_gone,
                                      log.latest.queued + log.latest.queued_gone - usage.queued});
    }
    for (std::size_t word = 0; word < usage.processors.size(); ++word) {
        usage.processors[word] |= log.processors[word];
    }
    const auto watched = static_cast<double>(log.latest.taken - rank.began);
    const auto mean = static_cast<std::uint32_t>(
        watched > 0 ? std::clamp(log.busy_thread_nanoseconds / watched + 0.5, 0.0, 1e6) : 0);
    usage.busy_threads = std::max(final ? usage.busy_threads : 0, mean);
    return usage;
}

stored::UsageRow usage_row(const TimeState& state, const Usage& usage, const UsageLog& log,
                           Nanoseconds now) {
    const RankTime& rank = *state.rank;
    const auto grown = [&](std::int64_t Usage::*figure) {
        return growth(rank.at_start.*figure, usage.*figure);
    };
    const auto flag_if = [](bool holds, stored::UsageFlag flag) {
        return holds ? static_cast<std::uint32_t>(flag) : 0U;
    };
    std::uint64_t calls = 0;
    for (const ThreadTime* thread : state.threads)
        calls += thread->timer.serial - 1 - thread->timer.polls.in_vain;
    const ThreadTime& first = *state.threads[0];
    return {now - rank.began,
            std::clamp<Nanoseconds>(usage.taken - rank.began, 0, now - rank.began),
            grown(&Usage::processor),
            grown(&Usage::system),
            course_point(rank, usage, 0).queued,
            grown(&Usage::main_processor),
            grown(&Usage::main_queued),
            usage.resident,
            usage.peak_resident,
            grown(&Usage::bytes_read),
            grown(&Usage::bytes_written),
            grown(&Usage::reads),
            grown(&Usage::writes),
            grown(&Usage::storage_bytes),
            log.io_system,
            rank.own.processor + log.collector_share,
            first.told.idle + first.seen.in_loops,
            calls,
            usage.busy_threads,
            flag_if(rank.yields != 0, stored::UsageFlag::yields) |
                flag_if(rank.ended != 0, stored::UsageFlag::finalizing) |
                flag_if(present_stop(rank, log, now) > 0, stored::UsageFlag::stopped),
            log.io_looks,
            log.file_looks,
            log.disk_sleeps,
            log.other_sleeps};
}

void add_life(Extras& extras, const RankTime& rank, const UsageLog& log, Nanoseconds now) {
    const Sampled& sampled = rank.sampled;
    const Nanoseconds elapsed = now - rank.began;
    const Nanoseconds stop = present_stop(rank, log, now);
    stored::UsesRow last = sampled.uses;
    for (std::size_t index = 0; index < sampled.points.size() && index < sampled.point_count;
         ++index) {
        if (sampled.points[index].elapsed < std::min(last.elapsed, elapsed)) {
            extras.uses.push_back(sampled.points[index]);
        }
    }
    for (std::size_t index = 0; index < sampled.stops.size() && index < sampled.stop_count;
         ++index) {
        extras.stops.push_back(sampled.stops[index]);
    }
    if (stop > 0) {
        if (last.elapsed < elapsed - stop) extras.uses.push_back(last);
        extras.stops.push_back({elapsed - stop, stop});
    }
    const Nanoseconds unsampled = std::max<Nanoseconds>(elapsed - stop - last.elapsed, 0);
    last.elapsed = elapsed;
    last.stopped += stop;
    extras.uses.push_back(last);
    extras.life.push_back({sampled.start_up, rank.ended > 0 ? monotonic_clock() - rank.ended : 0,
                           sampled.error + unsampled});
}

void add_long_waits(Extras& extras, const ThreadTime& first, Nanoseconds began, Nanoseconds now) {
    const auto add = [&](Nanoseconds since, Nanoseconds duration) {
        if (since >= began && since < now && duration > 0 && duration <= now - began) {
            extras.long_waits.push_back({since - began, duration});
        }
    };
    for (const Lasted& wait : first.seen.longest) add(wait.since, wait.duration);
    if (first.seen.wait.number != 0)
        add(first.seen.wait.since, now - std::clamp(first.seen.wait.since, began, now));
}

void add_algorithms(Extras& extras, const TimeState& state) {
    const ServedKeys& keys = state.rank->served;
    for (std::size_t index = 0; index < keys.count && index < keys.rows.size(); ++index) {
        const auto [routine, component, algorithm, bucket] = keys.rows[index];
        stored::AlgorithmRow row{0, 0, 0, 0, routine, component, algorithm, bucket};
        for (const ThreadTime* thread : state.threads) {
            const Amount sent = thread->served[index].sent.read();
            row.calls += read_counter(thread->served[index].calls);
            row.time += std::clamp<Nanoseconds>(thread->seen.in_served[index], 0, INT64_MAX >> 16);
            row.messages += sent.messages;
            row.bytes += sent.bytes;
        }
        if (row.calls != 0 || row.messages != 0 || row.time != 0) extras.algorithms.push_back(row);
    }
    const auto is_odd = [](const ThreadTime* thread) {
        return thread->timer.has_odd_elements != 0;
    };
    if (keys.may_not_commute != 0) add_fact(extras.facts, "hazard", "operation");
    if (std::any_of(state.threads.begin(), state.threads.end(), is_odd))
        add_fact(extras.facts, "hazard", "elements");
    if (keys.count != 0 && keys.sees_fallbacks == 0) add_fact(extras.facts, "fallbacks", "unseen");
}

}  // namespace

ThreadTime::Spent spent_on(const ThreadTime& thread, Activity activity, const Sampled& sampled,
                           Nanoseconds now) {
    ThreadTime::Spent spent = thread.seen.spent[activity];
    if (activity != no_activity && activity == thread.seen.activity) {
        spent.estimated +=
            std::max<Nanoseconds>(std::min(now, sampled.due) - sampled.sampled_at, 0);
    }
    return spent;
}

Nanoseconds time_in_mpi(const ThreadTime& thread, const Sampled& sampled, Nanoseconds now) {
    std::uint64_t sum = 0;  // unsigned, since a dead rank's figures may be anything
    for (Activity activity = 0; activity < activity_count; ++activity) {
        const auto [exact, estimated] = spent_on(thread, activity, sampled, now);
        sum += static_cast<std::uint64_t>(exact) + static_cast<std::uint64_t>(estimated);
    }
    return static_cast<Nanoseconds>(sum);
}

Nanoseconds present_stop(const RankTime& rank, const UsageLog& seen, Nanoseconds now) {
    constexpr Nanoseconds overdue = 10'000'000;
    const Nanoseconds due = std::max(rank.sampled.due, rank.began);
    if (rank.began <= 0 || rank.ended != 0 || due > now - overdue) return 0;
    const auto is_stop = [](char state) { return state == 'T' || state == 't'; };
    const ProcessStat stat(KernelFile(Text().format("/proc/%d/stat", rank.process)));
    const bool is_stopped = stat.started == rank.at_start.started && is_stop(stat.state);
    return is_stopped || (seen.latest.taken > due && is_stop(seen.latest.main_state)) ? now - due
                                                                                      : 0;
}

void add_time(Extras& extras, const TimeState& state, const UsageLog& seen,
              const Snapshot& counts) {
    extras.facts.append(state.set_up.c_str(), state.set_up.size());
    if (state.rank == nullptr || state.rank->began <= 0 || state.threads.empty()) return;
    const RankTime& rank = *state.rank;
    const Nanoseconds now = rank.ended > 0 ? rank.ended : monotonic_clock();
    if (now < rank.began) return;
    const UsageLog log = seen.latest.taken < rank.began ? UsageLog{} : seen;
    std::uint32_t number = 0;
    for (const ThreadTime* thread : state.threads)
        add_rows(extras, *thread, number++, rank.sampled, now, counts);
    add_life(extras, rank, log, now);
    add_algorithms(extras, state);

    const Usage usage = last_usage(rank, log);
    extras.usage.push_back(usage_row(state, usage, log, now));
    extras.process.push_back(
        {rank.before_init, rank.ran_before_init, std::max<Nanoseconds>(log.last_allocation, 0),
         std::max(log.most_mapped, usage.mapped), growth(rank.at_start.faults, usage.faults),
         std::max(log.most_threads, usage.busy_threads), 0});
    add_long_waits(extras, *state.threads[0], rank.began, now);
    extras.course.push_back(course_point(rank, rank.at_start, 0));
    extras.course.back().elapsed = 0;
    for (std::size_t index = 0; index < log.point_count; ++index) {
        if (log.points[index].elapsed < now - rank.began)
            extras.course.push_back(log.points[index]);
    }
    if (extras.course.push_back(
            course_point(rank, usage, time_in_mpi(*state.threads[0], rank.sampled, now)))) {
        extras.course.back().elapsed = now - rank.began;
    }

    add_fact(extras.facts, "processors", list_of(usage.processors).c_str());
    add_fact_if_set(extras.facts, "within_node", rank.within_node);
    add_fact_if_set(extras.facts, "between_nodes", rank.between_nodes);
    add_fact_if_set(extras.facts, "io", rank.io);
    add_fact_if_set(extras.facts, "file", log.file);
    if (growth(rank.at_start.stored_bytes, usage.stored_bytes) > 0)
        add_fact(extras.facts, "wrote", "files");
    if (rank.ended != 0 && rank.node_busy[0] > 0) {
        const Nanoseconds busy = growth(rank.node_busy[0], rank.node_busy[1]);
        add_fact(extras.facts, "node_busy", Text().format("%" PRId64, busy).c_str());
    }
}

}  // namespace peerscope
