//! Short blocks to and from a root: a k-nomial tree of leaders, with one bundle for each subtree.

use super::{Blocks, Cluster, Cost, Fixed, Nodes, Position, Price, Run, Script, Span, Traffic};
use crate::algos::flat::direct;
use crate::algos::flat::tree::{self, Uplink};

/// ⌈log_K H⌉ν, and on the root's link all remote blocks, which the levels below have passed on.
pub(crate) fn price<const K: u32>(cluster: Cluster) -> Price {
    let (tree, remote) = (Traffic::tree::<K>(cluster), cluster.remote_ranks());
    let below = if cluster.hosts > K { remote / (K - 1) } else { Fixed::ZERO };
    let packing = Cost::even(0, 0, cluster.ranks);
    let nodes = cluster.in_node(direct::gather_cost) + packing;
    Price { nodes, network: Traffic { path: remote + below, busiest: remote, ..tree } }
}

pub(crate) fn gather<const K: u32>(s: &mut Script, root: Position, mine: Span, all: &Blocks) {
    let (uplink, subtrees) = links::<K>(s, root, mine);
    tree::gather_along(s, uplink, subtrees, mine, all);
}

pub(crate) fn scatter<const K: u32>(s: &mut Script, root: Position, all: &Blocks, mine: Span) {
    let (uplink, subtrees) = links::<K>(s, root, mine);
    tree::scatter_along(s, uplink, subtrees, all, mine);
}

/// This rank's uplink and subtrees. A leader's are its node's other ranks, then the hosts below.
fn links<'a, const K: u32>(
    s: &mut Script<'a>,
    root: Position,
    mine: Span,
) -> (Option<Uplink>, impl Iterator<Item = Run> + use<'a, K>) {
    let nodes = Nodes::new(s.group());
    let leaders = nodes.leaders(root);
    let several = leaders.filter(|(leaders, _)| leaders.len() > 1);
    let node = several.map(|(leaders, root)| (leaders, tree::Node::<K>::new(leaders, root)));
    let uplink = match leaders {
        None => Some(Uplink { parent: nodes.leader(root), bundle: mine }),
        Some(_) => node.and_then(|(leaders, node)| {
            let (parent, ranks) = (leaders.in_team(node.parent()?), nodes.stretch(0, node.size()));
            Some(Uplink { parent, bundle: s.scratch(ranks.len as usize * mine.len) })
        }),
    };
    let local = leaders.into_iter().flat_map(move |_| nodes.neighbours());
    let remote = node.into_iter().flat_map(move |(leaders, node)| {
        let distance = move |hosts: Run| leaders.steps_between(leaders.me(), hosts.first);
        node.children().map(move |hosts| nodes.stretch(distance(hosts), hosts.len))
    });
    (uplink, local.map(|first| Run { first, len: 1 }).chain(remote))
}
