//! What a client's own network must offer: a little of MPI's point-to-point calls.

use std::io;

/// A network's name for a send or a receive that it has not yet reported as ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Posted(pub usize);

/// Non-blocking tagged messages between the ranks of an OOB, which nobody else sends or receives.
///
/// Messages match as in MPI: each goes to the oldest receive with its source and tag, and they
/// do so in order. They may end in any order, and a send may wait for its receive.
///
/// It is called only within the client's own calls, by one thread at a time. Buffers are host memory
/// of at most `i32::MAX` bytes. After any error, all calls that need the network fail.
pub trait PointToPoint {
    /// Tags go from 0 up to this, which is at least 1 and the same on all ranks.
    fn largest_tag(&self) -> u32;

    /// Starts a send.
    ///
    /// # Safety
    ///
    /// `data` stays readable and unchanged until the send has ended.
    unsafe fn send(&mut self, to: u32, tag: u32, data: *const [u8]) -> io::Result<Posted>;

    /// Starts a receive of a message that is no longer than `into`.
    ///
    /// # Safety
    ///
    /// `into` stays writable, and is left alone, until the receive has ended.
    unsafe fn recv(&mut self, from: u32, tag: u32, into: *mut [u8]) -> io::Result<Posted>;

    /// Makes progress without waiting, and adds the places of the `requests` that have ended to
    /// `ended`. It does so on an error too, when any of those may have failed.
    ///
    /// # Safety
    ///
    /// They are distinct, and none has been reported as ended, or been freed.
    unsafe fn test(&mut self, requests: &[Posted], ended: &mut Vec<usize>) -> io::Result<()>;

    /// Makes a receive end without a message, unless it has matched one. It must still be tested.
    ///
    /// # Safety
    ///
    /// As for [`Self::test`].
    unsafe fn cancel(&mut self, receive: Posted);

    /// Forgets a request that may never end. The network may go on using its buffer.
    ///
    /// # Safety
    ///
    /// As for [`Self::test`].
    unsafe fn free(&mut self, request: Posted);
}
