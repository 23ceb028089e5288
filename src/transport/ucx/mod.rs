//! The transport between nodes: each packet is one tagged message of UCX, which keeps their order.

mod addresses;
mod berths;
mod channel;
mod closing;
mod credit;
mod descriptors;
mod dock;
mod janitor;
mod library;
mod listener;
mod lookout;
mod parcel;
mod receiving;
mod sending;
mod station;
mod sys;
mod worker;

use crate::engine::{Header, Link, Packet, Peer, Stamp};
use crate::error::Result;
use berths::Berths;
use janitor::Janitor;
use station::Station;

/// Peers are numbered within the domain. The berths are dropped last, when UCX has let go of them.
pub(crate) struct Ucx(Janitor, Berths);

impl Ucx {
    /// Loads UCX and listens on `devices`. Gives the address that peers need.
    ///
    /// `cuda` says whether it must, or must not, be given device memory.
    pub fn open(
        me: Peer,
        peers: u32,
        devices: &str,
        cuda: Option<bool>,
    ) -> Result<(Self, Vec<u8>)> {
        let janitor = Janitor::start(|| Station::open(me, peers, devices, cuda))?;
        let address = janitor.lock().station.address()?;
        Ok((Self(janitor, Berths::default()), address))
    }

    /// Takes the addresses of all peers. It comes before any send.
    ///
    /// # Safety
    ///
    /// They are what `open` gave each peer, in order and padded to one length.
    pub unsafe fn introduce(&mut self, addresses: Vec<u64>) {
        self.0.lock().attend().introduce(addresses);
    }
}

// SAFETY: a payload lies in a heap buffer of its own, which only `pop` gives up.
unsafe impl Link for Ucx {
    fn send(&mut self, to: Peer, header: &Header, data: &[u8], _: Option<Stamp>) -> Option<usize> {
        self.0.lock().attend().send(to, header, data)
    }

    fn has_sent(&mut self, to: Peer) -> bool {
        self.0.lock().station.has_sent(to)
    }

    fn poll(&mut self, _: impl Iterator<Item = Peer>) -> bool {
        self.0.lock().attend().poll()
    }

    fn peek(&mut self, from: Peer) -> Option<Packet> {
        self.0.lock().station.peek(from)
    }

    fn pop(&mut self, from: Peer) {
        self.0.lock().attend().pop(from);
    }

    fn is_knocking(&mut self, from: Peer) -> bool {
        self.0.lock().station.is_knocking(from)
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        self.0.lock().attend().has_left(peer)
    }
}
