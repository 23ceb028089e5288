! How a Fortran test fails.
module checking
  use, intrinsic :: iso_c_binding
  use ucc, only: UCC_OK, ucc_status_t
  implicit none
  private
  public :: check, ok

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(len=*), intent(in) :: what
    if (.not. holds) error stop 'FAILED: ' // what
  end subroutine

  subroutine ok(status, what)
    integer(ucc_status_t), intent(in) :: status
    character(len=*), intent(in) :: what
    call check(status == UCC_OK, what)
  end subroutine

end module
