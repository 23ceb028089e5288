//! A rank's share of what one collector can take in, which is some million calls a second.

use crate::profile::clock::MICROSECOND;
use std::time::Duration;

/// What the ranks of a job share: the calls of a burst, the credit of a second, and the bytes that
/// may wait to be sent.
const BURST: u64 = 1 << 20;
const CALLS_PER_SECOND: u64 = 400_000;
const BUFFERS: u64 = 64 << 20;

#[derive(Clone, Copy)]
pub(super) struct Allowance {
    /// The pause between two frames.
    pub period: Duration,
    /// The credit of a rank that has been quiet, in calls.
    pub burst: u64,
    /// What each frame earns. So a collector that is slow to answer is sent less.
    pub credit: u64,
    /// A call needs no credit if it ends this long after the start of its team's previous one. That
    /// holds for a rank that waits long, and also for the one that it waits for.
    pub notable: u64,
    /// The bytes of calls that may wait to be sent.
    pub buffer: usize,
}

impl Allowance {
    pub fn among(ranks: u32) -> Self {
        let ranks = u64::from(ranks.clamp(1, 1 << 16));
        let microseconds = 10_000 + 50 * ranks;
        Self {
            period: Duration::from_micros(microseconds),
            burst: (BURST / ranks).min(1 << 15),
            credit: CALLS_PER_SECOND * microseconds / 1_000_000 / ranks,
            notable: ranks.max(100) * MICROSECOND,
            buffer: (BUFFERS / ranks).clamp(16 << 10, 4 << 20) as usize,
        }
    }
}
