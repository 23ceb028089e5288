//! Calls whose source and destination counts give different lengths.
//!
//! libucc goes by one side and ignores the other's count. Programs rely on that, as when an MPI root
//! passes the size of its buffer for a count.
//!
//! | Collective | Goes by | The other side |
//! |---|---|---|
//! | Reductions, allgatherv, gatherv | dst | Is read as far as needed |
//! | allgather | dst | Is cut, or leaves the rest of its block as it is |
//! | gather, alltoall, scatter, scatterv, the own block of alltoallv | src | Must have room |

use super::side::Side;
use crate::algos::Kind;
use crate::engine::Call;
use crate::runtime::Staging;
use crate::runtime::staging::{Copies, shared};
use crate::topo::Rank;
use std::sync::Arc;

/// Makes one side follow the other. What still differs afterwards is refused as they are measured.
#[inline(always)]
pub(super) fn reconcile(kind: Kind, me: Rank, ranks: u32, src: &mut Side<'_>, dst: &mut Side<'_>) {
    if !src.is_present() || !dst.is_present() {
        return;
    }
    let (me, ranks) = (me.index(), u64::from(ranks));
    match kind {
        Kind::Allreduce | Kind::Reduce | Kind::ReduceScatterv => src.resize(dst.total()),
        Kind::ReduceScatter => src.resize(dst.total().saturating_mul(ranks)),
        Kind::Allgatherv | Kind::Gatherv => src.resize(dst.block_len(me)),
        Kind::Allgather => src.resize(src.total().min(dst.total() / ranks)),
        // A root that sends nothing and expects something must not take the call for an empty one.
        Kind::Gather if src.total() == 0 => {}
        Kind::Gather => dst.resize(dst.total().min(src.total().saturating_mul(ranks))),
        Kind::Alltoall => dst.resize(dst.total().min(src.total())),
        Kind::Scatter => dst.resize(dst.total().min(src.total() / ranks)),
        Kind::Scatterv => dst.resize(dst.total().min(src.block_len(me))),
        _ => {}
    }
}

/// Makes an allgather whose source is shorter than its block run in place, after a copy.
#[cold]
pub(super) fn stage_short_block(call: &mut Call, me: Rank, len: usize) -> Arc<dyn Staging> {
    let (mut copies, block) = (Copies::default(), me.index() * call.shape.bytes);
    // SAFETY: both are the client's buffers, and the block is the longer.
    unsafe { copies.push(call.src as usize, call.dst.wrapping_add(block), len) };
    (call.src, call.shape.in_place) = (std::ptr::null(), true);
    shared(copies)
}
