//! Alltoallv as libucc's `@onesided` algorithm means it.
//!
//! There, entry `p` of the destination's displacements says where this rank's block goes on rank
//! `p`: it gives an address in one of this rank's registered segments, and the block lands at the
//! same offset in that segment of `p`. So each block travels behind a header with that place, and
//! its receiver copies it there once the ordinary exchange has ended.

use super::abi::*;
use super::mem_map;
use crate::algos::Block;
use crate::engine::{AlignedBuffer, Call};
use crate::error::{Result, ensure, error};
use crate::runtime::{Context, Membership, Staging};
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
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

/// A block of the client's source, and its place on the receiver.
struct Put {
    source: Range<usize>,
    target: Header,
}

struct Puts {
    puts: Vec<Put>,
    segments: Vec<Range<usize>>,
    /// What is sent, and behind it what is received.
    memory: *mut u8,
    _owner: AlignedBuffer,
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
    let put = |(rank, (&Block { offset, len }, target)): (usize, (&Block, usize))| {
        let start = (call.src as usize).wrapping_add(offset);
        let segment = segments.iter().position(|segment| segment.contains(&target));
        let target = match segment {
            _ if len == 0 => [0, 0],
            Some(index) => [index, target - segments[index].start],
            None => {
                return Err(error!(
                    InvalidParam,
                    "with @onesided, dst's displacement for rank {rank} must lie in a segment of \
                     mem_params or dst_memh"
                ));
            }
        };
        Ok(Put { source: start..start + len, target })
    };
    let puts = call.shape.src_blocks.iter().zip(targets).enumerate().map(put);
    let puts = puts.collect::<Result<_>>()?;

    let mut end = 0;
    for block in call.shape.src_blocks.iter_mut().chain(&mut call.shape.dst_blocks) {
        *block = Block { offset: end, len: HEADER + block.len };
        end += block.len;
    }
    let mut owner = AlignedBuffer::default();
    owner.fit(end)?;
    let (memory, received) = (owner.as_ptr(), call.shape.dst_blocks.clone());
    (call.src, call.dst) = (memory, memory);
    #[expect(clippy::arc_with_non_send_sync, reason = "one run of the request uses it at a time")]
    Ok(Arc::new(Puts { puts, segments, memory, _owner: owner, received }))
}

impl Staging for Puts {
    fn before(&self) -> Result<()> {
        let mut at = self.memory;
        for Put { source, target } in &self.puts {
            // SAFETY: the client's source is readable from post on, and `stage` made room for each
            // header and block in this order.
            unsafe {
                at.cast::<Header>().write_unaligned(*target);
                at = at.add(HEADER);
                at.copy_from_nonoverlapping(with_exposed_provenance(source.start), source.len());
                at = at.add(source.len());
            }
        }
        Ok(())
    }

    fn after(&self) -> Result<()> {
        for (rank, block) in self.received.iter().enumerate().filter(|(_, it)| it.len > HEADER) {
            let (at, len) = (self.memory.wrapping_add(block.offset), block.len - HEADER);
            // SAFETY: the block lies in our memory, and has been received.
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
