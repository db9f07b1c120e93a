! The job of test_languages.py, in the binding that a macro chooses.
program from_fortran
#if defined(USE_MPI_F08)
    use mpi_f08
    implicit none
    type(MPI_Comm) :: copy, unused
    type(MPI_Group) :: group
    type(MPI_Request) :: request
    type(MPI_Win) :: window
#else
#if defined(USE_MPI)
    use mpi
    implicit none
#else
    implicit none
    include 'mpif.h'
#endif
    integer :: copy, unused, group, request, window
#endif
    integer :: rank, turn, error
    integer :: words(10), exposed(10)
    integer(kind=MPI_ADDRESS_KIND), parameter :: window_bytes = 40, start = 0

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Comm_set_name(copy, 'copy', error)
    call MPI_Comm_group(copy, group, error)
    call MPI_Comm_create_group(copy, group, 0, unused, error)
    words = rank + 1

    if (rank == 0) then
        call MPI_Send(words, 10, MPI_INTEGER, 1, 0, copy, error)
        call MPI_Send_init(words, 3, MPI_INTEGER, 1, 0, copy, request, error)
    else
        call MPI_Recv(words, 10, MPI_INTEGER, 0, 0, copy, MPI_STATUS_IGNORE, error)
        call MPI_Recv_init(words, 3, MPI_INTEGER, 0, 0, copy, request, error)
    end if
    do turn = 1, 2
        call MPI_Start(request, error)
        call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    end do
    call MPI_Request_free(request, error)

    call MPI_Bcast(words, 5, MPI_INTEGER, 1, copy, error)
    call MPI_Allreduce(MPI_IN_PLACE, words, 2, MPI_INTEGER, MPI_SUM, copy, error)
    if (words(1) /= 2) error stop 'wrong sum'

    call MPI_Win_create(exposed, window_bytes, 4, MPI_INFO_NULL, copy, window, error)
    call MPI_Win_fence(0, window, error)
    if (rank == 0) call MPI_Put(words, 7, MPI_INTEGER, 1, start, 7, MPI_INTEGER, window, error)
    call MPI_Win_fence(0, window, error)
    call MPI_Win_free(window, error)
    call MPI_Finalize(error)
end program
