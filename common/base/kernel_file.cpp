#include "common/base/kernel_file.h"

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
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

// By the system call, since a tool may stand in for libc's function and count it.
KernelFile::KernelFile(int file) {
    syscall(SYS_pread64, file, bytes_.data(), bytes_.size() - 1, 0);
}

std::int64_t KernelFile::number_after(const char* key) const {
    const char* found = std::strstr(text(), key);
    return found == nullptr ? hidden : numbers_in<1>(found + std::strlen(key))[0];
}

ProcessStat::ProcessStat(const KernelFile& stat) {
    // The name may hold anything, so the fields are counted from its end.
    const char* after_name = std::strrchr(stat.text(), ')');
    if (after_name == nullptr || std::strlen(after_name) < 4) return;
    const auto fields = numbers_in<36>(after_name + 3);
    state = after_name[2];
    user = fields[10];
    system = fields[11];
    started = fields[18];
    faults = fields[6];
    processor = fields[35];
}

Nanoseconds from_clock_ticks(std::int64_t ticks) {
    return ticks < 0 ? hidden : ticks * (1'000'000'000 / sysconf(_SC_CLK_TCK));
}

ProcNumbers own_proc_numbers() {
    std::array<char, 64> link{};
    if (readlink("/proc/thread-self", link.data(), link.size() - 1) <= 0) return {};
    const char* last = std::strrchr(link.data(), '/');
    return {static_cast<std::int32_t>(numbers_in<1>(link.data())[0]),
            static_cast<std::int32_t>(last == nullptr ? 0 : numbers_in<1>(last + 1)[0])};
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
