// One sequence of trace records, and its bounded buffer. docs/trace-format.md is the specification.
//
// A stream has one writer at a time. Any thread may store what that writer has published.
#pragma once

#include <array>

#include "common/base/text.h"
#include "tools/profiler/core/clock.h"

namespace peerscope::shim::trace {

// The first number of a record. The numbers are stored.
enum class Code : std::uint32_t {
    leave = 0,
    polls_begin = 1,
    polls_end = 2,
    flush = 3,
    clock_round = 4,
    comment = 5,
    send = 6,
    receive = 7,
    post = 8,
    collective = 9,
    access = 10,
    request = 11,
    persistent = 12,
    start = 13,
    done = 14,
    cancelled = 15,
    cancel = 16,
    free = 17,
    take = 18,
    phase = 19,
    lifecycle = 20,
    routine = 21,
    members = 22,
    communicator = 23,
    name = 24,
    enter = 32,  // plus the routine's number
};

// Streams from 0 up are threads.
constexpr std::int32_t definitions_stream = -1;
constexpr std::int32_t phases_stream = -2;
constexpr std::int32_t lifecycle_stream = -3;

class Stream {
public:
    explicit Stream(std::int32_t number) : number_(number) {}

    template <typename... Numbers>
    [[gnu::always_inline]] void add(Code code, Numbers... numbers) {
        if (used_ > capacity - longest_record) flush();
        // A local cursor: stores through a byte pointer would make the compiler reload a member.
        std::uint8_t* at = put(bytes_.data() + used_, static_cast<std::uint64_t>(code));
        ((at = put(at, static_cast<std::uint64_t>(numbers))), ...);
        used_ = static_cast<std::size_t>(at - bytes_.data());
    }

    // Continues the last record.
    void add_text(const char* text);

    // Times are stored as steps from the one before.
    Ticks step_to(Ticks when) { return when - std::exchange(time_, when); }

    // So are handles, but from one of two: they lie in the heap and in the library, far apart.
    std::uint64_t step_to(const void* handle) {
        const auto word = static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(handle) / 8);
        if (std::abs(word - handles_[latest_]) > near) latest_ ^= 1U;
        const std::int64_t step = word - std::exchange(handles_[latest_], word);
        return 2 * static_cast<std::uint64_t>(step < 0 ? -2 * step - 1 : 2 * step) + latest_;
    }

    void publish() { published_.store(used_, std::memory_order_release); }

    // Publishes at a point where a flush can show as a region of its own.
    void publish_between_calls() {
        if (used_ > capacity - spare || flush_began_ != 0) show_flush();
        publish();
    }

private:
    friend class TraceFile;

    static constexpr std::size_t capacity = std::size_t{256} * 1024;
    static constexpr std::size_t spare = 4096;
    static constexpr std::size_t longest_record = 80;
    static constexpr std::int64_t near = 1 << 18;

    [[gnu::always_inline]] static std::uint8_t* put(std::uint8_t* at, std::uint64_t number) {
        for (; number >= 0x80; number >>= 7U) *at++ = static_cast<std::uint8_t>(number | 0x80U);
        *at = static_cast<std::uint8_t>(number);
        return at + 1;
    }

    void flush();
    void show_flush();

    std::size_t used_ = 0;
    std::atomic<std::size_t> published_{0};
    Ticks time_ = 0;
    std::array<std::int64_t, 2> handles_{};
    unsigned latest_ = 0;
    Ticks flush_began_ = 0;  // of a flush that has no record yet
    Ticks flush_ended_ = 0;

    // These belong to TraceFile.
    std::int32_t number_;
    std::size_t stored_ = 0;
    std::uint64_t position_ = 0;

    std::array<std::uint8_t, capacity> bytes_;  // untouched pages take no memory
};

}  // namespace peerscope::shim::trace
