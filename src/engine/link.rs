//! What the engine needs of a transport: packets between pairs of peers, in order.
//!
//! Matching, fragments, flow control and failure are the engine's, so they behave alike on all.

use super::device_direct::Direct;
use super::wire::Header;
use core::fmt;
use core::num::NonZeroU64;

/// An endpoint of a transport: a context's rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Peer(pub u32);

impl Peer {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Sends that carry the same stamp hold the same bytes at the same address. Stamps only grow.
pub(crate) type Stamp = NonZeroU64;

/// A transport's own words for where a peer can pull a message from.
pub(crate) type Ticket = [u8; 40];

/// A transport's own words for where a peer can read a message in place.
pub(crate) type Loan = [u8; 24];

/// Aligned, so that it moves in whole words that the processor can forward from store to load.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Packet {
    pub header: Header,
    pub payload: *const [u8],
}

/// # Safety
///
/// The payload that [`peek`](Self::peek) gives stays readable and unchanged until the next `peek`
/// or [`pop`](Self::pop), whatever else is called meanwhile. What [`borrow`](Self::borrow)
/// gives stays readable as long as the link lives.
pub(crate) unsafe trait Link {
    /// No shorter message gets a ticket or a loan.
    const IN_PLACE_FROM: usize = 0;
    /// Whether a packet that is peeked at and not popped stays. If not, the engine pops them all.
    const KEEPS_PACKETS: bool = true;

    /// Sends a header and a leading part of `data`, and says how long that part was.
    ///
    /// `None` means no room now. Once accepted, a packet arrives with no further call on this side.
    /// A ticket is never cut, and other data is best cut at multiples of 32 bytes.
    fn send(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        stamp: Option<Stamp>,
    ) -> Option<usize>;

    /// Whether the packets accepted for a peer would arrive even if this process ended now.
    fn has_sent(&mut self, _to: Peer) -> bool {
        true
    }

    /// Does what the link needs to serve the `wanted` peers, and says whether anything moved.
    fn poll(&mut self, _wanted: impl Iterator<Item = Peer>) -> bool {
        false
    }

    /// The oldest packet from a peer.
    fn peek(&mut self, from: Peer) -> Option<Packet>;

    /// Watches for a packet from a peer for about as long as one takes to come, if that is less than
    /// a microsecond.
    fn linger(&mut self, _from: Peer) {}

    /// Discards the packet that `peek` just gave.
    fn pop(&mut self, from: Peer);

    /// Whether a peer may be short of room, or has sent a notice, so that it wants to be read.
    fn is_knocking(&mut self, _from: Peer) -> bool {
        true
    }

    /// Whether a peer's process or context has ended, and all that it sent can be peeked at.
    ///
    /// A slow or stopped peer has not left. Asked only after a long wait, so it may be costly.
    fn has_left(&mut self, _peer: Peer) -> bool {
        false
    }

    /// A ticket for `data`, if the peer does better to pull it than to be sent it.
    fn ticket(&mut self, _to: Peer, _data: &[u8]) -> Option<Ticket> {
        None
    }

    /// Copies a peer's message straight into `into`. After a failure `into` holds anything.
    ///
    /// # Safety
    ///
    /// `into` is writable.
    unsafe fn pull(&mut self, _from: Peer, _ticket: &Ticket, _into: *mut [u8]) -> bool {
        false
    }

    /// A loan of `data`, if it is long and lies in memory that the peer can map.
    fn lend(&mut self, _to: Peer, _data: &[u8]) -> Option<Loan> {
        None
    }

    /// The `len` bytes of a loan. They are the message only until the peer revokes.
    fn borrow(&mut self, _from: Peer, _loan: &Loan, _len: usize) -> Option<*const u8> {
        None
    }

    /// The way to a peer of another node for device memory, if there may be one.
    fn direct(&mut self, _peer: Peer) -> Option<&mut dyn Direct> {
        None
    }

    /// Makes pulls fail for all tickets given so far, those under way too.
    fn revoke(&mut self) {}

    /// How often a peer of this node, or this very one, has revoked. `None` for any other.
    fn revocations(&mut self, _of: Peer) -> Option<u64> {
        None
    }
}
