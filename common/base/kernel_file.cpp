#include "common/base/kernel_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

namespace peerscope {

KernelFile::KernelFile(const char* path, const char* from) {
    const int error = errno;
    int cancelling = 0;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancelling);
    const int file = open(path, O_RDONLY | O_CLOEXEC);
    const auto read_at = [&](off_t offset) {
        const ssize_t size = file < 0 ? 0 : pread(file, bytes_.data(), bytes_.size() - 1, offset);
        bytes_[std::max<ssize_t>(size, 0)] = '\0';
        return size > 0;
    };
    // The pieces overlap, so that one of them has all of `from`.
    for (off_t offset = 0; read_at(offset); offset += static_cast<off_t>(bytes_.size() / 2)) {
        const char* found = std::strstr(text(), from);
        if (found == nullptr) continue;
        const bool is_cut = std::strlen(text()) + 1 == bytes_.size();
        if (is_cut && found != text()) read_at(offset + (found - text()));
        break;
    }
    if (file >= 0) close(file);
    pthread_setcancelstate(cancelling, &cancelling);
    errno = error;
}

std::int64_t KernelFile::number_after(const char* key) const {
    const char* found = std::strstr(text(), key);
    return found == nullptr ? hidden : numbers_in<1>(found + std::strlen(key))[0];
}

ProcessStat::ProcessStat(const KernelFile& stat) {
    // The name may hold anything, so the fields are counted from its end.
    const char* after_name = std::strrchr(stat.text(), ')');
    if (after_name == nullptr || std::strlen(after_name) < 4) return;
    const auto fields = numbers_in<19>(after_name + 3);
    state = after_name[2];
    user = fields[10];
    system = fields[11];
    started = fields[18];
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
