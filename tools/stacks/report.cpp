#include "tools/stacks/report.h"

#include <cmath>

#include "common/format/frame.h"

namespace peerscope {
namespace {

constexpr Nanoseconds millisecond = 1'000'000;
constexpr Nanoseconds rest_per_work = 2000;
// What a sample costs the thread that it interrupts, from docs/performance.md.
constexpr Nanoseconds interruption = 8'000;
constexpr std::size_t most_last_stacks = 8;
constexpr std::size_t most_positions = UINT16_MAX;
// The C library's frames before `main` are at most so many.
constexpr int frames_before_main = 4;

// The modules, frames and stacks of one snapshot.
class Tables {
public:
    Tables(const Findings& findings, const std::vector<StackId>& wanted, Names& names,
           Names::Allowance allowance)
        : findings_(findings), names_(names), positions_(findings.tree.size()) {
        const StackTree& tree = findings.tree;
        std::vector<bool> is_wanted(tree.size());
        std::vector<Location> native;
        for (StackId stack : wanted) {
            for (; stack != empty_stack && !is_wanted[stack]; stack = tree[stack].callers) {
                is_wanted[stack] = true;
                if (is_native(tree[stack].at)) native.push_back(tree[stack].at);
            }
        }
        has_all_lines_ = names.look_up(std::move(native), allowance);
        name("");
        for (StackId stack = 1; stack < tree.size(); ++stack) {
            const auto [callers, at] = tree[stack];
            if (is_wanted[stack])
                positions_[stack] = add(positions_[callers], tree[callers].at, at);
        }
    }

    [[nodiscard]] bool fit() const { return stacks_.size() <= most_positions; }
    [[nodiscard]] bool has_all_lines() const { return has_all_lines_; }
    [[nodiscard]] const StackTree& stacks() const { return stacks_; }
    [[nodiscard]] StackId position_of(StackId stack) const { return positions_[stack]; }

    void add_to(Frame& snapshot) const {
        Vector<stored::StackRow> rows;
        for (StackId stack = 0; stack < stacks_.size(); ++stack) {
            rows.push_back({static_cast<std::uint16_t>(stacks_[stack].callers),
                            static_cast<std::uint16_t>(stacks_[stack].at)});
        }
        snapshot.add(Section::names, texts_);
        snapshot.add(modules_);
        snapshot.add(frames_);
        snapshot.add(rows);
    }

private:
    std::uint32_t name(std::string_view text) {
        const auto [found, is_new] = text_positions_.try_emplace(text, text_positions_.size());
        if (is_new) texts_.append(text.data(), text.size()).append("", 1);
        return found->second;
    }

    std::uint16_t module(std::size_t number) {
        const auto [found, is_new] = module_positions_.try_emplace(number, modules_.size());
        const Module& one = findings_.modules[number];
        if (is_new)
            modules_.push_back({name(one.path), name(one.build_id), one.is_public ? 1U : 0U, 0});
        return found->second;
    }

    std::uint16_t no_module() {
        const auto [found, is_new] = module_positions_.try_emplace(SIZE_MAX, modules_.size());
        if (is_new) modules_.push_back({});
        return found->second;
    }

    stored::FrameRow row_of(Location at) {
        const auto flags = [](stored::FrameFlag one) { return static_cast<std::uint16_t>(one); };
        if (is_python(at)) {
            const PythonFunctions::Function& function = findings_.python[function_of(at)];
            return {name(function.name), name(function.file), line_of(at),
                    module(function.interpreter), flags(stored::FrameFlag::python)};
        }
        if (at == cut_off) return {0, 0, 0, no_module(), flags(stored::FrameFlag::cut_off)};
        if (at == unseen_call) return {0, 0, 0, no_module(), flags(stored::FrameFlag::unseen_call)};
        const Names::Name& found = names_[at];
        return {name(found.function), name(found.file), static_cast<std::uint32_t>(found.line),
                module(module_of(at)),
                found.is_unoptimised ? flags(stored::FrameFlag::unoptimised) : std::uint16_t{0}};
    }

    StackId add(StackId callers, Location call, Location at) {
        stored::FrameRow row = row_of(at);
        const bool is_nameless = row.function == 0;
        // A stripped library's calls among its own functions tell nothing.
        if (is_nameless && callers != empty_stack &&
            were_nameless_.count(stacks_[callers].at) != 0 &&
            frames_[stacks_[callers].at].module == row.module) {
            return callers;
        }
        if (is_nameless && is_native(at)) row.function = name(names_.entered_by(call, at));
        const auto key = std::tuple(row.function, row.file, row.line, row.module, row.flags);
        const auto [frame, is_new] = frame_positions_.try_emplace(key, frames_.size());
        if (is_new) frames_.push_back(row);
        if (is_nameless) were_nameless_.insert(frame->second);
        const bool is_main = is_native(at) && names_[at].function == "main" && is_shallow(callers);
        return stacks_.add(is_main ? empty_stack : callers, frame->second);
    }

    [[nodiscard]] bool is_shallow(StackId stack) const {
        for (int depth = 0; depth < frames_before_main; ++depth) stack = stacks_[stack].callers;
        return stack == empty_stack;
    }

    const Findings& findings_;
    Names& names_;
    bool has_all_lines_ = true;
    std::vector<StackId> positions_;
    StackTree stacks_;                            // of positions in `frames_`
    std::unordered_set<Location> were_nameless_;  // likewise
    Text texts_;
    Vector<stored::ModuleRow> modules_;
    Vector<stored::FrameRow> frames_;
    std::unordered_map<std::string_view, std::uint32_t> text_positions_;
    std::map<std::size_t, std::uint16_t> module_positions_;
    std::map<std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, std::uint16_t, std::uint16_t>,
             Location>
        frame_positions_;
};

Frame begin_snapshot(const Findings& findings, const char* part, const Tables& tables) {
    Frame snapshot(SnapshotType::stacks, findings.origin);
    Text facts;
    add_fact(facts, "part", part);
    add_fact(facts, "since", std::to_string(findings.since).c_str());
    if (findings.lacks_running_code) add_fact(facts, "running", "absent");
    for (const std::string& caveat : findings.caveats) add_fact(facts, "caveat", caveat.c_str());
    const auto is_refused = [](const auto& rank) { return rank.second.is_memory_refused; };
    if (std::any_of(findings.ranks.begin(), findings.ranks.end(), is_refused)) {
        add_fact(
            facts, "caveat",
            "The ranks' memory may not be read, as where kernel.yama.ptrace_scope is not 0. So "
            "Python's functions, blocked threads and the outer frames of deep stacks are missing.");
    }
    if (!tables.has_all_lines()) {
        add_fact(facts, "caveat",
                 "Some lines of source are missing: looking them up would have held up the job.");
    }
    snapshot.add(Section::facts, facts);
    tables.add_to(snapshot);
    return snapshot;
}

// In a large job each node needs fewer, and a reader has more nodes to go through.
double bytes_for_times(const Findings& findings) {
    const auto ranks = static_cast<double>(findings.ranks.size());
    const double of_node = std::min(ranks / findings.ranks_on_node, 1.0);
    const double of_job = ranks / findings.origin.ranks;
    return std::min(150e3 * of_node + 3.5e3 * ranks,
                    std::max(32e6 * of_job, 8e3 * of_node + 150 * ranks));
}

// What a rank has of the sampler's own time, and of its interruptions.
Nanoseconds own_time_of(const RankFindings& rank, const Findings& findings) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID) / static_cast<Nanoseconds>(findings.ranks.size()) +
           rank.samples * interruption;
}

}  // namespace

Text Reporter::times(const Findings& findings, Names::Allowance allowance) {
    const double room = bytes_for_times(findings);
    const auto ranks = static_cast<double>(findings.ranks.size());
    for (double most =
             room / ranks / std::max<double>(bytes_per_entry_, sizeof(stored::StackTimeRow));
         ;) {
        std::map<std::int32_t, Tally> tallies;
        std::vector<StackId> wanted;
        for (const auto& [number, rank] : findings.ranks) {
            Tally& tally = tallies[number] = rank.tally;
            tally.thin(static_cast<std::size_t>(std::max(most, 1.0)), findings.tree);
            tally.entries().shrink_to_fit();
            for (const Tally::Entry& entry : tally.entries()) wanted.push_back(entry.stack);
        }
        const Tables tables(findings, wanted, *names_, allowance);
        Vector<stored::SampledRankRow> rank_rows;
        Vector<stored::StackTimeRow> rows;
        for (auto& [number, tally] : tallies) {
            double longest = 0;
            for (Tally::Entry& entry : tally.entries())
                entry.stack = tables.position_of(entry.stack);
            tally.thin(SIZE_MAX, tables.stacks());
            for (const Tally::Entry& entry : tally.entries())
                longest = std::max(longest, entry.time);
            const auto unit = static_cast<Nanoseconds>(longest / INT32_MAX) + 1;
            for (const Tally::Entry& entry : tally.entries()) {
                rows.push_back(
                    {static_cast<std::uint32_t>(std::round(entry.time / static_cast<double>(unit))),
                     static_cast<std::uint16_t>(entry.stack), entry.slice, entry.state});
            }
            rank_rows.push_back({unit, tally.slice(), tally.covered(), tally.error(),
                                 own_time_of(findings.ranks.at(number), findings), number,
                                 static_cast<std::uint32_t>(tally.entries().size())});
        }
        Frame snapshot = begin_snapshot(findings, "times", tables);
        snapshot.add(rank_rows);
        snapshot.add(rows);
        Text bytes = snapshot.finish();
        const double excess = static_cast<double>(bytes.size()) / room;
        if (tables.fit() && (excess <= 1 || most <= 1)) return bytes;
        if (most <= 1) return {};
        most = std::min(most, static_cast<double>(wanted.size()) / ranks) * 0.85 /
               std::max(excess, 1.0);
        bytes_per_entry_ = room / ranks / most;
    }
}

Text Reporter::last_stacks(const Findings& findings, Names::Allowance allowance) {
    std::vector<StackId> wanted;
    for (const auto& [number, rank] : findings.ranks) {
        for (const auto& [thread, last] : rank.last) wanted.push_back(last.stack);
    }
    const Tables tables(findings, wanted, *names_, allowance);
    const Nanoseconds now = monotonic_clock();
    Vector<stored::LastStackRow> rows;
    for (const auto& [number, rank] : findings.ranks) {
        // By their state, so that the thread which started MPI comes first.
        std::map<std::pair<std::uint8_t, StackId>, stored::LastStackRow> alike;
        for (const auto& [thread, last] : rank.last) {
            const StackId stack = tables.position_of(last.stack);
            if (stack == empty_stack) continue;
            stored::LastStackRow& row = alike[{last.state, stack}];
            row = {std::max(row.age, now - last.seen_at),
                   number,
                   static_cast<std::uint16_t>(row.threads + 1),
                   static_cast<std::uint16_t>(stack),
                   last.state,
                   0};
        }
        std::size_t count = 0;
        for (const auto& [key, row] : alike) {
            if (++count <= most_last_stacks && tables.fit()) rows.push_back(row);
        }
    }
    Frame snapshot = begin_snapshot(findings, "last", tables);
    snapshot.add(rows);
    return snapshot.finish();
}

Text Reporter::report(const Findings& findings, Nanoseconds age, bool is_last) {
    if (findings.ranks.empty()) return {};
    if (!names_) names_.emplace(findings.modules);
    const Nanoseconds before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
    const Names::Allowance allowance{
        is_last ? std::min(200 * millisecond + age / 500, 600 * millisecond) : 60 * millisecond,
        is_last ? std::min(10 * millisecond + age / 2000, 300 * millisecond) : 10 * millisecond};
    Text snapshots = last_stacks(findings, allowance);
    if (is_last || monotonic_clock() >= times_due_) {
        times_ = times(findings, allowance);
        const Nanoseconds work = read_clock(CLOCK_PROCESS_CPUTIME_ID) - before;
        times_due_ = monotonic_clock() + std::min(work * rest_per_work, age / 4);
    }
    return std::move(snapshots.append(times_.c_str(), times_.size()));
}

}  // namespace peerscope
