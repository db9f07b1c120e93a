// The listeners that are on in this process.
#pragma once

#include "tools/profiler/core/listener.h"

namespace peerscope::shim {

struct ListenerList {
    Listener* const* first;
    Listener* const* last;
    [[nodiscard]] Listener* const* begin() const { return first; }
    [[nodiscard]] Listener* const* end() const { return last; }
};

// Makes those that the settings ask for.
void make_listeners();

// Starts them, drops those that decline, and notes which routines the others watch.
void start_listeners();

ListenerList listeners();

void tell_before(Call& call);

// False if nobody watches the routine.
bool tell_after(Call& call);

}  // namespace peerscope::shim
