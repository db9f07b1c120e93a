// Open MPI's parameter files, read without Open MPI: the shim needs its settings before MPI_Init,
// and in processes that have not loaded libmpi yet. docs/recording.md has the rules.
//
// Reading is silent, keeps errno, and opens only regular files: a pipe's text is Open MPI's to
// take.
#pragma once

#include "common/base/text.h"

namespace peerscope {

// Those of an Open MPI installation. OPAL_SYSCONFDIR and OPAL_PKGDATADIR outrank them.
struct OpenMpiFolders {
    const char* sysconfdir;
    const char* pkgdatadir;
};

struct FileSetting {
    Text name;
    Text value;
    Text file;
    bool outranks_environment;
};

// The settings whose names start with `prefix`, in all files that the environment makes Open MPI
// read. Of two with one name, the later wins. They live for ever.
Vector<const FileSetting*> read_mca_files(const OpenMpiFolders& folders, const char* prefix);

}  // namespace peerscope
