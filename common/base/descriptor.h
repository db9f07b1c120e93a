// A file descriptor kept inside somebody else's process. The application may close it and get the
// same number for a file of its own, which we must then leave alone.
#pragma once

#include <sys/stat.h>
#include <unistd.h>

namespace peerscope {

class Descriptor {
public:
    Descriptor() = default;
    Descriptor(const Descriptor&) = delete;
    Descriptor& operator=(const Descriptor&) = delete;
    ~Descriptor() { reset(); }

    // The number, or -1 if there is none or it is no longer ours.
    [[nodiscard]] int get() const {
        struct stat status {};
        const bool ours = number_ >= 0 && fstat(number_, &status) == 0 &&
                          status.st_dev == device_ && status.st_ino == inode_;
        return ours ? number_ : -1;
    }

    void reset(int number = -1) {
        if (get() >= 0) close(number_);
        struct stat status {};
        number_ = number >= 0 && fstat(number, &status) == 0 ? number : -1;
        device_ = status.st_dev;
        inode_ = status.st_ino;
    }

private:
    int number_ = -1;
    dev_t device_ = 0;
    ino_t inode_ = 0;
};

}  // namespace peerscope
