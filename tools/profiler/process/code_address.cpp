#include "tools/profiler/process/code_address.h"

#include <link.h>

#include <array>
#include <climits>

#include "common/base/hash_map.h"
#include "common/base/immortal.h"
#include "common/base/text.h"

namespace peerscope::shim {
namespace {

Immortal<HashMap<const void*, CodeAddress>> located;

struct Search {
    std::uintptr_t code;
    Text file;
    Text build_id;
    std::uintptr_t base;
};

void read_build_id(const char* notes, const ElfW(Phdr) & segment, Text& hexadecimal) {
    const std::size_t alignment = segment.p_align == 8 ? 8 : 4;
    const auto aligned = [=](std::size_t at) { return (at + alignment - 1) & ~(alignment - 1); };
    for (std::size_t at = 0; at + sizeof(ElfW(Nhdr)) <= segment.p_memsz;) {
        const auto* note = reinterpret_cast<const ElfW(Nhdr)*>(notes + at);
        const std::size_t name = at + sizeof *note;
        const std::size_t content = aligned(name + note->n_namesz);
        at = aligned(content + note->n_descsz);
        if (note->n_type != NT_GNU_BUILD_ID || !same_text(notes + name, ELF_NOTE_GNU)) continue;
        for (std::size_t byte = 0; byte < note->n_descsz; ++byte) {
            hexadecimal.format("%02x", static_cast<unsigned char>(notes[content + byte]));
        }
        return;
    }
}

int examine(dl_phdr_info* object, std::size_t /*size*/, void* context) {
    auto& search = *static_cast<Search*>(context);
    const auto* first = object->dlpi_phdr;
    const auto* last = first + object->dlpi_phnum;
    const auto holds_code = [&](const ElfW(Phdr) & segment) {
        return segment.p_type == PT_LOAD &&
               search.code - (object->dlpi_addr + segment.p_vaddr) < segment.p_memsz;
    };
    if (std::none_of(first, last, holds_code)) return 0;
    search.base = object->dlpi_addr;
    search.file.append(object->dlpi_name[0] == '\0' ? "/proc/self/exe" : object->dlpi_name);
    for (const auto* segment = first; segment != last; ++segment) {
        if (segment->p_type != PT_NOTE || !search.build_id.empty()) continue;
        read_build_id(reinterpret_cast<const char*>(search.base + segment->p_vaddr), *segment,
                      search.build_id);
    }
    return 1;
}

const char* kept(const char* text) {
    const char* copy = lasting_copy(text);
    return copy == nullptr ? "" : copy;
}

}  // namespace

CodeAddress locate(const void* code) {
    Search search{reinterpret_cast<std::uintptr_t>(code), {}, {}, 0};
    dl_iterate_phdr(examine, &search);
    std::array<char, PATH_MAX> path{};
    const bool found = realpath(search.file.c_str(), path.data()) != nullptr;
    return {kept(found ? path.data() : search.file.c_str()), kept(search.build_id.c_str()),
            search.code - search.base};
}

CodeAddress locate_once(const void* code) {
    if (const CodeAddress* known = located->find(code)) return *known;
    const CodeAddress address = locate(code);
    located->set(code, address);
    return address;
}

}  // namespace peerscope::shim
