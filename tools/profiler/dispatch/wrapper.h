// What the generated wrappers are made of.
//
// The fast path keeps the profile and nothing else. It has no allocation, lock or call but the one
// it wraps. Whatever is unusual, and every call that a listener wants, takes the observed path.
#pragma once

#include <cstdarg>

#include "tools/profiler/dispatch/gates.h"
#include "tools/profiler/listeners/phases.h"

// The empty statement keeps each test a branch. Merged, they take more instructions.
#define PEERSCOPE_HOLDS(condition) (PEERSCOPE_LIKELY(condition) && ::peerscope::shim::barrier())
#define PEERSCOPE_ALIAS(name, original) \
    PEERSCOPE_EXPORT decltype(original) name __attribute__((alias(#original)))

// Other tools take the name of a region after MPI_Pcontrol's level, and one may come after us.
#define PEERSCOPE_NEXT_VARIADIC(name, last) \
    std::va_list rest;                      \
    va_start(rest, last);                   \
    void* name = va_arg(rest, void*);       \
    va_end(rest)

namespace peerscope::shim {

PEERSCOPE_INLINE bool barrier() {
    __asm__ volatile("");
    return true;
}

// Control calls steer the shim, and the others change the sizes that it has cached.
constexpr bool has_fast_path(const RoutineInfo& info) {
    return info.family != Family::control && !info.has(Role::datatype);
}

// Leaves the call's bytes in the thread's record. False if they take more than what is cached.
template <Routine routine, typename Given>
PEERSCOPE_INLINE bool measure_quickly(Thread& thread, const Given& given) {
    constexpr Volume volume = info_of(routine).volume;
    if constexpr (volume == Volume::received) {
        if (given.ignores_statuses()) given.word(Role::statuses) = to_word(&thread.spare_status);
        thread.status = from_word<const void*>(given.word(Role::statuses));
    } else if constexpr (volume != Volume::none) {
        if (!PEERSCOPE_HOLDS(has_usual_volume(given))) return false;
        if constexpr (volume == Volume::exchanged || volume == Volume::shares) {
            const std::uint64_t sized = thread.sized_comm.load(std::memory_order_relaxed);
            if (!PEERSCOPE_HOLDS(given.raw_handle(Role::comm) == sized)) return false;
        }
        Bytes size = 0;
        if (given.is_fortran()) {
            const auto type = static_cast<std::uint32_t>(given.integer(usual_type(volume)));
            if (!PEERSCOPE_HOLDS(type < fortran_type_sizes.size())) return false;
            size = fortran_type_sizes[type].load(std::memory_order_relaxed);
            if (!PEERSCOPE_HOLDS(size != 0)) return false;
        } else {
            MPI_Datatype type = given.template handle<MPI_Datatype>(usual_type(volume));
            if (!PEERSCOPE_HOLDS(type != nullptr)) return false;
            size = stored_size_of(type);
        }
        thread.bytes = usual_count(given, thread.comm_size) * size;
    }
    return true;
}

template <typename Result, typename... Parameters, std::size_t... position>
PEERSCOPE_INLINE Result call_with(void* function, [[maybe_unused]] const Word* words,
                                  std::index_sequence<position...> /*positions*/) {
    return reinterpret_cast<Result (*)(Parameters...)>(function)(
        from_word<Parameters>(words[position])...);
}

template <typename Result, typename... Parameters>
Word forward(void* function, const Word* words) {
    return to_word(call_with<Result, Parameters...>(function, words,
                                                    std::index_sequence_for<Parameters...>{}));
}

// Shared by all routines with one signature.
template <typename Result, typename... Parameters>
[[gnu::noinline]] Result general_call(Parameters... parameters) {
    std::array<Word, sizeof...(Parameters)> words{to_word(parameters)...};
    return from_word<Result>(
        make_general_call(words.data(), forward<Result, Parameters...>, __builtin_dwarf_cfa()));
}

template <typename Result, std::size_t... position>
PEERSCOPE_INLINE Result call_fortran(void* function, const Word* words,
                                     std::index_sequence<position...> positions) {
    return call_with<Result, decltype(Word{position})...>(function, words, positions);
}

// `used` is how many of the parameters the routine really has.
template <Routine routine, Language language, bool by_site, std::size_t used, typename Result,
          typename... Parameters>
PEERSCOPE_INLINE Result fast_call(Thread& thread, Word* words) {
    const KnownArguments<routine, language != Language::c> given(words);
    constexpr Volume volume = info_of(routine).volume;
    describe_current_call(thread.current, given, routine, language);
    thread.current.since = read_counter();
    void* next = gate_of(routine, language).next;
    Result result{};
    if constexpr (language == Language::c) {
        result = call_with<Result, Parameters...>(next, words, std::make_index_sequence<used>{});
    } else {
        result = call_fortran<Result>(next, words, std::make_index_sequence<used>{});
    }
    const Ticks duration = counts_as_mpi(routine) ? read_counter() - thread.current.since : 0;
    Tally& tally = tally_of(thread, routine);
    tally.add(duration);
    if constexpr (by_site) thread.site_tally->add(duration);
    thread.current.inside = false;
    if constexpr (volume != Volume::none) {
        if (PEERSCOPE_LIKELY(given.error(to_word(result), language == Language::fortran08) ==
                             MPI_SUCCESS)) {
            const Bytes bytes = volume == Volume::received
                                    ? static_cast<const Status*>(thread.status)->bytes
                                    : thread.bytes;
            tally.bytes += bytes;
            if constexpr (by_site) thread.site_tally->bytes += bytes;
        }
        if constexpr (language != Language::c) return {};
    }
    return result;
}

PEERSCOPE_INLINE bool find_site(Thread& thread, Routine routine) {
    if (!PEERSCOPE_HOLDS(thread.sites != nullptr) || !PEERSCOPE_HOLDS(is_recording())) return false;
    const RecentSite& recent = thread.sites->slot_of(diverted.site);
    thread.site_tally = recent.tally;
    return recent.key == RecentSite::key_of(diverted.site, routine);
}

template <Routine routine, Language language, typename Result, typename... Parameters>
PEERSCOPE_INLINE Result slower_call(const Thread& thread, Parameters... parameters) {
    if constexpr (has_observed_path(info_of(routine))) {
        const Gate& gate = gate_of(routine, language);
        if (PEERSCOPE_LIKELY(lets_pass(gate.observed, thread))) {
            if constexpr (language != Language::c) diverted.language = language;
            return reinterpret_cast<Result (*)(Parameters...)>(gate.observed_path)(parameters...);
        }
    }
    diverted.routine = routine;
    diverted.language = language;
    return general_call<Result>(parameters...);
}

// The fast path once more, with a tally for the call's site.
template <Routine routine, Language language, std::size_t used, typename Result,
          typename... Parameters>
[[gnu::noinline]] Result call_by_site(Parameters... parameters) {
    Thread& thread = *this_thread;
    std::array<Word, sizeof...(Parameters)> words{to_word(parameters)...};
    const KnownArguments<routine, language != Language::c> given(words.data());
    if (PEERSCOPE_HOLDS(!thread.current.inside) && PEERSCOPE_HOLDS(find_site(thread, routine)) &&
        measure_quickly<routine>(thread, given)) {
        return fast_call<routine, language, true, used, Result, Parameters...>(thread,
                                                                               words.data());
    }
    return slower_call<routine, language, Result>(thread, parameters...);
}

// The body of every wrapper. Inlined, it sees that wrapper's caller.
template <Routine routine, Language language, std::size_t used, typename Result,
          typename... Parameters>
PEERSCOPE_INLINE Result wrap(Parameters... parameters) {
    const Gate& gate = gate_of(routine, language);
    Thread& thread = *this_thread;
    constexpr const RoutineInfo& info = info_of(routine);
    if constexpr (may_have_f08ts && language != Language::c && info.is_collective() &&
                  info.has(Role::send_buffer)) {
        constexpr Role role =
            info.volume == Volume::scattered ? Role::receive_buffer : Role::send_buffer;
        look_into_descriptor(std::array{parameters...}[info.position_of(role)], language);
    }
    if constexpr (has_fast_path(info_of(routine))) {
        std::array<Word, sizeof...(Parameters)> words{to_word(parameters)...};
        const KnownArguments<routine, language != Language::c> given(words.data());
        if (PEERSCOPE_HOLDS(lets_pass(gate.fast, thread)) &&
            measure_quickly<routine>(thread, given)) {
            return fast_call<routine, language, false, used, Result, Parameters...>(thread,
                                                                                    words.data());
        }
    }
    diverted.site = __builtin_return_address(0);
    if constexpr (info_of(routine).communicates()) {
        if (gate.by_site.load(std::memory_order_acquire) != 0) {
            return call_by_site<routine, language, used, Result>(parameters...);
        }
    }
    return slower_call<routine, language, Result>(thread, parameters...);
}

}  // namespace peerscope::shim
