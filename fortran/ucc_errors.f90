! How the thin layer says that a call has failed.
module ucc_errors
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: error_unit
  use ucc_api
  use ucc_inline
  implicit none
  private
  public :: refuse, report, text

contains

  ! Fails a call that is still well, and says why. The library logs its own refusals.
  subroutine refuse(outcome, caller, why)
    integer(ucc_status_t), intent(inout) :: outcome
    character(len=*), intent(in) :: caller, why
    if (outcome /= UCC_OK) return
    outcome = UCC_ERR_INVALID_PARAM
    write (error_unit, '(3a)') caller, ': ', why
    flush (error_unit)
  end subroutine

  ! As with `stat=` in Fortran's own statements, an error that nobody asks about ends the program.
  subroutine report(outcome, caller, status)
    integer(ucc_status_t), intent(in) :: outcome
    character(len=*), intent(in) :: caller
    integer(ucc_status_t), intent(out), optional :: status
    character(len=:), allocatable :: message
    if (present(status)) then
      status = outcome
    else if (outcome /= UCC_OK) then
      message = caller // ': ' // uccx_string(ucc_status_string(outcome))
      error stop message
    end if
  end subroutine

  function text(number)
    integer(c_int64_t), intent(in) :: number
    character(len=:), allocatable :: text
    character(len=20) :: digits
    write (digits, '(i0)') number
    text = trim(digits)
  end function

end module
