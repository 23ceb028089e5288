//! Long blocks, of any lengths: a ring of hosts, over whose links each block passes once.
//!
//! On each host one rank carries a block, and the ranks take the blocks in turn. In every round a
//! node deals with the blocks of one host while the network moves those of the next.

use super::nodes::{carried, carrier};
use super::{Blocks, Cluster, Cost, Fixed, Nodes, Position, Price, Run, Script, Span, Traffic};

/// (H - 1)ν, and on each link the blocks of all hosts but one.
fn price(cluster: Cluster, copies: u32) -> Price {
    let (steps, ranks) = (cluster.other_hosts(), Fixed::from(cluster.ranks));
    let network = Traffic::even(steps, 2 * steps, cluster.remote_ranks());
    let nodes = match cluster.node {
        1 => Cost::even(0, 0, (copies - 1) * ranks),
        _ => Cost::even(1, 2 * ranks, copies * ranks),
    };
    Price { nodes, network: Traffic { senders: Fixed::from(cluster.node), ..network } }
}

pub(crate) fn allgather_price(cluster: Cluster) -> Price {
    price(cluster, 1)
}

/// Each host passes on the blocks that it received last, and shows them to its own ranks.
pub(crate) fn allgather(s: &mut Script, mine: Span, all: &Blocks) {
    let (team, nodes) = (s.group(), Nodes::new(s.group()));
    let (me, node) = (team.me(), nodes.own());
    for step in 0..nodes.count() {
        let (held, goes_on) = (nodes.behind(step), step + 1 < nodes.count());
        s.round();
        for block in carried(node, me, held) {
            let data = if block == me { mine } else { all.of(block) };
            let next = goes_on.then(|| carrier(nodes.ahead(1), block));
            for peer in next.into_iter().chain(nodes.neighbours()) {
                s.send(peer, data);
            }
        }
        if goes_on {
            for block in carried(node, me, nodes.behind(step + 1)) {
                s.recv(carrier(nodes.behind(1), block), all.of(block));
            }
        }
        for block in team.positions(held) {
            if block == me {
                s.copy(mine, all.mine());
            } else if carrier(node, block) != me {
                s.recv(carrier(node, block), all.of(block));
            }
        }
    }
}

pub(crate) fn reduce_scatter_price(cluster: Cluster) -> Price {
    price(cluster, 2)
}

/// Each host adds its ranks' shares to the sums that it receives, and passes those on.
pub(crate) fn reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    let (team, nodes) = (s.group(), Nodes::new(s.group()));
    let (me, node) = (team.me(), nodes.own());
    let longest = all.lengths().max().unwrap_or(0);
    let room = longest * nodes.largest().div_ceil(node.len) as usize;
    // One host's sums are being sent while the next one's are made.
    let sums = [2, 1].map(|needed| s.scratch(if nodes.count() > needed { room } else { 0 }));
    // The previous host's sums arrive apart while a node makes its own.
    let arrivals = s.scratch(if node.len > 1 && nodes.count() > 1 { room } else { 0 });
    let slot = |room: Span, host: Run, block: Position| {
        room.part(((block.0 - host.first.0) / node.len) as usize * longest, all.of(block).len)
    };
    let sum = |step: u32, host: Run, block: Position| match step {
        _ if block == me => mine,
        1 if node.len == 1 => all.of(block),
        _ => slot(sums[step as usize % 2], host, block),
    };
    for step in 1..=nodes.count() {
        let (summed, open) = (nodes.behind(step - 1), nodes.behind(step));
        s.round();
        for block in carried(node, me, summed).filter(|_| step > 1) {
            s.send(carrier(nodes.ahead(1), block), sum(step - 1, summed, block));
        }
        for block in team.positions(open).filter(|&block| carrier(node, block) != me) {
            s.send(carrier(node, block), all.of(block));
        }
        for block in carried(node, me, open) {
            let mut previous = (step > 1).then(|| carrier(nodes.behind(1), block));
            if let Some(previous) = previous.take_if(|_| node.len > 1) {
                s.recv(previous, slot(arrivals, open, block));
            }
            s.accumulate(all.of(block), nodes.neighbours().chain(previous), sum(step, open, block));
        }
        s.round();
        for block in carried(node, me, open).filter(|_| step > 1 && node.len > 1) {
            let sum = sum(step, open, block);
            s.reduce(sum, slot(arrivals, open, block), sum);
        }
    }
}
