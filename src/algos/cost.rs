//! The cost model for shared memory: what an algorithm asks for, and what the machine charges.
//!
//! A message is copied once into its sender's outbox, however many peers it goes to, and is copied
//! or reduced once out of it by each of them.

use super::fixed::Fixed;
use core::ops::Add;

/// How many segments are in flight at once, and so share their waits.
pub(crate) const PIPELINE_DEPTH: usize = 2;

/// What one segment of a collective on GPUs may hold over all ranks' blocks.
pub(crate) const DEVICE_SEGMENT: usize = 16 << 20;

/// How many messages within a cache take as long as one whose line comes from another.
const FAR_MESSAGE: u32 = 3;

/// The numbers behind the choice of algorithm. They must be equal on all ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Machine {
    /// A wait for a peer that has a core of its own.
    pub wait_ns: u32,
    /// A wait for a peer when ranks share cores: a few turns of the scheduler.
    pub oversubscribed_wait_ns: u32,
    /// How many ranks are taken to share a core in an oversubscribed team.
    pub ranks_per_core: u32,
    /// Sending or receiving one message, apart from its bytes.
    pub message_ns: u32,
    /// How fast one core copies or reduces.
    pub bytes_per_us: u32,
    /// The bytes of a segment: of each block, or of each rank's part of a split vector.
    pub segment: usize,
    /// How many times as long it is in a bcast or a reduce between the only two ranks of a host. No byte
    /// is passed on or read twice there, and in zero-copy memory each segment costs a handshake.
    pub pair_segments: usize,
    /// What one segment may hold over all ranks' blocks, which bounds its scratch and its messages.
    pub team_segment: usize,
    /// The same for an algorithm that sends one peer many blocks in a round.
    pub joined_segment: usize,
    /// Whether a node works on one segment while the network moves another. A stream does not.
    pub overlaps_segments: bool,
    /// A wait for a message from another host, apart from its bytes.
    pub network_wait_ns: u32,
    /// Sending or receiving one such message.
    pub network_message_ns: u32,
    /// The rate of a host's link, in each direction.
    pub network_bytes_per_us: u32,
    /// The bytes of a message of a long call on the network: enough to hide its handshake, and the
    /// most that is of any use.
    pub network_segments: [usize; 2],
    /// Whether the ranks of one host talk through the network too.
    pub is_all_network: bool,
    /// From this length of a vector or block on, only the fewest bytes may cross the network.
    pub long: usize,
    /// The least and the most radix of a tree or an exchange among hosts.
    pub radices: [u32; 2],
}

impl Default for Machine {
    fn default() -> Self {
        Self {
            wait_ns: 250,
            oversubscribed_wait_ns: 30_000,
            ranks_per_core: 4,
            message_ns: 40,
            bytes_per_us: 8_000,
            segment: 128 << 10,
            pair_segments: 4,
            team_segment: 4 << 20,
            joined_segment: 4 << 20,
            overlaps_segments: true,
            network_wait_ns: 10_000,
            network_message_ns: 2_000,
            network_bytes_per_us: 1_250,
            network_segments: [128 << 10, 4 << 20],
            is_all_network: false,
            long: 256 << 10,
            radices: [2, 32],
        }
    }
}

impl Machine {
    /// For cores whose second-level cache has this many bytes: it should hold the source and the
    /// destination of the segments in flight.
    pub fn with_cache(bytes: usize) -> Self {
        let segment = (bytes / 2 / PIPELINE_DEPTH).clamp(64 << 10, 256 << 10);
        Self { segment: 1 << segment.ilog2(), ..Self::default() }
    }

    /// For hosts that are joined by such a link.
    pub fn with_network(self, latency_ns: u32, overhead_ns: u32, bytes_per_us: u32) -> Self {
        let in_flight = u64::from(latency_ns) * u64::from(bytes_per_us) / 1000;
        let shortest = 1 << (32 * in_flight).clamp(32 << 10, 1 << 20).ilog2();
        Self {
            network_wait_ns: latency_ns,
            network_message_ns: overhead_ns,
            network_bytes_per_us: bytes_per_us.max(1),
            network_segments: [shortest, self.network_segments[1]],
            ..self
        }
    }

    /// For ranks that have only the network.
    pub fn without_shared_memory(self) -> Self {
        let [shortest, longest] = self.network_segments;
        Self {
            wait_ns: self.wait_ns.max(self.network_wait_ns),
            message_ns: self.message_ns.max(self.network_message_ns),
            network_segments: [shortest.max(self.segment), longest],
            is_all_network: true,
            ..self
        }
    }

    /// With what joins the caches of a host as its network.
    pub(super) fn between_caches(self) -> Self {
        Self {
            network_wait_ns: self.wait_ns,
            network_message_ns: self.message_ns.saturating_mul(FAR_MESSAGE),
            network_bytes_per_us: self.bytes_per_us,
            ..self
        }
    }

    /// For buffers on GPUs, of which the largest node has `node`. Every round costs a launch or two,
    /// so rounds are few and segments long. A round sends a peer about one `segment` at most.
    pub fn for_devices(self, node: u32, team_segment: usize) -> Self {
        const ROUND_NS: u32 = 10_000;
        let segment = team_segment / node.next_power_of_two().min(256) as usize;
        Self {
            wait_ns: ROUND_NS,
            oversubscribed_wait_ns: ROUND_NS,
            ranks_per_core: 1,
            message_ns: 200,
            bytes_per_us: 100_000,
            segment,
            pair_segments: 1,
            team_segment,
            joined_segment: segment,
            overlaps_segments: false,
            network_wait_ns: self.network_wait_ns.saturating_add(ROUND_NS),
            network_segments: [segment; 2],
            ..self
        }
    }

    /// Nanoseconds for a call, each of whose segments has this `cost`.
    pub(super) fn time(&self, cost: Cost, Load { bytes, segments, oversubscribed }: Load) -> Fixed {
        let segments = Fixed::from(segments.max(1));
        let later = segments - 1;
        let waits = cost.waits * (1 + later / PIPELINE_DEPTH as u32);
        let messages = segments * cost.messages * self.message_ns;
        let copy = Fixed::new(bytes as u64) / segments * 1000 / self.bytes_per_us;
        if oversubscribed {
            // No core idles, so everyone's work counts and overlap gains nothing.
            let work = messages + segments * cost.mean * copy;
            waits * self.oversubscribed_wait_ns + work * self.ranks_per_core
        } else {
            // Behind the first segment, all ranks work at once and the busiest sets the pace.
            waits * self.wait_ns + messages + (cost.path + later * cost.busiest) * copy
        }
    }
}

/// What a call's time depends on, besides the cost of a segment.
#[derive(Clone, Copy, Debug)]
pub(super) struct Load {
    /// Of the whole vector, or of each block.
    pub bytes: usize,
    pub segments: u32,
    pub oversubscribed: bool,
}

/// What a cost depends on, besides the bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct TeamSize {
    /// At least 2.
    pub size: u32,
    /// Whether neighbouring blocks can travel as one message.
    pub packed: bool,
    /// As [`Group::radix`](super::group::Group::radix).
    pub radix: u32,
}

impl TeamSize {
    pub fn ranks(self) -> Fixed {
        Fixed::from(self.size)
    }

    pub fn peers(self) -> Fixed {
        Fixed::from(self.size - 1)
    }

    /// The logarithm of the size, rounded up.
    pub fn levels(self, radix: u32) -> Fixed {
        Fixed::from((self.size - 1).ilog(radix) + 1)
    }
}

/// One segment of an algorithm. Copying is counted in vectors, or in blocks where there are blocks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cost {
    /// Waits for a peer, along the critical path.
    pub waits: Fixed,
    /// Sends and receives, along the critical path.
    pub messages: Fixed,
    /// Copying along the critical path.
    pub path: Fixed,
    /// Copying by the rank that does most.
    pub busiest: Fixed,
    /// Copying per rank, on average.
    pub mean: Fixed,
}

impl Cost {
    /// The cost when all ranks do the same.
    pub fn even(
        waits: impl Into<Fixed>,
        messages: impl Into<Fixed>,
        copies: impl Into<Fixed>,
    ) -> Self {
        let (waits, messages, copies) = (waits.into(), messages.into(), copies.into());
        Self { waits, messages, path: copies, busiest: copies, mean: copies }
    }

    /// This cost for data that is `factor` times as long.
    pub fn times(self, factor: Fixed) -> Self {
        let Self { path, busiest, mean, .. } = self;
        Self { path: path * factor, busiest: busiest * factor, mean: mean * factor, ..self }
    }

    /// This cost among ranks that share no cache.
    pub fn between_caches(self) -> Self {
        Self { messages: self.messages * FAR_MESSAGE, ..self }
    }

    pub fn without_waits(self) -> Self {
        Self { waits: Fixed::ZERO, ..self }
    }

    /// This cost in blocks, as that of a vector which is split into so many blocks.
    pub fn split(self, parts: u32) -> Self {
        let Self { path, busiest, mean, .. } = self;
        Self { path: path / parts, busiest: busiest / parts, mean: mean / parts, ..self }
    }
}

/// One algorithm after another.
impl Add for Cost {
    type Output = Self;

    fn add(self, next: Self) -> Self {
        Self {
            waits: self.waits + next.waits,
            messages: self.messages + next.messages,
            path: self.path + next.path,
            busiest: self.busiest + next.busiest,
            mean: self.mean + next.mean,
        }
    }
}
