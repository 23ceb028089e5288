! The largest eigenvalue of a matrix whose rows are spread over the ranks, by power iteration.
!   ucc_run -n 4 ./power
program power
  use, intrinsic :: iso_fortran_env, only: real64
  use ucc
  implicit none
  integer, parameter :: n = 200
  type(uccx_comm_t) :: world
  real(real64), allocatable :: rows(:, :), y(:)
  real(real64) :: x(n), squares, exact
  integer, allocatable :: counts(:)
  integer :: rank, ranks, first, i, j, step

  call uccx_comm_create(world)
  rank = uccx_rank(world)
  ranks = uccx_size(world)

  ! A(i, j) = min(i, j)
  counts = [((n + i) / ranks, i=0, ranks - 1)]
  first = sum(counts(:rank))
  rows = reshape([((real(min(first + i, j), real64), i=1, counts(rank + 1)), j=1, n)], [counts(rank + 1), n])

  x = 1
  do step = 1, 20
    y = matmul(rows, x)
    call uccx_allreduce(world, sum(y**2), squares, UCC_OP_SUM)
    call uccx_allgatherv(world, y / sqrt(squares), x, counts)
  end do

  exact = 0.25_real64 / sin(acos(-1.0_real64) / (4 * n + 2))**2
  if (rank == 0) print '(a, f0.6, a, f0.6)', 'eigenvalue ', sqrt(squares), ', exactly ', exact
  call uccx_comm_destroy(world)
  if (abs(sqrt(squares) / exact - 1) > 1e-12_real64) error stop 'wrong result'
end program
