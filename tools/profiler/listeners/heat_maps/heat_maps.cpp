#include "tools/profiler/listeners/heat_maps/heat_maps.h"

#include "common/base/output.h"
#include "tools/profiler/listeners/heat_maps/mat_files.h"
#include "tools/profiler/mpi/agreement.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/job.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

template <typename T>
constexpr int words_in = sizeof(T) / sizeof(std::uint64_t);

class HeatMaps;
HeatMaps* the_heat_maps = nullptr;

class HeatMaps final : public Listener {
public:
    HeatMaps() : rank_limit_(amount_of(Option::matrix_limit)) {
        feature_.format("heat maps up to %llu ranks", static_cast<unsigned long long>(rank_limit_));
    }

    [[nodiscard]] const char* feature() const override { return feature_.c_str(); }

    bool start() override {
        if (ranks() > rank_limit_) {
            if (job().rank == 0 && rank_limit_ > 0) {
                say("no .mat files: %d ranks are more than PEERSCOPE_MATRIX_LIMIT, %llu. The run "
                    "folder holds the same traffic, for `peerscope plot` and `peerscope matrix`.",
                    job().ranks, static_cast<unsigned long long>(rank_limit_));
            }
            return false;
        }
        if (!all_ranks_have(feature(), "the .mat files")) return false;
        MPI_Comm parent = MPI_COMM_NULL;
        PMPI_Comm_get_parent(&parent);
        // A spawned job must not overwrite its parent's files.
        folder_ = job().on_its_own && parent == MPI_COMM_NULL ? "." : job().folder;
        run_in_finalize([] { the_heat_maps->gather(); });
        return true;
    }

    void stop(Ticks /*when*/) override {
        usable_ = job().service != nullptr && sent_.resize(ranks()) &&
                  job().service->add_recorded(sent_.data(), ranks());
    }

private:
    static std::size_t ranks() { return static_cast<std::size_t>(job().ranks); }

    void gather() const {
        Vector<PeerTraffic> received;
        Vector<Cell> row;
        const bool is_ready =
            usable_ && !sent_.empty() && received.resize(ranks()) && row.reserve(ranks());
        MPI_Comm comm = own_communicator();
        if (comm == MPI_COMM_NULL) return;
        if (!holds_on_any_rank(!is_ready)) {
            const Muted muted;
            PMPI_Alltoall(sent_.data(), words_in<PeerTraffic>, MPI_UINT64_T, received.data(),
                          words_in<PeerTraffic>, MPI_UINT64_T, comm);
            add_up(sent_, received, row);
            job().rank == 0 ? write_rows(row, comm) : send_row(row, comm);
        } else if (job().rank == 0 && usable_) {
            say("no .mat files: the traffic of some ranks is missing.");
        }
    }

    static void add_up(const Vector<PeerTraffic>& sent, const Vector<PeerTraffic>& received,
                       Vector<Cell>& row) {
        for (std::size_t peer = 0; peer < ranks(); ++peer) {
            Cell cell{peer, {}};
            bool any = false;
            for (std::size_t kind = 0; kind < cell.amounts.size(); ++kind) {
                const Amount& out = sent[peer][kind];
                const Amount& in = received[peer][kind];
                cell.amounts[kind] = {out.messages + in.messages, out.bytes + in.bytes};
                any = any || cell.amounts[kind].messages > 0 || cell.amounts[kind].bytes > 0;
            }
            if (any) row.push_back(cell);
        }
    }

    // Each rank waits for its turn, or all rows would pile up at rank 0.
    static void send_row(const Vector<Cell>& row, MPI_Comm comm) {
        PMPI_Recv(nullptr, 0, MPI_BYTE, 0, heat_maps_tag, comm, MPI_STATUS_IGNORE);
        PMPI_Send(row.data(), static_cast<int>(row.size()) * words_in<Cell>, MPI_UINT64_T, 0,
                  heat_maps_tag, comm);
    }

    void write_rows(Vector<Cell>& row, MPI_Comm comm) const {
        MatFiles files(folder_, job().ranks);
        files.add_row(row.data(), row.size());
        for (int rank = 1; rank < job().ranks; ++rank) {
            MPI_Status status{};
            PMPI_Sendrecv(nullptr, 0, MPI_BYTE, rank, heat_maps_tag, row.data(),
                          job().ranks * words_in<Cell>, MPI_UINT64_T, rank, heat_maps_tag, comm,
                          &status);
            files.add_row(row.data(), status_in(status).bytes / sizeof(Cell));
        }
        if (files.finish() && job().on_its_own) {
            say("wrote %d x %d matrices to %s/monitoring_{pml,coll,osc,all}_{msg,size,avg}.mat",
                job().ranks, job().ranks, folder_);
        }
    }

    std::uint64_t rank_limit_;
    Text feature_;
    const char* folder_ = ".";
    Vector<PeerTraffic> sent_;
    bool usable_ = false;
};

}  // namespace

Listener* make_heat_maps() { return the_heat_maps = create<HeatMaps>(); }

}  // namespace peerscope::shim
