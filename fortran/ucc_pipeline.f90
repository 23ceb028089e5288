! uccx_split_pipeline and uccx_place_stages over native arrays and strings.
! Stages count from 0, because each is a rank in its pipeline.
module ucc_pipeline
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_comm
  use ucc_errors
  implicit none
  private
  public :: uccx_split, uccx_place

  ! Names as C wants them. `pointers` has a spare element, as an empty array has no c_loc.
  type :: c_names_t
    integer(c_int64_t) :: count = 0
    character(kind=c_char), allocatable :: letters(:, :)
    type(c_ptr), allocatable :: pointers(:)
  end type

contains

  ! Gives each layer in `names` its stage. Two or more stages need one rule: the layers `before` and
  ! `after` which a stage ends, or `prefixes`, or `costs`. Trailing blanks are no part of a name.
  ! After an error, the results are not allocated.
  subroutine uccx_split(names, n_stages, stages, before, after, prefixes, costs, globals, is_global, status)
    character(len=*), intent(in) :: names(:)
    integer(c_int), intent(in) :: n_stages
    integer(c_int), allocatable, intent(out) :: stages(:)
    character(len=*), intent(in), optional :: before(:), after(:), prefixes(:), globals(:)
    real(c_double), intent(in), optional :: costs(:)
    logical, allocatable, intent(out), optional :: is_global(:)
    integer(ucc_status_t), intent(out), optional :: status
    type(c_names_t), target :: c_names, c_before, c_after, c_prefixes, c_globals
    type(uccx_split_point_t), allocatable, target :: points(:)
    real(c_double), allocatable, target :: c_costs(:)
    integer(c_int64_t), allocatable :: wide_stages(:)
    integer(c_int8_t), allocatable :: flags(:)
    type(uccx_split_params_t) :: params
    integer(ucc_status_t) :: outcome

    outcome = UCC_OK
    if (n_stages < 0) call refuse(outcome, 'uccx_split', 'n_stages is negative')
    call to_c(names, c_names)
    params = uccx_split_params_t(n_layers=c_names%count, names=c_loc(c_names%pointers), n_stages=n_stages)
    if (present(before) .or. present(after)) then
      if (present(before)) call to_c(before, c_before)
      if (present(after)) call to_c(after, c_after)
      params%mask = UCCX_SPLIT_PARAM_FIELD_POINTS
      params%n_points = c_before%count + c_after%count
      allocate (points(params%n_points + 1))
      call set_points(points, c_before, UCCX_SPLIT_BEGINNING)
      call set_points(points(c_before%count + 1:), c_after, UCCX_SPLIT_END)
      params%points = c_loc(points)
    end if
    if (present(prefixes)) then
      call to_c(prefixes, c_prefixes)
      params%mask = ior(params%mask, UCCX_SPLIT_PARAM_FIELD_PREFIXES)
      params%n_prefixes = c_prefixes%count
      params%prefixes = c_loc(c_prefixes%pointers)
    end if
    if (present(costs)) then
      if (size(costs) /= size(names)) call refuse(outcome, 'uccx_split', 'it needs a cost for each name')
      allocate (c_costs, source=[costs, 0.0_c_double])
      params%mask = ior(params%mask, UCCX_SPLIT_PARAM_FIELD_COSTS)
      params%costs = c_loc(c_costs)
    end if
    if (present(globals)) then
      call to_c(globals, c_globals)
      params%mask = ior(params%mask, UCCX_SPLIT_PARAM_FIELD_GLOBALS)
      params%n_globals = c_globals%count
      params%globals = c_loc(c_globals%pointers)
    end if

    allocate (wide_stages(size(names)), flags(size(names)))
    if (outcome == UCC_OK) outcome = uccx_split_pipeline(params, wide_stages, flags)
    if (outcome == UCC_OK) then
      stages = int(wide_stages, c_int)
      if (present(is_global)) is_global = flags /= 0
    end if
    call report(outcome, 'uccx_split', status)
  end subroutine

  ! Arranges the ranks of `comm` into pipelines. The caller's rank in `pipeline` is its stage, and
  ! `data_parallel` has that stage of every pipeline. Both borrow the context of `comm`, so destroy
  ! them first.
  subroutine uccx_place(comm, n_stages, pipeline, data_parallel, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int), intent(in) :: n_stages
    type(uccx_comm_t), intent(out) :: pipeline, data_parallel
    integer(ucc_status_t), intent(out), optional :: status
    integer(c_int64_t), allocatable, target :: pipeline_eps(:), data_parallel_eps(:)
    type(uccx_placement_t) :: placement
    integer(ucc_status_t) :: outcome, ignored
    integer(c_int) :: rank, ranks

    outcome = place(comm, rank, ranks)
    if (n_stages < 0) call refuse(outcome, 'uccx_place', 'n_stages is negative')
    if (outcome == UCC_OK) then
      allocate (pipeline_eps(ranks), data_parallel_eps(ranks))
      placement = uccx_placement_t(c_loc(pipeline_eps), c_loc(data_parallel_eps))
      outcome = uccx_place_stages(uccx_place_params_t(0, comm%team, n_stages), placement)
    end if
    pipeline%context = comm%context
    data_parallel%context = comm%context
    if (outcome == UCC_OK) outcome = make_team(pipeline, placement%pipeline_map, placement%stage)
    if (outcome == UCC_OK) outcome = make_team(data_parallel, placement%data_parallel_map, placement%replica)
    if (outcome /= UCC_OK) then
      call uccx_comm_destroy(pipeline, ignored)
      call uccx_comm_destroy(data_parallel, ignored)
    end if
    call report(outcome, 'uccx_place', status)
  end subroutine

  subroutine to_c(names, c_names)
    character(len=*), intent(in) :: names(:)
    type(c_names_t), intent(inout), target :: c_names
    integer :: i, j

    c_names%count = size(names)
    allocate (c_names%letters(len(names) + 1, size(names)), source=c_null_char)
    allocate (c_names%pointers(size(names) + 1))
    do i = 1, size(names)
      do j = 1, len_trim(names(i))
        c_names%letters(j, i) = names(i)(j:j)
      end do
      c_names%pointers(i) = c_loc(c_names%letters(1, i))
    end do
  end subroutine

  subroutine set_points(points, layers, side)
    type(uccx_split_point_t), intent(inout) :: points(:)
    type(c_names_t), intent(in) :: layers
    integer(uccx_split_kind_t), intent(in) :: side
    integer(c_int64_t) :: i
    do i = 1, layers%count
      points(i) = uccx_split_point_t(layers%pointers(i), side)
    end do
  end subroutine

end module
