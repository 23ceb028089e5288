//! What a thread does when progress finds nothing to do: it polls, then yields, then sleeps.

use std::time::{Duration, Instant};

pub const LONGEST_NAP: Duration = Duration::from_millis(1);

pub struct Backoff {
    spins: Duration,
    yields: Duration,
    idle_since: Option<Instant>,
}

impl Backoff {
    /// For a thread that has nothing else to do. Only a long wait gives the core up.
    pub fn of_caller() -> Self {
        Self::new(Duration::from_micros(20), Duration::from_millis(5))
    }

    /// For a thread that may share its core with one that computes.
    pub fn in_background() -> Self {
        Self::new(Duration::from_micros(5), Duration::from_micros(200))
    }

    fn new(spins: Duration, yields: Duration) -> Self {
        Self { spins, yields, idle_since: None }
    }

    /// How long nothing has moved.
    pub fn idle(&self) -> Duration {
        self.idle_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// Follows each progress call, and gives the nap that is due, which is short beside the wait so far.
    pub fn after(&mut self, moved: bool) -> Option<Duration> {
        if moved {
            self.idle_since = None;
            return None;
        }
        let idle = self.idle_since.get_or_insert_with(Instant::now).elapsed();
        if (self.spins..self.yields).contains(&idle) {
            std::thread::yield_now();
        }
        (idle >= self.yields).then(|| (idle / 16).min(LONGEST_NAP))
    }

    /// As [`Self::after`], and takes the nap.
    pub fn rest(&mut self, moved: bool) {
        if let Some(nap) = self.after(moved) {
            std::thread::sleep(nap);
        }
    }
}
