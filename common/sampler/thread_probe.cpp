#include "common/sampler/thread_probe.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdio>
#include <cstring>

namespace peerscope {
namespace {

// clang-format off
// Their first argument is a descriptor.
constexpr std::array calls_on_descriptor{
    SYS_read, SYS_write, SYS_pread64, SYS_pwrite64, SYS_readv, SYS_writev, SYS_preadv, SYS_pwritev,
    SYS_preadv2, SYS_pwritev2, SYS_sendfile, SYS_copy_file_range, SYS_lseek, SYS_fstat, SYS_fcntl,
    SYS_flock, SYS_ioctl};
constexpr std::array calls_on_files{
    SYS_openat, SYS_close, SYS_fsync, SYS_fdatasync, SYS_sync, SYS_syncfs, SYS_sync_file_range,
    SYS_msync, SYS_truncate, SYS_ftruncate, SYS_fallocate, SYS_fadvise64, SYS_newfstatat, SYS_statx,
    SYS_statfs, SYS_faccessat, SYS_getdents64, SYS_readlinkat, SYS_unlinkat, SYS_mkdirat,
    SYS_renameat2, SYS_io_submit, SYS_io_getevents,
#if defined(__x86_64__)
    SYS_open, SYS_creat, SYS_stat, SYS_lstat, SYS_access, SYS_readlink, SYS_unlink, SYS_mkdir,
    SYS_rmdir, SYS_rename, SYS_renameat,
#endif
};
// clang-format on
constexpr long page_fault = -1;  // blocked outside any system call

template <std::size_t Size>
bool is_among(const std::array<int, Size>& calls, long call) {
    return std::find(calls.begin(), calls.end(), call) != calls.end();
}

// The file's server is not asked, since it may be what the thread waits for.
bool is_file(ProcNumbers thread, long descriptor) {
    std::array<char, 64> path{};
    static_cast<void>(std::snprintf(path.data(), path.size(), "/proc/%d/task/%d/fd/%ld",
                                    thread.process, thread.thread, descriptor));
    struct statx status {};
    return syscall(SYS_statx, AT_FDCWD, path.data(), AT_STATX_DONT_SYNC, STATX_TYPE, &status) ==
               0 &&
           (S_ISREG(status.stx_mode) || S_ISDIR(status.stx_mode) || S_ISBLK(status.stx_mode));
}

bool is_nap(long call, long first, long second) {
#if defined(__x86_64__)
    if ((call == SYS_select && first == 0) || (call == SYS_poll && second == 0)) return true;
#endif
    return call == SYS_nanosleep || call == SYS_clock_nanosleep ||
           (call == SYS_pselect6 && first == 0) || (call == SYS_ppoll && second == 0);
}

// The kernel's numbering of a thread's clocks, of which libc offers only the last.
enum class Clock : unsigned { ticks, user_ticks, exact };

Nanoseconds read_thread_clock(int id, Clock clock) {
    constexpr unsigned of_a_thread = 4;
    const unsigned number =
        ~static_cast<unsigned>(id) << 3U | of_a_thread | static_cast<unsigned>(clock);
    timespec time{};
    if (clock_gettime(static_cast<clockid_t>(number), &time) != 0) return hidden;
    return Nanoseconds{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

}  // namespace

bool take_own_descriptors() {
    constexpr long close_range_call = 436;  // on every architecture, since Linux 5.9
    constexpr unsigned unsharing = 2;
    if (syscall(close_range_call, 0U, ~0U, unsharing) == 0) return true;
    const std::int64_t room = KernelFile("/proc/self/status").number_after("\nFDSize:");
    if (room < 0 || unshare(CLONE_FILES) != 0) return false;
    // Twice, since the table may have grown meanwhile. A copy would keep a pipe from ending.
    for (std::int64_t file = 0; file < 2 * room; ++file) syscall(SYS_close, file);
    return true;
}

void ask_for_short_slices() {
    struct Attributes {
        std::uint32_t size, policy;
        std::uint64_t flags;
        std::int32_t nice;
        std::uint32_t priority;
        std::uint64_t runtime, deadline, period;
    } attributes{};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
    if (attributes.policy == SCHED_OTHER) attributes.runtime = 100'000;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

std::uint32_t dumpable_flag() { return prctl(PR_GET_DUMPABLE) == 1 ? 1 : 0; }

ThreadFile::ThreadFile(ProcNumbers thread, const char* name, OwnUse& own) : own_(own) {
    if (thread.process == 0) return;
    std::array<char, 64> path{};
    static_cast<void>(std::snprintf(path.data(), path.size(), "/proc/%d/task/%d/%s", thread.process,
                                    thread.thread, name));
    // Above the standard streams, to which libc may write from any thread.
    const long first = syscall(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC);
    if (first < 0) return;
    file_ = static_cast<int>(syscall(SYS_fcntl, first, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    syscall(SYS_close, first);
}

ThreadFile::~ThreadFile() {
    if (file_ >= 0) syscall(SYS_close, file_);
}

KernelFile ThreadFile::read() const {
    KernelFile text(file_);
    if (file_ >= 0) {
        ++own_.reads;
        own_.bytes_read += static_cast<std::int64_t>(std::strlen(text.text()));
    }
    return text;
}

Doing doing_in(const KernelFile& file, ProcNumbers thread) {
    if (starts_with(file.text(), "running")) return Doing::running;
    char* rest = nullptr;
    const long number = std::strtol(file.text(), &rest, 10);
    if (rest == file.text()) return Doing::unknown;
    const auto first = static_cast<long>(std::strtoul(rest, &rest, 16));
    if (is_nap(number, first, static_cast<long>(std::strtoul(rest, nullptr, 16)))) {
        return Doing::napping;
    }
    const bool on_file = number == page_fault || is_among(calls_on_files, number) ||
                         (is_among(calls_on_descriptor, number) && is_file(thread, first));
    return on_file ? Doing::on_file : Doing::asleep;
}

ThreadProbe::ThreadProbe(ProcNumbers thread, int id, OwnUse& own)
    : thread_(thread),
      id_(id),
      call_(thread, "syscall", own),
      scheduling_(thread, "schedstat", own),
      stat_(thread, "stat", own),
      io_(thread, "io", own) {}

Nanoseconds ThreadProbe::ran() const { return read_thread_clock(id_, Clock::exact); }

Ticks ThreadProbe::ticks() const {
    // In this order, a tick between the two readings passes for no time in the kernel.
    const Nanoseconds all = read_thread_clock(id_, Clock::ticks);
    return {all, std::max<Nanoseconds>(all - read_thread_clock(id_, Clock::user_ticks), 0)};
}

ThreadTotals ThreadProbe::totals() const {
    const ProcessStat stat(stat_.read());
    const KernelFile io = io_.read();
    return {ran(),
            scheduling_in(scheduling_.read()).queued,
            ticks(),
            io.number_after("syscr:") + io.number_after("syscw:"),
            io.number_after("rchar:") + io.number_after("wchar:"),
            stat.faults,
            stat.processor};
}

}  // namespace peerscope
