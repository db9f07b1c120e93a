! The forms for large counts, with and without MPI_IN_PLACE.
program large_counts_f08
    use mpi_f08
    implicit none
    integer(MPI_COUNT_KIND) :: three = 3, none = 0, counts(2) = 2
    integer(MPI_ADDRESS_KIND) :: starts(2) = [0, 2]
    integer :: rank, round, sent(6) = 1, taken(6)

    call MPI_Init()
    call MPI_Comm_rank(MPI_COMM_WORLD, rank)
    do round = 1, 3
        call MPI_Allgather(MPI_IN_PLACE, none, MPI_BYTE, taken, three, MPI_INTEGER, MPI_COMM_WORLD)
        call MPI_Alltoallv(sent, counts, starts, MPI_INTEGER, taken, counts, starts, MPI_INTEGER, &
                           MPI_COMM_WORLD)
        call MPI_Sendrecv(sent, three, MPI_INTEGER, 1 - rank, 0, taken, three, MPI_INTEGER, &
                          1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE)
    end do
    call MPI_Finalize()
end program
