//! The ranks that run one algorithm together, numbered by position.

use crate::topo::{Level, Rank, RankMap};
pub(crate) use crate::topo::{Position, Run};

/// Which rank stands for a run of neighbours.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Pick {
    /// This root where it is one of them, and elsewhere the first.
    Head(Position),
    Last,
    /// The n-th, counting round.
    Nth(u32),
    /// In the `rail`-th of their groups at the level `cells`, the `rail`-th, counting round.
    Carrier {
        cells: Level,
        rail: u32,
    },
}

impl Pick {
    pub fn head(run: Run, root: Position) -> Position {
        if root.0.wrapping_sub(run.first.0) < run.len { root } else { run.first }
    }

    pub fn among(self, map: &RankMap, run: Run) -> Position {
        match self {
            Self::Head(root) => Self::head(run, root),
            Self::Last => Position(run.first.0 + run.len - 1),
            Self::Nth(n) => Position(run.first.0 + n % run.len),
            Self::Carrier { cells, rail } => {
                let (first, count) = groups_in(map, cells, run);
                Self::Nth(rail).among(map, map.groups(cells).run(first + rail % count))
            }
        }
    }
}

/// The first of the groups at `level` that make up `run`, and their number.
fn groups_in(map: &RankMap, level: Level, run: Run) -> (u32, u32) {
    let number = |at| map.groups(level).group_of(Position(at));
    let first = number(run.first.0);
    (first, number(run.first.0 + run.len - 1) + 1 - first)
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Group<'a> {
    map: &'a RankMap,
    /// The team's position of the first member; with `picks`, the number of its group.
    first: u32,
    /// Set if the members are not neighbours, but one rank of each group at a level.
    picks: Option<(Level, Pick)>,
    /// How many of the first odd members are left out.
    skipped: u32,
    /// Of the members that are then left, it has every `stride`-th from `offset` on.
    offset: u32,
    stride: u32,
    len: u32,
    me: Position,
    /// Whether each rank is at the position of its own number, whatever the map says.
    by_rank: bool,
    radix: u32,
}

impl<'a> Group<'a> {
    pub fn team(map: &'a RankMap, me: Rank) -> Self {
        Self { me: map.position(me), by_rank: false, ..Self::team_by_rank(map, me) }
    }

    /// The team in the order of its ranks. It has the map's levels, as runs of ranks.
    pub fn team_by_rank(map: &'a RankMap, Rank(me): Rank) -> Self {
        let (len, me) = (map.size(), Position(me));
        let (first, skipped, offset, stride) = (0, 0, 0, 1);
        Self { map, first, picks: None, skipped, offset, stride, len, me, by_rank: true, radix: 2 }
    }

    /// The same ranks, for trees and exchanges of this radix. Groups made from it inherit that.
    pub fn with_radix(self, radix: u32) -> Self {
        Self { radix, ..self }
    }

    pub fn radix(self) -> u32 {
        self.radix
    }

    pub fn map(self) -> &'a RankMap {
        self.map
    }

    /// The team's positions that share `level` with this rank.
    pub fn run_sharing(self, level: Level) -> Run {
        let groups = self.map.groups(level);
        groups.run(groups.group_of(self.in_team(self.me)))
    }

    /// The ranks that share `level` with this one.
    pub fn sharing(self, level: Level) -> Self {
        let Run { first: Position(first), len } = self.run_sharing(level);
        let me = Position(self.in_team(self.me).0 - first);
        Self { first, picks: None, skipped: 0, offset: 0, stride: 1, len, me, ..self }
    }

    /// One rank of each group at `level` in the team's positions `within`, if this rank is picked.
    pub fn one_of_each(self, level: Level, within: Run, pick: Pick) -> Option<Self> {
        let (at, (first, len)) = (self.in_team(self.me), groups_in(self.map, level, within));
        let me = Position(self.map.groups(level).group_of(at) - first);
        let group = Self {
            first,
            picks: Some((level, pick)),
            skipped: 0,
            offset: 0,
            stride: 1,
            len,
            me,
            ..self
        };
        (group.in_team(me) == at).then_some(group)
    }

    /// The group without its first `count` odd positions, of which this rank is not one.
    pub fn without_odd(self, count: u32) -> Self {
        debug_assert_eq!((self.skipped, self.offset, self.stride), (0, 0, 1));
        let me = Position(self.me.0 - count.min(self.me.0 / 2));
        Self { skipped: count, len: self.len - count, me, ..self }
    }

    /// This rank's line in a grid: the `len` members, `stride` apart, that differ in one coordinate.
    pub fn line(self, stride: u32, len: u32) -> Self {
        debug_assert_eq!((self.offset, self.stride), (0, 1));
        let me = Position(self.me.0 / stride % len);
        Self { offset: self.me.0 - me.0 * stride, stride, len, me, ..self }
    }

    pub fn len(self) -> u32 {
        self.len
    }

    pub fn me(self) -> Position {
        self.me
    }

    /// The position in the team of the member `at`.
    pub fn in_team(self, at: Position) -> Position {
        let at = self.offset + at.0 * self.stride;
        let index = self.first + at + at.min(self.skipped);
        let picked =
            |(level, pick): (Level, Pick)| pick.among(self.map, self.map.groups(level).run(index));
        self.picks.map_or(Position(index), picked)
    }

    pub fn rank(self, at: Position) -> Rank {
        let at = self.in_team(at);
        if self.by_rank { Rank(at.0) } else { self.map.rank(at) }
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

    /// How many steps `to` lies ahead of `from`.
    pub fn steps_between(self, from: Position, to: Position) -> u32 {
        self.after(to, self.len - from.0).0
    }

    /// Every peer, from the next one on, so that no two ranks start with the same.
    pub fn peers_ahead(self) -> impl DoubleEndedIterator<Item = Position> {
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
