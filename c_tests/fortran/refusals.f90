! Bad calls of the thin layer, on 2 ranks: each gets a status, and none touches an array.
! With an argument, it makes one without asking for the status.
program refusals
  use, intrinsic :: iso_fortran_env
  use checking
  use ucc
  implicit none
  type(uccx_comm_t) :: world, never_made
  integer, target :: x(6), y(6)
  integer, pointer, contiguous :: alias(:)
  integer :: status, me
  real :: reals(2)
  logical :: flag
  character(len=3) :: words(2)

  ! Only one rank is wrong, and both hear of it.
  call uccx_comm_create(world)
  me = uccx_rank(world)
  call uccx_comm_create(never_made, merge(99, UCC_THREAD_SINGLE, me == 1), status=status)
  call check(status == UCC_ERR_INVALID_PARAM, 'a thread mode that does not exist')
  call check(uccx_rank(never_made) == -1, 'the rank without a team')
  call check(uccx_size(never_made) == 0, 'the size without a team')
  x = 1
  y = 2
  if (command_argument_count() > 0) call uccx_allreduce(world, x, y(:5), UCC_OP_SUM)

  call uccx_comm_create(never_made, oob=ucc_oob_coll_t(), status=status)
  call refused('an empty OOB')
  call uccx_barrier(never_made, status)
  call refused('no team')
  call uccx_alltoallv(never_made, recv=y, recv_counts=[1, 1], status=status)
  call refused('no team, with counts')
  call uccx_barrier(uccx_comm_t(team=world%team), status)
  call refused('no context')
  call uccx_bcast(world, y, 2, status)
  call refused('a root beyond the team')
  call uccx_reduce(world, x, y, UCC_OP_SUM, -1, status)
  call refused('a negative root')

  call uccx_allreduce(world, x, y(:5), UCC_OP_SUM, status)
  call refused('a short result')
  call uccx_allreduce(world, x(:5), y, UCC_OP_SUM, status)
  call refused('a long result')
  call uccx_allgather(world, x(:3), y(:4), status)
  call refused('no room for all blocks')
  call uccx_allgather(world, recv=y(:5), status=status)
  call refused('blocks that cannot be equal')
  call uccx_alltoall(world, x, y(:4), status)
  call refused('sides of different sizes')
  call uccx_reduce_scatter(world, x, y(:2), UCC_OP_SUM, status)
  call refused('a short block')
  call uccx_allgather(world, 1_int64, y(:2), status)
  call refused('elements of different sizes')
  call uccx_allgather(world, 'four', words, status)
  call refused('strings of different lengths')
  call uccx_gather(world, root=0, status=status)
  call refused('no array')
  call broadcast_assumed_size(y)
  call refused('an assumed-size array')
  alias => y(2:4)
  call uccx_allreduce(world, alias, y(:3), UCC_OP_SUM, status)
  call refused('arrays that overlap')

  call uccx_allgatherv(world, x(:3), y, [3], status=status)
  call refused('too few counts')
  call uccx_allgatherv(world, x(:3), y, [3, 3], [0], status)
  call refused('too few displacements')
  call uccx_allgatherv(world, x(:3), y, [3, 3], [1, 4], status)
  call refused('displacements that count from 1')
  call uccx_allgatherv(world, x(:3), y, [3, 3], [-1, 3], status)
  call refused('a negative displacement')
  call uccx_allgatherv(world, recv=y, counts=[-1, 3], status=status)
  call refused('a negative count')
  call uccx_allgatherv(world, recv=y, counts=[huge(me), huge(me)], status=status)
  call refused('counts whose sum overflows')
  call uccx_allgatherv(world, x(:2), y, [3, 3], status=status)
  call refused('a block that is not its count')
  call uccx_alltoallv(world, x, recv=y, recv_counts=[3, 3], status=status)
  call refused('no counts to send by')
  call uccx_reduce_scatterv(world, x, y(:2), [2, 2], UCC_OP_SUM, status)
  call refused('counts that do not add up')
  call uccx_reduce_scatterv(world, x, y, [6], UCC_OP_SUM, status)
  call refused('too few counts to reduce by')

  call uccx_allreduce(world, .true., flag, UCC_OP_SUM, status)
  call refused('a sum of logicals')
  call uccx_allreduce(world, [1.0, 2.0], reals, UCC_OP_BAND, status)
  call check(status == UCC_ERR_NOT_SUPPORTED, 'a bitwise and of reals')

  call uccx_allreduce(world, x, y, UCC_OP_MAX, status)
  call check(status == UCC_OK .and. all(y == 1), 'a good call after all those')
  call uccx_allreduce(world, recv=y(:3 + me), op=UCC_OP_SUM, status=status)
  call check(status == UCC_ERR_INVALID_PARAM .and. all(y(4 + me:) == 1), 'ranks that disagree on the size')
  call uccx_comm_destroy(world)

contains

  subroutine refused(what)
    character(len=*), intent(in) :: what
    call check(status == UCC_ERR_INVALID_PARAM .and. all(x == 1) .and. all(y == 2), what)
    status = UCC_OK
  end subroutine

  subroutine broadcast_assumed_size(z)
    integer, intent(inout) :: z(2, *)
    call uccx_bcast_any(world, z, 0, status)
  end subroutine

end program
