/* For each letter of the argument: s is a session, and w a session within MPI_Init's world. */
#include "testing.h"

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
static void communicate(MPI_Comm comm) {
    int value = 0;
    transfer(comm, 2, 0, 100);
    MPI_Bcast(&value, 1, MPI_INT, 0, comm);
}

static void use_a_session(void) {
    MPI_Session session = MPI_SESSION_NULL;
    MPI_Group group = MPI_GROUP_NULL;
    MPI_Comm comm = MPI_COMM_NULL;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    communicate(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    MPI_Session_finalize(&session);
}

int main(int argc, char** argv) {
    CHECK(argc == 2);
    for (const char* step = argv[1]; *step; step++) {
        if (*step == 'w') MPI_Init(NULL, NULL);
        use_a_session();
        if (*step == 'w') {
            communicate(WORLD);
            MPI_Finalize();
        }
    }
    return 0;
}
#endif
