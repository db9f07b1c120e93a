// What the shim knows of Open MPI's binary interface, beyond the standard.
#pragma once

#include "tools/profiler/intercept/arguments.h"

namespace peerscope::shim {

// A status of C or of Fortran, which aligns it only as an integer.
struct [[gnu::packed, gnu::aligned(4), gnu::may_alias]] Status {
    int source;
    int tag;
    int error;
    int cancelled;
    std::size_t bytes;
};
static_assert(sizeof(Status) == sizeof(MPI_Status) &&
              offsetof(Status, source) == offsetof(MPI_Status, MPI_SOURCE) &&
              offsetof(Status, tag) == offsetof(MPI_Status, MPI_TAG) &&
              offsetof(Status, error) == offsetof(MPI_Status, MPI_ERROR) &&
              offsetof(Status, cancelled) == offsetof(MPI_Status, _cancelled) &&
              offsetof(Status, bytes) == offsetof(MPI_Status, _ucount));

inline const Status& status_in(const MPI_Status& status) {
    return reinterpret_cast<const Status&>(status);
}

struct Abi {
    // Not so in a debugging build of Open MPI, whose objects are larger.
    bool has_stored_sizes;
    // Open MPI gives this one request to all operations that are complete from the start.
    MPI_Request complete_request;
    MPI_Request complete_send;  // the same, unless sends have one of their own
};
inline Abi abi PEERSCOPE_HIDDEN;

PEERSCOPE_INLINE bool is_shared_and_complete(const void* request) {
    constexpr bool sends_have_their_own = OMPI_MAJOR_VERSION >= 6;
    return request == abi.complete_request ||
           (sends_have_their_own && request == abi.complete_send);
}

// PMPI_Type_size would take half of the fast path's budget. This needs Abi::has_stored_sizes.
PEERSCOPE_INLINE Bytes stored_size_of(MPI_Datatype type) {
    constexpr std::size_t offset = 24;
    Bytes size = 0;
    std::memcpy(&size, reinterpret_cast<const char*>(type) + offset, sizeof size);
    return size;
}

// 0 for a null datatype.
PEERSCOPE_INLINE Bytes size_of(MPI_Datatype type) {
    if (type == nullptr) return 0;
    if (PEERSCOPE_LIKELY(abi.has_stored_sizes)) return stored_size_of(type);
    MPI_Count size = 0;
    if (type != MPI_DATATYPE_NULL) PMPI_Type_size_x(type, &size);
    return static_cast<Bytes>(size);
}

// Once MPI has started.
inline void examine_abi() {
    abi.has_stored_sizes = stored_size_of(MPI_CHAR) == 1 &&
                           stored_size_of(MPI_DOUBLE) == sizeof(double) &&
                           stored_size_of(MPI_SHORT_INT) == sizeof(short) + sizeof(int);
    MPI_Request request = MPI_REQUEST_NULL;
    PMPI_Irecv(nullptr, 0, MPI_BYTE, MPI_PROC_NULL, 0, MPI_COMM_SELF, &request);
    abi.complete_request = request;
    void* of_sends = find_symbol("ompi_request_empty_send");
    abi.complete_send = of_sends != nullptr ? static_cast<MPI_Request>(of_sends) : request;
    PMPI_Wait(&request, MPI_STATUS_IGNORE);
}

}  // namespace peerscope::shim
