! Collectives through the Fortran binding that MPIF_H, USE_MPI or USE_MPI_F08 selects. Its
! MPI_IN_PLACE and MPI_BOTTOM are not C's. HOOK is 1 if non-blocking calls are served, and else 0.
program bindings
#if defined(USE_MPI_F08)
  use mpi_f08
#define HANDLE(kind) type(kind)
#else
#if defined(USE_MPI)
  use mpi
#endif
#define HANDLE(kind) integer
#endif
  implicit none
#if defined(MPIF_H)
  include 'mpif.h'
#endif
  HANDLE(MPI_Comm) :: comm
  integer :: rank, ranks, error, i

  call MPI_Init(error)
  call MPI_Comm_dup(MPI_COMM_WORLD, comm, error)
  call MPI_Comm_rank(comm, rank, error)
  call MPI_Comm_size(comm, ranks, error)
  call MPI_Barrier(MPI_COMM_WORLD, error)
  call reductions()
  call in_place()
  call from_bottom()
  call typed_blocks()
  call non_blocking()
  call MPI_Comm_free(comm, error)
  call MPI_Finalize(error)
  if (rank == 0) print '(2(a, i0), a)', 'to be served: ', 13 + HOOK, ' to ', 13 + HOOK, ' calls'

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds .or. error /= MPI_SUCCESS) error stop 'FAILED: ' // what
  end subroutine

  subroutine reductions()
    double precision :: pair(2), best(2)
    complex :: total
    logical :: any_last
    integer :: prefix
    pair = [dble(min(rank, 1)), dble(rank)]
    call MPI_Allreduce(pair, best, 1, MPI_2DOUBLE_PRECISION, MPI_MAXLOC, comm, error)
    call check(all(nint(best) == 1), 'maxloc')
    call MPI_Allreduce(cmplx(1, -2), total, 1, MPI_COMPLEX, MPI_SUM, comm, error)
    call check(nint(real(total)) == ranks .and. nint(aimag(total)) == -2 * ranks, 'complex sum')
    call MPI_Allreduce(rank == ranks - 1, any_last, 1, MPI_LOGICAL, MPI_LOR, comm, error)
    call check(transfer(any_last, 0) == transfer(.true., 0), 'logical or')
    call MPI_Scan(2, prefix, 1, MPI_INTEGER, MPI_SUM, comm, error)
    call check(prefix == 2 * rank + 2, 'scan')
  end subroutine

  subroutine in_place()
    integer :: blocks(ranks), own
    blocks = [(i, i = 1, ranks)]
    call MPI_Allreduce(MPI_IN_PLACE, blocks, ranks, MPI_INTEGER, MPI_SUM, comm, error)
    call check(all(blocks == [(i * ranks, i = 1, ranks)]), 'allreduce in place')
    blocks(rank + 1) = -rank
    call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, blocks, 1, MPI_INTEGER, comm, error)
    call check(all(blocks == [(1 - i, i = 1, ranks)]), 'allgather in place')
    blocks = [(10 * rank + i, i = 1, ranks)]
    call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_INTEGER, blocks, 1, MPI_INTEGER, comm, error)
    call check(all(blocks == [(10 * i - 9 + rank, i = 1, ranks)]), 'alltoall in place')
    if (rank == 0) then
      call MPI_Scatter(blocks, 1, MPI_INTEGER, MPI_IN_PLACE, 1, MPI_INTEGER, 0, comm, error)
      own = blocks(1)
    else
      call MPI_Scatter(blocks, 1, MPI_INTEGER, own, 1, MPI_INTEGER, 0, comm, error)
    end if
    call check(own == 10 * rank + 1, 'scatter in place')
  end subroutine

  ! Only the root's type is derived.
  subroutine from_bottom()
    integer, volatile :: data(3)
    integer(MPI_ADDRESS_KIND) :: addresses(2)
    HANDLE(MPI_Datatype) :: ends
    data = merge([7, 8, 9], [0, 0, 0], rank == 0)
    call MPI_Get_address(data(3), addresses(1), error)
    call MPI_Get_address(data(1), addresses(2), error)
    call MPI_Type_create_hindexed(2, [1, 1], addresses, MPI_INTEGER, ends, error)
    call MPI_Type_commit(ends, error)
    if (rank == 0) then
      call MPI_Bcast(MPI_BOTTOM, 1, ends, 0, comm, error)
    else
      call MPI_Bcast(data, 2, MPI_INTEGER, 0, comm, error)
      call check(all(data == [9, 7, 0]), 'bcast from MPI_BOTTOM')
    end if
    call MPI_Scatter([(i, i = 1, 2 * ranks)], 2, MPI_INTEGER, MPI_BOTTOM, 1, ends, 0, comm, error)
    call check(data(3) == 2 * rank + 1 .and. data(1) == 2 * rank + 2, 'scatter to MPI_BOTTOM')
    call MPI_Type_free(ends, error)
  end subroutine

  ! The binding has to translate arrays of handles.
  subroutine typed_blocks()
    integer :: sent(ranks), received(ranks), ones(ranks), bytes(ranks)
    HANDLE(MPI_Datatype) :: types(ranks)
    sent = [(10 * rank + i, i = 1, ranks)]
    ones = 1
    bytes = [(4 * i - 4, i = 1, ranks)]
    types = MPI_INTEGER
    call MPI_Alltoallw(sent, ones, bytes, types, received, ones, bytes, types, comm, error)
    call check(all(received == [(10 * i - 9 + rank, i = 1, ranks)]), 'alltoallw')
  end subroutine

  subroutine non_blocking()
    integer, volatile :: total
    HANDLE(MPI_Request) :: request
    total = 3
    call MPI_Iallreduce(MPI_IN_PLACE, total, 1, MPI_INTEGER, MPI_SUM, comm, request, error)
    call MPI_Barrier(comm, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call check(total == 3 * ranks .and. request == MPI_REQUEST_NULL, 'iallreduce in place')
  end subroutine
end program
