// The pvars that hold counts.
#include "ompi/bindings.h"
#include "ompi/components.h"
#include "ompi/monitor.h"
#include "ompi/monitored_comm.h"
#include "ompi/parameters.h"
#include "ompi/pvars.h"

namespace peerscope {
namespace {

// The lines of a .prof file.
enum class Line { e, i, c, s, r, o2a, a2o, a2a };
enum class Field { count, size, histogram };

struct Variable {
    const char* framework;
    const char* name;
    Line line;
    Field field;
    const char* description;

    [[nodiscard]] bool per_peer() const { return line < Line::o2a; }
    [[nodiscard]] std::size_t width() const {
        return field == Field::histogram ? published_buckets : 1;
    }
    [[nodiscard]] std::uint64_t pick(Amount amount) const {
        return field == Field::count ? amount.messages : amount.bytes;
    }
    [[nodiscard]] int pvar_class() const {
        if (per_peer()) return MPI_T_PVAR_CLASS_SIZE;
        return field == Field::count ? MPI_T_PVAR_CLASS_COUNTER : MPI_T_PVAR_CLASS_AGGREGATE;
    }
};

// clang-format off
constexpr std::array<Variable, 18> variables{{
    {"pml", "messages_count", Line::e, Field::count,
     "Point-to-point messages sent to each peer: the user's, and with pml_monitoring_enable=1 also the library's"},
    {"pml", "messages_size", Line::e, Field::size,
     "Point-to-point bytes sent to each peer: the user's, and with pml_monitoring_enable=1 also the library's"},
    {"pml", "messages_histogram", Line::e, Field::histogram,
     "Sizes of the user and internal messages sent to each peer, in 66 buckets for each: empty, then powers of two"},
    {"pml", "internal_messages_count", Line::i, Field::count,
     "Messages that the library sent to each peer for the application, with pml_monitoring_enable=2"},
    {"pml", "internal_messages_size", Line::i, Field::size,
     "Bytes that the library sent to each peer for the application, with pml_monitoring_enable=2"},
    {"pml", "internal_messages_histogram", Line::i, Field::histogram,
     "The internal messages' share of pml_monitoring_messages_histogram, with pml_monitoring_enable=2"},
    {"coll", "messages_count", Line::c, Field::count, "Messages that collective calls stand for, for each peer"},
    {"coll", "messages_size", Line::c, Field::size, "Bytes that collective calls stand for, for each peer"},
    {"osc", "messages_sent_count", Line::s, Field::count, "One-sided calls made to each peer"},
    {"osc", "messages_sent_size", Line::s, Field::size, "Bytes that one-sided calls carried to each peer"},
    {"osc", "messages_recv_count", Line::r, Field::count, "One-sided calls that fetched from each peer"},
    {"osc", "messages_recv_size", Line::r, Field::size, "Bytes that one-sided calls fetched from each peer"},
    {"coll", "o2a_count", Line::o2a, Field::count, "One-to-all operations rooted at this rank on the communicator"},
    {"coll", "o2a_size", Line::o2a, Field::size, "Bytes of the one-to-all operations rooted at this rank on the communicator"},
    {"coll", "a2o_count", Line::a2o, Field::count, "All-to-one operations rooted at this rank on the communicator"},
    {"coll", "a2o_size", Line::a2o, Field::size, "Bytes of the all-to-one operations rooted at this rank on the communicator"},
    {"coll", "a2a_count", Line::a2a, Field::count, "All-to-all operations on the communicator"},
    {"coll", "a2a_size", Line::a2a, Field::size, "Bytes that this rank put into all-to-all operations on the communicator"},
}};
// clang-format on

bool internal_apart() { return parameters.enable != together; }

Vector<PeerAmount> peer_lines(const Snapshot& totals, Line line) {
    switch (line) {
        case Line::e:
            return internal_apart() ? totals.per_peer({Kind::user})
                                    : totals.per_peer({Kind::user, Kind::internal});
        case Line::i:
            return internal_apart() ? totals.per_peer({Kind::internal}) : Vector<PeerAmount>{};
        case Line::s:
            return totals.per_peer({Kind::rma_sent});
        case Line::r:
            return totals.per_peer({Kind::rma_fetched});
        default:
            return totals.per_peer({Kind::one_to_all, Kind::all_to_one, Kind::all_to_all});
    }
}

// `values` starts as zeros.
void read_totals(const Variable& variable, const Account& account, std::uint64_t* values) {
    const Snapshot totals = ledger().totals();
    if (!variable.per_peer()) {
        const Kind kind = variable.line == Line::o2a   ? Kind::one_to_all
                          : variable.line == Line::a2o ? Kind::all_to_one
                                                       : Kind::all_to_all;
        *values = variable.pick(totals.operations(account.id(), kind));
    } else if (variable.field == Field::histogram) {
        if (variable.line == Line::i && !internal_apart()) return;
        account.peers().for_each([&](int position, WorldRank peer) {
            std::uint64_t* buckets = values + position * published_buckets;
            totals.add_sizes(Kind::internal_sizes, peer, buckets);
            if (variable.line == Line::e) totals.add_sizes(Kind::user_sizes, peer, buckets);
        });
    } else {
        const Vector<PeerAmount> lines = peer_lines(totals, variable.line);
        account.peers().for_each([&](int position, WorldRank peer) {
            const auto* found = std::partition_point(
                lines.begin(), lines.end(), [peer](const auto& line) { return line.peer < peer; });
            if (found != lines.end() && found->peer == peer)
                values[position] = variable.pick(found->amount);
        });
    }
}

// One handle's state. Open MPI makes a COUNTER or AGGREGATE count only while its handle is
// started; for a SIZE we do that here, by subtracting `origin`.
struct HandleState {
    const Variable& variable;
    const mca_base_pvar_handle_t& handle;
    MonitoredComm* monitored;  // null with monitoring off
    Vector<std::uint64_t> origin{};

    void read(std::uint64_t* values) const {
        std::fill_n(values, origin.size(), 0);
        read_totals(variable, monitored->account, values);
        for (std::size_t index = 0; index < origin.size(); ++index) values[index] -= origin[index];
    }

    void start() {
        if (!variable.per_peer()) return;
        std::fill(origin.begin(), origin.end(), 0);
        read_totals(variable, monitored->account, origin.data());
        const auto* so_far = static_cast<const std::uint64_t*>(handle.current_value);
        for (std::size_t index = 0; index < origin.size(); ++index) origin[index] -= so_far[index];
    }
};

// `object` is what the application's argument pointed to. It is compared, never followed.
Comm live_communicator(const void* object) {
    // Where MPI_COMM_WORLD itself was passed, not its address, that is its first word.
    const void* first_word = nullptr;
    std::memcpy(static_cast<void*>(&first_word), &ompi_mpi_comm_world, sizeof first_word);
    if (object == first_word) object = &ompi_mpi_comm_world;
    for (int index = 0; index < opal_pointer_array_get_size(&ompi_mpi_communicators); ++index) {
        auto* comm = static_cast<Comm>(opal_pointer_array_get_item(&ompi_mpi_communicators, index));
        if (comm != nullptr && comm == object) return ompi_comm_invalid(comm) ? nullptr : comm;
    }
    return nullptr;
}

// Open MPI 6 checks an object first, but takes the address of its handle for the object. So it
// refuses a communicator or not by what happens to lie on the application's stack. Without that
// check, each pvar judges its object, as in earlier versions.
void* stand_in_for_check(const char* symbol) {
    bool (*const is_invalid)(void* const*) = [](void* const* handle) { return *handle == nullptr; };
    return same_text(symbol, "ompit_obj_invalid") ? reinterpret_cast<void*>(is_invalid) : nullptr;
}

int bind(const Variable& variable, const void* object, int* count) {
    Comm comm = live_communicator(object);
    if (comm == nullptr) return refuse_binding();
    const std::size_t values =
        variable.per_peer() ? comm->c_remote_group->grp_proc_count * variable.width() : 1;
    mca_base_pvar_handle_t& handle = handle_being_bound();
    auto* state = create<HandleState>(variable, handle, find_monitored(comm));
    if (state == nullptr || !state->origin.resize(values)) {
        destroy(state);
        return refuse_binding();
    }
    if (state->monitored != nullptr) hold(*state->monitored);
    handle.obj_handle = state;
    *count = static_cast<int>(values);
    return OMPI_SUCCESS;
}

int notify(mca_base_pvar_t* pvar, mca_base_pvar_event_t event, void* object, int* count) {
    if (event == MCA_BASE_PVAR_HANDLE_BIND) {
        return bind(*static_cast<const Variable*>(pvar->ctx), object, count);
    }
    auto* state = static_cast<HandleState*>(object);
    if (state == nullptr) return OMPI_SUCCESS;
    if (event == MCA_BASE_PVAR_HANDLE_START) {
        // With monitoring off, zeros from a started handle would be false.
        if (state->monitored == nullptr) return OMPI_ERR_NOT_AVAILABLE;
        state->start();
    } else if (event == MCA_BASE_PVAR_HANDLE_UNBIND) {
        if (state->monitored != nullptr) release(*state->monitored);
        destroy(state);
    }
    return OMPI_SUCCESS;
}

int get(const mca_base_pvar_t* /*pvar*/, void* values, void* object) {
    static_cast<const HandleState*>(object)->read(static_cast<std::uint64_t*>(values));
    return OMPI_SUCCESS;
}

}  // namespace

void register_count_pvars() {
    rebind_in_openmpi(stand_in_for_check);
    static_assert(sizeof(unsigned long long) == sizeof(std::uint64_t));
    for (const Variable& variable : variables) {
        mca_base_pvar_register("ompi", variable.framework, component_name, variable.name,
                               variable.description, OPAL_INFO_LVL_4, variable.pvar_class(),
                               MCA_BASE_VAR_TYPE_UNSIGNED_LONG_LONG, nullptr, MPI_T_BIND_MPI_COMM,
                               MCA_BASE_PVAR_FLAG_READONLY, get, nullptr, notify,
                               const_cast<Variable*>(&variable));
    }
}

}  // namespace peerscope
