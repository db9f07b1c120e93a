// What /proc says of one process. A rank reads its own at the start and the end, and the collector
// reads it in between. Nothing here disturbs the process.
#pragma once

#include "common/base/text.h"
#include "common/ledger/shared_time.h"

namespace peerscope {

// The start of a small file such as those of /proc and /sys; empty if it cannot be read.
class KernelFile {
public:
    explicit KernelFile(const Text& path);

    [[nodiscard]] const char* text() const { return bytes_.data(); }

    // The number that follows `key`, or `hidden`.
    [[nodiscard]] std::int64_t number_after(const char* key) const;

private:
    std::array<char, 2048> bytes_{};
};

// Calls visit(name) for each entry of a folder but the hidden ones, until it returns false.
void for_each_entry(const char* folder, bool (*visit)(const char* name, void* state), void* state);

template <typename Visit>
void for_each_entry(const Text& folder, Visit visit) {
    for_each_entry(
        folder.c_str(),
        [](const char* name, void* state) { return (*static_cast<Visit*>(state))(name); }, &visit);
}

class ProcessWatch {
public:
    Usage read(int process, int main_thread);

private:
    struct Thread {
        int id;
        Nanoseconds ran;
        Nanoseconds queued;
    };

    void read_threads(int process, int main_thread, Usage& usage);

    Vector<Thread> threads_;  // by id
    Nanoseconds queued_gone_ = 0;
    Nanoseconds last_ = 0;
};

// The time that all of the node's processors together have been busy, or `hidden`.
Nanoseconds node_busy_time();

}  // namespace peerscope
