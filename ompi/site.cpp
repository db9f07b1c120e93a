#include "ompi/site.h"

#include <fnmatch.h>

#include "common/format/frame.h"
#include "common/format/spool.h"
#include "ompi/modex.h"
#include "ompi/parameters.h"

namespace peerscope {
namespace {

constexpr const char* key = "peerscope.spool";

// Never destroyed, like the ledger. With MPI sessions it serves again.
Text* own_name = nullptr;

// A pattern with a slash is for the whole path, and any other for its last part.
bool is_excluded(const char* path) {
    const char* slash = std::strrchr(path, '/');
    const char* base_name = slash == nullptr ? path : slash + 1;
    constexpr const char* separators = ",; \t\r\"'";
    for (const char* next = parameters.spool_exclude; *next != '\0';) {
        const std::size_t length = std::strcspn(next, separators);
        Text pattern;
        pattern.append(next, length);
        const bool whole = std::strchr(pattern.c_str(), '/') != nullptr;
        if (length > 0 && fnmatch(pattern.c_str(), whole ? path : base_name, 0) == 0) return true;
        next += length + std::strspn(next + length, separators);
    }
    return false;
}

// By the executable, by the name that it was called by, or by Python's script.
bool is_program_excluded() {
    if (!is_set(parameters.spool_exclude)) return false;
    const Text executable = executable_path();
    if (!executable.empty() && is_excluded(executable.c_str())) return true;
    const bool is_python = std::strstr(executable.c_str(), "/python") != nullptr;
    Text facts;
    add_command_line(facts);
    for (const char* fact = facts.c_str(); *fact != '\0'; fact += std::strlen(fact) + 1) {
        if (is_excluded(std::strchr(fact, '=') + 1)) return true;
        if (!is_python) break;
    }
    return false;
}

}  // namespace

bool goes_to_spool() {
    const bool opted_out = parameters.enable == off && is_given("enable");
    return is_set(parameters.spool) && parameters.spool[0] == '/' && !opted_out &&
           !is_set(parameters.run_folder) && snapshot_interval() != 0 && !is_program_excluded();
}

void propose_spool_name() {
    // Only some ranks would get the name, and the job would fall apart into two.
    if (ompi_proc_local()->super.proc_name.vpid != 0 || !exchange_reaches_all()) return;
    if (own_name == nullptr) own_name = create<Text>(new_spool_name());
    if (own_name != nullptr && !own_name->empty() && ompi_proc_world_size() > 1) {
        publish(key, own_name->c_str());
    }
}

Text spool_job_file() {
    Text name = own_name != nullptr ? Text(own_name->c_str()) : published_by_rank_0(key);
    if (name.empty()) name = derived_spool_name();
    if (name.empty()) return name;
    return std::move(Text().format("%s/%s", parameters.spool, name.c_str()));
}

}  // namespace peerscope
