! A library, a context and a team, made and destroyed together.
module ucc_comm
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_errors
  use ucc_inline
  implicit none
  private
  public :: uccx_comm_t, uccx_comm_create, uccx_comm_destroy, uccx_rank, uccx_size, place, make_team

  ! The collectives need only `context` and `team`, which may also be the program's own.
  ! Without a `lib`, the context is borrowed.
  type :: uccx_comm_t
    type(c_ptr) :: lib = c_null_ptr, context = c_null_ptr, team = c_null_ptr
  end type

  abstract interface
    integer(ucc_status_t) function oob_allgather(mine, all, size, info, request) bind(C)
      import
      type(c_ptr), value :: mine, all, info
      integer(c_size_t), value :: size
      type(c_ptr), intent(out) :: request
    end function

    integer(ucc_status_t) function oob_request(request) bind(C)
      import
      type(c_ptr), value :: request
    end function
  end interface

contains

  ! All ranks of `oob`, by default the job of ucc_run, call this. If a step fails on any of them,
  ! all get the same error, and have nothing to destroy.
  subroutine uccx_comm_create(comm, thread_mode, oob, status)
    type(uccx_comm_t), intent(out) :: comm
    integer(ucc_thread_mode_t), intent(in), optional :: thread_mode
    type(ucc_oob_coll_t), intent(in), optional :: oob
    integer(ucc_status_t), intent(out), optional :: status
    type(ucc_lib_params_t) :: params
    type(ucc_oob_coll_t) :: exchange
    integer(ucc_status_t) :: outcome, ignored

    params%mask = UCC_LIB_PARAM_FIELD_THREAD_MODE
    if (present(thread_mode)) params%thread_mode = thread_mode
    if (present(oob)) then
      exchange = oob
      outcome = UCC_OK
      if (.not. is_usable(oob)) &
        call refuse(outcome, 'uccx_comm_create', 'the OOB needs three functions, and oob_ep below n_oob_eps')
    else
      outcome = uccx_run_oob(exchange)
    end if
    if (outcome == UCC_OK) outcome = make_all(comm, params, exchange)
    if (outcome /= UCC_OK) call uccx_comm_destroy(comm, ignored)
    call report(outcome, 'uccx_comm_create', status)
  end subroutine

  ! Does nothing to what was never created, or is already destroyed.
  subroutine uccx_comm_destroy(comm, status)
    type(uccx_comm_t), intent(inout) :: comm
    integer(ucc_status_t), intent(out), optional :: status
    integer(ucc_status_t) :: outcome

    outcome = UCC_OK
    if (c_associated(comm%team)) outcome = ucc_team_destroy(comm%team)
    if (outcome == UCC_OK) then
      comm%team = c_null_ptr
      if (c_associated(comm%lib) .and. c_associated(comm%context)) outcome = ucc_context_destroy(comm%context)
    end if
    if (outcome == UCC_OK) then
      comm%context = c_null_ptr
      if (c_associated(comm%lib)) outcome = ucc_finalize(comm%lib)
      comm%lib = c_null_ptr
    end if
    call report(outcome, 'uccx_comm_destroy', status)
  end subroutine

  ! The caller's rank, from 0. Without a team it is -1.
  integer(c_int) function uccx_rank(comm)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int) :: ranks
    if (place(comm, uccx_rank, ranks) /= UCC_OK) uccx_rank = -1
  end function

  ! How many ranks there are. Without a team it is 0.
  integer(c_int) function uccx_size(comm)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int) :: rank
    if (place(comm, rank, uccx_size) /= UCC_OK) uccx_size = 0
  end function

  ! Asked of the library each time, so that no array is ever checked against a stale size.
  integer(ucc_status_t) function place(comm, rank, ranks)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int), intent(out) :: rank, ranks
    type(ucc_team_attr_t) :: attr
    attr%mask = ior(UCC_TEAM_ATTR_FIELD_EP, UCC_TEAM_ATTR_FIELD_SIZE)
    place = ucc_team_get_attr(comm%team, attr)
    rank = int(attr%ep, c_int)
    ranks = attr%size
  end function

  logical function is_usable(oob)
    type(ucc_oob_coll_t), intent(in) :: oob
    is_usable = all([c_associated(oob%allgather), c_associated(oob%req_test), c_associated(oob%req_free), &
                     oob%oob_ep >= 0, oob%oob_ep < oob%n_oob_eps])
  end function

  ! The ranks agree after each step, or those that went on would wait for one that did not.
  integer(ucc_status_t) function make_all(comm, params, oob) result(outcome)
    type(uccx_comm_t), intent(inout) :: comm
    type(ucc_lib_params_t), intent(in) :: params
    type(ucc_oob_coll_t), intent(in) :: oob
    type(c_ptr) :: config

    outcome = ucc_lib_config_read(config=config)
    if (outcome == UCC_OK) then
      outcome = ucc_init(params, config, comm%lib)
      call ucc_lib_config_release(config)
    end if
    config = c_null_ptr
    if (outcome == UCC_OK) outcome = ucc_context_config_read(comm%lib, config=config)
    call agree(oob, outcome)
    if (outcome == UCC_OK) then
      outcome = ucc_context_create(comm%lib, ucc_context_params_t(mask=UCC_CONTEXT_PARAM_FIELD_OOB, oob=oob), &
                                   config, comm%context)
      call agree(oob, outcome)
    end if
    if (c_associated(config)) call ucc_context_config_release(config)
    if (outcome == UCC_OK) then
      outcome = make_team(comm, ucc_ep_map_t(UCC_EP_MAP_FULL, oob%n_oob_eps), int(oob%oob_ep, c_int64_t))
      call agree(oob, outcome)
    end if
  end function

  integer(ucc_status_t) function make_team(comm, members, rank) result(outcome)
    type(uccx_comm_t), intent(inout) :: comm
    type(ucc_ep_map_t), intent(in) :: members
    integer(c_int64_t), intent(in) :: rank
    type(ucc_team_params_t) :: params
    type(c_ptr) :: contexts(1)

    params%mask = iany([UCC_TEAM_PARAM_FIELD_EP, UCC_TEAM_PARAM_FIELD_EP_RANGE, UCC_TEAM_PARAM_FIELD_EP_MAP])
    params%ep = rank
    params%ep_range = UCC_COLLECTIVE_EP_RANGE_CONTIG
    params%ep_map = members
    contexts = comm%context
    outcome = ucc_team_create_post(contexts, 1_c_int32_t, params, comm%team)
    do while (outcome >= UCC_OK)
      outcome = ucc_team_create_test(comm%team)
      if (outcome /= UCC_INPROGRESS) exit
      outcome = ucc_context_progress(comm%context)
    end do
  end function

  ! Gives every rank the same outcome: an error if any rank has one.
  subroutine agree(oob, outcome)
    type(ucc_oob_coll_t), intent(in) :: oob
    integer(ucc_status_t), intent(inout) :: outcome
    procedure(oob_allgather), pointer :: allgather
    procedure(oob_request), pointer :: test, free
    integer(ucc_status_t), allocatable, target, asynchronous :: outcomes(:)
    integer(ucc_status_t) :: freed
    type(c_ptr) :: request

    call c_f_procpointer(oob%allgather, allgather)
    call c_f_procpointer(oob%req_test, test)
    call c_f_procpointer(oob%req_free, free)
    ! This rank's, and then those of all.
    allocate (outcomes(0:oob%n_oob_eps), source=outcome)
    outcome = allgather(c_loc(outcomes(0)), c_loc(outcomes(1)), c_sizeof(outcome), oob%coll_info, request)
    if (outcome < UCC_OK) return
    do
      outcome = test(request)
      if (outcome /= UCC_INPROGRESS) exit
    end do
    freed = free(request)
    outcome = min(outcome, freed, minval(outcomes))
  end subroutine

end module
