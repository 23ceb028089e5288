//! The order in which algorithms walk a team.

#![forbid(unsafe_code)]

use alloc::boxed::Box;
use core::fmt;

/// A rank in a team: what callers use for roots and to index blocks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Rank(pub u32);

impl Rank {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Rank {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// The ranks of a team in ring order. Every rank of the team holds an equal map.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RankMap {
    size: u32,
    crowded: bool,
    order: Option<Box<[Rank]>>,
}

impl RankMap {
    /// A team on one node, in rank order. `crowded` says that its ranks outnumber their cores.
    pub fn one_node(size: u32, crowded: bool) -> Self {
        Self { size, crowded, order: None }
    }

    /// A team that is walked in `order`, which lists each of its ranks once.
    #[cfg(test)]
    pub fn in_order(order: Box<[Rank]>) -> Self {
        Self { size: order.len() as u32, crowded: false, order: Some(order) }
    }

    /// The ranks in ring order, unless that is rank order.
    pub fn order(&self) -> Option<&[Rank]> {
        self.order.as_deref()
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// Whether ranks share cores, so that every wait for a peer costs a turn of the scheduler.
    pub fn is_crowded(&self) -> bool {
        self.crowded
    }
}
