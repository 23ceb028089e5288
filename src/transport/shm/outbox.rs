//! A rank's slots for payloads too long for a cell. It writes one once, and any number of peers
//! read it there. This bookkeeping is private: a slot is free when all have popped its packets.
//!
//! Writing to memory that another core read last costs as much as reading it there did. So the only
//! reader of a slot keeps the memory that is now in its cache, and gives some of its own for it.
//! Ranks that exchange data then move each line between cores once per message, and not twice.

use crate::engine::Generation;
use std::ptr::NonNull;

/// The bytes of a slot: few enough that the reader starts while the writer is still at work, and
/// enough to outweigh the cache misses with which it starts on each, some 500 ns between caches.
pub(super) const SLOT: usize = 64 << 10;
pub(super) const SLOTS: usize = u64::BITS as usize;
pub(super) const PAGE: usize = 4096;

/// The free slots that are kept warm: 1 MiB, about what a second-level cache holds.
const WARM: usize = SLOTS / 4;

/// The page of the segment at which the memory of a slot begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(super) struct Page(pub u32);

/// A slot as a packet names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Slot {
    pub number: u8,
    pub place: Page,
    /// Whether it has one reader, who may trade for its place.
    pub sole: bool,
}

/// Identifies bytes that several peers are sent.
type Origin = (Generation, *const [u8]);

pub(super) struct Outbox {
    segment: NonNull<[u8]>,
    places: [Page; SLOTS],
    /// A bit for each slot that has readers, or is warm.
    used: u64,
    /// A stack of free slots whose memory this rank has read.
    warm: [u8; WARM],
    warm_len: usize,
    /// Each traded slot costs its new owner page faults, which only a core of its own makes up for.
    pub trades: bool,
    readers: [u32; SLOTS],
    origins: [Option<Origin>; SLOTS],
    newest: Option<Generation>,
}

impl Outbox {
    /// The slots begin side by side, from byte `start` of the segment.
    pub fn new(segment: NonNull<[u8]>, start: usize) -> Self {
        Self {
            segment,
            places: std::array::from_fn(|slot| Page(((start + slot * SLOT) / PAGE) as u32)),
            used: 0,
            warm: [0; WARM],
            warm_len: 0,
            trades: true,
            readers: [0; SLOTS],
            origins: [None; SLOTS],
            newest: None,
        }
    }

    /// Where any rank's slot lies. Not even a scribbled place leads outside the segment.
    #[inline(always)]
    pub fn address(&self, place: Page) -> *mut u8 {
        let offset = (place.0 as usize * PAGE).min(self.segment.len() - SLOT);
        self.segment.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    pub fn free_slots(&self) -> u32 {
        self.used.count_zeros() + self.warm_len as u32
    }

    /// Whether the slot that is taken next is likely to be in this core's cache.
    pub fn has_warm(&self) -> bool {
        self.warm_len > 0
    }

    /// Adds a reader to the slot that already holds `data`, if there is one.
    pub fn share(&mut self, data: &[u8], generation: Option<Generation>) -> Option<Slot> {
        let origin =
            Some((generation.filter(|_| generation <= self.newest)?, std::ptr::from_ref(data)));
        let in_use = (u64::BITS - self.used.leading_zeros()) as usize;
        let slot = self.origins[..in_use].iter().rposition(|held| *held == origin)?;
        self.used |= 1 << slot;
        self.readers[slot] += 1;
        Some(Slot { number: slot as u8, place: self.places[slot], sole: false })
    }

    /// Takes a slot for one reader, into which the caller must copy `data`. One must be free.
    pub fn take(&mut self, data: &[u8], generation: Option<Generation>) -> Slot {
        let slot = match self.warm_len.checked_sub(1) {
            Some(top) => {
                self.warm_len = top;
                self.warm[top].into()
            }
            None => self.used.trailing_ones() as usize,
        };
        self.readers[slot] = 1;
        self.used |= 1 << slot;
        self.origins[slot] = generation.map(|generation| (generation, std::ptr::from_ref(data)));
        self.newest = self.newest.max(generation);
        Slot { number: slot as u8, place: self.places[slot], sole: generation.is_none() }
    }

    /// One reader is done with a slot, and has left it in this place.
    pub fn release(&mut self, Slot { number, place, sole }: Slot) {
        let slot = usize::from(number) % SLOTS;
        if sole {
            self.places[slot] = place;
        }
        self.readers[slot] -= 1;
        if self.readers[slot] == 0 {
            self.used &= !(1 << slot);
        }
    }

    /// What to give for the place of a slot that this rank alone has read: another, or that one.
    pub fn trade(&mut self, read: Page) -> Page {
        let slot = self.used.trailing_ones() as usize;
        if !self.trades || self.warm_len == WARM || slot == SLOTS {
            return read;
        }
        self.warm[self.warm_len] = slot as u8;
        self.warm_len += 1;
        self.used |= 1 << slot;
        self.origins[slot] = None;
        std::mem::replace(&mut self.places[slot], read)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn however_ranks_trade_each_place_has_one_owner() {
        const RANKS: usize = 3;
        let segment = NonNull::slice_from_raw_parts(NonNull::dangling(), RANKS * SLOTS * SLOT);
        for seed in 0..20 {
            let mut rng = fastrand::Rng::with_seed(seed);
            let mut outboxes: [_; RANKS] =
                std::array::from_fn(|rank| Outbox::new(segment, rank * SLOTS * SLOT));
            let (mut sent, mut read, mut trades) = (Vec::new(), Vec::new(), 0);
            for step in 1..2000 {
                let (rank, generation) =
                    (rng.usize(..RANKS), Generation::new(step).filter(|_| rng.bool()));
                match rng.u8(..4) {
                    0 | 1 if outboxes[rank].free_slots() > 0 => {
                        let slot = outboxes[rank].take(&[], generation);
                        assert!(sent.iter().all(|&(_, Slot { place, .. })| place != slot.place));
                        sent.push((rank, slot));
                    }
                    2 if !sent.is_empty() => {
                        let (from, slot) = sent.swap_remove(rng.usize(..sent.len()));
                        let reader = &mut outboxes[(from + rng.usize(1..RANKS)) % RANKS];
                        let place = if slot.sole { reader.trade(slot.place) } else { slot.place };
                        trades += usize::from(place != slot.place);
                        read.push((from, Slot { place, ..slot }));
                    }
                    _ => read.pop().into_iter().for_each(|(to, slot)| outboxes[to].release(slot)),
                }
            }
            read.into_iter().chain(sent).for_each(|(rank, slot)| outboxes[rank].release(slot));
            let places = outboxes.iter().flat_map(|outbox| outbox.places.map(|place| place.0));
            assert_eq!(BTreeSet::from_iter(places).len(), RANKS * SLOTS, "seed {seed}");
            assert!(outboxes.iter().all(|outbox| outbox.free_slots() == SLOTS as u32));
            assert!(trades > 0, "seed {seed}");
        }
    }
}
