// What is known about each MPI routine. generate/routines.txt is the source of the table.
//
// `Routine` names every routine of that file, even one that this Open MPI lacks, and every routine
// of mpi.h, without its MPI_ or MPIX_ prefix.
#pragma once

#include <array>
#include <initializer_list>

#include "tools/profiler/core/library.h"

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
    const char* name;  // such as "MPI_Isend"
    Routine base;      // its blocking form: Send for Isend and Send_init
    Family family;
    Form form;
    Volume volume;
    std::int16_t fortran_error;  // the position of IERROR
    Positions positions;

    [[nodiscard]] int position_of(Role role) const {
        return positions[static_cast<std::size_t>(role)];
    }
    [[nodiscard]] bool has(Role role) const { return position_of(role) != absent; }
};

extern const std::array<RoutineInfo, routine_count> routine_table
    __attribute__((visibility("hidden")));

constexpr std::size_t index_of(Routine routine) { return static_cast<std::size_t>(routine); }
inline const RoutineInfo& info_of(Routine routine) { return routine_table[index_of(routine)]; }

struct Placement {
    Role role;
    std::int8_t position;
};

constexpr Positions positions_of(std::initializer_list<Placement> placements) {
    Positions positions{};
    for (std::int8_t& position : positions) position = absent;
    for (const Placement& each : placements) {
        positions[static_cast<std::size_t>(each.role)] = each.position;
    }
    return positions;
}

}  // namespace peerscope::shim
