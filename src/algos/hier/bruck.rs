//! Short blocks, of any lengths: leaders swap bundles at distances 1, 2, 4 and so on (Bruck).
//!
//! A node's bundle holds all blocks in ring order from its own on, so that every message is one
//! span. Each block still enters or leaves each host only once.

use super::{Blocks, Cluster, Cost, Fixed, Nodes, Operand, Position, Price, Script, Span};
use super::{Traffic, Vector, leaders};
use crate::algos::flat::direct;

/// The distances, and how many hosts' blocks travel over each.
fn hops(nodes: Nodes) -> impl DoubleEndedIterator<Item = (u32, u32)> {
    let hosts = nodes.count();
    let distances = (0..hosts.next_power_of_two().ilog2()).map(|level| 1 << level);
    distances.map(move |distance: u32| (distance, distance.min(hosts - distance)))
}

/// The part of `bundle` for `count` hosts, from the one that is `steps` ahead.
fn hosts_in(bundle: Span, nodes: Nodes, all: &Blocks, steps: u32, count: u32) -> Span {
    bundle.part(all.len_of(nodes.stretch(0, steps)), all.len_of(nodes.stretch(steps, count)))
}

/// ⌈log H⌉ν, and on each link the blocks of all hosts but one.
fn price(cluster: Cluster, whole: Cost) -> Price {
    let (steps, ranks) = (cluster.levels(2), Fixed::from(cluster.ranks));
    let packing = Cost::even(0, 0, ranks);
    let nodes = cluster.in_node(direct::gather_cost) + whole.times(ranks) + packing;
    Price { nodes, network: Traffic::even(steps, 2 * steps, cluster.remote_ranks()) }
}

pub(crate) fn allgather_price(cluster: Cluster) -> Price {
    price(cluster, leaders::bcast_node_cost(cluster))
}

pub(crate) fn allgather(s: &mut Script, mine: Span, all: &Blocks) {
    let nodes = Nodes::new(s.group());
    let (leader, everyone) = (nodes.own().first, nodes.stretch(0, nodes.count()));
    let bundle = s.scratch(all.len_of(everyone));
    if s.group().me() == leader {
        s.round().copy(mine, bundle.part(0, mine.len));
        for (peer, slot) in all.slots(nodes.own(), bundle).skip(1) {
            s.recv(peer, slot);
        }
        for (distance, count) in hops(nodes) {
            s.round()
                .send(nodes.behind(distance).first, hosts_in(bundle, nodes, all, 0, count))
                .recv(nodes.ahead(distance).first, hosts_in(bundle, nodes, all, distance, count));
        }
    } else {
        s.round().send(leader, mine);
    }
    leaders::bcast_node(s, Position(0), bundle);
    s.round().unpack(bundle, all, everyone);
}

pub(crate) fn reduce_scatter_price(cluster: Cluster) -> Price {
    price(cluster, leaders::reduce_node_cost(cluster))
}

/// The allgather, backwards.
pub(crate) fn reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    let nodes = Nodes::new(s.group());
    let (leader, everyone) = (nodes.own().first, nodes.stretch(0, nodes.count()));
    let bundle = s.scratch(all.len_of(everyone));
    s.round().pack(all, everyone, bundle);
    // A tree never cuts its vector, so the whole bundle may pass for one element.
    let vector = Vector { input: bundle, output: bundle, element: bundle.len };
    leaders::reduce_node(s, Position(0), vector);
    if s.group().me() != leader {
        s.round().recv(leader, mine);
        return;
    }
    for (distance, count) in hops(nodes).rev() {
        let kept = hosts_in(bundle, nodes, all, 0, count);
        s.round()
            .send(nodes.ahead(distance).first, hosts_in(bundle, nodes, all, distance, count))
            .recv_reduce(nodes.behind(distance).first, Operand::Left(kept), kept);
    }
    s.round();
    for (peer, slot) in all.slots(nodes.own(), bundle).skip(1) {
        s.send(peer, slot);
    }
    s.copy(bundle.part(0, mine.len), mine);
}
