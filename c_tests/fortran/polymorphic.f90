! All of a polymorphic argument moves, or nothing does and there is an error. On 3 ranks.
program polymorphic
  use, intrinsic :: iso_fortran_env
  use checking
  use ucc
  implicit none
  logical, parameter :: GFORTRAN = index(compiler_version(), 'GCC version') == 1
  logical, parameter :: GFORTRAN_11 = index(compiler_version(), 'GCC version 11.') == 1
  integer, parameter :: ROOT = 2
  type :: particle_t
    integer :: id, owner
  end type
  type, extends(particle_t) :: ion_t
    integer :: charges(5)
  end type
  type(uccx_comm_t) :: world
  type(ion_t), target :: ions(6)
  integer :: me, status

  call uccx_comm_create(world)
  me = uccx_rank(world)
  call reset()
  call arrays(ions)
  call unlimited_arrays(ions)
  call allocated_arrays()
  call scalars(ions(1), ions(2))
  call unlimited_scalars(ions(1))
  call not_polymorphic()
  call uccx_comm_destroy(world)

contains

  subroutine reset()
    integer :: i
    ions = [(ion_t(i, me, 10 * me + i), i=1, 6)]
  end subroutine

  ! `ions(i)` is all of what rank `owners(i)` had in `ions(ids(i))`.
  logical function holds(owners, ids)
    integer, intent(in) :: owners(6), ids(6)
    holds = all(ions%id == ids .and. ions%owner == owners .and. ions%charges(1) == 10 * owners + ids .and. &
                ions%charges(5) == 10 * owners + ids)
  end function

  ! gfortran must refuse the call, and another compiler must give this result.
  subroutine expect(what, owners, ids)
    character(len=*), intent(in) :: what
    integer, intent(in) :: owners(6)
    integer, intent(in), optional :: ids(6)
    if (GFORTRAN) then
      call check(status == UCC_ERR_INVALID_PARAM .and. holds(spread(me, 1, 6), [1, 2, 3, 4, 5, 6]), what)
    else if (present(ids)) then
      call check(status == UCC_OK .and. holds(owners, ids), what)
    else
      call check(status == UCC_OK .and. holds(owners, [1, 2, 3, 4, 5, 6]), what)
    end if
    call reset()
  end subroutine

  subroutine arrays(x)
    class(particle_t), intent(inout), target :: x(:)
    call uccx_bcast(world, x, ROOT, status)
    call expect('an array', [2, 2, 2, 2, 2, 2])
    call uccx_bcast(world, x(::2), ROOT, status)
    call expect('an array with gaps', [2, me, 2, me, 2, me])
    call uccx_bcast(world, x(2:2), ROOT, status)
    call expect('an array of one element', [me, 2, me, me, me, me])
    call uccx_bcast_any(world, x(6:1:-5), ROOT, status)
    call expect('an array that runs backwards', [2, me, me, me, me, 2])
    call uccx_allgather(world, x(2:2), x(::2), status)
    call expect('allgather', [0, me, 1, me, 2, me], [2, 2, 2, 4, 2, 6])
    call uccx_alltoall(world, x(::2), x(2::2), status)
    call expect('alltoall', [me, 0, me, 1, me, 2], [1, 2 * me + 1, 3, 2 * me + 1, 5, 2 * me + 1])
    call uccx_scatterv(world, x(::2), x(2:2), [1, 1, 1], root=ROOT, status=status)
    call expect('scatterv', [me, 2, me, me, me, me], [1, 2 * me + 1, 3, 4, 5, 6])
  end subroutine

  subroutine unlimited_arrays(x)
    class(*), intent(inout), target :: x(:)
    call uccx_bcast(world, x(::2), ROOT, status)
    call expect('an unlimited array with gaps', [2, me, 2, me, 2, me])
    call uccx_bcast(world, x(2:2), ROOT, status)
    call expect('an unlimited array of one element', [me, 2, me, me, me, me])
    call uccx_allgather(world, recv=x, status=status)
    call expect('an unlimited array', [0, 0, 1, 1, 2, 2])
  end subroutine

  subroutine allocated_arrays()
    class(particle_t), allocatable :: x(:, :)
    allocate (x(2, 3), source=reshape(ions, [2, 3]))
    call uccx_bcast(world, x(2, :), ROOT, status)
    select type (x)
    type is (ion_t)
      ions = [x]
      call expect('a row of an allocatable array', [me, 2, me, 2, me, 2])
      call uccx_bcast(world, x(:, :), ROOT)
      ions = [x]
    end select
    call check(holds([2, 2, 2, 2, 2, 2], [1, 2, 3, 4, 5, 6]), 'an array inside select type')
    call reset()

    deallocate (x)
    allocate (x(2, 3), source=particle_t(1, me))
    call uccx_bcast(world, x(2, :), ROOT)
    call check(all(x(1, :)%owner == me .and. x(2, :)%owner == ROOT), 'an array that has its declared type')
  end subroutine

  subroutine scalars(x, y)
    class(particle_t), intent(inout), target :: x, y
    type(particle_t) :: particles(3)
    integer :: ranks(3)

    call uccx_bcast(world, x, ROOT, status)
    call expect_scalar('a scalar')
    call uccx_bcast_any(world, x, ROOT, status)
    call expect('a scalar whose rank is assumed', [2, me, me, me, me, me])
    call uccx_allgather(world, x, ions(4:), status)
    call expect('from a scalar to an array of its dynamic type', [me, me, me, 0, 1, 2], [1, 2, 3, 1, 1, 1])
    ranks = [0, 1, 2]
    call uccx_alltoallv(world, x, merge(1, 0, ranks == mod(me + 1, 3)), recv=y, &
                        recv_counts=merge(1, 0, ranks == mod(me + 2, 3)), status=status)
    call expect('from a scalar to a scalar', [me, mod(me + 2, 3), me, me, me, me], [1, 1, 3, 4, 5, 6])

    particles = particle_t(-1, -1)
    call uccx_allgather(world, x, particles, status)
    if (GFORTRAN .and. .not. GFORTRAN_11) then
      call check(status == UCC_OK .and. all(particles%owner == ranks), 'to an array of its declared type')
    else
      call check(status == UCC_ERR_INVALID_PARAM .and. all(particles%owner == -1), 'to an array of its declared type')
    end if
  end subroutine

  subroutine unlimited_scalars(x)
    class(*), intent(inout), target :: x
    integer(int64) :: words(3)
    call uccx_bcast(world, x, ROOT, status)
    call expect_scalar('an unlimited scalar')
    call uccx_bcast_any(world, x, ROOT, status)
    call expect('an unlimited scalar whose rank is assumed', [2, me, me, me, me, me])
    words = -1
    call uccx_allgather(world, x, words, status)
    call check(status == UCC_ERR_INVALID_PARAM .and. all(words == -1), 'an unlimited scalar is not as long as a pointer')
  end subroutine

  subroutine expect_scalar(what)
    character(len=*), intent(in) :: what
    if (GFORTRAN_11) then
      call expect(what, [2, me, me, me, me, me])
    else
      call check(status == UCC_OK .and. holds([2, me, me, me, me, me], [1, 2, 3, 4, 5, 6]), what)
      call reset()
    end if
  end subroutine

  ! What looks much the same to the module.
  subroutine not_polymorphic()
    integer, pointer :: owners(:)

    call uccx_bcast(world, ions(1), ROOT)
    call uccx_bcast(world, ions(3::3), ROOT)
    call check(holds([2, me, 2, me, me, 2], [1, 2, 3, 4, 5, 6]), 'an element, and a section')
    call reset()
    call uccx_bcast(world, ions%particle_t, ROOT)
    call check(all(ions%owner == ROOT .and. ions%charges(1) == 10 * me + ions%id), 'the parent component')
    call reset()
    if (.not. GFORTRAN .or. index(compiler_version(), 'GCC version 12.') == 1) then
      owners => ions%owner
      call broadcast_pointer(owners)
      call check(all(ions%owner == ROOT .and. ions%charges(1) == 10 * me + ions%id), 'a pointer to a component')
    end if
  end subroutine

  subroutine broadcast_pointer(x)
    integer, pointer, intent(in) :: x(:)
    call uccx_bcast_any(world, x, ROOT)
  end subroutine

end program
