// What is known about each MPI routine. spec/routines.txt is the source of the table.
//
// `Routine` names every routine of that file, even one that this Open MPI lacks, and every routine
// of mpi.h, without its MPI_ or MPIX_ prefix.
#pragma once

#include <array>
#include <initializer_list>

#include "spec/generated/patterns.h"
#include "tools/profiler/intercept/library.h"

namespace peerscope::shim {

enum class Family : std::uint8_t {
    other,
    send,
    receive,
    send_receive,
    probe,
    partitioned,
    start,
    wait,
    test,
    collective,
    neighbour,     // a collective on a topology
    one_sided,     // moves data
    window_sync,   // opens, closes or flushes an epoch
    window,        // makes or frees one
    communicator,  // makes or frees one
    file,
    control,  // starts, ends or steers MPI
};

using spec::Pattern;

// A nonblocking or persistent routine returns a new request.
enum class Form : std::uint8_t { blocking, nonblocking, persistent };

// Which bytes a call is charged with.
enum class Volume : std::uint8_t {
    none,
    sent,        // the send buffer
    received,    // what the status says has arrived
    fetched,     // the receive buffer
    gathered,    // this rank's block of a gather
    scattered,   // this rank's block of a scatter
    exchanged,   // the blocks for all peers or outgoing edges
    shares,      // all ranks' shares of a reduction
    partitions,  // all partitions
};

enum class Role : std::uint8_t {
    send_buffer,
    send_count,
    send_counts,
    send_type,
    send_types,
    receive_buffer,
    receive_count,
    receive_counts,
    receive_type,
    receive_types,
    partitions,
    partition_count,  // an MPI_Count
    destination,
    source,
    target,
    root,
    send_tag,
    receive_tag,
    comm,
    new_comm,
    window,
    new_window,
    file,
    new_file,
    message,
    new_message,
    requests,
    new_request,
    request_count,
    statuses,
    flag,
    index,
    index_count,
    group,
    op,
    datatype,
    assertion,
    lock_type,
    access_mode,
    level,
    text,
};
constexpr std::size_t role_count = static_cast<std::size_t>(Role::text) + 1;

using Positions = std::array<std::int8_t, role_count>;
constexpr std::int8_t absent = -1;

struct RoutineInfo {
    const char* name;       // such as "MPI_Isend"
    bool has_large_counts;  // its symbol has "_c" after that name
    Routine base;           // its blocking form: Send for Isend and Send_init
    Family family;
    Pattern pattern;
    Form form;
    Volume volume;
    std::int16_t fortran_error;  // the position of IERROR
    std::uint32_t by_value;      // a bit for each position that C does not pass by address
    Positions positions;

    [[nodiscard]] constexpr int position_of(Role role) const {
        return positions[static_cast<std::size_t>(role)];
    }
    [[nodiscard]] constexpr bool has(Role role) const { return position_of(role) != absent; }

    [[nodiscard]] constexpr bool is_collective() const { return pattern != Pattern::none; }
    [[nodiscard]] constexpr bool completes_requests() const {
        return family == Family::wait || family == Family::test;
    }
    // Whether it may return without having found what it looks for.
    [[nodiscard]] constexpr bool polls() const { return family == Family::test || has(Role::flag); }
    // Whether it sends, receives or waits: what programs do in their inner loops.
    [[nodiscard]] constexpr bool communicates() const {
        return family >= Family::send && family <= Family::one_sided && form != Form::persistent;
    }
};

struct RolePosition {
    Role role;
    std::int8_t position;
};

constexpr Positions positions_of(std::initializer_list<RolePosition> roles) {
    Positions positions{};
    for (std::int8_t& position : positions) position = absent;
    for (const RolePosition& each : roles) {
        positions[static_cast<std::size_t>(each.role)] = each.position;
    }
    return positions;
}

// In a header, so that the compiler can work out what it says of each wrapper's routine.
inline constexpr std::array<RoutineInfo, routine_count> routine_table{{
#include "tools/profiler/generated/routines.inc"
}};

constexpr std::size_t index_of(Routine routine) { return static_cast<std::size_t>(routine); }
constexpr const RoutineInfo& info_of(Routine routine) { return routine_table[index_of(routine)]; }
constexpr Routine routine_of(const RoutineInfo& info) {
    return static_cast<Routine>(&info - routine_table.data());
}

}  // namespace peerscope::shim
