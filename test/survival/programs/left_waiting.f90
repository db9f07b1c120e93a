! Rank 0 waits for a message from rank 1, which has gone on to MPI_Finalize.
program left_waiting
    use mpi
    use iso_c_binding
    implicit none
    interface
        integer(c_int) function getppid() bind(c)
            import
        end function
    end interface
    integer :: rank, value, error, file
    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    if (rank == 0) then
        ! As in progress.h, so that the test can end the job.
        open (newunit=file, file="progress.0", access="stream")
        write (file) int([0, getppid(), 0], c_long_long)
        close (file)
        call MPI_Recv(value, 1, MPI_INTEGER, 1, 3, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    end if
    call MPI_Finalize(error)
end program
