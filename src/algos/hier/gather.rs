//! Short blocks to and from a root: a k-nomial tree of leaders, with one bundle for each subtree.

use super::{Blocks, Cluster, Cost, Fixed, Nodes, Position, Price, Run, Script, Span, Traffic};
use crate::algos::flat::direct;
use crate::algos::flat::tree::{self, Uplink};

/// ⌈log_k H⌉ν, and on the root's link all remote blocks, which the levels below have passed on.
pub(crate) fn price(cluster: Cluster) -> Price {
    let (tree, remote) = (Traffic::up_tree(cluster), cluster.remote_ranks());
    let below =
        if cluster.hosts > cluster.radix { remote / (cluster.radix - 1) } else { Fixed::ZERO };
    let packing = Cost::even(0, 0, remote);
    let nodes = cluster.in_node(direct::gather_cost) + packing;
    Price { nodes, network: Traffic { path: remote + below, busiest: remote, ..tree } }
}

pub(crate) fn gather(s: &mut Script, root: Position, mine: Span, all: &Blocks) {
    let (uplink, subtrees) = links(s, root, mine);
    tree::gather_along(s, uplink, subtrees, mine, all);
}

pub(crate) fn scatter(s: &mut Script, root: Position, all: &Blocks, mine: Span) {
    let (uplink, subtrees) = links(s, root, mine);
    // The largest subtrees have the furthest to go.
    tree::scatter_along(s, uplink, subtrees.rev(), all, mine);
}

/// This rank's uplink and subtrees. A leader's are its node's other ranks, then the hosts below.
fn links<'a>(
    s: &mut Script<'a>,
    root: Position,
    mine: Span,
) -> (Option<Uplink>, impl DoubleEndedIterator<Item = Run> + use<'a>) {
    let nodes = Nodes::or_cells(s.group());
    let leaders = nodes.leaders(root);
    let several = leaders.filter(|(leaders, _)| leaders.len() > 1);
    let node = several.map(|(leaders, root)| (leaders, tree::Node::new(leaders, root)));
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
