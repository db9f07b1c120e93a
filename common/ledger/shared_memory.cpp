#include "common/ledger/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <cerrno>

namespace peerscope {

SharedMemory::~SharedMemory() {
    if (header_ != &unshared_) munmap(header_, SharedHeader::room);
}

bool SharedMemory::open(const RankInfo& origin) {
    file_.reset(memfd_create("peerscope", MFD_CLOEXEC | MFD_ALLOW_SEALING));
    const bool sealed = fcntl(file(), F_ADD_SEALS, F_SEAL_SHRINK) == 0;
    char* bytes = sealed ? extend(SharedHeader::room, sizeof(SharedHeader)) : nullptr;
    if (bytes == nullptr) {
        file_.reset();
        return false;
    }
    header_ = new (bytes) SharedHeader{};
    header_->version = SharedHeader::current_version;
    header_->origin = origin;
    return true;
}

char* SharedMemory::extend(std::size_t size, std::size_t used) {
    // `ulimit -f` covers this file too, and passing it would raise SIGXFSZ.
    rlimit limit{};
    if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || size_ + size > limit.rlim_cur) return nullptr;
    if (!mappings_.reserve(mappings_.size() + 1)) return nullptr;
    const int number = file();
    const auto offset = static_cast<off_t>(size_);
    if (TEMP_FAILURE_RETRY(fallocate(number, 0, offset, static_cast<off_t>(used))) != 0) {
        return nullptr;
    }
    void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, number, offset);
    if (bytes == MAP_FAILED) return nullptr;
    mappings_.push_back({static_cast<char*>(bytes), size});
    size_ += size;
    return static_cast<char*>(bytes);
}

char* SharedMemory::add_chunk(std::size_t size) {
    const std::uint32_t count = header_->chunk_count;
    char* bytes = count < header_->chunk_sizes.size() ? extend(size, size) : nullptr;
    if (bytes == nullptr) {
        header_->partial = true;
        return nullptr;
    }
    header_->chunk_sizes[count] = static_cast<std::uint32_t>(size);
    header_->chunk_count = count + 1;
    return bytes;
}

void SharedMemory::make_private() {
    const int number = file();
    if (number < 0) return;
    off_t offset = 0;
    for (const auto [bytes, size] : mappings_) {
        static_cast<void>(
            mmap(bytes, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_FIXED, number, offset));
        offset += static_cast<off_t>(size);
    }
    file_.reset();
}

}  // namespace peerscope
