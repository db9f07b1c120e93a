#include "ompi/parameters.h"

#include <clocale>
#include <optional>

#include "common/base/output.h"
#include "ompi/components.h"

namespace peerscope {

Parameters parameters{};

namespace {

// Without the flag that ties a parameter to its component, because Open MPI closes our pml
// component as soon as it has chosen the real one.
void add_parameter(const char* name, mca_base_var_type_t type, void* storage, const char* help) {
    mca_base_var_register("ompi", "pml", component_name, name, help, type, nullptr,
                          MPI_T_BIND_NO_OBJECT, mca_base_var_flag_t{}, OPAL_INFO_LVL_4,
                          MCA_BASE_VAR_SCOPE_READONLY, storage);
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

constexpr double default_seconds = 10;

// Text, because Open MPI would read a number in the application's locale.
std::optional<double> interval_seconds() {
    if (!is_set(parameters.interval)) return default_seconds;
    const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    if (plain == nullptr) return default_seconds;
    char* rest = nullptr;
    const double seconds = strtod_l(parameters.interval, &rest, plain);
    freelocale(plain);
    const bool is_number =
        rest != parameters.interval && rest[std::strspn(rest, " \t\r\n")] == '\0';
    if (is_number && (seconds == 0 || (seconds >= 0.01 && seconds <= 1e6))) return seconds;
    return std::nullopt;
}

}  // namespace

std::int64_t snapshot_interval() {
    return static_cast<std::int64_t>(interval_seconds().value_or(default_seconds) * 1e6) * 1000;
}

void register_parameters() {
    parameters = {};
    add_parameter("enable", MCA_BASE_VAR_TYPE_INT, &parameters.enable,
                  "Count traffic with peerscope. 0: off. 1: user and internal messages together. "
                  "2: user and internal messages apart");
    add_parameter("enable_output", MCA_BASE_VAR_TYPE_INT, &parameters.output,
                  "Where each rank writes its counts as text when MPI ends. 0: nowhere. 1: stdout. "
                  "2: stderr. 3 or more: the file named by pml_monitoring_filename");
    add_parameter("filename", MCA_BASE_VAR_TYPE_STRING, static_cast<void*>(&parameters.filename),
                  "The prefix of the files PREFIX.<rank>.prof");
    add_parameter("run_folder", MCA_BASE_VAR_TYPE_STRING,
                  static_cast<void*>(&parameters.run_folder),
                  "The folder in which to store the run for the peerscope command");
    add_parameter("interval", MCA_BASE_VAR_TYPE_STRING, static_cast<void*>(&parameters.interval),
                  "Seconds between snapshots of a running job (default: 10). 0: none, and a job "
                  "that does not finish leaves no counts");
    add_parameter("collector", MCA_BASE_VAR_TYPE_STRING, static_cast<void*>(&parameters.collector),
                  "The path of peerscope-collector (default: beside the component)");
}

void report_bad_parameters() {
    constexpr const char* enable_choices = "0 (off), 1 (together) or 2 (apart)";
    constexpr const char* output_choices = "0 (none), 1 (stdout), 2 (stderr) or 3 (files)";
    if (!report_if_not_a_number("pml_monitoring_enable", enable_choices) &&
        (parameters.enable < off || parameters.enable > apart)) {
        say("pml_monitoring_enable is %d, and counts as 2. The job continues; use %s.",
            parameters.enable, enable_choices);
    }
    if (parameters.enable != off && !interval_seconds()) {
        say("pml_monitoring_interval is \"%s\", and counts as 10. The job continues; use seconds "
            "from 0.01 to 1000000, or 0 for no snapshots.",
            parameters.interval);
    }
    if (parameters.enable == off ||
        report_if_not_a_number("pml_monitoring_enable_output", output_choices)) {
        return;
    }
    if (parameters.output < no_output) {
        say("pml_monitoring_enable_output is %d, and counts as 0. The job continues; use %s.",
            parameters.output, output_choices);
    } else if (parameters.output >= to_files && !is_set(parameters.filename)) {
        say("pml_monitoring_enable_output asks for files, but pml_monitoring_filename is not set. "
            "The job continues; set it to the prefix of the .prof files.");
    }
}

}  // namespace peerscope
