#include "common/collector/watched_rank.h"

#include <sys/mman.h>

#include "common/format/frame.h"

namespace peerscope {
namespace {

constexpr std::size_t word = sizeof(std::uint64_t);

bool is_sound(const GroupBlock& block, std::size_t room) {
    if (block.run_count > (room - sizeof block) / sizeof(Run)) return false;
    std::int64_t position = 0;
    for (const Run& run : block.group()) {
        if (run.position != position || run.count < 1) return false;
        position += run.count;
    }
    return position <= INT32_MAX;
}

// `room` is at least a cache line, less the header.
bool is_sound(BlockType type, const void* block, std::size_t room) {
    switch (type) {
        case BlockType::unused:
            return true;
        case BlockType::counter:
            return static_cast<const TrafficCounter*>(block)->subject.kind < Kind::uncounted;
        case BlockType::histogram:
            return room >= sizeof(Histogram);
        case BlockType::communicator:
            return room >= sizeof(CommunicatorInfo) &&
                   static_cast<const CommunicatorInfo*>(block)->name.back() == '\0';
        case BlockType::group:
            return is_sound(*static_cast<const GroupBlock*>(block), room);
        case BlockType::label:
            return std::memchr(static_cast<const Label*>(block)->text(), 0, room - sizeof(Label)) !=
                   nullptr;
        case BlockType::state:
            return static_cast<const StateBlock*>(block)->size <= room - sizeof(StateBlock);
    }
    return false;
}

// Takes out of a copied chunk whatever would lead a reader astray. False if there was any.
bool mend(const Chunk& chunk) {
    bool sound = true;
    for (std::size_t offset = 0; offset < chunk.size;) {
        auto* header = reinterpret_cast<BlockHeader*>(chunk.bytes + offset);
        if (header->size == 0) break;
        if (header->size % block_alignment != 0 || header->size > chunk.size - offset) {
            header->size = 0;
            return false;
        }
        if (!is_sound(header->type, header + 1, header->size - sizeof *header)) {
            header->type = BlockType::unused;
            sound = false;
        }
        offset += header->size;
    }
    return sound;
}

void add_to_time(TimeState& time, const StateBlock& block) {
    if (const auto* rank = content<RankTime>(block, StateKind::rank_time)) time.rank = rank;
    if (const auto* thread = content<ThreadTime>(block, StateKind::thread_time)) {
        time.threads.push_back(thread);
    }
    if (block.kind == StateKind::set_up) time.set_up.append(&block + 1, block.size);
}

// Word by word, because memcpy may tear a counter that is being written.
void copy_words(const void* from, void* to, std::size_t size) {
    for (std::size_t index = 0; index < size / word; ++index) {
        const std::uint64_t value =
            __atomic_load_n(static_cast<const std::uint64_t*>(from) + index, __ATOMIC_ACQUIRE);
        std::memcpy(static_cast<char*>(to) + index * word, &value, word);
    }
}

}  // namespace

WatchedRank::WatchedRank(int file) : file_(file) {
    map_all();
    if (!usable()) return;
    origin_ = header().origin;
    if (header().version != SharedHeader::current_version) munmap(bytes_, std::exchange(size_, 0));
}

WatchedRank::~WatchedRank() {
    if (usable()) munmap(bytes_, size_);
    close(file_);
}

void WatchedRank::map_all() {
    struct stat status {};
    if (fstat(file_, &status) != 0) return;
    const auto size = static_cast<std::size_t>(status.st_size);
    if (size <= size_ || size < sizeof(SharedHeader)) return;
    void* bytes = mmap(nullptr, size, PROT_READ, MAP_SHARED, file_, 0);
    if (bytes == MAP_FAILED) return;
    if (usable()) munmap(bytes_, size_);
    bytes_ = bytes;
    size_ = size;
}

// True if the ledger changed no block meanwhile.
bool WatchedRank::copy_chunks(Reading& reading, Vector<std::uint32_t>& sizes) {
    const std::uint32_t generation = header().generation;
    const std::size_t count =
        std::min<std::size_t>(header().chunk_count, header().chunk_sizes.size());
    map_all();
    sizes.clear();
    std::size_t total = 0;
    for (std::size_t index = 0; index < count; ++index) {
        const std::uint32_t size = header().chunk_sizes[index];
        if (size % SharedHeader::room != 0 || SharedHeader::room + total + size > size_) break;
        if (sizes.push_back(size)) total += size;
    }
    if (!reading.copy.resize(total / word)) sizes.clear();
    copy_words(static_cast<const char*>(bytes_) + SharedHeader::room, reading.copy.data(),
               reading.copy.size() * word);
    reading.phase_batch = header().phase_batch;
    return sizes.size() == count && generation % 2 == 0 && header().generation == generation;
}

Reading WatchedRank::read(bool alive) {
    constexpr int quick_attempts = 20;
    constexpr int attempts = 30;
    Reading reading{origin_, {}, {}, 0, {}, {}, {}};
    Vector<std::uint32_t> sizes;
    bool steady = copy_chunks(reading, sizes);
    for (int attempt = 0; alive && !steady && attempt < attempts; ++attempt) {
        // The rank may be waiting for the very core that we are on.
        if (attempt >= quick_attempts) usleep(1000);
        steady = copy_chunks(reading, sizes);
    }

    // The pages are the rank's. Left mapped, they would count as the collector's memory too.
    madvise(bytes_, size_, MADV_DONTNEED);

    bool sound = true;
    auto* bytes = reinterpret_cast<char*>(reading.copy.data());
    for (const std::uint32_t size : sizes) {
        const Chunk chunk{std::exchange(bytes, bytes + size), size};
        sound = mend(chunk) && sound;
        reading.counts.read(chunk);
        for_each_block(chunk, [&](BlockType type, const void* block) {
            if (type != BlockType::state) return;
            const auto* state_block = static_cast<const StateBlock*>(block);
            if (state_block->kind == StateKind::facts)
                reading.facts.append(state_block + 1, state_block->size);
            add_to_time(reading.time, *state_block);
            reading.state_blocks.push_back(state_block);
        });
    }
    reading.counts.sort();

    const auto warn = [&](const char* sentence) { add_fact(reading.facts, "caveat", sentence); };
    if (!steady) {
        warn("The counts were read while the rank was rearranging them, so some may be inexact.");
    } else if (!sound) {
        warn("The application overwrote the memory of the counts, so they may be wrong.");
    }
    if (header().partial) {
        warn("Shared memory ran out, or `ulimit -f` is low, so some counts are missing.");
    }
    if (memory_ran_out) warn("Memory ran out while collecting, so some counts may be too low.");
    return reading;
}

bool WatchedRank::find_times() {
    if (rank_time_at_ != 0) return true;
    const Reading reading = read(true);
    if (reading.time.rank == nullptr || reading.time.threads.empty()) return false;
    const auto place_of = [&](const void* block) {
        const auto* copy = reinterpret_cast<const char*>(reading.copy.data());
        return SharedHeader::room +
               static_cast<std::size_t>(static_cast<const char*>(block) - copy);
    };
    rank_time_at_ = place_of(reading.time.rank);
    thread_time_at_ = place_of(reading.time.threads[0]);
    return true;
}

bool WatchedRank::look(Nanoseconds collector_share) {
    if (!find_times()) return false;
    RankTime rank{};
    ThreadTime thread{};
    copy_words(&times(), &rank, sizeof rank);
    copy_words(&first_thread(), &thread, sizeof thread);
    if (rank.began <= 0 || rank.ended != 0) return true;
    usage_.look(rank, time_in_mpi(thread, rank.sampled, monotonic_clock()), collector_share);
    static_assert(sizeof(SharedHeader) <= UsageLog::offset &&
                  UsageLog::offset + sizeof(UsageLog) <= SharedHeader::room);
    return pwrite(file_, &usage(), sizeof usage(), UsageLog::offset) >= 0;
}

}  // namespace peerscope
