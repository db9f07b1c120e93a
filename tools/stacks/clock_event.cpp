#include "tools/stacks/clock_event.h"

#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <utility>

namespace peerscope {
namespace {

// The kernel's number for each register of a ThreadState.
#if defined(__x86_64__)
constexpr std::array<unsigned, register_count + 1> kernel_numbers{0,  3,  2,  1,  4,  5,  6,  7, 16,
                                                                  17, 18, 19, 20, 21, 22, 23, 8};
#else
constexpr auto kernel_numbers = [] {
    std::array<unsigned, register_count + 1> numbers{};
    for (unsigned index = 0; index < numbers.size(); ++index) numbers[index] = index;
    return numbers;
}();
#endif

constexpr std::uint64_t register_mask = [] {
    std::uint64_t mask = 0;
    for (const unsigned number : kernel_numbers) mask |= std::uint64_t{1} << number;
    return mask;
}();

constexpr std::size_t record_room = 8192;
constexpr std::uint32_t copied_bytes = record_room - 512;

struct SampleRecord {
    perf_event_header header;
    std::uint64_t abi;
    std::array<std::uint64_t, kernel_numbers.size()> registers;
    std::uint64_t room;
    std::array<char, copied_bytes> stack;
    std::uint64_t size;
};

struct MappingRecord {
    perf_event_header header;
    std::uint32_t process, thread;
    std::uint64_t start, length, offset;
    std::uint32_t major, minor;
    std::uint64_t inode, generation;
    std::uint32_t protection, flags;
    std::array<char, 4096> path;
};

struct LossRecord {
    perf_event_header header;
    std::uint64_t id, count;
};

union Record {
    perf_event_header header;
    SampleRecord sample;
    MappingRecord mapping;
    LossRecord loss;
};

std::size_t page_bytes() { return static_cast<std::size_t>(getpagesize()); }
std::size_t ring_bytes() { return std::max(ClockEvent::samples * record_room, page_bytes()); }

ThreadState state_in(const SampleRecord& sample) {
    ThreadState state{
        {}, true, {sample.stack.data(), std::min<std::size_t>(sample.size, copied_bytes)}};
    for (std::size_t index = 0; index < kernel_numbers.size(); ++index) {
        const std::uint64_t lower = (std::uint64_t{1} << kernel_numbers[index]) - 1;
        state.registers[index] = sample.registers[__builtin_popcountll(register_mask & lower)];
    }
    return state;
}

}  // namespace

std::size_t ClockEvent::locked_bytes() { return page_bytes() + ring_bytes(); }

ClockEvent::ClockEvent(int thread, Nanoseconds period, bool is_prompt)
    : is_prompt_(is_prompt), period_(period) {
    perf_event_attr wanted{};
    wanted.size = sizeof wanted;
    wanted.type = PERF_TYPE_SOFTWARE;
    wanted.config = PERF_COUNT_SW_CPU_CLOCK;
    wanted.sample_period = static_cast<std::uint64_t>(period);
    wanted.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
    wanted.sample_regs_user = register_mask;
    wanted.sample_stack_user = copied_bytes;
    wanted.exclude_kernel = wanted.exclude_hv = 1;
    wanted.mmap = wanted.mmap2 = 1;
    wanted.watermark = is_prompt ? 0 : 1;
    wanted.wakeup_events = is_prompt ? 1 : static_cast<std::uint32_t>(ring_bytes());
    file_ = static_cast<int>(
        syscall(SYS_perf_event_open, &wanted, thread, -1, -1, PERF_FLAG_FD_CLOEXEC));
    void* bytes = file_ < 0
                      ? MAP_FAILED
                      : mmap(nullptr, locked_bytes(), PROT_READ | PROT_WRITE, MAP_SHARED, file_, 0);
    error_ = bytes == MAP_FAILED ? errno : 0;
    if (bytes != MAP_FAILED) head_ = static_cast<perf_event_mmap_page*>(bytes);
}

ClockEvent::~ClockEvent() {
    if (head_ != nullptr) munmap(head_, locked_bytes());
    if (file_ >= 0) close(file_);
}

void ClockEvent::set_period(Nanoseconds period) {
    if (ioctl(file_, PERF_EVENT_IOC_PERIOD, &period) != 0) return;
    period_ = period;
    owed_ += period / 2;
}

bool ClockEvent::has_news() const {
    return __atomic_load_n(&head_->data_head, __ATOMIC_ACQUIRE) != head_->data_tail;
}

void ClockEvent::drain(AddressSpace& space,
                       const std::function<void(const ThreadState&, Nanoseconds)>& visit) {
    const char* ring = reinterpret_cast<const char*>(head_) + page_bytes();
    const std::uint64_t end = __atomic_load_n(&head_->data_head, __ATOMIC_ACQUIRE);
    for (std::uint64_t next = head_->data_tail; next < end;) {
        const std::size_t at = next % ring_bytes();
        Record record;
        std::memcpy(&record.header, ring + at, sizeof record.header);
        const std::size_t size = std::min<std::size_t>(record.header.size, sizeof record);
        const std::size_t before_end = std::min(size, ring_bytes() - at);
        std::memcpy(&record, ring + at, before_end);
        std::memcpy(reinterpret_cast<char*>(&record) + before_end, ring, size - before_end);
        next += std::max(std::size_t{record.header.size}, sizeof record.header);
        __atomic_store_n(&head_->data_tail, next, __ATOMIC_RELEASE);

        if (record.header.type == PERF_RECORD_SAMPLE && size == sizeof record.sample) {
            visit(state_in(record.sample), period_ + std::exchange(owed_, 0));
        } else if (record.header.type == PERF_RECORD_LOST) {
            owed_ += static_cast<Nanoseconds>(record.loss.count) * period_;
        } else if (record.header.type == PERF_RECORD_MMAP2) {
            const MappingRecord& code = record.mapping;
            space.add({code.start, code.start + code.length, code.offset, code.inode,
                       std::string(code.path.data(), strnlen(code.path.data(), code.path.size()))});
        }
    }
}

}  // namespace peerscope
