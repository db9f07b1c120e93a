// Site mode: whether this job goes to the spool, and under which name. No rank touches the spool;
// the collectors do.
#pragma once

#include "common/base/text.h"

namespace peerscope {

bool goes_to_spool();

// Before Open MPI's exchange: rank 0 draws the job's name, and tells the others.
void propose_spool_name();

// After it. The absolute path of the job's file; empty without randomness.
Text spool_job_file();

}  // namespace peerscope
