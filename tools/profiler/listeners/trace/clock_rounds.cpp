#include "tools/profiler/listeners/trace/clock_rounds.h"

#include <dlfcn.h>
#include <gnu/lib-names.h>
#include <sys/stat.h>

#include <cerrno>
#include <cstdio>

#include "common/format/run_folder.h"
#include "tools/profiler/core/job.h"

namespace peerscope::shim::trace {
namespace {

constexpr int most_pings = 64;
constexpr int fewest_pings = 4;
constexpr Nanoseconds ping_time = 20'000'000;  // for ranks that have to share a core
constexpr int longest_stride = 64;

struct Row {
    Nanoseconds began;
    Nanoseconds duration;
    Nanoseconds sent;
    Nanoseconds answered;
    Nanoseconds returned;
    std::int32_t partner;
    std::uint32_t shared;
};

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

}  // namespace

bool ClockRounds::start(Nanoseconds interval) {
    interval_ = interval;
    comm_ = private_copy_of(MPI_COMM_WORLD);
    if (comm_ == MPI_COMM_NULL) return false;
    const Muted muted;
    Vector<Reader> readers;
    int level = MPI_THREAD_SINGLE;
    PMPI_Query_thread(&level);
    std::array<int, 2> anywhere{readers.resize(job().ranks) ? 0 : 1, level};
    PMPI_Allreduce(MPI_IN_PLACE, anywhere.data(), anywhere.size(), MPI_INT, MPI_MAX, comm_);
    if (anywhere[0] != 0) return false;
    threads_call_mpi_ = anywhere[1] == MPI_THREAD_MULTIPLE;

    const Reader own{clock_identity(), static_cast<std::uint64_t>(job().rank)};
    PMPI_Allgather(&own, 2, MPI_UINT64_T, readers.data(), 2, MPI_UINT64_T, comm_);
    find_partners(own, readers);
    return true;
}

void ClockRounds::find_partners(const Reader& own, Vector<Reader>& readers) {
    std::sort(readers.begin(), readers.end(), [](const Reader& one, const Reader& other) {
        return std::pair(one.clock, one.rank) < std::pair(other.clock, other.rank);
    });
    const auto same_clock = [](const Reader& one, const Reader& other) {
        return one.clock == other.clock;
    };
    // The lowest rank of each clock, in the order of ranks.
    Reader* const end = std::unique(readers.begin(), readers.end(), same_clock);
    std::sort(readers.begin(), end,
              [](const Reader& one, const Reader& other) { return one.rank < other.rank; });
    const Reader* first = std::find_if(
        readers.begin(), end, [&](const Reader& reader) { return reader.clock == own.clock; });
    if (first->rank != own.rank) {
        partner_ = static_cast<int>(first->rank);
        shares_partners_clock_ = true;
        return;
    }
    const auto clocks = static_cast<std::size_t>(end - readers.begin());
    const auto place = static_cast<std::size_t>(first - readers.begin());
    for (std::size_t distance = 1; distance < clocks; distance *= 2) {
        if (place < distance && place + distance < clocks) {
            askers_[asker_count_++] = static_cast<int>(readers[place + distance].rank);
        } else if (place >= distance && place < 2 * distance) {
            partner_ = static_cast<int>(readers[place - distance].rank);
        }
    }
}

bool ClockRounds::may_follow(const Call& call, bool spans_world) const {
    // Threads could reach two copies of the world in different orders on different ranks.
    if (threads_call_mpi_ ? call.comm() != MPI_COMM_WORLD : !spans_world) return false;
    switch (call.routine()) {
        case Routine::Barrier:
            return true;
        case Routine::Allreduce:
        case Routine::Allgather:
        case Routine::Alltoall:
            return call.bytes() > 0;
        default:
            return false;
    }
}

// Rank 0 decides, and also says how many calls may pass before it is asked again.
bool ClockRounds::is_due() {
    if (--calls_left_ > 0) return false;
    const Nanoseconds when = monotonic_clock();
    const Nanoseconds left = last_round_ + interval_ - when;
    const Nanoseconds per_call = (when - last_decision_) / stride_ + 1;
    const Nanoseconds calls = (left > 0 ? left : interval_) / per_call / 2;
    std::array<int, 2> decision{
        left <= 0 ? 1 : 0,
        static_cast<int>(std::clamp<Nanoseconds>(calls, 1, std::min(2 * stride_, longest_stride)))};
    const Muted muted;
    PMPI_Bcast(decision.data(), decision.size(), MPI_INT, 0, comm_);
    calls_left_ = stride_ = decision[1];
    last_decision_ = when;
    return decision[0] != 0;
}

Nanoseconds ClockRounds::measure(Nanoseconds began) {
    const bool pings = partner_ >= 0 && !shares_partners_clock_;
    Exchange best{};
    {
        const Muted muted;
        PMPI_Barrier(comm_);
        if (pings) best = ping();
        for (std::size_t slot = 0; slot < asker_count_; ++slot) answer(askers_[slot]);
        PMPI_Barrier(comm_);
    }
    // Stored at once, since the job may be killed. A shared clock needs saying only once.
    if (last_round_ == 0 || !shares_partners_clock_) {
        Vector<Row> rows;
        rows.push_back({began, monotonic_clock() - began, best.sent, best.answered, best.returned,
                        partner_, shares_partners_clock_ ? 1U : 0U});
        Record record;
        record.add_section(Section::clock_rounds, rows);
        record.store();
    }
    last_decision_ = last_round_ = monotonic_clock();
    return last_round_ - began;
}

void ClockRounds::stop() {
    const Muted muted;
    PMPI_Comm_free(&comm_);
}

// The quickest exchange gives the tightest bound.
ClockRounds::Exchange ClockRounds::ping() const {
    Exchange best{0, 0, std::numeric_limits<Nanoseconds>::max()};
    Nanoseconds deadline = 0;
    for (int count = 1, more = 1; more != 0; ++count) {
        Exchange next{monotonic_clock(), 0, 0};
        more = count < fewest_pings || (count < most_pings && next.sent < deadline) ? 1 : 0;
        PMPI_Send(&more, 1, MPI_INT, partner_, 0, comm_);
        PMPI_Recv(&next.answered, 1, MPI_INT64_T, partner_, 0, comm_, MPI_STATUS_IGNORE);
        next.returned = monotonic_clock();
        // The first answer comes only when the partner has reached this slot.
        if (count == 1) deadline = next.returned + ping_time;
        if (next.returned - next.sent < best.returned - best.sent) best = next;
    }
    return best;
}

void ClockRounds::answer(int rank) const {
    for (int more = 1; more != 0;) {
        if (PMPI_Recv(&more, 1, MPI_INT, rank, 0, comm_, MPI_STATUS_IGNORE) != MPI_SUCCESS) return;
        const Nanoseconds when = monotonic_clock();
        PMPI_Send(&when, 1, MPI_INT64_T, rank, 0, comm_);
    }
}

}  // namespace peerscope::shim::trace
