! SPDX-License-Identifier: BSD-3-Clause

! A library, a context and a team from an MPI communicator, in one call: the twin of uccx_mpi.h.
! It is compiled against the program's own MPI, and takes the handles of `mpi_f08` and of `mpi`.
module ucc_mpi
  use, intrinsic :: iso_c_binding
  use mpi_f08
  use ucc
  use ucc_errors
  implicit none
  private
  public :: uccx_mpi_t, uccx_mpi_create, uccx_mpi_destroy

  type, extends(uccx_comm_t) :: uccx_mpi_t
    ! Carries the context's OOB and probes, which have to outlast the user's communicator.
    type(MPI_Comm), private :: oob_comm = MPI_COMM_NULL
  end type

  interface uccx_mpi_create
    module procedure create, create_from_integer
  end interface

contains

  ! To MPI this is a blocking collective on the intracommunicator `communicator`. If a step fails on
  ! any rank, all get the same error, and have nothing to destroy.
  subroutine create(communicator, comm, thread_mode, status)
    type(MPI_Comm), intent(in) :: communicator
    type(uccx_mpi_t), intent(out) :: comm
    integer(ucc_thread_mode_t), intent(in), optional :: thread_mode
    integer(ucc_status_t), intent(out), optional :: status
    integer(ucc_status_t) :: outcome
    integer :: error

    outcome = check(communicator)
    if (outcome == UCC_OK) then
      ! Unlike a duplicate, a split runs none of the user's attribute callbacks.
      call MPI_Comm_split(communicator, 0, 0, comm%oob_comm, error)
      outcome = status_of(error)
    end if
    if (outcome == UCC_OK) then
      call uccx_comm_create(comm%uccx_comm_t, thread_mode, oob_over(comm%oob_comm), outcome)
      if (outcome == UCC_OK) outcome = uccx_context_set_wait_hook(comm%context, c_funloc(probe), info_of(comm%oob_comm))
      if (outcome /= UCC_OK) call MPI_Comm_free(comm%oob_comm, error)
    end if
    if (outcome /= UCC_OK) comm%oob_comm = MPI_COMM_NULL
    call report(outcome, 'uccx_mpi_create', status)
  end subroutine

  subroutine create_from_integer(communicator, comm, thread_mode, status)
    integer, intent(in) :: communicator
    type(uccx_mpi_t), intent(out) :: comm
    integer(ucc_thread_mode_t), intent(in), optional :: thread_mode
    integer(ucc_status_t), intent(out), optional :: status
    call create(MPI_Comm(communicator), comm, thread_mode, status)
  end subroutine

  ! All ranks call this once their collectives have ended. The communicator may be gone by then.
  subroutine uccx_mpi_destroy(comm, status)
    type(uccx_mpi_t), intent(inout) :: comm
    integer(ucc_status_t), intent(out), optional :: status
    integer(ucc_status_t) :: outcome
    integer :: error
    logical :: finalized

    call uccx_comm_destroy(comm%uccx_comm_t, outcome)
    if (outcome == UCC_OK .and. comm%oob_comm%MPI_VAL /= MPI_COMM_NULL%MPI_VAL) then
      call MPI_Finalized(finalized, error)
      if (.not. finalized) call MPI_Comm_free(comm%oob_comm, error)
      comm%oob_comm = MPI_COMM_NULL
      outcome = status_of(error)
    end if
    call report(outcome, 'uccx_mpi_destroy', status)
  end subroutine

  integer(ucc_status_t) function status_of(error)
    integer, intent(in) :: error
    status_of = merge(UCC_OK, UCC_ERR_IO_ERROR, error == MPI_SUCCESS)
  end function

  integer(ucc_status_t) function check(communicator) result(outcome)
    type(MPI_Comm), intent(in) :: communicator
    logical :: initialized, finalized, is_inter
    integer :: error

    outcome = UCC_OK
    if (communicator == MPI_COMM_NULL) call refuse(outcome, 'uccx_mpi_create', 'the communicator is MPI_COMM_NULL')
    call MPI_Initialized(initialized)
    call MPI_Finalized(finalized)
    ! Any other communicator may come from a session, which needs no MPI_Init.
    if (any(communicator%MPI_VAL == [MPI_COMM_WORLD%MPI_VAL, MPI_COMM_SELF%MPI_VAL]) .and. (finalized .or. .not. initialized)) &
      call refuse(outcome, 'uccx_mpi_create', 'call it between MPI_Init and MPI_Finalize')
    if (outcome /= UCC_OK) return
    call MPI_Comm_test_inter(communicator, is_inter, error)
    outcome = status_of(error)
    if (outcome /= UCC_OK) return
    if (is_inter) call refuse(outcome, 'uccx_mpi_create', 'an intercommunicator needs MPI_Intercomm_merge first')
  end function

  ! Callbacks get the communicator's handle, so that nothing points into a `uccx_mpi_t`.
  type(c_ptr) function info_of(communicator)
    type(MPI_Comm), intent(in) :: communicator
    info_of = transfer(int(communicator%MPI_VAL, c_intptr_t), c_null_ptr)
  end function

  type(MPI_Comm) function communicator_in(info)
    type(c_ptr), intent(in) :: info
    communicator_in = MPI_Comm(int(transfer(info, 0_c_intptr_t)))
  end function

  ! A peer may be blocked on a message of ours that moves only inside MPI calls. Probing
  ! MPI_COMM_SELF would not move it.
  subroutine probe(info) bind(C, name='')
    type(c_ptr), value :: info
    logical :: initialized, finalized, is_main, found
    integer :: level

    call MPI_Initialized(initialized)
    call MPI_Finalized(finalized)
    if (finalized .or. .not. initialized) return
    call MPI_Query_thread(level)
    call MPI_Is_thread_main(is_main)
    ! Under MPI_THREAD_SERIALIZED, only the program knows whose turn it is.
    if (level == MPI_THREAD_MULTIPLE .or. (is_main .and. level /= MPI_THREAD_SERIALIZED)) &
      call MPI_Iprobe(MPI_ANY_SOURCE, 0, communicator_in(info), found, MPI_STATUS_IGNORE)
  end subroutine

  type(ucc_oob_coll_t) function oob_over(communicator) result(oob)
    type(MPI_Comm), intent(in) :: communicator
    integer :: rank, ranks
    call MPI_Comm_rank(communicator, rank)
    call MPI_Comm_size(communicator, ranks)
    oob = ucc_oob_coll_t(c_funloc(allgather), c_funloc(done), c_funloc(done), info_of(communicator), ranks, rank)
  end function

  ! Blocking will do: only the creation uses this OOB, and it waits for all ranks anyway.
  integer(ucc_status_t) function allgather(mine, all, size, info, request) bind(C, name='')
    type(c_ptr), value :: mine, all, info
    integer(c_size_t), value :: size
    type(c_ptr), intent(out) :: request
    integer(c_int8_t), pointer, contiguous :: send(:), recv(:)
    type(MPI_Comm) :: communicator
    integer :: ranks, error

    request = all
    allgather = UCC_ERR_NOT_SUPPORTED
    if (size > huge(ranks)) return
    communicator = communicator_in(info)
    call MPI_Comm_size(communicator, ranks)
    call c_f_pointer(mine, send, [size])
    call c_f_pointer(all, recv, [size * ranks])
    call MPI_Allgather(send, int(size), MPI_BYTE, recv, int(size), MPI_BYTE, communicator, error)
    allgather = status_of(error)
  end function

  integer(ucc_status_t) function done(request) bind(C, name='')
    type(c_ptr), value :: request
    done = merge(UCC_OK, UCC_ERR_INVALID_PARAM, c_associated(request))
  end function

end module
