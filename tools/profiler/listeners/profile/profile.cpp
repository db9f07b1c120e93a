#include "tools/profiler/listeners/profile/profile.h"

#include "common/base/mutex.h"
#include "common/base/output.h"
#include "tools/profiler/listeners/phases.h"
#include "tools/profiler/process/job.h"
#include "tools/profiler/process/shared.h"

namespace peerscope::shim {
namespace {

using stored::CommentRow;
using stored::RoutineRow;
using stored::SpanRow;

struct Comment {
    Ticks when;
    PhaseId phase;
    const char* text;
};

constexpr std::size_t comment_limit = 1000;

class Profile final : public Listener {
public:
    void phase_changed(PhaseId phase, Ticks when) override {
        const Lock lock(mutex_);
        if (spans_.empty()) began_ = when;
        close_span(when);
        if (spans_.size() <= phase && !spans_.resize(phase + 1)) return;
        if (spans_[phase] == nullptr) spans_[phase] = create_shared_phase(phase, phase_name(phase));
        if ((open_ = spans_[phase]) == nullptr) return;
        open_->since = when;
        ++open_->visits;
        phase_ = phase;
    }

    void comment(const char* text, Ticks when) override {
        const Lock lock(mutex_);
        if (comments_.size() == comment_limit) {
            add_caveat("The report lists only the first %zu comments of a rank.", comment_limit);
        } else if (comments_.push_back({when, phase_, nullptr})) {
            comments_.back().text = lasting_copy(text);
            if (comments_.back().text == nullptr) comments_.pop_back();
        }
    }

    void time_set_aside(Ticks duration) override {
        const Lock lock(mutex_);
        if (open_ != nullptr) open_->since += duration;
    }

    void stop(Ticks when) override {
        const Lock lock(mutex_);
        close_span(when);
        stopped_ = true;
    }

    void save(Record& record) override {
        const Lock lock(mutex_);
        const Ticks when = now();
        const TickRate rate;
        Vector<RoutineRow> routines;
        Vector<SpanRow> spans;
        for (PhaseId phase = 0; phase < spans_.size(); ++phase) {
            if (spans_[phase] != nullptr) add_rows(phase, when, record, rate, routines, spans);
        }
        Vector<CommentRow> comments;
        for (const Comment& each : comments_) {
            comments.push_back({rate.nanoseconds(each.when - began_), record.name(each.text),
                                record.name(phase_name(each.phase))});
        }
        record.add(routines);
        record.add(spans);
        record.add(comments);
        if (stopped_) record.add_fact("finalized", "1");
        if (job().on_its_own && job().rank == 0) say_where();
    }

private:
    void close_span(Ticks when) {
        SharedPhase* span = std::exchange(open_, nullptr);
        if (span != nullptr) span->elapsed += when - std::exchange(span->since, 0);
    }

    void add_rows(PhaseId phase, Ticks when, Record& record, const TickRate& rate,
                  Vector<RoutineRow>& routines, Vector<SpanRow>& spans) {
        const std::uint32_t name = record.name(phase_name(phase));
        Vector<Tally> sums;
        Ticks busiest = 0;
        std::uint32_t threads = 0;
        if (!sums.resize(routine_count)) return;
        for_each_thread([&](const Thread& thread) {
            const Vector<Tallies*>& by_phase = *thread.tallies_by_phase;
            if (phase == stopped_phase || phase >= by_phase.size() || by_phase[phase] == nullptr) {
                return;
            }
            Tally all;
            for (std::size_t routine = 0; routine < routine_count; ++routine) {
                sums[routine].merge((*by_phase[phase])[routine]);
                all.merge((*by_phase[phase])[routine]);
            }
            busiest = std::max(busiest, all.total);
            threads += all.calls > 0 ? 1 : 0;
        });
        for (std::size_t routine = 0; routine < routine_count; ++routine) {
            if (sums[routine].calls == 0) continue;
            routines.push_back(sums[routine].row<RoutineRow>(
                rate, record.name(routine_table[routine].name), name));
        }
        const SharedPhase& span = *spans_[phase];
        const Ticks elapsed = span.elapsed + (&span == open_ ? when - span.since : 0);
        spans.push_back(
            {rate.nanoseconds(elapsed), rate.nanoseconds(busiest), span.visits, name, threads});
    }

    static void say_where() {
        Text run_folder(job().folder);
        if (char* slash = std::strrchr(run_folder.data(), '/')) *slash = '\0';
        say("for the time profile, see: peerscope report %s", run_folder.c_str());
    }

    Mutex mutex_;
    Vector<SharedPhase*> spans_;  // where the collector finds them if the rank is killed
    SharedPhase* open_ = nullptr;
    Vector<Comment> comments_;
    PhaseId phase_ = stopped_phase;
    Ticks began_ = 0;
    bool stopped_ = false;
};

}  // namespace

Listener* make_profile() { return create<Profile>(); }

}  // namespace peerscope::shim
