//! Alltoallv as libucc's `@onesided` algorithm means it.
//!
//! There, entry `p` of the destination's displacements says where this rank's block goes on rank
//! `p`: it gives an address in one of this rank's registered segments, and the block lands at the
//! same offset in that segment of `p`. So each block travels behind a header with that place, and
//! its receiver copies it there once the ordinary exchange has ended.

use super::abi::*;
use super::mem_map;
use crate::algos::Block;
use crate::engine::Call;
use crate::error::{Result, ensure, error};
use crate::runtime::staging::{Copies, shared};
use crate::runtime::{Context, Membership, Staging};
use std::ops::Range;
use std::ptr::with_exposed_provenance_mut;
use std::sync::Arc;

/// The index of a segment, and an offset in it.
type Header = [usize; 2];
const HEADER: usize = size_of::<Header>();

/// This rank's registered segments, if libucc would run this alltoallv one-sided: those of the
/// context, and then that of the destination's memory handle.
///
/// # Safety
///
/// The memory handles that the mask names are valid.
pub(super) unsafe fn segments(
    args: &ucc_coll_args_t,
    context: &Context,
    team: &Membership,
) -> Result<Option<Vec<Range<usize>>>> {
    let flags = UCC_COLL_ARGS_FIELD_FLAGS.is_in(args.mask).then_some(args.flags);
    let has = |flag: ucc_coll_args_flags_t| flags.map(|flags| flag.is_in(flags));
    if !UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER.is_in(args.mask)
        || has(UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS) == Some(false)
        || has(UCC_COLL_ARGS_FLAG_IN_PLACE) == Some(true)
    {
        return Ok(None);
    }
    let mut segments = context.segments.clone();
    if UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH.is_in(args.mask) {
        // SAFETY: the flag says which member is set, and the array has a handle for each rank.
        segments.push(unsafe {
            mem_map::segment(match has(UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL) {
                Some(true) => {
                    let handles = super::guard::non_null(args.dst_memh.global_memh, "dst_memh")?;
                    handles.add(team.rank.index()).read()
                }
                _ => args.dst_memh.local_memh,
            })?
        });
    }
    Ok(Some(segments))
}

struct Puts {
    /// Its bounce buffer holds what is sent, and behind it what is received.
    copies: Copies,
    bounce: *mut u8,
    segments: Vec<Range<usize>>,
    received: Vec<Block>,
}

/// Points `call` at private buffers whose blocks each begin with a header. `targets` has the
/// address that each of the destination's displacements gives.
#[cold]
pub(super) fn stage(
    call: &mut Call,
    targets: impl Iterator<Item = usize>,
    segments: Vec<Range<usize>>,
) -> Result<Arc<dyn Staging>> {
    let header = |(rank, (block, target)): (usize, (&Block, usize))| match segments
        .iter()
        .position(|segment| segment.contains(&target))
    {
        _ if block.len == 0 => Ok([0, 0]),
        Some(index) => Ok([index, target - segments[index].start]),
        None => Err(error!(
            InvalidParam,
            "with @onesided, dst's displacement for rank {rank} must lie in a segment of \
                 mem_params or dst_memh"
        )),
    };
    let sources = call.shape.src_blocks.clone();
    let headers = sources.iter().zip(targets).enumerate().map(header);
    let headers = headers.collect::<Result<Vec<Header>>>()?;

    let (mut copies, mut end) = (Copies::default(), 0);
    for block in call.shape.src_blocks.iter_mut().chain(&mut call.shape.dst_blocks) {
        *block = Block { offset: end, len: HEADER + block.len };
        end += block.len;
    }
    copies.bounce.fit(end)?;
    let bounce = copies.bounce.as_ptr();
    for ((source, sent), header) in sources.iter().zip(&call.shape.src_blocks).zip(headers) {
        // SAFETY: the client's source is readable from post on, and `sent` has room for the header
        // and the block. A collective never writes its source, so the header serves every post.
        unsafe {
            let at = bounce.add(sent.offset);
            at.cast::<Header>().write_unaligned(header);
            copies.push(
                (call.src as usize).wrapping_add(source.offset),
                at.add(HEADER),
                source.len,
            );
        }
    }
    (call.src, call.dst) = (bounce, bounce);
    Ok(shared(Puts { copies, bounce, segments, received: call.shape.dst_blocks.clone() }))
}

impl Staging for Puts {
    fn before(&self) -> Result<()> {
        self.copies.before()
    }

    fn after(&self) -> Result<()> {
        for (rank, block) in self.received.iter().enumerate().filter(|(_, it)| it.len > HEADER) {
            let (at, len) = (self.bounce.wrapping_add(block.offset), block.len - HEADER);
            // SAFETY: the block lies in the bounce buffer, and has been received.
            let [index, offset] = unsafe { at.cast::<Header>().read_unaligned() };
            let segment = self.segments.get(index).cloned().unwrap_or_default();
            ensure!(
                offset.checked_add(len).is_some_and(|end| end <= segment.len()),
                InvalidParam,
                "rank {rank} puts {len} bytes at offset {offset} of segment {index}, which has {}",
                segment.len()
            );
            let target = with_exposed_provenance_mut::<u8>(segment.start + offset);
            // SAFETY: the target lies in a segment that the client registered for its peers' writes.
            unsafe { target.copy_from_nonoverlapping(at.add(HEADER), len) };
        }
        Ok(())
    }
}
