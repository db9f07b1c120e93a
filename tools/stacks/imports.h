// Which function of another library a call names. That is all that tells where a stripped library
// was entered, if the function has jumped on to one without a symbol. Only x86-64's calls are read.
#pragma once

#include <string_view>
#include <unordered_map>
#include <unordered_set>

#include "tools/stacks/modules.h"

namespace peerscope {

class Imports {
public:
    explicit Imports(const Modules& modules) : modules_(modules) {}

    // `call` is the last byte of the instruction. Empty unless `callee` exports the function. The
    // text lasts as long as the modules.
    std::string_view called_at(Location call, const Module& callee);

private:
    struct Linkage {
        std::unordered_map<std::uint64_t, std::string_view> slots;  // by their addresses
        std::unordered_set<std::string_view> exports;
    };

    const Linkage& linkage_of(const Module& module);

    const Modules& modules_;
    std::unordered_map<std::size_t, Linkage> linkages_;
};

}  // namespace peerscope
