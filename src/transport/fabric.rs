//! All of a domain's peers behind one link: shared memory within the node, and UCX beyond it.

use super::Ucx;
use super::shm::Shm;
use crate::engine::{Direct, Header, Link, Loan, Packet, Peer, Stamp, Ticket};

pub(crate) struct Fabric {
    shm: Option<Shm>,
    /// Absent if all peers share the segment, and so have their own numbers in it.
    network: Option<Network>,
}

struct Network {
    ucx: Ucx,
    /// Each peer's place in this rank's segment, or [`REMOTE`].
    places: Box<[Peer]>,
}

const REMOTE: Peer = Peer(u32::MAX);

/// Evaluates `$call` with the link that serves `$peer`, and with the peer's number there.
macro_rules! route {
    ($fabric:ident, $peer:ident, |$link:ident| $call:expr) => {{
        let $peer = match &mut $fabric.network {
            None => $peer,
            Some(Network { ucx: $link, places }) => match places[$peer.index()] {
                REMOTE => return $call,
                place => place,
            },
        };
        let $link = $fabric.shm.as_mut().expect("a peer has a place only in a segment");
        $call
    }};
}

impl Fabric {
    pub fn one_node(shm: Shm) -> Self {
        Self { shm: Some(shm), network: None }
    }

    /// `places` says where each peer is in the segment of `shm`, if it is attached to that.
    pub fn new(shm: Option<Shm>, ucx: Ucx, places: impl Iterator<Item = Option<u32>>) -> Self {
        let places = places.map(|place| place.map_or(REMOTE, Peer)).collect();
        Self { shm, network: Some(Network { ucx, places }) }
    }

    pub fn is_remote(&self, peer: Peer) -> bool {
        self.network.as_ref().is_some_and(|network| network.places[peer.index()] == REMOTE)
    }
}

// SAFETY: each payload is one of a link that makes the same promise.
unsafe impl Link for Fabric {
    /// Spares short sends the questions; no setting goes below it.
    const IN_PLACE_FROM: usize = 256;

    #[inline(always)]
    fn send(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        stamp: Option<Stamp>,
    ) -> Option<usize> {
        // A copy, so that the way through shared memory can keep the header in registers.
        route!(self, to, |link| link.send(to, &{ *header }, data, stamp))
    }

    #[inline(always)]
    fn has_sent(&mut self, to: Peer) -> bool {
        self.network.is_none() || route!(self, to, |link| link.has_sent(to))
    }

    /// Work within the node makes no system call.
    #[inline(always)]
    fn poll(&mut self, mut wanted: impl Iterator<Item = Peer>) -> bool {
        let Some(Network { ucx, places }) = &mut self.network else { return false };
        wanted.any(|peer| places[peer.index()] == REMOTE) && ucx.poll(wanted)
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        route!(self, from, |link| link.peek(from))
    }

    #[inline(always)]
    fn linger(&mut self, from: Peer) {
        route!(self, from, |link| link.linger(from))
    }

    #[inline(always)]
    fn pop(&mut self, from: Peer) {
        route!(self, from, |link| link.pop(from))
    }

    fn is_knocking(&mut self, from: Peer) -> bool {
        route!(self, from, |link| link.is_knocking(from))
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        route!(self, peer, |link| link.has_left(peer))
    }

    #[inline(always)]
    fn ticket(&mut self, to: Peer, data: &[u8]) -> Option<Ticket> {
        route!(self, to, |link| link.ticket(to, data))
    }

    unsafe fn pull(&mut self, from: Peer, ticket: &Ticket, into: *mut [u8]) -> bool {
        // SAFETY: the caller says that `into` is writable.
        route!(self, from, |link| unsafe { link.pull(from, ticket, into) })
    }

    #[inline(always)]
    fn lend(&mut self, to: Peer, data: &[u8]) -> Option<Loan> {
        route!(self, to, |link| link.lend(to, data))
    }

    fn borrow(&mut self, from: Peer, loan: &Loan, len: usize) -> Option<*const u8> {
        route!(self, from, |link| link.borrow(from, loan, len))
    }

    fn direct(&mut self, peer: Peer) -> Option<&mut dyn Direct> {
        let Network { ucx, places } = self.network.as_mut()?;
        (places[peer.index()] == REMOTE).then_some(ucx)
    }

    fn revocations(&mut self, of: Peer) -> Option<u64> {
        route!(self, of, |link| link.revocations(of))
    }

    fn revoke(&mut self) {
        self.shm.iter_mut().for_each(Shm::revoke);
    }
}
