//! What the engine needs of a transport.
//!
//! Every transport carries packets between pairs of peers, in order. One within a node may also let
//! a receiver read its sender's buffer, and a network may move long messages from buffer to buffer
//! by itself. Matching, flow control and failure are the engine's, so they behave alike on all.
//!
//! No call waits for a peer, and none takes time that grows with the number of peers.

use super::device::Device;
use super::fault::Verdict;
use super::wire::{CallId, CmaHandle, Epoch, Handle, Header, InvitationHandle, MappedHandle};
use crate::error::Result;
use alloc::rc::Rc;
use alloc::vec::Vec;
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

/// Sends of one generation from one address hold the same bytes. Generations only grow.
pub(crate) type Generation = NonZeroU64;

/// A message is cut into fragments at multiples of this, which every predefined element divides.
pub(crate) const FRAGMENT_ALIGN: usize = 32;

/// Aligned, so that it moves in whole words that the processor can forward from store to load.
#[derive(Clone, Copy)]
#[repr(C, align(16))]
pub(crate) struct Packet {
    pub header: Header,
    pub payload: *const [u8],
}

impl Packet {
    /// Whether it is just the eager packet that `header` describes, with all that is still due.
    #[inline(always)]
    pub(super) fn is_all_of(&self, header: &Header) -> bool {
        self.header == *header && self.payload.len() == header.rest as usize
    }
}

/// The memory of a transfer.
#[derive(Clone)]
pub(crate) struct Buffer {
    pub address: usize,
    pub len: usize,
    /// `None` for host memory.
    pub device: Option<Rc<dyn Device>>,
}

/// The engine's name for a posted send or receive, until its completion has been reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct TransferId(pub u64);

/// The transport has let go of a transfer's buffer.
pub(crate) struct Completion {
    pub id: TransferId,
    pub result: Result<()>,
}

/// What the engine knows of a message when it chooses the protocol.
#[derive(Clone, Copy, Default)]
pub(crate) struct Usage {
    /// The receiver may reduce it, which it does straight from a packet, but not from a transfer.
    pub is_reduced: bool,
    pub is_on_device: bool,
    /// Its sender has no other step in this segment.
    pub is_idle: bool,
}

impl Usage {
    pub const ON_DEVICE: Self = Self { is_reduced: false, is_on_device: true, is_idle: false };
}

/// What has come of an invitation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cooperation {
    Withdrawn,
    Writing,
    Done,
}

/// # Safety
///
/// The payload that [`peek`](Self::peek) gives stays readable and unchanged until the next `peek`
/// or [`pop`](Self::pop) for that peer, whatever else is called meanwhile. What
/// [`attach`](Self::attach) gives stays readable as long as the transport lives. A transfer's buffer
/// is not touched once its completion has been reported.
pub(crate) unsafe trait Transport {
    /// Sends a header and a leading part of `payload`, and says how long that part was. It is all
    /// of it, unless the header [has data](Header::has_data): then it may be any positive multiple
    /// of [`FRAGMENT_ALIGN`]. The payload has been copied when this returns.
    ///
    /// `None` means no room now, and that the peer's doorbell will ring if that can help.
    fn try_send(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        generation: Option<Generation>,
    ) -> Option<usize>;

    /// Sends an eager message as one packet that is [flushed](Self::is_flushed) at once, if that is
    /// the best way and takes no waiting. Otherwise it does nothing, and says so.
    fn try_send_whole(
        &mut self,
        _to: Peer,
        _header: &Header,
        _payload: &[u8],
        _generation: Option<Generation>,
    ) -> bool {
        false
    }

    /// Whether a peer shares memory with this rank. Only such a one is sent messages whole, and has an epoch.
    fn is_near(&self, _peer: Peer) -> bool {
        false
    }

    /// Whether the packets accepted for a peer would arrive even if this process ended now. For a
    /// peer that is dead, only those with data count.
    fn is_flushed(&mut self, _to: Peer) -> bool {
        true
    }

    /// Whether that holds for one call's packets, although it does not for all. A transport must
    /// tell if a packet may wait for its receiver to start the call.
    fn has_flushed_call(&mut self, _to: Peer, _call: CallId) -> bool {
        false
    }

    /// The oldest packet from a peer.
    fn peek(&mut self, from: Peer) -> Option<Packet>;

    /// Discards the packet that `peek` just gave.
    fn pop(&mut self, from: Peer);

    /// Watches for a packet for about as long as one takes to come, if that is under a microsecond.
    /// Its payload is expected to be `len` bytes.
    fn spin(&mut self, _from: Peer, _len: usize) {}

    /// Gives the oldest packet's payload to `consume` and pops it, if that is the whole of the eager
    /// message that `header` describes. Says whether it was. It first [spins](Self::spin) if it `may`.
    #[inline(always)]
    fn try_recv_whole(
        &mut self,
        from: Peer,
        header: &Header,
        may_spin: bool,
        consume: impl FnOnce(*const [u8]),
    ) -> bool {
        if may_spin {
            self.spin(from, header.rest as usize);
        }
        let Some(packet) = self.peek(from) else { return false };
        let is_whole = packet.is_all_of(header);
        if is_whole {
            consume(packet.payload);
            self.pop(from);
        }
        is_whole
    }

    /// Does what is needed to serve the `wanted` peers and the posted transfers, adds those that have
    /// ended to `completions`, and says whether anything moved.
    fn progress(
        &mut self,
        _wanted: impl Iterator<Item = Peer>,
        _completions: &mut Vec<Completion>,
    ) -> bool {
        false
    }

    /// Adds the peers that should be read although no receive may be posted for them: those that
    /// have sent an abort or a transfer, or lack room for short messages. Each ring is reported
    /// once. It also serves peers that nobody waits for, so it may make a system call.
    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>);

    /// Why calls should stop waiting for a peer, if they should. It is [dead](Verdict::DEAD) only if
    /// its process or context has ended, and all that it sent can be peeked at. Any other verdict
    /// holds for the calls that wait now, and the peer may be reached again.
    ///
    /// A slow or stopped peer gets none. Asked only after a long wait, every 250 ms.
    fn verdict(&mut self, _peer: Peer) -> Option<Verdict> {
        None
    }

    /// Whether a packet to a peer takes no new connection.
    fn is_connected(&mut self, _peer: Peer) -> bool {
        true
    }

    /// Gathers the evidence for a verdict, while the client makes no call.
    fn watch_peer(&mut self, _peer: Peer) {}

    /// A handle to `data`, if a peer of this node does better to read it than to be sent it.
    fn export(&mut self, _to: Peer, _data: &[u8], _usage: Usage) -> Option<Handle> {
        None
    }

    /// Copies a peer's message straight into `into`. After a failure `into` holds anything.
    ///
    /// # Safety
    ///
    /// `into` is writable.
    unsafe fn read(&mut self, _from: Peer, _handle: &CmaHandle, _into: *mut [u8]) -> bool {
        false
    }

    /// The `len` bytes behind a handle. They are the message only until the peer's epoch ends.
    fn attach(&mut self, _from: Peer, _handle: &MappedHandle, _len: usize) -> Option<*const u8> {
        None
    }

    /// Lets the sender of a [`Handle::Cooperative`] write the end of the `len` bytes at `into`, and read
    /// that of an `own` operand, if it can reach them. Gives the multiple of [`FRAGMENT_ALIGN`] at which
    /// its part starts. [`Self::withdraw`] follows before the next invitation.
    ///
    /// # Safety
    ///
    /// They stay valid until then, or until the completion that it announces, or until the transport has been dropped.
    unsafe fn invite(
        &mut self,
        _sender: Peer,
        _into: *mut u8,
        _own: Option<*const u8>,
        _len: usize,
    ) -> Option<(InvitationHandle, usize)> {
        None
    }

    /// Takes the invitation back if it can. If its sender is still writing, it becomes a transfer that
    /// completes as `id` once that has finished, or is dead and the transfer has been cancelled.
    fn withdraw(&mut self, _sender: Peer, _id: TransferId) -> Cooperation {
        Cooperation::Withdrawn
    }

    /// Has `work` write the `len` bytes of an invitation, unless that has been withdrawn or this rank
    /// would round otherwise. It is given those bytes, and as many of the receiver's operand.
    fn accept(
        &mut self,
        _receiver: Peer,
        _invitation: &InvitationHandle,
        _len: usize,
        _work: impl FnOnce(*mut u8, *const u8),
    ) {
    }

    /// The epoch of a peer of this node, or of this very rank, ordered after all earlier reads.
    fn epoch(&mut self, _of: Peer) -> Option<Epoch> {
        None
    }

    /// Ends this rank's epoch, and so revokes all handles given so far, even those being read.
    fn revoke(&mut self) {}

    /// Whether a message should go by [`post_send`](Self::post_send).
    fn prefers_transfer(&mut self, _to: Peer, _len: usize, _usage: Usage) -> bool {
        false
    }

    /// Starts a rendezvous on the network. The peer peeks at `rts` with a [`Handle::Network`], in no
    /// particular order with the packets. The send completes when the peer has received or
    /// discarded the message. If the peer is dead it may never complete, unless it is cancelled.
    ///
    /// # Safety
    ///
    /// The buffer stays readable until the completion, or until the transport has been dropped.
    unsafe fn post_send(&mut self, _to: Peer, _rts: &Header, _data: Buffer, _id: TransferId) {
        unreachable!("this transport prefers no transfer")
    }

    /// Receives the message of a [`Handle::Network`], which is as long as the buffer. It is false,
    /// and nothing is posted, if there is no such message.
    ///
    /// # Safety
    ///
    /// The buffer stays writable until the completion, or until the transport has been dropped.
    unsafe fn post_recv(
        &mut self,
        _from: Peer,
        _handle: u64,
        _into: Buffer,
        _id: TransferId,
    ) -> bool {
        false
    }

    /// Turns the message of a [`Handle::Network`] away. Its send completes without an error.
    fn discard(&mut self, _from: Peer, _handle: u64) {}

    /// Makes a transfer on the network complete within about a second, with any result, whatever its peer does.
    /// No other transfer fails for it. The peer has been sent an abort, so one that is running
    /// discards or finishes the transfer by itself.
    fn cancel(&mut self, _id: TransferId) {}
}
