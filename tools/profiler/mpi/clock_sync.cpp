#include "tools/profiler/mpi/clock_sync.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>
#include <optional>

#include "common/base/immortal.h"
#include "common/format/run_folder.h"
#include "tools/profiler/mpi/model_lock.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim {
namespace {

constexpr int most_pings = 64;
constexpr int fewest_pings = 4;
constexpr Nanoseconds ping_time = 20'000'000;  // for ranks that have to share a core

std::optional<bool> has_started;
Immortal<ClockPartners> partners;
bool has_threads = false;

bool clock_comes_from_libc() {
    void* libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
    return libc != nullptr && dlsym(libc, "clock_gettime") == dlsym(RTLD_DEFAULT, "clock_gettime");
}

// Equal for processes that read one clock: the same boot of one kernel, the same time namespace,
// and no library in between. Machines cloned from a snapshot share a boot id, but not a name.
std::uint64_t clock_identity() {
    const std::uint64_t own_clock = hash_word(job().rank);
    std::array<char, 64> boot{};
    std::FILE* file = std::fopen("/proc/sys/kernel/random/boot_id", "re");
    if (file == nullptr) return own_clock;
    const bool has_boot = std::fgets(boot.data(), boot.size(), file) != nullptr;
    std::fclose(file);
    struct stat space {};  // stays zero on a kernel without time namespaces
    const bool has_space = stat("/proc/self/ns/time", &space) == 0 || errno == ENOENT;
    if (!has_boot || !has_space || !clock_comes_from_libc()) return own_clock;
    return hash_text(boot.data(), hash_text(host_name().c_str(), space.st_ino));
}

bool meet_partners() {
    if (own_communicator() == MPI_COMM_NULL) return false;
    Vector<std::uint64_t> clocks;
    if (holds_on_any_rank(!clocks.resize(job().ranks))) return false;
    has_threads = holds_on_any_rank(threads_call_mpi);
    const std::uint64_t own = clock_identity();
    {
        const Muted muted;
        PMPI_Allgather(&own, 1, MPI_UINT64_T, clocks.data(), 1, MPI_UINT64_T, own_communicator());
    }
    *partners = find_partners(clocks, job().rank);
    return !holds_on_any_rank(memory_ran_out);
}

void send(std::int64_t value, WorldRank rank) {
    PMPI_Send(&value, 1, MPI_INT64_T, rank, clock_sync_tag, own_communicator());
}

std::int64_t receive(WorldRank rank) {
    std::int64_t value = 0;
    PMPI_Recv(&value, 1, MPI_INT64_T, rank, clock_sync_tag, own_communicator(), MPI_STATUS_IGNORE);
    return value;
}

// The quickest gives the tightest bound.
Ping ping(WorldRank partner) {
    Ping best{0, 0, std::numeric_limits<Nanoseconds>::max()};
    Nanoseconds deadline = 0;
    for (int count = 1, more = 1; more != 0; ++count) {
        Ping next{monotonic_clock(), 0, 0};
        more = count < fewest_pings || (count < most_pings && next.sent < deadline) ? 1 : 0;
        send(more, partner);
        next.answered = receive(partner);
        next.returned = monotonic_clock();
        // The first answer comes only when the partner has reached this slot.
        if (count == 1) deadline = next.returned + ping_time;
        if (next.returned - next.sent < best.returned - best.sent) best = next;
    }
    return best;
}

void answer(WorldRank asker) {
    for (bool more = true; more;) {
        more = receive(asker) != 0;
        send(monotonic_clock(), asker);
    }
}

}  // namespace

bool start_clock_sync() {
    if (!has_started) has_started = meet_partners();
    return *has_started;
}

const ClockPartners& clock_partners() { return *partners; }
bool any_rank_has_threads() { return has_threads; }

Ping compare_clocks() {
    const Muted muted;
    PMPI_Barrier(own_communicator());
    const bool pings = partners->partner >= 0 && !partners->shares_partners_clock;
    const Ping best = pings ? ping(partners->partner) : Ping{};
    for (const WorldRank asker : partners->askers) answer(asker);
    PMPI_Barrier(own_communicator());
    return best;
}

Nanoseconds measure_clock_offset() {
    Nanoseconds offset = compare_clocks().offset();
    if (partners->partner >= 0) offset += receive(partners->partner);
    for (const WorldRank asker : partners->askers) send(offset, asker);
    for (const WorldRank rank : partners->same_clock) {
        if (rank != job().rank && !partners->shares_partners_clock) send(offset, rank);
    }
    return offset;
}

}  // namespace peerscope::shim
