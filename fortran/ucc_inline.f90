! What the C headers define as macros or inline functions, and a way to read their strings.
module ucc_inline
  use, intrinsic :: iso_c_binding
  use ucc_api
  implicit none
  private
  public :: ucc_init, ucc_collective_test, UCC_BIT, UCC_MASK, UCC_PREDEFINED_DT, UCC_VERSION
  public :: uccx_string

  interface
    pure function strlen(text) bind(C)
      import
      type(c_ptr), value :: text
      integer(c_size_t) :: strlen
    end function
  end interface

contains

  integer(ucc_status_t) function ucc_init(params, config, lib_p)
    type(ucc_lib_params_t), intent(in) :: params
    type(c_ptr), intent(in) :: config
    type(c_ptr), intent(inout) :: lib_p
    ucc_init = ucc_init_version(UCC_API_MAJOR, UCC_API_MINOR, params, config, lib_p)
  end function

  ! Fortran has no acquiring load for plain memory. A volatile one is as good on x86-64, and
  ! anywhere if the thread that asks is the one that calls ucc_context_progress.
  integer(ucc_status_t) function ucc_collective_test(request)
    type(c_ptr), intent(in) :: request
    type(ucc_coll_req_t), pointer, volatile :: public_part
    call c_f_pointer(request, public_part)
    ucc_collective_test = public_part%status
  end function

  elemental integer(c_int64_t) function UCC_BIT(n)
    integer(c_int), intent(in) :: n
    UCC_BIT = shiftl(1_c_int64_t, n)
  end function

  elemental integer(c_int64_t) function UCC_MASK(n)
    integer(c_int), intent(in) :: n
    UCC_MASK = maskr(n, c_int64_t)
  end function

  elemental integer(ucc_datatype_t) function UCC_PREDEFINED_DT(index)
    integer(c_int), intent(in) :: index
    UCC_PREDEFINED_DT = ior(UCC_DATATYPE_PREDEFINED, shiftl(int(index, ucc_datatype_t), UCC_DATATYPE_SHIFT))
  end function

  elemental integer(c_int) function UCC_VERSION(major, minor)
    integer(c_int), intent(in) :: major, minor
    UCC_VERSION = ior(shiftl(major, UCC_VERSION_MAJOR_SHIFT), shiftl(minor, UCC_VERSION_MINOR_SHIFT))
  end function

  ! A copy of a C string, such as ucc_status_string gives. NULL is the empty string.
  function uccx_string(text) result(copy)
    type(c_ptr), intent(in) :: text
    character(len=:), allocatable :: copy
    character(kind=c_char), pointer :: letters(:)
    copy = ''
    if (.not. c_associated(text)) return
    call c_f_pointer(text, letters, [strlen(text)])
    copy = transfer(letters, repeat(' ', size(letters)))
  end function

end module
