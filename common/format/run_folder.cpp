#include "common/format/run_folder.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cinttypes>
#include <climits>

#include "common/base/hash.h"
#include "common/base/kernel_file.h"
#include "common/base/output.h"

namespace peerscope {
namespace {

// Each of these is the same for all ranks of a job, or set for none. Together they differ between
// launches: the first is a random number under Open MPI 4.1, and the second tells a spawned job
// from its parent.
constexpr std::array identity_variables{"OMPI_MCA_orte_precondition_transports", "PMIX_NAMESPACE"};

}  // namespace

bool was_launched_by_srun() {
    const char* name = std::getenv("PMIX_NAMESPACE");
    return name != nullptr ? starts_with(name, "slurm.") : std::getenv("SLURM_STEP_ID") != nullptr;
}

std::uint64_t launch_identity() {
    std::uint64_t identity = 0;
    for (const char* variable : identity_variables) {
        if (const char* value = std::getenv(variable)) identity = hash_text(value, identity);
    }
    // The steps of a requeued job have the names that they had before. mpirun's names differ, and
    // it need not hand this variable to other hosts.
    const char* restarts = std::getenv("SLURM_RESTART_COUNT");
    if (identity != 0 && restarts != nullptr && was_launched_by_srun()) {
        identity = hash_text(restarts, identity);
    }
    if (identity != 0) return identity;
    // Nobody launched this process, so it is a job of its own. Containers repeat its number.
    const ProcessStat own(KernelFile("/proc/self/stat"));
    return hash_text(host_name().append(container_mark().c_str()).c_str(),
                     hash_word(own.started, getpid()));
}

Text host_name() {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), name.size() - 1);
    return Text(name.data());
}

Text container_mark() {
    constexpr ino_t of_the_whole_machine = 0xeffffffc;  // the kernel's PROC_PID_INIT_INO
    struct stat space {};
    Text mark;
    if (stat("/proc/self/ns/pid", &space) == 0 && space.st_ino != of_the_whole_machine) {
        mark.format("+%jx", std::uintmax_t{space.st_ino});
    }
    return mark;
}

Text collectors_suffix(const char* suffix) {
    Text text = container_mark();
    return std::move(text.append(text.empty() ? "" : ".").append(suffix));
}

bool was_launched() {
    return std::any_of(identity_variables.begin(), identity_variables.end(),
                       [](const char* variable) { return std::getenv(variable) != nullptr; });
}

Text job_folder_in(const char* run_folder) {
    Text path;
    std::array<char, PATH_MAX> here{};
    if (run_folder[0] != '/' && getcwd(here.data(), here.size()) != nullptr) {
        path.append(here.data()).append("/");
    }
    path.format("%s/job-%016" PRIx64, run_folder, launch_identity());
    return path;
}

Text node_path(const char* job_folder, const char* host, const char* suffix) {
    Text node(host);
    std::replace(node.data(), node.data() + node.size(), '/', '_');
    Text path;
    path.format("%s/node-%s.%s", job_folder, node.c_str(), suffix);
    return path;
}

int append_to_node_file(const char* job_folder, const Text& frames) {
    if (frames.empty()) return ENOMEM;
    const Text path = node_path(job_folder, host_name().c_str(), "snap");
    const int error = append_file(path.c_str(), frames);
    if (error != ENOENT) return error;
    if (const int folder_error = make_folders(job_folder)) return folder_error;
    return append_file(path.c_str(), frames);
}

}  // namespace peerscope
