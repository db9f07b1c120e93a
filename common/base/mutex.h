// A mutex for std::lock_guard. std::mutex would pull in the C++ runtime to report errors.
#pragma once

#include <pthread.h>

#include <mutex>

namespace peerscope {

class Mutex {
public:
    void lock() { pthread_mutex_lock(&mutex_); }
    void unlock() { pthread_mutex_unlock(&mutex_); }

private:
    pthread_mutex_t mutex_ = PTHREAD_MUTEX_INITIALIZER;
};

using Lock = std::lock_guard<Mutex>;

}  // namespace peerscope
