#include "tools/profiler/listeners/trace/trace_file.h"

#include <unistd.h>

#include <cinttypes>

#include "common/base/output.h"
#include "common/format/run_folder.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::trace {
namespace {

using Header = stored::ChunkHeader;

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

void append(Text& chunks, TraceStream stream, std::uint64_t position, const void* bytes,
            std::size_t size) {
    const Header header{Header::magic_number,
                        Header::format_version,
                        0,
                        static_cast<std::uint32_t>(size),
                        job().rank,
                        static_cast<std::int32_t>(stream),
                        0,
                        static_cast<std::int64_t>(position)};
    const std::size_t start = chunks.size();
    if (!chunks.append(&header, sizeof header).append(bytes, size).whole()) return;
    const std::size_t checked_from = start + offsetof(Header, length);
    const std::uint32_t sum =
        adler32_of(chunks.data() + checked_from, chunks.size() - checked_from);
    std::memcpy(chunks.data() + start + offsetof(Header, checksum), &sum, sizeof sum);
}

}  // namespace

bool TraceFile::is_writing() { return writing; }

TraceFile::TraceFile() { the_file = this; }

void TraceFile::open(std::uint64_t limit) {
    limit_ = limit;
    path_ = node_path(job().folder, host_name().c_str(), "trace");
    make_folders(job().folder);
    open_ = true;
    pthread_atfork(nullptr, nullptr, [] { the_file->open_ = false; });
    start_background_thread(keep_storing, this);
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
    stream.end_ = stream.bytes_.data();
    stream.stored_ = 0;
}

void TraceFile::store_all() {
    if (writing || !is_open()) return;
    const Writing lock(mutex_);
    const auto when = static_cast<std::uint64_t>(now());
    Text chunks;
    for (Stream* stream : others_) add_with_definitions(chunks, *stream);
    if (!full_)
        append(chunks, finished_ ? TraceStream::final_seal : TraceStream::running_seal, when, "",
               0);
    taken_ += sizeof(Header);
    write(chunks);
}

void TraceFile::finish() {
    finished_ = true;
    store_all();
}

void TraceFile::add_with_definitions(Text& chunks, Stream& stream) {
    const auto published = [](const Stream& one) {
        return static_cast<std::size_t>(one.end_.load(std::memory_order_acquire) -
                                        one.bytes_.data());
    };
    const std::size_t end = published(stream);
    add_chunk(chunks, definitions_, published(definitions_));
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
    int error = 0;
    auto append_them = [&] { error = append_file(path_.c_str(), chunks); };
    const auto run = [](void* work) { (*static_cast<decltype(append_them)*>(work))(); };
    job().service != nullptr ? job().service->write_own(chunks.size(), run, &append_them)
                             : append_them();
    if (error != 0) {
        open_ = false;
        warn("Tracing stopped: cannot write to %s: %s. The job continues.", job().folder,
             error_text(error).c_str());
    } else if (full_) {
        open_ = false;
        warn("Tracing stopped at the limit of %" PRIu64
             " bytes for each rank. The job continues; --trace-limit raises the limit.",
             limit_);
    }
}

}  // namespace peerscope::shim::trace
