//! A source that shares memory with its destination, which clients such as PyTorch do not flag.
//!
//! Where the two lie as they would in place, the call becomes that. Any other overlap is served
//! from a private copy of the source.

use super::staging::{Copies, shared};
use super::{Extents, Staging};
use crate::algos::{Block, Kind, Shape};
use crate::engine::Call;
use crate::error::Result;
use crate::topo::Rank;
use std::ops::Range;
use std::sync::Arc;

/// The addresses of a side: its blocks if it has a list, or else `len` bytes.
#[inline(always)]
fn runs(base: usize, len: usize, blocks: &[Block]) -> impl Iterator<Item = Range<usize>> + Clone {
    let whole = blocks.is_empty().then_some(Block { offset: 0, len });
    (blocks.iter().copied().chain(whole).filter(|block| block.len > 0)).map(move |block| {
        let start = base.wrapping_add(block.offset);
        start..start + block.len
    })
}

/// `src_len` and `dst_len` are the bytes of each side.
#[inline(always)]
pub(crate) fn extents(call: &Call, src_len: usize, dst_len: usize) -> Extents {
    let hull = |base: usize, len, blocks: &[Block]| {
        let hull = runs(base, len, blocks).reduce(|a, b| a.start.min(b.start)..a.end.max(b.end));
        hull.map_or(Block::default(), |run| Block {
            offset: run.start.wrapping_sub(base),
            len: run.len(),
        })
    };
    // Without a source, its blocks describe the input that lies in the destination.
    let src_blocks = if src_len == 0 { &[][..] } else { &call.shape.src_blocks };
    Extents([
        hull(call.src as usize, src_len, src_blocks),
        hull(call.dst as usize, dst_len, &call.shape.dst_blocks),
    ])
}

/// Serves a call whose extents overlap.
#[cold]
pub(crate) fn resolve(
    call: &mut Call,
    me: Rank,
    src_len: usize,
    dst_len: usize,
) -> Result<Option<Arc<dyn Staging>>> {
    let (src, dst) = (call.src as usize, call.dst as usize);
    if lies_in_place(&call.shape, me, dst.wrapping_sub(src)) {
        call.shape.in_place = true;
        if matches!(call.shape.kind, Kind::ReduceScatter | Kind::ReduceScatterv) {
            call.dst = call.src.cast_mut();
        }
        return Ok(None);
    }
    let sources = runs(src, src_len, &call.shape.src_blocks);
    if !intersect(sources.clone(), runs(dst, dst_len, &call.shape.dst_blocks)) {
        return Ok(None);
    }
    let sources: Vec<_> = sources.collect();
    let mut offset = 0;
    for block in &mut call.shape.src_blocks {
        block.offset = offset;
        offset += block.len;
    }
    if let Some(device) = &mut call.device {
        device.gathered = sources;
        return Ok(None);
    }
    let mut copies = Copies::default();
    copies.bounce.fit(sources.iter().map(Range::len).sum())?;
    let mut to = copies.bounce.as_ptr();
    call.src = to;
    for run in sources {
        // SAFETY: the client's source is readable from post on, and the bounce buffer fits all runs.
        unsafe { copies.push(run.start, to, run.len()) };
        to = to.wrapping_add(run.len());
    }
    Ok(Some(shared(copies)))
}

/// Whether a destination `distance` bytes after the source is the in-place form of the call.
fn lies_in_place(shape: &Shape, me: Rank, distance: usize) -> bool {
    let own = |blocks: &[Block]| {
        blocks.get(me.index()).map_or(me.index() * shape.bytes, |block| block.offset)
    };
    match shape.kind {
        Kind::Allreduce | Kind::Reduce | Kind::Scan | Kind::Exscan | Kind::Alltoall => {
            distance == 0
        }
        Kind::Alltoallv => distance == 0 && shape.src_blocks == shape.dst_blocks,
        Kind::Allgather | Kind::Allgatherv | Kind::Gather | Kind::Gatherv => {
            distance.wrapping_neg() == own(&shape.dst_blocks)
        }
        _ => distance == own(&shape.src_blocks),
    }
}

fn intersect(a: impl Iterator<Item = Range<usize>>, b: impl Iterator<Item = Range<usize>>) -> bool {
    let mut all: Vec<_> = a.map(|run| (run, 0)).chain(b.map(|run| (run, 1))).collect();
    all.sort_unstable_by_key(|(run, _)| run.start);
    let mut reach = [0, 0];
    all.into_iter().any(|(run, side): (Range<usize>, usize)| {
        reach[side] = run.end.max(reach[side]);
        run.start < reach[1 - side]
    })
}
