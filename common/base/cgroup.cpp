#include "common/base/cgroup.h"

#include "common/base/hash.h"

namespace peerscope {
namespace {

// Calls visit(folder) for the process's group under a controller, and for each above it.
template <typename Visit>
void for_each_group(const char* controller, Visit visit) {
    const KernelFile groups("/proc/self/cgroup");
    Text folder("/sys/fs/cgroup");
    const char* line = nullptr;
    for (const char* around : {"::", ":,", ",:"}) {
        const Text key = std::move(Text().format("%c%s%c", around[0], controller, around[1]));
        if (line == nullptr) line = std::strstr(groups.text(), key.c_str());
    }
    if (line != nullptr) folder.format("/%s", controller);
    if (line == nullptr) line = std::strstr(groups.text(), "0::");
    const char* path = line == nullptr ? nullptr : std::strchr(line, '/');
    if (path == nullptr) return;
    for (auto length = static_cast<int>(std::strcspn(path, "\n")); length >= 0; --length) {
        if (path[length] == '/' || path[length] == '\n') {
            visit(Text().format("%s%.*s", folder.c_str(), length, path).c_str());
        }
    }
}

KernelFile file_in(const char* folder, const char* name) {
    return KernelFile(Text().format("%s/%s", folder, name));
}

}  // namespace

Quota processor_quota() {
    Quota tightest;
    for_each_group("cpu", [&](const char* folder) {
        auto [quota, period] = numbers_in<2>(file_in(folder, "cpu.max").text());
        if (quota < 0) quota = file_in(folder, "cpu.cfs_quota_us").number_after("");
        if (quota > 0 && period < 0) period = file_in(folder, "cpu.cfs_period_us").number_after("");
        if (quota <= 0 || period <= 0) return;
        const std::int64_t millicores = quota * 1000 / period;
        if (tightest.millicores < 0 || millicores <= tightest.millicores) {
            tightest = {millicores, hash_text(folder)};
        }
    });
    return tightest;
}

std::int64_t memory_limit() {
    constexpr std::int64_t unlimited = std::int64_t{1} << 60U;
    std::int64_t tightest = unlimited;
    for_each_group("memory", [&](const char* folder) {
        for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
            const std::int64_t limit = file_in(folder, name).number_after("");
            if (limit > 0) tightest = std::min(tightest, limit);
        }
    });
    return tightest < unlimited ? tightest : hidden;
}

Text allowed_processors() {
    Text list;
    for_each_group("cpuset", [&](const char* folder) {
        for (const char* name : {"cpuset.cpus.effective", "cpuset.effective_cpus"}) {
            if (!list.empty()) return;
            const KernelFile file = file_in(folder, name);
            list.append(file.text(), std::strcspn(file.text(), "\n"));
        }
    });
    return list;
}

}  // namespace peerscope
