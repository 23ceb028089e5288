//! How much of a rank's outbox one peer may hold.

use super::outbox::{SLOT, SLOTS};
use std::time::{Duration, Instant};

/// A wait for room which shows that the two seldom poll at the same time.
const LONG_WAIT: Duration = Duration::from_micros(250);

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Depth {
    /// Little enough to stay in the cache.
    #[default]
    Usual,
    /// For a pair that has had a long wait, so that each poll moves more.
    Deep,
    /// For ranks that take turns on a core, and so in its cache.
    Shallow,
}

#[derive(Default)]
pub(super) struct Quota {
    depth: Depth,
    /// When a fragment of a long message first found no room.
    full_since: Option<Instant>,
}

impl Quota {
    pub fn on_shared_cores() -> Self {
        Self { depth: Depth::Shallow, full_since: None }
    }

    /// Whether a peer that holds so many slots may have one more. All are taken to have `len` bytes.
    #[inline(always)]
    pub fn allows(&self, held: u32, len: usize) -> bool {
        let (slots, bytes) = match self.depth {
            Depth::Usual => (SLOTS / 4, 512 << 10),
            Depth::Deep => (SLOTS / 2, SLOTS / 2 * SLOT),
            Depth::Shallow => (SLOTS / 4, 256 << 10),
        };
        (held as usize) < slots && held as usize * len < bytes
    }

    pub fn note_full(&mut self) {
        if self.depth != Depth::Shallow {
            self.full_since.get_or_insert_with(Instant::now);
        }
    }

    #[inline(always)]
    pub fn note_room(&mut self) {
        if let Some(since) = self.full_since.take() {
            self.depth = if since.elapsed() > LONG_WAIT { Depth::Deep } else { Depth::Usual };
        }
    }
}
