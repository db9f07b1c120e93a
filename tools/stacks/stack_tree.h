// Stacks as a tree of callers, in which each is one number.
#pragma once

#include <cstdint>
#include <unordered_map>
#include <vector>

#include "common/base/hash.h"

namespace peerscope {

// A place in the code, which is the same for all ranks of the node.
using Location = std::uint64_t;

constexpr Location cut_off = 0;      // stands for the callers that could not be found
constexpr Location unseen_call = 1;  // of MPI, which only the rank's timer shows

// No process has such addresses, so an unwinder can take both kinds.
constexpr unsigned module_bits = 36;
constexpr Location first_native = Location{1} << 60U;
constexpr Location native_location(std::size_t module, std::uint64_t address) {
    return first_native + (Location{module} << module_bits) + address;
}
constexpr bool is_native(Location at) { return at >> 60U == 1; }
constexpr std::size_t module_of(Location at) { return (at - first_native) >> module_bits; }
constexpr std::uint64_t address_of(Location at) { return at & ((Location{1} << module_bits) - 1); }

constexpr Location python_location(std::uint32_t function, std::uint32_t line) {
    return Location{1} << 63U | Location{function} << 32U | line;
}
constexpr bool is_python(Location at) { return at >> 63U != 0; }
constexpr std::uint32_t function_of(Location at) { return at << 1U >> 33U; }
constexpr std::uint32_t line_of(Location at) { return static_cast<std::uint32_t>(at); }

using StackId = std::uint32_t;
constexpr StackId empty_stack = 0;

class StackTree {
public:
    struct Node {
        StackId callers;  // always a lower number
        Location at;

        bool operator==(const Node& other) const {
            return callers == other.callers && at == other.at;
        }
    };

    StackId add(StackId callers, Location at) {
        const auto [found, is_new] = ids_.try_emplace({callers, at}, nodes_.size());
        if (is_new) nodes_.push_back({callers, at});
        return found->second;
    }

    StackId add(const std::vector<Location>& innermost_first) {
        StackId stack = empty_stack;
        for (auto at = innermost_first.rbegin(); at != innermost_first.rend(); ++at) {
            stack = add(stack, *at);
        }
        return stack;
    }

    StackId add_copy(const StackTree& other, StackId stack) {
        if (stack == empty_stack) return stack;
        return add(add_copy(other, other[stack].callers), other[stack].at);
    }

    const Node& operator[](StackId stack) const { return nodes_[stack]; }
    [[nodiscard]] std::size_t size() const { return nodes_.size(); }

private:
    struct Hash {
        std::size_t operator()(const Node& node) const { return hash_word(node.at, node.callers); }
    };

    std::vector<Node> nodes_{{empty_stack, cut_off}};
    std::unordered_map<Node, StackId, Hash> ids_;
};

}  // namespace peerscope
