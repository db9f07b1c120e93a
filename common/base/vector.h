// A growing array of plain values, on malloc. Growth reports failure instead of throwing.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>
#include <type_traits>

#include "common/base/memory.h"

namespace peerscope {

template <typename T>
class Vector {
    static_assert(std::is_trivially_copyable_v<T>, "elements are moved with realloc");

public:
    constexpr Vector() = default;
    Vector(const Vector&) = delete;
    Vector& operator=(const Vector&) = delete;
    Vector(Vector&& other) noexcept { swap(other); }
    Vector& operator=(Vector&& other) noexcept {
        swap(other);
        return *this;
    }
    ~Vector() {
        if (items_ != nullptr) deallocate(items_);
    }

    bool push_back(T item) { return append(&item, 1); }

    bool append(const T* items, std::size_t count) {
        if (count == 0) return true;
        if (!reserve(size_ + count)) return false;
        std::memcpy(items_ + size_, items, count * item_size);
        size_ += count;
        return true;
    }

    // New elements are value-initialised. Shrinking cannot fail.
    bool resize(std::size_t size) {
        if (!reserve(size)) return false;
        if (size > size_) std::fill(items_ + size_, items_ + size, T{});
        size_ = size;
        return true;
    }

    bool reserve(std::size_t capacity) {
        if (capacity <= capacity_) return true;
        capacity = std::max({capacity, 2 * capacity_, std::size_t{4}});
        void* grown = reallocate(items_, size_ * item_size, capacity * item_size);
        if (grown == nullptr) return false;
        items_ = static_cast<T*>(grown);
        capacity_ = capacity;
        return true;
    }

    template <typename Predicate>
    void erase_if(Predicate doomed) {
        size_ = static_cast<std::size_t>(std::remove_if(begin(), end(), doomed) - begin());
    }

    T pop_back() { return items_[--size_]; }
    void clear() { size_ = 0; }

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    T* data() { return items_; }
    T* begin() { return items_; }
    T* end() { return items_ + size_; }
    T& back() { return items_[size_ - 1]; }
    T& operator[](std::size_t index) { return items_[index]; }
    [[nodiscard]] const T* data() const { return items_; }
    [[nodiscard]] const T* begin() const { return items_; }
    [[nodiscard]] const T* end() const { return items_ + size_; }
    const T& operator[](std::size_t index) const { return items_[index]; }

private:
    static constexpr std::size_t item_size = sizeof(T);  // NOLINT(bugprone-sizeof-expression)

    void swap(Vector& other) {
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(capacity_, other.capacity_);
    }

    T* items_ = nullptr;
    std::size_t size_ = 0;
    std::size_t capacity_ = 0;
};

}  // namespace peerscope
