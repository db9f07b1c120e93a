#ifdef PEERSCOPE_HAS_OMPT

#include "tools/profiler/listeners/critical_path/openmp/callbacks.h"

#include "common/base/immortal.h"
#include "tools/profiler/listeners/critical_path/openmp/task.h"

namespace peerscope::shim::critical {
namespace {

struct Region {
    SyncPoint fork;
    SyncPoints barriers;
};

struct LockShard {
    Mutex mutex;
    HashMap<ompt_wait_id_t, SyncPoint*> locks;
};

Immortal<std::array<LockShard, 64>> lock_shards;
std::atomic<bool> saw_region{false};

// The runtime's own slot for an implicit task stays empty: libomp copies it to a place that it
// later expects to be empty.
PEERSCOPE_THREAD_LOCAL Task* implicit_task;
PEERSCOPE_THREAD_LOCAL Task* running_task;  // null: the implicit one
PEERSCOPE_THREAD_LOCAL Nanoseconds asked_for_lock;

// What each callback begins with. It is false if the event cannot be followed.
class Callback {
public:
    // `paused` is when the thread turned to OpenMP, if that shows only now.
    explicit Callback(Activity if_new = Activity::useful, Nanoseconds paused = 0)
        : clock_(is_reentered_ ? nullptr : own_clock(if_new)) {
        if (clock_ == nullptr) return;
        if (paused != 0) clock_->turn_to(Activity::in_openmp, paused);
        discount_if_due(*clock_, when_);
    }

    explicit operator bool() const { return clock_ != nullptr; }
    [[nodiscard]] Nanoseconds when() const { return when_; }
    [[nodiscard]] ThreadClock& clock() const { return *clock_; }

    void pause() const { clock_->turn_to(Activity::in_openmp, when_); }
    void resume() const { clock_->turn_to(Activity::useful, when_); }

    template <typename Points>
    void arrive(Points* points) const {
        if (points != nullptr) points->arrive(*clock_, when_);
    }

    template <typename Points>
    void leave(Points* points) const {
        if (points != nullptr) points->leave(*clock_, when_);
    }

private:
    bool is_reentered_ = Busy::already();
    Busy busy_;
    ThreadClock* clock_;
    Nanoseconds when_ = monotonic_clock();
};

Task* explicit_task(const ompt_data_t* data) {
    return data == nullptr ? nullptr : static_cast<Task*>(data->ptr);
}

Task* task_of(const ompt_data_t* data) {
    Task* task = explicit_task(data);
    return task != nullptr ? task : implicit_task;
}

void on_parallel_begin(ompt_data_t* /*task*/, const ompt_frame_t* /*frame*/, ompt_data_t* parallel,
                       unsigned /*threads*/, int /*flags*/, const void* /*code*/) {
    parallel->ptr = nullptr;
    const Callback callback;
    if (!callback) return;
    saw_region.store(true, std::memory_order_relaxed);
    count_parallel_regions(+1);
    callback.pause();
    auto* region = create<Region>();
    if (region == nullptr) return;
    region->barriers.add_new();
    region->barriers.add_new();
    callback.arrive(&region->fork);
    parallel->ptr = region;
}

void on_parallel_end(ompt_data_t* parallel, ompt_data_t* /*task*/, int /*flags*/,
                     const void* /*code*/) {
    const Callback callback;
    if (!callback) return;
    if (auto* region = static_cast<Region*>(std::exchange(parallel->ptr, nullptr))) {
        callback.leave(&region->barriers);
        destroy(region);
    }
    callback.resume();
    count_parallel_regions(-1);
}

// A worker learns of the end of its task only when it is next needed, so that end is no callback.
void on_implicit_task(ompt_scope_endpoint_t endpoint, ompt_data_t* parallel, ompt_data_t* /*task*/,
                      unsigned /*threads*/, unsigned /*index*/, int flags) {
    if (endpoint != ompt_scope_begin) {
        if (implicit_task != nullptr) destroy(std::exchange(implicit_task, implicit_task->outer));
        return;
    }
    Task* task = create<Task>();
    if (task == nullptr) return;
    task->outer = std::exchange(implicit_task, task);
    if ((flags & ompt_task_initial) != 0 || parallel == nullptr || parallel->ptr == nullptr) return;
    const Callback callback(Activity::in_openmp);
    if (!callback) return;
    auto* region = static_cast<Region*>(parallel->ptr);
    task->barriers.add(region->barriers.at(0));
    task->barriers.add(region->barriers.at(1));
    callback.leave(&region->fork);
    callback.resume();
}

void begin_waiting(const Callback& callback, Task& task) {
    task.is_waiting = true;
    callback.pause();
}

void end_waiting(const Callback& callback, Task& task) {
    task.is_waiting = false;
    callback.resume();
}

void on_sync_region(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint, ompt_data_t* parallel,
                    ompt_data_t* task_data, const void* /*code*/) {
    const bool begins = endpoint == ompt_scope_begin;
    // The barrier that ends a region has no region any more. on_parallel_end stands in for it.
    if (kind == ompt_sync_region_reduction || (!begins && parallel == nullptr)) return;
    Task* task = task_of(task_data);
    if (task == nullptr) return;
    const Callback callback;
    if (!callback) return;

    if (kind == ompt_sync_region_taskgroup) {
        if (begins) {
            task->groups.add_new();
            return;
        }
        callback.leave(task->groups.last());
        task->groups.drop_last();
    } else if (begins) {
        begin_waiting(callback, *task);
        if (kind != ompt_sync_region_taskwait) callback.arrive(task->next_barrier());
        return;
    } else if (kind == ompt_sync_region_taskwait) {
        callback.leave(&task->children);
        task->forget_variables();
    } else {
        callback.leave(task->next_barrier());
        ++task->barriers_passed;
        task->forget_variables();
    }
    end_waiting(callback, *task);
}

// A taskgroup's region spans its whole body, so only this tells when the waiting begins.
void on_sync_region_wait(ompt_sync_region_t kind, ompt_scope_endpoint_t endpoint,
                         ompt_data_t* /*parallel*/, ompt_data_t* task_data, const void* /*code*/) {
    if (kind != ompt_sync_region_taskgroup || endpoint != ompt_scope_begin) return;
    Task* task = task_of(task_data);
    const Callback callback;
    if (callback && task != nullptr) begin_waiting(callback, *task);
}

void on_task_create(ompt_data_t* parent_data, const ompt_frame_t* /*frame*/, ompt_data_t* data,
                    int flags, int /*has_dependences*/, const void* /*code*/) {
    Task* parent = task_of(parent_data);
    const Callback callback;
    if (!callback || parent == nullptr) return;
    running_task = explicit_task(parent_data);
    if ((flags & ompt_task_taskwait) != 0) return begin_waiting(callback, *parent);
    if ((flags & ompt_task_explicit) == 0) return;
    if ((flags & ompt_task_untied) != 0) note(Gap::unusual_tasks);
    Task* task = create<Task>();
    data->ptr = task;
    if (task == nullptr) return;
    parent->adopt(*task);
    callback.arrive(task->awaited.add_new());
}

// Comes right after on_task_create, except in a doacross loop.
void on_dependences(ompt_data_t* data, const ompt_dependence_t* dependences, int count) {
    for (int index = 0; index < count; ++index) {
        const ompt_dependence_type_t type = dependences[index].dependence_type;
        if (type == ompt_dependence_type_source || type == ompt_dependence_type_sink) {
            return note(Gap::unusual_tasks);
        }
        Task* parent = running_task != nullptr ? running_task : implicit_task;
        if (parent == nullptr || Busy::already()) return;
        Task* child = explicit_task(data);
        parent->add_dependence(child != nullptr ? *child : *parent, dependences[index].variable.ptr,
                               type != ompt_dependence_type_in);
    }
}

void go_on_with(const Callback& callback, Task& task) {
    callback.leave(&task.awaited);
    task.awaited.clear();
    end_waiting(callback, task);
}

void on_task_schedule(ompt_data_t* prior_data, ompt_task_status_t status, ompt_data_t* next_data) {
    if (status == ompt_task_early_fulfill || status == ompt_task_late_fulfill) {
        return note(Gap::unusual_tasks);
    }
    const Callback callback;
    if (!callback) return;
    if (status == ompt_taskwait_complete) {
        Task* task = running_task != nullptr ? running_task : implicit_task;
        if (task != nullptr) go_on_with(callback, *task);
        return;
    }
    callback.pause();
    Task* prior = explicit_task(prior_data);
    if (prior != nullptr && status != ompt_task_switch && status != ompt_task_yield) {
        callback.arrive(&prior->awaiting);
        prior_data->ptr = nullptr;
        destroy(prior);
    }
    running_task = explicit_task(next_data);
    Task* next = task_of(next_data);
    if (next != nullptr && !next->is_waiting) go_on_with(callback, *next);
}

LockShard& shard_of(ompt_wait_id_t lock) {
    return (*lock_shards)[hash_word(lock) % lock_shards->size()];
}

// Held, because the next owner may destroy the lock before its release has been reported.
SyncPoint* sync_point_of(ompt_wait_id_t id, bool is_new_owner) {
    LockShard& shard = shard_of(id);
    const Lock lock(shard.mutex);
    SyncPoint** point = shard.locks.find(id);
    if (point != nullptr) return hold(*point);
    if (!is_new_owner) return nullptr;
    if (shard.locks.size() < most_objects / lock_shards->size()) {
        point = shard.locks.find_or_add(id);
    }
    if (point != nullptr) return hold(*point = create<SyncPoint>());
    note(Gap::too_many_objects);
    return nullptr;
}

// The clock stops only in hindsight, because nothing follows a test of a lock that fails.
void on_mutex_acquire(ompt_mutex_t /*kind*/, unsigned /*hint*/, unsigned /*implementation*/,
                      ompt_wait_id_t /*lock*/, const void* /*code*/) {
    asked_for_lock = Callback().when();
}

void on_mutex_acquired(ompt_mutex_t /*kind*/, ompt_wait_id_t lock, const void* /*code*/) {
    const Nanoseconds asked = std::exchange(asked_for_lock, 0);
    const Callback callback(Activity::useful, asked);
    if (!callback) return;
    if (asked == 0) callback.pause();
    SyncPoint* point = sync_point_of(lock, true);
    if (point != nullptr) point->take_over(callback.clock(), callback.when());
    release(point);
    callback.resume();
}

void on_mutex_released(ompt_mutex_t /*kind*/, ompt_wait_id_t lock, const void* /*code*/) {
    const Callback callback;
    if (!callback) return;
    SyncPoint* point = sync_point_of(lock, false);
    callback.arrive(point);
    release(point);
}

void on_lock_destroy(ompt_mutex_t /*kind*/, ompt_wait_id_t id, const void* /*code*/) {
    LockShard& shard = shard_of(id);
    const Lock lock(shard.mutex);
    if (SyncPoint** point = shard.locks.find(id)) release(*point);
    shard.locks.erase(id);
}

}  // namespace

bool register_callbacks(ompt_set_callback_t set_callback) {
    const auto set = [set_callback](ompt_callbacks_t event, auto* callback) {
        return set_callback(event, reinterpret_cast<ompt_callback_t>(callback)) == ompt_set_always;
    };
    return set(ompt_callback_parallel_begin, on_parallel_begin) &&
           set(ompt_callback_parallel_end, on_parallel_end) &&
           set(ompt_callback_implicit_task, on_implicit_task) &&
           set(ompt_callback_sync_region, on_sync_region) &&
           set(ompt_callback_sync_region_wait, on_sync_region_wait) &&
           set(ompt_callback_task_create, on_task_create) &&
           set(ompt_callback_dependences, on_dependences) &&
           set(ompt_callback_task_schedule, on_task_schedule) &&
           set(ompt_callback_mutex_acquire, on_mutex_acquire) &&
           set(ompt_callback_mutex_acquired, on_mutex_acquired) &&
           set(ompt_callback_mutex_released, on_mutex_released) &&
           set(ompt_callback_lock_destroy, on_lock_destroy);
}

bool saw_parallel_region() { return saw_region; }

}  // namespace peerscope::shim::critical

#endif
