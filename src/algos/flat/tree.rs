//! K-nomial trees, of which the binomial tree is K = 2. They have d = ⌈log_K p⌉ levels.
//!
//! Count positions from the root in base K: a node's parent clears its lowest non-zero digit, so
//! every subtree is a run of positions.

use super::{Blocks, Cost, Fixed, Group, Position, Run, Script, Span, TeamSize, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Node<'a, const K: u32> {
    group: Group<'a>,
    /// Steps from the root.
    index: u32,
    /// Levels below this node, in a full tree.
    height: u32,
}

impl<'a, const K: u32> Node<'a, K> {
    pub fn new(group: Group<'a>, root: Position) -> Self {
        let index = group.steps_from(root);
        let levels = (group.len() - 1).ilog(K) + 1;
        let height = (0..levels).find(|&level| !(index / K.pow(level)).is_multiple_of(K));
        Self { group, index, height: height.unwrap_or(levels) }
    }

    pub fn parent(self) -> Option<Position> {
        (self.index > 0).then(|| {
            let unit = K.pow(self.height);
            self.group.behind(self.index / unit % K * unit)
        })
    }

    /// The positions in this node's subtree.
    pub fn size(self) -> u32 {
        K.saturating_pow(self.height).min(self.group.len() - self.index)
    }

    /// Each child's subtree, which begins with the child, and its distance; the nearest first.
    pub fn children(self) -> impl DoubleEndedIterator<Item = (Run, u32)> {
        let size = self.size();
        (0..self.height).map(|level| K.pow(level)).flat_map(move |unit| {
            (1..K.min(size.div_ceil(unit))).map(move |digit| {
                let steps = digit * unit;
                (Run { first: self.group.ahead(steps), len: unit.min(size - steps) }, steps)
            })
        })
    }
}

/// The tree's levels, and the root's children.
pub(crate) fn measure<const K: u32>(team: TeamSize) -> (Fixed, Fixed) {
    let full = (team.size - 1).ilog(K);
    (team.levels(K), Fixed::from(full * (K - 1) + (team.size - 1) / K.pow(full)))
}

pub(crate) fn fanin<const K: u32>(s: &mut Script, root: Position) {
    let node = Node::<K>::new(s.group(), root);
    s.round();
    for (child, _) in node.children() {
        s.wait(child.first);
    }
    if let Some(parent) = node.parent() {
        s.round().signal(parent);
    }
}

pub(crate) fn fanout<const K: u32>(s: &mut Script, root: Position) {
    let node = Node::<K>::new(s.group(), root);
    if let Some(parent) = node.parent() {
        s.round().wait(parent);
    }
    s.round();
    for (child, _) in node.children().rev() {
        s.signal(child.first);
    }
}

pub(crate) fn barrier<const K: u32>(s: &mut Script) {
    fanin::<K>(s, Position(0));
    fanout::<K>(s, Position(0));
}

/// d(α + Kμ + 2nβ).
pub(crate) fn bcast_cost<const K: u32>(team: TeamSize) -> Cost {
    let (levels, children) = measure::<K>(team);
    let parents = Fixed::from((team.size - 1).div_ceil(K));
    Cost {
        waits: levels,
        messages: children + levels,
        path: 2 * levels,
        busiest: levels.min(Fixed::TWO),
        mean: (team.peers() + parents) / team.ranks(),
    }
}

pub(crate) fn bcast<const K: u32>(s: &mut Script, root: Position, data: Span) {
    let node = Node::<K>::new(s.group(), root);
    if let Some(parent) = node.parent() {
        s.round().recv(parent, data);
    }
    s.round();
    for (child, _) in node.children().rev() {
        s.send(child.first, data);
    }
}

/// d(α + Kμ + Knβ).
pub(crate) fn reduce_cost<const K: u32>(team: TeamSize) -> Cost {
    let (levels, children) = measure::<K>(team);
    let (path, mean) = (children + levels, 2 * team.peers() / team.ranks());
    Cost { waits: levels, messages: path, path, busiest: children, mean }
}

pub(crate) fn reduce<const K: u32>(s: &mut Script, root: Position, vector: Vector) {
    let node = Node::<K>::new(s.group(), root);
    let sum = match node.parent() {
        None => vector.output,
        Some(_) if node.size() == 1 => vector.input,
        Some(_) => s.scratch(vector.input.len),
    };
    s.round().accumulate(vector.input, node.children().map(|(child, _)| child.first), sum);
    if let Some(parent) = node.parent() {
        s.round().send(parent, sum);
    }
}

/// Up the tree and down again, for an allreduce or a barrier.
pub(crate) fn allreduce_cost<const K: u32>(team: TeamSize) -> Cost {
    reduce_cost::<K>(team) + bcast_cost::<K>(team)
}

pub(crate) fn allreduce<const K: u32>(s: &mut Script, vector: Vector) {
    reduce::<K>(s, Position(0), vector);
    bcast::<K>(s, Position(0), vector.output);
}

/// d(α + Kμ) + about 2pnβ, for a gather or a scatter.
pub(crate) fn gather_cost<const K: u32>(team: TeamSize) -> Cost {
    let (levels, children) = measure::<K>(team);
    let hops = (levels * (K - 1) / K).max(Fixed::ONE);
    let busiest = if team.packed { team.ranks() } else { 2 * team.ranks() };
    // A leaf stages its block, and above it the largest subtree is gathered and staged.
    let path = 1 + 2 * Fixed::from((team.size - 1) / K) + busiest;
    Cost { waits: levels, messages: children + levels, path, busiest, mean: 2 * hops }
}

/// Each node sends its parent the blocks of its subtree as one message.
pub(crate) fn gather<const K: u32>(s: &mut Script, root: Position, mine: Span, all: &Blocks) {
    let (node, n) = (Node::<K>::new(s.group(), root), mine.len);
    s.round();
    if let Some(parent) = node.parent() {
        let bundle = if node.size() == 1 { mine } else { s.scratch(node.size() as usize * n) };
        s.copy(mine, bundle.part(0, n));
        for (child, steps) in node.children() {
            s.recv(child.first, bundle.part(steps as usize * n, child.len as usize * n));
        }
        s.round().send(parent, bundle);
        return;
    }
    s.copy(mine, all.mine());
    for (child, _) in node.children() {
        s.recv_blocks(all, child);
    }
}

/// Each node gets the blocks of its subtree from its parent as one message.
pub(crate) fn scatter<const K: u32>(s: &mut Script, root: Position, all: &Blocks, mine: Span) {
    let (node, n) = (Node::<K>::new(s.group(), root), mine.len);
    s.round();
    if let Some(parent) = node.parent() {
        let bundle = if node.size() == 1 { mine } else { s.scratch(node.size() as usize * n) };
        s.recv(parent, bundle).round();
        for (child, steps) in node.children().rev() {
            s.send(child.first, bundle.part(steps as usize * n, child.len as usize * n));
        }
        s.copy(bundle.part(0, n), mine);
        return;
    }
    for (child, _) in node.children().rev() {
        s.send_blocks(all, child);
    }
    s.copy(all.mine(), mine);
}
