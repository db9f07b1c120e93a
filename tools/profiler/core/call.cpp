#include "tools/profiler/core/call.h"

namespace peerscope::shim {

static_assert(std::is_same_v<MPI_Fint, int>, "Fortran's integers and statuses are read as C's");

namespace {

Bytes size_of(int count, MPI_Datatype type) {
    MPI_Count size = 0;
    if (count <= 0 || type == nullptr || type == MPI_DATATYPE_NULL) return 0;
    PMPI_Type_size_x(type, &size);
    return static_cast<Bytes>(count) * static_cast<Bytes>(size);
}

// A routine without any count moves one element.
Bytes block_size(const Call& call, Role count, Role counts, Role type, Role types, int block) {
    int elements = 1;
    if (call.has(count)) elements = call.integer(count);
    if (call.has(counts)) elements = call.integer(counts, block);
    if (elements == 0) return 0;
    return size_of(elements, call.has(types) ? call.datatype(types, block) : call.datatype(type));
}

}  // namespace

template <typename Handle>
Handle Call::handle(Role role, Handle (*from_fortran)(MPI_Fint), Handle null, int element) const {
    if (!has(role) || address_of(role) == nullptr) return null;
    Handle value = language_ == Language::c ? static_cast<Handle*>(address_of(role))[element]
                                            : from_fortran(integer(role, element));
    return value == nullptr ? null : value;
}

MPI_Datatype Call::datatype(Role role, int element) const {
    return handle(role, PMPI_Type_f2c, MPI_DATATYPE_NULL, element);
}

MPI_Group Call::group() const { return handle(Role::group, PMPI_Group_f2c, MPI_GROUP_NULL); }
MPI_Op Call::op() const { return handle(Role::op, PMPI_Op_f2c, MPI_OP_NULL); }
MPI_Comm Call::new_comm() const { return handle(Role::new_comm, PMPI_Comm_f2c, MPI_COMM_NULL); }
MPI_Win Call::new_window() const { return handle(Role::new_window, PMPI_Win_f2c, MPI_WIN_NULL); }
MPI_File Call::new_file() const { return handle(Role::new_file, PMPI_File_f2c, MPI_FILE_NULL); }

MPI_Message Call::new_message() const {
    return handle(Role::new_message, PMPI_Message_f2c, MPI_MESSAGE_NULL);
}

MPI_Request Call::new_request() const {
    return handle(Role::new_request, PMPI_Request_f2c, MPI_REQUEST_NULL);
}

const void* Call::request_variable(int index) const {
    const std::size_t size = language_ == Language::c ? sizeof(MPI_Request) : sizeof(MPI_Fint);
    return static_cast<const char*>(
               address_of(has(Role::requests) ? Role::requests : Role::new_request)) +
           static_cast<std::size_t>(index) * size;
}

bool Call::in_place(Role buffer) const {
    return address_of(buffer) ==
           (language_ == Language::c ? MPI_IN_PLACE : library.fortran_in_place);
}

Bytes Call::send_bytes(int block) const {
    return block_size(*this, Role::send_count, Role::send_counts, Role::send_type, Role::send_types,
                      block);
}

Bytes Call::receive_bytes(int block) const {
    return block_size(*this, Role::receive_count, Role::receive_counts, Role::receive_type,
                      Role::receive_types, block);
}

Text Call::text() const {
    const auto* characters = static_cast<const char*>(address_of(Role::text));
    if (characters == nullptr) return {};
    if (language_ == Language::c) return Text(characters);
    // The hidden length follows IERROR. It is an int for some compilers and a size_t for others.
    const auto hidden = reinterpret_cast<std::uintptr_t>(arguments_[info_.fortran_error + 1]);
    return fortran_text(characters, static_cast<std::uint32_t>(hidden));
}

MPI_Status Call::status(int index) const {
    MPI_Status status;
    // Fortran aligns a status only as an integer.
    std::memcpy(&status,
                static_cast<const char*>(address_of(Role::statuses)) +
                    static_cast<std::size_t>(index) * sizeof status,
                sizeof status);
    return status;
}

int Call::completion_count() const {
    if (!succeeded() && error_ != MPI_ERR_IN_STATUS) return 0;
    if (has(Role::index_count)) return std::max(integer(Role::index_count), 0);
    if (!flag()) return 0;
    if (has(Role::index)) return integer(Role::index) == MPI_UNDEFINED ? 0 : 1;
    return request_count();
}

Completion Call::completion(int number) const {
    const int first_index = language_ == Language::c ? 0 : 1;
    const int index = has(Role::index) ? integer(Role::index, number) - first_index : number;
    return {index, request(index), status(number)};
}

bool Call::capture() {
    comm_ = handle(Role::comm, PMPI_Comm_f2c, MPI_COMM_NULL);
    window_ = handle(Role::window, PMPI_Win_f2c, MPI_WIN_NULL);
    file_ = handle(Role::file, PMPI_File_f2c, MPI_FILE_NULL);
    message_ = handle(Role::message, PMPI_Message_f2c, MPI_MESSAGE_NULL);

    const int count = has(Role::request_count) ? std::max(integer(Role::request_count), 0) : 1;
    if (has(Role::requests)) {
        if (!requests_.resize(static_cast<std::size_t>(count))) return false;
        for (int index = 0; index < count; ++index) {
            requests_.data()[index] =
                handle(Role::requests, PMPI_Request_f2c, MPI_REQUEST_NULL, index);
        }
    }

    if (!has(Role::statuses)) return true;
    void*& statuses = arguments_[info_.position_of(Role::statuses)];
    const bool ignored = language_ == Language::c ? statuses == MPI_STATUS_IGNORE
                                                  : statuses == library.fortran_status_ignore ||
                                                        statuses == library.fortran_statuses_ignore;
    if (!ignored) return true;
    const bool only_one = has(Role::index) && !has(Role::index_count);
    if (!statuses_.resize(only_one ? 1 : static_cast<std::size_t>(count))) return false;
    statuses = statuses_.data();
    return true;
}

Text fortran_text(const char* characters, std::size_t length) {
    while (length > 0 && characters[length - 1] == ' ') --length;
    Text text;
    text.append(characters, strnlen(characters, length));
    return text;
}

}  // namespace peerscope::shim
