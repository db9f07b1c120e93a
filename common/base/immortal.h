// A global that is never destroyed. Applications call MPI from their own destructors, and their
// threads go on while the process exits.
#pragma once

namespace peerscope {

template <typename T>
class Immortal {
public:
    template <typename... Arguments>
    constexpr explicit Immortal(Arguments&... arguments) : value_(arguments...) {}
    Immortal(const Immortal&) = delete;
    Immortal& operator=(const Immortal&) = delete;
    ~Immortal() {}  // NOLINT(modernize-use-equals-default): the union would delete it

    constexpr T& operator*() { return value_; }
    T* operator->() { return &value_; }

private:
    union {
        T value_;
    };
};

}  // namespace peerscope
