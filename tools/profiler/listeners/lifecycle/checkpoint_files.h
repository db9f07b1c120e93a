// Times the files that PEERSCOPE_CHECKPOINT_FILES names, from open to close. A file that was
// written is a checkpoint, and one that was only read is a restart.
#pragma once

#include "common/format/frame.h"

namespace peerscope::shim {

bool times_checkpoint_files();
bool is_checkpoint_file(const char* path);

// Announces the event, unless the application is marking one itself.
void checkpoint_file_closed(const char* path, Nanoseconds opened, bool written);

// Puts stand-ins in the place of libc's functions. Null, or the name of one for which that failed.
const char* time_libc_files();

// For the stand-ins. They keep errno, and take no lock unless a file matches.
void note_open(int descriptor, const char* path, int flags, Nanoseconds began);

struct OpenFile;

// Just before a descriptor is closed: null unless it is being timed. Pass it on after the close.
OpenFile* note_closing(int descriptor);
void note_closed(OpenFile* file);

// Adds the caveats about files that were not timed.
void note_unclosed_checkpoint_files();

}  // namespace peerscope::shim
