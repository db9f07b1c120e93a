module physics
contains
  subroutine advance(seconds)
    real :: seconds, began, now
    real, volatile :: sum
    integer :: turn
    call cpu_time(began)
    now = began
    do while (now - began < seconds)
      do turn = 1, 200000; sum = sum + 1; end do ! the loop
      call cpu_time(now)
    end do
  end subroutine
end module

program solver
  use mpi
  use physics
  integer :: rank, error
  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call advance(0.1 + 0.6 * rank)
  call MPI_Barrier(MPI_COMM_WORLD, error) ! the barrier
  call MPI_Finalize(error)
end program
