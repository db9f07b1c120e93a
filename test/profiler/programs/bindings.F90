! The same calls through mpif.h, `use mpi` (-DMODULE) or `use mpi_f08` (-DF08), on 2 ranks.
#ifdef F08
#define HANDLE(kind) type(kind)
#define ERROR
#else
#define HANDLE(kind) integer
#define ERROR , error
#endif

program bindings
#if defined(F08)
    use mpi_f08
#elif defined(MODULE)
    use mpi
#endif
    implicit none
#if !defined(F08) && !defined(MODULE)
    include 'mpif.h'
#endif
    HANDLE(MPI_Request) :: requests(2)
    HANDLE(MPI_Datatype) :: block
    HANDLE(MPI_File) :: file
    character(len=MPI_MAX_OBJECT_NAME) :: name
    character(len=20) :: phase = 'exchange'
    integer :: error, rank, other, round, length, which, out(64), in(64)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank ERROR)
    other = 1 - rank
    out = rank + 1
    call MPI_Comm_set_name(MPI_COMM_WORLD, 'everyone' ERROR)
    call MPI_Comm_get_name(MPI_COMM_WORLD, name, length ERROR)
    if (name /= 'everyone') error stop 'a string was lost'
    if (MPI_Wtick() <= 0 .or. MPI_Wtick() > 1) error stop 'a result was lost'

    call peerscope_phase_begin(phase)
    call peerscope_comment('from Fortran  ')
    do round = 1, 3
        ! The new type gets the handle of the last one.
        call MPI_Type_contiguous(round, MPI_INTEGER, block ERROR)
        call MPI_Type_commit(block ERROR)
        requests(1) = MPI_REQUEST_NULL
        call MPI_Irecv(in, 64, MPI_INTEGER, MPI_ANY_SOURCE, round, MPI_COMM_WORLD, requests(2) ERROR)
        call MPI_Send(out, 2, block, other, round, MPI_COMM_WORLD ERROR) ! the send
        call MPI_Waitany(2, requests, which, MPI_STATUS_IGNORE ERROR)
        if (which /= 2 .or. in(1) /= other + 1) error stop 'a message was lost'
        call MPI_Type_free(block ERROR)

        call MPI_Isend(out, 5, MPI_INTEGER, other, 9, MPI_COMM_WORLD, requests(1) ERROR)
        call MPI_Recv(in, 64, MPI_INTEGER, other, 9, MPI_COMM_WORLD, MPI_STATUS_IGNORE ERROR)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE ERROR)
    end do
    call peerscope_phase_end()

    do round = 1, 3
        in = rank + 1
        call MPI_Allgather(MPI_IN_PLACE, 50, MPI_INTEGER, in, 1, MPI_INTEGER, MPI_COMM_WORLD ERROR)
        if (any(in(1:2) /= [1, 2])) error stop 'MPI_IN_PLACE was lost'
    end do

    call MPI_Pcontrol(0)
    call MPI_Barrier(MPI_COMM_WORLD ERROR)
    call MPI_Pcontrol(1)

    call MPI_File_open(MPI_COMM_WORLD, 'state.mpi  ', MPI_MODE_CREATE + MPI_MODE_WRONLY, &
                       MPI_INFO_NULL, file ERROR)
    call MPI_File_close(file ERROR)
    if (rank == 0) then
        open (10, file='state.plain', form='unformatted')
        write (10) out
        close (10)
        open (10, file='state.plain', form='unformatted')
        read (10) in
        close (10)
    end if
    call peerscope_checkpoint_begin()
    call peerscope_checkpoint_end()
    call MPI_Finalize(error)
end program
