#include "tools/profiler/process/settings.h"

#include <pthread.h>
#include <strings.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <numeric>

#include "common/base/immortal.h"
#include "common/format/mca_files.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace {

constexpr const char* variable_prefix = "PEERSCOPE_";
constexpr const char* parameter_prefix = "peerscope_";
constexpr const char* mca_variable_prefix = "OMPI_MCA_peerscope_";

Text variable_of(const char* name) {
    Text variable(variable_prefix);
    variable.append(name);
    std::transform(variable.data(), variable.data() + variable.size(), variable.data(), toupper);
    return variable;
}

const OptionInfo& row_of(Option option) { return option_table[static_cast<std::size_t>(option)]; }

Immortal<Vector<const FileSetting*>> read_settings;

const Vector<const FileSetting*>& file_settings() {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, [] {
        *read_settings = read_mca_files({PEERSCOPE_OMPI_SYSCONFDIR, PEERSCOPE_OMPI_PKGDATADIR},
                                        parameter_prefix);
    });
    return *read_settings;
}

struct Setting {
    const char* value;
    const FileSetting* line;  // null if it is from a variable
};

// Even an empty variable outranks a file, as in Open MPI. It is how to undo a site's setting.
Setting setting_of(Option option) {
    const char* name = row_of(option).name;
    const FileSetting* line = nullptr;
    for (const FileSetting* each : file_settings()) {
        if (same_text(each->name.c_str() + std::strlen(parameter_prefix), name)) line = each;
    }
    const char* value = std::getenv(Text(mca_variable_prefix).append(name).c_str());
    if (value == nullptr || value[0] == '\0') {
        if (const char* other = std::getenv(variable_of(name).c_str())) value = other;
    }
    if (line == nullptr || (value != nullptr && !line->outranks_environment))
        return {value, nullptr};
    return {line->value.c_str(), line};
}

Text describe(const FileSetting& line) {
    Text text;
    text.format("%s in %s", line.name.c_str(), line.file.c_str());
    return text;
}

// The number of edits between two words, whatever their case.
std::size_t distance(const char* one, const char* other) {
    Vector<std::size_t> row;
    if (!row.resize(std::strlen(other) + 1)) return SIZE_MAX;
    std::iota(row.begin(), row.end(), 0);
    for (; *one != '\0'; ++one) {
        std::size_t diagonal = row[0]++;
        for (std::size_t at = 1; at < row.size(); ++at) {
            const std::size_t change = diagonal + (tolower(*one) == tolower(other[at - 1]) ? 0 : 1);
            diagonal = row[at];
            row[at] = std::min({change, row[at] + 1, row[at - 1] + 1});
        }
    }
    return row.back();
}

const char* without_prefix(const char* routine) {
    for (const char* prefix : {"MPI_", "MPIX_"}) {
        const std::size_t length = std::strlen(prefix);
        if (strncasecmp(routine, prefix, length) == 0) return routine + length;
    }
    return routine;
}

struct Unit {
    OptionType type;
    const char* suffix;
    double factor;
};

constexpr std::array<Unit, 10> units{{{OptionType::seconds, "", 1e9},
                                      {OptionType::seconds, "s", 1e9},
                                      {OptionType::size, "", 1},
                                      {OptionType::size, "B", 1},
                                      {OptionType::size, "k", 1e3},
                                      {OptionType::size, "kB", 1e3},
                                      {OptionType::size, "M", 1e6},
                                      {OptionType::size, "MB", 1e6},
                                      {OptionType::size, "G", 1e9},
                                      {OptionType::size, "GB", 1e9}}};

std::optional<std::int64_t> parse_amount(const char* text, OptionType type) {
    if (type == OptionType::count) return parse_count(text);
    char* rest = nullptr;
    const double number = read_number(text, &rest);
    rest += std::strspn(rest, " ");
    for (const Unit& unit : units) {
        if (unit.type != type || strcasecmp(rest, unit.suffix) != 0 || !(number > 0)) continue;
        return static_cast<std::int64_t>(std::min(number * unit.factor, 1e18));
    }
    return std::nullopt;
}

const char* nearest_name(const char* given) {
    const auto nearer = [given](const OptionInfo& one, const OptionInfo& other) {
        return distance(given, one.name) < distance(given, other.name);
    };
    return std::min_element(option_table.begin(), option_table.end(), nearer)->name;
}

// `name` starts with the prefix. A name far from all of ours may belong to another part of
// peerscope, or to the user.
void check_name(const char* name, const char* prefix, const char* described) {
    if (!starts_with(name, prefix)) return;
    constexpr std::size_t most_slips = 2;
    const char* given = name + std::strlen(prefix);
    const char* nearest = nearest_name(given);
    Text meant = variable_of(nearest);
    if (!same_text(prefix, variable_prefix)) meant = std::move(Text(prefix).append(nearest));
    if (same_text(name, meant.c_str()) || distance(given, nearest) > most_slips) return;
    warn("%s is no setting and is ignored. Did you mean %s?", described, meant.c_str());
}

}  // namespace

const char* text_of(Option option) {
    const char* value = setting_of(option).value;
    return value != nullptr && value[0] != '\0' ? value : nullptr;
}

Text origin_of(Option option) {
    const FileSetting* line = setting_of(option).line;
    return line != nullptr ? describe(*line) : variable_of(row_of(option).name);
}

bool is_on(Option option) {
    const char* value = text_of(option);
    if (value == nullptr) return false;
    const auto is_value = [value](const char* word) { return strcasecmp(value, word) == 0; };
    const std::array yes{"1", "yes", "true", "on", row_of(option).also_on};
    constexpr std::array no{"0", "no", "false", "off"};
    if (std::any_of(yes.begin(), yes.end(), is_value)) return true;
    if (std::none_of(no.begin(), no.end(), is_value)) {
        warn("%s must be 0 or 1, not \"%s\". It is ignored.", origin_of(option).c_str(), value);
    }
    return false;
}

std::int64_t amount_of(Option option) {
    const OptionInfo& row = row_of(option);
    if (const char* value = text_of(option)) {
        if (const auto amount = parse_amount(value, row.type)) return std::min(*amount, row.most);
        Text wanted(row.type == OptionType::count ? "a whole number"
                                                  : "a positive amount such as ");
        if (row.type != OptionType::count) wanted.append(row.fallback);
        warn("%s must be %s, not \"%s\". It is ignored.", origin_of(option).c_str(), wanted.c_str(),
             value);
    }
    return parse_amount(row.fallback, row.type).value_or(0);
}

std::optional<std::uint64_t> parse_count(const char* text) {
    char* end = nullptr;
    errno = 0;
    const long long count = std::strtoll(text, &end, 10);
    if (end == text || *end != '\0' || errno != 0 || count < 0) return std::nullopt;
    return static_cast<std::uint64_t>(count);
}

std::optional<Routine> parse_routine(const char* text, Option option) {
    const auto edits = [text](const RoutineInfo& routine) {
        return distance(without_prefix(text), without_prefix(routine.name));
    };
    const auto* nearest = std::min_element(routine_table.begin(), routine_table.end(),
                                           [&](const RoutineInfo& one, const RoutineInfo& other) {
                                               return edits(one) < edits(other);
                                           });
    if (edits(*nearest) == 0) return static_cast<Routine>(nearest - routine_table.begin());
    warn("%s names %s, which is no MPI routine and is ignored. Did you mean %s?",
         origin_of(option).c_str(), text, nearest->name);
    return std::nullopt;
}

void check_setting_names() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
        Text variable;
        const char* name = variable.append(*entry, std::strcspn(*entry, "=")).c_str();
        check_name(name, variable_prefix, name);
        check_name(name, mca_variable_prefix, name);
    }
    for (const FileSetting* line : file_settings()) {
        check_name(line->name.c_str(), parameter_prefix, describe(*line).c_str());
    }
}

}  // namespace peerscope::shim
