// Partitioned sends, which have a framework of their own on top of the PML.
#include "pml_monitoring/pml.h"

namespace peerscope {

#if PEERSCOPE_HAS_PARTITIONED

namespace {

mca_part_base_module_psend_init_fn_t next_psend_init = nullptr;
mca_part_base_module_precv_init_fn_t next_precv_init = nullptr;

void note_first_use() {
    Partitioned expected = Partitioned::unused;
    partitioned.compare_exchange_strong(expected, Partitioned::setting_up);
}

int precv_init(void* buffer, std::size_t partitions, std::size_t count, Type type, int peer,
               int tag, Comm comm, ompi_info_t* info, Request* request) {
    note_first_use();
    return next_precv_init(buffer, partitions, count, type, peer, tag, comm, info, request);
}

int psend_init(const void* buffer, std::size_t partitions, std::size_t count, Type type, int peer,
               int tag, Comm comm, ompi_info_t* info, Request* request) {
    note_first_use();
    const int status =
        next_psend_init(buffer, partitions, count, type, peer, tag, comm, info, request);
    MonitoredComm* monitored = status == OMPI_SUCCESS ? find_monitored(comm) : nullptr;
    if (monitored != nullptr && monitored->has_peer(peer) && !monitored->is_muted) {
        count_at_each_start(*request, *monitored, peer, bytes_of(partitions * count, type));
    }
    return status;
}

}  // namespace

void wrap_partitioned_sends() {
    if (mca_part.part_psend_init != psend_init) {
        next_psend_init = std::exchange(mca_part.part_psend_init, psend_init);
        next_precv_init = std::exchange(mca_part.part_precv_init, precv_init);
    }
}

#else

void wrap_partitioned_sends() {}

#endif

}  // namespace peerscope
