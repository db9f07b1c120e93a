#include "ompi/thread.h"

#include "ompi/monitor.h"

namespace peerscope {

// Used: link-time optimisation does not see that assembly names it, and might rename it.
[[gnu::tls_model("initial-exec"), gnu::used]] __thread ThreadState this_thread;

namespace {

pthread_once_t exit_key_once = PTHREAD_ONCE_INIT;
pthread_key_t exit_key;
bool have_exit_key = false;

Mutex threads_mutex;  // taken before the ledger's
// Those that have a recorder, and will pass through on_thread_exit().
HashMap<ThreadState*, bool>* threads = nullptr;

void note_if_abandoned(const ThreadState& thread) {
    if (thread.context == 0 || thread.cause() == muted) return;
    ledger().add_caveat(
        "A collective or MPI-IO call never returned, as when a callback leaves it by longjmp or an "
        "exception. That thread's later set-up and MPI-IO messages name it as their cause. Their "
        "totals are exact.");
}

void enlist_thread() {
    const Lock lock(threads_mutex);
    if (threads == nullptr) threads = create<HashMap<ThreadState*, bool>>();
    if (threads != nullptr) threads->set(&this_thread, true);
}

void dismiss_thread() {
    const Lock lock(threads_mutex);
    note_if_abandoned(this_thread);
    if (threads != nullptr) threads->erase(&this_thread);
}

// The next new thread takes over the recorder, so memory follows the threads alive at one time.
void on_thread_exit(void* recorder) {
    dismiss_thread();
    this_thread = {{}, 0, 0, nullptr, this_thread.timer};
    ledger().return_recorder(static_cast<Recorder*>(recorder));
}

Recorder* own_recorder() {
    if (this_thread.recorder != nullptr) return this_thread.recorder;
    this_thread.recorder = ledger().borrow_recorder();
    pthread_once(&exit_key_once,
                 [] { have_exit_key = pthread_key_create(&exit_key, on_thread_exit) == 0; });
    if (this_thread.recorder != nullptr && have_exit_key &&
        pthread_setspecific(exit_key, this_thread.recorder) == 0) {
        enlist_thread();
    }
    return this_thread.recorder;
}

}  // namespace

void note_abandoned_calls() {
    const Lock lock(threads_mutex);
    if (threads == nullptr) return;
    threads->for_each(
        [](const ThreadState* thread, bool /*listed*/) { note_if_abandoned(*thread); });
}

Route* add_route(Account& account, const RouteKey& key, Subject subject) {
    Recorder* recorder = own_recorder();
    if (recorder == nullptr) return nullptr;
    // A recorder that was taken over may have the route already.
    Route* route = recorder->routes().find(key);
    if (route == nullptr) route = ledger().add_route(*recorder, account, key, subject);
    this_thread.routes = recorder->routes();
    return route;
}

}  // namespace peerscope
