! The reductions of the thin layer, once ucc_typed has told the type of their arrays.
! Without `send`, the input is in `recv`.
module ucc_reducing
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_array
  use ucc_call
  use ucc_comm
  implicit none
  private
  public :: allreduce, reduce, reduce_scatter, reduce_scatterv, DT_LOGICAL

  ! Fortran has no unsigned integers, so this can only mean `logical`.
  integer(ucc_datatype_t), parameter :: DT_LOGICAL = merge(UCC_DT_UINT64, UCC_DT_UINT32, storage_size(.true.) == 64)

contains

  subroutine set_reduction(c, datatype, op)
    type(call_t), intent(inout) :: c
    integer(ucc_datatype_t), intent(in) :: datatype
    integer(ucc_reduction_op_t), intent(in) :: op
    c%reduces = .true.
    c%datatype = datatype
    c%args%op = op
    if (datatype == DT_LOGICAL .and. all(op /= [UCC_OP_LAND, UCC_OP_LOR, UCC_OP_LXOR])) &
      call c%refuse('a logical is reduced with UCC_OP_LAND, UCC_OP_LOR or UCC_OP_LXOR')
  end subroutine

  ! The two sides on a rank that gets the whole result.
  subroutine set_vectors(c, send, recv)
    type(call_t), intent(inout) :: c
    type(array_t), intent(in) :: send, recv
    call c%set_whole(DST, recv)
    if (send%given) then
      call c%set_whole(SRC, send)
      call c%expect_count(DST, send%count)
    else
      call c%set_in_place()
    end if
  end subroutine

  subroutine allreduce(comm, send, recv, datatype, op, status)
    class(uccx_comm_t), intent(in) :: comm
    type(array_t), intent(in) :: send, recv
    integer(ucc_datatype_t), intent(in) :: datatype
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_allreduce', UCC_COLL_TYPE_ALLREDUCE, comm)
    call set_reduction(c, datatype, op)
    call set_vectors(c, send, recv)
    call c%finish(status)
  end subroutine

  subroutine reduce(comm, send, recv, datatype, op, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(array_t), intent(in) :: send, recv
    integer(ucc_datatype_t), intent(in) :: datatype
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_reduce', UCC_COLL_TYPE_REDUCE, comm, root)
    call set_reduction(c, datatype, op)
    if (c%is_root()) then
      call set_vectors(c, send, recv)
    else
      call c%set_whole(SRC, merge(send, recv, send%given))
    end if
    call c%finish(status)
  end subroutine

  subroutine reduce_scatter(comm, send, recv, datatype, op, status)
    class(uccx_comm_t), intent(in) :: comm
    type(array_t), intent(in) :: send, recv
    integer(ucc_datatype_t), intent(in) :: datatype
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_reduce_scatter', UCC_COLL_TYPE_REDUCE_SCATTER, comm)
    call set_reduction(c, datatype, op)
    if (send%given) then
      call c%set_equal_blocks(SRC, send)
      call c%set_own_block(DST, recv)
    else
      call c%set_equal_blocks(DST, recv)
      call c%set_in_place()
    end if
    call c%finish(status)
  end subroutine

  subroutine reduce_scatterv(comm, send, recv, datatype, counts, op, status)
    class(uccx_comm_t), intent(in) :: comm
    type(array_t), intent(in) :: send, recv
    integer(ucc_datatype_t), intent(in) :: datatype
    integer(c_int), intent(in) :: counts(:)
    integer(ucc_reduction_op_t), intent(in) :: op
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c
    integer(ucc_count_t), target :: wide_counts(size(counts))

    c = start('uccx_reduce_scatterv', UCC_COLL_TYPE_REDUCE_SCATTERV, comm)
    call set_reduction(c, datatype, op)
    if (size(counts) /= c%ranks .or. any(counts < 0)) call c%refuse('it needs a count for each rank, and none negative')
    wide_counts = counts
    call c%set_whole(DST, recv)
    if (send%given) then
      call c%set_whole(SRC, send)
      call c%expect_count(SRC, sum(wide_counts))
      call c%expect_count(DST, c%count_of(SRC, counts))
    else
      call c%expect_count(DST, sum(wide_counts))
      call c%set_in_place()
    end if
    ! Here the counts divide the input, and yet the API wants them with the output.
    if (c%outcome == UCC_OK) &
      c%args%dst = ucc_coll_buffer_info_v_t(recv%address, c_loc(wide_counts), c_null_ptr, datatype, UCC_MEMORY_TYPE_UNKNOWN)
    call c%finish(status)
  end subroutine

end module
