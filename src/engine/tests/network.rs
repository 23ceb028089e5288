//! A network that is as awkward as [`Link`] allows.
//!
//! Within a host, packets arrive at once, may be pulled, and are read unasked only after a knock.
//! Between hosts they arrive when the test says so, and are lost if their sender leaves first.

use crate::engine::{Header, Link, Loan, Packet, Peer, Purpose, Stamp, Ticket};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::cell::RefCell;
use fastrand::Rng;

#[derive(Clone, Copy, Debug)]
pub struct Weather {
    /// The packets that fit between two peers, besides one notice.
    pub room: usize,
    pub longest_packet: usize,
    /// Whether packets are cut at any byte.
    pub ragged: bool,
    pub pull_from: usize,
    pub failed_pulls: f32,
}

#[derive(Default)]
struct Wire {
    packets: VecDeque<(Header, Box<[u8]>)>,
    /// How many of the newest have yet to arrive.
    in_flight: usize,
    /// How many of the oldest the sender has asked to be read.
    knocked: usize,
}

pub struct Network {
    rng: Rng,
    weather: Weather,
    hosts: Vec<u32>,
    /// By sender, then by receiver.
    wires: Vec<Wire>,
    revocations: Vec<u64>,
    left: Vec<bool>,
    /// Grows whenever a packet moves.
    pub events: u64,
}

impl Network {
    pub fn new(seed: u64, weather: Weather, hosts: &[u32]) -> Rc<RefCell<Self>> {
        let peers = hosts.len();
        Rc::new(RefCell::new(Self {
            rng: Rng::with_seed(seed),
            weather,
            hosts: hosts.to_vec(),
            wires: (0..peers * peers).map(|_| Wire::default()).collect(),
            revocations: alloc::vec![0; peers],
            left: alloc::vec![false; peers],
            events: 0,
        }))
    }

    fn wire(&mut self, from: Peer, to: Peer) -> &mut Wire {
        &mut self.wires[from.index() * self.hosts.len() + to.index()]
    }

    fn is_remote(&self, a: Peer, b: Peer) -> bool {
        self.hosts[a.index()] != self.hosts[b.index()]
    }

    /// Lets some packets arrive on each wire, with this probability.
    pub fn blow(&mut self, probability: f32) {
        for wire in self.wires.iter_mut().filter(|wire| wire.in_flight > 0) {
            if self.rng.f32() < probability {
                wire.in_flight = self.rng.usize(..wire.in_flight);
                self.events += 1;
            }
        }
    }

    pub fn leave(&mut self, peer: Peer) {
        self.left[peer.index()] = true;
        for to in 0..self.hosts.len() as u32 {
            let wire = self.wire(peer, Peer(to));
            wire.packets.truncate(wire.packets.len() - core::mem::take(&mut wire.in_flight));
        }
    }

    /// Sends a pause or a resume in a peer's name, as if its stash had filled or emptied.
    pub fn forge(&mut self, from: Peer, to: Peer, purpose: Purpose) {
        self.push(from, to, &Header::default().to(purpose), &[]);
    }

    fn push(&mut self, from: Peer, to: Peer, header: &Header, payload: &[u8]) -> bool {
        let (room, remote) = (self.weather.room, self.is_remote(from, to));
        let wire = self.wire(from, to);
        let fits = wire.packets.len() < room + usize::from(header.is_notice());
        if fits {
            wire.packets.push_back((*header, payload.into()));
            wire.in_flight += usize::from(remote);
        }
        if !fits || header.is_notice() {
            wire.knocked = wire.packets.len();
        }
        self.events += u64::from(fits);
        fits
    }
}

pub struct Port {
    me: Peer,
    network: Rc<RefCell<Network>>,
    /// What was sent under each stamp from each span.
    stamped: BTreeMap<(Stamp, usize, usize), Box<[u8]>>,
}

impl Port {
    pub fn new(network: &Rc<RefCell<Network>>, me: Peer) -> Self {
        Self { me, network: Rc::clone(network), stamped: BTreeMap::new() }
    }

    pub fn peers(&self) -> u32 {
        self.network.borrow().hosts.len() as u32
    }
}

// SAFETY: a payload is a box that lives until it is popped.
unsafe impl Link for Port {
    fn send(
        &mut self,
        to: Peer,
        head: &Header,
        data: &[u8],
        stamp: Option<Stamp>,
    ) -> Option<usize> {
        let network = &mut *self.network.borrow_mut();
        let Weather { longest_packet, ragged, .. } = network.weather;
        let cut = if ragged { network.rng.usize(1..=longest_packet) } else { longest_packet };
        let data = if head.is(Purpose::Data) { &data[..cut.min(data.len())] } else { data };
        if !network.push(self.me, to, head, data) {
            return None;
        }
        if let Some(stamp) = stamp {
            let origin = (stamp, data.as_ptr().addr(), data.len());
            let first = self.stamped.entry(origin).or_insert_with(|| data.into());
            assert!(**first == *data, "one stamp stood for different bytes");
        }
        Some(data.len())
    }

    fn has_sent(&mut self, to: Peer) -> bool {
        self.network.borrow_mut().wire(self.me, to).in_flight == 0
    }

    fn peek(&mut self, from: Peer) -> Option<Packet> {
        let network = &mut *self.network.borrow_mut();
        let Wire { packets, in_flight, .. } = network.wire(from, self.me);
        let (header, payload) = packets.front().filter(|_| packets.len() > *in_flight)?;
        Some(Packet { header: *header, payload: &raw const **payload })
    }

    fn pop(&mut self, from: Peer) {
        let network = &mut *self.network.borrow_mut();
        let wire = network.wire(from, self.me);
        wire.packets.pop_front().expect("only what was peeked at is popped");
        wire.knocked = wire.knocked.saturating_sub(1);
        network.events += 1;
    }

    fn is_knocking(&mut self, from: Peer) -> bool {
        self.network.borrow_mut().wire(from, self.me).knocked > 0
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.network.borrow().left[peer.index()]
    }

    fn ticket(&mut self, to: Peer, data: &[u8]) -> Option<Ticket> {
        let network = self.network.borrow();
        let words =
            [data.as_ptr().expose_provenance() as u64, network.revocations[self.me.index()]];
        (data.len() >= network.weather.pull_from && !network.is_remote(self.me, to))
            .then(|| core::array::from_fn(|at| words[at / 8 % 2].to_ne_bytes()[at % 8]))
    }

    unsafe fn pull(&mut self, from: Peer, ticket: &Ticket, into: *mut [u8]) -> bool {
        let network = &mut *self.network.borrow_mut();
        let [address, revocations] = [0, 1].map(|at| u64::from_ne_bytes(ticket.as_chunks().0[at]));
        let works = !network.left[from.index()]
            && revocations == network.revocations[from.index()]
            && network.rng.f32() >= network.weather.failed_pulls;
        let data = core::ptr::with_exposed_provenance(address as usize);
        // SAFETY: `into` is writable, and a world keeps all its buffers until it ends.
        unsafe {
            if works {
                into.cast::<u8>().copy_from_nonoverlapping(data, into.len());
            } else {
                into.cast::<u8>().write_bytes(0xbd, into.len());
            }
        }
        works
    }

    /// Some of the messages that could be pulled.
    fn lend(&mut self, to: Peer, data: &[u8]) -> Option<Loan> {
        let ticket = self.ticket(to, data).filter(|_| self.network.borrow_mut().rng.bool())?;
        ticket.first_chunk().copied()
    }

    /// The lender may revoke during the reading, for the sake of another call.
    fn borrow(&mut self, from: Peer, loan: &Loan, _: usize) -> Option<*const u8> {
        let network = &mut *self.network.borrow_mut();
        network.revocations[from.index()] += u64::from(network.rng.u8(..4) == 0);
        let address = u64::from_ne_bytes(loan.as_chunks().0[0]) as usize;
        (network.rng.f32() >= network.weather.failed_pulls)
            .then(|| core::ptr::with_exposed_provenance(address))
    }

    fn revocations(&mut self, of: Peer) -> Option<u64> {
        Some(self.network.borrow().revocations[of.index()])
    }

    fn revoke(&mut self) {
        self.network.borrow_mut().revocations[self.me.index()] += 1;
    }
}
