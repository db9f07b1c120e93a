// A hash map of plain keys and values, on malloc. Not thread-safe. Inserting or erasing
// invalidates pointers to values.
#pragma once

#include "common/base/hash.h"
#include "common/base/vector.h"

namespace peerscope {

template <typename Key, typename Value>
class HashMap {
    static_assert(std::has_unique_object_representations_v<Key>, "keys are compared as bytes");

public:
    Value* find(const Key& key) {
        if (slots_.empty()) return nullptr;
        Slot& slot = slots_[position_of(key)];
        return slot.used ? &slot.value : nullptr;
    }

    // The key's value, value-initialised if the key is new; null if memory ran out.
    Value* find_or_add(const Key& key) {
        if (Value* value = find(key)) return value;
        if (2 * (size_ + 1) > slots_.size() && !grow()) return nullptr;
        Slot& slot = slots_[position_of(key)];
        slot = {key, Value{}, true};
        ++size_;
        return &slot.value;
    }

    bool set(const Key& key, const Value& value) {
        Value* stored = find_or_add(key);
        if (stored != nullptr) *stored = value;
        return stored != nullptr;
    }

    void erase(const Key& key) {
        if (find(key) == nullptr) return;
        std::size_t hole = position_of(key);
        // Later entries move up, so that no tombstones pile up in an add-and-erase loop.
        for (std::size_t next = wrap(hole + 1); slots_[next].used; next = wrap(next + 1)) {
            if (wrap(next - home_of(slots_[next].key)) < wrap(next - hole)) continue;
            slots_[hole] = slots_[next];
            hole = next;
        }
        slots_[hole].used = false;
        --size_;
    }

    // Calls visit(key, value) for each entry, in no particular order.
    template <typename Visit>
    void for_each(Visit visit) {
        for (Slot& slot : slots_) {
            if (slot.used) visit(std::as_const(slot.key), slot.value);
        }
    }

    [[nodiscard]] std::size_t size() const { return size_; }

private:
    static constexpr std::size_t key_size = sizeof(Key);  // NOLINT(bugprone-sizeof-expression)

    struct Slot {
        Key key;
        Value value;
        bool used;
    };

    [[nodiscard]] std::size_t wrap(std::size_t index) const { return index & (slots_.size() - 1); }
    [[nodiscard]] std::size_t home_of(const Key& key) const {
        return wrap(hash_bytes(&key, key_size));
    }

    // Where the key is, or where it would go.
    [[nodiscard]] std::size_t position_of(const Key& key) const {
        std::size_t index = home_of(key);
        while (slots_[index].used && std::memcmp(&slots_[index].key, &key, key_size) != 0) {
            index = wrap(index + 1);
        }
        return index;
    }

    bool grow() {
        Vector<Slot> other;
        if (!other.resize(std::max(2 * slots_.size(), std::size_t{8}))) return false;
        std::swap(other, slots_);
        for (const Slot& slot : other) {
            if (slot.used) slots_[position_of(slot.key)] = slot;
        }
        return true;
    }

    Vector<Slot> slots_;
    std::size_t size_ = 0;
};

}  // namespace peerscope
