! Packing and pipelines through the thin layer, on 4 ranks. The answers were worked out on paper.
program plan
  use, intrinsic :: iso_fortran_env, only: real64
  use checking
  use ucc
  implicit none
  integer, parameter :: lengths(7) = [2, 9, 5, 1, 7, 4, 3]
  character(len=12), parameter :: names(6) = [character(len=12) :: 'embed', 'L.0', 'L.0.mlp', 'L.1', 'L.2', 'head']
  type(uccx_comm_t) :: world
  integer :: me, status, i

  call uccx_comm_create(world)
  me = uccx_rank(world)
  call packing()
  call dealing()
  call splitting()
  call placing()
  call uccx_comm_destroy(world)

contains

  ! Each bin's items, and a 0 after it.
  logical function holds(bins, wanted)
    type(uccx_bin_t), intent(in) :: bins(:)
    integer, intent(in) :: wanted(:)
    integer :: b
    associate (listed => [(bins(b)%items, 0, b=1, size(bins))])
      holds = size(listed) == size(wanted)
      if (holds) holds = all(listed == wanted)
    end associate
  end function

  subroutine packing()
    type(uccx_bin_t), allocatable :: bins(:), others(:)

    call uccx_pack(lengths, 10, UCCX_PACK_CONCATENATIVE, bins)
    call check(holds(bins, [1, 0, 2, 0, 3, 4, 0, 5, 0, 6, 7, 0]), 'in input order')
    call uccx_pack(lengths, 10, UCCX_PACK_FIRST_FIT_DECREASING, bins)
    call check(holds(bins, [2, 4, 0, 5, 7, 0, 3, 6, 0, 1, 0]), 'first fit decreasing')
    call uccx_pack(lengths, 10, UCCX_PACK_FIRST_FIT_DECREASING, bins, min_bin_count=5, bin_count_multiple=3)
    call check(size(bins) == 6, 'added bins')
    call uccx_pack([1, 1, 1, 1, 1, 1], 10, UCCX_PACK_CONCATENATIVE, bins, min_bin_count=2, even_load=.true.)
    call check(size(bins(1)%items) == 3, 'an even load')
    call uccx_pack(spread(1, 1, 20), 20, UCCX_PACK_FIRST_FIT_SHUFFLE, bins, seed=1)
    call uccx_pack(spread(1, 1, 20), 20, UCCX_PACK_FIRST_FIT_SHUFFLE, others, seed=2)
    call check(any(bins(1)%items /= others(1)%items), 'the seed')
    call uccx_pack(lengths(:0), 10, UCCX_PACK_CONCATENATIVE, bins)
    call check(size(bins) == 0, 'no items')

    call uccx_pack(lengths, 8, UCCX_PACK_CONCATENATIVE, bins, status=status)
    call check(status == UCC_ERR_INVALID_PARAM .and. .not. allocated(bins), 'an item beyond the capacity')
    call uccx_pack(lengths, -1, UCCX_PACK_CONCATENATIVE, bins, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'a negative capacity')
  end subroutine

  ! Each element of an item is the item's index.
  function tokens(items)
    integer, intent(in) :: items(:)
    integer, allocatable :: tokens(:)
    integer :: k
    tokens = [(spread(items(k), 1, lengths(items(k))), k=1, size(items))]
  end function

  subroutine dealing()
    type(uccx_bin_t), allocatable :: bins(:)
    type(uccx_exchange_t) :: send, recv
    integer, allocatable :: mine(:)

    call uccx_pack(lengths, 10, UCCX_PACK_FIRST_FIT_DECREASING, bins)
    call uccx_deal(lengths, bins, 4, me, send, recv, root=2)
    allocate (mine(sum(recv%counts)))
    call uccx_scatterv(world, tokens(send%items), mine, send%counts, send%displs, root=2)
    call check(all(mine == tokens(bins(me + 1)%items)), 'bins from a root')

    mine = 0
    call uccx_deal(lengths, bins, 4, me, send, recv, owners=[(mod(i, 4), i=1, 7)])
    call check(all(mod(send%items, 4) == me), 'a rank sends what it owns')
    call uccx_alltoallv(world, tokens(send%items), send%counts, send%displs, mine, recv%counts, recv%displs)
    call check(all(mine == tokens(recv%items)), 'bins from their owners')
    call check(sum(recv%items) == sum(bins(me + 1)%items), 'the items of a bin')

    call uccx_deal(lengths, bins, 4, me, send, recv, owners=[0], status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'too few owners')
    call uccx_deal(lengths, [bins, bins], 4, me, send, recv, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'more items than lengths')
    call uccx_deal(lengths, [uccx_bin_t([0])], 4, me, send, recv, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'an item that counts from 0')
    call uccx_deal([huge(me), 1], [uccx_bin_t([1, 2])], 1, 0, send, recv, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'counts that do not fit an integer')
  end subroutine

  subroutine splitting()
    integer, allocatable :: stages(:)
    logical, allocatable :: is_global(:)

    call uccx_split(names, 3, stages, before=['head'], after=['L.0   '], globals=['embed'], is_global=is_global)
    call check(all(stages == [0, 0, 0, 1, 1, 2]), 'split points')
    call check(all(is_global .eqv. names == 'embed'), 'global layers')
    call uccx_split(names, 2, stages, prefixes=['L'])
    call check(all(stages == [0, 0, 0, 0, 1, 1]), 'a prefix')
    call uccx_split(names, 2, stages, costs=real([1, 1, 1, 1, 1, 5], real64))
    call check(all(stages == [0, 0, 0, 0, 0, 1]), 'costs')

    call uccx_split(names, 2, stages, costs=[1.0_real64], status=status)
    call check(status == UCC_ERR_INVALID_PARAM .and. .not. allocated(stages), 'too few costs')
    call uccx_split(names, 2, stages, after=['L.9'], status=status)
    call check(status < UCC_OK, 'a layer that does not exist')
  end subroutine

  subroutine placing()
    type(uccx_comm_t) :: pipeline, data_parallel
    integer :: stage, stages(2), places(4)

    call uccx_place(world, 3, pipeline, data_parallel, status)
    call check(status == UCC_ERR_INVALID_PARAM, 'stages that do not divide the ranks')
    call uccx_place(world, 2, pipeline, data_parallel)
    stage = uccx_rank(pipeline)
    call uccx_allgather(pipeline, stage, stages)
    call check(all(stages == [0, 1]), 'a pipeline has each stage')
    call uccx_allgather(data_parallel, stage, stages)
    call check(all(stages == stage), 'its other team has one stage')
    i = 2 * uccx_rank(data_parallel) + stage
    call uccx_comm_destroy(pipeline)
    call uccx_comm_destroy(data_parallel)
    call uccx_allgather(world, i, places)
    call check(sum(2**places) == 15, 'each rank has a place of its own')
  end subroutine

end program
