// Plays the profiler shim: communicates while muted, and on a communicator made while muted.
#define OMPI_SKIP_MPICXX 1

#include "common/ledger/service.h"

#include <initializer_list>

#include "pvars.h"

namespace {

const peerscope::Service& find_service() {
    Pvar pvar{};
    unsigned long long address = 0;
    CHECK(try_bind("pml_monitoring_service", nullptr, &pvar) == MPI_SUCCESS);
    CHECK(MPI_T_pvar_read(session, pvar.handle, &address) == MPI_SUCCESS && address != 0);
    return *reinterpret_cast<const peerscope::Service*>(address);
}

void use(MPI_Comm comm) {
    transfer(comm, 0, 1, 5000);
    MPI_Barrier(comm);
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(comm, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
}

}  // namespace

int main() {
    MPI_Init(nullptr, nullptr);
    open_session();
    const peerscope::Service& service = find_service();
    CHECK(service.version == peerscope::Service::current_version);
    if (world_rank() == 0) puts(service.job_folder());

    transfer(WORLD, 0, 1, 1);
    service.cut_phase(nullptr);
    service.mute(true);
    use(WORLD);
    MPI_Comm hidden = named_copy(WORLD, "hidden");
    char* base = nullptr;
    MPI_Win window = MPI_WIN_NULL;
    MPI_Win_allocate(8, 1, MPI_INFO_NULL, WORLD, &base, &window);
    service.mute(false);

    use(hidden);
    MPI_Win_fence(0, window);
    MPI_Put(base, 1, MPI_BYTE, 1 - world_rank(), 1, 1, MPI_BYTE, window);
    MPI_Win_fence(0, window);
    MPI_Win_free(&window);
    MPI_Comm_free(&hidden);

    for (const int bytes : {10, 100}) {
        transfer(WORLD, 0, 1, bytes);
        service.cut_phase("cut");
        service.add_caveat("Said twice.");
    }
    close_session();
    MPI_Finalize();
}
