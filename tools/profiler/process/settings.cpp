#include "tools/profiler/process/settings.h"

#include <strings.h>
#include <unistd.h>

#include <cctype>
#include <cerrno>
#include <numeric>

#include "common/base/text.h"
#include "tools/profiler/core/job.h"

namespace peerscope::shim {
namespace {

constexpr std::array setting_names{
    "call_sites",    "checkpoint_files", "critical_path", "log_calls",   "log_limit",
    "matrix_limit",  "peak_memory",      "phase_every",   "skip_serial", "start_stopped",
    "sync_interval", "timing",           "trace",         "trace_limit", "verbose",
};

constexpr const char* variable_prefix = "PEERSCOPE_";

Text variable_of(const char* name) {
    Text variable(variable_prefix);
    variable.append(name);
    std::transform(variable.data(), variable.data() + variable.size(), variable.data(), toupper);
    return variable;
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

}  // namespace

const char* text_setting(const char* name) {
    for (const char* value : {std::getenv(Text("OMPI_MCA_peerscope_").append(name).c_str()),
                              std::getenv(variable_of(name).c_str())}) {
        if (value != nullptr && value[0] != '\0') return value;
    }
    return nullptr;
}

bool switch_setting(const char* name) {
    const char* value = text_setting(name);
    if (value == nullptr) return false;
    const auto is_value = [value](const char* word) { return strcasecmp(value, word) == 0; };
    constexpr std::array yes{"1", "yes", "true", "on"};
    constexpr std::array no{"0", "no", "false", "off"};
    if (std::any_of(yes.begin(), yes.end(), is_value)) return true;
    if (std::none_of(no.begin(), no.end(), is_value)) {
        warn("%s must be 0 or 1, not \"%s\". It is ignored.", variable_of(name).c_str(), value);
    }
    return false;
}

std::optional<std::uint64_t> parse_count(const char* text) {
    char* end = nullptr;
    errno = 0;
    const long long count = std::strtoll(text, &end, 10);
    if (end == text || *end != '\0' || errno != 0 || count < 0) return std::nullopt;
    return static_cast<std::uint64_t>(count);
}

std::uint64_t count_setting(const char* name, std::uint64_t fallback) {
    const char* value = text_setting(name);
    if (value == nullptr) return fallback;
    if (const auto count = parse_count(value)) return *count;
    warn("%s must be a whole number, not \"%s\". It is ignored.", variable_of(name).c_str(), value);
    return fallback;
}

std::optional<Routine> parse_routine(const char* text, const char* setting) {
    const auto edits = [text](const RoutineInfo& routine) {
        return distance(without_prefix(text), without_prefix(routine.name));
    };
    const auto* nearest = std::min_element(routine_table.begin(), routine_table.end(),
                                           [&](const RoutineInfo& one, const RoutineInfo& other) {
                                               return edits(one) < edits(other);
                                           });
    if (edits(*nearest) == 0) return static_cast<Routine>(nearest - routine_table.begin());
    warn("%s names %s, which is no MPI routine and is ignored. Did you mean %s?",
         variable_of(setting).c_str(), text, nearest->name);
    return std::nullopt;
}

void check_setting_names() {
    for (char** entry = environ; *entry != nullptr; ++entry) {
        if (!starts_with(*entry, variable_prefix)) continue;
        Text variable;
        variable.append(*entry, std::strcspn(*entry, "="));
        const char* given = variable.c_str() + std::strlen(variable_prefix);
        const char* nearest =
            *std::min_element(setting_names.begin(), setting_names.end(),
                              [given](const char* one, const char* other) {
                                  return distance(given, one) < distance(given, other);
                              });
        // A name far from all of ours belongs to another part of peerscope, or to the user.
        constexpr std::size_t most_slips = 2;
        const Text meant = variable_of(nearest);
        if (same_text(variable.c_str(), meant.c_str())) continue;
        if (distance(given, nearest) > most_slips) continue;
        warn("%s is no setting and is ignored. Did you mean %s?", variable.c_str(), meant.c_str());
    }
}

}  // namespace peerscope::shim
