#include "tools/stacks/python_frames.h"

#include <algorithm>

#include "common/base/text.h"
#include "tools/stacks/python_layout.h"
#include "tools/stacks/python_lines.h"

namespace peerscope {
namespace {

// A program may make functions without end.
constexpr std::size_t most_functions = 20'000;
constexpr std::size_t most_code_bytes = 128 << 10;
constexpr std::size_t longest_text = 400;
constexpr int most_threads = 1024;

// The start of an object.
template <std::size_t Size>
struct Copy {
    std::array<char, Size> bytes{};

    bool read(AddressSpace& space, std::uint64_t address) {
        return space.read(address, bytes.data(), Size);
    }
    template <typename Value = std::uint64_t>
    [[nodiscard]] Value at(int offset) const {
        Value value{};
        std::memcpy(&value, bytes.data() + offset, sizeof value);
        return value;
    }
};

// A byte that was no UTF-8 in a file's name has become a surrogate.
void append_utf8(std::string& text, std::uint32_t point) {
    if (point < 0x80 || (point >= 0xdc80 && point <= 0xdcff))
        return text.push_back(static_cast<char>(point));
    const unsigned further = point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
    text.push_back(static_cast<char>(0xff80U >> further | point >> (6 * further)));
    for (unsigned left = further; left-- > 0;) {
        text.push_back(static_cast<char>(0x80U | (point >> (6 * left) & 63U)));
    }
}

}  // namespace

std::uint32_t PythonFunctions::number_of(Function function) {
    const auto key = [&] { return function.name + '\0' + function.file; };
    if (functions_.size() >= most_functions && numbers_.count(key()) == 0) {
        function = {"(further functions)", "", function.interpreter};
    }
    const auto [found, is_new] = numbers_.try_emplace(key(), functions_.size());
    if (is_new) functions_.push_back(std::move(function));
    return found->second;
}

PythonFrames::PythonFrames(AddressSpace& space, const Modules& modules, PythonFunctions& functions)
    : space_(space), functions_(functions), is_embedded_(space.is_interpreter_embedded()) {
    const std::uint64_t address = *space.interpreter();
    const Location at = space.translate(address);
    if (!is_native(at)) return;
    module_ = module_of(at);
    std::uint64_t version_at = 0;
    if (find_runtime(modules[module_], address - at, version_at)) choose_layout(version_at);
}

bool PythonFrames::find_runtime(const Module& module, std::uint64_t bias,
                                std::uint64_t& version_at) {
    const int count = module.tables == nullptr ? 0 : dwfl_module_getsymtab(module.tables);
    for (int index = 0; index < count; ++index) {
        GElf_Sym symbol{};
        GElf_Addr at = 0;
        const char* name =
            dwfl_module_getsym_info(module.tables, index, &symbol, &at, nullptr, nullptr, nullptr);
        if (name == nullptr || symbol.st_shndx == SHN_UNDEF) continue;
        if (same_text(name, "_PyRuntime")) runtime_ = at + bias;
        if (same_text(name, "Py_Version")) version_at = at + bias;
        if (same_text(name, "PyGC_Enable")) has_pygc_enable_ = true;
        if (same_text(name, "_PyEval_EvalFrameDefault")) evaluator_ = {at, at + symbol.st_size};
    }
    return runtime_ != 0;
}

// PyGC_Enable came with 3.10, and Py_Version with 3.11.
void PythonFrames::choose_layout(std::uint64_t version_at) {
    const std::uint64_t version = version_at != 0    ? space_.word_at(version_at) >> 16U
                                  : has_pygc_enable_ ? 0x30a
                                                     : 0;
    const auto* layout = std::find_if(python_layouts.begin(), python_layouts.end(), [&](auto& one) {
        return version == 0x300U + static_cast<unsigned>(one.minor);
    });
    if (layout == python_layouts.end()) return;
    const bool tells_offsets = layout->minor >= 13;
    if (tells_offsets && space_.word_at(runtime_ + python_offset::free_threaded) != 0) return;
    const auto offset = [&](int place) {
        return tells_offsets ? space_.word_at(runtime_ + place) : static_cast<std::uint64_t>(place);
    };
    interpreters_at_ = offset(layout->interpreters);
    next_interpreter_at_ = offset(layout->next_interpreter);
    threads_at_ = offset(layout->threads);
    layout_ = layout;
}

std::uint64_t PythonFrames::innermost_frame(int thread) {
    const auto is_wanted = [&](std::uint64_t id) {
        if (layout_->minor > 10) return id == static_cast<std::uint64_t>(thread);
        // The C library keeps the kernel's number somewhere in the thread's own block.
        std::array<int, 192> block{};
        return space_.read(id, block.data(), sizeof block) &&
               std::find(block.begin(), block.end(), thread) != block.end();
    };
    int left = most_threads;
    for (std::uint64_t interpreter = space_.word_at(runtime_ + interpreters_at_);
         interpreter != 0 && --left > 0;
         interpreter = space_.word_at(interpreter + next_interpreter_at_)) {
        Copy<184> state;
        for (std::uint64_t at = space_.word_at(interpreter + threads_at_);
             at != 0 && --left > 0 && state.read(space_, at);
             at = state.at(python_offset::next_thread)) {
            if (!is_wanted(state.at(layout_->thread_id))) continue;
            const std::uint64_t frame = state.at(layout_->frame);
            const int inner = layout_->frame_in_cframe;
            return inner == PythonLayout::none ? frame : space_.word_at(frame + inner);
        }
    }
    return 0;
}

bool PythonFrames::read_frames(int thread) {
    const PythonLayout& layout = *layout_;
    // First all the frames, which change far sooner than their code does.
    std::vector<std::pair<std::uint64_t, long>> places;
    bool is_cut = false;
    std::uint64_t address = innermost_frame(thread);
    for (std::size_t depth = 0; address != 0 && depth < Unwinder::deepest; ++depth) {
        Copy<104> frame;
        if (space_.read_some(address, frame.bytes.data(), frame.bytes.size()) < 80) return false;
        const int owner = layout.owner == PythonLayout::none ? 0 : frame.at<char>(layout.owner);
        std::uint64_t previous = frame.at(layout.previous);
        // A generator that has yielded meanwhile has no caller until it runs again.
        for (int left = 8; owner == owned_by_generator && previous == 0 && left > 0; --left) {
            previous = space_.word_at(address + layout.previous);
        }
        is_cut = owner == owned_by_generator;
        address = previous;
        if (owner >= owned_by_c) continue;
        const std::uint64_t code = frame.at(layout.code) & ~std::uint64_t{3};  // 3.14 tags it
        places.emplace_back(
            code, layout.bytecode == PythonLayout::none
                      ? 2L * frame.at<int>(layout.instruction)
                      : static_cast<long>(frame.at(layout.instruction) - code) - layout.bytecode);
    }
    frames_.clear();
    for (const auto& [at, offset] : places) {
        const Code* code = code_at(at);
        if (code == nullptr) return false;
        const int line = python_line(code->lines, code->first_line, offset, layout.minor);
        // The interpreter makes a frame of its own for the end of __init__.
        if (code->first_line > 0 && !code->lines.empty() &&
            functions_[code->function].file != "__init__") {
            frames_.push_back(python_location(code->function, static_cast<std::uint32_t>(line)));
        }
    }
    if (address != 0 || is_cut) frames_.push_back(cut_off);
    return !frames_.empty();
}

const PythonFrames::Code* PythonFrames::code_at(std::uint64_t address) {
    const PythonLayout& layout = *layout_;
    Copy<144> object;
    if (!object.read(space_, address) ||
        !is_type(object.at(python_offset::type), "code", code_type_)) {
        return nullptr;
    }
    const int first_line = object.at<int>(layout.first_line);
    const std::array<std::uint64_t, 5> identity{address, object.at(layout.name),
                                                object.at(layout.file), object.at(layout.lines),
                                                static_cast<std::uint64_t>(first_line)};
    const std::uint64_t key = hash_bytes(identity.data(), sizeof identity);
    if (const auto known = codes_.find(key); known != codes_.end()) return &known->second;

    std::optional<std::string> name = text_at(object.at(layout.name));
    std::optional<std::string> file = text_at(object.at(layout.file));
    const std::uint64_t table = object.at(layout.lines);
    std::string lines(
        std::min<std::size_t>(space_.word_at(table + python_offset::length), most_code_bytes),
        '\0');
    if (!name || !file || !space_.read(table + python_offset::bytes, lines.data(), lines.size()))
        return nullptr;
    if (code_bytes_ > most_code_bytes) {
        codes_.clear();
        code_bytes_ = 0;
    }
    code_bytes_ += sizeof(Code) + lines.size();
    const std::uint32_t function =
        functions_.number_of({std::move(*name), std::move(*file), module_});
    return &(codes_[key] = {function, first_line, std::move(lines)});
}

bool PythonFrames::is_type(std::uint64_t type, const char* name, std::uint64_t& known) {
    std::array<char, 8> found{};
    if (known == 0 &&
        space_.read(space_.word_at(type + python_offset::type_name), found.data(),
                    std::strlen(name) + 1) &&
        same_text(found.data(), name)) {
        known = type;
    }
    return known != 0 && type == known;
}

std::optional<std::string> PythonFrames::text_at(std::uint64_t address) {
    Copy<40> object;
    if (!object.read(space_, address) ||
        !is_type(object.at(python_offset::type), "str", text_type_))
        return {};
    const auto state = object.at<std::uint8_t>(python_offset::text_state);
    const std::size_t width = state >> 2U & 7U;
    const bool is_compact = (state & 32U) != 0;
    const bool is_ascii = (state & 64U) != 0;
    const std::size_t length =
        std::min<std::size_t>(object.at(python_offset::length), longest_text);
    std::vector<char> characters(length * width);
    if (!is_compact || width == 0 || width > 4 ||
        !space_.read(address + (is_ascii ? layout_->ascii : layout_->other_characters),
                     characters.data(), characters.size())) {
        return {};
    }
    std::string text;
    for (std::size_t index = 0; index < length; ++index) {
        std::uint32_t point = 0;
        std::memcpy(&point, &characters[index * width], width);
        if (point == 0 || point > 0x10ffff) return {};
        append_utf8(text, point);
    }
    return text;
}

bool PythonFrames::merge_into(std::vector<Location>& native, int thread) {
    const auto is_own = [&](Location at) { return is_native(at) && module_of(at) == module_; };
    const auto evaluates = [&](Location at) {
        return at >= evaluator_.first && at < evaluator_.second;
    };
    const bool is_whole = !native.empty() && native.back() != cut_off;
    if (is_whole && std::none_of(native.begin(), native.end(), is_own)) return false;
    if (!read_frames(thread) && !read_frames(thread)) return false;

    // What Python has called, its own frames, and the program that it is embedded in.
    auto inner_end = std::find_if(native.begin(), native.end(), evaluates);
    if (inner_end == native.end()) inner_end = std::find_if(native.begin(), native.end(), is_own);
    std::vector<Location> merged;
    std::copy_if(native.begin(), inner_end, std::back_inserter(merged),
                 [&](Location at) { return is_native(at) && !is_own(at); });
    merged.insert(merged.end(), frames_.begin(), frames_.end());
    if (is_embedded_ && merged.back() != cut_off) {
        const auto outermost = std::find_if(native.rbegin(), native.rend(), is_own);
        merged.insert(merged.end(), outermost == native.rend() ? native.end() : outermost.base(),
                      native.end());
    }
    native = std::move(merged);
    return true;
}

}  // namespace peerscope
