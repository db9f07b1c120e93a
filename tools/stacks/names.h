// The function, file and line of each Location. They are looked up many at a time, and only when a
// report needs them.
#pragma once

#include <unordered_set>

#include "common/base/clock.h"
#include "tools/stacks/imports.h"
#include "tools/stacks/modules.h"

namespace peerscope {

class Names {
public:
    // The texts last as long as the Names.
    struct Name {
        std::string_view function;  // empty if it has no symbol
        std::string_view file;
        int line = 0;
        bool is_unoptimised = false;
        bool is_line_settled = false;
    };

    // How much processor time may go into lines: in all, and for unpacking one module's.
    struct Allowance {
        Nanoseconds in_all;
        Nanoseconds unpacking;
    };

    explicit Names(const Modules& modules) : modules_(modules), imports_(modules) {}

    // False if some lines are missing for lack of time. A later call tries them again.
    bool look_up(std::vector<Location> native, Allowance allowance);

    // Of one that the latest call was given.
    const Name& operator[](Location at) const { return names_.at(at); }

    // For a place without a symbol: the function by which `call` has entered its library, if known.
    std::string_view entered_by(Location call, Location at);

private:
    using Locations = std::vector<Location>;  // of one module, ascending

    void find_functions(const Module& module, const Locations& wanted);
    bool find_sources(const Module& module, const Locations& wanted, Nanoseconds deadline,
                      Nanoseconds unpacking);
    std::string_view kept(std::string text) { return *texts_.insert(std::move(text)).first; }

    const Modules& modules_;
    Imports imports_;
    std::unordered_map<Location, Name> names_;
    std::unordered_set<std::string> texts_;
};

}  // namespace peerscope
