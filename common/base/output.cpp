#include "common/base/output.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <csignal>
#include <ctime>

#include "common/base/hash.h"
#include "common/base/helper.h"

namespace peerscope {
namespace {

// Passing `ulimit -f` raises SIGXFSZ and writing to a closed pipe raises SIGPIPE. Either would end
// the job, so they are held back during our writes and then dropped.
class WriteSignalsHeld {
public:
    WriteSignalsHeld() {
        sigset_t pending;
        sigpending(&pending);
        sigemptyset(&ours_);
        for (const int signal : {SIGXFSZ, SIGPIPE}) {
            if (sigismember(&pending, signal) == 0) sigaddset(&ours_, signal);
        }
        pthread_sigmask(SIG_BLOCK, &ours_, &before_);
    }
    WriteSignalsHeld(const WriteSignalsHeld&) = delete;
    WriteSignalsHeld& operator=(const WriteSignalsHeld&) = delete;
    ~WriteSignalsHeld() {
        const timespec no_wait{};
        while (sigtimedwait(&ours_, nullptr, &no_wait) > 0) {
        }
        pthread_sigmask(SIG_SETMASK, &before_, nullptr);
    }

private:
    sigset_t ours_{};
    sigset_t before_{};
};

int write_all(int file, const Text& bytes) {
    const WriteSignalsHeld held;
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t written = write(file, bytes.c_str() + done, bytes.size() - done);
        if (written < 0 && errno != EINTR) return errno;
        if (written > 0) done += static_cast<std::size_t>(written);
    }
    return 0;
}

int write_and_close(int file, const Text& bytes) {
    const int error = write_all(file, bytes);
    // Network file systems report a full disk only now.
    return close(file) != 0 && error == 0 ? errno : error;
}

int write_to(const char* path, int mode, const Text& bytes) {
    if (!bytes.whole()) return ENOMEM;
    int error = 0;
    with_descriptors([&] {
        // O_NONBLOCK, because opening a pipe that nobody reads would hang the job.
        const int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK | mode, 0666);
        error = file < 0 ? errno : write_and_close(file, bytes);
        struct stat status {};
        if (file >= 0 && error != 0 && mode == O_TRUNC && lstat(path, &status) == 0 &&
            S_ISREG(status.st_mode)) {
            unlink(path);
        }
    });
    return error;
}

}  // namespace

int append_file(const char* path, const Text& bytes) { return write_to(path, O_APPEND, bytes); }

int write_file(const char* path, const Text& bytes) { return write_to(path, O_TRUNC, bytes); }

bool make_empty_file(const char* path, mode_t mode) {
    return mknod(path, S_IFREG | mode, 0) == 0 || errno == EEXIST;
}

Text read_part(int file, off_t offset, std::size_t size) {
    Text bytes;
    std::array<char, 16384> buffer{};
    while (bytes.whole() && bytes.size() < size) {
        const ssize_t count =
            pread(file, buffer.data(), std::min(buffer.size(), size - bytes.size()),
                  offset + static_cast<off_t>(bytes.size()));
        if (count <= 0) return {};
        bytes.append(buffer.data(), static_cast<std::size_t>(count));
    }
    return bytes.whole() ? std::move(bytes) : Text();
}

int make_folders(const char* path) {
    if (mkdir(path, 0777) == 0 || errno == EEXIST) return 0;
    const char* slash = std::strrchr(path, '/');
    if (errno != ENOENT || slash == nullptr || slash == path) return errno;
    Text parent;
    parent.append(path, static_cast<std::size_t>(slash - path));
    if (const int error = make_folders(parent.c_str())) return error;
    return mkdir(path, 0777) == 0 || errno == EEXIST ? 0 : errno;
}

Text error_text(int error) {
    Text text;
    is_ending() ? text.format("error %d", error) : text.append(std::strerror(error));
    return text;
}

void say(const char* pattern, ...) {
    Text line("peerscope: ");
    std::va_list arguments;
    va_start(arguments, pattern);
    line.vformat(pattern, arguments).append("\n");
    va_end(arguments);
    write_all(STDERR_FILENO, line);
}

bool first_to_say(const char* meeting_folder, const char* topic) {
    if (meeting_folder == nullptr || meeting_folder[0] == '\0') return true;
    Text marker;
    marker.format("%s/peerscope-said-%016" PRIx64, meeting_folder, hash_text(topic));
    return mkdir(marker.c_str(), 0700) == 0 || errno != EEXIST;
}

}  // namespace peerscope
