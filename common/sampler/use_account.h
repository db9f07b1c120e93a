// What became of the time of the thread that started MPI. The kernel knows exactly how long it ran
// and how long it waited for a processor. Samples divide those times, and the rest, among the uses.
#pragma once

#include "common/sampler/call_account.h"

namespace peerscope {

class UseAccount {
public:
    // It goes on from `sampled`, which must outlive it. `own` is the sampler's processor time.
    UseAccount(Sampled& sampled, bool yields, const ThreadTotals& totals, Nanoseconds own);

    // Credits the interval to the sample before, and takes a new one. True if they differ.
    bool sample(Activity activity, Doing doing, const Interval& interval, Reclaimed reclaimed);

    // The thread was interrupted in the kernel by a tick, with the timer as `activity` says.
    void note_tick_in_kernel(Activity activity);
    // Whether such notes would tell anything.
    [[nodiscard]] bool wants_ticks() const { return quiet_windows_ < longest_quiet; }
    // Whether the thread was blocked for a notable part of the last window.
    [[nodiscard]] bool finds_blocking() const { return finds_blocking_; }

    // Whether the thread gave up its processor in this window, as it does only while it polls.
    void set_yielding(bool yields) { yields_ = yields; }

    // Divides the time since it was last called, which is a window, and brings `sampled` up to
    // date.
    void settle(const ThreadTotals& totals, Nanoseconds own, Nanoseconds now);

private:
    enum Place : std::uint8_t { outside, mpi, mpi_io, place_count };
    using ByPlace = std::array<double, place_count>;
    static constexpr std::size_t doing_count = static_cast<std::size_t>(Doing::unknown) + 1;

    // After so many windows without time in the kernel, ticks are no longer looked at.
    static constexpr int longest_quiet = 4;

    struct Window {
        std::array<ByPlace, doing_count> weights;
        Nanoseconds stopped;
        Nanoseconds naps;                    // in loops of polls
        std::array<int, 2> ticks_in_kernel;  // outside MPI, and in it
    };

    static Place place_of(Activity activity);
    [[nodiscard]] ByPlace weights(bool running, bool blocked) const;
    ByPlace divide_running(double ran, double queued);
    double divide_blocked(double blocked, double length);
    void divide_kernel(const ThreadTotals& totals, const ByPlace& running);
    void add_stop(Nanoseconds duration);
    void publish();

    Sampled& sampled_;
    bool yields_;
    ThreadTotals before_;
    Nanoseconds own_before_;
    Nanoseconds settled_at_;
    Window window_{};
    Place place_ = outside;
    Doing doing_ = Doing::running;

    stored::UsesRow sums_;  // `computing` has all that ran outside MPI, and `asleep` the naps
    Reclaimed reclaimed_{};
    Nanoseconds unsampled_naps_ = 0;  // in loops of polls: what they took, less what samples say
    Nanoseconds queued_ = 0;          // that the kernel has shown and no window has had room for
    double unexplained_ = 0;     // time off the processor that no sample has found a reason for
    double spilled_ = 0;         // waiting for a processor that MPI lately had no room for
    double outside_share_ = -1;  // of the time in the kernel; negative if no tick has told
    double long_call_ = 0;       // time in the kernel that may be of a read or write not yet ended
    int quiet_windows_ = longest_quiet;
    bool finds_blocking_ = true;
    double variance_ = 0;
    double guessed_ = 0;
    Nanoseconds longest_ = 0;  // interval
    Nanoseconds spacing_ = 1;  // of the points
};

}  // namespace peerscope
