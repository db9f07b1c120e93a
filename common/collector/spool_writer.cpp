#include "common/collector/spool_writer.h"

namespace peerscope {
namespace {

constexpr Nanoseconds second = 1'000'000'000;
// By then the node's ranks have come, and MPI_Init has usually ended.
constexpr Nanoseconds first_write = second / 5;

}  // namespace

SpoolWriter::SpoolWriter(const char* job_file, Nanoseconds interval)
    : interval_(interval), due_(began_ + std::min(first_write, interval)), files_(job_file) {}

bool SpoolWriter::start() {
    const auto run = [](void* self) -> void* { static_cast<SpoolWriter*>(self)->work(); };
    pthread_t thread{};
    return pthread_create(&thread, nullptr, run, this) == 0;
}

void SpoolWriter::add_last(const Text& frame, const RankInfo& origin, bool finished) {
    last_frames_.append(frame.c_str(), frame.size());
    absent_ranks_ = std::min(absent_ranks_, origin.ranks) - 1;
    all_finished_ = all_finished_ && finished;
    if (!finished) hurry();
}

void SpoolWriter::hurry() {
    // A node's ranks die within moments of each other, and need not cost a write each.
    const Nanoseconds now = monotonic_clock();
    const Nanoseconds soonest = std::max(now, hurried_ + second);
    if (soonest < due_) due_ = hurried_ = soonest;
}

void SpoolWriter::write(const Text& further_frames) {
    const Nanoseconds now = monotonic_clock();
    due_ = now + std::min(std::max(now - began_, second), interval_);
    Text frames;
    frames.append(last_frames_.c_str(), last_frames_.size());
    frames.append(further_frames.c_str(), further_frames.size());
    post(Task::part, std::move(frames));
}

void SpoolWriter::finish(const Text& further_frames) {
    if (last_frames_.empty() || !last_frames_.whole()) return;
    last_frames_.append(further_frames.c_str(), further_frames.size());
    post(all_finished_ ? Task::finish : Task::part, std::move(last_frames_));
}

// What the thread has not begun is outdated, and dropped.
void SpoolWriter::post(Task task, Text frames) {
    pthread_mutex_lock(&mutex_);
    task_ = task;
    frames_ = std::move(frames);
    if (busy_since_ == 0) busy_since_ = wall_clock();
    pthread_cond_broadcast(&changed_);
    pthread_mutex_unlock(&mutex_);
}

void SpoolWriter::wait(Nanoseconds patience) {
    pthread_mutex_lock(&mutex_);
    const Nanoseconds until = busy_since_ + patience;
    const timespec deadline{until / second, until % second};
    while (busy_since_ != 0 && pthread_cond_timedwait(&changed_, &mutex_, &deadline) == 0) {
    }
    pthread_mutex_unlock(&mutex_);
}

void SpoolWriter::work() {
    pthread_mutex_lock(&mutex_);
    while (true) {
        while (task_ == Task::none) {
            busy_since_ = 0;
            pthread_cond_broadcast(&changed_);
            pthread_cond_wait(&changed_, &mutex_);
        }
        const Task task = std::exchange(task_, Task::none);
        const Text frames = std::move(frames_);
        pthread_mutex_unlock(&mutex_);
        if (task == Task::finish) {
            files_.finish(frames, absent_ranks_ > 0);
        } else {
            files_.write_part(frames);
        }
        pthread_mutex_lock(&mutex_);
    }
}

}  // namespace peerscope
