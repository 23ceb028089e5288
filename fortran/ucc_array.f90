! Where an array of any type and rank lies, and how a section with gaps is copied.
module ucc_array
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: compiler_version
  implicit none
  private
  public :: array_t, array, contiguous_array, shaped_array, scalar, copy_section, overlap, descriptors_are_standard
  public :: GFORTRAN, GFORTRAN_11, POLYMORPHIC, UNREADABLE, DERIVED_SCALAR

  logical, parameter :: GFORTRAN = index(compiler_version(), 'GCC version') == 1
  logical, parameter :: GFORTRAN_11 = index(compiler_version(), 'GCC version 11.') == 1
  logical, parameter :: GFORTRAN_12 = index(compiler_version(), 'GCC version 12.') == 1
  integer, parameter :: MAX_RANK = 15
  integer, parameter :: WIDE = max(kind('a'), selected_char_kind('ISO_10646'))

  ! Why a description may be wrong. From version 12, gfortran describes a polymorphic scalar exactly
  ! as one of its declared type.
  integer, parameter :: NO_DOUBT = 0, POLYMORPHIC = 1, UNREADABLE = 2, DERIVED_SCALAR = 3

  type :: array_t
    logical :: given = .false.
    type(c_ptr) :: address = c_null_ptr
    ! Negative for an assumed-size array.
    integer(c_int64_t) :: count = 0
    integer(c_int64_t) :: element_bytes = 0
    ! Known on gfortran, and of an array that has gaps.
    integer :: rank = 0
    integer :: doubt = NO_DOUBT
    logical :: has_gaps = .false.
    ! Of an array that has gaps. Strides are in bytes.
    integer(c_intptr_t) :: extents(MAX_RANK) = 1, strides(MAX_RANK) = 0
  end type

  ! CFI_cdesc_t. The standard fixes the first three members, and the rest is as flang has it.
  type, bind(C) :: c_dimension_t
    integer(c_intptr_t) :: lower_bound, extent, sm
  end type
  type, bind(C) :: c_descriptor_t
    type(c_ptr) :: base_addr
    integer(c_size_t) :: elem_len
    integer(c_int) :: version
    integer(c_int8_t) :: rank, type, attribute, extra
    type(c_dimension_t) :: dim(MAX_RANK)
  end type

  ! What gfortran passes between Fortran procedures. `elem_len` is that of the declared type, and
  ! only `span`, the unit of the strides, tells of the dynamic type.
  type, bind(C) :: gfortran_dimension_t
    integer(c_intptr_t) :: stride, lower_bound, upper_bound
  end type
  type, bind(C) :: gfortran_descriptor_t
    type(c_ptr) :: base_addr
    integer(c_intptr_t) :: offset, elem_len
    integer(c_int) :: version
    integer(c_int8_t) :: rank, type
    integer(c_int16_t) :: attribute
    integer(c_intptr_t) :: span
    type(gfortran_dimension_t) :: dim(MAX_RANK)
  end type
  integer, parameter :: BT_INTRINSIC(*) = [1, 2, 3, 4, 6], BT_DERIVED = 5, BT_VOID = 10, BT_ASSUMED = 11

  interface
    ! No intrinsic gives the length of a `type(*)` element. But C receives an assumed-rank argument
    ! as its descriptor, so this copies from the descriptor, and the module needs no C source.
    function copy_descriptor(copy, x, bytes) bind(C, name='memmove')
      import
      type(c_descriptor_t), intent(out) :: copy
      type(*), intent(in) :: x(..)
      integer(c_size_t), value :: bytes
      type(c_ptr) :: copy_descriptor
    end function
  end interface

  abstract interface
    ! The same function. Without bind(C), gfortran passes its own descriptor.
    function copy_gfortran_descriptor(copy, x, bytes)
      import
      type(gfortran_descriptor_t), intent(out) :: copy
      type(*), intent(in) :: x(..)
      integer(c_size_t), value :: bytes
      type(c_ptr) :: copy_gfortran_descriptor
    end function
  end interface

contains

  ! The address lasts as long as the caller's own `target` argument.
  type(array_t) function array(x)
    type(*), intent(in), optional, target :: x(..)
    if (.not. present(x)) return
    if (GFORTRAN) then
      array = from_gfortran(x, span_is_set=GFORTRAN_12)
    else
      array = from_c(x)
    end if
  end function

  ! Of a `contiguous` argument. gfortran 13 and later may pack it, and keep the old strides.
  type(array_t) function contiguous_array(x)
    type(*), intent(in), optional, target :: x(..)
    contiguous_array = array(x)
    contiguous_array%has_gaps = .false.
  end function

  ! Of an assumed-shape argument, on gfortran.
  type(array_t) function shaped_array(x)
    type(*), intent(in), target :: x(..)
    shaped_array = from_gfortran(x, span_is_set=.false.)
  end function

  type(array_t) function from_c(x) result(a)
    type(*), intent(in), target :: x(..)
    type(c_descriptor_t) :: d
    type(c_ptr) :: ignored

    ignored = copy_descriptor(d, x, c_sizeof(d%base_addr) + c_sizeof(d%elem_len))
    a = array_t(.true., d%base_addr, size(x, kind=c_int64_t), d%elem_len)
    if (a%count <= 1 .or. is_contiguous(x)) return
    ! flang 19's `rank` is wrong for an assumed type.
    ignored = copy_descriptor(d, x, c_sizeof(d) - c_sizeof(d%dim))
    a%rank = min(max(int(d%rank), 1), MAX_RANK)
    ignored = copy_descriptor(d, x, c_sizeof(d) - (MAX_RANK - a%rank) * c_sizeof(d%dim(1)))
    call set_layout(a, d%dim(:a%rank)%extent, d%dim(:a%rank)%sm)
    if (product(a%extents) /= a%count) a%doubt = UNREADABLE
  end function

  ! An array that is allocated by assigning it the result of an intrinsic such as `pack` has an
  ! undefined `span`. Only version 12 repairs that, and only for an assumed-rank argument.
  type(array_t) function from_gfortran(x, span_is_set) result(a)
    type(*), intent(in), target :: x(..)
    logical, intent(in) :: span_is_set
    procedure(copy_gfortran_descriptor), pointer :: copy
    type(gfortran_descriptor_t) :: d
    type(c_ptr) :: ignored
    integer(c_intptr_t) :: unit
    logical :: spread_out

    call c_f_procpointer(c_funloc(copy_descriptor), copy)
    ignored = copy(d, x, c_sizeof(d) - (MAX_RANK - rank(x)) * c_sizeof(d%dim(1)))
    a = array_t(.true., d%base_addr, size(x, kind=c_int64_t), d%elem_len, rank(x))
    if (a%rank == 0) then
      ! These mean `class(*)`, in version 11 any class, or a C pointer, whose address would be wrong.
      if (d%type == BT_VOID .or. d%type == BT_ASSUMED) a%doubt = POLYMORPHIC
      if (d%type == BT_DERIVED .and. .not. GFORTRAN_11) a%doubt = DERIVED_SCALAR
      return
    end if

    unit = d%elem_len
    spread_out = d%span > d%elem_len .and. d%span <= huge(0_c_int32_t)
    if (any(d%type == BT_INTRINSIC)) then
      if (spread_out .and. span_is_set) unit = d%span
    else if (d%type == BT_DERIVED) then
      if (spread_out) a%doubt = POLYMORPHIC
    else if (d%span /= d%elem_len) then
      a%doubt = POLYMORPHIC
    end if
    associate (dim => d%dim(:a%rank))
      if (a%count > 1) call set_layout(a, dim%upper_bound - dim%lower_bound + 1, dim%stride * unit)
    end associate
  end function

  subroutine set_layout(a, extents, strides)
    type(array_t), intent(inout) :: a
    integer(c_intptr_t), intent(in) :: extents(:), strides(:)
    integer :: i
    a%extents(:a%rank) = extents
    a%strides(:a%rank) = strides
    do i = 1, a%rank
      if (extents(i) > 1 .and. strides(i) /= a%element_bytes * product(extents(:i - 1))) a%has_gaps = .true.
    end do
    if (a%element_bytes == 0) a%has_gaps = .false.
  end subroutine

  ! As `array`, with the true length of a polymorphic object or a substring, which gfortran tells
  ! only to a polymorphic argument.
  type(array_t) function scalar(x)
    class(*), intent(in), target :: x
    scalar = array(x)
    scalar%doubt = NO_DOUBT
    scalar%element_bytes = storage_size(x, c_int64_t) / 8
    select type (x)
    type is (character(len=*))
      scalar%element_bytes = len(x, c_int64_t)
    end select
    select type (x)
    type is (character(len=*, kind=WIDE))
      scalar%element_bytes = len(x, c_int64_t) * storage_size(WIDE_'a') / 8
    end select
  end function

  ! Copies the elements of a section with gaps to `bytes`, in array element order, or back.
  subroutine copy_section(section, bytes, back)
    type(array_t), intent(in) :: section
    integer(c_int8_t), intent(inout), contiguous :: bytes(:)
    logical, intent(in) :: back
    integer(c_int8_t), pointer, contiguous :: memory(:)
    integer(c_intptr_t) :: reach(MAX_RANK), before, done

    ! A negative stride puts elements before the first.
    reach = (section%extents - 1) * section%strides
    before = -sum(reach, mask=reach < 0)
    call c_f_pointer(transfer(transfer(section%address, before) - before, c_null_ptr), memory, &
                     [sum(abs(reach)) + section%element_bytes])
    done = 0
    call copy(section%rank, before)

  contains

    recursive subroutine copy(dimension, offset)
      integer, intent(in) :: dimension
      integer(c_intptr_t), intent(in) :: offset
      integer(c_intptr_t) :: i, run, runs, at

      run = section%element_bytes
      runs = section%extents(dimension)
      if (dimension == 1 .and. section%strides(1) == run) then
        run = run * runs
        runs = 1
      end if
      do i = 0, runs - 1
        at = offset + i * section%strides(dimension)
        if (dimension > 1) then
          call copy(dimension - 1, at)
          cycle
        end if
        if (back) then
          memory(at + 1:at + run) = bytes(done + 1:done + run)
        else
          bytes(done + 1:done + run) = memory(at + 1:at + run)
        end if
        done = done + run
      end do
    end subroutine

  end subroutine

  ! An older compiler accepts this module, but passes C a descriptor of its own.
  logical function descriptors_are_standard()
    character(kind=c_char, len=3), target :: sample(2)
    type(array_t) :: seen
    sample = 'abc'
    seen = from_c(sample)
    descriptors_are_standard = seen%element_bytes == 3
  end function

  ! Of two arrays without gaps.
  logical function overlap(a, b)
    type(array_t), intent(in) :: a, b
    integer(c_intptr_t) :: starts(2)
    starts = [transfer(a%address, 0_c_intptr_t), transfer(b%address, 0_c_intptr_t)]
    overlap = maxval(starts) < minval(starts + [a%count * a%element_bytes, b%count * b%element_bytes])
  end function

end module
