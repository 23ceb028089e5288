//! The prices across hosts of the flat forms that send each block straight to its destination,
//! and so move the fewest bytes as they are.

use super::{Cluster, Fixed, Price, Traffic};
use crate::algos::flat::direct;

/// ν, with a message for each remote block, for a gather or a scatter.
pub(crate) fn gather_price(cluster: Cluster) -> Price {
    let remote = cluster.remote_ranks();
    let nodes = cluster.in_node(direct::gather_cost);
    // The node's part runs beside the network's, and so needs no wait of its own.
    Price { nodes: nodes.without_waits(), network: Traffic::even(1, remote, remote) }
}

/// ν, with a message each way for each remote block.
pub(crate) fn alltoall_price(cluster: Cluster) -> Price {
    let (senders, remote) = (Fixed::from(cluster.node), cluster.remote_ranks());
    let network = Traffic { senders, ..Traffic::even(1, 2 * remote, senders * remote) };
    Price { nodes: cluster.in_node(direct::exchange_cost).without_waits(), network }
}
