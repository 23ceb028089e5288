! An ordinary Fortran MPI program. With UCC_COLL_TRACE=info, rank 0 must see ucc-rs log each call.
module served
  use, intrinsic :: iso_c_binding
  implicit none
  integer :: me, n

  ! From harness/check.c.
  interface
    subroutine log_begin() bind(C)
    end subroutine
    type(c_ptr) function log_end() bind(C)
      import
    end function
    integer(c_int) function occurrences(text, part) bind(C)
      import
      type(c_ptr), value :: text
      character(kind=c_char), intent(in) :: part(*)
    end function
  end interface

contains

  ! Judges the one call since the last verdict, which the log must describe as `trace`.
  subroutine verdict(is_right, trace)
    logical, intent(in) :: is_right
    character(len=*), intent(in) :: trace
    type(c_ptr) :: log
    integer :: lines(2)
    log = log_end()
    lines = [occurrences(log, 'ucc-rs ' // c_null_char), occurrences(log, trace // c_null_char)]
    if (.not. is_right) error stop 'FAILED: a wrong result of ' // trace
    if (me == 0 .and. any(lines < 1)) error stop 'FAILED: not served by ucc-rs: ' // trace
    call log_begin()
  end subroutine

end module

subroutine with_the_older_module()
  use mpi
  use served
  implicit none
  integer :: error, total
  call MPI_Allreduce(me + 1, total, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
  call verdict(error == MPI_SUCCESS .and. total == n * (n + 1) / 2, 'Allreduce sum')
end subroutine

program under_mpi
  use, intrinsic :: iso_fortran_env
  use mpi_f08
  use served
  implicit none
  external :: with_the_older_module
  type(c_ptr) :: log

  call MPI_Init()
  call MPI_Comm_rank(MPI_COMM_WORLD, me)
  call MPI_Comm_size(MPI_COMM_WORLD, n)
  call log_begin()
  call datatypes()
  call collectives()
  call with_the_older_module()
  call quadruple_precision()
  log = log_end()
  call MPI_Finalize()

contains

  subroutine datatypes()
    integer(int8) :: i8
    integer(int16) :: i16
    integer(int64) :: i64
    real :: r32
    double precision :: r64(1000)
    complex(real64) :: z
    logical :: flag
    character(len=5) :: word

    call MPI_Allreduce(int(-me, int8), i8, 1, MPI_INTEGER1, MPI_MIN, MPI_COMM_WORLD)
    call verdict(i8 == 1 - n, ' int8,')
    call MPI_Allreduce(int(-me, int16), i16, 1, MPI_INTEGER2, MPI_MIN, MPI_COMM_WORLD)
    call verdict(i16 == 1 - n, ' int16,')
    call MPI_Allreduce(2_int64**40, i64, 1, MPI_INTEGER8, MPI_SUM, MPI_COMM_WORLD)
    call verdict(i64 == n * 2_int64**40, ' int64,')
    call MPI_Allreduce(real(me), r32, 1, MPI_REAL, MPI_MAX, MPI_COMM_WORLD)
    call verdict(nint(r32) == n - 1, ' float32,')
    r64 = 0.5
    call MPI_Allreduce(MPI_IN_PLACE, r64, size(r64), MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD)
    call verdict(all(nint(2 * r64) == n), ' float64,')
    call MPI_Allreduce(cmplx(1, -2, real64), z, 1, MPI_DOUBLE_COMPLEX, MPI_SUM, MPI_COMM_WORLD)
    call verdict(abs(z - n * (1, -2)) < 1e-12, ' float64_complex,')
    call MPI_Allreduce(me == 1, flag, 1, MPI_LOGICAL, MPI_LOR, MPI_COMM_WORLD)
    call verdict(flag, 'Allreduce lor')
    word = merge('hello', '.....', me == 1)
    call MPI_Bcast(word, 5, MPI_CHARACTER, 1, MPI_COMM_WORLD)
    call verdict(word == 'hello', 'Bcast')
  end subroutine

  subroutine collectives()
    integer, asynchronous :: x, each(n), other(n), counts(n), starts(n), packed(n * (n + 1) / 2), own(me + 1)
    type(MPI_Request) :: request
    integer :: i, j

    call MPI_Barrier(MPI_COMM_WORLD)
    call verdict(.true., 'Barrier')
    call MPI_Reduce(me, x, 1, MPI_INTEGER, MPI_MAX, 0, MPI_COMM_WORLD)
    call verdict(me /= 0 .or. x == n - 1, 'Reduce max')
    call MPI_Allgather(me, 1, MPI_INTEGER, each, 1, MPI_INTEGER, MPI_COMM_WORLD)
    call verdict(all(each == [(i, i=0, n - 1)]), 'Allgather')
    call MPI_Alltoall(10 * me + each, 1, MPI_INTEGER, other, 1, MPI_INTEGER, MPI_COMM_WORLD)
    call verdict(all(other == 10 * each + me), 'Alltoall')
    call MPI_Reduce_scatter_block(each, x, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
    call verdict(x == n * me, 'Reduce_scatter')

    ! The binding may free its copies of the counts as soon as the call returns.
    counts = each + 1
    starts = each * counts / 2
    own = me
    call MPI_Iallgatherv(own, me + 1, MPI_INTEGER, packed, counts, starts, MPI_INTEGER, MPI_COMM_WORLD, request)
    call MPI_Wait(request, MPI_STATUS_IGNORE)
    call verdict(all(packed == [((i, j=0, i), i=0, n - 1)]), 'Allgatherv')
    call MPI_Scatterv(-packed, counts, starts, MPI_INTEGER, own, me + 1, MPI_INTEGER, 0, MPI_COMM_WORLD)
    call verdict(all(own == -me), 'Scatterv')
  end subroutine

  ! Open MPI calls this float128, as it does `long double`. So the library must leave it alone.
  subroutine quadruple_precision()
    real(real128) :: quad
    call MPI_Allreduce(1.5_real128, quad, 1, MPI_REAL16, MPI_SUM, MPI_COMM_WORLD)
    if (.not. abs(quad - 1.5 * n) < 1e-30) error stop 'FAILED: a wrong sum of MPI_REAL16'
  end subroutine

end program
