#include "tools/profiler/listeners/trace/calls.h"

#include "tools/profiler/listeners/observed_path.h"
#include "tools/profiler/listeners/trace/clock_rounds.h"
#include "tools/profiler/listeners/trace/thread_trace.h"

namespace peerscope::shim::trace {
namespace {

// Adds the few records that describe a call which has taken place.
using Detail = void (*)(Writer&, const Call&);

// Ranks and tags are stored one too high. 0 is a wildcard, or none.
PEERSCOPE_INLINE Writer& add_envelope(Writer& writer, Code code, const Call& call, int peer,
                                      int tag) {
    return writer.add_small(code, definitions->number_of(*call.communicator), peer + 1U, tag + 1U);
}

PEERSCOPE_INLINE bool has_peer(const Call& call, const Message& message) {
    return PEERSCOPE_LIKELY(message.peer != MPI_PROC_NULL) &&
           PEERSCOPE_LIKELY(call.communicator != nullptr);
}

PEERSCOPE_INLINE void add_done(Writer& writer, const void* handle, const Status& status) {
    if (PEERSCOPE_UNLIKELY(status.cancelled != 0)) {
        writer.add(Code::cancelled).add_handle(handle);
    } else {
        const Status copy = status;
        // The status of a send may hold MPI_PROC_NULL.
        writer.add(Code::done)
            .add_handle(handle)
            .add_small(std::max(copy.source + 1, 0), copy.tag + 1U)
            .add(copy.bytes);
    }
}

PEERSCOPE_INLINE void send(Writer& writer, const Call& call) {
    const Message sent = call.outgoing;
    if (has_peer(call, sent))
        add_envelope(writer, Code::send, call, sent.peer, sent.tag).add(sent.bytes);
}

void partitioned_send(Writer& writer, const Call& call) {
    const Message sent = call.outgoing;
    if (has_peer(call, sent))
        add_envelope(writer, Code::send, call, sent.peer, sent.tag).add(call.bytes);
}

PEERSCOPE_INLINE void receive(Writer& writer, const Call& call) {
    if (!has_peer(call, call.incoming)) return;
    const Status status = *call.status;
    add_envelope(writer, Code::receive, call, status.source, status.tag).add(status.bytes);
}

PEERSCOPE_INLINE void post(Writer& writer, const Call& call) {
    if (!has_peer(call, call.incoming)) return;
    add_envelope(writer, Code::post, call, call.incoming.peer, call.incoming.tag);
}

PEERSCOPE_INLINE void request(Writer& writer, const Call& call) {
    writer.add(Code::request).add_handle(call.new_handle);
}

void persistent(Writer& writer, const Call& call) {
    writer.add(Code::persistent).add_handle(call.new_handle);
}

// This is where MPI matches the message, so it counts as posting the receive.
void matched_probe(Writer& writer, const Call& call) {
    if (!has_peer(call, call.incoming)) return;
    add_envelope(writer, Code::post, call, call.status->source, call.status->tag);
    writer.add(Code::request).add_handle(call.arguments().handle<MPI_Message>(Role::new_message));
}

void matched_receive(Writer& writer, const Call& call) {
    if (call.info().base == Routine::Mrecv && call.info().form == Form::blocking)
        return add_done(writer, call.message, *call.status);
    writer.add(Code::take).add_handle(call.message);
}

// Open MPI may put another request in the place of one that it starts.
void starts(Writer& writer, const Call& call) {
    for (const RequestUse& use : call.uses()) {
        writer.add(Code::start).add_handle(use.handle);
        writer.add_handle(call.arguments().handle<MPI_Request>(Role::requests, use.index))
            .make_room();
    }
}

PEERSCOPE_INLINE void completion(Writer& writer, const Call& call) {
    if (call.request_count != 0) add_done(writer, call.requests->handle, *call.requests->status);
}

PEERSCOPE_INLINE void completions(Writer& writer, const Call& call) {
    for (const RequestUse& use : call.uses()) {
        add_done(writer, use.handle, *use.status);
        writer.make_room();
    }
}

void cancel_or_free(Writer& writer, const Call& call) {
    writer.add(call.routine == Routine::Cancel ? Code::cancel : Code::free)
        .add_handle(call.requests->handle);
}

// A root is 0 for none, 1 for MPI_PROC_NULL, 2 for MPI_ROOT, and then the ranks.
PEERSCOPE_INLINE void add_collective(Writer& writer, const Call& call, int root,
                                     BufferBytes bytes) {
    writer.add_small(Code::collective, definitions->number_of(*call.communicator), root)
        .add(bytes.sent, bytes.received);
}

PEERSCOPE_INLINE void symmetric_collective(Writer& writer, const Call& call) {
    if (!call.succeeded() || call.communicator == nullptr) return;
    add_collective(writer, call, 0, {call.bytes, call.bytes});
}

void collective(Writer& writer, const Call& call) {
    if (!call.succeeded() || call.communicator == nullptr) return;
    const Arguments given = call.arguments();
    int root = 0;
    if (given.has(Role::root)) {
        const int rank = given.integer(Role::root);
        root = rank == MPI_PROC_NULL ? 1 : rank == MPI_ROOT ? 2 : rank + 3;
    }
    add_collective(writer, call, root, buffers_of(given, *call.communicator, call.bytes));
}

void access(Writer& writer, const Call& call) {
    if (!has_peer(call, call.outgoing)) return;
    const Arguments given = call.arguments();
    const bool fetches = given.has(Role::receive_buffer);
    Bytes sent = fetches ? 0 : call.bytes;
    if (fetches && given.has(Role::send_buffer) && given.handle<MPI_Op>(Role::op) != MPI_NO_OP) {
        sent = send_bytes(given);
    }
    writer.add(Code::access, definitions->number_of(*call.communicator), call.outgoing.peer + 1,
               sent, fetches ? call.bytes : 0);
}

// The routine says what happened. One that takes a group has a record for each member.
void window(Writer& writer, const Call& call) {
    const Arguments given = call.arguments();
    Communicator* used = given.has(Role::new_window) ? call.new_communicator : call.communicator;
    if (!call.succeeded() || used == nullptr) return;
    const bool is_exclusive =
        given.has(Role::lock_type) && given.integer(Role::lock_type) == MPI_LOCK_EXCLUSIVE;
    const auto add = [&](WorldRank rank) {
        writer.add(Code::window, definitions->number_of(*used), std::max(rank + 1, 0), is_exclusive)
            .make_room();
    };
    if (given.has(Role::target)) return add(used->world_rank(call.outgoing.peer));
    Vector<WorldRank> members;
    if (given.has(Role::group)) members = world_ranks_in(given.handle<MPI_Group>(Role::group));
    if (members.empty()) add(no_rank);
    for (const WorldRank member : members) add(member);
}

void new_communicator(Writer& /*writer*/, const Call& call) {
    if (call.new_communicator != nullptr) definitions->number_of(*call.new_communicator);
}

void name(Writer& /*writer*/, const Call& call) {
    if (call.communicator == nullptr) return;
    definitions->name(*call.communicator, call.arguments().text().c_str());
}

[[gnu::noinline]] bool has_details_despite(int error) {
    return took_place(error) || error == MPI_ERR_IN_STATUS;
}

template <Detail... details>
PEERSCOPE_INLINE void leave(ThreadTrace& thread, Call& call) {
    Writer writer(thread.after_polls());
    if (PEERSCOPE_LIKELY(call.succeeded()) || has_details_despite(call.error))
        (details(writer, call), ...);
    if (writer.add(Code::leave).add_time(call.end).flush_between_calls()) call.is_delayed = true;
}

template <Detail... details>
struct Record {
    static constexpr bool is_chain = false;
    static constexpr Following following() { return Following::none; }

    template <typename Rest>
    PEERSCOPE_INLINE static void handle(Call& call, Rest rest) {
        ThreadTrace* thread = tracing_thread();
        if (PEERSCOPE_LIKELY(thread != nullptr)) thread->enter(call.routine, call.start);
        rest.proceed();
        if (PEERSCOPE_LIKELY(thread != nullptr)) leave<details...>(*thread, call);
    }
};

template <Detail... details>
constexpr Handler record = in_chain<Record<details...>>;

template <Detail... details>
void record_poll(Call& call) {
    call.proceed();
    ThreadTrace* thread = tracing_thread();
    if (thread == nullptr) return;
    if (call.found_nothing) return thread->add_empty_poll(call);
    thread->enter(call.routine, call.start);
    leave<details...>(*thread, call);
}

// Rounds go on after tracing has stopped, since the other ranks count on this one.
template <Detail detail>
struct RecordAndCompareClocks : Record<detail> {
    template <typename Rest>
    PEERSCOPE_INLINE static void handle(Call& call, Rest rest) {
        Record<detail>::handle(call, rest);
        const bool has_waited =
            call.bytes > 0 || (call.routine == Routine::Barrier && call.succeeded());
        if (has_waited && compare_clocks_if_due(call.communicator, call.own_duration))
            call.is_delayed = true;
    }
};

// With the record of the request that the routine returns, if it does.
template <Detail... details>
Handler in_form_of(const RoutineInfo& routine) {
    if (routine.form == Form::persistent) return record<details..., persistent>;
    if (routine.has(Role::new_request)) return record<details..., request>;
    return routine.polls() ? record_poll<details...> : record<details...>;
}

}  // namespace

Handler handler_for(const RoutineInfo& routine) {
    const bool converts =
        std::strstr(routine.name, "2c") != nullptr || std::strstr(routine.name, "2f") != nullptr;
    if (converts || routine.base == Routine::Wtime || routine.base == Routine::Wtick)
        return nullptr;
    const bool blocks = routine.form == Form::blocking;
    if (routine.family == Family::probe) {
        return routine.has(Role::new_message) ? in_form_of<matched_probe>(routine)
                                              : in_form_of<>(routine);
    }
    if (routine.has(Role::destination) && routine.has(Role::source)) {
        return blocks ? record<send, receive> : record<send, post, request>;
    }
    if (routine.base == Routine::Psend_init) return record<partitioned_send, persistent>;
    if (routine.has(Role::destination)) return in_form_of<send>(routine);
    if (routine.has(Role::source)) return blocks ? record<receive> : in_form_of<post>(routine);
    if (routine.has(Role::message)) return in_form_of<matched_receive>(routine);
    if (routine.completes_requests() && routine.base != Routine::Request_get_status) {
        return routine.has(Role::request_count) ? in_form_of<completions>(routine)
                                                : in_form_of<completion>(routine);
    }
    if (may_end_with_round(routine)) {
        return has_equal_buffers(routine) ? in_chain<RecordAndCompareClocks<symmetric_collective>>
                                          : in_chain<RecordAndCompareClocks<collective>>;
    }
    if (routine.is_collective()) return in_form_of<collective>(routine);
    if (routine.family == Family::start) return record<starts>;
    if (routine.family == Family::one_sided) return in_form_of<access>(routine);
    if (routine.family == Family::window || routine.family == Family::window_sync) {
        return routine.polls() ? record_poll<window> : record<window>;
    }
    if (routine.has(Role::new_comm)) return in_form_of<new_communicator>(routine);
    if (routine.base == Routine::Cancel || routine.base == Routine::Request_free) {
        return record<cancel_or_free>;
    }
    return routine.base == Routine::Comm_set_name ? record<name> : in_form_of<>(routine);
}

ObservedPaths own_paths_for(Routine routine) {
    if (follows_requests != Following::none) return {};
    switch (routine) {
        case Routine::Send:
            return paths_of<Routine::Send, Record<send>>();
        case Routine::Recv:
            return paths_of<Routine::Recv, Record<receive>>();
        case Routine::Sendrecv:
            return paths_of<Routine::Sendrecv, Record<send, receive>>();
        case Routine::Isend:
            return paths_of<Routine::Isend, Record<send, request>>();
        case Routine::Irecv:
            return paths_of<Routine::Irecv, Record<post, request>>();
        case Routine::Wait:
            return paths_of<Routine::Wait, Record<completion>>();
        case Routine::Waitall:
            return paths_of<Routine::Waitall, Record<completions>>();
        case Routine::Allreduce:
            return paths_of<Routine::Allreduce, RecordAndCompareClocks<symmetric_collective>>();
        default:
            return {};
    }
}

}  // namespace peerscope::shim::trace
