! An MPI program that calls UCC itself, under any MPI: the integral of 4 / (1 + x**2) from 0 to 1.
!   mpirun -n 4 ./pi
program pi
  use, intrinsic :: iso_fortran_env, only: real64
  use mpi_f08
  use ucc
  use ucc_mpi
  implicit none
  integer, parameter :: n = 100000
  type(uccx_mpi_t) :: world
  real(real64) :: area
  integer :: i

  call MPI_Init()
  call uccx_mpi_create(MPI_COMM_WORLD, world)

  area = 0
  do i = uccx_rank(world) + 1, n, uccx_size(world)
    area = area + 4 / (1 + ((i - 0.5_real64) / n)**2) / n
  end do
  call uccx_allreduce(world, recv=area, op=UCC_OP_SUM)
  if (uccx_rank(world) == 0) print '(a, f0.9)', 'pi is ', area

  call uccx_mpi_destroy(world)
  call MPI_Finalize()
  if (abs(area - acos(-1.0_real64)) > 1e-9_real64) error stop 'wrong result'
end program
