//! The order in which algorithms walk a team, and which neighbours in it share a host or a cache.

#![forbid(unsafe_code)]

use super::order::Order;
use super::{Groups, Level, Location, Position, Rank};
use alloc::boxed::Box;
use alloc::collections::BTreeMap;

/// The ranks of a team in ring order. Every rank of the team holds an equal map.
///
/// Block and cyclic layouts take constant memory, and others a few words per rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct RankMap {
    size: u32,
    oversubscribed: bool,
    pub(super) order: Order,
    levels: [Groups; 4],
}

impl RankMap {
    /// The team whose rank `r` is at `locations[r]`; it has at least one. `oversubscribed` says that ranks
    /// outnumber their cores.
    ///
    /// With `reorder`, the ranks of each host, and in it of each package, NUMA node and L3 cache,
    /// become neighbours. Groups follow each other by their lowest ranks, so rank 0 is at position
    /// 0, and a team that is already grouped stays in rank order. Without, the ring is in rank
    /// order, and one host may come up in several groups.
    pub fn new(locations: &[Location], reorder: bool, oversubscribed: bool) -> Self {
        let size = locations.len() as u32;
        let path = |rank: &Rank, level| locations[rank.index()].down_to(level);
        let mut ranks: Box<[Rank]> = (0..size).map(Rank).collect();
        if reorder {
            let mut lowest = Level::ALL.map(|_| BTreeMap::new());
            // Keys are computed once each and in rank order, so the first rank seen is the lowest.
            let keys: Box<[[Rank; 4]]> = ranks
                .iter()
                .map(|rank| {
                    Level::ALL.map(|level| {
                        *lowest[level as usize].entry(path(rank, level)).or_insert(*rank)
                    })
                })
                .collect();
            ranks.sort_by_key(|rank| keys[rank.index()]);
        }
        let levels = Level::ALL.map(|level| {
            let groups = ranks.chunk_by(|a, b| path(a, level) == path(b, level));
            Groups::new(groups.map(|group| group.len() as u32))
        });
        Self { size, oversubscribed, order: Order::new(ranks, &levels), levels }
    }

    /// A team in rank order, on one node of which nothing more is known.
    pub fn one_node(size: u32, oversubscribed: bool) -> Self {
        Self::new(&alloc::vec![Location::default(); size as usize], false, oversubscribed)
    }

    pub fn size(&self) -> u32 {
        self.size
    }

    /// Whether ranks share cores, so that every wait for a peer costs a turn of the scheduler.
    pub fn is_oversubscribed(&self) -> bool {
        self.oversubscribed
    }

    /// Whether each rank is at the position of its own number.
    #[inline]
    pub fn is_in_rank_order(&self) -> bool {
        matches!(self.order, Order::Ranks)
    }

    #[inline]
    pub fn rank(&self, at: Position) -> Rank {
        self.order.rank(self.size, at)
    }

    #[inline]
    pub fn position(&self, rank: Rank) -> Position {
        self.order.position(self.size, rank)
    }

    /// The runs of neighbours that share `level`. Each lies in one group of every outer level.
    pub fn groups(&self, level: Level) -> &Groups {
        &self.levels[level as usize]
    }
}
