#include "tools/stacks/address_space.h"

#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <climits>
#include <fstream>

#include "common/base/kernel_file.h"

namespace peerscope {
namespace {

bool is_named(const std::string& path, const char* start) {
    return starts_with(path.c_str() + (path.rfind('/') + 1), start);
}

}  // namespace

bool AddressSpace::refresh(Nanoseconds since) {
    if (read_at_ >= since) return false;
    read_at_ = monotonic_clock();
    std::ifstream maps("/proc/" + std::to_string(process_) + "/maps");
    for (std::string line; std::getline(maps, line);) {
        if (line.find("xp ") != line.find(' ') + 3) continue;
        Mapping mapping{};
        int path_at = 0;
        if (std::sscanf(line.c_str(), "%" SCNx64 "-%" SCNx64 " %*s %" SCNx64 " %*s %" SCNu64 " %n",
                        &mapping.start, &mapping.end, &mapping.offset, &mapping.inode,
                        &path_at) == 4) {
            mapping.path = line.substr(static_cast<std::size_t>(path_at));
            add(std::move(mapping));
        }
    }
    return true;
}

// What has been unmapped stays until something takes its place: no stack leads there any more.
void AddressSpace::add(Mapping mapping) {
    if (mapping.inode == 0 && mapping.path != "[vdso]") mapping.path.clear();
    const auto first =
        std::partition_point(regions_.begin(), regions_.end(),
                             [&](const Region& one) { return one.mapping.end <= mapping.start; });
    const auto last = std::partition_point(
        first, regions_.end(), [&](const Region& one) { return one.mapping.start < mapping.end; });
    // Patching a page of code reports that page alone.
    if (first != last && first->mapping.inode == mapping.inode &&
        first->mapping.start <= mapping.start && first->mapping.end >= mapping.end &&
        first->mapping.start - first->mapping.offset == mapping.start - mapping.offset) {
        return;
    }
    if (is_named(mapping.path, "libpython3.") ||
        (!interpreter_ && is_named(mapping.path, "python"))) {
        if (!is_named(mapping.path, "libpython3.so")) interpreter_ = mapping.start;
    }
    regions_.insert(regions_.erase(first, last), {std::move(mapping)});
}

AddressSpace::Region* AddressSpace::region_at(std::uint64_t address) {
    const auto found =
        std::partition_point(regions_.begin(), regions_.end(),
                             [&](const Region& one) { return one.mapping.end <= address; });
    return found != regions_.end() && found->mapping.start <= address ? &*found : nullptr;
}

std::uint64_t AddressSpace::translate(std::uint64_t address) {
#if defined(__aarch64__)
    // A return address may be signed in its upper bits.
    const std::uint64_t plain = address & ((std::uint64_t{1} << 48U) - 1);
#else
    const std::uint64_t plain = address;
#endif
    Region* region = region_at(plain);
    if (region == nullptr || region->mapping.path.empty()) return address;
    if (region->start == 0) {
        const Module& module = modules_.of(
            region->mapping, process_,
            [&](std::uint64_t at, void* bytes, std::size_t size) { return read(at, bytes, size); });
        region->start =
            native_location(module.number, address_of(module.address_at(region->mapping.offset)));
    }
    const Location at = region->start + (plain - region->mapping.start);
    return module_of(at) == module_of(region->start) ? at : region->start;
}

bool AddressSpace::is_generated_code(std::uint64_t address) {
    const Region* region = region_at(address);
    return region != nullptr && region->mapping.path.empty();
}

bool AddressSpace::is_interpreter_embedded() const {
    std::array<char, PATH_MAX> path{};
    const std::string link = "/proc/" + std::to_string(process_) + "/exe";
    return readlink(link.c_str(), path.data(), path.size() - 1) > 0 &&
           !is_named(path.data(), "python");
}

bool AddressSpace::is_there() const {
    return numbers_in<1>(KernelFile(Text().format("/proc/%d/statm", process_)).text())[0] > 0;
}

bool AddressSpace::is_refused() { return word_at(0) == 0 && (errno == EPERM || errno == ENOSYS); }

// Unlike /proc/PID/mem, this never reads a device's registers.
std::size_t AddressSpace::read_some(std::uint64_t address, void* bytes, std::size_t size) {
    const iovec own{bytes, size};
    const iovec theirs{reinterpret_cast<void*>(address), size};
    return static_cast<std::size_t>(
        std::max<ssize_t>(process_vm_readv(id_, &own, 1, &theirs, 1, 0), 0));
}

}  // namespace peerscope
