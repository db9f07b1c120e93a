#include "common/format/mca_files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <string_view>

#include "common/base/memory.h"
#include "common/base/output.h"

namespace peerscope {
namespace {

using View = std::string_view;

constexpr View blanks = " \t\r\f\v";
constexpr View blanks_and_newline = " \t\r\f\v\n";
constexpr off_t largest_file = off_t{16} << 20U;

// Removes the first `size` characters, or all, and returns them. substr() needs the C++ runtime.
View take(View& text, std::size_t size) {
    const View taken(text.data(), std::min(size, text.size()));
    text.remove_prefix(taken.size());
    return taken;
}

View take_until(View& text, View stops) { return take(text, text.find_first_of(stops)); }
void skip(View& text, View these) { take(text, text.find_first_not_of(these)); }

bool take_if(View& text, View start) {
    View rest = text;
    if (take(rest, start.size()) != start) return false;
    text = rest;
    return true;
}

bool is_quote(char letter) { return letter == '"' || letter == '\''; }

View trimmed(View value) {
    skip(value, blanks);
    value = take(value, value.find_last_not_of(blanks) + 1);
    const bool quoted = value.size() > 1 && is_quote(value[0]) && value[0] == value.back();
    return quoted ? View(value.data() + 1, value.size() - 2) : value;
}

// Open MPI ignores what follows a number, so its users write comments there.
View without_comment(View value) {
    return take(value, std::min(value.find(" #"), value.find("\t#")));
}

// As on a command line.
View take_word(View& text) {
    skip(text, blanks);
    if (!text.empty() && is_quote(text[0])) {
        const std::size_t end = text.find(text[0], 1);
        if (end < text.find('\n')) return trimmed(take(text, end + 1));
    }
    return take_until(text, blanks_and_newline);
}

// Calls found(name, value) for each `name = value` and `--mca name value`.
template <typename Found>
void parse(View text, Found found) {
    take_if(text, "\xef\xbb\xbf");
    for (skip(text, blanks_and_newline); !text.empty(); skip(text, blanks_and_newline)) {
        if (take_if(text, "#") || take_if(text, "//")) {
            take_until(text, "\n");
        } else if (take_if(text, "/*")) {
            take(text, text.find("*/"));
            take(text, 2);
        } else {
            const View word = take_until(text, "= \t\r\f\v\n");
            skip(text, blanks);
            if (take_if(text, "=")) {
                found(word, trimmed(without_comment(take_until(text, "\n"))));
            } else if (word == "-mca" || word == "--mca") {
                const View name = take_word(text);
                found(name, take_word(text));
            } else if (word == "-x" || word == "--x") {
                take_until(text, "= \t\r\f\v\n");
                skip(text, blanks);
                if (take_if(text, "=")) take_word(text);
            }
        }
    }
}

Text text_from(View view) {
    Text text;
    text.append(view.data(), view.size());
    return text;
}

// By system calls, since the shim may stand in for libc's open() and close().
Text content_of(const char* path) {
    struct stat status {};
    if (stat(path, &status) != 0 || !S_ISREG(status.st_mode) || status.st_size > largest_file) {
        return {};
    }
    const auto file = static_cast<int>(syscall(SYS_openat, AT_FDCWD, path, O_RDONLY | O_CLOEXEC));
    if (file < 0) return {};
    Text content = read_part(file, 0, status.st_size);
    syscall(SYS_close, file);
    return content;
}

const char* variable(const char* name, const char* fallback) {
    const char* value = std::getenv(name);
    return value != nullptr ? value : fallback;
}

// With commas between them, the strongest first. 5.0's mpirun turns the user's and the site's file
// into variables, and says so.
Text parameter_files(const char* sysconfdir) {
    const char* named = variable("OMPI_MCA_mca_base_param_files",  //
                                 std::getenv("OMPI_MCA_mca_param_files"));
    if (named != nullptr) return Text(named);
    if (std::getenv("OPAL_SYS_PARAMS_GIVEN") != nullptr) return Text("none");
    Text files;
    const char* home = std::getenv("HOME");
    if (home != nullptr && std::getenv("OPAL_USER_PARAMS_GIVEN") == nullptr) {
        files.append(home).append("/.openmpi/mca-params.conf,");
    }
    files.append(sysconfdir).append("/openmpi-mca-params.conf");
    return files;
}

Text find_tune_file(View name, const char* pkgdatadir) {
    if (name[0] == '/') return text_from(name);
    const char* forced = std::getenv("OMPI_MCA_mca_base_param_file_path_force");
    Text folders(forced != nullptr ? forced : "");
    if (name.find('/') == View::npos) {
        Text usual(pkgdatadir);
        usual.append("/amca-param-sets:.");
        folders.append(":").append(variable("OMPI_MCA_mca_base_param_file_path", usual.c_str()));
    } else if (forced == nullptr) {
        folders.append(".");
    }
    View rest = folders.c_str();
    for (skip(rest, ":"); !rest.empty(); skip(rest, ":")) {
        Text path = text_from(take_until(rest, ":"));
        if (access(path.append("/").append(name.data(), name.size()).c_str(), R_OK) == 0)
            return path;
    }
    return {};
}

// Those of --tune, likewise. If one is missing, Open MPI says so and uses none.
Text tune_files(const char* pkgdatadir) {
    Text files;
    View rest = variable("OMPI_MCA_mca_base_envar_file_prefix", "");
    for (skip(rest, ","); !rest.empty(); skip(rest, ",")) {
        const Text path = find_tune_file(take_until(rest, ","), pkgdatadir);
        if (access(path.c_str(), R_OK) != 0) return {};
        files.append(path.c_str()).append(",");
    }
    return files;
}

}  // namespace

Vector<const FileSetting*> read_mca_files(const OpenMpiFolders& folders, const char* prefix) {
    Vector<const FileSetting*> settings;
    const auto read = [&](const Text& file, bool outranks) {
        const Text content = content_of(file.c_str());
        // Most files have nothing of ours, and every process that loads the shim comes here.
        if (memmem(content.c_str(), content.size(), prefix, std::strlen(prefix)) == nullptr) return;
        parse({content.c_str(), content.size()}, [&](View name, View value) {
            if (View rest = name; !take_if(rest, prefix)) return;
            auto* setting = create<FileSetting>(
                FileSetting{text_from(name), text_from(value), Text(file.c_str()), outranks});
            if (setting != nullptr && !settings.push_back(setting)) destroy(setting);
        });  // NOLINT(clang-analyzer-unix.Malloc): `settings` holds it
    };

    const int saved_errno = errno;
    const char* sysconfdir = variable("OPAL_SYSCONFDIR", folders.sysconfdir);
    const Text usual = parameter_files(sysconfdir);
    if (!same_text(usual.c_str(), "none")) {
        Text files = tune_files(variable("OPAL_PKGDATADIR", folders.pkgdatadir));
        for (View rest = files.append(usual.c_str()).c_str(); !rest.empty();) {
            const View before = take(rest, rest.rfind(',') + 1);
            read(text_from(rest), false);
            rest = View(before.data(), before.empty() ? 0 : before.size() - 1);
        }
        read(Text(sysconfdir).append("/openmpi-mca-params-override.conf"), true);
    }
    errno = saved_errno;
    return settings;
}

}  // namespace peerscope
