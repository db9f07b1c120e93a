#include "tools/profiler/listeners/trace/trace_file.h"

#include <unistd.h>

#include <cinttypes>
#include <csignal>

#include "common/base/output.h"
#include "common/format/run_folder.h"
#include "tools/profiler/core/job.h"

namespace peerscope::shim::trace {
namespace {

constexpr std::uint32_t format_version = 1;
constexpr std::int32_t running_seal = -4;
constexpr std::int32_t final_seal = -5;

struct Header {
    std::array<char, 8> magic;
    std::uint32_t version;
    std::uint32_t checksum;
    std::uint32_t length;
    std::int32_t rank;
    std::int32_t stream;
    std::uint32_t zero;
    std::uint64_t position;
};
static_assert(sizeof(Header) == 40);

TraceFile* the_file = nullptr;
__thread bool writing;

class Writing {
public:
    explicit Writing(Mutex& mutex) : mutex_(mutex) {
        writing = true;
        mutex_.lock();
    }
    Writing(const Writing&) = delete;
    Writing& operator=(const Writing&) = delete;
    ~Writing() {
        mutex_.unlock();
        writing = false;
    }

private:
    Mutex& mutex_;
};

// Not the snapshots' CRC, which would take longer than recording the events did.
std::uint32_t adler32_of(const char* bytes, std::size_t size) {
    constexpr std::uint64_t modulus = 65521;
    std::uint64_t low = 1;
    std::uint64_t high = 0;  // a chunk is far too short to overflow this
    for (std::size_t at = 0; at < size; ++at) high += low += static_cast<std::uint8_t>(bytes[at]);
    return static_cast<std::uint32_t>(high % modulus << 16U | low % modulus);
}

void append(Text& chunks, std::int32_t stream, std::uint64_t position, const void* bytes,
            std::size_t size) {
    const Header header{{'P', 'E', 'E', 'R', 'T', 'R', 'A', 'C'},
                        format_version,
                        0,
                        static_cast<std::uint32_t>(size),
                        job().rank,
                        stream,
                        0,
                        position};
    const std::size_t start = chunks.size();
    if (!chunks.append(&header, sizeof header).append(bytes, size).whole()) return;
    const std::size_t checked_from = start + offsetof(Header, length);
    const std::uint32_t sum =
        adler32_of(chunks.data() + checked_from, chunks.size() - checked_from);
    std::memcpy(chunks.data() + start + offsetof(Header, checksum), &sum, sizeof sum);
}

}  // namespace

TraceFile& trace_file() { return *the_file; }

bool TraceFile::is_writing() { return writing; }

TraceFile::TraceFile() { the_file = this; }

void TraceFile::open(std::uint64_t limit) {
    limit_ = limit;
    Text node = host_name();
    std::replace(node.data(), node.data() + node.size(), '/', '_');
    path_.format("%s/node-%s.trace", job().folder, node.c_str());
    make_folders(job().folder);
    open_ = true;
    pthread_atfork(nullptr, nullptr, [] { the_file->open_ = false; });

    // The thread inherits this mask, and so takes none of the application's signals.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread{};
    if (pthread_create(&thread, nullptr, keep_storing, this) == 0) pthread_detach(thread);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

void* TraceFile::keep_storing(void* self) {
    auto& file = *static_cast<TraceFile*>(self);
    for (sleep(1); file.is_open() && !file.finished_; sleep(1)) file.store_all();
    return nullptr;
}

bool TraceFile::adopt(Stream* stream) {
    const Writing lock(mutex_);
    return others_.push_back(stream);
}

void TraceFile::empty(Stream& stream) {
    const Writing lock(mutex_);
    Text chunks;
    add_with_definitions(chunks, stream);
    write(chunks);
    stream.published_ = stream.used_ = stream.stored_ = 0;
}

void TraceFile::store_all() {
    if (writing || !is_open()) return;
    const Writing lock(mutex_);
    const auto when = static_cast<std::uint64_t>(now());
    Text chunks;
    for (Stream* stream : others_) add_with_definitions(chunks, *stream);
    if (!full_) append(chunks, finished_ ? final_seal : running_seal, when, "", 0);
    taken_ += sizeof(Header);
    write(chunks);
}

void TraceFile::finish() {
    finished_ = true;
    store_all();
}

void TraceFile::add_with_definitions(Text& chunks, Stream& stream) {
    const std::size_t end = stream.published_.load(std::memory_order_acquire);
    add_chunk(chunks, definitions_, definitions_.published_.load(std::memory_order_acquire));
    if (&stream != &definitions_) add_chunk(chunks, stream, end);
}

void TraceFile::add_chunk(Text& chunks, Stream& stream, std::size_t end) {
    // Room for this chunk's header and for a seal.
    const std::uint64_t room = limit_ - std::min(limit_, taken_ + 2 * sizeof(Header));
    full_ = full_ || room == 0 || end - stream.stored_ > room;
    const std::size_t size = std::min<std::uint64_t>(end - stream.stored_, room);
    if (size == 0) return;
    append(chunks, stream.number_, stream.position_, stream.bytes_.data() + stream.stored_, size);
    stream.stored_ += size;
    stream.position_ += size;
    taken_ += sizeof(Header) + size;
}

void TraceFile::write(const Text& chunks) {
    if (!is_open()) return;
    if (const int error = append_file(path_.c_str(), chunks)) {
        open_ = false;
        warn("Tracing stopped: cannot write to %s: %s. The job continues.", job().folder,
             std::strerror(error));
    } else if (full_) {
        open_ = false;
        warn("Tracing stopped at the limit of %" PRIu64
             " bytes for each rank. The job continues; --trace-limit raises the limit.",
             limit_);
    }
}

}  // namespace peerscope::shim::trace
