#include "common/base/kernel_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <cerrno>

namespace peerscope {

KernelFile::KernelFile(const char* path) {
    const int error = errno;
    int cancelling = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file >= 0) {
        if (read(file, bytes_.data(), bytes_.size() - 1) < 0) bytes_[0] = '\0';
        close(file);
    }
    pthread_setcancelstate(cancelling, &cancelling);
    errno = error;
}

std::int64_t KernelFile::number_after(const char* key) const {
    const char* found = std::strstr(text(), key);
    return found == nullptr ? hidden : numbers_in<1>(found + std::strlen(key))[0];
}

Scheduling scheduling_in(const KernelFile& schedstat) {
    const auto [ran, queued, turns] = numbers_in<3>(schedstat.text());
    // A kernel that keeps no such account shows zeros.
    return turns > 0 ? Scheduling{ran, queued} : Scheduling{hidden, hidden};
}

void for_each_entry(const char* folder, bool (*visit)(const char* name, void* state), void* state) {
    DIR* entries = opendir(folder);
    if (entries == nullptr) return;
    while (const dirent* entry = readdir(entries)) {
        if (entry->d_name[0] != '.' && !visit(entry->d_name, state)) break;
    }
    closedir(entries);
}

}  // namespace peerscope
