#include "common/base/ending.h"

#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstring>

#include "common/base/clock.h"

namespace peerscope {
namespace {

constexpr Nanoseconds second = 1'000'000'000;
constexpr std::size_t megabyte = std::size_t{1} << 20U;

std::jmp_buf start_of_step;
std::array<pthread_mutex_t*, 8> held;
std::size_t held_count = 0;
Nanoseconds patience = second;  // for all steps together

std::size_t taken = 0;
std::size_t usable = 0;
char* last_block = nullptr;

// Only addresses are reserved, which no limit on memory counts.
bool reserve_addresses() {
    for (std::size_t size = 4096 * megabyte; ending_memory == nullptr && size >= megabyte;
         size /= 2) {
        void* start =
            mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (start == MAP_FAILED) continue;
        ending_memory_size = size;
        ending_memory = static_cast<char*>(start);
    }
    return ending_memory != nullptr;
}

}  // namespace

bool run_while_ending(void (*step)(void*), void* context) {
    const Nanoseconds began = monotonic_clock();
    for (pthread_t other{}; !ending_thread.compare_exchange_strong(other, pthread_self());
         other = {}) {
        if (is_ending() || monotonic_clock() - began > second) return false;
        sched_yield();
    }
    if (setjmp(start_of_step) != 0) {  // NOLINT(cert-err52-cpp): there are no exceptions
        while (held_count > 0) pthread_mutex_unlock(held[--held_count]);
        ending_thread = pthread_t{};
        return false;
    }
    step(context);
    ending_thread = pthread_t{};
    return true;
}

void leave_step() { std::longjmp(start_of_step, 1); }  // NOLINT(cert-err52-cpp)

void yield_to_holder() {
    const Nanoseconds began = monotonic_clock();
    sched_yield();
    if (is_ending() && (patience -= monotonic_clock() - began) <= 0) leave_step();
}

// With a deadline, a mutex says at once if this thread holds it.
void lock_while_ending(pthread_mutex_t& mutex) {
    const Nanoseconds began = wall_clock();
    const Nanoseconds until = began + std::max(patience, Nanoseconds{0});
    const timespec deadline{until / second, until % second};
    const bool has_it = held_count < held.size() && pthread_mutex_timedlock(&mutex, &deadline) == 0;
    patience -= wall_clock() - began;
    if (!has_it) leave_step();
    held[held_count++] = &mutex;
}

void unlocked_while_ending() { --held_count; }

void* reallocate_while_ending(void* block, std::size_t used, std::size_t size) {
    if (!reserve_addresses()) return nullptr;
    char* start = ending_memory;
    const std::size_t offset = block != nullptr && block == last_block ? last_block - start : taken;
    if (size > ending_memory_size - offset) return nullptr;
    const std::size_t end = offset + size;
    if (end > usable) {
        const std::size_t wanted = (end + megabyte - 1) / megabyte * megabyte;
        if (mprotect(start + usable, wanted - usable, PROT_READ | PROT_WRITE) != 0) return nullptr;
        usable = wanted;
    }
    taken = (end + alignof(std::max_align_t) - 1) & ~(alignof(std::max_align_t) - 1);
    last_block = start + offset;
    if (block != nullptr && block != last_block) std::memcpy(last_block, block, used);
    return last_block;
}

}  // namespace peerscope
