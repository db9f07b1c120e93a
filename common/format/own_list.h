// A user's private list of their files in the spool, whose day folders no user can list. An entry
// is an empty file. docs/spool-format.md is the specification.
#pragma once

#include "common/base/text.h"

namespace peerscope {

// Any call may block for ever. A failure only keeps the user from finding the job.
class OwnList {
public:
    // These take SPOOL/YYYY/MM/DD/NAME.SUFFIX, always of one day.
    void add(const char* file);
    void remove(const char* file) const;

private:
    [[nodiscard]] Text entry_for(const char* file) const;

    Text folder_;  // that day's, once it has been found
};

// The SPOOL in such a path.
Text spool_of(const char* file);

}  // namespace peerscope
