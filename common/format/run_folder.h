// Names inside a run folder, and appending to a node's file.
#pragma once

#include <cstdint>

#include "common/base/text.h"

namespace peerscope {

Text host_name();

// Whether a launcher started this process, or one that it descends from.
bool was_launched();

// Directly, and not through an mpirun within a batch job.
bool was_launched_by_srun();

// Every process of a job gets the same number from what the launcher put in its environment, so no
// communication is needed.
std::uint64_t launch_identity();

// The absolute path of this launch's folder, which is named after that number.
Text job_folder_in(const char* run_folder);

// JOB_FOLDER/node-HOST.SUFFIX
Text node_path(const char* job_folder, const char* host, const char* suffix);

// Appends finished frames to this node's file, creating folders as needed. Returns an errno value.
int append_to_node_file(const char* job_folder, const Text& frames);

}  // namespace peerscope
