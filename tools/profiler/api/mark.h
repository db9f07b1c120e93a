/* The one function by which libpeerscope and the Python module reach the profiler. Applications
 * outlive installations, so these numbers never change. */
#pragma once

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    PEERSCOPE_PHASE_BEGIN = 1,
    PEERSCOPE_PHASE_END = 2,
    PEERSCOPE_COMMENT = 3,
    PEERSCOPE_CHECKPOINT_BEGIN = 4,
    PEERSCOPE_CHECKPOINT_END = 5,
    PEERSCOPE_RESTART_BEGIN = 6,
    PEERSCOPE_RESTART_END = 7
};

void peerscope_profiler_mark(int mark, const char* text, size_t length);

#ifdef __cplusplus
}
#endif
