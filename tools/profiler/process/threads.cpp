#include "tools/profiler/process/threads.h"

#include <csignal>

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
            {}};
}

Thread no_record = inside_a_call();

Mutex mutex;
Thread* newest = nullptr;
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
    static_cast<Thread*>(record)->in_use = false;
    static_cast<Thread*>(record)->current.inside = false;
    static_cast<Thread*>(record)->frame = nullptr;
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

Thread* own_thread() {
    if (this_thread != &no_record) return this_thread;
    const Lock lock(mutex);
    Thread* thread = newest;
    while (thread != nullptr && thread->in_use) thread = thread->next;
    if (thread == nullptr) thread = new_record();
    if (thread == nullptr) return nullptr;
    thread->in_use = true;
    pthread_setspecific(end_of_thread, thread);
    this_thread = thread;
    return thread;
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
    // The thread inherits this mask.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    const int error = pthread_create(&thread, nullptr, run, argument);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (error == 0) pthread_detach(thread);
    return error;
}

}  // namespace peerscope::shim
