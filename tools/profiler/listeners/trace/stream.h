// One sequence of trace records, and its bounded buffer. docs/trace-format.md is the specification.
//
// A stream has one writer at a time. Any thread may store what that writer has published.
#pragma once

#include <array>

#include "common/base/text.h"
#include "spec/generated/stored.h"
#include "tools/profiler/mpi/abi.h"
#include "tools/profiler/process/clock.h"

namespace peerscope::shim::trace {

using Code = stored::TraceCode;
using stored::TraceStream;

class Stream {
public:
    // Those from 0 up are threads.
    explicit Stream(TraceStream number) : number_(number) {}

    // Adds records, which are published when it is destroyed. It has a cursor of its own, since
    // after each store through a byte pointer the compiler would read a member again.
    class Writer {
    public:
        PEERSCOPE_INLINE explicit Writer(Stream& stream)
            : stream_(stream), at_(stream.end_.load(std::memory_order_relaxed)) {
            make_room();
        }
        Writer(const Writer&) = delete;
        Writer& operator=(const Writer&) = delete;
        PEERSCOPE_INLINE ~Writer() { stream_.end_.store(at_, std::memory_order_release); }

        // For a few more records. A new writer has that much.
        PEERSCOPE_INLINE void make_room() {
            if (PEERSCOPE_UNLIKELY(at_ > stream_.bytes_.data() + capacity - few_records)) {
                at_ = stream_.flush(at_);
            }
        }

        template <typename... Numbers>
        PEERSCOPE_INLINE Writer& add(Numbers... numbers) {
            (put(static_cast<std::uint64_t>(numbers)), ...);
            return *this;
        }

        // The same for numbers that seldom take more than a byte. A negative one counts as 0.
        template <typename... Numbers>
        PEERSCOPE_INLINE Writer& add_small(Numbers... numbers) {
            if (PEERSCOPE_UNLIKELY((static_cast<unsigned>(numbers) | ...) >= 0x80)) {
                return add(std::max(static_cast<int>(numbers), 0)...);
            }
            ((*at_++ = static_cast<std::uint8_t>(numbers)), ...);
            return *this;
        }

        // A short one is padded to two bytes, which spares a branch that is hard to predict.
        PEERSCOPE_INLINE Writer& add_duration(std::uint64_t ticks) {
            *at_++ = static_cast<std::uint8_t>(ticks | 0x80U);
            if (PEERSCOPE_UNLIKELY(ticks >= 0x4000)) {
                *at_++ = static_cast<std::uint8_t>(ticks >> 7U | 0x80U);
                return add(ticks >> 14U);
            }
            *at_++ = static_cast<std::uint8_t>(ticks >> 7U);
            return *this;
        }

        // Times are stored as steps from the one before.
        PEERSCOPE_INLINE Writer& add_time(Ticks when) {
            return add_duration(when - std::exchange(stream_.time_, when));
        }

        // So are handles, but from one of two: one lies in the library, far from the heap.
        PEERSCOPE_INLINE Writer& add_handle(const void* handle) {
            const auto word = static_cast<std::int64_t>(to_word(handle) / 8);
            const auto step_from = [word](std::int64_t& last) PEERSCOPE_INLINE_LAMBDA {
                const std::int64_t step = word - std::exchange(last, word);
                return 2 * (2 * static_cast<std::uint64_t>(step) ^
                            static_cast<std::uint64_t>(step >> 63U));
            };
            return add(is_shared_and_complete(handle) ? step_from(stream_.handles_[1]) + 1
                                                      : step_from(stream_.handles_[0]));
        }

        Writer& add_text(const char* text) {
            do {
                make_room();
                put(static_cast<std::uint8_t>(*text));
            } while (*text++ != '\0');
            return *this;
        }

        // At a point where a flush can show as a region of its own. True if there was one.
        PEERSCOPE_INLINE bool flush_between_calls() {
            if (PEERSCOPE_LIKELY(at_ <= stream_.flush_from_)) return false;
            at_ = stream_.show_flush(at_);
            return true;
        }

    private:
        PEERSCOPE_INLINE void put(std::uint64_t number) {
            for (; number >= 0x80; number >>= 7U)
                *at_++ = static_cast<std::uint8_t>(number | 0x80U);
            *at_++ = static_cast<std::uint8_t>(number);
        }

        Stream& stream_;
        std::uint8_t* at_;
    };

private:
    friend class TraceFile;

    static constexpr std::size_t capacity = std::size_t{256} * 1024;
    static constexpr std::size_t spare = 4096;
    static constexpr std::size_t few_records = 256;

    // Each takes the end of what is written, and returns the new one.
    std::uint8_t* flush(std::uint8_t* end);
    std::uint8_t* show_flush(std::uint8_t* end);

    std::array<std::uint8_t, capacity> bytes_;  // untouched pages take no memory
    std::atomic<std::uint8_t*> end_{bytes_.data()};
    std::uint8_t* flush_from_ = bytes_.data() + capacity - spare;
    Ticks time_ = 0;
    std::array<std::int64_t, 2> handles_{};
    Ticks flush_began_ = 0;  // of a flush that has no record yet
    Ticks flush_ended_ = 0;

    // These belong to TraceFile.
    TraceStream number_;
    std::size_t stored_ = 0;
    std::uint64_t position_ = 0;
};

using Writer = Stream::Writer;

}  // namespace peerscope::shim::trace
