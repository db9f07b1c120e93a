#include "tools/profiler/listeners/heat_maps/heat_maps.h"

#include "common/base/output.h"
#include "tools/profiler/listeners/heat_maps/mat_files.h"
#include "tools/profiler/mpi/agreement.h"
#include "tools/profiler/mpi/components.h"
#include "tools/profiler/mpi/own_traffic.h"
#include "tools/profiler/process/settings.h"

namespace peerscope::shim {
namespace {

struct Source {
    const char* pvar;
    std::size_t kind;  // a position in Amounts
    std::uint64_t Amount::*value;
};

constexpr std::array<Source, 8> sources{{
    {"pml_monitoring_messages_count", 0, &Amount::messages},
    {"pml_monitoring_messages_size", 0, &Amount::bytes},
    {"coll_monitoring_messages_count", 1, &Amount::messages},
    {"coll_monitoring_messages_size", 1, &Amount::bytes},
    {"osc_monitoring_messages_sent_count", 2, &Amount::messages},
    {"osc_monitoring_messages_sent_size", 2, &Amount::bytes},
    {"osc_monitoring_messages_recv_count", 2, &Amount::messages},
    {"osc_monitoring_messages_recv_size", 2, &Amount::bytes},
}};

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
        usable_ = job().service != nullptr;
        for (std::size_t at = 0; usable_ && at < sources.size(); ++at) {
            usable_ = pvars_[at].open(sources[at].pvar, MPI_T_PVAR_CLASS_SIZE) &&
                      pvars_[at].count() == job().ranks;
        }
        run_in_finalize([] { the_heat_maps->gather(); });
        return true;
    }

    void phase_changed(PhaseId phase, Ticks /*when*/) override {
        const bool counting = phase != stopped_phase;
        if (!usable_ || std::exchange(counting_, counting) == counting) return;
        for (const Pvar& pvar : pvars_) pvar.set_counting(counting);
    }

    void stop(Ticks /*when*/) override {
        usable_ = usable_ && read(sent_);
        for (Pvar& pvar : pvars_) pvar.close();
    }

private:
    static std::size_t ranks() { return static_cast<std::size_t>(job().ranks); }

    void gather() const {
        Vector<Amounts> received;
        Vector<Cell> row;
        const bool is_ready =
            usable_ && !sent_.empty() && received.resize(ranks()) && row.reserve(ranks());
        MPI_Comm comm = own_communicator();
        if (comm == MPI_COMM_NULL) return;
        if (!holds_on_any_rank(!is_ready)) {
            const Muted muted;
            PMPI_Alltoall(sent_.data(), words_in<Amounts>, MPI_UINT64_T, received.data(),
                          words_in<Amounts>, MPI_UINT64_T, comm);
            halve(sent_, received, row);
            job().rank == 0 ? write_rows(row, comm) : send_row(row, comm);
        } else if (job().rank == 0 && usable_) {
            say("no .mat files: the traffic of some ranks is missing.");
        }
    }

    bool read(Vector<Amounts>& sent) const {
        Vector<unsigned long long> values;
        if (!values.resize(ranks()) || !sent.resize(ranks())) return false;
        for (std::size_t at = 0; at < sources.size(); ++at) {
            if (!pvars_[at].read(values.data())) return false;
            for (std::size_t peer = 0; peer < ranks(); ++peer) {
                sent[peer][sources[at].kind].*sources[at].value += values[peer];
            }
        }
        return true;
    }

    static void halve(const Vector<Amounts>& sent, const Vector<Amounts>& received,
                      Vector<Cell>& row) {
        for (std::size_t peer = 0; peer < ranks(); ++peer) {
            Cell cell{peer, {}};
            bool any = false;
            for (std::size_t kind = 0; kind < cell.amounts.size(); ++kind) {
                const Amount& out = sent[peer][kind];
                const Amount& in = received[peer][kind];
                cell.amounts[kind] = {(out.messages + in.messages) / 2, (out.bytes + in.bytes) / 2};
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
    std::array<Pvar, sources.size()> pvars_;
    Vector<Amounts> sent_;
    bool usable_ = false;
    bool counting_ = false;
};

}  // namespace

Listener* make_heat_maps() { return the_heat_maps = create<HeatMaps>(); }

}  // namespace peerscope::shim
