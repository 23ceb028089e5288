//! The two ways to number the members of a team.

#![forbid(unsafe_code)]

use core::fmt;

/// A rank in a team: what callers use for roots and to index blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank(pub u32);

impl Rank {
    /// The most ranks of a job.
    pub const LIMIT: u64 = 1 << 24;

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A place in a ring. Algorithms name peers by position, and never see ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub u32);

/// `len` consecutive positions, which wrap at the end of the ring.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Run {
    pub first: Position,
    pub len: u32,
}
