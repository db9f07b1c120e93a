// Opens and closes the routines' gates, and keeps what the fast path has cached.
#pragma once

#include "tools/profiler/listeners/observed_path.h"

namespace peerscope::shim {

constexpr std::size_t most_handlers = 9;

// One comparison for "open, and not inside another call".
PEERSCOPE_INLINE bool lets_pass(const std::atomic<std::uint8_t>& flag, const Thread& thread) {
    return flag.load(std::memory_order_acquire) > static_cast<std::uint8_t>(thread.current.inside);
}

// The sizes of datatypes by their Fortran handle; 0 if not known.
inline std::array<std::atomic<Bytes>, 4096> fortran_type_sizes PEERSCOPE_HIDDEN;

// When the listeners have started, and when MPI ends.
void prepare_gates();
void close_gates();

void open_for_observing(Routine routine, Language language, void* next);

// Runs the handlers of all listeners, and inside them Call::invoke.
void run_listeners(Call& call);

// Before a call that frees or redefines a datatype.
void forget_datatype(const Arguments& call);

// For any call: a routine's first, a nested one, one outside MPI's lifetime, or one of a routine
// that has no observed path of its own.
Word make_general_call(Word* words, Word (*forward)(void*, const Word*), const void* frame);

// Compiling one for every routine would take minutes.
constexpr bool has_observed_path(const RoutineInfo& info) {
    return info.communicates() &&
           (info.family <= Family::test ||
            (info.form == Form::blocking && info.family != Family::neighbour));
}

// Those that run all listeners. Null unless has_observed_path().
ObservedPaths paths_for_all_listeners(Routine routine);

}  // namespace peerscope::shim
