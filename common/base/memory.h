// Allocation without a C++ runtime. A failure never ends the job: it is remembered, and the
// numbers then say that they are incomplete.
#pragma once

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "common/base/ending.h"

namespace peerscope {

inline std::atomic<bool> memory_ran_out{false};

// Passes on the result of an allocation, remembering a failure.
template <typename T>
T* checked(T* allocation) {
    if (allocation == nullptr) memory_ran_out.store(true, std::memory_order_relaxed);
    return allocation;
}

// As realloc and free, but also fit for run_while_ending(). `used` bytes of the block are kept.
[[gnu::noinline]] inline void* reallocate(void* block, std::size_t used, std::size_t size) {
    if (is_ending()) return checked(reallocate_while_ending(block, used, size));
    if (block == nullptr || !is_ending_memory(block)) return checked(std::realloc(block, size));
    void* moved = checked(std::malloc(size));
    return moved == nullptr ? nullptr : std::memcpy(moved, block, used);
}

[[gnu::noinline]] inline void deallocate(void* block) {
    if (!is_ending() && !is_ending_memory(block)) std::free(block);
}

// A copy that is never given back, or null.
inline const char* lasting_copy(const char* text) {
    const std::size_t size = std::strlen(text) + 1;
    void* copy = reallocate(nullptr, 0, size);
    return copy == nullptr ? nullptr : static_cast<const char*>(std::memcpy(copy, text, size));
}

// A new T, or null. Give it back with destroy().
template <typename T, typename... Arguments>
T* create(Arguments&&... arguments) {
    void* storage = reallocate(nullptr, 0, sizeof(T));
    return storage == nullptr ? nullptr : new (storage) T{std::forward<Arguments>(arguments)...};
}

template <typename T>
void destroy(T* object) {
    if (object == nullptr) return;
    object->~T();
    deallocate(object);
}

}  // namespace peerscope
