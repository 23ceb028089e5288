//! A ring of cells from one rank to another. A cell is the receiver's from push to pop, and
//! otherwise the sender's; each counter has one writer.
//!
//! A cell's first line holds its flag, the header and 24 bytes of payload, so a tiny message costs
//! one transfer between cores. The sender reads the receiver's count only when it runs out of room.

use super::outbox::{Page, SLOT, Slot};
use super::prefetch::prefetch;
use crate::engine::Header;
use std::cell::UnsafeCell;
use std::ptr::NonNull;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The payload that fits in a cell.
pub(super) const INLINE: usize = 472;
/// The part of that which lies in its first line.
const BESIDE_FLAG: usize = 24;

#[repr(C, align(128))]
pub(super) struct Cell {
    flag: AtomicU32,
    header: UnsafeCell<Header>,
    payload: UnsafeCell<[u8; INLINE]>,
}

#[repr(C, align(128))]
struct Count(AtomicU32);

/// What precedes the cells.
#[repr(C)]
pub(super) struct Counters {
    /// The receiver's: how many cells it is done with.
    taken: Count,
    /// The sender's: how many it had sent when it last wanted attention.
    doorbell: Count,
}

static_assertions::assert_eq_size!(Cell, [u8; 512]);

/// Where a packet's payload lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Contents {
    /// In this slot of the sender's outbox, or else in the cell.
    pub slot: Option<Slot>,
    pub len: usize,
}

// A flag is four bits of lap, eight of slot number, these two, and the length.
const LAP_SHIFT: u32 = 28;
const IN_SLOT: u32 = 1 << 19;
const SOLE: u32 = 1 << 18;

static_assertions::const_assert!(SLOT < SOLE as usize);

impl Cell {
    /// A slot's place stands where a payload would.
    fn place(&self) -> *mut Page {
        self.payload.get().cast()
    }
}

/// One end's view of a mailbox. Counts wrap.
struct Ring {
    counters: NonNull<Counters>,
    /// A power of two.
    cells: u32,
    position: u32,
    /// The cell at that position.
    next: NonNull<Cell>,
    /// The top of its flag, which differs from that of its last use, and at first from zero.
    lap: u32,
}

impl Ring {
    fn new(mailbox: NonNull<u8>, cells: u32) -> Self {
        let (counters, next) = (mailbox.cast(), NonNull::dangling());
        let mut ring = Self { counters, cells, position: 0, next, lap: 0 };
        ring.go_to(0);
        ring
    }

    #[inline(always)]
    fn go_to(&mut self, position: u32) {
        let laps = position >> self.cells.trailing_zeros();
        (self.position, self.next) = (position, self.cell(position).into());
        self.lap = laps.wrapping_add(1) << LAP_SHIFT;
    }

    /// As [`Self::go_to`] the next position.
    #[inline(always)]
    fn advance(&mut self) {
        self.position = self.position.wrapping_add(1);
        if self.position & (self.cells - 1) == 0 {
            return self.go_to(self.position);
        }
        // SAFETY: that was not the last cell.
        self.next = unsafe { self.next.add(1) };
    }

    fn counters(&self) -> &Counters {
        // SAFETY: the mailbox outlives its ends, and counters are atomic.
        unsafe { self.counters.as_ref() }
    }

    fn cell(&self, position: u32) -> &Cell {
        let index = (position & (self.cells - 1)) as usize;
        // SAFETY: that many cells follow the counters, and every field of one is shareable.
        unsafe { self.counters.add(1).cast::<Cell>().add(index).as_ref() }
    }

    fn next(&self) -> &Cell {
        // SAFETY: it came from `cell`.
        unsafe { self.next.as_ref() }
    }

    /// Whether the next cell has been pushed, if this is its flag.
    fn is_fresh(&self, flag: u32) -> bool {
        (flag ^ self.lap) >> LAP_SHIFT == 0
    }
}

pub(super) struct Sender {
    ring: Ring,
    /// The receiver's count, when last read.
    taken: u32,
}

impl Sender {
    /// # Safety
    ///
    /// `mailbox` is a zeroed mailbox of `cells` cells that outlives this, its only sender.
    pub unsafe fn new(mailbox: NonNull<u8>, cells: u32) -> Self {
        Self { ring: Ring::new(mailbox, cells), taken: 0 }
    }

    /// The cells known to be free.
    pub fn room(&self) -> u32 {
        self.ring.cells - self.ring.position.wrapping_sub(self.taken)
    }

    /// Learns what the receiver has taken, and reports each outbox slot that it is done with.
    pub fn refresh(&mut self, mut done_with: impl FnMut(Slot)) {
        // Acquire: pairs with `Receiver::pop`, so its reads end before we reuse a cell or a slot.
        let taken = self.ring.counters().taken.0.load(Acquire);
        while self.taken != taken && self.taken != self.ring.position {
            let cell = self.ring.cell(self.taken);
            // Relaxed: this side wrote the flag.
            let flag = cell.flag.load(Relaxed);
            if flag & IN_SLOT != 0 {
                // SAFETY: the cell has been popped, and is ours again.
                let place = unsafe { cell.place().read() };
                done_with(Slot { number: (flag >> 20) as u8, place, sole: flag & SOLE != 0 });
            }
            self.taken = self.taken.wrapping_add(1);
        }
    }

    /// As [`Self::refresh`], if no packet since has had a slot.
    pub fn refresh_room(&mut self) {
        // Acquire: as there.
        let taken = self.ring.counters().taken.0.load(Acquire).wrapping_sub(self.taken);
        self.taken =
            self.taken.wrapping_add(taken.min(self.ring.position.wrapping_sub(self.taken)));
    }

    /// Where the next packet's payload goes, if it goes in its cell.
    pub fn payload(&self) -> *mut u8 {
        self.ring.next().payload.get().cast()
    }

    /// Publishes the next packet, whose payload is in place. There must be room.
    #[inline(always)]
    pub fn push(&mut self, header: &Header, contents: Contents) {
        debug_assert!(self.room() > 0);
        let cell = self.ring.next();
        let mut flag = self.ring.lap | contents.len as u32;
        // SAFETY: the cell is free, so the receiver reads nothing but its flag.
        unsafe {
            cell.header.get().write(*header);
            if let Some(Slot { number, place, sole }) = contents.slot {
                cell.place().write(place);
                flag |= u32::from(number) << 20 | IN_SLOT | if sole { SOLE } else { 0 };
            }
        }
        // Release: pairs with `Receiver::peek`, and publishes the header and the payload.
        cell.flag.store(flag, Release);
        self.ring.advance();
    }

    /// Asks the receiver to read all that was sent, whether or not it waits for any of it. Says
    /// whether that is news.
    pub fn ring(&self) -> bool {
        // Relaxed: a hint, on which the receiver peeks.
        let doorbell = &self.ring.counters().doorbell.0;
        let is_news = doorbell.load(Relaxed) != self.ring.position;
        if is_news {
            doorbell.store(self.ring.position, Relaxed);
        }
        is_news
    }
}

pub(super) struct Receiver(Ring);

impl Receiver {
    /// # Safety
    ///
    /// `mailbox` is a zeroed mailbox of `cells` cells that outlives this, its only receiver.
    pub unsafe fn new(mailbox: NonNull<u8>, cells: u32) -> Self {
        Self(Ring::new(mailbox, cells))
    }

    /// The oldest packet, with its payload in the cell or where `address` says that a slot lies.
    /// The cell after a long fragment is fetched while that is consumed.
    #[inline(always)]
    pub fn peek(&self, address: impl FnOnce(Page) -> *const u8) -> Option<(&Header, *const [u8])> {
        let cell = self.0.next();
        // Acquire: pairs with `Sender::push`.
        let flag = cell.flag.load(Acquire);
        if !self.0.is_fresh(flag) {
            return None;
        }
        // SAFETY: the cell is published, and the sender leaves it alone until it is popped.
        unsafe {
            let (start, most) = match flag & IN_SLOT {
                0 => (cell.payload.get().cast_const().cast(), INLINE),
                _ => {
                    if (flag % SOLE) as usize > SLOT / 2 {
                        prefetch(self.0.cell(self.0.position.wrapping_add(1)));
                    }
                    (address(cell.place().read()), SLOT)
                }
            };
            // Bounded, so that not even a scribbled flag leads outside the segment.
            let len = most.min((flag % SOLE) as usize);
            Some((&*cell.header.get(), std::ptr::slice_from_raw_parts(start, len)))
        }
    }

    /// Returns once there is a packet, or after some 300 ns. A payload of `len` bytes that goes in the
    /// cell is fetched beside its flag, and not after it.
    #[inline(always)]
    pub fn spin(&self, len: usize) {
        const LOOKS: u32 = 16;

        let cell = self.0.next();
        let payload = cell.payload.get().cast::<u8>();
        for _ in 0..LOOKS {
            let mut at = BESIDE_FLAG;
            while at < len && len <= INLINE {
                prefetch(payload.wrapping_add(at));
                at += 64;
            }
            // Relaxed: a hint, after which the caller peeks.
            if self.0.is_fresh(cell.flag.load(Relaxed)) {
                return;
            }
            std::hint::spin_loop();
        }
    }

    /// Discards the packet that was peeked at. `trade` may give another place for that of its slot.
    #[inline(always)]
    pub fn pop(&mut self, trade: impl FnOnce(Page) -> Page) {
        let cell = self.0.next();
        // Relaxed: `peek` has acquired it.
        if cell.flag.load(Relaxed) & SOLE != 0 {
            // SAFETY: the cell is ours until the store below.
            unsafe { cell.place().write(trade(cell.place().read())) };
        }
        self.0.advance();
        // Release: pairs with `Sender::refresh`.
        self.0.counters().taken.0.store(self.0.position, Release);
    }

    pub fn is_rung(&self) -> bool {
        // Relaxed: see `Sender::ring`.
        let ahead = self.0.counters().doorbell.0.load(Relaxed).wrapping_sub(self.0.position);
        (1..=self.0.cells).contains(&ahead)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_wrap_with_the_mailbox_at_any_level() {
        const CELLS: u32 = 4;
        #[repr(C)]
        struct Mailbox(Counters, [Cell; CELLS as usize]);

        for seed in 0..100 {
            // SAFETY: zeros are an empty mailbox.
            let mut mailbox: Mailbox = unsafe { std::mem::zeroed() };
            let (start, mut rng) = ((3 * CELLS).wrapping_neg(), fastrand::Rng::with_seed(seed));
            mailbox.0 = Counters { taken: Count(start.into()), doorbell: Count(start.into()) };
            let at = NonNull::from(&mut mailbox).cast();
            // SAFETY: the mailbox outlives its two ends.
            let mut ends = unsafe { (Sender::new(at, CELLS), Receiver::new(at, CELLS)) };
            let (sender, receiver) = &mut ends;
            sender.ring.go_to(start);
            receiver.0.go_to(start);
            sender.taken = start;

            let (mut sent, mut rung, mut read, mut freed) = (0, 0, 0, 0);
            while freed < 200 {
                match rng.u8(..4) {
                    0 if sender.room() > 0 && sent < 200 => {
                        let slot =
                            Slot { number: sent, place: Page(sent.into()), sole: sent % 2 == 1 };
                        sender.push(&Header::default(), Contents { slot: Some(slot), len: 1 });
                        sent += 1;
                    }
                    1 if read < sent => {
                        receiver.pop(|place| Page(place.0 + 1));
                        read += 1;
                    }
                    2 => {
                        sender.ring();
                        rung = sent;
                    }
                    _ => {
                        let mut slots = Vec::new();
                        sender.refresh(|Slot { number, place, .. }| {
                            assert_eq!(place.0, u32::from(number + number % 2), "seed {seed}");
                            slots.push(number);
                        });
                        assert_eq!(slots, Vec::from_iter(freed..read), "seed {seed}");
                        freed = read;
                    }
                }
                let next = receiver.peek(|place| std::ptr::without_provenance(place.0 as usize));
                let next = next.map(|(_, payload)| payload.addr() as u8);
                assert_eq!(next, (read < sent).then_some(read), "seed {seed}");
                assert_eq!(sender.room(), CELLS - u32::from(sent - freed), "seed {seed}");
                assert_eq!(receiver.is_rung(), read < rung, "seed {seed}");
            }
        }
    }
}
