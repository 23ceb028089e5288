//! Scans across hosts, which go by rank: a host is a run of consecutive ranks here.
//!
//! On any other placement the runs are as long as the hosts are large. The result is still right,
//! and the prices are asked for as if each rank had a host of its own.

use super::{CELL, Cluster, Fixed, Nodes, Position, Price, Script, Traffic, Vector};
use crate::algos::cost::TeamSize;
use crate::algos::flat::prefix::{self, Prefix};
use crate::algos::flat::tree;
use crate::algos::group::Pick;
use crate::topo::{Level, RankMap};

/// `cluster` as a walk in the order of the ranks finds it.
pub(crate) fn in_rank_order(map: &RankMap, cluster: Cluster) -> Cluster {
    // Each host begins with its lowest rank, so those tell whether any two interleave.
    let hosts = map.groups(Level::Host);
    let mut firsts = (0..hosts.count()).map(|host| hosts.run(host).first);
    if map.is_in_rank_order() || firsts.all(|first| map.rank(first).0 == first.0) {
        return cluster;
    }
    Cluster { hosts: cluster.ranks, node: 1, cell: 1, rails: 1, ..cluster }
}

/// (H - 1)ν, which later segments follow. No link carries more than n.
pub(crate) fn chain_price(cluster: Cluster) -> Price {
    let within =
        TeamSize { size: (cluster.ranks + 1 - cluster.hosts).max(2), ..cluster.among_hosts() };
    let hops = cluster.other_hosts();
    let network = Traffic { busiest: Fixed::ONE, ..Traffic::even(hops, Fixed::TWO, hops) };
    Price { nodes: prefix::chain_cost(within), network }
}

/// ⌈log p⌉ν. In the longer rounds, all of a node's ranks send across.
pub(crate) fn doubling_price(cluster: Cluster) -> Price {
    let steps = TeamSize { size: cluster.ranks, ..cluster.among_hosts() }.levels(2);
    let bytes = (cluster.levels(2) + 1) * cluster.node - 1;
    let network = Traffic::even(steps, 2 * steps, bytes);
    Price { nodes: cluster.in_node(prefix::doubling_cost), network }
}

/// (1 + ⌈log (H - 1)⌉)ν.
pub(crate) fn leaders_price(cluster: Cluster) -> Price {
    let steps = Fixed::from(1 + (cluster.hosts - 1).next_power_of_two().ilog2());
    let nodes = cluster.in_node(prefix::doubling_cost) + cluster.in_node(tree::bcast_cost);
    Price { nodes, network: Traffic::even(steps, 2 * steps, steps) }
}

/// A scan within each node. Its last rank learns the sum of the nodes before it, and shares that.
pub(crate) fn leaders(s: &mut Script, vector: Vector, prefix: Prefix) {
    let (team, Vector { input, output, .. }) = (s.group(), vector);
    let node = team.sharing(Level::Host).with_radix(CELL);
    let (within, before) = (s.scratch(input.len), s.scratch(input.len));
    prefix::doubling(&mut s.among(node), Vector { output: within, ..vector }, prefix);
    let has_within = node.me().0 >= prefix.lag();

    if let Some(leaders) = team.one_of_each(Level::Host, team.all(), Pick::Last) {
        let total = match prefix {
            Prefix::Inclusive => within,
            Prefix::Exclusive if !has_within => input,
            Prefix::Exclusive => {
                let total = s.scratch(input.len);
                s.round().reduce(within, input, total);
                total
            }
        };
        let totals = Vector { input: total, output: before, ..vector };
        prefix::doubling(&mut s.among(leaders), totals, Prefix::Exclusive);
    }

    let has_before = Nodes::new(team).own().first != Position(0);
    if has_before && node.len() > 1 {
        tree::bcast(&mut s.among(node), Position(node.len() - 1), before);
    }
    match (has_before, has_within) {
        (true, true) => s.round().reduce(before, within, output),
        (true, false) => s.round().copy(before, output),
        (false, true) => s.round().copy(within, output),
        (false, false) => s,
    };
}
