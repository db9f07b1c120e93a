// The little that the shim uses of PMIx's binary interface, which is the same from version 2 to 5.
// Most installations of Open MPI come without pmix.h. A test holds this file against a real one.
#pragma once

#include <array>
#include <cstdint>

namespace peerscope::shim::pmix {

using Status = int;
constexpr Status success = 0;
constexpr Status not_supported = -47;

enum class Scope : std::uint8_t { global = 3 };
enum class Type : std::uint16_t { boolean = 1, string = 3, integer = 6 };

using Key = std::array<char, 512>;
constexpr const char* immediate_key = "pmix.immediate";
constexpr const char* timeout_key = "pmix.timeout";

struct Process {
    std::array<char, 256> nspace;
    std::uint32_t rank;
};

struct Value {
    Type type;
    union {
        // As large as the largest of the members that are left out.
        std::array<void*, 3> whole;
        bool flag;
        char* string;
        int integer;
    } data;
};

struct Info {
    Key key;
    std::uint32_t flags;
    Value value;
};

using Put = Status(Scope scope, const char* key, Value* value);
using Commit = Status();
using Get = Status(const Process* process, const char* key, const Info* directives,
                   std::size_t directive_count, Value** value);

}  // namespace peerscope::shim::pmix
