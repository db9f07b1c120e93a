#include "tools/profiler/listeners/trace/thread_trace.h"

namespace peerscope::shim::trace {
namespace {

// Ranks and tags are stored one too high. 0 is a wildcard, or none.
int raised(int value) { return std::max(value, -1) + 1; }

bool is_poll(const Call& call) {
    const Family family = call.info().family;
    return family == Family::test || (family != Family::other && call.has(Role::flag));
}

bool found_nothing(const Call& call) {
    if (!call.succeeded()) return false;
    return call.info().family == Family::test ? call.completion_count() == 0 : !call.flag();
}

Bytes all_blocks(const Call& call, bool receiving, int blocks) {
    if (!call.has(receiving ? Role::receive_counts : Role::send_counts)) {
        return static_cast<Bytes>(blocks) * (receiving ? call.receive_bytes() : call.send_bytes());
    }
    Bytes sum = 0;
    for (int at = 0; at < blocks; ++at)
        sum += (receiving ? call.receive_bytes(at) : call.send_bytes(at));
    return sum;
}

// The bytes in this rank's send and receive buffers. Arguments that MPI ignores are not read.
std::pair<Bytes, Bytes> buffers_of(const Call& call, const Communicator& comm, bool is_root) {
    const Bytes own = call.bytes();
    switch (call.info().base) {
        case Routine::Barrier:
            return {0, 0};
        case Routine::Bcast:
            return {is_root ? own : 0, is_root ? 0 : own};
        case Routine::Reduce:
            return {is_root && comm.remote != no_group ? 0 : own, is_root ? own : 0};
        case Routine::Allreduce:
        case Routine::Scan:
            return {own, own};
        case Routine::Exscan:
            return {own, comm.rank == 0 ? 0 : own};
        case Routine::Gather:
        case Routine::Gatherv:
            return {own, is_root ? all_blocks(call, true, comm.peers) : 0};
        case Routine::Scatter:
        case Routine::Scatterv:
            return {is_root ? all_blocks(call, false, comm.peers) : 0, own};
        case Routine::Reduce_scatter:
        case Routine::Reduce_scatter_block:
            return {own, call.receive_bytes(comm.rank)};
        default:
            return {own, call.info().family == Family::neighbour
                             ? 0
                             : all_blocks(call, true, comm.peers)};
    }
}

}  // namespace

void add_lifecycle(Stream& stream, const LifecycleEvent& event) {
    stream.add(Code::lifecycle, stream.step_to(event.start), event.end - event.start, event.what);
    stream.add_text(event.file == nullptr ? "" : event.file);
    stream.publish();
}

void ThreadTrace::before(const Call& call) {
    if (!is_poll(call)) enter(call.routine(), call.start());
}

void ThreadTrace::after(const Call& call) {
    if (is_poll(call)) {
        if (found_nothing(call)) return add_empty_poll(call);
        enter(call.routine(), call.start());
    }
    // A message that was too long has been received all the same.
    const int error = call.error();
    if (error == MPI_SUCCESS || error == MPI_ERR_IN_STATUS || error == MPI_ERR_TRUNCATE) {
        add_details(call);
    }
    leave(call.end());
}

void ThreadTrace::enter(Routine routine, Ticks when) {
    if (polls_ != 0) end_polls();
    const auto code = static_cast<std::uint32_t>(Code::enter) + definitions_.number_of(routine);
    stream_.add(static_cast<Code>(code), stream_.step_to(when));
    stream_.publish();
}

void ThreadTrace::leave(Ticks when) {
    if (polls_ != 0) end_polls();
    stream_.add(Code::leave, stream_.step_to(when));
    stream_.publish_between_calls();
}

void ThreadTrace::comment(const char* text, Ticks when) {
    if (polls_ != 0) end_polls();
    stream_.add(Code::comment, stream_.step_to(when));
    stream_.add_text(text);
    stream_.publish_between_calls();
}

void ThreadTrace::mark(const LifecycleEvent& event) {
    if (polls_ != 0) end_polls();
    add_lifecycle(stream_, event);
}

void ThreadTrace::clock_round(Ticks began, Ticks duration) {
    stream_.add(Code::clock_round, stream_.step_to(began), duration);
    stream_.publish();
}

// The run's beginning is published at once, so that a trace cut off in it shows the polling.
void ThreadTrace::add_empty_poll(const Call& call) {
    if (polls_++ == 0) {
        stream_.add(Code::polls_begin, stream_.step_to(call.start()),
                    definitions_.number_of(call.routine()));
        stream_.publish();
    }
    in_polls_ += call.end() - call.start();
    last_poll_ended_ = call.end();
}

void ThreadTrace::end_polls() {
    stream_.add(Code::polls_end, stream_.step_to(last_poll_ended_), polls_, in_polls_);
    polls_ = 0;
    in_polls_ = 0;
}

void ThreadTrace::add_details(const Call& call) {
    const Routine routine = call.routine();
    switch (call.info().family) {
        case Family::send:
        case Family::receive:
        case Family::send_receive:
        case Family::partitioned:
            if (call.has(Role::destination)) add_send(call);
            if (call.has(Role::source) || call.has(Role::message)) add_receive(call);
            break;
        case Family::probe:
            if (call.has(Role::new_message)) add_matched_probe(call);
            break;
        case Family::start:
            return add_starts(call);
        case Family::wait:
        case Family::test:
            if (routine != Routine::Request_get_status) add_completions(call);
            return;
        case Family::collective:
        case Family::neighbour:
            if (call.succeeded()) add_collective(call);
            break;
        case Family::one_sided:
            add_access(call);
            break;
        default:
            if (routine == Routine::Cancel || routine == Routine::Request_free) {
                stream_.add(routine == Routine::Cancel ? Code::cancel : Code::free,
                            stream_.step_to(call.request()));
            }
    }
    if (call.has(Role::new_request)) {
        stream_.add(call.info().form == Form::persistent ? Code::persistent : Code::request,
                    stream_.step_to(call.new_request()));
    }
}

void ThreadTrace::add_send(const Call& call) {
    const int destination = call.integer(Role::destination);
    if (destination == MPI_PROC_NULL) return;
    stream_.add(Code::send, communicator(call).number, raised(destination),
                raised(call.integer(Role::send_tag)),
                call.succeeded() ? call.bytes() : call.send_bytes());
}

void ThreadTrace::add_receive(const Call& call) {
    const bool blocking = call.info().form == Form::blocking;
    if (call.has(Role::message)) {
        if (blocking) return add_done(call.message(), call.status());
        return stream_.add(Code::take, stream_.step_to(call.message()));
    }
    const int source = call.integer(Role::source);
    if (source == MPI_PROC_NULL) return;
    if (blocking) {
        const MPI_Status status = call.status();
        stream_.add(Code::receive, communicator(call).number, raised(status.MPI_SOURCE),
                    raised(status.MPI_TAG), bytes_of(status));
    } else {
        stream_.add(Code::post, communicator(call).number, raised(source),
                    raised(call.integer(Role::receive_tag)));
    }
}

// This is where MPI matches the message, so it counts as posting the receive.
void ThreadTrace::add_matched_probe(const Call& call) {
    if (call.integer(Role::source) == MPI_PROC_NULL) return;
    const MPI_Status status = call.status();
    stream_.add(Code::post, communicator(call).number, raised(status.MPI_SOURCE),
                raised(status.MPI_TAG));
    stream_.add(Code::request, stream_.step_to(call.new_message()));
}

// Open MPI may put another request in the place of one that it starts.
void ThreadTrace::add_starts(const Call& call) {
    for (int index = 0; index < call.request_count(); ++index) {
        const void* variable = call.request_variable(index);
        MPI_Request started = call.language() == Language::c
                                  ? *static_cast<const MPI_Request*>(variable)
                                  : PMPI_Request_f2c(*static_cast<const MPI_Fint*>(variable));
        const std::uint64_t step = stream_.step_to(call.request(index));
        stream_.add(Code::start, step, stream_.step_to(started));
    }
}

void ThreadTrace::add_completions(const Call& call) {
    const bool one_was_too_long = call.error() == MPI_ERR_TRUNCATE && !call.has(Role::index_count);
    const int count = one_was_too_long ? 1 : call.completion_count();
    for (int number = 0; number < count; ++number) {
        const Completion done = call.completion(number);
        const bool pending =
            call.error() == MPI_ERR_IN_STATUS && done.status.MPI_ERROR == MPI_ERR_PENDING;
        if (done.request != MPI_REQUEST_NULL && !pending) add_done(done.request, done.status);
    }
}

void ThreadTrace::add_done(const void* handle, const MPI_Status& status) {
    if (status._cancelled != 0) return stream_.add(Code::cancelled, stream_.step_to(handle));
    stream_.add(Code::done, stream_.step_to(handle), raised(status.MPI_SOURCE),
                raised(status.MPI_TAG), bytes_of(status));
}

void ThreadTrace::add_collective(const Call& call) {
    const Communicator& comm = communicator(call);
    const int root = call.has(Role::root) ? call.integer(Role::root) : MPI_UNDEFINED;
    const bool is_root = root == (comm.remote == no_group ? comm.rank : MPI_ROOT);
    const auto [sent, received] = buffers_of(call, comm, is_root);
    // 0 for no root, 1 for MPI_PROC_NULL, 2 for MPI_ROOT, and then the ranks.
    const int stored_root = root == MPI_PROC_NULL ? 1
                            : root == MPI_ROOT    ? 2
                                                  : std::max(root + 3, 0);
    stream_.add(Code::collective, comm.number, stored_root, sent, received);
}

void ThreadTrace::add_access(const Call& call) {
    const int target = call.integer(Role::target);
    if (target == MPI_PROC_NULL) return;
    const bool sends = call.has(Role::send_buffer) && call.op() != MPI_NO_OP;
    stream_.add(Code::access, communicator(call).number, raised(target),
                sends ? call.send_bytes() : 0, call.has(Role::receive_buffer) ? call.bytes() : 0);
}

}  // namespace peerscope::shim::trace
