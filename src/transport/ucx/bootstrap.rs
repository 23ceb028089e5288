//! What ranks tell each other at set-up, and the choices that all of them derive from it alike.

use super::endpoint::Endpoint;
use super::worker::Worker;
use crate::engine::{Peer, Usage};
use crate::error::Result;
use crate::transport::AddressTable;
use std::collections::BTreeSet;
use std::fmt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a core copies in a nanosecond, twice over: into a packet and out of it.
const COPIED_PER_NS: usize = 8;
/// The latencies that a transfer takes more than packets: RTS, read or CTS, and FIN.
const HANDSHAKE_LATENCIES: usize = 4;
/// What UCX's requests and its look-ups of registrations add to each of them.
const SOFTWARE_NS: usize = 1000;
/// A message that is reduced is copied once either way, so a transfer saves less.
const REDUCED_FACTOR: usize = 4;
/// From here on, a transfer of device memory beats two copies through the host.
const DEVICE_TRANSFER_FROM: usize = 16 << 10;
/// On a card that is as slow as TCP, a transfer pays only for a message that is likely to lack credit,
/// and so to need a handshake anyway.
const SLOW_TRANSFER_FROM: usize = 2 << 20;
/// A link with more latency than this goes through the kernel, or is as slow as if it did.
const KERNEL_LATENCY_NS: u32 = 3000;
/// UCX takes a card that states no speed, such as a virtual one, for 100 Mbit/s. This is 1 Gbit/s.
const SLOWEST_BYTES_PER_US: u32 = 125;

/// The network between two hosts, by UCX's estimate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Link {
    pub latency_ns: u32,
    /// What a message takes of its sender's core.
    pub overhead_ns: u32,
    /// Over all rails, for all ranks of a host together.
    pub bytes_per_us: u32,
}

impl Link {
    pub fn is_tcp(self) -> bool {
        self.latency_ns > KERNEL_LATENCY_NS
    }
}

/// What one rank's UCX can do, or what all can.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Capabilities {
    pub link: Link,
    flags: u32,
}

impl Capabilities {
    const CUDA: u32 = 1;
    const REGISTRATION_CACHE: u32 = 2;
    const WAKEUP: u32 = 4;
    /// Its link is no socket. Over one a transfer is copied too, and to cancel it may
    /// [crash](Endpoint::drain) UCX.
    const DIRECT: u32 = 8;

    /// Asks about the worker's [loopback](Endpoint::loopback), which takes no peer.
    pub fn of(
        worker: &Worker,
        endpoint: &Endpoint,
        ranks_on_host: u32,
        cuda_direct: Option<bool>,
    ) -> Result<Self> {
        const LONG: usize = 1 << 30;
        let latency = endpoint.seconds_for(0)?;
        let share_of_rail = LONG as f64 / (endpoint.seconds_for(LONG)? - latency);
        let lanes = BTreeSet::from_iter(endpoint.lanes());
        let rails_of = |transport| lanes.iter().filter(|[it, _]| it == transport).count();
        let rails = lanes.iter().map(|[transport, _]| rails_of(transport)).max().unwrap_or(1);
        let bytes_per_us = (share_of_rail * f64::from(ranks_on_host) * rails as f64 / 1e6) as u32;
        let latency_ns = (latency * 1e9) as u32;
        let link = Link {
            latency_ns,
            // UCX does not tell. Half is about right through the kernel, and a quarter for RDMA.
            overhead_ns: latency_ns / if latency_ns > KERNEL_LATENCY_NS { 2 } else { 4 },
            bytes_per_us: bytes_per_us.max(SLOWEST_BYTES_PER_US),
        };
        // Only an RDMA device has a port in its name, as in `mlx5_0:1`.
        let is_direct = !link.is_tcp() || worker.devices().iter().any(|it| it.contains(':'));
        let flags = [
            (Self::DIRECT, is_direct),
            (Self::CUDA, cuda_direct.unwrap_or_else(|| is_direct && worker.serves_cuda())),
            (Self::REGISTRATION_CACHE, worker.caches_registrations()),
            // EFA has no events, and UCX arms the worker without saying so.
            (Self::WAKEUP, lanes.iter().all(|[transport, _]| transport != "srd")),
        ];
        Ok(Self { link, flags: flags.iter().filter(|it| it.1).map(|it| it.0).sum() })
    }

    /// The worse of each.
    pub fn shared_with(self, other: Self) -> Self {
        let link = Link {
            latency_ns: self.link.latency_ns.max(other.link.latency_ns),
            overhead_ns: self.link.overhead_ns.max(other.link.overhead_ns),
            bytes_per_us: self.link.bytes_per_us.min(other.link.bytes_per_us),
        };
        Self { link, flags: self.flags & other.flags }
    }

    pub fn has_wakeup(&self) -> bool {
        self.flags & Self::WAKEUP != 0
    }

    pub fn is_tcp(&self) -> bool {
        self.link.is_tcp()
    }

    /// The length from which a transfer beats packets. It never does if each must be registered.
    #[inline]
    pub fn transfer_threshold(&self, usage: Usage) -> usize {
        let handshake_ns = HANDSHAKE_LATENCIES * (self.link.latency_ns as usize + SOFTWARE_NS);
        match usage {
            _ if self.flags & Self::REGISTRATION_CACHE == 0 => usize::MAX,
            Usage { is_on_device: true, .. } if self.flags & Self::CUDA == 0 => usize::MAX,
            Usage { is_on_device: true, .. } => DEVICE_TRANSFER_FROM,
            _ if self.flags & Self::DIRECT == 0 => usize::MAX,
            _ if self.is_tcp() => SLOW_TRANSFER_FROM,
            Usage { is_reduced: true, .. } => handshake_ns * COPIED_PER_NS * REDUCED_FACTOR,
            Usage { .. } => handshake_ns * COPIED_PER_NS,
        }
    }
}

impl fmt::Display for Capabilities {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Link { latency_ns, bytes_per_us, .. } = self.link;
        write!(f, "{latency_ns} ns and {bytes_per_us} MB/s")?;
        for (memory, is_on_device) in [("host", false), ("device", true)] {
            match self.transfer_threshold(Usage { is_on_device, ..Usage::default() }) {
                usize::MAX => write!(f, "; {memory} memory is always copied")?,
                len => write!(f, "; {memory} memory goes straight to UCX from {len} bytes")?,
            }
        }
        Ok(())
    }
}

/// The start of a record. The worker's address follows, and then the failure detector's.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Prefix {
    capabilities: Capabilities,
    address_len: u64,
}

/// One rank's bootstrap record.
pub(super) struct Record<'a> {
    pub capabilities: Capabilities,
    pub address: &'a [u8],
    pub detector: &'a [u8],
}

pub(super) fn record(capabilities: Capabilities, address: &[u8], detector: &[u8]) -> Vec<u8> {
    let prefix = Prefix { capabilities, address_len: address.len() as u64 };
    [prefix.as_bytes(), address, detector].concat()
}

/// The records of all peers.
#[derive(Default)]
pub(super) struct Records(AddressTable);

impl Records {
    /// # Safety
    ///
    /// Each peer has encoded a record of its worker.
    pub unsafe fn new(table: AddressTable) -> Self {
        Self(table)
    }

    pub fn get(&self, peer: Peer) -> Record<'_> {
        let bytes = self.0.get(peer);
        let (prefix, rest) = Prefix::read_from_prefix(bytes).expect("a record has a prefix");
        let (address, detector) = rest.split_at(prefix.address_len as usize);
        Record { capabilities: prefix.capabilities, address, detector }
    }

    pub fn connect(&self, worker: &Worker, peer: Peer) -> Endpoint {
        // SAFETY: the promise made to `new`.
        unsafe { Endpoint::connect(worker, self.get(peer).address) }
    }
}
