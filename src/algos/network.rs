//! The cost model across hosts: work within the nodes, and traffic on the link that each has.

use super::Machine;
use super::cost::{Cost, TeamSize};
use super::fixed::Fixed;
use super::flat::tree;

/// What a price depends on, besides the bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cluster {
    pub ranks: u32,
    /// At least 2, when a price is asked for.
    pub hosts: u32,
    /// The ranks of the largest node, and of the largest cell.
    pub node: u32,
    pub cell: u32,
    /// The parts in which a long vector crosses the network.
    pub rails: u32,
}

impl Cluster {
    pub fn other_hosts(self) -> Fixed {
        Fixed::from(self.hosts - 1)
    }

    /// The ranks outside a node of the mean size.
    pub fn remote_ranks(self) -> Fixed {
        self.ranks * self.other_hosts() / self.hosts
    }

    /// The logarithm of the number of hosts, rounded up.
    pub fn levels(self, radix: u32) -> Fixed {
        TeamSize { size: self.hosts, packed: true }.levels(radix)
    }

    pub fn in_node(self, flat: fn(TeamSize) -> Cost) -> Cost {
        among(self.node, flat)
    }

    pub fn in_cell(self, flat: fn(TeamSize) -> Cost) -> Cost {
        among(self.cell, flat)
    }

    pub fn among_cells(self, flat: fn(TeamSize) -> Cost) -> Cost {
        among(self.node.div_ceil(self.cell), flat)
    }
}

fn among(size: u32, flat: fn(TeamSize) -> Cost) -> Cost {
    if size > 1 { flat(TeamSize { size, packed: true }) } else { Cost::even(0, 0, 0) }
}

/// One segment on the network. Bytes are counted in vectors, or in blocks where there are blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traffic {
    /// Messages that each wait for the one before, along the critical path.
    pub steps: Fixed,
    /// Sends and receives of the rank that has most.
    pub messages: Fixed,
    /// The ranks of a node that have about as many.
    pub senders: Fixed,
    /// Bytes along the critical path.
    pub path: Fixed,
    /// Bytes in one direction of the busiest link.
    pub busiest: Fixed,
}

impl Traffic {
    /// The traffic when one rank of each host does the same.
    pub fn even(steps: impl Into<Fixed>, messages: Fixed, bytes: impl Into<Fixed>) -> Self {
        let (steps, bytes) = (steps.into(), bytes.into());
        Self { steps, messages, senders: Fixed::ONE, path: bytes, busiest: bytes }
    }

    /// A vector up or down a k-nomial tree of hosts. The root's link carries it for each child.
    pub fn tree<const K: u32>(cluster: Cluster) -> Self {
        let (levels, children) = tree::measure::<K>(TeamSize { size: cluster.hosts, packed: true });
        Self::even(levels, children, children)
    }
}

/// One segment of an algorithm, across hosts.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Price {
    pub nodes: Cost,
    pub network: Traffic,
}

impl Machine {
    /// As [`Machine::time`], for a team on several hosts.
    pub(super) fn time_across(
        &self,
        price: Price,
        bytes: usize,
        count: u32,
        oversubscribed: bool,
    ) -> Fixed {
        let Traffic { steps, messages, senders, path, busiest } = price.network;
        let segments = Fixed::from(count.max(1));
        let wait = Fixed::from(self.network_wait_ns)
            + if oversubscribed { self.oversubscribed_wait_ns } else { 0 };
        let turns =
            if oversubscribed { senders.min(self.ranks_per_core.into()) } else { Fixed::ONE };
        let posting = messages * turns * self.network_message_ns;
        let wire = Fixed::new(bytes as u64) / segments * 1000 / self.network_bytes_per_us;
        // A later segment holds a rank up only for the steps in which that has a message.
        let waits = steps.min(messages) / super::PIPELINE_DEPTH as u32;
        let network = steps * wait
            + posting
            + path * wire
            + (segments - 1) * (waits * wait + posting).max(busiest * wire);
        let nodes = self.time(price.nodes, bytes, count, oversubscribed);
        // The nodes work on one segment while the network moves another.
        nodes.max(network) + nodes.min(network) / segments
    }
}
