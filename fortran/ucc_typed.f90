! Generated from generator/typed.in by fortran/generate. Do not edit.

! The reductions, for each type that they take. Generic names let the compiler tell the type:
! gfortran gets the address or the length of some `class(*)` arguments wrong.
module ucc_typed
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_array
  use ucc_comm
  use ucc_reducing
  implicit none
  private
  public :: uccx_allreduce, uccx_reduce, uccx_reduce_scatter, uccx_reduce_scatterv

  interface uccx_allreduce
    module procedure allreduce_int8
    module procedure allreduce_int16
    module procedure allreduce_int32
    module procedure allreduce_int64
    module procedure allreduce_real32
    module procedure allreduce_real64
    module procedure allreduce_complex32
    module procedure allreduce_complex64
    module procedure allreduce_logical
  end interface

  interface uccx_reduce
    module procedure reduce_int8
    module procedure reduce_int16
    module procedure reduce_int32
    module procedure reduce_int64
    module procedure reduce_real32
    module procedure reduce_real64
    module procedure reduce_complex32
    module procedure reduce_complex64
    module procedure reduce_logical
  end interface

  interface uccx_reduce_scatter
    module procedure reduce_scatter_int8
    module procedure reduce_scatter_int16
    module procedure reduce_scatter_int32
    module procedure reduce_scatter_int64
    module procedure reduce_scatter_real32
    module procedure reduce_scatter_real64
    module procedure reduce_scatter_complex32
    module procedure reduce_scatter_complex64
    module procedure reduce_scatter_logical
  end interface

  interface uccx_reduce_scatterv
    module procedure reduce_scatterv_int8
    module procedure reduce_scatterv_int16
    module procedure reduce_scatterv_int32
    module procedure reduce_scatterv_int64
    module procedure reduce_scatterv_real32
    module procedure reduce_scatterv_real64
    module procedure reduce_scatterv_complex32
    module procedure reduce_scatterv_complex64
    module procedure reduce_scatterv_logical
  end interface

contains

  subroutine allreduce_int8(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int8_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int8_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_INT8, op, status)
  end subroutine

  subroutine reduce_int8(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int8_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int8_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_INT8, op, root, status)
  end subroutine

  subroutine reduce_scatter_int8(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int8_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int8_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_INT8, op, status)
  end subroutine

  subroutine reduce_scatterv_int8(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int8_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int8_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_INT8, counts, op, status)
  end subroutine

  subroutine allreduce_int16(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int16_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int16_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_INT16, op, status)
  end subroutine

  subroutine reduce_int16(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int16_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int16_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_INT16, op, root, status)
  end subroutine

  subroutine reduce_scatter_int16(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int16_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int16_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_INT16, op, status)
  end subroutine

  subroutine reduce_scatterv_int16(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int16_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int16_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_INT16, counts, op, status)
  end subroutine

  subroutine allreduce_int32(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int32_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int32_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_INT32, op, status)
  end subroutine

  subroutine reduce_int32(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int32_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int32_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_INT32, op, root, status)
  end subroutine

  subroutine reduce_scatter_int32(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int32_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int32_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_INT32, op, status)
  end subroutine

  subroutine reduce_scatterv_int32(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int32_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int32_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_INT32, counts, op, status)
  end subroutine

  subroutine allreduce_int64(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int64_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int64_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_INT64, op, status)
  end subroutine

  subroutine reduce_int64(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int64_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int64_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_INT64, op, root, status)
  end subroutine

  subroutine reduce_scatter_int64(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int64_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int64_t), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_INT64, op, status)
  end subroutine

  subroutine reduce_scatterv_int64(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int64_t), intent(in), optional, contiguous, target :: send(..)
    integer(c_int64_t), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_INT64, counts, op, status)
  end subroutine

  subroutine allreduce_real32(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_float), intent(in), optional, contiguous, target :: send(..)
    real(c_float), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_FLOAT32, op, status)
  end subroutine

  subroutine reduce_real32(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_float), intent(in), optional, contiguous, target :: send(..)
    real(c_float), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_FLOAT32, op, root, status)
  end subroutine

  subroutine reduce_scatter_real32(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_float), intent(in), optional, contiguous, target :: send(..)
    real(c_float), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_FLOAT32, op, status)
  end subroutine

  subroutine reduce_scatterv_real32(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_float), intent(in), optional, contiguous, target :: send(..)
    real(c_float), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_FLOAT32, counts, op, status)
  end subroutine

  subroutine allreduce_real64(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_double), intent(in), optional, contiguous, target :: send(..)
    real(c_double), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_FLOAT64, op, status)
  end subroutine

  subroutine reduce_real64(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_double), intent(in), optional, contiguous, target :: send(..)
    real(c_double), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_FLOAT64, op, root, status)
  end subroutine

  subroutine reduce_scatter_real64(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_double), intent(in), optional, contiguous, target :: send(..)
    real(c_double), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_FLOAT64, op, status)
  end subroutine

  subroutine reduce_scatterv_real64(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    real(c_double), intent(in), optional, contiguous, target :: send(..)
    real(c_double), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_FLOAT64, counts, op, status)
  end subroutine

  subroutine allreduce_complex32(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_float_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_float_complex), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_FLOAT32_COMPLEX, op, status)
  end subroutine

  subroutine reduce_complex32(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_float_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_float_complex), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_FLOAT32_COMPLEX, op, root, status)
  end subroutine

  subroutine reduce_scatter_complex32(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_float_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_float_complex), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_FLOAT32_COMPLEX, op, status)
  end subroutine

  subroutine reduce_scatterv_complex32(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_float_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_float_complex), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_FLOAT32_COMPLEX, counts, op, status)
  end subroutine

  subroutine allreduce_complex64(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_double_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_double_complex), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), UCC_DT_FLOAT64_COMPLEX, op, status)
  end subroutine

  subroutine reduce_complex64(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_double_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_double_complex), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), UCC_DT_FLOAT64_COMPLEX, op, root, status)
  end subroutine

  subroutine reduce_scatter_complex64(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_double_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_double_complex), intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), UCC_DT_FLOAT64_COMPLEX, op, status)
  end subroutine

  subroutine reduce_scatterv_complex64(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    complex(c_double_complex), intent(in), optional, contiguous, target :: send(..)
    complex(c_double_complex), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), UCC_DT_FLOAT64_COMPLEX, counts, op, status)
  end subroutine

  subroutine allreduce_logical(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    logical, intent(in), optional, contiguous, target :: send(..)
    logical, intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call allreduce(comm, array(send), array(recv), DT_LOGICAL, op, status)
  end subroutine

  subroutine reduce_logical(comm, send, recv, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    logical, intent(in), optional, contiguous, target :: send(..)
    logical, intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce(comm, array(send), array(recv), DT_LOGICAL, op, root, status)
  end subroutine

  subroutine reduce_scatter_logical(comm, send, recv, op, status)
    class(uccx_comm_t), intent(in) :: comm
    logical, intent(in), optional, contiguous, target :: send(..)
    logical, intent(inout), contiguous, target :: recv(..)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatter(comm, array(send), array(recv), DT_LOGICAL, op, status)
  end subroutine

  subroutine reduce_scatterv_logical(comm, send, recv, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    logical, intent(in), optional, contiguous, target :: send(..)
    logical, intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    call reduce_scatterv(comm, array(send), array(recv), DT_LOGICAL, counts, op, status)
  end subroutine

end module
