// A clock message, and a queue of them from one process to another in memory that both map.
#pragma once

#include <cstdint>

#include "tools/profiler/listeners/critical_path/path.h"

namespace peerscope::shim::critical {

// What goes with one of the application's messages, or along another edge between two ranks.
struct ClockMessage {
    std::uint64_t sequence;  // in a ring, it also says that the rest is there
    std::uint64_t context;   // a communicator, a window, or one collective on either
    std::int32_t tag;
    std::uint32_t question;  // not 0 if the sender wants to hear when the receive is posted
    Path path;               // last, because most of its shares need not be sent

    [[nodiscard]] std::size_t size() const {
        return sizeof *this - sizeof path.shares +
               std::max(path.share_count, Path::few_shares) * sizeof(Share);
    }
};

constexpr std::size_t cache_line = 64;
static_assert(sizeof(ClockMessage) % cache_line == 0);

// Each message starts a line, and a line that held shares before starts with a time. No time has
// this bit, so what is left from the last lap never passes for a message.
constexpr std::uint64_t first_sequence = std::uint64_t{1} << 63U;

// The shared part, all zeros at first. Processors fetch lines in pairs.
struct RingHead {
    alignas(2 * cache_line) std::uint64_t read;      // the reader's position
    alignas(2 * cache_line) std::uint64_t diverted;  // messages that went by MPI for lack of room
};

// One end. Positions only grow. A message may run past the last line into spare room, and the
// next one then starts the next lap.
class Ring {
public:
    // `capacity` is a power of two, above the size of a message.
    static constexpr std::size_t room_for(std::size_t capacity) {
        return sizeof(RingHead) + capacity + sizeof(ClockMessage) + cache_line;
    }

    Ring() = default;
    Ring(char* room, std::size_t capacity)
        : head_(reinterpret_cast<RingHead*>(room)), mask_(capacity - 1), limit_(capacity) {}

    // The writer's. Where to build the next message; null if the ring is full.
    [[gnu::always_inline]] ClockMessage* reserve() {
        if (__builtin_expect(position_ + sizeof(ClockMessage) > limit_, 0)) {
            limit_ = __atomic_load_n(&head_->read, __ATOMIC_ACQUIRE) + mask_ + 1;
            if (position_ + sizeof(ClockMessage) > limit_) return nullptr;
        }
        return slot();
    }

    [[gnu::always_inline]] void commit(ClockMessage& message) {
        step_over(message);
        __atomic_store_n(&message.sequence, sequence_++, __ATOMIC_RELEASE);
        // The reader had these lines last. Taking them now keeps that out of the next send.
        prefetch_for_writing(slot());
        prefetch_for_writing(&slot()->path.shares);
    }

    // Gives a message that takes another way its place in the order.
    void divert(ClockMessage& message) {
        message.sequence = sequence_++;
        __atomic_store_n(&head_->diverted, ++diverted_, __ATOMIC_RELEASE);
    }

    // The reader's. The next message, if that is in the ring.
    [[nodiscard, gnu::always_inline]] const ClockMessage* front() const {
        const ClockMessage* message = slot();
        __builtin_prefetch(&message->path.shares);
        return __atomic_load_n(&message->sequence, __ATOMIC_ACQUIRE) == sequence_ ? message
                                                                                  : nullptr;
    }

    [[gnu::always_inline]] void pop() {
        step_over(*slot());
        ++sequence_;
        __atomic_store_n(&head_->read, position_, __ATOMIC_RELEASE);
    }

    [[nodiscard]] bool awaits_diverted() const {
        return __atomic_load_n(&head_->diverted, __ATOMIC_ACQUIRE) != diverted_;
    }

    void pop_diverted() {
        ++sequence_;
        ++diverted_;
    }

    // Where the next message lies, or will.
    [[nodiscard, gnu::always_inline]] ClockMessage* slot() const {
        return reinterpret_cast<ClockMessage*>(reinterpret_cast<char*>(head_ + 1) +
                                               (position_ & mask_));
    }

private:
    // Compilers do not assume this instruction, which older processors ignore.
    [[gnu::always_inline]] static void prefetch_for_writing(const void* line) {
#if defined(__x86_64__)
        __asm__("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
        __builtin_prefetch(line, 1);
#endif
    }

    [[gnu::always_inline]] void step_over(const ClockMessage& message) {
        const std::uint64_t lines = (message.size() + cache_line - 1) & ~(cache_line - 1);
        position_ = std::min(position_ + lines, (position_ | mask_) + 1);
    }

    RingHead* head_ = nullptr;
    std::uint64_t mask_ = 0;
    std::uint64_t limit_ = 0;  // up to which the writer knows that there is room
    std::uint64_t position_ = 0;
    std::uint64_t sequence_ = first_sequence;
    std::uint64_t diverted_ = 0;
};

}  // namespace peerscope::shim::critical
