#include "tools/profiler/listeners/trace/stream.h"

#include "tools/profiler/listeners/trace/trace_file.h"

namespace peerscope::shim::trace {

void Stream::add_text(const char* text) {
    for (const char* next = text;; ++next) {
        if (used_ > capacity - longest_record) flush();
        const std::uint8_t* end = put(bytes_.data() + used_, static_cast<std::uint8_t>(*next));
        used_ = static_cast<std::size_t>(end - bytes_.data());
        if (*next == '\0') return;
    }
}

void Stream::flush() {
    if (flush_began_ == 0) flush_began_ = now();
    publish();
    trace_file().empty(*this);
    flush_ended_ = now();
}

void Stream::show_flush() {
    if (used_ > capacity - spare) flush();
    const Ticks began = std::exchange(flush_began_, 0);
    add(Code::flush, step_to(began), flush_ended_ - began);
}

}  // namespace peerscope::shim::trace
