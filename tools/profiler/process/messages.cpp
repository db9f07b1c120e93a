#include "tools/profiler/process/messages.h"

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "common/base/mutex.h"
#include "common/base/output.h"

namespace peerscope::shim {
namespace {

Mutex mutex;
Immortal<HashMap<std::uint64_t, const char*>> caveats;

void keep(const Text& sentence) {
    const Lock lock(mutex);
    const char** kept = caveats->find_or_add(hash_text(sentence.c_str()));
    if (kept != nullptr && *kept == nullptr) *kept = lasting_copy(sentence.c_str());
}

// The launcher's folder for this job on this node, which it removes afterwards.
const char* meeting_folder() {
    const char* folder = std::getenv("PMIX_SERVER_TMPDIR");
    return folder != nullptr && std::getenv("OMPI_COMM_WORLD_RANK") != nullptr ? folder : nullptr;
}

void print(const Text& sentence) {
    const char* job_name = std::getenv("PMIX_NAMESPACE");
    Text topic(job_name == nullptr ? "" : job_name);
    if (first_to_say(meeting_folder(), topic.append(sentence.c_str()).c_str())) {
        say("%s", sentence.c_str());
    }
}

}  // namespace

#define PEERSCOPE_FORMAT(sentence, pattern) \
    Text sentence;                          \
    std::va_list arguments;                 \
    va_start(arguments, pattern);           \
    (sentence).vformat(pattern, arguments); \
    va_end(arguments)

void add_caveat(const char* pattern, ...) {
    PEERSCOPE_FORMAT(sentence, pattern);
    keep(sentence);
}

void say_once(const char* pattern, ...) {
    PEERSCOPE_FORMAT(sentence, pattern);
    print(sentence);
}

void warn(const char* pattern, ...) {
    PEERSCOPE_FORMAT(sentence, pattern);
    keep(sentence);
    print(sentence);
}

void save_caveats(Record& record) {
    if (memory_ran_out) add_caveat("The profiler ran out of memory, so its numbers are too low.");
    const Lock lock(mutex);
    caveats->for_each([&](std::uint64_t, const char* sentence) {
        if (sentence != nullptr) record.add_fact("caveat", sentence);
    });
}

}  // namespace peerscope::shim
