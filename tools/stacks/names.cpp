#include "tools/stacks/names.h"

#include <unistd.h>

#include <algorithm>

#include "tools/stacks/function_name.h"
#include "tools/stacks/source_lines.h"
#include "tools/stacks/unoptimised.h"

namespace peerscope {
namespace {

constexpr std::size_t most_names = 100'000;
constexpr Nanoseconds unpacking_a_byte = 8;

// Stacks are shown only down to the MPI routine.
bool is_within_mpi(const Module& module) {
    const auto names = {"libmpi.", "libmpi_", "libopen-", "libopen_mpi.", "mca_", "libpeerscope"};
    return std::any_of(names.begin(), names.end(),
                       [&](const char* start) { return module.name().rfind(start, 0) == 0; });
}

}  // namespace

bool Names::look_up(std::vector<Location> native, Allowance allowance) {
    if (names_.size() > most_names) names_.clear();
    std::sort(native.begin(), native.end());
    native.erase(std::unique(native.begin(), native.end()), native.end());
    std::map<std::size_t, Locations> nameless;
    std::map<std::size_t, Locations> lineless;
    for (const Location at : native) {
        const auto [name, is_new] = names_.try_emplace(at);
        if (is_new) nameless[module_of(at)].push_back(at);
        if (!name->second.is_line_settled) lineless[module_of(at)].push_back(at);
    }
    const auto is_usable = [](const Module& module) {
        return module.tables != nullptr && module.is_unchanged();
    };
    for (const auto& [number, wanted] : nameless) {
        if (is_usable(modules_[number])) find_functions(modules_[number], wanted);
    }
    const Nanoseconds deadline = read_clock(CLOCK_PROCESS_CPUTIME_ID) + allowance.in_all;
    bool is_whole = true;
    for (const auto& [number, wanted] : lineless) {
        if (is_within_mpi(modules_[number]) || !is_usable(modules_[number])) continue;
        is_whole =
            find_sources(modules_[number], wanted, deadline, allowance.unpacking) && is_whole;
    }
    return is_whole;
}

std::string_view Names::entered_by(Location call, Location at) {
    if (!is_native(call) || module_of(call) == module_of(at)) return {};
    const std::string_view symbol = imports_.called_at(call, modules_[module_of(at)]);
    return symbol.empty() ? symbol : kept(function_name(symbol.data()));
}

// One pass over the symbols for all addresses: libdw's own search makes one for each.
void Names::find_functions(const Module& module, const Locations& wanted) {
    struct Symbol {
        const char* name;
        Location start;
        std::size_t size;
    };
    std::vector<Symbol> symbols(wanted.size());
    const int count = dwfl_module_getsymtab(module.tables);
    for (int index = 0; index < count; ++index) {
        GElf_Sym symbol{};
        GElf_Addr start = 0;
        const char* name = dwfl_module_getsym_info(module.tables, index, &symbol, &start, nullptr,
                                                   nullptr, nullptr);
        const int type = GELF_ST_TYPE(symbol.st_info);
        if (name == nullptr || name[0] == '\0' || (type != STT_FUNC && type != STT_NOTYPE))
            continue;
        auto at = std::lower_bound(wanted.begin(), wanted.end(), start);
        for (; at != wanted.end() && *at - start < symbol.st_size; ++at) {
            Symbol& best = symbols[static_cast<std::size_t>(at - wanted.begin())];
            if (best.name == nullptr || is_better_symbol(name, best.name)) {
                best = {name, start, symbol.st_size};
            }
        }
    }
    Name name;
    for (std::size_t index = 0; index < wanted.size(); ++index) {
        const Symbol& symbol = symbols[index];
        if (symbol.name == nullptr) continue;
        if (index == 0 || symbol.name != symbols[index - 1].name) {
            name.function = kept(function_name(symbol.name));
            name.is_unoptimised =
                is_unoptimised(module.code_at(address_of(symbol.start), symbol.size));
        }
        names_[wanted[index]] = name;
    }
}

bool Names::find_sources(const Module& module, const Locations& wanted, Nanoseconds deadline,
                         Nanoseconds unpacking) {
    const int separate = packed_debug_bytes(module.file) < 0 ? module.open_debug_file() : -1;
    const int file = separate >= 0 ? separate : module.file;
    const std::int64_t packed = packed_debug_bytes(file);
    const bool has_lines = packed >= 0 && packed <= most_packed_debug_bytes;
    const bool is_due = has_lines && packed * unpacking_a_byte <= unpacking;
    std::vector<std::uint64_t> addresses(wanted.size());
    std::transform(wanted.begin(), wanted.end(), addresses.begin(), address_of);
    const auto note = [&](std::size_t index, const std::string& source, int line) {
        Name& name = names_[wanted[index]];
        name = {name.function, kept(source), line, name.is_unoptimised, true};
    };
    const bool is_whole = !is_due || find_lines(file, addresses, deadline, note);
    if (separate >= 0) close(separate);
    if (!has_lines || (is_due && is_whole)) {
        for (const Location at : wanted) names_[at].is_line_settled = true;
    }
    return is_whole;
}

}  // namespace peerscope
