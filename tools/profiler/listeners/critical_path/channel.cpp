#include "tools/profiler/listeners/critical_path/channel.h"

#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "common/base/hash.h"
#include "tools/profiler/listeners/critical_path/gaps.h"
#include "tools/profiler/mpi/abi.h"
#include "tools/profiler/mpi/clock_sync.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/job.h"

namespace peerscope::shim::critical {
namespace {

// Sends that may be incomplete, which bounds their memory at about 60 MB.
constexpr std::size_t most_sends = 100'000;

// All the rings to one rank together hold about this much. Untouched pages take no memory.
constexpr std::size_t capacity_for_each_rank = std::size_t{512} << 10U;
constexpr std::size_t smallest_ring = std::size_t{4} << 10U;
constexpr std::size_t largest_ring = std::size_t{64} << 10U;

struct SegmentName {
    std::int64_t segment;
    std::uint64_t proof;  // its first word: in another IPC namespace, the number means another one
};

// System V's, because it is gone with its last user however the job ends, and because a full
// /dev/shm cannot turn a write into SIGBUS. Null on failure.
char* attach(const SegmentName& segment_name, std::size_t size) {
    shmid_ds status{};
    const auto segment = static_cast<int>(segment_name.segment);
    if (shmctl(segment, IPC_STAT, &status) != 0 || status.shm_segsz != size) return nullptr;
    void* memory = shmat(segment, nullptr, 0);
    if (memory == MAP_FAILED) return nullptr;
    madvise(memory, size, MADV_DONTDUMP);
    return static_cast<char*>(memory);
}

// Collective over the ranks of one clock. Null for all if any of them cannot have it.
char* memory_shared_by(const Vector<WorldRank>& ranks, std::size_t size, MPI_Comm comm) {
    SegmentName segment_name{};
    int all_have_it = 0;
    char* memory = nullptr;
    const auto send = [&](const auto& value, WorldRank rank) {
        PMPI_Send(&value, sizeof value, MPI_BYTE, rank, critical_path_tag, comm);
    };
    const auto receive = [&](auto& value, WorldRank rank) {
        PMPI_Recv(&value, sizeof value, MPI_BYTE, rank, critical_path_tag, comm, MPI_STATUS_IGNORE);
    };
    if (ranks[0] == job().rank) {
        segment_name = {shmget(IPC_PRIVATE, size, IPC_CREAT | SHM_NORESERVE | 0600),
                        hash_word(wall_clock(), getpid())};
        memory = attach(segment_name, size);
        // Linux lets others attach a segment that is marked for removal.
        shmctl(static_cast<int>(segment_name.segment), IPC_RMID, nullptr);
        all_have_it = memory != nullptr ? 1 : 0;
        if (memory != nullptr) std::memcpy(memory, &segment_name.proof, sizeof segment_name.proof);
        const auto others = [&](auto step) { std::for_each(ranks.begin() + 1, ranks.end(), step); };
        others([&](WorldRank rank) { send(segment_name, rank); });
        others([&](WorldRank rank) {
            int has_it = 0;
            receive(has_it, rank);
            all_have_it &= has_it;
        });
        others([&](WorldRank rank) { send(all_have_it, rank); });
    } else {
        receive(segment_name, ranks[0]);
        memory = attach(segment_name, size);
        const bool is_ours = memory != nullptr && std::memcmp(memory, &segment_name.proof,
                                                              sizeof segment_name.proof) == 0;
        send(is_ours ? 1 : 0, ranks[0]);
        receive(all_have_it, ranks[0]);
    }
    if (all_have_it == 0 && memory != nullptr) shmdt(memory);
    return all_have_it != 0 ? memory : nullptr;
}

}  // namespace

bool Channel::open() {
    comm_ = own_communicator();
    const bool has_memory =
        local_.resize(job().ranks) && peers_.reserve(clock_partners().same_clock.size());
    if (holds_on_any_rank(!has_memory)) return false;
    share_memory();
    // Nobody sends a clock before the others have taken the messages above.
    holds_on_any_rank(false);
    PMPI_Recv_init(&incoming_, sizeof incoming_, MPI_BYTE, MPI_ANY_SOURCE, critical_path_tag, comm_,
                   &receive_);
    PMPI_Start(&receive_);
    return true;
}

// After a first page, each rank has a bell and then a ring from each rank.
void Channel::share_memory() {
    constexpr std::size_t page = 4096;
    const Vector<WorldRank>& ranks = clock_partners().same_clock;
    const std::size_t count = ranks.size();
    std::size_t capacity = largest_ring;
    while (capacity > smallest_ring && capacity * count > capacity_for_each_rank) capacity /= 2;
    const std::size_t bell_room = (count / 8 / page + 1) * page;
    const std::size_t rank_room = bell_room + count * Ring::room_for(capacity);
    char* memory = memory_shared_by(ranks, page + count * rank_room, comm_);
    if (memory == nullptr) return;

    const auto own =
        static_cast<std::size_t>(std::find(ranks.begin(), ranks.end(), job().rank) - ranks.begin());
    const auto room_of = [&](std::size_t rank) { return memory + page + rank * rank_room; };
    const auto bell_of = [&](std::size_t rank) {
        return reinterpret_cast<std::uint64_t*>(room_of(rank));
    };
    const auto ring = [&](std::size_t from, std::size_t to) {
        return Ring(room_of(to) + bell_room + from * Ring::room_for(capacity), capacity);
    };
    for (std::size_t peer = 0; peer < count; ++peer) {
        peers_.push_back({ranks[peer], ring(own, peer), ring(peer, own), bell_of(peer) + own / 64});
        local_[ranks[peer]] = &peers_.back();
    }
    bell_ = bell_of(own);
    bell_words_ = (count + 63) / 64;
    own_bit_ = std::uint64_t{1} << own % 64;
    watch(job().rank);
    call_in_each_poll([] {
        const ClockMessage* slot = watched_.load(std::memory_order_relaxed);
        __builtin_prefetch(slot);
        __builtin_prefetch(&slot->path.shares);
        return 0;
    });
}

// Some networks complain of messages that nobody received.
void Channel::close() {
    const auto drop_one = [this] {
        const Arrival arrival = front_by_mpi();
        if (arrival.message != nullptr) pop(arrival);
        return arrival.message != nullptr;
    };
    // Asleep, as in MPI_Finalize itself: the last rank may want the processors.
    MPI_Request barrier = MPI_REQUEST_NULL;
    int all_here = 0;
    PMPI_Ibarrier(comm_, &barrier);
    while (PMPI_Test(&barrier, &all_here, MPI_STATUS_IGNORE) == MPI_SUCCESS && all_here == 0) {
        if (!drop_one()) usleep(100);
    }
    while (drop_one()) {
    }
    PMPI_Cancel(&receive_);
    PMPI_Request_free(&receive_);
    for (MPI_Request& request : sends_) PMPI_Request_free(&request);
}

void Channel::send_by_mpi(WorldRank peer) {
    if (sends_.size() >= reap_at_) reap_sends();
    if (spare_buffer_ == nullptr && sends_.size() < most_sends &&
        sends_.reserve(sends_.size() + 1) && send_buffers_.reserve(sends_.size() + 1)) {
        spare_buffer_ = static_cast<ClockMessage*>(checked(std::malloc(sizeof(ClockMessage))));
    }
    if (spare_buffer_ == nullptr) return note(Gap::lost_clock);
    if (is_local(peer)) local_[peer]->to.divert(outgoing_);
    std::memcpy(static_cast<void*>(spare_buffer_), &outgoing_, outgoing_.size());
    MPI_Request request = abi.complete_request;
    const int error = PMPI_Isend(spare_buffer_, static_cast<int>(outgoing_.size()), MPI_BYTE, peer,
                                 critical_path_tag, comm_, &request);
    if (error != MPI_SUCCESS || is_shared_and_complete(request)) return;
    sends_.push_back(request);
    send_buffers_.push_back(std::exchange(spare_buffer_, nullptr));
}

void Channel::reap_sends() {
    Vector<int> indices;
    int count = 0;
    if (!sends_.empty() && indices.resize(sends_.size())) {
        PMPI_Testsome(static_cast<int>(sends_.size()), sends_.data(), &count, indices.data(),
                      MPI_STATUSES_IGNORE);
    }
    for (std::size_t at = 0; at < sends_.size(); ++at) {
        if (sends_[at] == MPI_REQUEST_NULL) std::free(std::exchange(send_buffers_[at], nullptr));
    }
    sends_.erase_if([](MPI_Request request) { return request == MPI_REQUEST_NULL; });
    send_buffers_.erase_if([](const ClockMessage* buffer) { return buffer == nullptr; });
    reap_at_ = 2 * sends_.size() + 16;
}

Channel::Arrival Channel::front_by_mpi() {
    if (incoming_source_ < 0) {
        int has_arrived = 0;
        // Over TCP, Open MPI 5.0 reports only in the next look what this one has taken in. The
        // components would time an MPI_Test as one of the application's.
        for (int looks = 0; has_arrived == 0; ++looks) {
            if (looks == 2) return {};
            PMPI_Request_get_status(receive_, &has_arrived, MPI_STATUS_IGNORE);
        }
        MPI_Status status;
        if (PMPI_Wait(&receive_, &status) != MPI_SUCCESS) return {};
        incoming_source_ = status.MPI_SOURCE;
    }
    if (incoming_source_ < 0) return {};  // the receive could not be started
    // What the sender put in its ring before this one is there by now, and comes first.
    const LocalPeer* local = local_[incoming_source_];
    const ClockMessage* earlier = local == nullptr ? nullptr : local->from.front();
    return {earlier != nullptr ? earlier : &incoming_, incoming_source_};
}

void Channel::pop_by_mpi() {
    if (is_local(incoming_source_)) local_[incoming_source_]->from.pop_diverted();
    incoming_source_ = -1;
    PMPI_Start(&receive_);
}

}  // namespace peerscope::shim::critical
