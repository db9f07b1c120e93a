// Where a rule's counts go: to the counters now, or into a plan for each start of a request.
#pragma once

#include "coll_monitoring/hooks.h"
#include "ompi/monitor.h"

namespace peerscope {

class Sink {
public:
    // `subject` is that of the operation as a whole.
    Sink(const Hooks& hooks, Subject subject) : hooks_(hooks), subject_(subject) {}

    [[nodiscard]] bool is_root(int root) const { return root == hooks_.root; }
    static void caveat(const char* sentence) { ledger().add_caveat(sentence); }

protected:
    [[nodiscard]] Subject whole() const { return subject_; }
    [[nodiscard]] Subject part(int peer) const { return {subject_.kind, subject_.cause, peer}; }
    [[nodiscard]] MonitoredComm& monitored() const { return *hooks_.monitored; }

private:
    const Hooks& hooks_;
    Subject subject_;
};

inline void count_for(MonitoredComm& monitored, Subject subject, Amount amount) {
    if (const Route* route = route_for(monitored.account, subject)) route->amount->add(amount);
}

class CountNow : public Sink {
public:
    CountNow(const Hooks& hooks, Subject subject, Amount& operations)
        : Sink(hooks, subject), operations_(operations) {}

    void operation(Bytes bytes) { operations_.add({1, bytes}); }
    void block(int peer, Amount amount) { count_for(monitored(), part(peer), amount); }

private:
    Amount& operations_;
};

// The work of a persistent collective, for Persistent<>.
class Plan {
public:
    Plan(TagLog& log, Cause cause, TagRange tags) : log_(&log), tags_(tags) {
        log.pin(cause, tags);
    }
    Plan(Plan&& other) noexcept
        : steps_(std::move(other.steps_)),
          log_(std::exchange(other.log_, nullptr)),
          tags_(other.tags_) {}
    Plan(const Plan&) = delete;
    Plan& operator=(const Plan&) = delete;
    Plan& operator=(Plan&&) = delete;
    ~Plan() {
        if (log_ != nullptr) log_->unpin(tags_);
    }

    void add(Subject subject, Amount amount) { steps_.push_back({subject, amount}); }

    void count(MonitoredComm& monitored) const {
        for (const Step& step : steps_) count_for(monitored, step.subject, step.amount);
    }

private:
    struct Step {
        Subject subject;
        Amount amount;
    };

    Vector<Step> steps_;
    TagLog* log_;
    TagRange tags_;
};

class CountLater : public Sink {
public:
    CountLater(const Hooks& hooks, Subject subject, Plan& plan)
        : Sink(hooks, subject), plan_(plan) {}

    void operation(Bytes bytes) { plan_.add(whole(), {1, bytes}); }
    void block(int peer, Amount amount) { plan_.add(part(peer), amount); }

private:
    Plan& plan_;
};

}  // namespace peerscope
