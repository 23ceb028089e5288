//! K-nomial trees, of the group's radix k; the binomial tree is k = 2. They have d = ⌈log_k p⌉ levels.
//!
//! Count positions from the root in base k: a node's parent clears its lowest non-zero digit, so
//! every subtree is a run of positions.

use super::{Blocks, Cost, Fixed, Group, Position, Run, Script, Span, TeamSize, Vector};

#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    group: Group<'a>,
    /// Steps from the root.
    index: u32,
    /// Levels below this node, in a full tree.
    height: u32,
}

impl<'a> Node<'a> {
    pub fn new(group: Group<'a>, root: Position) -> Self {
        let (index, k) = (group.steps_between(root, group.me()), group.radix());
        let levels = (group.len() - 1).ilog(k) + 1;
        let height = (0..levels).find(|&level| !(index / k.pow(level)).is_multiple_of(k));
        Self { group, index, height: height.unwrap_or(levels) }
    }

    pub fn parent(self) -> Option<Position> {
        (self.index > 0).then(|| {
            let k = self.group.radix();
            let unit = k.pow(self.height);
            self.group.behind(self.index / unit % k * unit)
        })
    }

    /// The positions in this node's subtree.
    pub fn size(self) -> u32 {
        self.group.radix().saturating_pow(self.height).min(self.group.len() - self.index)
    }

    /// Each child's subtree, which begins with the child; the nearest first.
    pub fn children(self) -> impl DoubleEndedIterator<Item = Run> {
        let (size, k) = (self.size(), self.group.radix());
        (0..self.height).map(move |level| k.pow(level)).flat_map(move |unit| {
            (1..k.min(size.div_ceil(unit))).map(move |digit| {
                let steps = digit * unit;
                Run { first: self.group.ahead(steps), len: unit.min(size - steps) }
            })
        })
    }

    fn uplink(self, s: &mut Script, mine: Span) -> Option<Uplink> {
        let (parent, size) = (self.parent()?, self.size() as usize);
        Some(Uplink { parent, bundle: if size == 1 { mine } else { s.scratch(size * mine.len) } })
    }
}

/// The tree's levels, and the root's children.
pub(crate) fn measure(team: TeamSize) -> (Fixed, Fixed) {
    let k = team.radix;
    let full = (team.size - 1).ilog(k);
    (Fixed::from(full + 1), Fixed::from(full * (k - 1) + (team.size - 1) / k.pow(full)))
}

pub(crate) fn fanin(s: &mut Script, root: Position) {
    let node = Node::new(s.group(), root);
    s.round();
    for child in node.children() {
        s.wait(child.first);
    }
    if let Some(parent) = node.parent() {
        s.round().signal(parent);
    }
}

pub(crate) fn fanout(s: &mut Script, root: Position) {
    let node = Node::new(s.group(), root);
    if let Some(parent) = node.parent() {
        s.round().wait(parent);
    }
    s.round();
    for child in node.children().rev() {
        s.signal(child.first);
    }
}

pub(crate) fn barrier(s: &mut Script) {
    fanin(s, Position(0));
    fanout(s, Position(0));
}

/// d(α + kμ + 2nβ).
pub(crate) fn bcast_cost(team: TeamSize) -> Cost {
    let (levels, children) = measure(team);
    let parents = Fixed::from((team.size - 1).div_ceil(team.radix));
    Cost {
        waits: levels,
        messages: children + levels,
        path: 2 * levels,
        busiest: levels.min(Fixed::TWO),
        mean: (team.peers() + parents) / team.ranks(),
    }
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    let node = Node::new(s.group(), root);
    if let Some(parent) = node.parent() {
        s.round().recv(parent, data);
    }
    s.round();
    for child in node.children().rev() {
        s.send(child.first, data);
    }
}

/// d(α + kμ + knβ).
pub(crate) fn reduce_cost(team: TeamSize) -> Cost {
    let (levels, children) = measure(team);
    let (path, mean) = (children + levels, 2 * team.peers() / team.ranks());
    Cost { waits: levels, messages: path, path, busiest: children, mean }
}

pub(crate) fn reduce(s: &mut Script, root: Position, vector: Vector) {
    let node = Node::new(s.group(), root);
    let sum = match node.parent() {
        None => vector.output,
        Some(_) if node.size() == 1 => vector.input,
        Some(_) => s.scratch(vector.input.len),
    };
    s.round().accumulate(vector.input, node.children().map(|child| child.first), sum);
    if let Some(parent) = node.parent() {
        s.round().send(parent, sum);
    }
}

/// Up the tree and down again, for an allreduce or a barrier.
pub(crate) fn allreduce_cost(team: TeamSize) -> Cost {
    reduce_cost(team) + bcast_cost(team)
}

pub(crate) fn allreduce(s: &mut Script, vector: Vector) {
    reduce(s, Position(0), vector);
    bcast(s, Position(0), vector.output);
}

/// d(α + kμ) + about 2pnβ, for a gather or a scatter.
pub(crate) fn gather_cost(team: TeamSize) -> Cost {
    let (levels, children) = measure(team);
    let hops = (levels * (team.radix - 1) / team.radix).max(Fixed::ONE);
    let busiest = if team.packed { team.ranks() } else { 2 * team.ranks() };
    // A leaf stages its block, and above it the largest subtree is gathered and staged.
    let path = 1 + 2 * Fixed::from((team.size - 1) / team.radix) + busiest;
    Cost { waits: levels, messages: children + levels, path, busiest, mean: 2 * hops }
}

pub(crate) fn gather(s: &mut Script, root: Position, mine: Span, all: &Blocks) {
    let node = Node::new(s.group(), root);
    let uplink = node.uplink(s, mine);
    gather_along(s, uplink, node.children(), mine, all);
}

pub(crate) fn scatter(s: &mut Script, root: Position, all: &Blocks, mine: Span) {
    let node = Node::new(s.group(), root);
    let uplink = node.uplink(s, mine);
    scatter_along(s, uplink, node.children().rev(), all, mine);
}

/// A rank's parent, and the message between them: the blocks of the rank's subtree, its own first.
pub(crate) struct Uplink {
    pub parent: Position,
    pub bundle: Span,
}

/// Where the blocks of `subtree`, of `n` bytes each, lie in this rank's bundle.
fn slot(group: Group, bundle: Span, subtree: Run, n: usize) -> Span {
    let start = group.steps_between(group.me(), subtree.first);
    bundle.part(start as usize * n, subtree.len as usize * n)
}

/// A gather along any tree whose subtrees are runs of positions. The root has no uplink.
pub(crate) fn gather_along(
    s: &mut Script,
    uplink: Option<Uplink>,
    subtrees: impl Iterator<Item = Run>,
    mine: Span,
    all: &Blocks,
) {
    let Some(Uplink { parent, bundle }) = uplink else {
        s.round().copy(mine, all.mine());
        return subtrees.for_each(|subtree| s.recv_blocks(all, subtree));
    };
    s.round().copy(mine, bundle);
    for subtree in subtrees {
        s.recv(subtree.first, slot(s.group(), bundle, subtree, mine.len));
    }
    s.round().send(parent, bundle);
}

/// [`gather_along`], backwards.
pub(crate) fn scatter_along(
    s: &mut Script,
    uplink: Option<Uplink>,
    subtrees: impl Iterator<Item = Run>,
    all: &Blocks,
    mine: Span,
) {
    s.round();
    let Some(Uplink { parent, bundle }) = uplink else {
        subtrees.for_each(|subtree| s.send_blocks(all, subtree));
        s.copy(all.mine(), mine);
        return;
    };
    s.recv(parent, bundle).round();
    for subtree in subtrees {
        s.send(subtree.first, slot(s.group(), bundle, subtree, mine.len));
    }
    s.copy(bundle, mine);
}
