//! The ranks that run one algorithm together, numbered by position.

use crate::topo::{Rank, RankMap};

/// A place in a [`Group`]. Algorithms name peers by position, and never see ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position(pub u32);

/// `len` consecutive positions, which wrap at the end of the group.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub first: Position,
    pub len: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Group<'a> {
    /// The members, unless they are the first ranks of the team in order.
    members: Option<&'a [Rank]>,
    /// How many of the first odd members are left out.
    skipped: u32,
    len: u32,
    me: Position,
}

impl<'a> Group<'a> {
    pub fn team(map: &'a RankMap, me: Rank) -> Self {
        let group = Self { members: map.order(), skipped: 0, len: map.size(), me: Position(0) };
        Self { me: group.position(me), ..group }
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
        self.members.is_none() && self.skipped == 0
    }

    pub fn rank(self, at: Position) -> Rank {
        let index = at.0 + at.0.min(self.skipped);
        self.members.map_or(Rank(index), |members| members[index as usize])
    }

    pub fn position(self, member: Rank) -> Position {
        if self.is_in_rank_order() {
            return Position(member.0);
        }
        self.positions(self.all()).find(|&at| self.rank(at) == member).expect("a member")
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
