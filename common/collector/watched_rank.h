// The collector's view of one rank's shared memory. It trusts none of it: a crashing application
// may have written anywhere.
#pragma once

#include "common/collector/time_sections.h"
#include "common/collector/usage_watch.h"
#include "common/ledger/shared_memory.h"
#include "common/ledger/snapshot.h"

namespace peerscope {

// A rank's blocks at one moment.
struct Reading {
    RankInfo origin;
    Snapshot counts;
    Text facts;
    std::uint32_t phase_batch;
    Vector<std::uint64_t> copy;
    Vector<const StateBlock*> state_blocks;  // they point into `copy`
    TimeState time;                          // likewise
};

// Null if the block is of another kind, or too small.
template <typename T>
const T* content(const StateBlock& state_block, StateKind kind) {
    const bool fits = state_block.kind == kind && state_block.size >= sizeof(T);
    return fits ? reinterpret_cast<const T*>(&state_block + 1) : nullptr;
}

class WatchedRank {
public:
    // Takes over the file.
    explicit WatchedRank(int file);
    WatchedRank(const WatchedRank&) = delete;
    WatchedRank& operator=(const WatchedRank&) = delete;
    ~WatchedRank();

    // Nothing else may be called unless this is true.
    [[nodiscard]] bool usable() const { return size_ != 0; }

    [[nodiscard]] int file() const { return file_; }
    [[nodiscard]] const RankInfo& origin() const { return origin_; }
    [[nodiscard]] bool finished() const { return header().finished; }
    [[nodiscard]] bool stored() const { return header().stored; }
    [[nodiscard]] bool aborting() const { return header().aborting; }

    // Never waits long for the rank. What may be inexact says so with a caveat among the facts.
    Reading read(bool alive);

    // False if it is not timed. Otherwise the next two show what it is writing just now.
    bool find_times();
    [[nodiscard]] const RankTime& times() const { return *block_at<RankTime>(rank_time_at_); }
    [[nodiscard]] const ThreadTime& first_thread() const {
        return *block_at<ThreadTime>(thread_time_at_);
    }

    // Notes how the rank uses the machine, and lets it know. False if it is not timed.
    bool look(Nanoseconds collector_share);
    [[nodiscard]] const UsageLog& usage() const { return usage_.log(); }

private:
    [[nodiscard]] const SharedHeader& header() const {
        return *static_cast<const SharedHeader*>(bytes_);
    }
    template <typename Block>
    [[nodiscard]] const Block* block_at(std::size_t offset) const {
        return reinterpret_cast<const Block*>(static_cast<const char*>(bytes_) + offset);
    }
    void map_all();
    bool copy_chunks(Reading& reading, Vector<std::uint32_t>& sizes);

    int file_;
    void* bytes_ = nullptr;
    std::size_t size_ = 0;
    RankInfo origin_{};
    // Where the rank's and its first thread's times lie in the file; 0 until they have been found.
    std::size_t rank_time_at_ = 0;
    std::size_t thread_time_at_ = 0;
    UsageWatch usage_;
};

}  // namespace peerscope
