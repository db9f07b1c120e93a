#include "common/ledger/arena.h"

#include <sys/mman.h>

#include "common/ledger/shared_memory.h"

namespace peerscope {
namespace {

constexpr std::size_t chunk_step = SharedHeader::room;

constexpr std::size_t round_up(std::size_t size, std::size_t step) {
    return (size + step - 1) / step * step;
}

// Large blocks come in few sizes, or groups of new lengths would never reuse room.
std::uint32_t block_size(std::size_t payload_size) {
    const std::size_t size = sizeof(BlockHeader) + payload_size;
    std::size_t step = block_alignment;
    while (16 * step < size) step *= 2;
    return static_cast<std::uint32_t>(round_up(size, step));
}

BlockHeader*& next_spare(BlockHeader* header) {
    return *reinterpret_cast<BlockHeader**>(header + 1);
}

char* map_zeros(std::size_t size) {
    void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return checked(bytes == MAP_FAILED ? nullptr : static_cast<char*>(bytes));
}

}  // namespace

Arena::~Arena() {
    for (const Chunk& chunk : chunks_) munmap(chunk.bytes, chunk.size);
}

BlockHeader* Arena::allocate(std::size_t payload_size) {
    const std::uint32_t size = block_size(payload_size);
    if (BlockHeader** spare = spare_.find(size); spare != nullptr && *spare != nullptr) {
        return std::exchange(*spare, next_spare(*spare));
    }
    if (chunks_.empty() || used_ + size > chunks_.back().size) {
        if (!chunks_.reserve(chunks_.size() + 1)) return nullptr;
        // Later chunks are larger, to stay far below the kernel's limit on mappings.
        const std::size_t chunk_size =
            round_up(std::max<std::size_t>(size, chunks_.size() * chunk_step), chunk_step);
        char* bytes = shared_ == nullptr ? nullptr : shared_->add_chunk(chunk_size);
        if (bytes == nullptr) bytes = map_zeros(chunk_size);
        if (bytes == nullptr) return nullptr;
        chunks_.push_back({bytes, chunk_size});
        used_ = 0;
    }
    char* address = chunks_.back().bytes + std::exchange(used_, used_ + size);
    return new (address) BlockHeader{BlockType::unused, size};
}

void Arena::remove(void* block) {
    BlockHeader* header = static_cast<BlockHeader*>(block) - 1;
    header->type = BlockType::unused;
    if (BlockHeader** spare = spare_.find_or_add(header->size)) {
        next_spare(header) = std::exchange(*spare, header);
    }
}

}  // namespace peerscope
