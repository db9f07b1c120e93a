#include "common/sampler/use_account.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace peerscope {
namespace {

// Typical costs in nanoseconds. They only weigh reads and writes against page faults.
constexpr double io_call = 500;
constexpr double io_byte = 0.5;
constexpr double fault = 700;
// One write among other system calls must not make them all the file's.
constexpr double slowest_io = 50;
// A window with this share in the kernel may lie inside one system call.
constexpr double all_in_kernel = 0.75;
// The kernel gives the start of a process to a hundredth of a second.
constexpr Nanoseconds start_error = 10'000'000;

template <std::size_t Size>
double sum_of(const std::array<double, Size>& values) {
    return std::accumulate(values.begin(), values.end(), 0.0);
}

double grown(std::int64_t before, std::int64_t after) {
    return before < 0 || after < before ? 0 : static_cast<double>(after - before);
}

void add(Nanoseconds& sum, double more) { sum += static_cast<Nanoseconds>(more); }

// The components do not link libm.
double root_of(double square) {
    double root = square + 1;
    while (root * root > 1.01 * square + 1) root = (root + square / root) / 2;
    return root;
}

}  // namespace

UseAccount::UseAccount(Sampled& sampled, bool yields, const ThreadTotals& totals, Nanoseconds own)
    : sampled_(sampled),
      yields_(yields),
      before_(totals),
      own_before_(own),
      settled_at_(sampled.sampled_at),
      sums_(sampled.uses) {
    sums_.computing += sums_.read_write + sums_.kernel;
    guessed_ = static_cast<double>(sampled.error);
}

UseAccount::Place UseAccount::place_of(Activity activity) {
    if (activity == no_activity) return outside;
    return activity == activity_of(TimeKind::file) ? mpi_io : mpi;
}

bool UseAccount::sample(Activity activity, Doing doing, const Interval& interval,
                        Reclaimed reclaimed) {
    const auto length = static_cast<double>(interval.length);
    window_.weights[static_cast<std::size_t>(doing_)][place_] += length;
    window_.stopped += interval.stopped;
    sums_.elapsed += interval.length + interval.stopped;
    if (interval.stopped > 0) add_stop(interval.stopped);
    reclaimed_.bindings += reclaimed.bindings;
    reclaimed_.naps += reclaimed.naps;
    window_.naps += reclaimed.naps;
    // By successive differences: exact for samples that are independent, and more than enough for
    // uses that last longer than an interval.
    const bool has_changed = place_of(activity) != place_ || doing != doing_;
    if (has_changed) variance_ += length * length / 2;
    longest_ = std::max(longest_, interval.length);
    place_ = place_of(activity);
    doing_ = doing;
    return has_changed;
}

void UseAccount::add_stop(Nanoseconds duration) {
    sums_.stopped += duration;
    const stored::StopRow stop{sums_.elapsed - duration, duration};
    auto& stops = sampled_.stops;
    if (sampled_.stop_count < stops.size()) {
        stops[sampled_.stop_count++] = stop;
        return;
    }
    auto* shortest = std::min_element(stops.begin(), stops.end(), [](auto one, auto other) {
        return one.duration < other.duration;
    });
    if (shortest->duration < duration) *shortest = stop;
}

void UseAccount::note_tick_in_kernel(Activity activity) {
    ++window_.ticks_in_kernel[activity == no_activity ? 0 : 1];
}

// A sample of a thread that the kernel does not show may be of either kind.
UseAccount::ByPlace UseAccount::weights(bool running, bool blocked) const {
    ByPlace sums{};
    for (std::size_t doing = 0; doing < doing_count; ++doing) {
        const auto kind = static_cast<Doing>(doing);
        if (kind != Doing::unknown && !(kind == Doing::running ? running : blocked)) continue;
        for (std::size_t place = 0; place < place_count; ++place) {
            sums[place] += window_.weights[doing][place];
        }
    }
    return sums;
}

void UseAccount::settle(const ThreadTotals& totals, Nanoseconds own, Nanoseconds now) {
    if (sum_of(weights(true, true)) <= 0) return publish();
    const double length = grown(std::exchange(settled_at_, now) + window_.stopped, now);
    const double ran = std::min(grown(before_.ran, totals.ran), length);
    // The kernel adds a wait only when it is over, so it may belong to the window before.
    add(queued_, grown(before_.queued, totals.queued));
    const double off = unexplained_ + length - ran;
    const double queued = std::min(static_cast<double>(queued_), off);
    add(queued_, -queued);
    // The application's own clock does not see that the sampler took its processor.
    const double displaced = std::min(grown(own_before_, own), queued);
    finds_blocking_ = off - queued > length / 50;
    const double stolen = divide_blocked(off - queued, length);
    divide_kernel(totals, divide_running(ran + displaced, queued - displaced + stolen));
    before_ = totals;
    own_before_ = own;
    window_ = {};
    publish();
}

// Returns what no sample has explained for long: a host has run another virtual machine, or the
// kernel keeps no account of waiting.
double UseAccount::divide_blocked(double blocked, double length) {
    const double whole = sum_of(weights(false, true));
    unexplained_ = whole > 0 ? 0 : std::min(blocked, length / 4);
    if (whole <= 0) return blocked - unexplained_;
    // Samples find too few short naps, since the interrupt that wakes the sampler may end one. Or
    // they take for naps the time in which the thread falls asleep and wakes.
    const double napping = window_.weights[static_cast<std::size_t>(Doing::napping)][outside];
    add(unsampled_naps_,
        std::min(static_cast<double>(window_.naps), napping) * (blocked / whole - 1));
    for (std::size_t doing = 1; doing < doing_count; ++doing) {
        const ByPlace& found = window_.weights[doing];
        const auto kind = static_cast<Doing>(doing);
        const double part = blocked * found[outside] / whole;
        add(kind == Doing::on_file   ? sums_.files
            : kind == Doing::unknown ? sums_.kernel
                                     : sums_.asleep,
            part);
        if (kind == Doing::unknown) {
            add(sums_.computing, part);
            guessed_ += part;
        }
        add(sums_.mpi, blocked * found[mpi] / whole);
        add(sums_.mpi_io, blocked * found[mpi_io] / whole);
    }
    return 0;
}

// Returns the time on a processor in each place.
UseAccount::ByPlace UseAccount::divide_running(double ran, double queued) {
    ByPlace running = weights(true, false);
    if (sum_of(running) <= 0) running = weights(true, true);
    const double scale = (ran + queued) / sum_of(running);
    for (double& part : running) part *= scale;
    // A rank that spins loses its processor at any moment. One that yields does so inside MPI.
    const double yielded = yields_ ? std::min(queued, running[mpi]) : 0;
    running[mpi] -= yielded;
    const double share = ran + queued > yielded ? (queued - yielded) / (ran + queued - yielded) : 0;
    add(sums_.queued, share * running[outside]);
    add(sums_.queued_in_mpi, yielded + share * (running[mpi] + running[mpi_io]));
    for (double& part : running) part *= 1 - share;
    // By chance a window may have too few samples in MPI for that, and a later one too many.
    spilled_ = yielded > 0 ? std::min(spilled_ + queued - yielded, (ran + queued) / 2) : 0;
    const double back = std::min({spilled_, running[mpi], static_cast<double>(sums_.queued)});
    spilled_ -= back;
    running[mpi] -= back;
    running[outside] += back;
    add(sums_.queued, -back);
    add(sums_.queued_in_mpi, back);
    add(sums_.computing, running[outside]);
    add(sums_.mpi, running[mpi]);
    add(sums_.mpi_io, running[mpi_io]);
    return running;
}

void UseAccount::divide_kernel(const ThreadTotals& totals, const ByPlace& running) {
    const double ran = sum_of(running);
    const double ticked = grown(before_.ticks.all, totals.ticks.all);
    const double share =
        ticked > 0 ? std::min(grown(before_.ticks.in_kernel, totals.ticks.in_kernel) / ticked, 1.0)
                   : 0;
    quiet_windows_ = share > 0 ? 0 : std::min(quiet_windows_ + 1, longest_quiet);
    const auto [without, within] = window_.ticks_in_kernel;
    if (without + within > 0) outside_share_ = static_cast<double>(without) / (without + within);
    const bool is_mixed = running[outside] > 0 && running[outside] < ran;
    double kernel = share * running[outside];
    if (is_mixed && outside_share_ >= 0) {
        kernel = share * ran * outside_share_;
    } else if (is_mixed) {
        guessed_ += std::min({share * ran, running[outside], ran - running[outside]}) / 2;
    }
    timespec tick{};
    clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
    if (ran > 0) variance_ += static_cast<double>(tick.tv_nsec) * kernel * (1 - kernel / ran);

    const double io = io_call * grown(before_.io_calls, totals.io_calls) +
                      io_byte * grown(before_.io_bytes, totals.io_bytes);
    const double faults = fault * grown(before_.faults, totals.faults);
    const double in_io =
        io > 0 ? std::min((kernel + long_call_) * io / (io + faults), slowest_io * io) : 0;
    add(sums_.read_write, in_io);
    add(sums_.kernel, kernel - in_io);
    const bool goes_on = io == 0 && faults < kernel / slowest_io && share >= all_in_kernel;
    long_call_ = goes_on ? long_call_ + kernel : 0;
}

void UseAccount::publish() {
    stored::UsesRow uses = sums_;
    const auto take = [](Nanoseconds& from, Nanoseconds wanted) {
        const Nanoseconds taken = std::clamp<Nanoseconds>(wanted, 0, from);
        from -= taken;
        return taken;
    };
    uses.read_write = take(uses.computing, sums_.read_write);
    uses.kernel = take(uses.computing, sums_.kernel);
    const Nanoseconds bindings = take(uses.computing, reclaimed_.bindings);
    uses.mpi += bindings + take(uses.asleep, reclaimed_.naps + unsampled_naps_);
    const Nanoseconds wakings = take(uses.kernel, -unsampled_naps_);
    uses.mpi += wakings + take(uses.computing, -unsampled_naps_ - wakings);
    sampled_.uses = uses;
    // A use that no sample has found may still have lasted a few intervals.
    sampled_.error = static_cast<Nanoseconds>(2.2 * root_of(variance_) + guessed_ + unexplained_) +
                     reclaimed_.bindings + 3 * longest_ + start_error;

    auto& points = sampled_.points;
    std::uint32_t& count = sampled_.point_count;
    if (count >= points.size()) {
        count = points.size() / 2;
        for (std::size_t index = 0; index < count; ++index) points[index] = points[2 * index + 1];
        spacing_ = uses.elapsed / count;
    }
    if (count == 0 || uses.elapsed >= points[count - 1].elapsed + spacing_) points[count++] = uses;
}

}  // namespace peerscope
