//! Asks a peer's kernel whether the peer is there.
//!
//! Each rank holds a TCP port, on which it never accepts, and a UDP port. A probe is a handshake
//! with the first and a datagram to the second. A firewall can reset a handshake just as a host
//! does for a closed port, so a death takes both:
//!
//! ```text
//! handshake        datagram             in a subnet where a handshake has been accepted, or not
//! accepted                              Alive
//! reset            port unreachable     Dead, or Vanished
//! reset            anything else        Rejected
//! ICMP rejection                        Rejected
//! no answer                             Silent
//! ```

use super::interfaces;
use super::record::{Address, DetectorRecord, Subnet};
use super::socket::{self, Answer, Handshake};
use super::udp::UdpPort;
use crate::engine::Peer;
use crate::error::{Result, error};
use crate::hash::random;
use std::any::Any;
use std::collections::{HashMap, HashSet};
use std::net::SocketAddr;
use std::time::{Duration, Instant};
use zerocopy::IntoBytes;

/// Each has a descriptor for every address of its peer.
pub(super) const MAX_PROBES: usize = 32;
const MAX_ADDRESSES: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(1);
/// The notes that are kept until they are taken.
const MAX_NOTES: usize = 1024;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Finding {
    Alive,
    /// The process has ended, or has dropped its detector.
    Dead,
    /// It looks so, but a firewall may always have been in the way.
    Vanished,
    Rejected,
    Silent,
    /// No probe has ended, or none can be made.
    Unknown,
}

impl Finding {
    pub fn is_closed(self) -> bool {
        matches!(self, Self::Dead | Self::Vanished)
    }

    pub fn is_answer(self) -> bool {
        !matches!(self, Self::Silent | Self::Unknown)
    }
}

/// The way to an address, as far as firewalls go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Path {
    /// Within this network stack.
    Local,
    Remote(Subnet),
}

/// Where a handshake has been accepted.
#[derive(Default)]
struct Open {
    paths: HashSet<Path>,
    stacks: HashSet<u64>,
}

/// The part of a probe that goes to one address.
struct Attempt {
    path: Path,
    handshake: Handshake,
    udp: SocketAddr,
    has_bounced: bool,
}

pub(super) struct Probe {
    /// `None` for a greeting.
    peer: Option<Peer>,
    stack: u64,
    attempts: Vec<Attempt>,
    started: Instant,
    /// It makes no room for another before its time is up.
    is_urgent: bool,
}

pub(super) struct Prober {
    own: DetectorRecord,
    /// For each of its addresses, what keeps the TCP port open, and the UDP port.
    ports: Vec<(Vec<Box<dyn Any>>, UdpPort)>,
    open: Open,
    greeted: HashSet<u64>,
    pub probes: Vec<Probe>,
    /// The results of probes that made room for others before their peer was asked about again.
    results: HashMap<Peer, (Finding, Instant)>,
    notes: Vec<Vec<u8>>,
}

impl Prober {
    pub fn open(devices: &str, peers: u32) -> Result<(Self, Vec<u8>)> {
        let (stack, interfaces) = interfaces::select(devices);
        let (mut ports, mut addresses) = (Vec::new(), Vec::new());
        for (ip, prefix) in interfaces.into_iter().take(MAX_ADDRESSES) {
            match socket::listen(ip, peers).and_then(|tcp| Ok((tcp, UdpPort::bind(ip)?))) {
                Ok(((listeners, socket), (udp, udp_port))) => {
                    ports.push((listeners, udp));
                    addresses.push(Address::new(socket, udp_port, prefix));
                }
                // Such as an IPv6 address that is still being checked for duplicates.
                Err(why) if why.kind() == std::io::ErrorKind::AddrNotAvailable => {}
                Err(why) => return Err(error!(NoResource, "cannot listen on {ip}: {why}")),
            }
        }
        let own = DetectorRecord { stack, secret: random(), addresses };
        let record = own.encode();
        let (open, greeted, probes, results, notes) = Default::default();
        let mut prober = Self { own, ports, open, greeted, probes, results, notes };
        prober.greet([&record[..]]);
        Ok((prober, record))
    }

    /// Begins with the first host of each subnet.
    pub fn greet<'a>(&mut self, records: impl IntoIterator<Item = &'a [u8]>) {
        let (mut paths, mut firsts, mut others) = (HashSet::new(), Vec::new(), Vec::new());
        for record in records.into_iter().filter_map(DetectorRecord::decode) {
            let news = record.addresses.iter().filter(|it| paths.insert(self.path(&record, it)));
            let list = if news.count() > 0 { &mut firsts } else { &mut others };
            let is_listed = list.iter().any(|it: &DetectorRecord| it.stack == record.stack);
            if list.len() < MAX_PROBES && !is_listed && !self.greeted.contains(&record.stack) {
                list.push(record);
            }
        }
        let now = Instant::now();
        for record in firsts.into_iter().chain(others).take(MAX_PROBES) {
            if !self.greeted.contains(&record.stack) && self.start(None, &record, now) {
                self.greeted.insert(record.stack);
            }
        }
    }

    pub fn is_open(&self, record: &[u8]) -> bool {
        DetectorRecord::decode(record).is_some_and(|it| self.open.stacks.contains(&it.stack))
    }

    pub fn is_probing(&self, peer: Peer) -> bool {
        self.probes.iter().any(|probe| probe.peer == Some(peer))
    }

    /// Gives what the peer's last probe has found and when it began, if it has ended, and then
    /// starts the next. It never blocks. Of those that are urgent, some are sure to reach their end.
    pub fn probe(
        &mut self,
        peer: Peer,
        record: &[u8],
        is_urgent: bool,
        now: Instant,
    ) -> Option<(Finding, Instant)> {
        self.read_udp_ports();
        let mut result = self.results.remove(&peer);
        if let Some(at) = self.probes.iter().position(|probe| probe.peer == Some(peer)) {
            result = Some(self.probes[at].test(&mut self.open, now)?);
            self.probes.swap_remove(at);
        }
        if DetectorRecord::decode(record).is_some_and(|it| self.start(Some(peer), &it, now)) {
            let protected = self.probes.iter().filter(|probe| probe.is_protected(now)).count();
            let newest = self.probes.last_mut().expect("it has begun");
            newest.is_urgent = is_urgent && protected < MAX_PROBES / 2;
        }
        result
    }

    pub fn tell(&self, record: &[u8], note: &[u8]) {
        let Some(record) = DetectorRecord::decode(record) else { return };
        let datagram = [record.secret.as_bytes(), note].concat();
        self.ways_to(&record).for_each(|(to, udp)| udp.send(to.udp(), &datagram));
    }

    pub fn take_notes(&mut self) -> Vec<Vec<u8>> {
        self.read_udp_ports();
        std::mem::take(&mut self.notes)
    }

    pub fn close(&mut self) {
        self.ports.clear();
    }

    /// Also ends the greetings that have been answered.
    fn read_udp_ports(&mut self) {
        let Self { own, ports, probes, notes, open, .. } = self;
        let now = Instant::now();
        probes.retain_mut(|probe| probe.peer.is_some() || probe.test(open, now).is_none());
        for (_, udp) in ports {
            for closed in udp.take_bounces() {
                let attempts = probes.iter_mut().flat_map(|probe| &mut probe.attempts);
                attempts.filter(|it| it.udp == closed).for_each(|it| it.has_bounced = true);
            }
            udp.receive(|datagram| {
                let note = datagram.strip_prefix(own.secret.as_bytes());
                notes.extend(note.filter(|_| notes.len() < MAX_NOTES).map(Vec::from));
            });
        }
    }

    fn path(&self, record: &DetectorRecord, address: &Address) -> Path {
        if record.stack == self.own.stack { Path::Local } else { Path::Remote(address.subnet()) }
    }

    /// The addresses of a peer that we reach, each with our UDP port on the way there.
    fn ways_to(&self, record: &DetectorRecord) -> impl Iterator<Item = (Address, &UdpPort)> {
        record.addresses.iter().take(MAX_ADDRESSES).filter_map(|&address| {
            let source = self.own.source_for(address, record.stack == self.own.stack)?;
            Some((address, &self.ports.get(source)?.1))
        })
    }

    /// Says whether a probe is under way.
    fn start(&mut self, peer: Option<Peer>, record: &DetectorRecord, now: Instant) -> bool {
        if self.probes.len() == MAX_PROBES {
            self.read_udp_ports();
        }
        if self.probes.len() == MAX_PROBES {
            // At random: with any fixed order, the same peers would always lose their turn.
            self.probes.rotate_left(random() as usize % MAX_PROBES);
            let place = self.probes.iter().position(|probe| !probe.is_protected(now));
            let mut evicted = self.probes.swap_remove(place.unwrap_or(0));
            self.results.extend(evicted.peer.zip(evicted.test(&mut self.open, now)));
        }
        let attempts = self.ways_to(record).filter_map(|(address, own)| {
            let (path, udp) = (self.path(record, &address), address.udp());
            // This also lets the peer's notes through a firewall that tracks connections.
            peer.inspect(|_| own.send(udp, &[]));
            let handshake = Handshake::start(address.socket()).ok()?;
            Some(Attempt { path, handshake, udp, has_bounced: false })
        });
        let attempts = Vec::from_iter(attempts);
        let has_begun = !attempts.is_empty();
        if has_begun {
            self.probes.push(Probe {
                peer,
                stack: record.stack,
                attempts,
                started: now,
                is_urgent: false,
            });
        }
        has_begun
    }
}

impl Probe {
    fn is_protected(&self, now: Instant) -> bool {
        self.is_urgent && now - self.started < TIMEOUT
    }

    /// `None` while an answer that matters may still come.
    fn test(&mut self, open: &mut Open, now: Instant) -> Option<(Finding, Instant)> {
        // A greeting lasts as long as the kernel tries, since nothing follows it.
        let is_late = self.peer.is_some() && now - self.started >= TIMEOUT;
        let (mut findings, mut is_pending, mut is_pending_on_open) = (Vec::new(), false, false);
        for Attempt { path, handshake, has_bounced, .. } in &mut self.attempts {
            let is_open = open.paths.contains(path);
            match handshake.test() {
                Some(Answer::Accepted) => {
                    open.paths.insert(*path);
                    open.stacks.insert(self.stack);
                    findings.push(Finding::Alive);
                }
                Some(Answer::Reset) if *has_bounced && is_open => findings.push(Finding::Dead),
                Some(Answer::Reset) if *has_bounced => findings.push(Finding::Vanished),
                Some(Answer::Reset | Answer::Rejected) => findings.push(Finding::Rejected),
                Some(Answer::Unreachable) => {}
                None => (is_pending, is_pending_on_open) = (true, is_pending_on_open | is_open),
            }
        }
        // One of a peer's addresses may be another host's too, so its others must not disagree.
        let finding = match findings.into_iter().min_by_key(|&finding| finding as u8) {
            Some(Finding::Alive) => Finding::Alive,
            Some(Finding::Dead) if !is_pending_on_open => Finding::Dead,
            _ if is_pending && !is_late => return None,
            _ if is_pending_on_open => Finding::Silent,
            finding => finding.unwrap_or(Finding::Silent),
        };
        Some((finding, self.started))
    }
}
