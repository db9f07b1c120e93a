// Memory for blocks: chunks that never move, each a sequence of typed, sized blocks. Blocks start
// on cache lines, so the counters of two threads never share one. Not thread-safe.
#pragma once

#include "common/base/hash_map.h"
#include "common/ledger/blocks.h"

namespace peerscope {

class SharedMemory;

constexpr std::size_t block_alignment = 64;

struct BlockHeader {
    BlockType type;
    std::uint32_t size;  // with this header; 0 after a chunk's last block
};

struct Chunk {
    char* bytes;
    std::size_t size;
};

class Arena {
public:
    // Chunks come from `shared` as long as it has any, and otherwise from private memory.
    explicit Arena(SharedMemory* shared = nullptr) : shared_(shared) {}
    Arena(const Arena&) = delete;
    Arena& operator=(const Arena&) = delete;
    ~Arena();

    // A copy of `block`, followed by `extra_size` bytes of `extra`; null if memory ran out.
    template <typename Block>
    Block* add(const Block& block, const void* extra = nullptr, std::size_t extra_size = 0) {
        BlockHeader* header = allocate(sizeof block + extra_size);
        if (header == nullptr) return nullptr;
        auto* stored = new (header + 1) Block(block);
        if (extra_size != 0) std::memcpy(static_cast<void*>(stored + 1), extra, extra_size);
        header->type = Block::type;
        return stored;
    }

    // Keeps the space for the next block of that size.
    void remove(void* block);

    [[nodiscard]] const Vector<Chunk>& chunks() const { return chunks_; }

private:
    BlockHeader* allocate(std::size_t payload_size);

    SharedMemory* shared_;
    Vector<Chunk> chunks_;
    std::size_t used_ = 0;                        // of the last chunk
    HashMap<std::uint32_t, BlockHeader*> spare_;  // by size; linked through their first bytes
};

// Calls visit(type, address) for each block in use.
template <typename Visit>
void for_each_block(const Chunk& chunk, Visit visit) {
    for (std::size_t offset = 0; offset < chunk.size;) {
        const auto* header = reinterpret_cast<const BlockHeader*>(chunk.bytes + offset);
        if (header->size == 0) return;
        if (header->type != BlockType::unused) {
            visit(header->type, static_cast<const void*>(header + 1));
        }
        offset += header->size;
    }
}

}  // namespace peerscope
