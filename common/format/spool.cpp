#include "common/format/spool.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <ctime>

#include "common/base/output.h"
#include "common/format/run_folder.h"

namespace peerscope {
namespace {

constexpr std::size_t digits = 16;
constexpr std::size_t after_launch = digits + sizeof ".run";  // the secret, its dot and the suffix
constexpr int write_flags = O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;

template <typename Value>
bool randomise(Value& value) {
    return getrandom(&value, sizeof value, GRND_NONBLOCK) == sizeof value;
}

// 1234[5].server becomes 1234_5. False if the variable has no such number.
bool add_number(Text& name, const char* before, const char* variable) {
    constexpr std::size_t longest = 24;
    const char* value = std::getenv(variable);
    const std::size_t length = value == nullptr ? 0 : std::strspn(value, "0123456789[");
    if (length == 0 || length > longest) return false;
    name.append(before);
    for (const char* next = value; next != value + length; ++next) {
        name.append(*next == '[' ? "_" : next, 1);
    }
    return true;
}

void add_batch_job(Text& name) {
    if (add_number(name, "", "SLURM_JOB_ID")) {
        if (add_number(name, "+", "SLURM_ARRAY_JOB_ID"))
            add_number(name, "_", "SLURM_ARRAY_TASK_ID");
    } else if (add_number(name, "", "LSB_JOBID")) {
        const char* index = std::getenv("LSB_JOBINDEX");
        if (index != nullptr && !same_text(index, "0")) add_number(name, "_", "LSB_JOBINDEX");
    } else if (!add_number(name, "", "PBS_JOBID")) {
        name.append("none");
    }
}

Text today(char between) {
    constexpr int first_year = 1900;
    const std::time_t now = std::time(nullptr);
    std::tm day{};
    gmtime_r(&now, &day);
    return std::move(Text().format("%04d%c%02d%c%02d", day.tm_year + first_year, between,
                                   day.tm_mon + 1, between, day.tm_mday));
}

Text name_of(std::uint64_t launch, std::uint64_t secret) {
    Text name = today('/');
    name.append("/");
    add_batch_job(name);
    return std::move(name.format(".%016" PRIx64 ".%016" PRIx64 ".run", launch, secret));
}

bool write_whole(int file, const Text& bytes, std::size_t offset) {
    for (std::size_t done = 0; done < bytes.size();) {
        const ssize_t written = pwrite(file, bytes.c_str() + done, bytes.size() - done,
                                       static_cast<off_t>(offset + done));
        if (written <= 0) return false;
        done += static_cast<std::size_t>(written);
    }
    return true;
}

// NFS appends in order only under a lock, which a mount with `nolock` grants without asking the
// server. So each node keeps its part there.
bool is_on_nfs(int file) {
    struct statfs system {};
    return fstatfs(file, &system) == 0 && system.f_type == NFS_SUPER_MAGIC;
}

// Where Lustre is mounted without locks, it needs none.
bool has_turn(int file) {
    struct flock whole_file {};
    whole_file.l_type = F_WRLCK;
    return fcntl(file, F_SETLKW, &whole_file) == 0 || errno == ENOSYS;
}

}  // namespace

Text new_spool_name() {
    std::array<std::uint64_t, 2> numbers{};
    return randomise(numbers) ? name_of(numbers[0], numbers[1]) : Text();
}

Text derived_spool_name() {
    std::uint64_t secret = 0;
    return randomise(secret) ? name_of(launch_identity(), secret) : Text();
}

Text note_path(const char* spool, const char* reason) {
    std::uint64_t token = 0;
    randomise(token);
    return std::move(Text().format("%s/unrecorded/%s.%016" PRIx64 ".%s", spool, today('-').c_str(),
                                   token, reason));
}

Text launch_in(const char* job_file) {
    const std::size_t length = std::strlen(job_file);
    Text launch;
    if (length > digits + after_launch)
        launch.append(job_file + length - after_launch - digits, digits);
    return launch;
}

bool SpoolFiles::create_part() {
    std::uint64_t token = 0;
    if (job_file_.size() <= after_launch || !randomise(token)) return false;
    part_path_ = {};
    part_path_.append(job_file_.c_str(), job_file_.size() - after_launch);
    part_path_.format(".%016" PRIx64 ".part", token);
    part_ = part_path_.whole() ? open(part_path_.c_str(), write_flags | O_EXCL, 0600) : -1;
    return part_ >= 0;
}

void SpoolFiles::close_part() {
    if (part_ >= 0) close(std::exchange(part_, -1));
}

// Closed first, or NFS would keep it under another name.
void SpoolFiles::remove_part() {
    if (part_ < 0) return;
    close_part();
    unlink(part_path_.c_str());
    own_list_.remove(part_path_.c_str());
}

bool SpoolFiles::write_part(const Text& frames) {
    if (frames.empty() || !frames.whole() || (part_ < 0 && !create_part())) return false;
    const std::size_t offset = frames.size() <= begin_ ? 0 : end_;
    if (!write_whole(part_, frames, offset)) {
        const int error = errno;
        if (end_ == 0) remove_part();
        errno = error;
        return false;
    }
    if (end_ == 0) own_list_.add(part_path_.c_str());
    begin_ = offset;
    end_ = offset + frames.size();
    return true;
}

bool SpoolFiles::append_to_job_file(const Text& frames, bool has_other_nodes) {
    if (has_other_nodes && is_on_nfs(part_)) return false;
    const int file = open(job_file_.c_str(), write_flags | O_APPEND, 0600);
    if (file < 0) return false;
    struct stat status {};
    const bool ours = fstat(file, &status) == 0 && S_ISREG(status.st_mode) &&
                      status.st_uid == geteuid() && status.st_nlink == 1;
    // With O_APPEND, Linux ignores the offset.
    const bool written =
        ours && (!has_other_nodes || has_turn(file)) && write_whole(file, frames, 0);
    const bool stored = close(file) == 0 && written;
    if (stored) own_list_.add(job_file_.c_str());
    if (ours && !stored && !has_other_nodes && status.st_size == 0) unlink(job_file_.c_str());
    return stored;
}

void SpoolFiles::finish(const Text& frames, bool has_other_nodes) {
    // Thousands of nodes queue for the job's file, and the batch system may end this one's wait.
    const bool in_part = has_other_nodes && write_part(frames);
    if (append_to_job_file(frames, has_other_nodes)) return remove_part();
    if (in_part || write_part(frames)) return;
    const Text reason = std::move(Text().format("not-written-%d", errno));
    // A part without the final snapshots would make a finished job look killed.
    remove_part();
    make_empty_file(note_path(spool_of(job_file_.c_str()).c_str(), reason.c_str()).c_str());
}

}  // namespace peerscope
