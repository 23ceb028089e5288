//! Messages that came before their receive began, or that must be whole before they are reduced.

use super::lines::Lines;
use super::matching::Key;
use super::wire::{Header, Purpose};
use crate::error::{Result, ensure};
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// Buffers kept for reuse.
const SPARES: usize = 16;

pub(super) struct Early {
    pub key: Key,
    /// That of the first packet.
    pub header: Header,
    bytes: Lines,
    len: usize,
    filled: usize,
}

impl Early {
    pub fn payload(&mut self) -> *const [u8] {
        core::ptr::slice_from_raw_parts(self.bytes.as_ptr(), self.len)
    }

    /// What it counts for against the budget.
    pub fn weight(&self) -> usize {
        self.len + Stash::OVERHEAD
    }
}

#[derive(Default)]
pub(super) struct Stash {
    messages: HashTable<Early>,
    spares: VecDeque<Lines>,
}

impl Stash {
    /// The early bytes from one peer at which it is asked to pause.
    pub const BUDGET: usize = 4 << 20;
    /// What keeping a message costs beyond its bytes.
    pub const OVERHEAD: usize = 192;

    pub fn contains(&self, key: &Key) -> bool {
        self.messages.find(key.hash(), |early| early.key == *key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Early> {
        self.messages.iter()
    }

    /// Keeps a packet, and gives the weight of its message if it is the first.
    pub fn add(&mut self, key: Key, header: &Header, payload: &[u8]) -> Result<usize> {
        let entry = self.messages.entry(key.hash(), |e| e.key == key, |e| e.key.hash());
        let (early, weight) = match entry {
            Entry::Occupied(entry) => (entry.into_mut(), 0),
            Entry::Vacant(entry) => {
                let is_data = header.is(Purpose::Data);
                let len = if is_data { header.rest as usize } else { payload.len() };
                // Refused after it was entered, it would be in the stash with no weight counted.
                ensure!(payload.len() <= len, Io, "a message overran its length");
                // A buffer much longer than its message would escape the budget.
                let snug = |spare: &Lines| (len..=2 * len + 64).contains(&spare.capacity());
                let spare = self.spares.iter().rposition(snug);
                let mut bytes = spare.and_then(|at| self.spares.remove(at)).unwrap_or_default();
                bytes.fit(len)?;
                let early = Early { key, header: *header, bytes, len, filled: 0 };
                let weight = early.weight();
                (entry.insert(early).into_mut(), weight)
            }
        };
        ensure!(payload.len() <= early.len - early.filled, Io, "a message overran its length");
        // SAFETY: the buffer fits `len` bytes, of which the check above leaves enough.
        unsafe {
            let end = early.bytes.as_ptr().add(early.filled);
            end.copy_from_nonoverlapping(payload.as_ptr(), payload.len());
        }
        early.filled += payload.len();
        Ok(weight)
    }

    /// Takes a message out, if all of it has come.
    pub fn take_whole(&mut self, key: &Key) -> Option<Early> {
        let entry = self.messages.find_entry(key.hash(), |early| early.key == *key).ok()?;
        (entry.get().filled == entry.get().len).then(|| entry.remove().0)
    }

    pub fn take_all(&mut self, mut unwanted: impl FnMut(&Key) -> bool) -> Vec<Early> {
        self.messages.extract_if(|early| unwanted(&early.key)).collect()
    }

    pub fn recycle(&mut self, early: Early) {
        if self.spares.len() == SPARES {
            self.spares.pop_front();
        }
        self.spares.push_back(early.bytes);
    }
}
