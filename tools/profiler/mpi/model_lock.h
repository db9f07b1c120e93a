// The lock of the MPI model, and of what listeners keep about its requests. It does nothing unless
// threads may call MPI at the same time, so it is no guard against Listener::save.
#pragma once

#include <sched.h>

#include "common/base/mutex.h"
#include "tools/profiler/intercept/library.h"

namespace peerscope::shim {

inline bool threads_call_mpi PEERSCOPE_HIDDEN = false;

class ModelLock {
public:
    PEERSCOPE_INLINE explicit ModelLock(bool is_needed = threads_call_mpi) : is_held_(is_needed) {
        if (PEERSCOPE_UNLIKELY(is_held_)) mutex_.lock();
    }
    ModelLock(const ModelLock&) = delete;
    ModelLock& operator=(const ModelLock&) = delete;
    PEERSCOPE_INLINE ~ModelLock() {
        if (PEERSCOPE_UNLIKELY(is_held_)) mutex_.unlock();
    }

    // For a holder that waits for something: lets the other threads and processes run.
    static void yield() {
        if (threads_call_mpi) mutex_.unlock();
        sched_yield();
        if (threads_call_mpi) mutex_.lock();
    }

private:
    const bool is_held_;
    static inline Mutex mutex_;
};

}  // namespace peerscope::shim
