// How long one thread has been ready to run without getting a processor, by the kernel's account.
#pragma once

#include "common/base/clock.h"

namespace peerscope::shim::critical {

// All zeros at first. Only its own thread may use it.
class ProcessorWatch {
public:
    // The waiting since the last look; 0 at the first, and if the kernel hides it. Keeps errno.
    Nanoseconds look(Nanoseconds when);

    [[nodiscard]] Nanoseconds looked_at() const { return looked_at_; }

    // Whether the kernel has shown the figure to every thread that has looked.
    static bool is_shown();

private:
    Nanoseconds looked_at_;
    Nanoseconds ran_;        // the thread's processor time by then
    Nanoseconds idle_;       // neither running nor yet explained: asleep, or waiting
    Nanoseconds accounted_;  // the part of the kernel's figure that is dealt with, or `hidden`
};

}  // namespace peerscope::shim::critical
