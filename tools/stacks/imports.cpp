#include "tools/stacks/imports.h"

#include <cstring>

namespace peerscope {
namespace {

using namespace std::string_view_literals;

// Where the instruction at `start` leads, if it has this opcode and then a distance. Else 0.
std::uint64_t target_of(const Module& module, std::uint64_t start, std::string_view opcode) {
    std::int32_t distance = 0;
    const std::string_view code = module.code_at(start, opcode.size() + sizeof distance);
    if (code.substr(0, opcode.size()) != opcode) return 0;
    std::memcpy(&distance, code.data() + opcode.size(), sizeof distance);
    return start + code.size() + static_cast<std::uint64_t>(std::int64_t{distance});
}

// The word from which the call that ends before `next` takes its target, directly or in a stub.
std::uint64_t slot_of_call(const Module& module, std::uint64_t next) {
    if (const std::uint64_t slot = target_of(module, next - 6, "\xff\x15"sv)) return slot;
    const std::uint64_t stub = target_of(module, next - 5, "\xe8"sv);
    for (const std::string_view jump :
         {"\xff\x25"sv, "\xf3\x0f\x1e\xfa\xff\x25"sv, "\xf3\x0f\x1e\xfa\xf2\xff\x25"sv}) {
        if (const std::uint64_t slot = stub == 0 ? 0 : target_of(module, stub, jump)) return slot;
    }
    return 0;
}

bool is_readable(const Module& module) {
    GElf_Ehdr header{};
    return module.tables != nullptr && module.is_unchanged() &&
           gelf_getehdr(module.elf, &header) != nullptr && header.e_machine == EM_X86_64;
}

template <typename Visit>
void for_each_section(Elf* elf, GElf_Word type, Visit visit) {
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
        GElf_Shdr header{};
        if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) {
            visit(elf_getdata(section, nullptr), header);
        }
    }
}

}  // namespace

std::string_view Imports::called_at(Location call, const Module& callee) {
    const Module& caller = modules_[module_of(call)];
    if (!is_readable(caller) || !is_readable(callee)) return {};
    const std::uint64_t slot = slot_of_call(caller, address_of(call) + 1);
    if (slot == 0) return {};
    const auto& slots = linkage_of(caller).slots;
    const auto found = slots.find(slot);
    return found != slots.end() && linkage_of(callee).exports.count(found->second) != 0
               ? found->second
               : std::string_view();
}

const Imports::Linkage& Imports::linkage_of(const Module& module) {
    const auto [found, is_new] = linkages_.try_emplace(module.number);
    Linkage& linkage = found->second;
    if (!is_new) return linkage;
    std::vector<std::string_view> names;
    for_each_section(module.elf, SHT_DYNSYM, [&](Elf_Data* data, const GElf_Shdr& header) {
        GElf_Sym symbol{};
        for (int index = 0; gelf_getsym(data, index, &symbol) != nullptr; ++index) {
            const char* name = elf_strptr(module.elf, header.sh_link, symbol.st_name);
            names.emplace_back(name == nullptr ? "" : name);
            if (symbol.st_shndx != SHN_UNDEF) linkage.exports.insert(names.back());
        }
    });
    for_each_section(module.elf, SHT_RELA, [&](Elf_Data* data, const GElf_Shdr& /*header*/) {
        GElf_Rela one{};
        for (int index = 0; gelf_getrela(data, index, &one) != nullptr; ++index) {
            const std::size_t symbol = GELF_R_SYM(one.r_info);
            const bool is_slot = GELF_R_TYPE(one.r_info) == R_X86_64_JUMP_SLOT ||
                                 GELF_R_TYPE(one.r_info) == R_X86_64_GLOB_DAT;
            if (is_slot && symbol < names.size()) linkage.slots[one.r_offset] = names[symbol];
        }
    });
    return linkage;
}

}  // namespace peerscope
