#include "tools/profiler/process/record.h"

#include "common/base/output.h"
#include "common/format/run_folder.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {

Record::Record() : frame_(SnapshotType::profiler, {job().rank, job().ranks, job().started}) {
    add_fact("node", host_name().c_str());
}

std::uint32_t Record::name(const char* text) {
    const std::uint64_t key = hash_text(text);
    if (const std::uint32_t* known = positions_.find(key)) return *known;
    const auto position = static_cast<std::uint32_t>(positions_.size());
    if (positions_.set(key, position)) names_.append(text, std::strlen(text) + 1);
    return position;
}

void Record::store() {
    frame_.add(Section::facts, facts_);
    frame_.add(Section::names, names_);
    const int error = append_to_node_file(job().folder, frame_.finish());
    static std::atomic<bool> reported;
    if (error == 0 || reported.exchange(true)) return;
    say_once("cannot write the profile to %s: %s. The job continues.", job().folder,
             error_text(error).c_str());
}

}  // namespace peerscope::shim
