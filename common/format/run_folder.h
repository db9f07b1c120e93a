// Names inside a run folder, and appending to a node's file.
#pragma once

#include <cstdint>

#include "common/base/text.h"

namespace peerscope {

Text host_name();

// Empty outside containers. Otherwise `+` and the number of this process's PID namespace: no other
// can see into it, and all its processes die with its first.
Text container_mark();

// The end of the name of a file that belongs to one collector: MARK.SUFFIX, or SUFFIX.
Text collectors_suffix(const char* suffix);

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
