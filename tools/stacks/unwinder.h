// Finds a thread's callers, with libdw.
#pragma once

#include "tools/stacks/address_space.h"
#include "tools/stacks/thread_state.h"

namespace peerscope {

struct Unwound {
    std::vector<Location> frames;  // innermost first; the last is `cut_off` unless it is whole
    bool has_outrun_copy = false;  // so that the rank's memory was read, as it is now
    bool has_met_unknown_code = false;

    [[nodiscard]] bool is_whole() const { return !frames.empty() && frames.back() != cut_off; }
};

class Unwinder {
public:
    static constexpr std::size_t deepest = 256;

    explicit Unwinder(Modules& modules);
    Unwinder(const Unwinder&) = delete;
    Unwinder& operator=(const Unwinder&) = delete;

    // The result lasts until the next call.
    Unwound& unwind(AddressSpace& space, const ThreadState& thread);

private:
    bool read_word(std::uint64_t address, std::uint64_t& word);
    bool set_registers(Dwfl_Thread* thread);
    bool add_frame(Dwfl_Frame* frame);
    bool starts_thread(Location at);

    Modules& modules_;
    std::unordered_map<Location, bool> starts_;

    AddressSpace* space_ = nullptr;
    const ThreadState* thread_ = nullptr;
    Unwound unwound_;
    std::array<char, 4096> page_{};
    std::uint64_t page_at_ = 0;
};

}  // namespace peerscope
