//! The prices across hosts of flat forms for blocks. The direct ones move the fewest bytes as they are.

use super::{Cluster, Cost, Fixed, Price, Traffic};
use crate::algos::cost::TeamSize;
use crate::algos::flat::{direct, tree};

/// ν, with a message for each remote block. The root posts one while the link carries another.
pub(crate) fn scatter_price(cluster: Cluster) -> Price {
    let remote = cluster.remote_ranks();
    // The node's part runs beside the network's, and so needs no wait of its own.
    let nodes = cluster.in_node(direct::gather_cost).without_waits();
    Price { nodes, network: Traffic { queued: Fixed::ZERO, ..Traffic::even(1, remote, remote) } }
}

/// Here the messages share the root's link, so all end late, and eager ones are then copied.
pub(crate) fn gather_price(cluster: Cluster) -> Price {
    let Price { nodes, network } = scatter_price(cluster);
    let nodes = nodes + Cost::even(0, 0, if cluster.is_eager { network.path } else { Fixed::ZERO });
    Price { nodes, network: Traffic { queued: network.messages - 1, ..network } }
}

/// ν, with a message each way for each remote block.
pub(crate) fn alltoall_price(cluster: Cluster) -> Price {
    let (senders, remote) = (Fixed::from(cluster.node), cluster.remote_ranks());
    let network =
        Traffic { senders, ..Traffic::even(1, 2 * remote, cluster.far(senders * remote)) };
    Price { nodes: cluster.in_node(direct::exchange_cost).without_waits(), network }
}

/// ⌈log_k p⌉ν, in each of which a rank sends (1 - 1/k)p blocks. The nearest stay on their host.
pub(crate) fn bruck_price(cluster: Cluster) -> Price {
    let Cluster { ranks, node, radix, .. } = cluster;
    let (steps, peers) = tree::measure(TeamSize { size: ranks, ..cluster.among_hosts() });
    // A block makes a hop for each digit of its distance that is not zero.
    let full = (ranks - 1).ilog(radix);
    let blocks = Fixed::from(ranks) * full * (radix - 1) / radix + (ranks - radix.pow(full));
    let network = Traffic::even(steps, 2 * peers, cluster.at_all_distances(blocks * node));
    let nodes = Cost::even(0, 0, 2 * (blocks + ranks));
    Price { nodes, network: Traffic { senders: Fixed::from(node), ..network } }
}
