#include "tools/stacks/unwinder.h"

#include <fcntl.h>

#include <cstdlib>

namespace peerscope {
namespace {

constexpr pid_t only_thread = 1;

Unwinder& self(void* unwinder) { return *static_cast<Unwinder*>(unwinder); }

}  // namespace

Unwinder::Unwinder(Modules& modules) : modules_(modules) {
    static constexpr Dwfl_Thread_Callbacks callbacks{
        [](Dwfl*, void*, void**) { return 0; },
        [](Dwfl*, pid_t, void* unwinder, void** thread) {
            *thread = unwinder;
            return true;
        },
        [](Dwfl*, Dwarf_Addr address, Dwarf_Word* word, void* unwinder) {
            if (!self(unwinder).read_word(address, *word)) return false;
            *word = self(unwinder).space_->translate(*word);
            return true;
        },
        [](Dwfl_Thread* thread, void* unwinder) { return self(unwinder).set_registers(thread); },
        nullptr,
        nullptr};
    // It tells libdw the kind of processor, and must last as long as the session.
    Elf* own = elf_begin(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), ELF_C_READ_MMAP, nullptr);
    if (!dwfl_attach_state(modules.session(), own, only_thread, &callbacks, this)) std::abort();
}

Unwound& Unwinder::unwind(AddressSpace& space, const ThreadState& thread) {
    space_ = &space;
    thread_ = &thread;
    page_at_ = 0;
    unwound_.frames.clear();
    unwound_.has_outrun_copy = unwound_.has_met_unknown_code = false;
    const auto visit = [](Dwfl_Frame* frame, void* unwinder) -> int {
        return self(unwinder).add_frame(frame) ? DWARF_CB_OK : DWARF_CB_ABORT;
    };
    dwfl_getthread_frames(modules_.session(), only_thread, visit, this);
    if (unwound_.frames.empty() || !starts_thread(unwound_.frames.back())) {
        unwound_.frames.push_back(cut_off);
    }
    return unwound_;
}

bool Unwinder::read_word(std::uint64_t address, std::uint64_t& word) {
    const std::uint64_t offset = address - thread_->registers[stack_pointer];
    if (offset < thread_->stack.size() && offset + sizeof word <= thread_->stack.size()) {
        std::memcpy(&word, thread_->stack.data() + offset, sizeof word);
        return true;
    }
    // An epilogue's rules still name the places below the stack pointer that it has popped.
    if (static_cast<std::int64_t>(offset) < 0 && -offset <= 128) return false;
    unwound_.has_outrun_copy = true;
    const std::uint64_t page = address / page_.size() * page_.size();
    if (address % sizeof word != 0 || page == 0) return false;
    if (page != page_at_) page_at_ = space_->read(page, page_.data(), page_.size()) ? page : 0;
    std::memcpy(&word, page_.data() + (address - page), sizeof word);
    return page == page_at_;
}

bool Unwinder::set_registers(Dwfl_Thread* thread) {
    std::array<Dwarf_Word, register_count + 1> values{};
    for (std::size_t index = 0; index < values.size(); ++index) {
        values[index] = space_->translate(thread_->registers[index]);
    }
    dwfl_thread_state_register_pc(thread, values.back());
    return thread_->has_all_registers
               ? dwfl_thread_state_registers(thread, 0, register_count, values.data())
               : dwfl_thread_state_registers(thread, stack_pointer, 1, &values[stack_pointer]);
}

bool Unwinder::add_frame(Dwfl_Frame* frame) {
    Dwarf_Addr at = 0;
    bool is_exact = false;
    if (!dwfl_frame_pc(frame, &at, &is_exact)) return false;
    if (is_native(at) && modules_.has(module_of(at))) {
        // A return address may already be in the next line, or the next function.
        unwound_.frames.push_back(is_exact || address_of(at) == 0 ? at : at - 1);
    } else if (space_->is_generated_code(at)) {
        unwound_.frames.push_back(native_location(Modules::generated, 0));
    } else {
        unwound_.has_met_unknown_code = true;
        return false;
    }
    return unwound_.frames.size() < deepest;
}

// libdw ends alike at a frame that has no caller, and at one whose caller it cannot find.
bool Unwinder::starts_thread(Location at) {
    if (const auto known = starts_.find(at); known != starts_.end()) return known->second;
    if (starts_.size() > 10'000) starts_.clear();
    Dwfl_Module* tables = modules_[module_of(at)].tables;
    Dwarf_Addr bias = 0;
    Dwarf_CFI* rules = tables == nullptr ? nullptr : dwfl_module_eh_cfi(tables, &bias);
    Dwarf_Frame* frame = nullptr;
    if (rules == nullptr || dwarf_cfi_addrframe(rules, at - bias, &frame) != 0) {
        return starts_[at] = false;
    }
    std::array<Dwarf_Op, 3> room{};
    Dwarf_Op* rule = nullptr;
    std::size_t length = 0;
    const int return_address = dwarf_frame_info(frame, nullptr, nullptr, nullptr);
    const bool is_undefined =
        dwarf_frame_register(frame, return_address, room.data(), &rule, &length) == 0 &&
        length == 0 && rule == room.data();
    std::free(frame);
    return starts_[at] = is_undefined;
}

}  // namespace peerscope
