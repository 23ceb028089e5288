! One blocking collective of the thin layer: its arguments are checked against the arrays as they
! are filled in. After the first refusal the other steps do nothing, and `finish` reports it.
module ucc_call
  use, intrinsic :: iso_c_binding
  use ucc_api
  use ucc_array
  use ucc_comm
  use ucc_errors
  use ucc_inline
  implicit none
  private
  public :: call_t, start, SRC, DST

  integer, parameter :: SRC = 1, DST = 2
  character(len=4), parameter :: SIDE_NAME(2) = ['send', 'recv']

  ! One side's blocks, in units of the call's datatype.
  type :: blocks_t
    integer(ucc_count_t), allocatable :: counts(:), displacements(:)
  end type

  ! Its arguments point into it, so it must be a `target`, and is not copied once they do.
  type :: call_t
    character(len=24) :: name
    type(uccx_comm_t) :: comm
    integer(c_int) :: rank, ranks
    integer(ucc_status_t) :: outcome
    type(ucc_coll_args_t) :: args
    ! Unless it reduces, a call moves bytes.
    logical :: reduces = .false.
    integer(ucc_datatype_t) :: datatype = UCC_DT_UINT8
    type(array_t) :: arrays(2)
    type(blocks_t) :: blocks(2)
  contains
    procedure :: is_root, set_in_place, set_whole, set_equal_blocks, set_blocks, set_own_block
    procedure :: expect_count, count_of, finish
    procedure :: refuse => refuse_call
    procedure, private :: take, units
  end type

contains

  type(call_t) function start(name, coll_type, comm, root) result(c)
    character(len=*), intent(in) :: name
    integer(ucc_coll_type_t), intent(in) :: coll_type
    class(uccx_comm_t), intent(in) :: comm
    integer(c_int), intent(in), optional :: root

    c%name = name
    c%comm = uccx_comm_t(context=comm%context, team=comm%team)
    c%outcome = place(comm, c%rank, c%ranks)
    if (.not. c_associated(comm%context)) call c%refuse('comm has no context')
    if (.not. descriptors_are_standard()) call c%refuse("this compiler lacks Fortran 2018's C descriptors")
    c%args%mask = UCC_COLL_ARGS_FIELD_FLAGS
    c%args%coll_type = coll_type
    c%args%flags = iany([UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY, UCC_COLL_ARGS_FLAG_COUNT_64BIT, &
                         UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT])
    if (.not. present(root)) return
    c%args%root = root
    if (root < 0 .or. root >= c%ranks) &
      call c%refuse('root ' // text(c%args%root) // ' is not from 0 to ' // text(c%ranks - 1_c_int64_t))
  end function

  subroutine refuse_call(c, why)
    class(call_t), intent(inout) :: c
    character(len=*), intent(in) :: why
    call refuse(c%outcome, trim(c%name) // ' on rank ' // text(int(c%rank, c_int64_t)), why)
  end subroutine

  logical function is_root(c)
    class(call_t), intent(in) :: c
    is_root = c%args%root == c%rank
  end function

  subroutine set_in_place(c)
    class(call_t), intent(inout) :: c
    c%args%flags = ior(c%args%flags, UCC_COLL_ARGS_FLAG_IN_PLACE)
  end subroutine

  ! How many of the call's datatype make one element of `x`.
  integer(c_int64_t) function units(c, x)
    class(call_t), intent(in) :: c
    type(array_t), intent(in) :: x
    units = merge(1_c_int64_t, x%element_bytes, c%reduces)
  end function

  subroutine take(c, side, x)
    class(call_t), intent(inout) :: c
    integer, intent(in) :: side
    type(array_t), intent(in) :: x

    c%arrays(side) = x
    if (.not. x%given) call c%refuse(SIDE_NAME(side) // ' is missing')
    if (x%count < 0) call c%refuse('an assumed-size array has no size: pass a section of it')
    if (x%polymorphic) call c%refuse(SIDE_NAME(side) // ' is a polymorphic array: pass it inside select type')
    if (.not. all(c%arrays%given)) return
    associate (send => c%arrays(SRC), recv => c%arrays(DST))
      if (send%element_bytes /= recv%element_bytes) call c%refuse('an element of send has ' // &
        text(send%element_bytes) // ' bytes, but one of recv ' // text(recv%element_bytes))
      if (overlap(send, recv)) call c%refuse('send and recv overlap: leave one out to work in place')
    end associate
  end subroutine

  subroutine expect_count(c, side, wanted)
    class(call_t), intent(inout) :: c
    integer, intent(in) :: side
    integer(c_int64_t), intent(in) :: wanted
    if (c%arrays(side)%count /= wanted) call c%refuse(SIDE_NAME(side) // ' has ' // &
      text(c%arrays(side)%count) // ' elements, and needs ' // text(wanted))
  end subroutine

  ! A side that is all of `x`.
  subroutine set_whole(c, side, x)
    class(call_t), intent(inout) :: c
    integer, intent(in) :: side
    type(array_t), intent(in) :: x
    type(ucc_coll_buffer_info_t) :: info

    call c%take(side, x)
    info = ucc_coll_buffer_info_t(x%address, x%count * c%units(x), c%datatype, UCC_MEMORY_TYPE_UNKNOWN)
    if (side == SRC) c%args%src = info
    if (side == DST) c%args%dst = info
  end subroutine

  ! A side that is all of `x`, as an equal block for each rank.
  subroutine set_equal_blocks(c, side, x)
    class(call_t), intent(inout) :: c
    integer, intent(in) :: side
    type(array_t), intent(in) :: x

    call c%set_whole(side, x)
    if (c%outcome /= UCC_OK) return
    if (mod(x%count, int(c%ranks, c_int64_t)) /= 0) call c%refuse('the ' // text(x%count) // ' elements of ' // &
      SIDE_NAME(side) // ' are not equal blocks for ' // text(int(c%ranks, c_int64_t)) // ' ranks')
  end subroutine

  ! A side with a block of `x` for each rank. Without displacements they follow each other.
  subroutine set_blocks(c, side, x, counts, displacements)
    class(call_t), intent(inout), target :: c
    integer, intent(in) :: side
    type(array_t), intent(in) :: x
    integer(c_int), intent(in), optional :: counts(:), displacements(:)
    type(ucc_coll_buffer_info_v_t) :: info
    integer(c_int64_t), allocatable :: starts(:)
    integer :: i

    call c%take(side, x)
    if (c%outcome /= UCC_OK) return
    if (.not. one_per_rank(counts)) call c%refuse(SIDE_NAME(side) // ' needs a count for each rank')
    if (present(displacements) .and. .not. one_per_rank(displacements)) &
      call c%refuse(SIDE_NAME(side) // ' needs a displacement for each rank')
    if (c%outcome /= UCC_OK) return

    allocate (starts(c%ranks), source=0_c_int64_t)
    do i = 2, c%ranks
      starts(i) = starts(i - 1) + counts(i - 1)
    end do
    if (present(displacements)) starts(:) = merge(displacements, 0_c_int, counts > 0)
    do i = 1, c%ranks
      if (counts(i) < 0 .or. starts(i) < 0 .or. starts(i) + counts(i) > x%count) then
        call c%refuse('rank ' // text(i - 1_c_int64_t) // "'s block, " // text(int(counts(i), c_int64_t)) // &
          ' elements at offset ' // text(starts(i)) // ', is not within the ' // text(x%count) // ' of ' // SIDE_NAME(side))
        return
      end if
    end do

    c%blocks(side)%counts = counts * c%units(x)
    c%blocks(side)%displacements = starts * c%units(x)
    info = ucc_coll_buffer_info_v_t(x%address, c_loc(c%blocks(side)%counts), c_loc(c%blocks(side)%displacements), &
                                    c%datatype, UCC_MEMORY_TYPE_UNKNOWN)
    if (side == SRC) c%args%src = info
    if (side == DST) c%args%dst = info

  contains

    logical function one_per_rank(values)
      integer(c_int), intent(in), optional :: values(:)
      one_per_rank = .false.
      if (present(values)) one_per_rank = size(values) == c%ranks
    end function

  end subroutine

  ! The elements in this rank's block of `side`, which has been set from `counts` if there are any.
  integer(c_int64_t) function count_of(c, side, counts)
    class(call_t), intent(in) :: c
    integer, intent(in) :: side
    integer(c_int), intent(in), optional :: counts(:)
    if (c%outcome /= UCC_OK) then
      count_of = 0
    else if (present(counts)) then
      count_of = counts(c%rank + 1)
    else
      count_of = c%arrays(side)%count / c%ranks
    end if
  end function

  ! A side that is this rank's block of the other side. Without `x`, the block stays where it is.
  subroutine set_own_block(c, side, x, counts)
    class(call_t), intent(inout) :: c
    integer, intent(in) :: side
    type(array_t), intent(in) :: x
    integer(c_int), intent(in), optional :: counts(:)
    if (x%given) then
      call c%set_whole(side, x)
      call c%expect_count(side, c%count_of(SRC + DST - side, counts))
    else
      call c%set_in_place()
    end if
  end subroutine

  ! Runs the collective to its end.
  subroutine finish(c, status)
    class(call_t), intent(inout), target :: c
    integer(ucc_status_t), intent(out), optional :: status
    type(c_ptr) :: request
    integer(ucc_status_t) :: progressed, finalized

    if (c%outcome == UCC_OK) c%outcome = ucc_collective_init(c%args, request, c%comm%team)
    if (c%outcome == UCC_OK) then
      c%outcome = ucc_collective_post(request)
      if (c%outcome == UCC_OK) c%outcome = ucc_collective_test(request)
      do while (c%outcome == UCC_INPROGRESS)
        progressed = ucc_context_progress(c%comm%context)
        c%outcome = ucc_collective_test(request)
      end do
      finalized = ucc_collective_finalize(request)
      if (c%outcome == UCC_OK) c%outcome = finalized
    end if
    call report(c%outcome, c%name(:len_trim(c%name)), status)
  end subroutine

end module
