#include "tools/profiler/listeners/trace/stream.h"

#include "tools/profiler/listeners/trace/trace_file.h"

namespace peerscope::shim::trace {

std::uint8_t* Stream::flush(std::uint8_t* end) {
    if (flush_began_ == 0) flush_began_ = now();
    end_.store(end, std::memory_order_release);
    trace_file().empty(*this);
    flush_ended_ = now();
    flush_from_ = bytes_.data();
    return bytes_.data();
}

std::uint8_t* Stream::show_flush(std::uint8_t* end) {
    end_.store(end > bytes_.data() + capacity - spare ? flush(end) : end,
               std::memory_order_release);
    const Ticks began = std::exchange(flush_began_, 0);
    Writer(*this).add(Code::flush).add_time(began).add(flush_ended_ - began);
    flush_from_ = bytes_.data() + capacity - spare;
    return end_.load(std::memory_order_relaxed);
}

}  // namespace peerscope::shim::trace
