// Time and bytes by call site. Sites are stored as offsets into files, which hold
// whatever address a file was loaded at; they become functions and lines after the run.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_call_sites();

}  // namespace peerscope::shim
