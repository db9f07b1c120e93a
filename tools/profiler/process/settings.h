// The shim's settings. spec/options.txt lists them, with their types and defaults.
//
// `call_sites` is read from OMPI_MCA_peerscope_call_sites, the form that mpirun carries to other
// hosts by itself, or else from PEERSCOPE_CALL_SITES, or else from `peerscope_call_sites` in Open
// MPI's parameter files. The files are read once, by the first call, which needs no MPI.
//
// A bad value is named in a message and then ignored: the job goes on.
#pragma once

#include <cstdint>
#include <optional>

#include "common/base/text.h"
#include "spec/generated/options.h"
#include "tools/profiler/intercept/routine.h"

namespace peerscope::shim {

// On for 1, yes, true and on, and for a further value such as `all` of Option::timing. Off for
// their opposites and if unset.
bool is_on(Option option);

// Null if unset or empty. It lives for ever.
const char* text_of(Option option);

// A count, bytes or nanoseconds. The default if unset, and never more than the option's limit.
std::int64_t amount_of(Option option);

// For a message about its value: the variable, or the parameter and its file.
Text origin_of(Option option);

// A whole number from 0, or nothing.
std::optional<std::uint64_t> parse_count(const char* text);

// A routine's name in any case, with or without MPI_. If there is none, it says so for `option`,
// with the nearest one.
std::optional<Routine> parse_routine(const char* text, Option option);

// Calls visit(word) for each word of a list.
template <typename Visit>
void for_each_word(const char* list, const char* separators, Visit visit) {
    while (*(list += std::strspn(list, separators)) != '\0') {
        Text word;
        const std::size_t length = std::strcspn(list, separators);
        visit(word.append(list, length).c_str());
        list += length;
    }
}

// Names each variable and each line of a parameter file that looks like a misspelt setting.
void check_setting_names();

}  // namespace peerscope::shim
