// A mutex for std::lock_guard. std::mutex would pull in the C++ runtime to report errors.
#pragma once

#include <pthread.h>

#include <mutex>

#include "common/base/ending.h"

namespace peerscope {

class Mutex {
public:
    void lock() { is_ending() ? lock_while_ending(mutex_) : void(pthread_mutex_lock(&mutex_)); }
    void unlock() {
        pthread_mutex_unlock(&mutex_);
        if (is_ending()) unlocked_while_ending();
    }

private:
    // This kind does not block its holder, who may be back by way of a signal handler that calls
    // MPI_Finalize.
    pthread_mutex_t mutex_ = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
};

using Lock = std::lock_guard<Mutex>;

}  // namespace peerscope
