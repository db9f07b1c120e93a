#include "tools/profiler/process/shared.h"

#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace {

static_assert(offsetof(Thread, current) == 0 && sizeof(CurrentCall) == sizeof(SharedCall));
static_assert(offsetof(CurrentCall, language) == offsetof(SharedCall, language) &&
              offsetof(CurrentCall, inside) == offsetof(SharedCall, inside) &&
              offsetof(CurrentCall, peer) == offsetof(SharedCall, peer) &&
              offsetof(CurrentCall, tag) == offsetof(SharedCall, tag) &&
              offsetof(CurrentCall, handle) == offsetof(SharedCall, handle) &&
              offsetof(CurrentCall, since) == offsetof(SharedCall, since));
static_assert(sizeof(Tally) == sizeof(SharedTimes) &&
              offsetof(Tally, total) == offsetof(SharedTimes, total) &&
              offsetof(Tally, shortest) == offsetof(SharedTimes, shortest) &&
              offsetof(Tally, longest) == offsetof(SharedTimes, longest) &&
              offsetof(Tally, bytes) == offsetof(SharedTimes, bytes));
static_assert(stopped_phase == SharedPhase::stopped);
static_assert(static_cast<int>(Language::c) == 0 && MPI_ANY_SOURCE + 1 == 0);

// Of the first thread, and of all others together. The collector reads them all at each interval.
constexpr std::size_t most_shared_tallies = 128;

struct OwnedTallies {
    Tallies tallies;
    SharedTimesOwner owner;
};

struct Description {
    ProfilerState state;
    std::array<RoutineMeaning, routine_count> meanings;
};

ProfilerState* state = nullptr;
std::size_t tallies_of_first = 0;
std::size_t tallies_of_others = 0;

void* shared_room(StateKind kind, std::size_t size) {
    return job().service == nullptr ? nullptr : job().service->add_state(kind, size);
}

template <typename T>
T* create_shared(StateKind kind) {
    static_assert(alignof(T) <= alignof(std::uint64_t));
    void* place = shared_room(kind, sizeof(T));
    return place == nullptr ? create<T>() : new (place) T{};
}

std::uint32_t flags_of(const RoutineInfo& info) {
    using Meaning = RoutineMeaning;
    const auto flag_if = [](bool holds, Meaning::Flag flag) { return holds ? flag : 0U; };
    const bool blocks = info.form == Form::blocking && !info.has(Role::flag);
    const bool together = info.family == Family::collective || info.family == Family::neighbour ||
                          info.has(Role::new_comm) || info.has(Role::new_window) ||
                          info.has(Role::new_file);
    // Only a part of the communicator calls this one.
    const bool partly = info.base == Routine::Comm_create_group;
    return flag_if(info.has(Role::source) || info.has(Role::destination) || info.has(Role::root),
                   Meaning::has_peer) |
           flag_if(info.has(Role::receive_tag) || info.has(Role::send_tag), Meaning::has_tag) |
           flag_if(info.has(Role::comm), Meaning::has_communicator) |
           flag_if(blocks && info.has(Role::destination), Meaning::sends) |
           flag_if(blocks && info.has(Role::source), Meaning::receives) |
           flag_if(blocks && together && !partly && info.has(Role::comm), Meaning::collective) |
           flag_if(info.family == Family::wait, Meaning::waits);
}

}  // namespace

void share_routines() {
    auto* shared = create_shared<Description>(StateKind::profiler);
    if (shared == nullptr) return;
    for (std::size_t index = 0; index < routine_count; ++index) {
        RoutineMeaning& meaning = shared->meanings[index];
        std::strncpy(meaning.name.data(), routine_table[index].name, meaning.name.size() - 1);
        meaning.flags = flags_of(routine_table[index]);
    }
    state = &shared->state;
    *state = {now(), monotonic_clock(), uses_counter() ? 1 : 0, 0, 0, no_routine, routine_count};
}

void share_ending(Routine routine) {
    if (state == nullptr) return;
    state->ending_since = now();
    __atomic_store_n(&state->ending_routine, static_cast<std::int32_t>(routine), __ATOMIC_RELEASE);
}

Thread* create_shared_thread() { return create_shared<Thread>(StateKind::thread); }

Tallies* create_tallies_of(const Thread& thread, PhaseId phase) {
    if (state == nullptr) return create<Tallies>();
    const bool is_first = thread.number == 0;
    const std::size_t count = ++(is_first ? tallies_of_first : tallies_of_others);
    if (count > most_shared_tallies) {
        if (is_first) state->times_are_partial = 1;
        if (count == most_shared_tallies + 1) shared_room(StateKind::times_left_out, 1);
        return create<Tallies>();
    }
    auto* owned =
        create_shared<OwnedTallies>(is_first ? StateKind::times : StateKind::further_times);
    if (owned == nullptr) return nullptr;
    owned->owner = {phase, thread.number};
    return &owned->tallies;
}

SharedPhase* create_shared_phase(PhaseId phase, const char* name) {
    const std::size_t length = std::strlen(name);
    void* place = shared_room(StateKind::phase, sizeof(SharedPhase) + length + 1);
    if (place == nullptr) return create<SharedPhase>();
    auto* shared = new (place) SharedPhase{phase, 0, 0, 0};
    std::memcpy(static_cast<void*>(shared + 1), name, length + 1);
    return shared;
}

}  // namespace peerscope::shim
