#include "common/format/own_list.h"

#include <fcntl.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cinttypes>

#include "common/base/kernel_file.h"
#include "common/base/output.h"

namespace peerscope {
namespace {

constexpr std::size_t day_length = sizeof "YYYY/MM/DD" - 1;

const char* day_in(const char* file) { return std::strrchr(file, '/') - day_length; }

bool is_own_folder(const Text& path) {
    struct stat status {};
    return lstat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
           status.st_uid == geteuid();
}

// All can see this folder's times. What changes lies a level down.
bool make_own_folder(const Text& path) {
    if (mkdir(path.c_str(), S_IRWXU) != 0) return errno == EEXIST && is_own_folder(path);
    mkdir(Text(path.c_str()).append("/days").c_str(), S_IRWXU);
    const std::array<timespec, 2> long_ago{};
    utimensat(AT_FDCWD, path.c_str(), long_ago.data(), 0);
    return true;
}

// UID, or UID.RANDOM if another user has taken that name. Empty if there can be none.
Text own_folder_in(const Text& users) {
    Text path;
    path.format("%s/%u", users.c_str(), geteuid());
    if (is_own_folder(path) || make_own_folder(path)) return path;

    const Text prefix = std::move(Text().format("%u.", geteuid()));
    int left = 100'000;  // whoever floods the folder must not hold up the snapshots
    bool is_found = false;
    for_each_entry(users, [&](const char* name) {
        path = std::move(Text().format("%s/%s", users.c_str(), name));
        is_found = starts_with(name, prefix.c_str()) && is_own_folder(path);
        return !is_found && --left > 0;
    });
    if (is_found) return path;
    std::uint64_t token = 0;
    if (getrandom(&token, sizeof token, GRND_NONBLOCK) != sizeof token) return {};
    path = std::move(Text().format("%s/%s%016" PRIx64, users.c_str(), prefix.c_str(), token));
    return make_own_folder(path) ? std::move(path) : Text();
}

}  // namespace

Text spool_of(const char* file) {
    return std::move(Text().append(file, static_cast<std::size_t>(day_in(file) - 1 - file)));
}

Text OwnList::entry_for(const char* file) const {
    const char* name = std::strrchr(file, '/');
    const auto length = static_cast<std::size_t>(std::strrchr(name, '.') - name);
    return std::move(Text(folder_.c_str()).append(name, length));
}

void OwnList::add(const char* file) {
    if (folder_.empty()) {
        folder_ = own_folder_in(spool_of(file).append("/users"));
        if (folder_.empty()) return;
        const char* day = day_in(file);
        folder_.format("/days/%.4s-%.2s-%.2s", day, day + sizeof "YYYY", day + sizeof "YYYY/MM");
    }
    const Text entry = entry_for(file);
    if (!make_empty_file(entry.c_str()) && make_folders(folder_.c_str()) == 0) {
        make_empty_file(entry.c_str());
    }
}

void OwnList::remove(const char* file) const {
    if (!folder_.empty()) unlink(entry_for(file).c_str());
}

}  // namespace peerscope
