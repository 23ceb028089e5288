//! The active messages. A peer's number names their sender, as UCX does not.

use crate::engine::{FRAGMENT_ALIGN, Header};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The longest payload of a short packet.
pub(super) const SHORT: usize = 8 * FRAGMENT_ALIGN;

/// The data is a payload and then a [`Trailer`], so the payload is as aligned as UCX's buffer.
pub(super) const PACKET: u32 = 0;
/// The same, but the receiver does not keep UCX's buffer.
pub(super) const SHORT_PACKET: u32 = 1;
/// The data is a [`Control`].
pub(super) const CONTROL: u32 = 2;
/// A rendezvous, whose header is an [`Rts`].
pub(super) const TRANSFER: u32 = 3;
/// The data is a [`Hello`], and then the address of its sender's worker.
pub(super) const HELLO: u32 = 4;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Trailer {
    pub header: Header,
    pub from: u32,
    /// UCX promises no order.
    pub sequence: u32,
    /// The sender has all of the receiver's packets with lower numbers.
    pub expected: u32,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Control {
    pub from: u32,
    pub kind: u32,
    pub value: u64,
}

impl Control {
    /// The receiver is done with the transfer whose number is the value.
    pub const FIN: u32 = 0;
    /// The sender has closed all endpoints for transfers before that of this incarnation.
    pub const RESET: u32 = 1;
    /// It only gives the network a chance to report a failure.
    pub const PING: u32 = 2;
    /// Asks for an answer.
    pub const QUERY: u32 = 3;
    /// The value is as [`Trailer::expected`].
    pub const ANSWER: u32 = 4;
}

/// The route that its sender is on.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Hello {
    pub from: u32,
    /// Why its endpoint is down, if it is.
    pub cause: u32,
    /// The numbers of the two workers.
    pub senders: u32,
    pub receivers: u32,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Rts {
    /// Counts the transfers from this sender to this receiver.
    pub number: u64,
    /// Names the pair's route in its upper half, and counts the resets on that in its lower.
    pub incarnation: u64,
    pub from: u32,
    pub header: Header,
}
