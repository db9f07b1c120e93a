#include "tools/stacks/function_name.h"

#include <cxxabi.h>

#include <cstdlib>
#include <cstring>
#include <memory>
#include <tuple>

namespace peerscope {
namespace {

constexpr std::size_t longest_with_templates = 100;
constexpr std::size_t longest = 200;

void drop_parameters(std::string& name) {
    int depth = 0;
    for (std::size_t at = name.rfind(')'); at < name.size(); --at) {
        depth += name[at] == ')' ? 1 : name[at] == '(' ? -1 : 0;
        if (depth == 0) return name.resize(at);
    }
}

// Calls visit(position, depth) with the depth of brackets outside that character, up to an
// operator.
template <typename Visit>
void for_each_character(const std::string& name, Visit visit) {
    int depth = 0;
    for (std::size_t at = 0; at < name.size(); ++at) {
        if (depth == 0 && name.compare(at, 8, "operator") == 0) return;
        if (std::strchr(">)}", name[at]) != nullptr) --depth;
        visit(at, depth);
        if (std::strchr("<({", name[at]) != nullptr) ++depth;
    }
}

// Only a template has its result in its name.
void drop_result(std::string& name) {
    if (name.empty() || name.back() != '>') return;
    std::size_t start = 0;
    for_each_character(name, [&](std::size_t at, int depth) {
        if (depth == 0 && name[at] == ' ' && name.compare(at, 8, " const::") != 0) start = at + 1;
    });
    name.erase(0, start);
}

void shorten_templates(std::string& name) {
    std::string shorter;
    std::size_t rest = 0;
    bool is_inside = false;
    for_each_character(name, [&](std::size_t at, int depth) {
        if (depth == 0) is_inside = name[at] == '<';
        if (depth == 0 || !is_inside) shorter += name[at];
        if (depth == 0 && is_inside) shorter += "...";
        rest = at + 1;
    });
    name = shorter + name.substr(rest);
}

std::string demangled(const std::string& symbol) {
    const std::unique_ptr<char, decltype(&std::free)> text(
        abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr), std::free);
    if (text == nullptr) return symbol;
    std::string name = text.get();
    drop_parameters(name);
    drop_result(name);
    if (name.size() > longest_with_templates) shorten_templates(name);
    return name;
}

}  // namespace

std::string function_name(const char* symbol) {
    std::string name(symbol, std::strcspn(symbol, "@"));
    const std::size_t dot = std::min(name.find('.', 1), name.size());
    const std::string region = name.find("omp_", dot) != std::string::npos ? name.substr(dot) : "";
    name.resize(dot);
    const std::size_t module_end = name.find("_MOD_");
    if (name.rfind("_Z", 0) == 0) {
        name = demangled(name);
    } else if (name.rfind("__", 0) == 0 && module_end != std::string::npos && module_end > 2) {
        name = name.replace(module_end, 5, "::").substr(2);
    }
    if (name.size() > longest) name.replace(longest / 2, name.size() - longest, "...");
    return name + region;
}

bool is_better_symbol(const char* one, const char* other) {
    const auto key = [](const char* name) {
        return std::tuple(std::strspn(name, "_"), std::strcspn(name, "@"), std::string_view(name));
    };
    return key(one) < key(other);
}

}  // namespace peerscope
