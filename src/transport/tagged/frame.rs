//! A packet as one message of the network: an envelope, and the payload behind it.

use crate::engine::{FRAGMENT_ALIGN, Header, Packet};
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes};

/// With its envelope and the MPI's own header it fits 64 KiB, up to which Open MPI sends over TCP
/// without a handshake.
pub(super) const LONGEST_PAYLOAD: usize = (64 << 10) - 256;
const _: () = assert!(LONGEST_PAYLOAD.is_multiple_of(FRAGMENT_ALIGN));

/// It repeats the source and the length, so that the network need not tell them.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Envelope {
    pub header: Header,
    pub from: u32,
    /// Its place among the frames of this pair and direction.
    pub sequence: u64,
    /// The sender has posted a receive for each of our transfers with a lower number.
    pub claimed: u64,
    pub len: u32,
    /// Not zero if this is no packet, but its sender's last word.
    pub is_farewell: u32,
}

const ENVELOPE: usize = size_of::<Envelope>();

/// Only the envelope and the payload that it describes are initialised.
pub(super) struct Frame(Vec<u8>);

impl Frame {
    fn with_room(payload: usize) -> Self {
        Self(Vec::with_capacity(ENVELOPE + payload))
    }

    fn fill(mut self, envelope: &Envelope, payload: &[u8]) -> Self {
        self.0.clear();
        self.0.extend_from_slice(envelope.as_bytes());
        self.0.extend_from_slice(payload);
        self
    }

    pub fn bytes(&self) -> &[u8] {
        &self.0
    }

    /// Where a message may arrive.
    pub fn room(&mut self) -> *mut [u8] {
        // A receive that is cancelled leaves this envelope, which is nobody's.
        let vacant = Envelope { from: u32::MAX, ..Envelope::new_zeroed() };
        self.0.clear();
        self.0.extend_from_slice(vacant.as_bytes());
        std::ptr::slice_from_raw_parts_mut(self.0.as_mut_ptr(), self.0.capacity())
    }

    /// Takes on the length of the message that has arrived.
    ///
    /// # Safety
    ///
    /// A receive into its [room](Self::room) has ended, with a whole frame or with none.
    pub unsafe fn settle(&mut self) {
        let len = (ENVELOPE + self.envelope().len as usize).min(self.0.capacity());
        // SAFETY: the network has written so much.
        unsafe { self.0.set_len(len) };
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

/// Frames with room for any packet. Beyond a fixed number, each is only as long as its packet.
#[derive(Default)]
pub(super) struct Frames {
    /// The last one is likeliest to be in the cache.
    spare: Vec<Frame>,
    in_use: usize,
}

impl Frames {
    const MOST: usize = 48;

    pub fn take(&mut self) -> Frame {
        self.in_use += 1;
        self.spare.pop().unwrap_or_else(|| Frame::with_room(LONGEST_PAYLOAD))
    }

    pub fn filled(&mut self, envelope: &Envelope, payload: &[u8]) -> Frame {
        let fits = self.in_use >= Self::MOST && payload.len() < LONGEST_PAYLOAD;
        if fits { Frame::with_room(payload.len()) } else { self.take() }.fill(envelope, payload)
    }

    /// A frame that has arrived, or a copy, which may wait to be read for as long as it takes.
    pub fn kept(&mut self, frame: Frame) -> Frame {
        if self.in_use < Self::MOST {
            return frame;
        }
        let copy = self.filled(&frame.envelope(), frame.payload());
        self.put(frame);
        copy
    }

    pub fn put(&mut self, frame: Frame) {
        if frame.0.capacity() == ENVELOPE + LONGEST_PAYLOAD {
            self.in_use -= 1;
            self.spare.extend((self.spare.len() < Self::MOST).then_some(frame));
        }
    }
}
