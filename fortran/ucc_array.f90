! Where an array of any type and rank lies. It may assume that the array is contiguous.
module ucc_array
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: compiler_version
  implicit none
  private
  public :: array_t, array, scalar, overlap, descriptors_are_standard

  type :: array_t
    logical :: given = .false.
    type(c_ptr) :: address = c_null_ptr
    ! Negative for an assumed-size array.
    integer(c_int64_t) :: count = 0
    integer(c_int64_t) :: element_bytes = 0
    ! Whether it is known that its elements are longer than `element_bytes`.
    logical :: polymorphic = .false.
  end type

  ! The members that the standard puts first in every compiler's CFI_cdesc_t, and then gfortran's.
  type, bind(C) :: descriptor_head_t
    type(c_ptr) :: base_addr
    integer(c_size_t) :: elem_len
    integer(c_int) :: version
    integer(c_int8_t) :: rank, attribute
    integer(c_int16_t) :: type
    ! Of the first dimension. `sm` is the distance between elements.
    integer(c_intptr_t) :: lower_bound, extent, sm
  end type

  integer, parameter :: GFORTRAN_STRUCT = 6, GFORTRAN_UNLIMITED = 7
  integer, parameter :: WIDE = max(kind('a'), selected_char_kind('ISO_10646'))

  interface
    ! No intrinsic gives the length of a `type(*)` element. But C receives an assumed-rank argument
    ! as its descriptor, so this copies from the descriptor, and the module needs no C source.
    function copy_descriptor(head, x, bytes) bind(C, name='memmove')
      import
      type(descriptor_head_t), intent(out) :: head
      type(*), intent(in) :: x(..)
      integer(c_size_t), value :: bytes
      type(c_ptr) :: copy_descriptor
    end function
  end interface

contains

  ! The address lasts as long as the caller's own `target` argument.
  type(array_t) function array(x)
    type(*), intent(in), optional, target :: x(..)
    type(descriptor_head_t) :: head
    type(c_ptr) :: ignored
    if (.not. present(x)) return
    ignored = copy_descriptor(head, x, c_sizeof(head%base_addr) + c_sizeof(head%elem_len))
    array = array_t(.true., head%base_addr, size(x, kind=c_int64_t), head%elem_len)

    ! gfortran gives the length of the declared type. Version 12 at least gives the true distance,
    ! where later ones may leave that undefined.
    if (rank(x) == 0 .or. index(compiler_version(), 'GCC version 12.') /= 1) return
    ignored = copy_descriptor(head, x, c_sizeof(head))
    array%polymorphic = head%sm /= head%elem_len .and. any(head%type == [GFORTRAN_STRUCT, GFORTRAN_UNLIMITED])
  end function

  ! As `array`, with the true length of a polymorphic object or a substring, which gfortran tells
  ! only to a polymorphic argument.
  type(array_t) function scalar(x)
    class(*), intent(in), target :: x
    scalar = array(x)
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

  ! An older compiler accepts this module, but passes C a descriptor of its own.
  logical function descriptors_are_standard()
    character(kind=c_char, len=3), target :: sample(2)
    type(array_t) :: seen
    sample = 'abc'
    seen = array(sample)
    descriptors_are_standard = seen%element_bytes == 3
  end function

  logical function overlap(a, b)
    type(array_t), intent(in) :: a, b
    integer(c_intptr_t) :: starts(2)
    starts = [transfer(a%address, 0_c_intptr_t), transfer(b%address, 0_c_intptr_t)]
    overlap = maxval(starts) < minval(starts + [a%count * a%element_bytes, b%count * b%element_bytes])
  end function

end module
