! The thin layer: every collective, in place too, and arrays of every sort.
program arrays
  use, intrinsic :: iso_fortran_env
  use checking
  use ucc
  implicit none
  integer, parameter :: UNTOUCHED = -7
  type :: particle_t
    real(real64) :: mass
    integer :: id
    character(len=3) :: tag
  end type
  type, extends(particle_t) :: ion_t
    integer :: charges(5)
  end type
  type(uccx_comm_t) :: world
  integer :: me, n, root, i, j
  ! 1 + 2 + ... + n
  integer :: total

  call uccx_comm_create(world)
  me = uccx_rank(world)
  n = uccx_size(world)
  total = n * (n + 1) / 2
  call reducible_types()
  call reductions()
  call equal_blocks()
  call unequal_blocks()
  do root = 0, n - 1
    call uccx_fanin(world, root)
    call uccx_fanout(world, root)
    call rooted()
  end do
  root = n - 1
  call movable_types()
  call lengths_that_vary()
  call sections()
  call absent_in_the_caller()
  call uccx_barrier(world)
  call uccx_comm_destroy(world)
  call uccx_comm_destroy(world)

contains

  subroutine reducible_types()
    integer(int8) :: i8
    integer(int16) :: i16(2)
    integer(int32) :: i32(2, 2)
    integer(int64) :: i64(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2)
    real(real32) :: r32
    real(real64) :: r64(3)
    complex(real32) :: c32
    complex(real64) :: c64
    logical :: flags(3)

    call uccx_allreduce(world, int(-me, int8), i8, UCC_OP_MIN)
    call uccx_allreduce(world, int([me + 1, -300], int16), i16, UCC_OP_SUM)
    i32 = shiftl(1, me)
    call uccx_allreduce(world, recv=i32, op=UCC_OP_BOR)
    i64 = 2_int64**40 * (me + 1)
    call uccx_allreduce(world, recv=i64, op=UCC_OP_SUM)
    call check(i8 == 1 - n .and. all(i16 == [total, -300 * n]), 'short integers')
    call check(all(i32 == 2**n - 1) .and. all(i64 == 2_int64**40 * total), 'long integers')

    call uccx_allreduce(world, real(2 * me, real32), r32, UCC_OP_AVG)
    call uccx_allreduce(world, [(0.5_real64 * i * (me + 1), i=1, 3)], r64, UCC_OP_SUM)
    call uccx_allreduce(world, (0.0_real32, 1.0_real32), c32, UCC_OP_PROD)
    call uccx_allreduce(world, cmplx(me + 1, -1, real64), c64, UCC_OP_SUM)
    call check(abs(r32 - (n - 1)) < 1e-5 .and. all(abs(r64 - 0.5 * [1, 2, 3] * total) < 1e-12), 'reals')
    call check(abs(c32 - (0, 1)**n) < 1e-5 .and. abs(c64 - cmplx(total, -n, real64)) < 1e-12, 'complex numbers')

    call uccx_allreduce(world, [.true., me == 0, .false.], flags, UCC_OP_LAND)
    call check(all(flags .eqv. [.true., n == 1, .false.]), 'logical and')
    call uccx_allreduce(world, [.true., me == 0, .false.], flags, UCC_OP_LOR)
    call check(all(flags .eqv. [.true., .true., .false.]), 'logical or')
  end subroutine

  subroutine reductions()
    integer :: x(2 * n), mine(2), counts(n), own(me), triangle(total - n), empty(0)
    real(real64), allocatable :: long(:)

    x = [(i * (me + 1), i=1, 2 * n)]
    call uccx_reduce_scatter(world, x, mine, UCC_OP_SUM)
    call check(all(mine == (2 * me + [1, 2]) * total), 'reduce_scatter')
    call uccx_reduce_scatter(world, recv=x, op=UCC_OP_SUM)
    call check(all(x(2 * me + 1:2 * me + 2) == mine), 'reduce_scatter in place')

    counts = [(i, i=0, n - 1)]
    triangle = [(i * (me + 1), i=1, total - n)]
    call uccx_reduce_scatterv(world, triangle, own, counts, UCC_OP_SUM)
    call check(all(own == [((sum(counts(:me)) + i) * total, i=1, me)]), 'reduce_scatterv')
    call uccx_reduce_scatterv(world, recv=triangle, counts=counts, op=UCC_OP_SUM)
    call check(all(triangle(sum(counts(:me)) + 1:sum(counts(:me + 1))) == own), 'reduce_scatterv in place')

    call uccx_allreduce(world, recv=empty, op=UCC_OP_SUM)
    allocate (long(-5:300000), source=me + 1.0_real64)
    call uccx_allreduce(world, recv=long(::2), op=UCC_OP_SUM)
    call check(all(nint(long(::2)) == total) .and. all(nint(long(-4::2)) == me + 1), 'a long section')
  end subroutine

  subroutine equal_blocks()
    integer :: x(2, 0:n - 1), y(2, 0:n - 1)

    call uccx_allgather(world, [me, -me], x)
    call check(all([x] == [(i, -i, i=0, n - 1)]), 'allgather')
    y = UNTOUCHED
    y(:, me) = [me, -me]
    call uccx_allgather(world, recv=y)
    call check(all(y == x), 'allgather in place')

    x = reshape([(me, i, i=0, n - 1)], shape(x))
    call uccx_alltoall(world, x, y)
    call check(all([y] == [(i, me, i=0, n - 1)]), 'alltoall')
    call uccx_alltoall(world, recv=x)
    call check(all(x == y), 'alltoall in place')
  end subroutine

  subroutine unequal_blocks()
    integer :: counts(n), packed(total + 1), spaced(n + 1, n), wanted(n + 1, n), pairs(n * (me + n))

    counts = [(i, i=1, n)]
    packed = UNTOUCHED
    call uccx_allgatherv(world, spread(me, 1, me + 1), packed, counts)
    call check(all(packed == [((i, j=0, i), i=0, n - 1), UNTOUCHED]), 'allgatherv')

    ! The last rank's block comes first, and there are gaps.
    wanted = reshape([((merge(i, UNTOUCHED, j <= i), j=0, n), i=n - 1, 0, -1)], shape(wanted))
    spaced = UNTOUCHED
    spaced(:me + 1, n - me) = me
    call uccx_allgatherv(world, recv=spaced, counts=counts, displs=(n - counts) * (n + 1))
    call check(all(spaced == wanted), 'allgatherv in place, with displacements')

    spaced = UNTOUCHED
    call uccx_alltoallv(world, spread(me, 1, n * (me + 1)), spread(me + 1, 1, n), recv=spaced, recv_counts=counts, &
                        recv_displs=(n - counts) * (n + 1))
    call check(all(spaced == wanted), 'alltoallv')

    counts = [(me + i, i=0, n - 1)]
    pairs(:sum(counts)) = [((100 * me + i, j=1, me + i), i=0, n - 1)]
    call uccx_alltoallv(world, recv=pairs, recv_counts=counts)
    call check(all(pairs(:sum(counts)) == [((100 * i + me, j=1, me + i), i=0, n - 1)]), 'alltoallv in place')
  end subroutine

  subroutine rooted()
    integer :: x, each(n), counts(n), packed(total), own(me + 1)

    x = UNTOUCHED
    call uccx_reduce(world, me + 1, x, UCC_OP_SUM, root)
    call check(x == merge(total, UNTOUCHED, me == root), 'reduce')
    x = me + 1
    call uccx_reduce(world, recv=x, op=UCC_OP_SUM, root=root)
    call check(x == merge(total, me + 1, me == root), 'reduce in place')
    call uccx_bcast(world, x, root)
    call check(x == total, 'bcast')

    each = UNTOUCHED
    call uccx_gather(world, 10 * me, each, root)
    call check(all(each == merge([(10 * i, i=0, n - 1)], UNTOUCHED, me == root)), 'gather')
    call uccx_scatter(world, each + 1, x, root)
    call check(x == 10 * me + 1, 'scatter')
    if (me == root) then
      each(me + 1) = x
      call uccx_gather(world, recv=each, root=root)
      call check(all(each == [(10 * i + 1, i=0, n - 1)]), 'gather in place')
      call uccx_scatter(world, send=-each, root=root)
    else
      call uccx_gather(world, send=x, root=root)
      call uccx_scatter(world, recv=x, root=root)
      call check(x == -10 * me - 1, 'scatter in place')
    end if

    counts = [(i, i=1, n)]
    own = me
    if (me == root) then
      call uccx_gatherv(world, own, packed, counts, root=root)
      call check(all(packed == [((i, j=0, i), i=0, n - 1)]), 'gatherv')
      call uccx_scatterv(world, [(i, i=1, 2 * n)], own, counts, displs=counts - 1, root=root)
    else
      call uccx_gatherv(world, own, root=root)
      call uccx_scatterv(world, recv=own, root=root)
    end if
    call check(all(own == [(me + i, i=1, me + 1)]), 'scatterv')
  end subroutine

  subroutine movable_types()
    character(len=5) :: word, words(n)
    character(len=:), allocatable :: line
    character(kind=selected_char_kind('ISO_10646'), len=2) :: wide(n), own_wide
    logical(int8) :: flags(n)
    real(real128) :: quad
    type(particle_t) :: particles(n)

    word = 'rank' // achar(iachar('0') + me)
    call uccx_allgather(world, word, words)
    call check(all(words == [('rank' // achar(iachar('0') + i), i=0, n - 1)]), 'strings')
    line = merge('from the root', '.............', me == root)
    call uccx_bcast(world, line(6:), root)
    call check(line == merge('from the root', '.....the root', me == root), 'a substring')
    own_wide = repeat(char(1000 + me, kind(wide)), 2)
    call uccx_allgather(world, own_wide, wide)
    call check(all(ichar(wide(:)(2:2)) == [(1000 + i, i=0, n - 1)]), 'wide characters')
    call uccx_bcast(world, own_wide, root)
    call check(own_wide == wide(root + 1), 'a wide string')
    call uccx_allgather(world, logical(me == root, int8), flags)
    call check(all(flags .eqv. [(i == root, i=0, n - 1)]), 'logicals')
    quad = merge(1 + epsilon(quad), 0.0_real128, me == root)
    call uccx_bcast(world, quad, root)
    call check(quad > 1 .and. quad < 1 + 2 * epsilon(quad), 'quadruple precision')
    call uccx_allgather(world, particle_t(me, -me, word(3:)), particles)
    call check(all(nint(particles%mass) == -particles%id) .and. all(particles%tag == words(:)(3:)), 'a derived type')
  end subroutine

  ! All of it moves, or nothing does and there is an error.
  subroutine lengths_that_vary()
    class(particle_t), allocatable :: one, many(:)
    class(*), allocatable :: anything, things(:)
    type(ion_t) :: ion, ions(n)
    character(len=13) :: line
    integer :: status

    if (index(compiler_version(), 'GCC version 11.') == 1) then
      if (me == 0) print *, 'skip polymorphic objects: gfortran 11 hides their length from the module'
      return
    end if
    line = merge('from the root', '.............', me == root)
    call uccx_bcast(world, line(2:4), root)
    call check(line == merge('from the root', '.rom.........', me == root), 'a substring in the middle')
    ion = ion_t(me, me, 'ion', me)
    allocate (one, source=ion)
    call uccx_bcast(world, one, root)
    call check(charge(one) == root, 'a polymorphic object')
    allocate (anything, source=ion)
    call uccx_bcast(world, anything, root)
    call check(charge(anything) == root, 'an unlimited polymorphic object')
    ions = ion
    call uccx_allgather(world, one, ions, status)
    call check(all(ions%charges(5) == merge(root, me, status == UCC_OK)), 'gathering polymorphic objects')

    if (index(compiler_version(), 'GCC version 12.') /= 1) then
      if (me == 0) print *, 'skip polymorphic arrays: only gfortran 12 lets the module see them'
      return
    end if
    allocate (many(3), source=ion)
    call uccx_bcast(world, many(2), root)
    call check(charge(many(2)) == root .and. charge(many(3)) == me, 'an element of a polymorphic array')
    call uccx_bcast(world, many, root, status)
    call check(status == UCC_ERR_INVALID_PARAM .and. many(1)%id == me, 'a polymorphic array')
    call uccx_bcast(world, many(1:1), root, status)
    call check(status == UCC_ERR_INVALID_PARAM .and. many(1)%id == me, 'a polymorphic array of one')
    allocate (things(n), source=ion)
    call uccx_alltoall(world, recv=things, status=status)
    call check(status == UCC_ERR_INVALID_PARAM, 'an unlimited polymorphic array')
  end subroutine

  integer function charge(x)
    class(*), intent(in) :: x
    charge = UNTOUCHED
    select type (x)
    type is (ion_t)
      charge = x%charges(5)
    end select
  end function

  subroutine sections()
    integer, target :: grid(4, n), wanted(4, n)
    integer, pointer :: ids(:)
    type(particle_t), target :: particles(n)
    character(len=4) :: words(2)

    grid = UNTOUCHED
    grid(1, :) = me + 1
    wanted = grid
    call uccx_allreduce(world, grid(1, :), grid(3, :), UCC_OP_SUM)
    call uccx_allgather(world, me, grid(4, n:1:-1))
    wanted(3, :) = total
    wanted(4, :) = [(n - i, i=1, n)]
    call check(all(grid == wanted), 'rows, forwards and backwards')
    call sum_assumed_shape(grid(::2, :))
    wanted(1, :) = total
    wanted(3, :) = n * total
    call check(all(grid == wanted), 'a section passed on')
    call uccx_allreduce(world, grid([4, 2], 1), grid(1:2, n), UCC_OP_MAX)
    call check(all(grid(1:2, n) == [n - 1, UNTOUCHED]), 'a vector subscript')

    particles = particle_t(3, me + 1, 'abc')
    call uccx_allreduce(world, recv=particles%id, op=UCC_OP_SUM)
    call check(all(particles%id == total), 'a component')
    ids => particles%id
    call uccx_allgather(world, me, ids)
    call check(all(particles%id == [(i, i=0, n - 1)]), 'a pointer to a component')
    call check(all(nint(particles%mass) == 3 .and. particles%tag == 'abc'), 'the other components')

    particles%id = me
    call uccx_bcast(world, particles%id, root)
    call check(all(particles%id == root .and. nint(particles%mass) == 3), 'a component, broadcast')
    grid = me
    call uccx_bcast(world, grid(2::2, :), root)
    call check(all(grid(2::2, :) == root .and. grid(1::2, :) == me), 'rows, broadcast')
    call broadcast_assumed_rank(grid)
    call check(all(grid == root), 'an array of assumed rank')

    words = merge(['abcd', 'efgh'], ['....', '....'], me == root)
    call uccx_bcast(world, words(:)(2:3), root)
    call check(all(words == ['.bc.', '.fg.']) .neqv. me == root, 'substrings of an array')
  end subroutine

  subroutine broadcast_assumed_rank(x)
    integer, intent(inout), contiguous :: x(..)
    call uccx_bcast_any(world, x, root)
  end subroutine

  subroutine sum_assumed_shape(x)
    integer, intent(inout) :: x(:, :)
    call uccx_allreduce(world, recv=x, op=UCC_OP_SUM)
  end subroutine

  ! An unallocated array counts as one that is left out.
  subroutine absent_in_the_caller()
    integer, allocatable :: each(:)
    if (me == root) allocate (each(n))
    call uccx_gather(world, me, each, root)
    if (me == root) call check(all(each == [(i, i=0, n - 1)]), 'gather into an array that only the root has')
  end subroutine

end program
