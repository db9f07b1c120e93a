// Allocation without a C++ runtime. A failure never ends the job: it is remembered, and the
// numbers then say that they are incomplete.
#pragma once

#include <atomic>
#include <cstdlib>
#include <new>
#include <utility>

namespace peerscope {

inline std::atomic<bool> memory_ran_out{false};

// Passes on the result of an allocation, remembering a failure.
template <typename T>
T* checked(T* allocation) {
    if (allocation == nullptr) memory_ran_out.store(true, std::memory_order_relaxed);
    return allocation;
}

// A new T, or null. Give it back with destroy().
template <typename T, typename... Arguments>
T* create(Arguments&&... arguments) {
    void* storage = checked(std::malloc(sizeof(T)));
    return storage == nullptr ? nullptr : new (storage) T{std::forward<Arguments>(arguments)...};
}

template <typename T>
void destroy(T* object) {
    if (object == nullptr) return;
    object->~T();
    std::free(object);
}

}  // namespace peerscope
