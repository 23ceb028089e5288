//! A packet as it travels, in a buffer of our own: UCX cannot be made to let go of a client's.

use crate::engine::{Header, Lines, Packet};

/// The longest payload.
pub(super) const PAYLOAD: usize = 256 << 10;
/// The bytes of a message that has none.
pub(super) const NOTHING: *mut [u8] =
    std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0);
/// Where the payload begins in its buffer: on a cache line, with the header just before it.
const FRONT: usize = 64;
/// The shortest payload that a buffer has room for.
const SMALLEST: usize = 256;
/// Buffers come in powers of two.
const CLASSES: usize = (PAYLOAD / SMALLEST).ilog2() as usize + 1;
/// The free buffers kept of each class.
const SPARES: usize = 8;

pub(super) struct Parcel {
    buffer: Lines,
    payload_len: usize,
}

impl Parcel {
    /// The header and the payload.
    pub fn bytes(&mut self) -> *mut [u8] {
        let start = self.buffer.as_ptr().wrapping_add(FRONT - Header::LEN);
        std::ptr::slice_from_raw_parts_mut(start, Header::LEN + self.payload_len)
    }

    pub fn payload_len(&self) -> usize {
        self.payload_len
    }

    /// # Safety
    ///
    /// All its bytes have been written.
    pub unsafe fn packet(&mut self) -> Packet {
        let start = self.bytes().cast::<u8>();
        let payload = start.wrapping_add(Header::LEN);
        Packet {
            // SAFETY: the bytes begin with a header.
            header: Header::from_bytes(unsafe { start.cast::<[u8; Header::LEN]>().read() }),
            payload: std::ptr::slice_from_raw_parts(payload, self.payload_len),
        }
    }
}

pub(super) struct Pool {
    spares: [Vec<Lines>; CLASSES],
    /// Fits any packet, so that they can still be read one by one when the heap is exhausted.
    reserve: Option<Lines>,
}

fn class_of(payload_len: usize) -> usize {
    payload_len.div_ceil(SMALLEST).next_power_of_two().ilog2() as usize
}

impl Pool {
    pub fn new() -> Self {
        let mut pool = Self { spares: Default::default(), reserve: None };
        pool.reserve = pool.take(PAYLOAD).map(|parcel| parcel.buffer);
        pool
    }

    /// An unwritten parcel, for a payload of at most [`PAYLOAD`], if there is memory for it.
    pub fn take(&mut self, payload_len: usize) -> Option<Parcel> {
        let class = class_of(payload_len);
        let mut buffer = self.spares[class].pop().unwrap_or_default();
        buffer.fit(FRONT + (SMALLEST << class)).ok()?;
        Some(Parcel { buffer, payload_len })
    }

    /// As [`Self::take`], for a packet that is about to be read, and so may have the reserve.
    pub fn take_to_read(&mut self, payload_len: usize) -> Option<Parcel> {
        self.take(payload_len)
            .or_else(|| Some(Parcel { buffer: self.reserve.take()?, payload_len }))
    }

    /// Packs the header and as long a leading part of `data` as there is memory for.
    pub fn pack(&mut self, header: &Header, data: &[u8]) -> Option<Parcel> {
        let longest = class_of(data.len().min(PAYLOAD));
        let mut lengths = (0..=longest).rev().map(|class| data.len().min(SMALLEST << class));
        let mut parcel = lengths.find_map(|len| self.take(len))?;
        let payload = &data[..parcel.payload_len];
        let start = parcel.bytes().cast::<u8>();
        // SAFETY: the buffer is ours alone, and fits both.
        unsafe {
            start.cast::<[u8; Header::LEN]>().write(header.to_bytes());
            start.add(Header::LEN).copy_from_nonoverlapping(payload.as_ptr(), payload.len());
        }
        Some(parcel)
    }

    pub fn recycle(&mut self, parcel: Parcel) {
        let spares = &mut self.spares[class_of(parcel.payload_len)];
        if self.reserve.is_none() && parcel.buffer.capacity() >= FRONT + PAYLOAD {
            self.reserve = Some(parcel.buffer);
        } else if spares.len() < SPARES {
            spares.push(parcel.buffer);
        }
    }
}
