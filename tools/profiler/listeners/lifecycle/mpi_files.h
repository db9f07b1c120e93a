// Times checkpoint files that are opened through MPI-IO.
#pragma once

#include "tools/profiler/listeners/listener.h"

namespace peerscope::shim {

Listener* make_mpi_files();

}  // namespace peerscope::shim
