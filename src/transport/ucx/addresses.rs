//! Where each peer can be reached.
//!
//! An entry is a word for its host's network stack, a count of ports, those ports, and the address
//! that UCX gave.

use crate::engine::Peer;
use crate::hash::digest;
use std::fs;
use std::net::{IpAddr, SocketAddr};

/// Where a worker listens for TCP, in one word: an IP address folded to 48 bits, and the port.
#[derive(Clone, Copy)]
pub(super) struct Port(u64);

impl Port {
    pub fn new(address: SocketAddr) -> Self {
        let bits = match address.ip().to_canonical() {
            IpAddr::V4(ip) => ip.to_bits().into(),
            IpAddr::V6(ip) => ip.to_bits(),
        };
        Self(((bits ^ bits >> 48 ^ bits >> 96) as u64) << 16 | u64::from(address.port()))
    }

    /// Stands for the IP address.
    pub fn interface(self) -> u64 {
        self.0 >> 16
    }

    pub fn number(self) -> u16 {
        self.0 as u16
    }
}

/// The same for all processes to which `127.0.0.1` means the same.
fn network_stack() -> u64 {
    let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
    let namespace = fs::read_link("/proc/thread-self/ns/net").ok();
    digest((boot, namespace))
}

#[derive(Default)]
pub(super) struct Addresses {
    /// The entries of all peers, each padded to `stride`.
    words: Vec<u64>,
    stride: usize,
}

impl Addresses {
    pub fn entry(ports: impl ExactSizeIterator<Item = Port>, worker: &[u8]) -> Vec<u8> {
        let words =
            [network_stack(), ports.len() as u64].into_iter().chain(ports.map(|port| port.0));
        words.flat_map(u64::to_ne_bytes).chain(worker.iter().copied()).collect()
    }

    pub fn new(words: Vec<u64>, peers: usize) -> Self {
        Self { stride: words.len() / peers, words }
    }

    pub fn are_known(&self) -> bool {
        !self.words.is_empty()
    }

    /// The ports of `peer`, but for those that would lead `me` to its own host instead: the
    /// loopback and a container bridge have one address everywhere.
    pub fn ports_from(&self, me: Peer, peer: Peer) -> impl Iterator<Item = Port> {
        let (mine, theirs) = (self.parts(me), self.parts(peer));
        let is_mine = move |port: Port| mine.ports().any(|own| own.interface() == port.interface());
        theirs.ports().filter(move |&port| mine.stack == theirs.stack || !is_mine(port))
    }

    pub fn worker_of(&self, peer: Peer) -> &[u64] {
        self.parts(peer).worker
    }

    fn parts(&self, peer: Peer) -> Entry<'_> {
        let words = &self.words[peer.index() * self.stride..][..self.stride];
        let (ports, worker) = words[2..].split_at(words[1] as usize);
        Entry { stack: words[0], ports, worker }
    }
}

#[derive(Clone, Copy)]
struct Entry<'a> {
    stack: u64,
    ports: &'a [u64],
    worker: &'a [u64],
}

impl Entry<'_> {
    fn ports(self) -> impl Iterator<Item = Port> {
        self.ports.iter().copied().map(Port)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_that_two_hosts_share_does_not_lead_from_one_to_the_other() {
        let entry = |stack: u64, ports: [&str; 3]| {
            [stack, 3].into_iter().chain(ports.map(|it| Port::new(it.parse().unwrap()).0))
        };
        let entries = [
            entry(7, ["127.0.0.1:1", "192.0.2.1:2", "[2001:db8::1]:3"]),
            entry(7, ["127.0.0.1:4", "192.0.2.1:5", "[2001:db8::1]:6"]),
            entry(8, ["127.0.0.1:7", "192.0.2.2:8", "[2001:db8:1::1]:9"]),
        ];
        let addresses = Addresses::new(entries.into_iter().flatten().collect(), 3);
        let numbers = |to| Vec::from_iter(addresses.ports_from(Peer(0), to).map(Port::number));
        assert_eq!(numbers(Peer(1)), [4, 5, 6]);
        assert_eq!(numbers(Peer(2)), [8, 9]);
    }
}
