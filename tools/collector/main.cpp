// peerscope-collector JOB-FOLDER NANOSECONDS, with the listening socket as standard input.
// A rank starts it: see common/collector/collector_link.h.
#include <dirent.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/base/output.h"
#include "common/collector/collector.h"
#include "common/collector/spool_writer.h"
#include "common/collector/unrecorded.h"
#include "common/format/run_folder.h"

namespace {

// The rank's pipes, sockets and locked files must close when the rank ends.
void close_inherited_files() {
    DIR* folder = opendir("/proc/self/fd");
    if (folder == nullptr) return;
    while (const dirent* entry = readdir(folder)) {
        const auto file = static_cast<int>(std::strtol(entry->d_name, nullptr, 10));
        if (file > STDERR_FILENO && file != dirfd(folder)) close(file);
    }
    closedir(folder);
}

// The rank is probably bound to one core, which is the last one that we should take.
void use_any_core() {
    cpu_set_t cores;
    std::memset(&cores, 0xff, sizeof cores);
    sched_setaffinity(0, sizeof cores, &cores);
}

void set_limits() {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    rlimit files{};
    getrlimit(RLIMIT_NOFILE, &files);
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

peerscope::Text stacks_program(const char* own_path) {
    const char* slash = std::strrchr(own_path, '/');
    peerscope::Text path;
    if (slash != nullptr) path.append(own_path, static_cast<std::size_t>(slash + 1 - own_path));
    return std::move(path.append("peerscope-stacks"));
}

}  // namespace

int main(int count, char** arguments) {
    if (const char* note = std::getenv(peerscope::unrecorded_variable)) {
        close_inherited_files();
        close(STDIN_FILENO);
        peerscope::leave_note_and_exit(note);
    }
    const peerscope::Nanoseconds interval =
        count == 3 ? std::strtoll(arguments[2], nullptr, 10) : 0;
    if (interval <= 0) {
        peerscope::say("monitored jobs start this program themselves. See: peerscope run --help");
        return 2;
    }
    close_inherited_files();
    use_any_core();
    set_limits();
    const peerscope::Text stacks = stacks_program(arguments[0]);
    if (const char* job_file = std::getenv(peerscope::SpoolWriter::variable)) {
        peerscope::collect_for_spool(STDIN_FILENO, job_file, interval, stacks.c_str());
    }
    using peerscope::Life;
    peerscope::collect(
        STDIN_FILENO, arguments[1], interval,
        peerscope::container_mark().empty() ? Life::its_own : Life::as_long_as_a_rank,
        stacks.c_str());
}
