// A job's files in the site's spool, which all users write to. docs/spool-format.md is the
// specification. Other users may have put anything there under any name that they can guess.
#pragma once

#include <sys/types.h>

#include "common/format/own_list.h"

namespace peerscope {

// YYYY/MM/DD/BATCH.LAUNCH.SECRET.run, with a random LAUNCH and SECRET. Empty without randomness.
Text new_spool_name();

// The same for ranks that cannot be told a name: each works out LAUNCH from its launcher's
// variables, and draws a SECRET of its own.
Text derived_spool_name();

// The LAUNCH in a job file's path, which is no secret.
Text launch_in(const char* job_file);

// Of an empty file that says why a job was not recorded.
Text note_path(const char* spool, const char* reason);

// One node's files. Any call may block for ever.
class SpoolFiles {
public:
    explicit SpoolFiles(const char* job_file) : job_file_(job_file) {}
    SpoolFiles(const SpoolFiles&) = delete;
    SpoolFiles& operator=(const SpoolFiles&) = delete;
    ~SpoolFiles() { close_part(); }

    // Writes the node's latest snapshots into its part, beside those that they replace: a kill
    // at any moment leaves one file with one whole set, and no folder is touched after the first.
    bool write_part(const Text& frames);

    // Appends the node's final snapshots to the job's file, and removes the part.
    void finish(const Text& frames, bool has_other_nodes);

    void close_part();

private:
    bool create_part();
    void remove_part();
    [[nodiscard]] bool append_to_job_file(const Text& frames, bool has_other_nodes);

    Text job_file_;
    OwnList own_list_;
    Text part_path_;
    int part_ = -1;
    // Where the latest whole set of snapshots lies in the part.
    std::size_t begin_ = 0;
    std::size_t end_ = 0;
};

}  // namespace peerscope
