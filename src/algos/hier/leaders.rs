//! Short vectors and signals: up a tree in each node, once among the leaders, and down again.

use super::{Cluster, Cost, Fixed, Nodes, Position, Price, Reduce, Script, Span, Traffic, Vector};
use crate::algos::flat::{multiplying, tree};

const FIRST: Position = Position(0);

/// Reduces a node's vectors, and says where its leader holds the sum: in the output if it has one.
pub(super) fn reduce_node(
    s: &mut Script,
    nodes: Nodes,
    root: Position,
    mut vector: Vector,
    flat: Reduce,
) -> Vector {
    for (tier, head) in nodes.tiers(root) {
        if tier.me() == head && vector.output.len == 0 {
            vector.output = s.scratch(vector.input.len);
        }
        flat(&mut s.among(tier), head, vector);
        vector.input = vector.output;
    }
    vector
}

pub(super) fn bcast_node(s: &mut Script, nodes: Nodes, root: Position, data: Span) {
    for (tier, head) in nodes.tiers(root).rev() {
        tree::bcast(&mut s.among(tier), head, data);
    }
}

fn fanin_node(s: &mut Script, nodes: Nodes, root: Position) {
    for (tier, head) in nodes.tiers(root) {
        tree::fanin(&mut s.among(tier), head);
    }
}

fn fanout_node(s: &mut Script, nodes: Nodes, root: Position) {
    for (tier, head) in nodes.tiers(root).rev() {
        tree::fanout(&mut s.among(tier), head);
    }
}

/// Runs `flat` among the leaders, if this rank is one of several.
fn across(s: &mut Script, nodes: Nodes, root: Position, flat: impl FnOnce(&mut Script, Position)) {
    if let Some((leaders, root)) = nodes.leaders(root)
        && leaders.len() > 1
    {
        flat(&mut s.among(leaders), root);
    }
}

pub(super) fn reduce_node_cost(cluster: Cluster) -> Cost {
    cluster.in_cell(tree::reduce_cost) + cluster.among_cells(tree::reduce_cost)
}

pub(super) fn bcast_node_cost(cluster: Cluster) -> Cost {
    cluster.in_cell(tree::bcast_cost) + cluster.among_cells(tree::bcast_cost)
}

/// ⌈log_k H⌉ν, for a broadcast or a fanout.
pub(crate) fn bcast_price(cluster: Cluster) -> Price {
    Price { nodes: bcast_node_cost(cluster), network: Traffic::down_tree(cluster) }
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span) {
    let nodes = Nodes::new(s.group());
    across(s, nodes, root, |s, root| tree::bcast(s, root, data));
    bcast_node(s, nodes, root, data);
}

pub(crate) fn fanout(s: &mut Script, root: Position) {
    let nodes = Nodes::new(s.group());
    across(s, nodes, root, tree::fanout);
    fanout_node(s, nodes, root);
}

/// ⌈log_k H⌉ν, for a reduce or a fanin.
pub(crate) fn reduce_price(cluster: Cluster) -> Price {
    Price { nodes: reduce_node_cost(cluster), network: Traffic::up_tree(cluster) }
}

pub(crate) fn reduce(s: &mut Script, root: Position, vector: Vector) {
    let nodes = Nodes::new(s.group());
    let vector = reduce_node(s, nodes, root, vector, tree::reduce);
    across(s, nodes, root, |s, root| tree::reduce(s, root, vector));
}

pub(crate) fn fanin(s: &mut Script, root: Position) {
    let nodes = Nodes::new(s.group());
    fanin_node(s, nodes, root);
    across(s, nodes, root, tree::fanin);
}

fn round_trip(cluster: Cluster, network: Traffic) -> Price {
    Price { nodes: reduce_node_cost(cluster) + bcast_node_cost(cluster), network }
}

/// ν, with H - 1 messages each way, for an allreduce or a barrier.
pub(crate) fn direct_price(cluster: Cluster) -> Price {
    let others = cluster.other_hosts();
    round_trip(cluster, Traffic::even(1, 2 * others, cluster.far(others)))
}

/// ⌈log_k H⌉ν, with about k - 1 messages each way in each step, for an allreduce or a barrier.
pub(crate) fn multiplying_price(cluster: Cluster) -> Price {
    let (steps, sent) = multiplying::measure(cluster.among_hosts());
    let sent = Fixed::from(sent);
    round_trip(cluster, Traffic::even(steps, 2 * sent, cluster.at_all_distances(sent)))
}

/// `flat` runs among the leaders.
pub(crate) fn allreduce(s: &mut Script, vector: Vector, flat: fn(&mut Script, Vector)) {
    let nodes = Nodes::or_cells(s.group());
    let vector = reduce_node(s, nodes, FIRST, vector, tree::reduce);
    across(s, nodes, FIRST, |s, _| flat(s, vector));
    bcast_node(s, nodes, FIRST, vector.output);
}

pub(crate) fn barrier(s: &mut Script, flat: fn(&mut Script)) {
    let nodes = Nodes::or_cells(s.group());
    fanin_node(s, nodes, FIRST);
    across(s, nodes, FIRST, |s, _| flat(s));
    fanout_node(s, nodes, FIRST);
}
