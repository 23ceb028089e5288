//! Short blocks to and from a root: a k-nomial tree of leaders, with one bundle for each subtree.

use super::{Blocks, Cluster, Cost, Fixed, Nodes, Position, Price, Run, Script, Span, Traffic};
use crate::algos::flat::{direct, tree};

/// A leader's place in the tree.
struct Funnel<'a, const K: u32> {
    nodes: Nodes<'a>,
    node: Option<tree::Node<'a, K>>,
    /// The leader above this one.
    parent: Option<Position>,
}

impl<'a, const K: u32> Funnel<'a, K> {
    /// `None` unless this rank is a leader.
    fn new(nodes: Nodes<'a>, root: Position) -> Option<Self> {
        let (leaders, root) = nodes.leaders(root)?;
        let node = (leaders.len() > 1).then(|| tree::Node::new(leaders, root));
        let parent = node.and_then(tree::Node::parent).map(|parent| leaders.in_team(parent));
        Some(Self { nodes, node, parent })
    }

    /// Who sends or gets which positions' blocks: the node's other ranks, then the leaders below.
    fn branches(&self) -> impl Iterator<Item = Run> {
        let (nodes, children) = (self.nodes, self.node.into_iter().flat_map(tree::Node::children));
        let subtrees = children.map(move |(hosts, steps)| nodes.stretch(steps, hosts.len));
        nodes.neighbours().map(|first| Run { first, len: 1 }).chain(subtrees)
    }

    /// The ranks at and below this leader.
    fn ranks(&self) -> usize {
        self.nodes.stretch(0, self.node.map_or(1, tree::Node::size)).len as usize
    }

    /// Where the blocks of `branch`, of `n` bytes each, lie in the bundle of a leader with a parent.
    fn slot(&self, bundle: Span, branch: Run, n: usize) -> Span {
        let start = self.nodes.team.steps_between(self.nodes.team.me(), branch.first);
        bundle.part(start as usize * n, branch.len as usize * n)
    }
}

/// ⌈log_K H⌉ν, and on the root's link all remote blocks, which the levels below have passed on.
pub(crate) fn price<const K: u32>(cluster: Cluster) -> Price {
    let (tree, remote) = (Traffic::tree::<K>(cluster), cluster.remote_ranks());
    let below = if cluster.hosts > K { remote / (K - 1) } else { Fixed::ZERO };
    let packing = Cost::even(0, 0, cluster.ranks);
    let nodes = cluster.in_node(direct::gather_cost) + packing;
    Price { nodes, network: Traffic { path: remote + below, busiest: remote, ..tree } }
}

pub(crate) fn gather<const K: u32>(s: &mut Script, root: Position, mine: Span, all: &Blocks) {
    let (nodes, n) = (Nodes::new(s.group()), mine.len);
    let Some(funnel) = Funnel::<K>::new(nodes, root) else {
        s.round().send(nodes.leader(root), mine);
        return;
    };
    s.round();
    if let Some(parent) = funnel.parent {
        let bundle = s.scratch(funnel.ranks() * n);
        s.copy(mine, bundle.part(0, n));
        for branch in funnel.branches() {
            s.recv(branch.first, funnel.slot(bundle, branch, n));
        }
        s.round().send(parent, bundle);
        return;
    }
    s.copy(mine, all.mine());
    for branch in funnel.branches() {
        s.recv_blocks(all, branch);
    }
}

pub(crate) fn scatter<const K: u32>(s: &mut Script, root: Position, all: &Blocks, mine: Span) {
    let (nodes, n) = (Nodes::new(s.group()), mine.len);
    let Some(funnel) = Funnel::<K>::new(nodes, root) else {
        s.round().recv(nodes.leader(root), mine);
        return;
    };
    s.round();
    if let Some(parent) = funnel.parent {
        let bundle = s.scratch(funnel.ranks() * n);
        s.recv(parent, bundle).round();
        for branch in funnel.branches() {
            s.send(branch.first, funnel.slot(bundle, branch, n));
        }
        s.copy(bundle.part(0, n), mine);
        return;
    }
    for branch in funnel.branches() {
        s.send_blocks(all, branch);
    }
    s.copy(all.mine(), mine);
}
