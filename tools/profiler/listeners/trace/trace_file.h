// This rank's part of the node's trace file.
#pragma once

#include "common/base/mutex.h"
#include "tools/profiler/intercept/library.h"
#include "tools/profiler/listeners/trace/stream.h"

namespace peerscope::shim::trace {

class TraceFile {
public:
    TraceFile();

    // Also starts a thread that stores all streams once a second, so that a job that hangs or is
    // killed leaves its trace.
    void open(std::uint64_t limit);

    // False after the size limit or a failed write, and in a forked child.
    [[nodiscard]] bool is_open() const { return open_.load(std::memory_order_relaxed); }

    // Whatever this stream has published is stored before any record that may refer to it.
    Stream& definitions() { return definitions_; }

    // From now on the stream is stored with the others. It must live for ever.
    bool adopt(Stream* stream);

    // For the stream's writer: stores the buffer and starts it afresh.
    void empty(Stream& stream);

    // Stores what all streams have published, with a seal that says up to when that is whole.
    void store_all();

    // The same, and seals from now on say that the rank has left MPI_Finalize.
    void finish();

    // True inside our own write, where a signal handler or a wrapper of libc may lead back to us.
    static bool is_writing();

private:
    static void* keep_storing(void* self);
    void add_chunk(Text& chunks, Stream& stream, std::size_t end);
    void add_with_definitions(Text& chunks, Stream& stream);
    void write(const Text& chunks);

    Mutex mutex_;
    std::atomic<bool> open_{false};
    std::atomic<bool> finished_{false};
    Vector<Stream*> others_;
    Text path_;
    std::uint64_t limit_ = 0;
    std::uint64_t taken_ = 0;
    bool full_ = false;
    Stream definitions_{TraceStream::definitions};
};

// Valid from the making of the listener on.
inline TraceFile* the_file PEERSCOPE_HIDDEN = nullptr;
inline TraceFile& trace_file() { return *the_file; }

}  // namespace peerscope::shim::trace
