// The values that travel along happens-before edges.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <limits>

#include "common/format/frame.h"

namespace peerscope::shim::critical {

// The three clocks. None counts waiting for another thread or rank. The second adds the OpenMP
// runtime's own work to the useful time, and the third adds MPI's.
struct Times {
    Nanoseconds useful = 0;
    Nanoseconds outside_mpi = 0;
    Nanoseconds outside_openmp = 0;

    void add(const Times& more) {
        useful += more.useful;
        outside_mpi += more.outside_mpi;
        outside_openmp += more.outside_openmp;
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
    std::int64_t rank;
};

constexpr Nanoseconds never = std::numeric_limits<Nanoseconds>::min() / 2;

// The longest paths that lead to some event, through all ranks.
struct Path {
    Times length;

    // When the latest of the merged events happened, on this process's clock, and where.
    Nanoseconds when = never;
    std::int32_t rank = 0;

    // Whose useful time the path is made of. With more ranks than places, the smallest is dropped.
    std::uint32_t share_count = 0;
    std::array<Share, 32> shares{};

    void note_event(Nanoseconds time, std::int32_t place) {
        if (time <= when) return;
        when = time;
        rank = place;
    }

    void merge(const Path& other) {
        if (other.length.useful > length.useful) {
            share_count = other.share_count;
            std::copy_n(other.shares.begin(), share_count, shares.begin());
        }
        length.raise_to(other.length);
        note_event(other.when, other.rank);
    }

    void credit(int worker, Nanoseconds useful) {
        Share* end = shares.data() + share_count;
        Share* own =
            std::find_if(shares.data(), end, [&](const Share& one) { return one.rank == worker; });
        if (own != end) {
            own->useful += useful;
        } else if (share_count < shares.size()) {
            shares[share_count++] = {useful, worker};
        } else {
            *std::min_element(shares.data(), end, [](const Share& one, const Share& other) {
                return one.useful < other.useful;
            }) = {useful, worker};
        }
    }

    [[nodiscard]] std::size_t unused_bytes() const {
        return (shares.size() - share_count) * sizeof(Share);
    }
};

// What an edge between two threads of one process carries.
struct Moment {
    Times process;  // the longest paths that stay in this process
    Path path;

    void merge(const Moment& other) {
        process.raise_to(other.process);
        path.merge(other.path);
    }
};

}  // namespace peerscope::shim::critical
