! Calls every function of ucc.h as a C program would, with callbacks written in Fortran.
module callbacks
  use, intrinsic :: iso_c_binding
  use ucc
  implicit none
contains

  subroutine note_status(data, status) bind(C)
    type(c_ptr), value :: data
    integer(ucc_status_t), value :: status
    integer(ucc_status_t), pointer :: noted
    call c_f_pointer(data, noted)
    noted = status
  end subroutine

  ! A reduction of 32-bit integers that no operation offers: the one farthest from 0.
  integer(ucc_status_t) function farthest(job) bind(C)
    type(ucc_reduce_cb_params_t), intent(in) :: job
    integer(c_int32_t), pointer :: first(:), others(:), result(:)
    integer(c_size_t) :: i
    call c_f_pointer(job%src1, first, [job%count])
    call c_f_pointer(job%src2, others, [(job%n_vectors - 1) * job%stride / 4 + job%count])
    call c_f_pointer(job%dst, result, [job%count])
    do i = 1, job%count
      associate (values => [first(i), others(i:i + (job%n_vectors - 1) * job%stride / 4:max(job%stride / 4, 1_c_size_t))])
        result(i) = values(maxloc(abs(values), dim=1))
      end associate
    end do
    farthest = UCC_OK
  end function

end module

program api
  use, intrinsic :: iso_c_binding
  use callbacks
  use checking
  use ucc
  implicit none
  type(c_ptr) :: lib, context, team
  integer :: rank, ranks

  interface
    type(c_ptr) function fmemopen(buffer, size, mode) bind(C)
      import
      type(c_ptr), value :: buffer
      integer(c_size_t), value :: size
      character(kind=c_char), intent(in) :: mode(*)
    end function
    integer(c_int) function fclose(stream) bind(C)
      import
      type(c_ptr), value :: stream
    end function
  end interface

  call versions_and_macros()
  call set_up()
  call persistent_in_shared_memory()
  call blocks_of_their_own_length()
  call custom_reduction()
  call part_of_the_team()
  call execution_engine()
  call ok(ucc_team_destroy(team), 'team_destroy')
  call ok(ucc_context_destroy(context), 'context_destroy')
  call ok(ucc_finalize(lib), 'finalize')

contains

  subroutine versions_and_macros()
    integer(c_int) :: major, minor
    call ucc_get_version(major, minor)
    call check(UCC_VERSION(major, minor) == UCC_API_VERSION, 'get_version')
    call check(uccx_string(ucc_get_version_string()) == UCC_VERSION_STRING, 'get_version_string')
    call check(uccx_string(ucc_status_string(UCC_ERR_INVALID_PARAM)) == 'Invalid parameter', 'status_string')
    call check(len(uccx_string(c_null_ptr)) == 0, 'a NULL string')
    call check(UCC_BIT(40) == 2_c_int64_t**40 .and. UCC_MASK(40) == 2_c_int64_t**40 - 1, 'UCC_BIT and UCC_MASK')
    call check(UCC_PREDEFINED_DT(12) == UCC_DT_FLOAT64, 'UCC_PREDEFINED_DT')
  end subroutine

  subroutine set_up()
    character(kind=c_char, len=30000), target :: printed
    type(c_ptr) :: config, stream, contexts(1)
    type(ucc_lib_attr_t) :: lib_attr
    type(ucc_context_params_t) :: context_params
    type(ucc_context_attr_t) :: context_attr
    type(ucc_team_params_t) :: team_params
    integer(ucc_config_print_flags_t), parameter :: flags = ior(UCC_CONFIG_PRINT_CONFIG, UCC_CONFIG_PRINT_HEADER)

    printed = ''
    stream = fmemopen(c_loc(printed), len(printed, c_size_t), 'w' // c_null_char)
    call ok(ucc_lib_config_read('TEST' // c_null_char, config=config), 'lib_config_read')
    call ok(ucc_lib_config_modify(config, 'CLS' // c_null_char, 'basic' // c_null_char), 'lib_config_modify')
    call ucc_lib_config_print(config, stream, 'Of the library' // c_null_char, flags)
    call ok(ucc_init(ucc_lib_params_t(UCC_LIB_PARAM_FIELD_THREAD_MODE, UCC_THREAD_MULTIPLE), config, lib), 'init')
    call ucc_lib_config_release(config)
    lib_attr%mask = UCC_LIB_ATTR_FIELD_THREAD_MODE
    call ok(ucc_lib_get_attr(lib, lib_attr), 'lib_get_attr')
    call check(lib_attr%thread_mode == UCC_THREAD_MULTIPLE, 'the thread mode')

    call ok(ucc_context_config_read(lib, config=config), 'context_config_read')
    call ok(ucc_context_config_modify(config, name='ESTIMATED_NUM_EPS' // c_null_char, value='77' // c_null_char), &
            'context_config_modify')
    call ucc_context_config_print(config, stream, 'Of the context' // c_null_char, flags)
    call check(fclose(stream) == 0, 'fclose')
    call check(index(printed, 'Of the library') > 0 .and. index(printed, 'CLS=basic') > 0, 'lib_config_print')
    call check(index(printed, 'Of the context') > 0 .and. index(printed, 'NUM_EPS=77') > 0, 'context_config_print')
    context_params = ucc_context_params_t(ior(UCC_CONTEXT_PARAM_FIELD_OOB, UCC_CONTEXT_PARAM_FIELD_TYPE), UCC_CONTEXT_SHARED)
    call ok(uccx_run_oob(context_params%oob), 'run_oob')
    call ok(ucc_context_create(lib, context_params, config, context), 'context_create')
    call ucc_context_config_release(config)
    context_attr%mask = UCC_CONTEXT_ATTR_FIELD_TYPE
    call ok(ucc_context_get_attr(context, context_attr), 'context_get_attr')
    call check(context_attr%type == UCC_CONTEXT_SHARED, 'the type of the context')

    ! In reverse order, which shows that the union is read as it was set.
    ranks = context_params%oob%n_oob_eps
    rank = ranks - 1 - context_params%oob%oob_ep
    team_params%mask = iany([UCC_TEAM_PARAM_FIELD_EP, UCC_TEAM_PARAM_FIELD_EP_RANGE, UCC_TEAM_PARAM_FIELD_EP_MAP])
    team_params%ep = rank
    team_params%ep_map = ucc_ep_map_t(UCC_EP_MAP_STRIDED, ranks)
    team_params%ep_map%mapping = ucc_ep_map_strided_t(start=ranks - 1, stride=-1)
    contexts = context
    call ok(ucc_team_create_post(contexts, 1, team_params, team), 'team_create_post')
    call wait_for_team(team)
  end subroutine

  subroutine wait_for_team(new_team)
    type(c_ptr), intent(in) :: new_team
    do while (ucc_team_create_test(new_team) == UCC_INPROGRESS)
      call ok(ucc_context_progress(context), 'context_progress')
    end do
    call ok(ucc_team_create_test(new_team), 'team_create_test')
  end subroutine

  subroutine wait_for(request)
    type(c_ptr), intent(in) :: request
    do while (ucc_collective_test(request) > UCC_OK)
      call ok(ucc_context_progress(context), 'context_progress')
    end do
    call ok(ucc_collective_test(request), 'collective_test')
  end subroutine

  subroutine run(args)
    type(ucc_coll_args_t), intent(inout) :: args
    type(c_ptr) :: request
    call ok(ucc_collective_init_and_post(args, request, team), 'collective_init_and_post')
    call wait_for(request)
    call ok(ucc_collective_finalize(request), 'collective_finalize')
  end subroutine

  subroutine persistent_in_shared_memory()
    integer(c_size_t), parameter :: n = 5000
    real(c_double), pointer, asynchronous :: x(:)
    integer(ucc_status_t), target, asynchronous :: noted
    type(ucc_mem_map_t), target :: segment
    type(ucc_coll_args_t) :: args
    type(c_ptr) :: memory, request, handle
    integer(c_size_t) :: handle_size
    integer :: round

    call ok(uccx_mem_alloc(8 * n, memory), 'mem_alloc')
    call c_f_pointer(memory, x, [n])
    segment = ucc_mem_map_t(memory, 8 * n)
    handle_size = 0
    call ok(ucc_mem_map(context, UCC_MEM_MAP_MODE_EXPORT, ucc_mem_map_params_t(c_loc(segment), 1), handle_size, handle), 'mem_map')
    call check(handle_size > 0, 'the size of a handle')

    args%mask = iany([UCC_COLL_ARGS_FIELD_FLAGS, UCC_COLL_ARGS_FIELD_CB, UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH])
    args%coll_type = UCC_COLL_TYPE_ALLREDUCE
    args%flags = ior(UCC_COLL_ARGS_FLAG_IN_PLACE, UCC_COLL_ARGS_FLAG_PERSISTENT)
    args%dst = ucc_coll_buffer_info_t(memory, n, UCC_DT_FLOAT64, UCC_MEMORY_TYPE_HOST)
    args%dst_memh = handle
    args%op = UCC_OP_MAX
    args%cb = ucc_coll_callback_t(c_funloc(note_status), c_loc(noted))
    call ok(ucc_collective_init(args, request, team), 'collective_init')
    call check(ucc_collective_test(request) == UCC_OPERATION_INITIALIZED, 'the state before a post')
    do round = 1, 3
      x = rank * round
      noted = UCC_ERR_LAST
      call ok(ucc_collective_post(request), 'collective_post')
      call wait_for(request)
      call check(all(nint(x) == (ranks - 1) * round) .and. noted == UCC_OK, 'a persistent allreduce')
    end do
    call ok(ucc_collective_finalize(request), 'collective_finalize')
    call ok(ucc_mem_unmap(handle), 'mem_unmap')
    call check(.not. c_associated(handle), 'an unmapped handle')
    call ok(uccx_mem_free(memory), 'mem_free')
  end subroutine

  subroutine blocks_of_their_own_length()
    integer(c_int32_t), target, asynchronous :: mine(rank + 1), all_(ranks * (ranks + 1) / 2), counts(ranks), starts(ranks)
    type(ucc_coll_args_t) :: args
    integer :: i, j
    mine = rank
    counts = [(i, i=1, ranks)]
    starts = [(i * (i - 1) / 2, i=1, ranks)]
    args%coll_type = UCC_COLL_TYPE_ALLGATHERV
    args%src = ucc_coll_buffer_info_t(c_loc(mine), size(mine), UCC_DT_INT32)
    args%dst = ucc_coll_buffer_info_v_t(c_loc(all_), c_loc(counts), c_loc(starts), UCC_DT_INT32)
    call run(args)
    call check(all(all_ == [((i, j=0, i), i=0, ranks - 1)]), 'allgatherv')
  end subroutine

  subroutine custom_reduction()
    integer(c_int32_t), target, asynchronous :: mine(2), result(2)
    type(ucc_generic_dt_ops_t) :: ops
    type(ucc_coll_args_t) :: args
    integer(ucc_datatype_t) :: datatype
    ops = ucc_generic_dt_ops_t(UCC_GENERIC_DT_OPS_FIELD_FLAGS, contig_size=4, &
                               flags=ior(UCC_GENERIC_DT_OPS_FLAG_CONTIG, UCC_GENERIC_DT_OPS_FLAG_REDUCE))
    ops%reduce%cb = c_funloc(farthest)
    call ok(ucc_dt_create_generic(ops, c_null_ptr, datatype), 'dt_create_generic')
    mine = [rank, -rank]
    args%coll_type = UCC_COLL_TYPE_ALLREDUCE
    args%src = ucc_coll_buffer_info_t(c_loc(mine), 2, datatype)
    args%dst = ucc_coll_buffer_info_t(c_loc(result), 2, datatype)
    call run(args)
    call check(all(result == [ranks - 1, 1 - ranks]), 'a custom reduction')
    call ucc_dt_destroy(datatype)
  end subroutine

  ! The thin layer also runs on handles that the program has made.
  subroutine part_of_the_team()
    type(ucc_team_attr_t) :: attr
    type(c_ptr) :: evens
    integer :: total
    call ok(ucc_team_create_from_parent(int(rank, c_int64_t), 1 - mod(rank, 2), team, evens), 'team_create_from_parent')
    call wait_for_team(evens)
    if (mod(rank, 2) == 0) then
      attr%mask = ior(UCC_TEAM_ATTR_FIELD_EP, UCC_TEAM_ATTR_FIELD_SIZE)
      call ok(ucc_team_get_attr(evens, attr), 'team_get_attr')
      call check(attr%ep == rank / 2 .and. attr%size == (ranks + 1) / 2, 'the place in a part')
      call uccx_allreduce(uccx_comm_t(context=context, team=evens), 1, total, UCC_OP_SUM)
      call check(total == (ranks + 1) / 2, 'a sum over a part')
    end if
    call ok(ucc_team_destroy(evens), 'team_destroy')
  end subroutine

  subroutine execution_engine()
    type(ucc_coll_args_t) :: args
    type(ucc_ev_t) :: ready, waited
    type(ucc_ev_t), pointer :: event
    type(c_ptr) :: engine, lent
    integer :: round

    call ok(ucc_ee_create(team, ucc_ee_params_t(UCC_EE_CPU_THREAD), engine), 'ee_create')
    args%coll_type = UCC_COLL_TYPE_BARRIER
    ready%ev_type = UCC_EVENT_COMPUTE_COMPLETE
    do round = 1, 2
      call ok(ucc_collective_init(args, ready%req, team), 'collective_init')
      call ok(ucc_collective_triggered_post(engine, ready), 'collective_triggered_post')
      call ok(ucc_ee_set_event(engine, ready), 'ee_set_event')
      call wait_for(ready%req)
      if (round == 1) then
        call ok(ucc_ee_get_event(engine, lent), 'ee_get_event')
        call c_f_pointer(lent, event)
        waited = event
        call ok(ucc_ee_ack_event(engine, event), 'ee_ack_event')
      else
        waited = ucc_ev_t()
        call ok(ucc_ee_wait(engine, waited), 'ee_wait')
      end if
      call check(waited%ev_type == UCC_EVENT_COLLECTIVE_POST .and. c_associated(waited%req, ready%req), 'the event')
      call ok(ucc_collective_finalize(ready%req), 'collective_finalize')
    end do
    call ok(ucc_ee_destroy(engine), 'ee_destroy')
  end subroutine

end program
