// A doubly linked list through a member of its elements, which it does not own.
#pragma once

namespace peerscope {

template <typename T>
struct Link {
    T* previous;
    T* next;
};

template <typename T, Link<T> T::*link>
class List {
public:
    [[nodiscard]] T* first() const { return first_; }

    void push_back(T& element) {
        element.*link = {last_, nullptr};
        (last_ == nullptr ? first_ : (last_->*link).next) = &element;
        last_ = &element;
    }

    void remove(T& element) {
        const Link<T> own = element.*link;
        (own.previous == nullptr ? first_ : (own.previous->*link).next) = own.next;
        (own.next == nullptr ? last_ : (own.next->*link).previous) = own.previous;
    }

private:
    T* first_ = nullptr;
    T* last_ = nullptr;
};

}  // namespace peerscope
