// The values that travel along happens-before edges.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstring>
#include <limits>

#include "common/base/clock.h"

namespace peerscope::shim::critical {

// The three clocks. None counts waiting for another thread or rank. The second adds the OpenMP
// runtime's own work to the useful time, and the third adds MPI's.
struct Times {
    Nanoseconds useful = 0;
    Nanoseconds outside_mpi = 0;
    Nanoseconds outside_openmp = 0;

    [[nodiscard]] Times plus(const Times& more) const {
        return {useful + more.useful, outside_mpi + more.outside_mpi,
                outside_openmp + more.outside_openmp};
    }

    void raise_to(const Times& other) {
        useful = std::max(useful, other.useful);
        outside_mpi = std::max(outside_mpi, other.outside_mpi);
        outside_openmp = std::max(outside_openmp, other.outside_openmp);
    }

    [[nodiscard]] Times since(const Times& earlier) const {
        return {useful - earlier.useful, outside_mpi - earlier.outside_mpi,
                outside_openmp - earlier.outside_openmp};
    }
};

struct Share {
    Nanoseconds useful;
    std::int32_t rank;
    std::uint32_t stretch = 0;  // the code that took most of the rank's latest work; 0 if unknown
};

constexpr Nanoseconds never = std::numeric_limits<Nanoseconds>::min() / 2;

// The longest paths that lead to some event, through all ranks.
struct Path {
    Times length;

    // When the latest of the merged events happened, and on which rank. Between ranks that is a
    // time of the shared clock, and otherwise of this process's.
    Nanoseconds when = never;
    std::int32_t rank = 0;

    // Whose useful time the path is made of. With more ranks than places, the smallest is dropped.
    static constexpr std::size_t most_shares = 32;
    std::uint32_t share_count = 0;
    std::array<Share, most_shares> shares{};

    void note_event(Nanoseconds time, std::int32_t where) {
        if (time <= when) return;
        when = time;
        rank = where;
    }

    void merge(const Path& other) {
        if (other.length.useful > length.useful) copy_shares_of(other);
        length.raise_to(other.length);
        note_event(other.when, other.rank);
    }

    // So few are copied whether they are in use or not, which is quicker than counting them.
    static constexpr std::uint32_t few_shares = 4;

    [[gnu::always_inline]] void copy_shares_of(const Path& other) {
        const std::uint32_t count = share_count = other.share_count;
        std::memcpy(shares.data(), other.shares.data(), few_shares * sizeof(Share));
        if (count > few_shares) std::copy_n(other.shares.begin(), count, shares.begin());
    }

    [[gnu::always_inline]] void credit(int worker, Nanoseconds useful, std::uint32_t stretch = 0) {
        for (std::uint32_t index = 0; index < share_count; ++index) {
            if (shares[index].rank != worker) continue;
            shares[index].useful += useful;
            if (stretch != 0) shares[index].stretch = stretch;
            return;
        }
        add_share({useful, worker, stretch});
    }

    [[gnu::noinline]] void add_share(Share share) {
        const auto is_less = [](const Share& one, const Share& other) {
            return one.useful < other.useful;
        };
        (share_count < shares.size() ? shares[share_count++]
                                     : *std::min_element(shares.begin(), shares.end(), is_less)) =
            share;
    }

    // The rank `waiter` came along `own`, and waited for this path. What the two paths have in
    // common made nobody late, so the wait goes to the shares that are larger here, as far as this
    // path is longer. Calls charge(share, time) for each.
    template <typename Charge>
    void divide_wait(const Path& own, int waiter, Nanoseconds waited, Charge charge) const {
        const Nanoseconds lead = length.useful - own.length.useful;
        if (lead <= 0) return;
        std::array<Nanoseconds, most_shares> gains;
        Nanoseconds all_gains = 0;
        for (std::uint32_t index = 0; index < share_count; ++index) {
            const Share& share = shares[index];
            const Nanoseconds gain = share.useful - own.share_of(share.rank, index);
            all_gains += gains[index] = share.rank != waiter && gain > 0 ? gain : 0;
        }
        // If the gains fall short of the lead, the rest belongs to shares that were dropped.
        const double part = static_cast<double>(std::min(waited, lead)) /
                            static_cast<double>(std::max(all_gains, lead));
        for (std::uint32_t index = 0; index < share_count; ++index) {
            const auto time = static_cast<Nanoseconds>(static_cast<double>(gains[index]) * part);
            if (time > 0) charge(shares[index], time);
        }
    }

    // Paths with a common past have most ranks in the same places.
    [[nodiscard]] Nanoseconds share_of(int worker, std::uint32_t likely_index) const {
        if (likely_index < share_count && shares[likely_index].rank == worker) {
            return shares[likely_index].useful;
        }
        for (std::uint32_t index = 0; index < share_count; ++index) {
            if (shares[index].rank == worker) return shares[index].useful;
        }
        return 0;
    }
};

// What an edge between two threads of one process carries: the paths of both kinds.
struct Paths {
    Times process;  // the longest paths that stay in this process
    Path path;

    void merge(const Paths& other) {
        process.raise_to(other.process);
        path.merge(other.path);
    }
};

}  // namespace peerscope::shim::critical
