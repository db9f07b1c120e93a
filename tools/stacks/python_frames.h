// Python's frames, read from the memory of a CPython that goes on running. Whatever is read may be
// torn, so each object's type is checked.
#pragma once

#include "tools/stacks/unwinder.h"

namespace peerscope {

// Those of all ranks.
class PythonFunctions {
public:
    struct Function {
        std::string name;
        std::string file;
        std::size_t interpreter;  // its module
    };

    std::uint32_t number_of(Function function);
    const Function& operator[](std::uint32_t number) const { return functions_[number]; }

private:
    std::deque<Function> functions_;
    std::unordered_map<std::string, std::uint32_t> numbers_;
};

struct PythonLayout;

class PythonFrames {
public:
    // `space` must have an interpreter.
    PythonFrames(AddressSpace& space, const Modules& modules, PythonFunctions& functions);

    // False if it is not CPython at all.
    [[nodiscard]] bool is_cpython() const { return runtime_ != 0; }
    [[nodiscard]] bool is_readable() const { return layout_ != nullptr; }

    // Puts a thread's Python frames in place of the interpreter's own. `native` may be empty.
    // False if it has none, and then `native` stays as it is.
    bool merge_into(std::vector<Location>& native, int thread);

private:
    struct Code {
        std::uint32_t function;
        int first_line;
        std::string lines;
    };

    bool find_runtime(const Module& module, std::uint64_t bias, std::uint64_t& version_at);
    void choose_layout(std::uint64_t version_at);
    std::uint64_t innermost_frame(int thread);
    bool read_frames(int thread);
    const Code* code_at(std::uint64_t address);
    bool is_type(std::uint64_t type, const char* name, std::uint64_t& known);
    std::optional<std::string> text_at(std::uint64_t address);

    AddressSpace& space_;
    PythonFunctions& functions_;
    std::size_t module_ = 0;
    bool is_embedded_;
    bool has_pygc_enable_ = false;
    std::uint64_t runtime_ = 0;
    std::pair<Location, Location> evaluator_{};
    const PythonLayout* layout_ = nullptr;
    // These three offsets may differ between patch releases.
    std::uint64_t interpreters_at_ = 0;
    std::uint64_t next_interpreter_at_ = 0;
    std::uint64_t threads_at_ = 0;
    std::uint64_t code_type_ = 0;
    std::uint64_t text_type_ = 0;
    std::unordered_map<std::uint64_t, Code> codes_;
    std::size_t code_bytes_ = 0;
    std::vector<Location> frames_;
};

}  // namespace peerscope
