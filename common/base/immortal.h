// A global that is never destroyed. Applications call MPI from their own destructors, and their
// threads go on while the process exits.
#pragma once

namespace peerscope {

template <typename T>
class Immortal {
public:
    constexpr Immortal() : value_() {}
    Immortal(const Immortal&) = delete;
    Immortal& operator=(const Immortal&) = delete;
    ~Immortal() {}  // NOLINT(modernize-use-equals-default): the union would delete it

    T& operator*() { return value_; }
    T* operator->() { return &value_; }

private:
    union {
        T value_;
    };
};

}  // namespace peerscope
