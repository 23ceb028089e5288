//! The cost model across hosts: work within the nodes, and traffic on the link that each has.

use super::Machine;
use super::cost::{Cost, Load, TeamSize};
use super::fixed::Fixed;
use super::flat::tree;
use super::hier::CELL;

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
    /// Of trees and exchanges among the hosts.
    pub radix: u32,
    /// Whether a segment of one block is so short that it passes through the network's buffers.
    pub is_eager: bool,
}

/// The hosts that are taken to share a switch, as neighbours in a team mostly do.
const SWITCH: u32 = 16;
/// How much longer bytes take if all hosts send them beyond their switch at once: networks are
/// tapered, and routes collide.
const CONGESTION: u32 = 3;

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
        self.among_hosts().levels(radix)
    }

    pub fn among_hosts(self) -> TeamSize {
        TeamSize { size: self.hosts, packed: true, radix: self.radix }
    }

    /// What bytes count for that every host sends to hosts all over the team.
    pub fn far(self, bytes: Fixed) -> Fixed {
        bytes + bytes * (CONGESTION - 1) * self.hosts.saturating_sub(SWITCH) / self.hosts
    }

    /// Likewise, if they go equally to distances 1, 2, 4 and so on.
    pub fn at_all_distances(self, bytes: Fixed) -> Fixed {
        let levels = self.levels(2);
        bytes + bytes * (CONGESTION - 1) * (levels - SWITCH.ilog2()) / levels
    }

    pub fn in_node(self, flat: fn(TeamSize) -> Cost) -> Cost {
        among(self.node, flat)
    }

    pub fn in_cell(self, flat: fn(TeamSize) -> Cost) -> Cost {
        among(self.cell, flat)
    }

    pub fn among_cells(self, flat: fn(TeamSize) -> Cost) -> Cost {
        among(self.node.div_ceil(self.cell), flat).between_caches()
    }
}

fn among(size: u32, flat: fn(TeamSize) -> Cost) -> Cost {
    if size > 1 { flat(TeamSize { size, packed: true, radix: CELL }) } else { Cost::even(0, 0, 0) }
}

/// One segment on the network. Bytes are counted in vectors, or in blocks where there are blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Traffic {
    /// Messages that each wait for the one before, along the critical path.
    pub steps: Fixed,
    /// Sends and receives of the rank that has most.
    pub messages: Fixed,
    /// Those of them that hold up a step's last message. The others happen while it is under way.
    pub queued: Fixed,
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
        Self {
            steps,
            messages,
            queued: messages / 2 - steps,
            senders: Fixed::ONE,
            path: bytes,
            busiest: bytes,
        }
    }

    /// A vector up a k-nomial tree of hosts. The root's link carries it for each child.
    pub fn up_tree(cluster: Cluster) -> Self {
        let (levels, children) = tree::measure(cluster.among_hosts());
        Self { queued: children - levels, ..Self::even(levels, children, children) }
    }

    /// On the way down, a parent's messages share its link, so that the first ends with the last.
    pub fn down_tree(cluster: Cluster) -> Self {
        let up = Self::up_tree(cluster);
        Self { path: up.path * (up.steps + 1) / 2, ..up }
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
    pub(super) fn time_across(&self, price: Price, load: Load) -> Fixed {
        let Load { bytes, segments, oversubscribed } = load;
        let Traffic { steps, messages, queued, senders, path, busiest } = price.network;
        let segments = Fixed::from(segments.max(1));
        let wait = Fixed::from(self.network_wait_ns)
            + if oversubscribed { self.oversubscribed_wait_ns } else { 0 };
        let turns =
            if oversubscribed { senders.min(self.ranks_per_core.into()) } else { Fixed::ONE };
        // Where ranks share cores, none idles while a message is under way.
        let queued = if oversubscribed { messages } else { queued };
        let [posting, queueing] = [messages, queued].map(|it| it * turns * self.network_message_ns);
        let wire = Fixed::new(bytes as u64) / segments * 1000 / self.network_bytes_per_us;
        // A later segment holds a rank up only for the steps in which that has a message.
        let waits = steps.min(messages) / super::PIPELINE_DEPTH as u32;
        let network = (steps * wait + queueing + path * wire).max(posting)
            + (segments - 1) * (waits * wait + posting).max(busiest * wire);
        let nodes = self.time(price.nodes, load);
        // The nodes work on one segment while the network moves another.
        nodes.max(network) + nodes.min(network) / segments
    }
}
