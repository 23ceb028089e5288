! The module ucc_mpi under any MPI, on 3 ranks.
program from_mpi
  use, intrinsic :: iso_c_binding
  use checking, only: check
  use mpi_f08
  use ucc
  use ucc_mpi
  implicit none
  ! From steps.h.
  integer, parameter :: NO_STEP = 0, STEPS = 7
  interface
    subroutine fail_step(step) bind(C)
      import
      integer(c_int), value :: step
    end subroutine
    integer(c_int) function live_handles() bind(C)
      import
    end function
    integer(c_int) function next_communicator() bind(C)
      import
    end function
  end interface
  type(uccx_mpi_t) :: world
  integer :: me, status

  call uccx_mpi_create(MPI_COMM_WORLD, world, status=status)
  call check(status == UCC_ERR_INVALID_PARAM, 'before MPI_Init')
  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call fails_on_all_ranks_and_leaves_nothing()
  call leaves_the_communicator_alone()
  call any_intracommunicator()

  call uccx_mpi_create(MPI_COMM_WORLD, world)
  call moves_the_messages_of_the_mpi()
  call MPI_Finalize()
  call check_members(world, [0, 1, 2])
  call uccx_mpi_destroy(world)
  call check(live_handles() == 0, 'after MPI_Finalize')

contains

  subroutine check_members(comm, wanted)
    type(uccx_mpi_t), intent(in) :: comm
    integer, intent(in) :: wanted(:)
    integer :: members(size(wanted))
    call uccx_allgather(comm, me, members)
    call check(all(members == wanted), 'the members')
  end subroutine

  subroutine fails_on_all_ranks_and_leaves_nothing()
    integer :: step, next
    next = next_communicator()
    do step = NO_STEP, STEPS - 1
      call fail_step(merge(step, NO_STEP, me == mod(step, 3)))
      call uccx_mpi_create(MPI_COMM_WORLD, world, status=status)
      call check(status == merge(UCC_OK, UCC_ERR_NO_MEMORY, step == NO_STEP), 'the status')
      if (step == NO_STEP) then
        call check(live_handles() == 3, 'what is made')
        call uccx_mpi_destroy(world)
      end if
      call check(live_handles() == 0, 'handles left')
      call check(next_communicator() == next, 'a communicator left')
      call uccx_mpi_destroy(world)
    end do
    call fail_step(NO_STEP)
  end subroutine

  subroutine leaves_the_communicator_alone()
    integer, asynchronous :: received
    type(MPI_Request) :: message
    type(ucc_lib_attr_t) :: attr
    logical :: arrived

    call MPI_Irecv(received, 1, MPI_INTEGER, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, message)
    call uccx_mpi_create(MPI_COMM_WORLD, world, UCC_THREAD_MULTIPLE)
    attr%mask = UCC_LIB_ATTR_FIELD_THREAD_MODE
    status = ucc_lib_get_attr(world%lib, attr)
    call check(attr%thread_mode == UCC_THREAD_MULTIPLE, 'the thread mode')
    call check_members(world, [0, 1, 2])
    call uccx_mpi_destroy(world)
    call MPI_Test(message, arrived, MPI_STATUS_IGNORE)
    call check(.not. arrived, 'a stray message')
    call MPI_Send(me, 1, MPI_INTEGER, me, 0, MPI_COMM_WORLD)
    call MPI_Wait(message, MPI_STATUS_IGNORE)
    call check(received == me, "the program's own message")
  end subroutine

  ! The send ends only once rank 0's MPI has matched it, and rank 0 is then in a collective.
  subroutine moves_the_messages_of_the_mpi()
    integer, asynchronous :: received
    type(MPI_Request) :: message

    if (me == 0) call MPI_Irecv(received, 1, MPI_INTEGER, 1, 0, MPI_COMM_WORLD, message)
    call uccx_barrier(world)
    if (me == 1) call MPI_Ssend(me, 1, MPI_INTEGER, 0, 0, MPI_COMM_WORLD)
    call uccx_barrier(world)
    if (me /= 0) return
    call MPI_Wait(message, MPI_STATUS_IGNORE)
    call check(received == 1, 'the message of rank 1')
  end subroutine

  subroutine any_intracommunicator()
    type(MPI_Comm) :: half, between
    type(uccx_mpi_t) :: part

    call MPI_Comm_split(MPI_COMM_WORLD, mod(me, 2), -me, half)
    call MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 + mod(me, 2), 0, between)
    call uccx_mpi_create(between, part, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'an intercommunicator')
    call uccx_mpi_create(MPI_COMM_NULL, part, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'MPI_COMM_NULL')
    ! The handle as `use mpi` has it.
    call uccx_mpi_create(half%MPI_VAL, part)
    call MPI_Comm_free(between)
    call MPI_Comm_free(half)
    call check_members(part, pack([2, 1, 0], mod([2, 1, 0], 2) == mod(me, 2)))
    call uccx_mpi_destroy(part)
  end subroutine

end program
