// The memory in which a rank counts, so that the collector can read it even after the rank's death.
// It is a file without a name: nothing is left to clean up, however the job ends. Not thread-safe.
#pragma once

#include <array>
#include <atomic>

#include "common/base/descriptor.h"
#include "common/base/vector.h"
#include "common/ledger/rank_info.h"

namespace peerscope {

// The start of the file. The chunks of the arenas follow it, end to end.
struct SharedHeader {
    // Rank and collector may come from two builds. Raise this when any block changes.
    static constexpr std::uint32_t current_version = 5;
    static constexpr std::size_t room = std::size_t{64} << 10U;  // whole pages on any machine

    std::uint32_t version;
    std::atomic<std::uint32_t> generation;  // odd while the ledger changes its blocks
    RankInfo origin;
    std::atomic<std::uint32_t> phase_batch;  // how often the ledger has given up its phases
    std::atomic<bool> finished;              // the rank has left MPI in order
    std::atomic<bool> stored;                // and has stored its final snapshot itself
    std::atomic<bool> partial;               // some chunks are in private memory
    std::atomic<bool> aborting;              // the rank is about to end the job
    std::atomic<std::uint32_t> chunk_count;
    std::array<std::uint32_t, 1000> chunk_sizes;
};

class SharedMemory {
public:
    SharedMemory() = default;
    SharedMemory(const SharedMemory&) = delete;
    SharedMemory& operator=(const SharedMemory&) = delete;
    ~SharedMemory();

    // False if the system refuses. All else then still works, on nothing shared.
    bool open(const RankInfo& origin);

    // A chunk of zeros for the caller to unmap, or null. Its pages are reserved, so that touching
    // them cannot raise SIGBUS. `size` is a multiple of SharedHeader::room.
    char* add_chunk(std::size_t size);

    // For the child of a fork: what it writes from now on stays its own.
    void make_private();

    [[nodiscard]] int file() const { return file_.get(); }
    SharedHeader& header() { return *header_; }

private:
    char* extend(std::size_t size, std::size_t used);

    struct Mapping {
        char* bytes;
        std::size_t size;
    };

    Descriptor file_;
    std::size_t size_ = 0;
    Vector<Mapping> mappings_;
    SharedHeader unshared_{};
    SharedHeader* header_ = &unshared_;
};

}  // namespace peerscope
