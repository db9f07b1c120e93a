#include "ompi/parameters.h"

#include <optional>

#include "common/base/output.h"
#include "ompi/components.h"

namespace peerscope {

Parameters parameters{};

namespace {

// Without the flag that ties a parameter to its component, because Open MPI closes our pml
// component as soon as it has chosen the real one.
template <typename Value>
void add_parameter(const char* name, Value& storage, const char* help) {
    const auto type = std::is_same_v<Value, int> ? MCA_BASE_VAR_TYPE_INT : MCA_BASE_VAR_TYPE_STRING;
    mca_base_var_register("ompi", "pml", component_name, name, help, type, nullptr,
                          MPI_T_BIND_NO_OBJECT, mca_base_var_flag_t{}, OPAL_INFO_LVL_4,
                          MCA_BASE_VAR_SCOPE_READONLY, static_cast<void*>(&storage));
}

// Open MPI reads any other text as 0, without a word.
bool report_if_not_a_number(const char* name, const char* choices) {
    const char* text = std::getenv(Text("OMPI_MCA_").append(name).c_str());
    if (!is_set(text)) return false;
    char* rest = nullptr;
    const long value = std::strtol(text, &rest, 0);
    if (rest[std::strspn(rest, " \t\r\n")] == '\0') return false;
    say("%s is \"%s\", which is not a number, and counts as %ld. The job continues; use %s.", name,
        text, value, choices);
    return true;
}

// Text, because Open MPI would read a number in the application's locale.
std::optional<double> seconds_in(const char* text) {
    if (!is_set(text)) text = Parameters::default_interval;
    char* rest = nullptr;
    const double seconds = read_number(text, &rest);
    const bool is_number = rest != text && rest[std::strspn(rest, " \t\r\n")] == '\0';
    if (is_number && (seconds == 0 || (seconds >= 0.01 && seconds <= 1e6))) return seconds;
    return std::nullopt;
}

}  // namespace

bool is_given(const char* name) {
    mca_base_var_source_t source = MCA_BASE_VAR_SOURCE_DEFAULT;
    const int index = mca_base_var_find("ompi", "pml", component_name, name);
    mca_base_var_get_value(index, nullptr, &source, nullptr);
    return source != MCA_BASE_VAR_SOURCE_DEFAULT;
}

std::int64_t snapshot_interval() {
    constexpr std::int64_t for_spool = 300'000'000'000;
    if (!is_set(parameters.run_folder) && !is_given("interval")) return for_spool;
    const double fallback = seconds_in(nullptr).value_or(0);
    return static_cast<std::int64_t>(seconds_in(parameters.interval).value_or(fallback) * 1e6) *
           1000;
}

void register_parameters() {
    parameters = {};
    for_each_parameter(parameters, [](const char* name, auto& storage, const char* help) {
        add_parameter(name, storage, help);
    });
    // So that nobody need set a parameter which, where we are absent, starts Open MPI's monitoring.
    if (is_given("run_folder") && !is_given("enable")) parameters.enable = apart;
}

void report_bad_parameters() {
    constexpr const char* enable_choices = "0 (off), 1 (together) or 2 (apart)";
    constexpr const char* output_choices = "0 (none), 1 (stdout), 2 (stderr) or 3 (files)";
    if (!report_if_not_a_number("pml_monitoring_enable", enable_choices) &&
        (parameters.enable < off || parameters.enable > apart)) {
        say("pml_monitoring_enable is %d, and counts as 2. The job continues; use %s.",
            parameters.enable, enable_choices);
    }
    if (parameters.enable != off && !seconds_in(parameters.interval)) {
        say("pml_monitoring_interval is \"%s\", and counts as %s. The job continues; use seconds "
            "from 0.01 to 1000000, or 0 for no snapshots.",
            parameters.interval, Parameters::default_interval);
    }
    if (parameters.enable == off ||
        report_if_not_a_number("pml_monitoring_enable_output", output_choices)) {
        return;
    }
    if (parameters.enable_output < no_output) {
        say("pml_monitoring_enable_output is %d, and counts as 0. The job continues; use %s.",
            parameters.enable_output, output_choices);
    } else if (parameters.enable_output >= to_files && !is_set(parameters.filename)) {
        say("pml_monitoring_enable_output asks for files, but pml_monitoring_filename is not set. "
            "The job continues; set it to the prefix of the .prof files.");
    }
}

}  // namespace peerscope
