#include "tools/profiler/process/threads.h"

#include "common/base/helper.h"
#include "common/base/mutex.h"
#include "tools/profiler/process/shared.h"

namespace peerscope::shim {
namespace {

constexpr Thread inside_a_call() {
    return {{Routine{}, Language::c, true, 0, 0, 0, 0},
            {},
            {},
            0,
            0,
            {},
            {},
            {},
            {},
            {},
            {},
            0,
            false,
            {},
            {},
            {},
            {}};
}

Thread no_record = inside_a_call();

Mutex mutex;
Thread* newest = nullptr;
Thread* first_spare = nullptr;
Thread* first_knowing_a_size = nullptr;
PhaseId current = stopped_phase;
pthread_key_t end_of_thread;

bool switch_to_current(Thread& thread) {
    Vector<Tallies*>& by_phase = *thread.tallies_by_phase;
    if (by_phase.size() <= current && !by_phase.resize(current + 1)) return false;
    if (by_phase[current] == nullptr) by_phase[current] = create_tallies_of(thread, current);
    if (by_phase[current] == nullptr) return false;
    thread.tallies.store(by_phase[current], std::memory_order_release);
    return true;
}

void release(void* record) {
    const Lock lock(mutex);
    auto* thread = static_cast<Thread*>(record);
    thread->next_spare = std::exchange(first_spare, thread);
    thread->current.inside = false;
    thread->frame = nullptr;
    this_thread = &no_record;
}

Thread* new_record() {
    // Shared memory cannot be given back, so a record that was left unfinished is used next time.
    static Thread* unfinished = nullptr;
    if (unfinished == nullptr) unfinished = create_shared_thread();
    Thread* thread = unfinished;
    if (thread == nullptr) return nullptr;
    thread->number = newest == nullptr ? 0 : newest->number + 1;
    if (thread->tallies_by_phase == nullptr) thread->tallies_by_phase = create<Vector<Tallies*>>();
    if (thread->tallies_by_phase == nullptr || !switch_to_current(*thread)) return nullptr;
    unfinished = nullptr;
    if (newest == nullptr) pthread_key_create(&end_of_thread, release);
    has_several_threads = newest != nullptr;
    thread->sized_comm = no_comm;
    thread->next = newest;
    newest = thread;
    return thread;
}

}  // namespace

PEERSCOPE_THREAD_LOCAL Thread* this_thread = &no_record;

bool has_record() { return this_thread != &no_record; }

Thread* own_thread() {
    if (has_record()) return this_thread;
    const Lock lock(mutex);
    Thread* thread =
        first_spare != nullptr ? std::exchange(first_spare, first_spare->next_spare) : new_record();
    if (thread == nullptr) return nullptr;
    pthread_setspecific(end_of_thread, thread);
    this_thread = thread;
    return thread;
}

void learn_size(Thread& thread, std::uint64_t comm, int size) {
    const Lock lock(mutex);
    thread.comm_size = size;
    thread.sized_comm.store(comm, std::memory_order_relaxed);
    if (std::exchange(thread.knows_a_size, true)) return;
    thread.next_knowing_a_size = std::exchange(first_knowing_a_size, &thread);
}

void forget_sizes() {
    const Lock lock(mutex);
    for (Thread* each = std::exchange(first_knowing_a_size, nullptr); each != nullptr;
         each = each->next_knowing_a_size) {
        each->sized_comm = no_comm;
        each->knows_a_size = false;
    }
}

void switch_threads_to(PhaseId phase) {
    const Lock lock(mutex);
    current = phase;
    for (Thread* each = newest; each != nullptr; each = each->next) switch_to_current(*each);
}

void for_each_thread(void (*visit)(Thread&, void*), void* context) {
    const Lock lock(mutex);
    for (Thread* each = newest; each != nullptr; each = each->next) visit(*each, context);
}

int start_background_thread(void* (*run)(void*), void* argument) {
    const SignalsBlocked blocked;
    pthread_t thread{};
    const int error = pthread_create(&thread, nullptr, run, argument);
    if (error == 0) pthread_detach(thread);
    return error;
}

}  // namespace peerscope::shim
