#include "common/collector/open_files.h"

#include <unistd.h>

#include <cstring>

#include "common/base/hash.h"
#include "common/base/kernel_file.h"

namespace peerscope {
namespace {

// A rank may hold a socket for every peer.
constexpr int most_descriptors = 256;

bool is_ordinary(const char* path) {
    const auto prefixes = {"/dev/", "/proc/", "/sys/", "/memfd:"};
    return path[0] == '/' && (starts_with(path, "/dev/shm/") ||
                              std::none_of(prefixes.begin(), prefixes.end(), [&](const char* one) {
                                  return starts_with(path, one);
                              }));
}

// Not a standard stream, or one of the launcher's files.
bool is_applications(const char* number, const char* path) {
    const auto parts = {"/dev/shm/", "/ompi.", "/pmix", "/prte", "/spmix"};
    return (number[0] > '2' || number[1] != '\0') &&
           std::none_of(parts.begin(), parts.end(),
                        [&](const char* part) { return std::strstr(path, part) != nullptr; });
}

}  // namespace

OpenFiles::Found OpenFiles::look(int process) {
    Vector<Position> now;
    Found found;
    std::int64_t furthest = 0;
    int seen = 0;
    for_each_entry(Text().format("/proc/%d/fd", process), [&](const char* number) {
        std::array<char, 1024> path{};
        const Text link = std::move(Text().format("/proc/%d/fd/%s", process, number));
        if (readlink(link.c_str(), path.data(), path.size() - 1) > 0 && is_ordinary(path.data())) {
            const KernelFile info(Text().format("/proc/%d/fdinfo/%s", process, number));
            const Position position{hash_text(path.data()) + hash_text(number),
                                    info.number_after("pos:")};
            const Position* known =
                std::find_if(positions_.begin(), positions_.end(),
                             [&](auto one) { return one.file == position.file; });
            const std::int64_t moved =
                std::abs(position.bytes - (known == positions_.end() ? 0 : known->bytes));
            if (position.bytes >= 0 && now.push_back(position) && moved > furthest) {
                furthest = moved;
                found.moved = Text(path.data());
            }
            if (is_applications(number, path.data())) found.held = Text(path.data());
        }
        return ++seen < most_descriptors;
    });
    positions_ = std::move(now);
    return found;
}

}  // namespace peerscope
