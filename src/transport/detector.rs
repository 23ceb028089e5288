//! Tells whether a rank on another host is still there, whatever network carries its messages.
//!
//! Each rank listens on a TCP port and never accepts. A probe is a handshake with that port, which
//! the peer's kernel answers alone: it accepts while the rank is busy or stopped, and resets once
//! the rank is gone.
//!
//! ```text
//! accepted                                                      Alive
//! reset, in a subnet where some handshake has been accepted     Dead
//! reset anywhere else, an ICMP error, no answer                 Unknown
//! ```
//!
//! So a death can be proven only after [`FailureDetector::greet`], or an earlier probe, has shown
//! that no firewall is in the way.

pub(crate) mod interfaces;
mod record;
mod socket;
#[cfg(test)]
mod tests;

use crate::engine::Peer;
use crate::error::{Result, error};
use crate::hash::random;
use record::{Address, DetectorRecord, Subnet};
use socket::{Answer, Handshake};
use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

/// Each has a descriptor for every address of its peer.
const MAX_PROBES: usize = 32;
const MAX_ADDRESSES: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Liveness {
    Alive,
    /// The process has ended, or has dropped its detector.
    Dead,
    Unknown,
}

/// The way to an address, as far as firewalls go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Path {
    /// Within this network stack.
    Local,
    Remote(Subnet),
}

struct Probe {
    /// `None` for a greeting.
    peer: Option<Peer>,
    handshakes: Vec<(Path, Handshake)>,
    started: Instant,
}

pub(crate) struct FailureDetector {
    own: DetectorRecord,
    _listeners: Vec<Box<dyn Any>>,
    /// The paths on which a handshake has been accepted.
    open_paths: HashSet<Path>,
    probes: Vec<Probe>,
    /// The results of probes that made room for others before their peer was asked about again.
    results: HashMap<Peer, Liveness>,
}

impl FailureDetector {
    /// Listens on the interfaces of `devices`, a value of UCX's `NET_DEVICES`. Also gives the
    /// record that peers need, to which they may add zeros.
    pub fn open(devices: &str) -> Result<(Self, Vec<u8>)> {
        let (stack, interfaces) = interfaces::select(devices);
        let (mut listeners, mut addresses) = (Vec::new(), Vec::new());
        for (ip, prefix) in interfaces.into_iter().take(MAX_ADDRESSES) {
            match socket::listen(ip) {
                Ok((listener, socket)) => {
                    listeners.push(listener);
                    addresses.push(Address::new(socket, prefix));
                }
                // Such as an IPv6 address that is still being checked for duplicates.
                Err(why) if why.kind() == std::io::ErrorKind::AddrNotAvailable => {}
                Err(why) => return Err(error!(NoResource, "cannot listen on {ip}: {why}")),
            }
        }
        let own = DetectorRecord { stack, addresses };
        let record = own.encode();
        let (open_paths, probes, results) = Default::default();
        let mut detector = Self { own, _listeners: listeners, open_paths, probes, results };
        detector.greet([&record[..]]);
        Ok((detector, record))
    }

    /// Starts one handshake in each subnet of `records`, without blocking. Call it as soon as they
    /// are known, or a peer that dies before its first probe stays `Unknown`. Begin with the next
    /// rank's, so that not all ranks greet the same one.
    pub fn greet<'a>(&mut self, records: impl IntoIterator<Item = &'a [u8]>) {
        let mut tried = HashSet::new();
        for record in records.into_iter().filter_map(DetectorRecord::decode) {
            let paths = record.addresses.iter().map(|address| self.path(&record, address));
            if paths.filter(|&path| tried.insert(path)).count() > 0 {
                self.start(None, &record);
            }
            if self.probes.len() == MAX_PROBES {
                break;
            }
        }
    }

    /// Gives the result of the last probe of `peer`, and starts the next. It never blocks.
    pub fn probe(&mut self, peer: Peer, record: &[u8]) -> Liveness {
        let Self { probes, open_paths, results, .. } = self;
        probes.retain_mut(|probe| probe.peer.is_some() || probe.test(open_paths).is_none());
        let mut result = results.remove(&peer);
        if let Some(at) = probes.iter().position(|probe| probe.peer == Some(peer)) {
            result = probes[at].test(open_paths);
            if result.is_none() {
                return Liveness::Unknown;
            }
            probes.swap_remove(at);
        }
        if let Some(record) =
            DetectorRecord::decode(record).filter(|_| result != Some(Liveness::Dead))
        {
            self.start(Some(peer), &record);
        }
        result.unwrap_or(Liveness::Unknown)
    }

    fn path(&self, record: &DetectorRecord, address: &Address) -> Path {
        if record.stack == self.own.stack { Path::Local } else { Path::Remote(address.subnet()) }
    }

    fn start(&mut self, peer: Option<Peer>, record: &DetectorRecord) {
        if self.probes.len() == MAX_PROBES {
            // At random: with any fixed order, the same peers would always lose their turn.
            let mut evicted = self.probes.swap_remove(random() as usize % MAX_PROBES);
            self.results.extend(evicted.peer.zip(evicted.test(&mut self.open_paths)));
        }
        let handshakes = record.addresses.iter().take(MAX_ADDRESSES).filter_map(|address| {
            let path = self.path(record, address);
            let is_usable = path == Path::Local || self.own.reaches(*address);
            Some((path, is_usable.then(|| Handshake::start(address.socket()).ok())??))
        });
        let handshakes = Vec::from_iter(handshakes);
        if !handshakes.is_empty() {
            self.probes.push(Probe { peer, handshakes, started: Instant::now() });
        }
    }
}

impl Probe {
    /// `None` while an answer that matters may still come.
    fn test(&mut self, open_paths: &mut HashSet<Path>) -> Option<Liveness> {
        let [mut accepted, mut reset, mut pending, mut pending_on_open] = [false; 4];
        for (path, handshake) in &mut self.handshakes {
            let is_open = open_paths.contains(path);
            match handshake.test() {
                Some(Answer::Accepted) => {
                    open_paths.insert(*path);
                    accepted = true;
                }
                Some(Answer::Reset) => reset |= is_open,
                Some(Answer::Unreachable) => {}
                None => (pending, pending_on_open) = (true, pending_on_open | is_open),
            }
        }
        // One of a peer's addresses may be another host's too, so its others must not disagree.
        match (accepted, reset, pending_on_open) {
            (true, ..) => Some(Liveness::Alive),
            (false, true, false) => Some(Liveness::Dead),
            _ if pending && self.started.elapsed() < TIMEOUT => None,
            _ => Some(Liveness::Unknown),
        }
    }
}
