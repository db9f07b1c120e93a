#include "tools/profiler/listeners/lifecycle/mpi_files.h"

#include "common/base/mutex.h"
#include "tools/profiler/listeners/lifecycle/checkpoint_files.h"
#include "tools/profiler/process/messages.h"

namespace peerscope::shim {
namespace {

struct MpiFile {
    Nanoseconds opened;
    char* path;
    bool written;
};

class MpiFiles final : public Listener {
public:
    [[nodiscard]] bool watches(Routine routine) const override {
        return info_of(routine).family == Family::file;
    }

    void after(Call& call) override {
        if (!call.succeeded()) return;
        const Lock lock(mutex_);
        if (call.routine() == Routine::File_open) return opened(call);
        MpiFile* file = files_.find(call.file());
        if (file == nullptr) return;
        if (call.info().volume == Volume::sent) file->written = true;
        if (call.routine() != Routine::File_close) return;
        checkpoint_file_closed(file->path, file->opened, file->written);
        std::free(file->path);
        files_.erase(call.file());
    }

    void save(Record& /*record*/) override {
        if (files_.size() > 0)
            add_caveat("A checkpoint file was still open at the end, and is not timed.");
    }

private:
    void opened(const Call& call) {
        const Text path = call.text();
        if (!is_checkpoint_file(path.c_str())) return;
        const Nanoseconds began = monotonic_clock() - TickRate().nanoseconds(now() - call.start());
        // A rank with nothing to write still takes part in the checkpoint.
        const bool for_writing =
            (call.integer(Role::access_mode) & (MPI_MODE_WRONLY | MPI_MODE_CREATE)) != 0;
        if (MpiFile* file = files_.find_or_add(call.new_file())) {
            *file = {began, checked(strdup(path.c_str())), for_writing};
        }
    }

    Mutex mutex_;
    HashMap<MPI_File, MpiFile> files_;
};

}  // namespace

Listener* make_mpi_files() { return times_checkpoint_files() ? create<MpiFiles>() : nullptr; }

}  // namespace peerscope::shim
