// Work at exit() or MPI_Abort. A signal handler may have called those from inside malloc, or from
// inside one of our own critical sections, so such work must neither use the heap nor block.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cstddef>

namespace peerscope {

// Runs a step in which Vector, Text and create() take fresh pages from the kernel, and nothing is
// freed. If it needs a Mutex that this thread holds, or that another keeps for long, it is left at
// that point without destructors, and the result is false.
bool run_while_ending(void (*step)(void*), void* context);

template <typename Step>
bool run_while_ending(Step step) {
    return run_while_ending([](void* self) { (*static_cast<Step*>(self))(); }, &step);
}

inline std::atomic<pthread_t> ending_thread{};

// Whether the calling thread is in such a step.
inline bool is_ending() {
    const pthread_t thread = ending_thread.load(std::memory_order_relaxed);
    return thread != pthread_t{} && pthread_equal(thread, pthread_self()) != 0;
}

// In a loop that waits for another thread. It leaves such a step after a while.
void yield_to_holder();

// The rest is for such a step alone.

[[noreturn]] void leave_step();
void lock_while_ending(pthread_mutex_t& mutex);
void unlocked_while_ending();
void* reallocate_while_ending(void* block, std::size_t used, std::size_t size);

// A step's memory, which may outlive it.
inline std::atomic<char*> ending_memory{nullptr};
inline std::size_t ending_memory_size = 0;

inline bool is_ending_memory(const void* block) {
    const char* start = ending_memory.load(std::memory_order_acquire);
    return start != nullptr && block >= start && block < start + ending_memory_size;
}

}  // namespace peerscope
