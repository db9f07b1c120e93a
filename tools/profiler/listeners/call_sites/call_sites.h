// Time and bytes by the place of each call. Places are stored as offsets into files, which hold
// whatever address a file was loaded at; they become functions and lines after the run.
#pragma once

#include "tools/profiler/core/listener.h"

namespace peerscope::shim {

Listener* make_call_sites();

}  // namespace peerscope::shim
