// Reading /proc and /sys, also from inside somebody else's process.
#pragma once

#include <array>
#include <cstdint>
#include <cstdlib>

#include "common/base/clock.h"
#include "common/base/text.h"

namespace peerscope {

// In place of a figure that the kernel does not show.
constexpr std::int64_t hidden = -1;

// The start of a small file; empty if it cannot be read. Reading it allocates nothing, keeps errno,
// and is no point at which the thread can be cancelled.
class KernelFile {
public:
    // If it is too long, the part that begins with `from`.
    explicit KernelFile(const char* path, const char* from = "");
    explicit KernelFile(const Text& path, const char* from = "") : KernelFile(path.c_str(), from) {}
    // One that is open already.
    explicit KernelFile(int file);

    [[nodiscard]] const char* text() const { return bytes_.data(); }

    // The number that follows `key`, or `hidden`.
    [[nodiscard]] std::int64_t number_after(const char* key) const;

private:
    std::array<char, 2048> bytes_{};
};

// Numbers with blanks between; `hidden` for each that is not there.
template <std::size_t Count>
std::array<std::int64_t, Count> numbers_in(const char* text) {
    std::array<std::int64_t, Count> numbers{};
    for (std::int64_t& number : numbers) {
        char* rest = nullptr;
        number = std::strtoll(text, &rest, 10);
        if (rest == text) number = hidden;
        text = rest;
    }
    return numbers;
}

// From /proc/PID/stat, in clock ticks. Each number may be `hidden`.
struct ProcessStat {
    explicit ProcessStat(const KernelFile& stat);

    char state = '\0';
    std::int64_t user = hidden;
    std::int64_t system = hidden;
    std::int64_t started = hidden;  // since the machine did
    std::int64_t faults = hidden;   // these two are not ticks
    std::int64_t processor = hidden;
};

Nanoseconds from_clock_ticks(std::int64_t ticks);

// The calling thread, as /proc numbers it, which may be otherwise than getpid() does.
struct ProcNumbers {
    std::int32_t process;
    std::int32_t thread;
};
ProcNumbers own_proc_numbers();

// How long a thread has run, and how long it has waited for a processor; or `hidden` for both.
struct Scheduling {
    Nanoseconds ran;
    Nanoseconds queued;
};
Scheduling scheduling_in(const KernelFile& schedstat);

// Calls visit(name) for each entry of a folder but the hidden ones, until it returns false.
void for_each_entry(const char* folder, bool (*visit)(const char* name, void* state), void* state);

template <typename Visit>
void for_each_entry(const Text& folder, Visit visit) {
    for_each_entry(
        folder.c_str(),
        [](const char* name, void* state) { return (*static_cast<Visit*>(state))(name); }, &visit);
}

}  // namespace peerscope
