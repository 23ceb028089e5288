//! The ranks that run one algorithm together, numbered by position.

pub(crate) use crate::topo::{Position, Run};
use crate::topo::{Rank, RankMap};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Group<'a> {
    map: &'a RankMap,
    /// How many of the first odd members are left out.
    skipped: u32,
    len: u32,
    me: Position,
}

impl<'a> Group<'a> {
    pub fn team(map: &'a RankMap, me: Rank) -> Self {
        Self { map, skipped: 0, len: map.size(), me: map.position(me) }
    }

    /// The group without its first `count` odd positions, of which this rank is not one.
    pub fn without_odd(self, count: u32) -> Self {
        debug_assert_eq!(self.skipped, 0);
        let me = Position(self.me.0 - count.min(self.me.0 / 2));
        Self { skipped: count, len: self.len - count, me, ..self }
    }

    pub fn len(self) -> u32 {
        self.len
    }

    pub fn me(self) -> Position {
        self.me
    }

    pub fn is_in_rank_order(self) -> bool {
        self.map.is_in_rank_order() && self.skipped == 0
    }

    pub fn rank(self, at: Position) -> Rank {
        self.map.rank(Position(at.0 + at.0.min(self.skipped)))
    }

    pub fn position(self, member: Rank) -> Position {
        let Position(at) = self.map.position(member);
        Position(at - self.skipped.min(at / 2))
    }

    /// The position `steps` after `from` around the ring, for `steps` up to the group's length.
    pub fn after(self, from: Position, steps: u32) -> Position {
        let to_end = self.len - from.0;
        Position(if steps < to_end { from.0 + steps } else { steps - to_end })
    }

    pub fn ahead(self, steps: u32) -> Position {
        self.after(self.me, steps)
    }

    pub fn behind(self, steps: u32) -> Position {
        self.after(self.me, self.len - steps)
    }

    /// How many steps `from` lies behind this rank.
    pub fn steps_from(self, from: Position) -> u32 {
        self.behind(from.0).0
    }

    /// Every peer, from the next one on, so that no two ranks start with the same.
    pub fn peers_ahead(self) -> impl Iterator<Item = Position> {
        (1..self.len).map(move |steps| self.ahead(steps))
    }

    /// Every peer, in the order in which their walks of [`Self::peers_ahead`] reach this rank.
    pub fn peers_behind(self) -> impl Iterator<Item = Position> {
        (1..self.len).map(move |steps| self.behind(steps))
    }

    pub fn all(self) -> Run {
        Run { first: Position(0), len: self.len }
    }

    pub fn positions(self, run: Run) -> impl Iterator<Item = Position> {
        (0..run.len).map(move |steps| self.after(run.first, steps))
    }
}
