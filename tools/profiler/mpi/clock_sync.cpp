#include "tools/profiler/mpi/clock_sync.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/stat.h>

#include <cerrno>
#include <optional>

#include "common/base/immortal.h"
#include "common/base/kernel_file.h"
#include "common/format/run_folder.h"
#include "tools/profiler/mpi/model_lock.h"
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
    const KernelFile boot("/proc/sys/kernel/random/boot_id");
    struct stat space {};  // stays zero on a kernel without time namespaces
    const bool has_space = stat("/proc/self/ns/time", &space) == 0 || errno == ENOENT;
    if (boot.text()[0] == '\0' || !has_space || !clock_comes_from_libc()) return own_clock;
    return hash_text(boot.text(), hash_text(host_name().c_str(), space.st_ino));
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

template <typename Visit>
void for_each_child(Visit visit) {
    for (const WorldRank asker : partners->askers) visit(asker);
    for (const WorldRank rank : partners->same_clock) {
        if (rank != job().rank && !partners->shares_partners_clock) visit(rank);
    }
}

}  // namespace

void ClockTree::send(std::int64_t value, WorldRank rank) const {
    if (!is_broken_) PMPI_Send(&value, 1, MPI_INT64_T, rank, tag_, own_communicator());
}

std::int64_t ClockTree::receive(WorldRank rank) {
    if (is_broken_) return 0;
    std::int64_t value = 0;
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Irecv(&value, 1, MPI_INT64_T, rank, tag_, own_communicator(), &request);
    const Nanoseconds began = monotonic_clock();
    int has_come = 0;
    for (unsigned polls = 1;
         PMPI_Test(&request, &has_come, MPI_STATUS_IGNORE) == MPI_SUCCESS && has_come == 0;
         ++polls) {
        if (is_broken_ || polls % 64 != 0 || monotonic_clock() - began < patience_) continue;
        is_broken_ = true;
        PMPI_Cancel(&request);
    }
    return is_broken_ ? 0 : value;
}

void ClockTree::drain() const {
    for (int has_come = 1; has_come != 0;) {
        MPI_Message message = MPI_MESSAGE_NULL;
        std::int64_t value = 0;
        PMPI_Improbe(MPI_ANY_SOURCE, tag_, own_communicator(), &has_come, &message,
                     MPI_STATUS_IGNORE);
        if (has_come != 0) PMPI_Mrecv(&value, 1, MPI_INT64_T, &message, MPI_STATUS_IGNORE);
    }
}

std::int64_t ClockTree::pass_down(std::int64_t own) {
    if (partners->partner >= 0) own += receive(partners->partner);
    for_each_child([&](WorldRank child) { send(own, child); });
    return own;
}

void ClockTree::barrier() {
    for_each_child([&](WorldRank child) { receive(child); });
    if (partners->partner >= 0) send(0, partners->partner);
    pass_down(0);
}

// The quickest gives the tightest bound.
Ping ClockTree::ping(WorldRank partner) {
    Ping best{0, 0, std::numeric_limits<Nanoseconds>::max()};
    Nanoseconds deadline = 0;
    for (int count = 1, more = 1; more != 0 && !is_broken_; ++count) {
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

bool start_clock_sync() {
    if (!has_started) has_started = meet_partners();
    return *has_started;
}

const ClockPartners& clock_partners() { return *partners; }
bool any_rank_has_threads() { return has_threads; }

Ping ClockTree::compare_clocks() {
    barrier();
    const bool pings = partners->partner >= 0 && !partners->shares_partners_clock;
    const Ping best = pings ? ping(partners->partner) : Ping{};
    for (const WorldRank asker : partners->askers) {
        for (bool more = true; more;) {
            more = receive(asker) != 0;
            send(monotonic_clock(), asker);
        }
    }
    barrier();
    return best;
}

Nanoseconds measure_clock_offset() {
    ClockTree tree;
    return tree.pass_down(tree.compare_clocks().offset());
}

}  // namespace peerscope::shim
