//! A packet as one message of the network: an envelope, and the payload behind it.

use crate::engine::{FRAGMENT_ALIGN, Header, Packet};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// What a payload leaves of a power of two, for its envelope and the network's own header.
const HEADROOM: usize = 8 * FRAGMENT_ALIGN;
/// Up to 64 KiB, Open MPI sends over TCP without a handshake.
pub(super) const LONGEST_PAYLOAD: usize = (64 << 10) - HEADROOM;
/// A receive may be posted for every peer, so frames shrink in a large job to share this much.
const ALL_RECEIVES: usize = 32 << 20;

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Envelope {
    pub header: Header,
    /// That of the payload, so that the network need not tell it, or else [`FAREWELL`].
    pub len: u32,
    /// The sender has posted a receive for each of our transfers with a lower number.
    pub claimed: u64,
}

/// Marks a frame that is no packet, but its sender's last word.
pub(super) const FAREWELL: u32 = u32::MAX;
const ENVELOPE: usize = size_of::<Envelope>();

pub(super) struct Frame(Vec<u8>);

impl Frame {
    fn with_room(payload: usize) -> Self {
        Self(Vec::with_capacity(ENVELOPE + payload))
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Where a message may arrive.
    pub fn room(&mut self) -> *mut [u8] {
        std::ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr(), self.0.capacity())
    }

    /// Takes on the length of the message that has arrived.
    ///
    /// # Safety
    ///
    /// A frame has been received into its [room](Self::room).
    pub unsafe fn settle(&mut self) {
        // SAFETY: the network has written an envelope, and as much as that says.
        unsafe {
            self.0.set_len(ENVELOPE);
            let len = Some(self.envelope().len).filter(|&len| len != FAREWELL);
            self.0.set_len(ENVELOPE + len.unwrap_or(0) as usize);
        }
    }

    pub fn envelope(&self) -> Envelope {
        Envelope::read_from_prefix(&self.0).expect("a frame has an envelope").0
    }

    pub fn payload(&self) -> &[u8] {
        &self.0[ENVELOPE..]
    }

    pub fn packet(&self) -> Packet {
        Packet { header: self.envelope().header, payload: self.payload() }
    }
}

/// Frames with room for any packet. Once many are held, a further one is as short as its packet.
pub(super) struct Frames {
    /// The longest payload. It is the same on all ranks.
    pub room: usize,
    /// The last one is likeliest to be in the cache.
    spare: Vec<Frame>,
    held: usize,
}

impl Frames {
    const MANY: usize = 64;

    pub fn new(peers: u32) -> Self {
        let share = (ALL_RECEIVES / peers.next_power_of_two() as usize).max(4 << 10);
        Self { room: LONGEST_PAYLOAD.min(share - HEADROOM), spare: Vec::new(), held: 0 }
    }

    /// One for a receive, which is [held](Self::hold) once that has ended.
    pub fn empty(&mut self) -> Frame {
        self.spare.pop().unwrap_or_else(|| Frame::with_room(self.room))
    }

    pub fn filled(&mut self, envelope: &Envelope, payload: &[u8]) -> Frame {
        let mut frame =
            if self.held < Self::MANY { self.empty() } else { Frame::with_room(payload.len()) };
        self.held += 1;
        frame.0.clear();
        frame.0.extend_from_slice(envelope.as_bytes());
        frame.0.extend_from_slice(payload);
        frame
    }

    /// A frame that has arrived, or a copy, which may wait to be read for as long as it takes.
    pub fn hold(&mut self, frame: Frame) -> Frame {
        self.held += 1;
        if self.held <= Self::MANY {
            return frame;
        }
        let copy = self.filled(&frame.envelope(), frame.payload());
        self.put(frame);
        copy
    }

    /// Takes back one that was filled or held.
    pub fn put(&mut self, frame: Frame) {
        self.held -= 1;
        if frame.0.capacity() == ENVELOPE + self.room && self.spare.len() < Self::MANY {
            self.spare.push(frame);
        }
    }
}
