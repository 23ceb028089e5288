//! One rank's view of the hosts: its node, the cell of it that it is in, and who leads what.
//!
//! A cell is the node if nodes are small. Otherwise it is a package, a NUMA node or an L3 cache.

use super::{CELL, Cluster, Group, Position, Run};
use crate::algos::group::Pick;
use crate::topo::{Groups, Level, RankMap};

/// The outermost level whose groups are small, or else the innermost.
pub(super) fn cell_level(map: &RankMap) -> Level {
    Level::ALL.into_iter().find(|&level| map.groups(level).largest() <= CELL).unwrap_or(Level::L3)
}

pub(crate) fn cluster(map: &RankMap) -> Cluster {
    let (hosts, cells) = (map.groups(Level::Host), map.groups(cell_level(map)));
    Cluster {
        ranks: map.size(),
        hosts: hosts.count(),
        node: hosts.largest(),
        cell: cells.largest(),
        // The mean, so that a small cell's ranks serve several rails and yet have O(p) steps.
        rails: map.size().div_ceil(cells.count()),
        radix: 2,
        is_eager: false,
    }
}

/// The cluster that [`Nodes::or_cells`] makes of one host.
pub(crate) fn cells_as_hosts(map: &RankMap, cluster: Cluster) -> Cluster {
    Cluster { hosts: map.groups(cell_level(map)).count(), node: cluster.cell, ..cluster }
}

#[derive(Clone, Copy)]
pub(super) struct Nodes<'a> {
    pub team: Group<'a>,
    /// What counts as a host.
    level: Level,
    hosts: &'a Groups,
    own: u32,
}

impl<'a> Nodes<'a> {
    pub fn new(team: Group<'a>) -> Self {
        Self::at(Level::Host, team)
    }

    /// As [`Self::new`], but in a team on one host each cell counts as a host.
    pub fn or_cells(team: Group<'a>) -> Self {
        let is_one_host = team.map().groups(Level::Host).count() == 1;
        Self::at(if is_one_host { cell_level(team.map()) } else { Level::Host }, team)
    }

    fn at(level: Level, team: Group<'a>) -> Self {
        let hosts = team.map().groups(level);
        Self { team, level, hosts, own: hosts.group_of(team.me()) }
    }

    pub fn count(self) -> u32 {
        self.hosts.count()
    }

    pub fn largest(self) -> u32 {
        self.hosts.largest()
    }

    /// The number of the host that holds `at`.
    pub fn host_of(self, at: Position) -> Position {
        Position(self.hosts.group_of(at))
    }

    pub fn own(self) -> Run {
        self.hosts.run(self.own)
    }

    /// The host `steps` after this one around the ring, for `steps` up to their number.
    pub fn ahead(self, steps: u32) -> Run {
        self.hosts.run((self.own + steps) % self.count())
    }

    pub fn behind(self, steps: u32) -> Run {
        self.ahead(self.count() - steps)
    }

    /// The positions of `count` hosts, from the one that is `steps` ahead.
    pub fn stretch(self, steps: u32, count: u32) -> Run {
        let start = |steps| match self.team.steps_between(self.own().first, self.ahead(steps).first)
        {
            0 if steps > 0 => self.team.len(),
            positions => positions,
        };
        Run { first: self.ahead(steps).first, len: start(steps + count) - start(steps) }
    }

    /// The other ranks of this node.
    pub fn neighbours(self) -> impl DoubleEndedIterator<Item = Position> {
        let (first, node) = (self.own().first, self.team.sharing(self.level));
        node.peers_ahead().map(move |peer| Position(first.0 + peer.0))
    }

    /// The rank that speaks for this node: `root` if that is here, else the first.
    pub fn leader(self, root: Position) -> Position {
        Pick::head(self.own(), root)
    }

    /// The leaders of all hosts, and the root's place among them, if this rank is one.
    pub fn leaders(self, root: Position) -> Option<(Group<'a>, Position)> {
        let leaders = self.team.one_of_each(self.level, self.team.all(), Pick::Head(root))?;
        Some((leaders, self.host_of(root)))
    }

    /// The groups through which this rank reaches its leader, each with its head: its cell, then
    /// for as long as it is a head itself, the heads that share the next level out.
    pub fn tiers(self, root: Position) -> impl DoubleEndedIterator<Item = (Group<'a>, Position)> {
        let (team, cell) = (self.team.with_radix(CELL), cell_level(self.team.map()));
        let tier = move |outer: Level| {
            let within = team.run_sharing(outer);
            let head = Pick::head(within, root);
            if outer == cell {
                return Some((team.sharing(cell), Position(head.0 - within.first.0)));
            }
            let inner = Level::ALL[outer as usize + 1];
            let heads = team.one_of_each(inner, within, Pick::Head(root))?;
            let number = |at| team.map().groups(inner).group_of(at);
            Some((heads, Position(number(head) - number(within.first))))
        };
        let outwards =
            Level::ALL.into_iter().take(cell as usize + 1).skip(self.level as usize).rev();
        outwards.filter_map(tier).filter(|(group, _)| group.len() > 1)
    }
}

/// The rank of `host` that handles the block of position `block`, which is its owner if it is there.
pub(super) fn carrier(host: Run, block: Position) -> Position {
    let turn = (i64::from(block.0) - i64::from(host.first.0)).rem_euclid(host.len.into());
    Position(host.first.0 + turn as u32)
}

/// The positions of `blocks`, which does not wrap, for which `by` is the [`carrier`] on its `host`.
pub(super) fn carried(host: Run, by: Position, blocks: Run) -> impl Iterator<Item = Position> {
    let first = carrier(Run { first: blocks.first, len: host.len }, by);
    (first.0..blocks.first.0 + blocks.len).step_by(host.len as usize).map(Position)
}
