// The executables and libraries of a node's ranks. Each is opened once, and lies at the same
// Location for all ranks, so that one set of libdw's tables serves them all.
#pragma once

#include <elfutils/libdwfl.h>
#include <sys/stat.h>

#include <deque>
#include <functional>
#include <map>
#include <string>

#include "tools/stacks/stack_tree.h"

namespace peerscope {

// A file's executable part in a process.
struct Mapping {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t offset;
    std::uint64_t inode;
    std::string path;  // empty for generated code
};

struct Module {
    std::size_t number;
    std::string path;
    std::string build_id{};
    bool is_public = false;

    // The rest is set only if the very file that was mapped could be opened.
    Dwfl_Module* tables = nullptr;
    Elf* elf = nullptr;
    int file = -1;
    struct stat opened {};
    bool has_offered_debug_file = false;

    [[nodiscard]] std::string name() const { return path.substr(path.rfind('/') + 1); }
    // The address in the file's own terms at which a mapping of it begins.
    [[nodiscard]] std::uint64_t address_at(std::uint64_t offset) const;
    // Empty unless all of it is in the file.
    [[nodiscard]] std::string_view code_at(std::uint64_t address, std::size_t size) const;
    // False once the file has been overwritten.
    [[nodiscard]] bool is_unchanged() const;
    // A separate file of debugging information that has the same build id, or -1. No server is
    // asked.
    [[nodiscard]] int open_debug_file() const;
};

// The bytes that libdw would unpack to read a file's debugging information; -1 if it has none.
std::int64_t packed_debug_bytes(int file);
constexpr std::int64_t most_packed_debug_bytes = 32 << 20;

class Modules {
public:
    using ReadMemory = std::function<bool(std::uint64_t address, void* bytes, std::size_t size)>;

    static constexpr std::size_t generated = 0;

    Modules();
    Modules(const Modules&) = delete;
    Modules& operator=(const Modules&) = delete;

    // `process` is as /proc numbers it.
    const Module& of(const Mapping& mapping, int process, const ReadMemory& read);

    const Module& operator[](std::size_t number) const { return modules_[number]; }
    [[nodiscard]] bool has(std::size_t number) const { return number < modules_.size(); }
    [[nodiscard]] Dwfl* session() const { return session_; }

private:
    void report(Module& module);

    Dwfl* session_;
    std::deque<Module> modules_;
    std::map<std::pair<std::uint64_t, std::string>, std::size_t> numbers_;
};

}  // namespace peerscope
