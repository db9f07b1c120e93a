// The components' MCA parameters. spec/options.txt lists them.
#pragma once

#include "spec/generated/options.h"

namespace peerscope {

// The values of pml_monitoring_enable and pml_monitoring_enable_output that have a meaning.
enum Enable : int { off = 0, together = 1, apart = 2 };
enum Output : int { no_output = 0, to_stdout = 1, to_stderr = 2, to_files = 3 };

// Open MPI owns the strings, and frees them when MPI ends.
extern Parameters parameters;

void register_parameters();

// Whether a file, a variable or the command line sets pml_monitoring_NAME.
bool is_given(const char* name);

// Nanoseconds between snapshots; 0 for no snapshots and no collector.
std::int64_t snapshot_interval();

// Names each value that makes no sense, and what happens instead.
void report_bad_parameters();

inline bool is_set(const char* parameter) { return parameter != nullptr && parameter[0] != '\0'; }

}  // namespace peerscope
