//! Times in nanoseconds, and how one host's clock lies against another's.

use crate::hash::digest;
use crate::transport::interfaces;
use rustix::time::{ClockId, clock_gettime};

pub(super) const MICROSECOND: u64 = 1000;
pub(super) const MILLISECOND: u64 = 1000 * MICROSECOND;
pub(super) const SECOND: u64 = 1000 * MILLISECOND;

/// Two clocks drift apart by at most one part in this many.
const DRIFT: u64 = 5000;

/// The monotonic clock. Unlike an `Instant`, it can be compared between the processes of a host.
pub(super) fn now() -> u64 {
    let time = clock_gettime(ClockId::Monotonic);
    time.tv_sec as u64 * SECOND + time.tv_nsec as u64
}

/// Equal only for processes that read the same clock.
pub(super) fn identity() -> u64 {
    digest((interfaces::select("all").0, std::fs::read_link("/proc/self/ns/time").ok()))
}

/// What must be added to a host's time to give the collector's: something from `least` to `most`.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Offset {
    least: i64,
    most: i64,
    /// When that held, by the host's clock.
    at: u64,
}

impl Offset {
    /// The collector's clock read `theirs` at some moment from `sent` to `answered`.
    pub fn of_round_trip([sent, theirs, answered]: [u64; 3]) -> Self {
        let [least, most] = [answered, sent].map(|ours| theirs.wrapping_sub(ours).cast_signed());
        Self { least, most, at: answered }
    }

    /// Keeps what both measurements allow, or the new one if they contradict each other.
    pub fn narrow(&mut self, new: Self) {
        let drift = (new.at.abs_diff(self.at) / DRIFT).cast_signed();
        let least = self.least.saturating_sub(drift).max(new.least);
        let most = self.most.saturating_add(drift).min(new.most);
        *self = if least <= most { Self { least, most, at: new.at } } else { new };
    }

    pub fn estimate(&self) -> i64 {
        self.least.midpoint(self.most)
    }

    /// How far the estimate may be off.
    pub fn error(&self) -> u64 {
        self.most.abs_diff(self.least).div_ceil(2)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_drifting_clock_stays_within_the_error_whatever_the_delays() {
        let mut random = fastrand::Rng::with_seed(7);
        let theirs = |ours: u64| ours - 40 * SECOND + ours / 10_000;
        let mut offset = None::<Offset>;
        for sent in (0..5000).map(|round| 100 * SECOND + round * 10 * MILLISECOND) {
            let [there, back] = [(); 2].map(|()| (10 * MICROSECOND) << random.u32(0..8));
            let new = Offset::of_round_trip([sent, theirs(sent + there), sent + there + back]);
            let offset = offset.get_or_insert(new);
            offset.narrow(new);
            let miss = sent.wrapping_add_signed(offset.estimate()).abs_diff(theirs(sent));
            assert!(miss <= offset.error() + MICROSECOND, "{miss} ns off, with {offset:?}");
        }
        assert!(offset.unwrap().error() < 100 * MICROSECOND, "{offset:?}");
    }
}
