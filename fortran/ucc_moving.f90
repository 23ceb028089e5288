! The collectives of the thin layer that do not reduce, for arrays of any type and rank.
!
! The arrays are `contiguous`, so the compiler copies a section with gaps in and out. That is sound
! because every call has ended by the time it returns.
module ucc_moving
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_array
  use ucc_call
  use ucc_comm
  implicit none
  private
  public :: uccx_barrier, uccx_fanin, uccx_fanout, bcast, uccx_bcast_any, uccx_allgather, uccx_allgatherv
  public :: uccx_gather, uccx_gatherv, uccx_scatter, uccx_scatterv, uccx_alltoall, uccx_alltoallv

contains

  subroutine uccx_barrier(comm, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_barrier', UCC_COLL_TYPE_BARRIER, comm)
    call c%finish(status)
  end subroutine

  subroutine uccx_fanin(comm, root, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_fanin', UCC_COLL_TYPE_FANIN, comm, root)
    call c%finish(status)
  end subroutine

  subroutine uccx_fanout(comm, root, status)
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_fanout', UCC_COLL_TYPE_FANOUT, comm, root)
    call c%finish(status)
  end subroutine

  ! What the generic uccx_bcast does.
  subroutine bcast(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(array_t), intent(in) :: buffer
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_bcast', UCC_COLL_TYPE_BCAST, comm, root)
    call c%set_whole(SRC, buffer)
    call c%finish(status)
  end subroutine

  subroutine uccx_bcast_any(comm, buffer, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(inout), contiguous, target :: buffer(..)
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    call bcast(comm, array(buffer), root, status)
  end subroutine

  subroutine uccx_allgather(comm, send, recv, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), contiguous, target :: recv(..)
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_allgather', UCC_COLL_TYPE_ALLGATHER, comm)
    call c%set_equal_blocks(DST, array(recv))
    call c%set_own_block(SRC, array(send))
    call c%finish(status)
  end subroutine

  subroutine uccx_allgatherv(comm, send, recv, counts, displs, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in) :: counts(:)
    integer(c_int), intent(in), optional :: displs(:)
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_allgatherv', UCC_COLL_TYPE_ALLGATHERV, comm)
    call c%set_blocks(DST, array(recv), counts, displs)
    call c%set_own_block(SRC, array(send), counts)
    call c%finish(status)
  end subroutine

  subroutine uccx_gather(comm, send, recv, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), optional, contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_gather', UCC_COLL_TYPE_GATHER, comm, root)
    if (c%is_root()) then
      call c%set_equal_blocks(DST, array(recv))
      call c%set_own_block(SRC, array(send))
    else
      call c%set_whole(SRC, array(send))
    end if
    call c%finish(status)
  end subroutine

  subroutine uccx_gatherv(comm, send, recv, counts, displs, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), optional, contiguous, target :: recv(..)
    integer(c_int), intent(in), optional :: counts(:), displs(:)
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_gatherv', UCC_COLL_TYPE_GATHERV, comm, root)
    if (c%is_root()) then
      call c%set_blocks(DST, array(recv), counts, displs)
      call c%set_own_block(SRC, array(send), counts)
    else
      call c%set_whole(SRC, array(send))
    end if
    call c%finish(status)
  end subroutine

  subroutine uccx_scatter(comm, send, recv, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), optional, contiguous, target :: recv(..)
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_scatter', UCC_COLL_TYPE_SCATTER, comm, root)
    if (c%is_root()) then
      call c%set_equal_blocks(SRC, array(send))
      call c%set_own_block(DST, array(recv))
    else
      call c%set_whole(DST, array(recv))
    end if
    call c%finish(status)
  end subroutine

  subroutine uccx_scatterv(comm, send, recv, counts, displs, root, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), optional, contiguous, target :: recv(..)
    integer(c_int), intent(in), optional :: counts(:), displs(:)
    integer(c_int), intent(in) :: root
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_scatterv', UCC_COLL_TYPE_SCATTERV, comm, root)
    if (c%is_root()) then
      call c%set_blocks(SRC, array(send), counts, displs)
      call c%set_own_block(DST, array(recv), counts)
    else
      call c%set_whole(DST, array(recv))
    end if
    call c%finish(status)
  end subroutine

  subroutine uccx_alltoall(comm, send, recv, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), contiguous, target :: recv(..)
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_alltoall', UCC_COLL_TYPE_ALLTOALL, comm)
    call c%set_equal_blocks(DST, array(recv))
    if (present(send)) then
      call c%set_equal_blocks(SRC, array(send))
      call c%expect_count(DST, size(send, kind=c_int64_t))
    else
      call c%set_in_place()
    end if
    call c%finish(status)
  end subroutine

  subroutine uccx_alltoallv(comm, send, send_counts, send_displs, recv, recv_counts, recv_displs, status)
    class(uccx_comm_t), intent(in) :: comm
    type(*), intent(in), optional, contiguous, target :: send(..)
    type(*), intent(inout), contiguous, target :: recv(..)
    integer(c_int), intent(in), optional :: send_counts(:), send_displs(:), recv_displs(:)
    integer(c_int), intent(in) :: recv_counts(:)
    integer(ucc_status_t), intent(out), optional :: status
    type(call_t), target :: c

    c = start('uccx_alltoallv', UCC_COLL_TYPE_ALLTOALLV, comm)
    call c%set_blocks(DST, array(recv), recv_counts, recv_displs)
    if (present(send)) then
      call c%set_blocks(SRC, array(send), send_counts, send_displs)
    else
      call c%set_in_place()
    end if
    call c%finish(status)
  end subroutine

end module
