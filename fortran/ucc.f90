! All of UCC for Fortran: the C API under its own names, and a thin layer over native arrays.
! Programs use this module only. The others are its parts, and may change.
module ucc
  use ucc_api
  use ucc_comm, only: uccx_comm_t, uccx_comm_create, uccx_comm_destroy, uccx_rank, uccx_size
  use ucc_inline
  use ucc_moving
  use ucc_packing
  use ucc_pipeline
  use ucc_typed
  implicit none
  private :: bcast
end module
