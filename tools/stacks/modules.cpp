#include "tools/stacks/modules.h"

#include <elfutils/libdwelf.h>
#include <fcntl.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "common/base/text.h"

namespace peerscope {
namespace {

// A program that compiles code as it runs may load libraries without end.
constexpr std::size_t most_modules = 1024;
constexpr std::size_t further_modules = 1;

using OwnedElf = std::unique_ptr<Elf, decltype(&elf_end)>;

OwnedElf elf_in(int file) { return {elf_begin(file, ELF_C_READ_MMAP, nullptr), elf_end}; }

int open_to_read(const std::string& path) {
    return open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
}

std::string build_id_of(Elf* elf) {
    const void* bytes = nullptr;
    const ssize_t size = elf == nullptr ? 0 : dwelf_elf_gnu_build_id(elf, &bytes);
    Text text;
    for (ssize_t index = 0; index < size; ++index) {
        text.format("%02x", static_cast<const unsigned char*>(bytes)[index]);
    }
    return text.c_str();
}

std::vector<GElf_Phdr> loaded_segments(Elf* elf) {
    std::vector<GElf_Phdr> segments;
    GElf_Phdr segment{};
    for (int index = 0; elf != nullptr && gelf_getphdr(elf, index, &segment) != nullptr; ++index) {
        if (segment.p_type == PT_LOAD) segments.push_back(segment);
    }
    return segments;
}

bool can_all_read(const std::string& path) {
    for (std::size_t end = 0; end != std::string::npos;) {
        end = path.find('/', end + 1);
        struct stat status {};
        const mode_t needed = end == std::string::npos ? S_IROTH : S_IXOTH;
        if (stat(path.substr(0, end).c_str(), &status) != 0 || (status.st_mode & needed) == 0) {
            return false;
        }
    }
    return true;
}

// Under an overlay, /proc may give another inode. The build id in the first page then tells.
bool is_mapped(const Module& module, const Mapping& mapping, const Modules::ReadMemory& read) {
    const std::vector<GElf_Phdr> segments = loaded_segments(module.elf);
    if (segments.empty()) return false;
    if (module.opened.st_ino == mapping.inode) return true;
    std::array<char, 1024> loaded{};
    std::array<char, 1024> stored{};
    const std::uint64_t start =
        mapping.start - module.address_at(mapping.offset) + segments[0].p_vaddr;
    return !build_id_of(module.elf).empty() && read(start, loaded.data(), loaded.size()) &&
           pread(module.file, stored.data(), stored.size(), 0) > 0 && loaded == stored;
}

void open_file(Module& module, const Mapping& mapping, int process,
               const Modules::ReadMemory& read) {
    for (const std::string& path : {module.path, "/proc/" + std::to_string(process) + "/exe"}) {
        module.file = open_to_read(path);
        if (module.file < 0) continue;
        const bool is_file =
            fstat(module.file, &module.opened) == 0 && S_ISREG(module.opened.st_mode);
        module.elf = is_file ? elf_begin(module.file, ELF_C_READ_MMAP_PRIVATE, nullptr) : nullptr;
        if (is_mapped(module, mapping, read)) {
            module.is_public = path == module.path && can_all_read(path);
            return;
        }
        elf_end(std::exchange(module.elf, nullptr));
        close(std::exchange(module.file, -1));
    }
}

// The kernel gives every process the same.
Elf* own_vdso() {
    const auto* header = reinterpret_cast<const Elf64_Ehdr*>(getauxval(AT_SYSINFO_EHDR));
    if (header == nullptr) return nullptr;
    const auto* bytes = reinterpret_cast<const char*>(header);
    static std::string copy(bytes, header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr));
    return elf_memory(copy.data(), copy.size());
}

int offer_elf(Dwfl_Module* /*tables*/, void** module, const char* /*name*/, Dwarf_Addr /*base*/,
              char** /*file_name*/, Elf** elf) {
    *elf = static_cast<Module*>(*module)->elf;
    return -1;
}

// In place of libdw's own search, which may ask a debuginfod server.
int offer_debug_file(Dwfl_Module* /*tables*/, void** own, const char* /*name*/, Dwarf_Addr /*base*/,
                     const char* /*file_name*/, const char* /*link*/, GElf_Word /*checksum*/,
                     char** /*debug_name*/) {
    auto& module = *static_cast<Module*>(*own);
    const int file =
        std::exchange(module.has_offered_debug_file, true) ? -1 : module.open_debug_file();
    if (file < 0 || packed_debug_bytes(file) <= most_packed_debug_bytes) return file;
    close(file);
    return -1;
}

constexpr Dwfl_Callbacks callbacks{offer_elf, offer_debug_file, nullptr, nullptr};

}  // namespace

std::uint64_t Module::address_at(std::uint64_t offset) const {
    const auto page = static_cast<std::uint64_t>(getpagesize());
    for (const GElf_Phdr& segment : loaded_segments(elf)) {
        if ((segment.p_flags & PF_X) != 0 && offset >= segment.p_offset / page * page &&
            offset < segment.p_offset + segment.p_filesz) {
            return segment.p_vaddr - segment.p_offset + offset;
        }
    }
    return offset;
}

std::string_view Module::code_at(std::uint64_t address, std::size_t size) const {
    std::size_t length = 0;
    const char* bytes = elf_rawfile(elf, &length);
    for (const GElf_Phdr& segment : loaded_segments(elf)) {
        const std::uint64_t offset = segment.p_offset + (address - segment.p_vaddr);
        if (bytes != nullptr && address - segment.p_vaddr < segment.p_filesz && offset < length &&
            size <= length - offset) {
            return {bytes + offset, size};
        }
    }
    return {};
}

bool Module::is_unchanged() const {
    struct stat now {};
    return file < 0 || (fstat(file, &now) == 0 && now.st_size == opened.st_size &&
                        now.st_mtim.tv_sec == opened.st_mtim.tv_sec &&
                        now.st_mtim.tv_nsec == opened.st_mtim.tv_nsec);
}

int Module::open_debug_file() const {
    if (build_id.size() < 3) return -1;
    const std::string system = "/usr/lib/debug";
    std::vector<std::string> paths{system + "/.build-id/" + build_id.substr(0, 2) + "/" +
                                   build_id.substr(2) + ".debug"};
    GElf_Word checksum = 0;
    if (const char* link = dwelf_elf_gnu_debuglink(elf, &checksum)) {
        const std::string folder = path.substr(0, path.rfind('/') + 1);
        paths.insert(paths.end(),
                     {folder + link, folder + ".debug/" + link, system + folder + link});
    }
    for (const std::string& one : paths) {
        const int found = one == path ? -1 : open_to_read(one);
        if (found < 0) continue;
        if (build_id_of(elf_in(found).get()) == build_id) return found;
        close(found);
    }
    return -1;
}

std::int64_t packed_debug_bytes(int file) {
    const OwnedElf elf = elf_in(file);
    std::size_t names = 0;
    if (elf_getshdrstrndx(elf.get(), &names) != 0) return -1;
    std::uint64_t packed = 0;
    bool has_lines = false;
    for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf.get(), section)) != nullptr;) {
        GElf_Shdr header{};
        GElf_Chdr packing{};
        gelf_getshdr(section, &header);
        const char* name = elf_strptr(elf.get(), names, header.sh_name);
        has_lines = has_lines || (name != nullptr && same_text(name, ".debug_line"));
        if ((header.sh_flags & SHF_COMPRESSED) != 0 && gelf_getchdr(section, &packing) != nullptr) {
            packed += std::min<std::uint64_t>(packing.ch_size, INT32_MAX);
        }
    }
    return has_lines ? static_cast<std::int64_t>(packed) : -1;
}

Modules::Modules()
    : session_(dwfl_begin(&callbacks)),
      modules_{{generated, "(generated code)"}, {further_modules, "(further libraries)"}} {}

const Module& Modules::of(const Mapping& mapping, int process, const ReadMemory& read) {
    const std::string deleted = " (deleted)";
    std::string path = mapping.path;
    if (path.size() > deleted.size() && path.rfind(deleted) == path.size() - deleted.size()) {
        path.resize(path.size() - deleted.size());
    }
    const auto known = numbers_.find({mapping.inode, path});
    if (known != numbers_.end()) return modules_[known->second];
    if (modules_.size() == most_modules) return modules_[further_modules];
    numbers_[{mapping.inode, path}] = modules_.size();
    Module& module = modules_.emplace_back(Module{modules_.size(), path});
    if (path == "[vdso]") {
        module.path = "linux-vdso.so.1";
        module.elf = own_vdso();
        module.is_public = true;
    } else {
        open_file(module, mapping, process, read);
    }
    module.build_id = build_id_of(module.elf);
    report(module);
    return module;
}

void Modules::report(Module& module) {
    const std::vector<GElf_Phdr> segments = loaded_segments(module.elf);
    if (segments.empty()) return;
    const std::uint64_t start = segments.front().p_vaddr & -segments.front().p_align;
    const std::uint64_t end = segments.back().p_vaddr + segments.back().p_memsz;
    if (end != address_of(end)) return;
    dwfl_report_begin_add(session_);
    module.tables =
        dwfl_report_module(session_, module.path.c_str(), native_location(module.number, start),
                           native_location(module.number, end));
    dwfl_report_end(session_, nullptr, nullptr);
    void** own = nullptr;
    if (dwfl_module_info(module.tables, &own, nullptr, nullptr, nullptr, nullptr, nullptr,
                         nullptr) != nullptr) {
        *own = &module;
    }
}

}  // namespace peerscope
