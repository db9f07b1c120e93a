// A rank's memory, and the code that is mapped in it. Reading it does not disturb the rank.
#pragma once

#include <optional>

#include "common/base/clock.h"
#include "tools/stacks/modules.h"

namespace peerscope {

class AddressSpace {
public:
    // `process` is as /proc numbers it, and `id` as system calls do.
    AddressSpace(Modules& modules, int process, int id)
        : modules_(modules), process_(process), id_(id) {}

    // Reads the mappings again, if that was last done before `since`. True if it did.
    bool refresh(Nanoseconds since);
    void add(Mapping mapping);

    // The Location of an address in a file's code. Any other number stays as it is.
    std::uint64_t translate(std::uint64_t address);
    [[nodiscard]] bool is_generated_code(std::uint64_t address);

    // An address in the code of CPython, if the process has loaded that.
    [[nodiscard]] std::optional<std::uint64_t> interpreter() const { return interpreter_; }
    [[nodiscard]] bool is_interpreter_embedded() const;

    // Whether the process still has its memory; and whether the kernel keeps us from reading it.
    [[nodiscard]] bool is_there() const;
    [[nodiscard]] bool is_refused();

    // Returns how many bytes could be read.
    std::size_t read_some(std::uint64_t address, void* bytes, std::size_t size);
    bool read(std::uint64_t address, void* bytes, std::size_t size) {
        return read_some(address, bytes, size) == size;
    }
    // 0 if it cannot be read.
    std::uint64_t word_at(std::uint64_t address) {
        std::uint64_t word = 0;
        return read(address, &word, sizeof word) ? word : 0;
    }

private:
    struct Region {
        Mapping mapping;
        Location start = 0;  // 0 until it is needed
    };

    Region* region_at(std::uint64_t address);

    Modules& modules_;
    int process_;
    int id_;
    std::vector<Region> regions_;  // by address
    std::optional<std::uint64_t> interpreter_;
    Nanoseconds read_at_ = INT64_MIN;
};

}  // namespace peerscope
