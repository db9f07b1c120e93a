/* Spawns 3 processes and then 1, and talks to each job before disconnecting from it. */
#include "pvars.h"

static const char sizes[] = "pml_monitoring_messages_size";

static void talk(MPI_Comm family, int is_parent, int children) {
    static char data[200];
    char name[32];
    const int rank = world_rank();
    snprintf(name, sizeof name, "family of %d", children);
    MPI_Comm_set_name(family, name);
    const Pvar remote = started(sizes, family);
    if (is_parent && rank == 1) {
        MPI_Sendrecv(data, 100, MPI_BYTE, children - 1, 0, (char[200]){0}, 200, MPI_BYTE,
                     children - 1, 0, family, MPI_STATUS_IGNORE);
    } else if (!is_parent && rank == children - 1) {
        MPI_Recv(data, 100, MPI_BYTE, 1, 0, family, MPI_STATUS_IGNORE);
        MPI_Send(data, 200, MPI_BYTE, 1, 0, family);
    }
    const int own_side = rank == 0 ? MPI_ROOT : MPI_PROC_NULL;
    MPI_Bcast(data, 4, MPI_BYTE, is_parent ? own_side : 0, family);

    MPI_Comm merged = MPI_COMM_NULL;
    MPI_Intercomm_merge(family, !is_parent, &merged);
    char merged_name[32];
    snprintf(merged_name, sizeof merged_name, "merged %d", children);
    MPI_Comm_set_name(merged, merged_name);
    const Pvar both = started(sizes, merged);
    transfer(merged, 0, 1, 30);
    if (children > 1) {
        transfer(merged, 0, 3, 40);
        transfer(merged, 2, 3, 50);
    }
    if (is_parent) {
        show_pvar(name, remote);
        show_pvar(merged_name, both);
    }
    release(remote);
    release(both);
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&family);
}

int main(int argc, char** argv) {
    (void)argc;
    MPI_Init(NULL, NULL);
    open_session();
    MPI_Comm family = MPI_COMM_NULL;
    MPI_Comm_get_parent(&family);
    if (family != MPI_COMM_NULL) {
        int ranks = 0;
        MPI_Comm_size(WORLD, &ranks);
        talk(family, 0, ranks);
    } else {
        const Pvar world = started(sizes, WORLD);
        for (int children = 3; children > 0; children -= 2) {
            MPI_Comm_spawn(argv[0], MPI_ARGV_NULL, children, MPI_INFO_NULL, 0, WORLD, &family,
                           MPI_ERRCODES_IGNORE);
            talk(family, 1, children);
        }
        transfer(WORLD, 0, 1, 7);
        show_pvar("world", world);
    }
    close_session();
    MPI_Finalize();
    return 0;
}
