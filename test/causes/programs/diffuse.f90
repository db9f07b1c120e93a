! Computes for most of a second, however it was compiled.
program main
  use mpi
  implicit none
  double precision, save :: old(300, 300) = 1, new(300, 300)
  double precision :: began
  integer :: error
  call MPI_Init(error)
  began = MPI_Wtime()
  do while (MPI_Wtime() < began + 0.8d0)
    call diffuse(old, new)
  end do
  call MPI_Finalize(error)
  if (new(2, 2) < 0) stop 1
end program

subroutine diffuse(old, new)
  implicit none
  double precision, intent(in) :: old(300, 300)
  double precision, intent(inout) :: new(300, 300)
  integer :: i, j
  do j = 2, 299
    do i = 2, 299
      new(i, j) = (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1)) / 4
    end do
  end do
end subroutine
