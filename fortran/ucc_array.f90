! Where an array of any type and rank lies. It may assume that the array is contiguous.
module ucc_array
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: array_t, array, overlap, descriptors_are_standard

  type :: array_t
    logical :: given = .false.
    type(c_ptr) :: address = c_null_ptr
    ! Negative for an assumed-size array.
    integer(c_int64_t) :: count = 0
    integer(c_int64_t) :: element_bytes = 0
  end type

  ! The members that the standard puts first in every compiler's CFI_cdesc_t.
  type, bind(C) :: descriptor_head_t
    type(c_ptr) :: base_addr
    integer(c_size_t) :: elem_len
  end type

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
    ignored = copy_descriptor(head, x, c_sizeof(head))
    array = array_t(.true., head%base_addr, size(x, kind=c_int64_t), head%elem_len)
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
