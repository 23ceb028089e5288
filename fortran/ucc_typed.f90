! Generated from generator/typed.in by fortran/generate. Do not edit.

! The reductions, for each type that they take. Generic names let the compiler tell the type:
! gfortran gets the address or the length of some `class(*)` arguments wrong.
!
! And the broadcast, for each rank of array, so that a scalar can have a specific of its own.
module ucc_typed
  use, intrinsic :: iso_c_binding
  use, intrinsic :: iso_fortran_env, only: compiler_version
  use ucc_api
  use ucc_array
  use ucc_comm
  use ucc_moving, only: bcast
  use ucc_reducing
  implicit none
  private
  public :: uccx_allreduce, uccx_reduce, uccx_reduce_scatter, uccx_reduce_scatterv, uccx_bcast

  ! gfortran needs the specific for a scalar, but version 11 cannot compile those for arrays right.
  ! The kind of `root` leaves each compiler the set that suits it.
  logical, parameter :: SPLIT = index(compiler_version(), 'GCC version') == 1 .and. &
                                index(compiler_version(), 'GCC version 11.') /= 1
  integer, parameter :: BY_RANK = merge(c_int, c_int8_t, SPLIT), ANY_RANK = merge(c_int8_t, c_int, SPLIT)

  interface uccx_bcast
    module procedure bcast_any, bcast_0
    module procedure bcast_1
    module procedure bcast_2
    module procedure bcast_3
    module procedure bcast_4
    module procedure bcast_5
    module procedure bcast_6
    module procedure bcast_7
    module procedure bcast_8
    module procedure bcast_9
    module procedure bcast_10
    module procedure bcast_11
    module procedure bcast_12
    module procedure bcast_13
    module procedure bcast_14
    module procedure bcast_15
  end interface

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

  subroutine bcast_any(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(..)
    integer(ANY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_0(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    class(*), intent(inout), target :: buffer
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, scalar(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_1(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_2(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_3(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_4(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_5(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_6(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_7(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_8(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_9(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_10(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_11(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_12(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_13(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_14(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

  subroutine bcast_15(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(:,:,:,:,:,:,:,:,:,:,:,:,:,:,:)
    integer(BY_RANK), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), int(root, c_int), status)
  end subroutine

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
