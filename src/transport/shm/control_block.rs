//! What a rank tells the whole node. Others write only its doorbell.

use super::revocations::Revocations;
use super::segment::ShmSegment;
use crate::engine::Peer;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

#[repr(C)]
pub(super) struct ControlBlock {
    pub revocations: Revocations,
    /// The number by which its liveness lock can be asked about, or zero.
    pub lock: AtomicU32,
    pub pid: AtomicU32,
    /// It has failed to read a peer by CMA, so such handles are wasted on it.
    pub lacks_cma: AtomicBool,
    /// Likewise, it has failed to map a peer's arena.
    pub cannot_attach: AtomicBool,
    /// Some mailbox to it has been rung.
    pub doorbell: AtomicBool,
}

impl ControlBlock {
    pub fn of(segment: &ShmSegment, rank: usize) -> &Self {
        // SAFETY: the words are aligned, lie in the segment, and are only used as atomics.
        unsafe { segment.at(segment.layout.control(rank)).cast().as_ref() }
    }
}

pub(super) fn is_dead(segment: &ShmSegment, peer: Peer) -> bool {
    // Relaxed: it was set before the last exchange of the set-up.
    let lock = ControlBlock::of(segment, peer.index()).lock.load(Relaxed);
    lock != 0 && segment.is_released(peer.index(), lock)
}
