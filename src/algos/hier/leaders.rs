//! Short vectors and signals: up a tree in each node, once among the leaders, and down again.

use super::{CELL, Cluster, Cost, Fixed, Nodes, Position, Price, Script, Span, Traffic, Vector};
use crate::algos::flat::tree;

const FIRST: Position = Position(0);

/// Reduces a node's vectors, and says where its leader holds the sum: in the output if it has one.
pub(super) fn reduce_node(s: &mut Script, root: Position, mut vector: Vector) -> Vector {
    for (tier, head) in Nodes::new(s.group()).tiers(root) {
        if tier.me() == head && vector.output.len == 0 {
            vector.output = s.scratch(vector.input.len);
        }
        tree::reduce::<CELL>(&mut s.among(tier), head, vector);
        vector.input = vector.output;
    }
    vector
}

pub(super) fn bcast_node(s: &mut Script, root: Position, data: Span) {
    for (tier, head) in Nodes::new(s.group()).tiers(root).rev() {
        tree::bcast::<CELL>(&mut s.among(tier), head, data);
    }
}

fn fanin_node(s: &mut Script, root: Position) {
    for (tier, head) in Nodes::new(s.group()).tiers(root) {
        tree::fanin::<CELL>(&mut s.among(tier), head);
    }
}

fn fanout_node(s: &mut Script, root: Position) {
    for (tier, head) in Nodes::new(s.group()).tiers(root).rev() {
        tree::fanout::<CELL>(&mut s.among(tier), head);
    }
}

/// Runs `flat` among the leaders, if this rank is one of several.
fn across(s: &mut Script, root: Position, flat: impl FnOnce(&mut Script, Position)) {
    if let Some((leaders, root)) = Nodes::new(s.group()).leaders(root)
        && leaders.len() > 1
    {
        flat(&mut s.among(leaders), root);
    }
}

pub(super) fn reduce_node_cost(cluster: Cluster) -> Cost {
    cluster.in_cell(tree::reduce_cost::<CELL>) + cluster.among_cells(tree::reduce_cost::<CELL>)
}

pub(super) fn bcast_node_cost(cluster: Cluster) -> Cost {
    cluster.in_cell(tree::bcast_cost::<CELL>) + cluster.among_cells(tree::bcast_cost::<CELL>)
}

/// ⌈log_K H⌉ν, for a broadcast or a fanout.
pub(crate) fn bcast_price<const K: u32>(cluster: Cluster) -> Price {
    Price { nodes: bcast_node_cost(cluster), network: Traffic::tree::<K>(cluster) }
}

pub(crate) fn bcast<const K: u32>(s: &mut Script, root: Position, data: Span) {
    across(s, root, |s, root| tree::bcast::<K>(s, root, data));
    bcast_node(s, root, data);
}

pub(crate) fn fanout<const K: u32>(s: &mut Script, root: Position) {
    across(s, root, tree::fanout::<K>);
    fanout_node(s, root);
}

/// ⌈log_K H⌉ν, for a reduce or a fanin.
pub(crate) fn reduce_price<const K: u32>(cluster: Cluster) -> Price {
    Price { nodes: reduce_node_cost(cluster), network: Traffic::tree::<K>(cluster) }
}

pub(crate) fn reduce<const K: u32>(s: &mut Script, root: Position, vector: Vector) {
    let vector = reduce_node(s, root, vector);
    across(s, root, |s, root| tree::reduce::<K>(s, root, vector));
}

pub(crate) fn fanin<const K: u32>(s: &mut Script, root: Position) {
    fanin_node(s, root);
    across(s, root, tree::fanin::<K>);
}

fn round_trip(cluster: Cluster, network: Traffic) -> Price {
    Price { nodes: reduce_node_cost(cluster) + bcast_node_cost(cluster), network }
}

/// ν, with H - 1 messages each way, for an allreduce or a barrier.
pub(crate) fn direct_price(cluster: Cluster) -> Price {
    let others = cluster.other_hosts();
    round_trip(cluster, Traffic::even(1, 2 * others, others))
}

/// ⌊log H⌋ν, and 2ν more unless H is a power of two.
pub(crate) fn allreduce_price(cluster: Cluster) -> Price {
    let steps =
        Fixed::from(cluster.hosts.ilog2() + 2 * u32::from(!cluster.hosts.is_power_of_two()));
    round_trip(cluster, Traffic::even(steps, 2 * steps, steps))
}

/// `flat` runs among the leaders.
pub(crate) fn allreduce(s: &mut Script, vector: Vector, flat: fn(&mut Script, Vector)) {
    let vector = reduce_node(s, FIRST, vector);
    across(s, FIRST, |s, _| flat(s, vector));
    bcast_node(s, FIRST, vector.output);
}

/// ⌈log H⌉ν.
pub(crate) fn barrier_price(cluster: Cluster) -> Price {
    let steps = cluster.levels(2);
    round_trip(cluster, Traffic::even(steps, 2 * steps, 0))
}

pub(crate) fn barrier(s: &mut Script, flat: fn(&mut Script)) {
    fanin_node(s, FIRST);
    across(s, FIRST, |s, _| flat(s));
    fanout_node(s, FIRST);
}
