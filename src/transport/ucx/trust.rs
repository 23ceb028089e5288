//! Whether a connection's route is likely to last, so that long packets need not be kept.
//!
//! A peer that has found this host cut off leaves the route, and says so only once the link is back.
//! That takes `UCC_HOST_TIMEOUT` without a packet. So each packet that it acknowledges vouches for
//! the route until so long after it was sent.

use std::time::{Duration, Instant};

/// For how long a new route may change again, as both ranks repair.
const SETTLING: Duration = Duration::from_secs(10);

pub(super) struct Trust {
    /// For how long a packet vouches.
    term: Duration,
    /// When the last one that does was sent.
    vouched: Option<Instant>,
    /// The number of the next one that will, and when it was sent.
    candidate: (u32, Instant),
    settled_from: Instant,
}

impl Trust {
    pub fn new(host_timeout: Option<Duration>, now: Instant) -> Self {
        let term = host_timeout.map_or(Duration::MAX, |timeout| timeout - timeout / 10);
        Self { term, vouched: None, candidate: (0, now), settled_from: now }
    }

    /// The route has changed.
    pub fn unsettle(&mut self, now: Instant) {
        self.settled_from = now + SETTLING;
    }

    /// Whether it holds for the packet `next`, before which so many are `unacknowledged`.
    pub fn holds(&mut self, next: u32, unacknowledged: usize, now: Instant) -> bool {
        if now < self.settled_from {
            return false;
        }
        let (candidate, sent) = self.candidate;
        if next.wrapping_sub(candidate) as usize > unacknowledged {
            (self.vouched, self.candidate) = (Some(sent), (next, now));
        }
        self.vouched.is_some_and(|sent| now - sent < self.term)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_lasts_while_packets_are_acknowledged_within_the_timeout() {
        let start = Instant::now();
        let mut trust = Trust::new(Some(Duration::from_secs(60)), start);
        let at = |seconds| start + Duration::from_secs(seconds);
        assert!(!trust.holds(1, 1, at(0)), "nothing has been acknowledged");
        assert!(trust.holds(2, 1, at(1)));
        assert!(trust.holds(3, 0, at(50)));
        assert!(trust.holds(4, 0, at(100)));
        assert!(!trust.holds(5, 1, at(110)), "the last that was acknowledged is too old");
        assert!(trust.holds(6, 0, at(111)));
        trust.unsettle(at(111));
        assert!(!trust.holds(7, 0, at(112)) && trust.holds(8, 0, at(111) + SETTLING));
    }
}
