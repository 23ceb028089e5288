//! A rank's slots for payloads too long for a cell. It writes one once, and any number of peers
//! read it there. This bookkeeping is private: a slot is free when all have popped its packets.

use crate::engine::Stamp;
use std::ptr::NonNull;

/// The bytes of a slot: few enough that the reader starts while the writer is still at work.
pub(super) const SLOT: usize = 16 << 10;
pub(super) const SLOTS: usize = u128::BITS as usize;

/// Identifies bytes that several peers are sent.
type Origin = (Stamp, *const [u8]);

pub(super) struct Outbox {
    base: NonNull<u8>,
    /// A bit for each slot that has readers.
    used: u128,
    readers: [u32; SLOTS],
    origins: [Option<Origin>; SLOTS],
    newest: Option<Stamp>,
}

impl Outbox {
    pub fn new(base: NonNull<u8>) -> Self {
        Self { base, used: 0, readers: [0; SLOTS], origins: [None; SLOTS], newest: None }
    }

    pub fn free_slots(&self) -> u32 {
        self.used.count_zeros()
    }

    /// Adds a reader to the slot that already holds `data`, if there is one.
    pub fn share(&mut self, data: &[u8], stamp: Option<Stamp>) -> Option<u8> {
        let origin = Some((stamp.filter(|_| stamp <= self.newest)?, std::ptr::from_ref(data)));
        let in_use = (u128::BITS - self.used.leading_zeros()) as usize;
        let slot = self.origins[..in_use].iter().rposition(|held| *held == origin)?;
        self.used |= 1 << slot;
        self.readers[slot] += 1;
        Some(slot as u8)
    }

    /// Takes a slot for one reader, into which the caller must copy `data`. One must be free.
    pub fn take(&mut self, data: &[u8], stamp: Option<Stamp>) -> (u8, *mut u8) {
        let slot = self.used.trailing_ones() as usize;
        self.readers[slot] = 1;
        self.used |= 1 << slot;
        self.origins[slot] = stamp.map(|stamp| (stamp, std::ptr::from_ref(data)));
        self.newest = self.newest.max(stamp);
        (slot as u8, self.base.as_ptr().wrapping_add(slot * SLOT))
    }

    /// One reader is done with a slot.
    pub fn release(&mut self, slot: u8) {
        let readers = &mut self.readers[usize::from(slot)];
        *readers -= 1;
        if *readers == 0 {
            self.used &= !(1 << slot);
        }
    }
}
