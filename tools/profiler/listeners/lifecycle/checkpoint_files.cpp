#include "tools/profiler/listeners/lifecycle/checkpoint_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>

#include "tools/profiler/listeners/listeners.h"
#include "tools/profiler/listeners/marks.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {

struct OpenFile {
    std::atomic<bool> taken;
    std::atomic<int> descriptor_plus_one;  // 0 until the rest is filled in
    pid_t process;
    int flags;
    Nanoseconds opened;
    struct stat before;
    char* path;
};

namespace {

const char* patterns = nullptr;
const char* missed_function = nullptr;
std::array<OpenFile, 64> files;
std::atomic<int> open_count;

// Not in MPI_Init: a program may read its restart file before that.
[[gnu::constructor]] void start_if_asked() {
    patterns = text_of(Option::checkpoint_files);
    if (patterns != nullptr) missed_function = time_libc_files();
}

class ErrnoKept {
public:
    ErrnoKept() = default;
    ErrnoKept(const ErrnoKept&) = delete;
    ErrnoKept& operator=(const ErrnoKept&) = delete;
    ~ErrnoKept() { errno = value_; }

private:
    int value_ = errno;
};

// Whether the pattern matches the path's last part, or its last several. It allocates nothing,
// since open() may be called in a signal handler.
bool matches(const char* pattern, std::size_t length, const char* path) {
    std::array<char, PATH_MAX> copy{};
    if (length >= copy.size()) return false;
    std::memcpy(copy.data(), pattern, length);
    const char* glob = copy.data() + (starts_with(copy.data(), "./") ? 2 : 0);
    for (const char* tail = path; tail != nullptr;) {
        if (fnmatch(glob, tail, FNM_PATHNAME) == 0) return true;
        tail = std::strchr(tail, '/');
        if (tail != nullptr) ++tail;
    }
    return false;
}

bool matches_any(const char* path) {
    for (const char* pattern = patterns; *pattern != '\0';) {
        pattern += std::strspn(pattern, ", ");
        const std::size_t length = std::strcspn(pattern, ",");
        if (length > 0 && matches(pattern, length, path)) return true;
        pattern += length;
    }
    return false;
}

// Fortran opens files for reading and writing alike, so the file itself must tell.
bool was_written(const OpenFile& file) {
    if ((file.flags & O_ACCMODE) == O_RDONLY) return false;
    if ((file.flags & O_ACCMODE) == O_WRONLY || file.before.st_size == 0) return true;
    struct stat after {};
    return stat(file.path, &after) != 0 || after.st_size != file.before.st_size ||
           after.st_mtim.tv_sec != file.before.st_mtim.tv_sec ||
           after.st_mtim.tv_nsec != file.before.st_mtim.tv_nsec;
}

}  // namespace

bool times_checkpoint_files() { return patterns != nullptr; }

bool is_checkpoint_file(const char* path) {
    if (job().folder != nullptr && starts_with(path, job().folder)) return false;
    if (matches_any(path)) return true;
    std::array<char, PATH_MAX> absolute{};
    if (path[0] == '/' || getcwd(absolute.data(), absolute.size()) == nullptr) return false;
    if (starts_with(path, "./")) path += 2;
    const std::size_t used = std::strlen(absolute.data());
    if (used + 1 + std::strlen(path) >= absolute.size()) return false;
    absolute[used] = '/';
    std::memcpy(&absolute[used + 1], path, std::strlen(path));
    return matches_any(absolute.data());
}

void checkpoint_file_closed(const char* path, Nanoseconds opened, bool written) {
    if (is_marked_interval_open()) return;
    announce({written ? Event::checkpoint : Event::restart, opened, monotonic_clock(), path});
}

void note_open(int descriptor, const char* path, int flags, Nanoseconds began) {
    const ErrnoKept kept;
    struct stat status {};
    if (is_inside_mpi() || !is_checkpoint_file(path) || fstat(descriptor, &status) != 0 ||
        !S_ISREG(status.st_mode)) {
        return;
    }
    for (OpenFile& file : files) {
        if (file.taken.exchange(true)) continue;
        file.process = getpid();
        file.flags = flags;
        file.opened = began;
        file.before = status;
        file.path = checked(strdup(path));
        file.descriptor_plus_one = descriptor + 1;
        ++open_count;
        return;
    }
    add_caveat("More than %zu checkpoint files were open at once; the rest are not timed.",
               files.size());
}

OpenFile* note_closing(int descriptor) {
    if (open_count.load(std::memory_order_relaxed) == 0 || descriptor < 0) return nullptr;
    for (OpenFile& file : files) {
        // The child of a vfork shares this table, and closes what it has inherited.
        if (file.descriptor_plus_one != descriptor + 1 || file.process != getpid()) continue;
        file.descriptor_plus_one = 0;
        --open_count;
        return &file;
    }
    return nullptr;
}

void note_closed(OpenFile* file) {
    if (file == nullptr) return;
    const ErrnoKept kept;
    if (file->path != nullptr) checkpoint_file_closed(file->path, file->opened, was_written(*file));
    std::free(file->path);
    file->taken = false;
}

void note_unclosed_checkpoint_files() {
    if (missed_function != nullptr) {
        add_caveat(
            "Checkpoint files may be missing: the program has its own %s, or the system forbids "
            "redirecting it. Mark checkpoints with peerscope.h instead.",
            missed_function);
    }
    if (open_count > 0)
        add_caveat("A checkpoint file was still open at the end, and is not timed.");
}

}  // namespace peerscope::shim
