// Memory for small objects that come and go all the time, without malloc once it is warm. It keeps
// what it has taken. Not thread-safe.
#pragma once

#include "common/base/memory.h"

namespace peerscope {

template <typename T>
class Pool {
public:
    // A new T, or null.
    template <typename... Arguments>
    [[gnu::always_inline]] T* create(Arguments&&... arguments) {
        static_assert(sizeof(T) >= sizeof(Spare));
        void* storage = spare_;
        if (storage != nullptr) {
            spare_ = spare_->next;
        } else if ((storage = checked(std::malloc(sizeof(T)))) == nullptr) {
            return nullptr;
        }
        return new (storage) T{std::forward<Arguments>(arguments)...};
    }

    [[gnu::always_inline]] void destroy(T* object) {
        object->~T();
        spare_ = new (object) Spare{spare_};
    }

private:
    struct Spare {
        Spare* next;
    };

    Spare* spare_ = nullptr;
};

}  // namespace peerscope
