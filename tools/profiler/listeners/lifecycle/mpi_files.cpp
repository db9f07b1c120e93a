#include "tools/profiler/listeners/lifecycle/mpi_files.h"

#include "common/base/immortal.h"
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

Mutex mutex;
Immortal<HashMap<MPI_File, MpiFile>> files;

void note_opened(const Call& call) {
    const Arguments given = call.arguments();
    const Text path = given.text();
    if (!is_checkpoint_file(path.c_str())) return;
    const Nanoseconds began = monotonic_clock() - TickRate().nanoseconds(now() - call.start);
    // A rank with nothing to write still takes part in the checkpoint.
    const bool for_writing =
        (given.integer(Role::access_mode) & (MPI_MODE_WRONLY | MPI_MODE_CREATE)) != 0;
    if (MpiFile* file = files->find_or_add(given.handle<MPI_File>(Role::new_file))) {
        *file = {began, checked(strdup(path.c_str())), for_writing};
    }
}

void follow_file(Call& call) {
    MPI_File handle = call.arguments().handle<MPI_File>(Role::file);
    call.proceed();
    if (!call.succeeded()) return;
    const Lock lock(mutex);
    if (call.routine == Routine::File_open) return note_opened(call);
    MpiFile* file = files->find(handle);
    if (file == nullptr) return;
    if (call.info().volume == Volume::sent) file->written = true;
    if (call.routine != Routine::File_close) return;
    checkpoint_file_closed(file->path, file->opened, file->written);
    std::free(file->path);
    files->erase(handle);
}

class MpiFiles final : public Listener {
public:
    [[nodiscard]] Handler handler_for(const RoutineInfo& routine) const override {
        return routine.family == Family::file ? follow_file : nullptr;
    }

    void save(Record& /*record*/) override {
        if (files->size() == 0) return;
        add_caveat("A checkpoint file was still open at the end, and is not timed.");
    }
};

}  // namespace

Listener* make_mpi_files() { return times_checkpoint_files() ? create<MpiFiles>() : nullptr; }

}  // namespace peerscope::shim
