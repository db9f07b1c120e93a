#include "common/base/rebinding.h"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstdint>
#include <cstring>
#include <type_traits>
#include <utility>

namespace peerscope {
namespace {

using Address = Elf64_Addr;
static_assert(std::is_same_v<Address, ElfW(Addr)>, "Only 64-bit ELF is read here");

template <typename T>
T* at(Address address) {
    return reinterpret_cast<T*>(address);  // NOLINT(performance-no-int-to-ptr): ELF has integers
}

struct Rebinding {
    const char* name;
    void* stand_in;
    void*& original;
    bool failed;
};

class LoadedObject {
public:
    explicit LoadedObject(const dl_phdr_info& info) : info_(info) {}

    // Makes the loader hand out the stand-in from now on, if this object defines the function.
    void redefine(Rebinding& function) const {
        Elf64_Sym* symbol = definition_of(function.name);
        if (symbol == nullptr) return;
        // The executable calls its own function directly, and may mean another thing by the name.
        if (info_.dlpi_name[0] == '\0' || ELF64_ST_TYPE(symbol->st_info) != STT_FUNC) {
            function.failed = true;
            return;
        }
        function.original = at<void>(info_.dlpi_addr + symbol->st_value);
        // The loader adds the base again, so it does not matter if this wraps round.
        const Address value = reinterpret_cast<Address>(function.stand_in) - info_.dlpi_addr;
        if (!store(&symbol->st_value, value)) function.failed = true;
    }

    // A slot is known by its symbol and its content, so no processor's relocation types are needed.
    // `replace` takes those two, and gives the new content or null. False if one was not stored.
    template <typename Replace>
    [[nodiscard]] bool redirect(Replace replace) const {
        const auto* symbols = table<const Elf64_Sym>(DT_SYMTAB);
        const auto* names = table<const char>(DT_STRTAB);
        bool is_whole = true;
        for (const auto& [table_tag, size_tag] :
             {std::pair(DT_RELA, DT_RELASZ), std::pair(DT_JMPREL, DT_PLTRELSZ)}) {
            const auto* relocations = table<const Elf64_Rela>(table_tag);
            const std::size_t count = entry(size_tag) / sizeof(Elf64_Rela);
            for (std::size_t each = 0; each < count; ++each) {
                const std::size_t symbol = ELF64_R_SYM(relocations[each].r_info);
                const Address place = info_.dlpi_addr + relocations[each].r_offset;
                if (symbol == STN_UNDEF || place % sizeof(Address) != 0) continue;
                void* stand_in = replace(names + symbols[symbol].st_name, *at<void*>(place));
                if (stand_in != nullptr &&
                    !store(at<Address>(place), reinterpret_cast<Address>(stand_in))) {
                    is_whole = false;
                }
            }
        }
        return is_whole;
    }

    [[nodiscard]] bool contains(const void* address) const {
        return protection_of(reinterpret_cast<Address>(address)) != PROT_NONE;
    }

private:
    // 0 if the dynamic section lacks the tag.
    [[nodiscard]] Address entry(Elf64_Sxword tag) const {
        for (int each = 0; each < info_.dlpi_phnum; ++each) {
            if (info_.dlpi_phdr[each].p_type != PT_DYNAMIC) continue;
            const auto* item = at<const Elf64_Dyn>(info_.dlpi_addr + info_.dlpi_phdr[each].p_vaddr);
            while (item->d_tag != DT_NULL && item->d_tag != tag) ++item;
            return item->d_tag == tag ? item->d_un.d_val : 0;
        }
        return 0;
    }

    // glibc adds the base to these entries, except in a read-only section such as the vDSO's.
    template <typename T>
    [[nodiscard]] T* table(Elf64_Sxword tag) const {
        const Address address = entry(tag);
        if (address == 0) return nullptr;
        return at<T>(protection_of(address) == PROT_NONE ? info_.dlpi_addr + address : address);
    }

    [[nodiscard]] Elf64_Sym* definition_of(const char* name) const {
        constexpr Elf64_Versym not_the_default_version = 0x8000;
        auto* symbols = table<Elf64_Sym>(DT_SYMTAB);
        const auto* names = table<const char>(DT_STRTAB);
        const auto* versions = table<const Elf64_Versym>(DT_VERSYM);
        for (std::size_t each = symbol_count(); each-- > 0;) {
            if (symbols[each].st_shndx != SHN_UNDEF &&
                (versions == nullptr || (versions[each] & not_the_default_version) == 0) &&
                std::strcmp(names + symbols[each].st_name, name) == 0) {
                return &symbols[each];
            }
        }
        return nullptr;
    }

    // Only the hash tables tell. In GNU's, the last symbol ends the chain that starts highest.
    [[nodiscard]] std::size_t symbol_count() const {
        const auto* words = table<const std::uint32_t>(DT_GNU_HASH);
        if (words == nullptr) return entry(DT_HASH) == 0 ? 0 : table<const Elf_Symndx>(DT_HASH)[1];
        const std::size_t bucket_count = words[0];
        const std::size_t first_hashed = words[1];
        const std::uint32_t* buckets = words + 4 + std::size_t{2} * words[2];
        std::size_t last = 0;
        for (std::size_t each = 0; each < bucket_count; ++each) {
            if (buckets[each] > last) last = buckets[each];
        }
        if (last == 0) return 0;
        while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
        return last + 1;
    }

    // As the loader left it; PROT_NONE outside this object.
    [[nodiscard]] int protection_of(Address address) const {
        int protection = PROT_NONE;
        for (int each = 0; each < info_.dlpi_phnum; ++each) {
            const Elf64_Phdr& segment = info_.dlpi_phdr[each];
            const Address start = info_.dlpi_addr + segment.p_vaddr;
            const Address end = start + segment.p_memsz;
            if (segment.p_type == PT_GNU_RELRO && page_of(start) <= address &&
                address < page_of(end)) {
                return PROT_READ;
            }
            if (segment.p_type == PT_LOAD && start <= address && address < end) {
                protection = PROT_READ | ((segment.p_flags & PF_W) != 0 ? PROT_WRITE : 0) |
                             ((segment.p_flags & PF_X) != 0 ? PROT_EXEC : 0);
            }
        }
        return protection;
    }

    // The page stays executable meanwhile: on aarch64 the symbols may share it with running code.
    // NOLINTNEXTLINE(readability-non-const-parameter): the builtin writes
    [[nodiscard]] bool store(Address* place, Address value) const {
        const int protection = protection_of(reinterpret_cast<Address>(place));
        const bool read_only = (protection & PROT_WRITE) == 0;
        void* page = at<void>(page_of(reinterpret_cast<Address>(place)));
        if (read_only && mprotect(page, page_size_, protection | PROT_WRITE) != 0) return false;
        __atomic_store_n(place, value, __ATOMIC_RELEASE);
        if (read_only) mprotect(page, page_size_, protection);
        return true;
    }

    [[nodiscard]] Address page_of(Address address) const { return address - address % page_size_; }

    const dl_phdr_info& info_;
    Address page_size_ = static_cast<Address>(getpagesize());
};

template <typename Visit>
void for_each_object(Visit visit) {
    dl_iterate_phdr(
        [](dl_phdr_info* info, std::size_t /*size*/, void* each) {
            (*static_cast<Visit*>(each))(LoadedObject(*info));
            return 0;
        },
        &visit);
}

}  // namespace

bool rebind(const char* name, void* stand_in, void*& original) {
    Rebinding function{name, stand_in, original, false};
    // Objects come in the order of lookup, so another tool's wrapper comes before libc's function.
    for_each_object([&](const LoadedObject& object) {
        if (original == nullptr) object.redefine(function);
    });
    if (original == nullptr) return !function.failed;
    for_each_object([&](const LoadedObject& object) {
        const auto replace = [&](const char* symbol, const void* content) {
            return content == original && std::strcmp(symbol, name) == 0 ? stand_in : nullptr;
        };
        if (!object.redirect(replace)) function.failed = true;
    });
    return !function.failed;
}

int rebind_in(const void* address, void* (*stand_in_for)(const char* name)) {
    int count = 0;
    const auto replace = [&](const char* symbol, const void* /*content*/) {
        void* stand_in = stand_in_for(symbol);
        count += stand_in == nullptr ? 0 : 1;
        return stand_in;
    };
    for_each_object([&](const LoadedObject& object) {
        if (object.contains(address) && !object.redirect(replace)) count = 0;
    });
    return count;
}

}  // namespace peerscope
