//! An alltoall of short blocks, in which a rank gets one message from each other host.
//!
//! A node's ranks take the destinations in turn. Each collects the node's blocks for its own
//! destinations, and sends each of them one bundle. Every block crosses the network at most once.

use super::nodes::{carried, carrier};
use super::{Blocks, Cluster, Cost, Fixed, Nodes, Position, Price, Run, Script, Traffic};

/// ν, with H - 1 messages each way from every rank, and about 6p blocks copied.
pub(crate) fn price(cluster: Cluster) -> Price {
    let (node, ranks) = (Fixed::from(cluster.node), Fixed::from(cluster.ranks));
    let network =
        Traffic::even(1, 2 * cluster.other_hosts(), cluster.far(node * cluster.remote_ranks()));
    let nodes = Cost::even(1, 2 * node, 6 * ranks);
    Price { nodes, network: Traffic { senders: node, ..network } }
}

pub(crate) fn alltoall(s: &mut Script, input: &Blocks, output: &Blocks) {
    let (team, nodes, n) = (s.group(), Nodes::or_cells(s.group()), input.mine().len);
    let (me, node) = (team.me(), nodes.own());
    let destinations = |by| carried(node, by, team.all());
    let row = destinations(me).count() * n;
    let collected = s.scratch(node.len as usize * row);
    let row_of = |peer: Position| collected.part((peer.0 - node.first.0) as usize * row, row);
    let arrived = s.scratch(team.len() as usize * n);
    let from_host = |host: Run| arrived.part(host.first.0 as usize * n, host.len as usize * n);

    s.round();
    for peer in nodes.neighbours() {
        let bundle = s.scratch(destinations(peer).count() * n);
        for (index, to) in destinations(peer).enumerate() {
            s.copy(input.of(to), bundle.part(index * n, n)).then();
        }
        s.send(peer, bundle);
    }
    for peer in nodes.neighbours() {
        s.recv(peer, row_of(peer));
    }

    s.round();
    let bundles = s.scratch(node.len as usize * row);
    for (column, to) in destinations(me).enumerate() {
        let len = node.len as usize * n;
        let bundle = if to == me { from_host(node) } else { bundles.part(column * len, len) };
        for (index, from) in team.positions(node).enumerate() {
            let block = if from == me { input.of(to) } else { row_of(from).part(column * n, n) };
            s.copy(block, bundle.part(index * n, n));
            if to != me {
                s.then();
            }
        }
        if to != me {
            s.send(to, bundle);
        }
    }
    for host in (1..nodes.count()).map(|steps| nodes.behind(steps)) {
        s.recv(carrier(host, me), from_host(host));
    }
    s.round().unpack(arrived, output, team.all());
}
