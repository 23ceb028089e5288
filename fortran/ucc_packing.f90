! uccx_pack_sequences and uccx_deal_bins over native arrays.
! An item is an index into `lengths`, from 1. Ranks and displacements count from 0.
module ucc_packing
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_errors
  implicit none
  private
  public :: uccx_bin_t, uccx_exchange_t, uccx_pack, uccx_deal

  type :: uccx_bin_t
    integer(c_int), allocatable :: items(:)
  end type

  ! What one rank sends or receives: the arguments of one side of uccx_scatterv or uccx_alltoallv.
  type :: uccx_exchange_t
    ! The items that lie end to end in the buffer, which has sum(counts) elements.
    integer(c_int), allocatable :: items(:)
    integer(c_int), allocatable :: counts(:), displs(:)
  end type

  ! What a uccx_transfer_t points to.
  type :: transfer_arrays_t
    integer(c_int64_t), allocatable :: order(:), counts(:), displacements(:)
  end type

contains

  ! After an error, `bins` is not allocated.
  subroutine uccx_pack(lengths, capacity, algorithm, bins, min_bin_count, bin_count_multiple, even_load, seed, status)
    integer(c_int), intent(in) :: lengths(:), capacity
    integer(uccx_pack_algorithm_t), intent(in) :: algorithm
    ! With intent(out), gfortran would wrongly warn each caller of uninitialised bounds.
    type(uccx_bin_t), allocatable, intent(inout) :: bins(:)
    integer(c_int), intent(in), optional :: min_bin_count, bin_count_multiple, seed
    logical, intent(in), optional :: even_load
    integer(ucc_status_t), intent(out), optional :: status
    integer(c_int64_t), allocatable, target :: wide_lengths(:), starts(:), items(:)
    type(uccx_pack_params_t) :: params
    type(uccx_bins_t) :: packed
    integer(ucc_status_t) :: outcome
    integer(c_int64_t) :: bin

    if (allocated(bins)) deallocate (bins)
    call widen(lengths, wide_lengths)
    params = uccx_pack_params_t(n_items=size(lengths), lengths=c_loc(wide_lengths), capacity=capacity, &
                                algorithm=algorithm, bin_count_multiple=1)
    params%mask = iany([UCCX_PACK_PARAM_FIELD_FLAGS, UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT, &
                        UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE, UCCX_PACK_PARAM_FIELD_SEED])
    if (present(min_bin_count)) params%min_bin_count = min_bin_count
    if (present(bin_count_multiple)) params%bin_count_multiple = bin_count_multiple
    if (present(seed)) params%seed = seed
    if (present(even_load)) params%flags = merge(UCCX_PACK_FLAG_EVEN_LOAD, 0_c_int64_t, even_load)
    allocate (starts, items, mold=wide_lengths)
    packed = uccx_bins_t(0, c_loc(starts), c_loc(items))

    outcome = UCC_OK
    if (any(lengths < 0) .or. capacity < 0) call refuse(outcome, 'uccx_pack', 'a length or the capacity is negative')
    if (outcome == UCC_OK) outcome = uccx_pack_sequences(params, packed)
    if (outcome == UCC_OK) then
      allocate (bins(packed%n_bins))
      do bin = 1, packed%n_bins
        bins(bin)%items = int(items(starts(bin) + 1:starts(bin + 1)) + 1, c_int)
      end do
    end if
    call report(outcome, 'uccx_pack', status)
  end subroutine

  ! Deals bins(b) to rank mod(b - 1, ranks), and tells what `rank` then sends and receives. The items
  ! are now on `root`, by default 0, or else each on its rank in `owners`.
  subroutine uccx_deal(lengths, bins, ranks, rank, send, recv, root, owners, status)
    integer(c_int), intent(in) :: lengths(:), ranks, rank
    type(uccx_bin_t), intent(in) :: bins(:)
    type(uccx_exchange_t), intent(out) :: send, recv
    integer(c_int), intent(in), optional :: root, owners(:)
    integer(ucc_status_t), intent(out), optional :: status
    integer(c_int64_t), allocatable, target :: wide_lengths(:), wide_owners(:), starts(:), items(:)
    type(transfer_arrays_t), target :: sent, received
    type(uccx_transfer_t) :: sending, receiving
    type(uccx_deal_params_t) :: params
    integer(ucc_status_t) :: outcome

    outcome = UCC_OK
    if (any(lengths < 0) .or. ranks < 0) call refuse(outcome, 'uccx_deal', 'a length or `ranks` is negative')
    call widen(lengths, wide_lengths)
    call flatten(bins, size(lengths), starts, items, outcome)
    params = uccx_deal_params_t(n_items=size(lengths), lengths=c_loc(wide_lengths), n_ranks=ranks, rank=rank, &
                                bins=uccx_bins_t(size(bins), c_loc(starts), c_loc(items)))
    if (present(root)) then
      params%mask = UCCX_DEAL_PARAM_FIELD_ROOT
      params%root = root
    end if
    if (present(owners)) then
      if (size(owners) /= size(lengths)) call refuse(outcome, 'uccx_deal', 'it needs an owner for each length')
      call widen(owners, wide_owners)
      params%mask = ior(params%mask, UCCX_DEAL_PARAM_FIELD_OWNERS)
      params%owners = c_loc(wide_owners)
    end if

    if (outcome == UCC_OK) then
      call prepare(sending, sent, params)
      call prepare(receiving, received, params)
      outcome = uccx_deal_bins(params, sending, receiving)
    end if
    if (max(sending%n_elements, receiving%n_elements) > huge(ranks)) &
      call refuse(outcome, 'uccx_deal', 'a buffer of 2**31 elements or more needs uccx_deal_bins')
    if (outcome == UCC_OK) then
      call narrow(sending, sent, ranks, send)
      call narrow(receiving, received, ranks, recv)
    end if
    call report(outcome, 'uccx_deal', status)
  end subroutine

  ! With a spare element, as an empty array has no c_loc.
  subroutine widen(values, wide)
    integer(c_int), intent(in) :: values(:)
    integer(c_int64_t), allocatable, intent(out) :: wide(:)
    allocate (wide(size(values) + 1), source=0_c_int64_t)
    wide(:size(values)) = values
  end subroutine

  subroutine flatten(bins, item_count, starts, items, outcome)
    type(uccx_bin_t), intent(in) :: bins(:)
    integer, intent(in) :: item_count
    integer(c_int64_t), allocatable, intent(out) :: starts(:), items(:)
    integer(ucc_status_t), intent(inout) :: outcome
    integer :: bin

    allocate (starts(size(bins) + 1), items(item_count + 1), source=0_c_int64_t)
    do bin = 1, size(bins)
      starts(bin + 1) = starts(bin)
      if (.not. allocated(bins(bin)%items)) cycle
      associate (held => bins(bin)%items)
        starts(bin + 1) = starts(bin) + size(held)
        if (starts(bin + 1) > item_count .or. any(held < 1 .or. held > item_count)) then
          call refuse(outcome, 'uccx_deal', 'the bins may hold each index of `lengths` once, and nothing else')
          return
        end if
        items(starts(bin) + 1:starts(bin + 1)) = held - 1
      end associate
    end do
  end subroutine

  subroutine prepare(transfer, arrays, params)
    type(uccx_transfer_t), intent(out) :: transfer
    type(transfer_arrays_t), intent(inout), target :: arrays
    type(uccx_deal_params_t), intent(in) :: params
    allocate (arrays%order(params%n_items + 1), arrays%counts(params%n_ranks + 1), arrays%displacements(params%n_ranks + 1))
    transfer = uccx_transfer_t(0, 0, c_loc(arrays%order), c_loc(arrays%counts), c_loc(arrays%displacements))
  end subroutine

  subroutine narrow(transfer, arrays, ranks, exchange)
    type(uccx_transfer_t), intent(in) :: transfer
    type(transfer_arrays_t), intent(in) :: arrays
    integer(c_int), intent(in) :: ranks
    type(uccx_exchange_t), intent(out) :: exchange
    exchange%items = int(arrays%order(:transfer%n_items) + 1, c_int)
    exchange%counts = int(arrays%counts(:ranks), c_int)
    exchange%displs = int(arrays%displacements(:ranks), c_int)
  end subroutine

end module
