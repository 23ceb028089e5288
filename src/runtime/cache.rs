//! Finalized requests that stay prepared, because programs repeat their calls.
//!
//! Decoding and planning a small collective takes longer than its message does. So a small request
//! is not taken apart when it is finalized, and a later call with the same fingerprint only gives
//! it new addresses and the next place in its team's order.

use crate::algos::Block;
use crate::hash::GOLDEN;

const SET_BITS: u32 = 5;
/// So many kinds of call may share a set, and take turns without pushing each other out.
const WAYS: usize = 4;

/// The bytes of the source and of the destination that a call may touch, from their bases.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extents(pub [Block; 2]);

impl Extents {
    /// No buffer lies below this address, so a block there has a forgotten base.
    pub const FIRST_ADDRESS: usize = 4096;
    /// The longest buffer: 128 TiB, the address space of a process.
    pub const LIMIT: usize = 1 << 47;

    /// Whether both sides are memory, and apart, at these bases.
    #[inline(always)]
    pub fn fit(&self, bases: [*mut u8; 2]) -> bool {
        let [src, dst] = [0, 1].map(|side| {
            let Block { offset, len } = self.0[side];
            let start = (bases[side] as usize).wrapping_add(offset);
            start..start.wrapping_add(len)
        });
        let is_memory = |run: &std::ops::Range<usize>| {
            let in_space = Self::FIRST_ADDRESS <= run.start && run.end <= usize::MAX - Self::LIMIT;
            run.start == run.end || (in_space && run.start < run.end)
        };
        is_memory(&src)
            && is_memory(&dst)
            && (src.is_empty() || dst.is_empty() || src.end <= dst.start || dst.end <= src.start)
    }
}

/// All that a call says, but for its addresses and its arrays.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprint(pub [u64; 5]);

impl Fingerprint {
    /// Word by word, as that is quicker for so few than a call to `memcmp`.
    #[inline(always)]
    fn is(&self, other: Self) -> bool {
        (0..self.0.len()).fold(0, |differences, at| differences | self.0[at] ^ other.0[at]) == 0
    }

    /// Calls that differ only in their arrays share a hash, and so push out nothing else.
    #[inline(always)]
    pub(super) fn hash(self) -> u32 {
        let sum = self.0.iter().fold(0u64, |sum, &word| sum.rotate_left(13).wrapping_add(word));
        (sum.wrapping_mul(GOLDEN) >> 32) as u32
    }
}

/// What a request must remember to be used again.
#[derive(Default)]
pub(crate) struct CacheKey {
    /// With its hash. Absent if the request is not to be kept.
    fingerprint: Option<(Fingerprint, u32)>,
    /// The count and the displacement of each entry of the call's arrays.
    pub arrays: Vec<(u64, i64)>,
    pub extents: Extents,
    /// The last bases that the extents were found to fit.
    bases: [usize; 2],
}

impl CacheKey {
    /// Has the request kept. Its extents fit `bases`.
    pub fn keep(&mut self, (print, bases): (Fingerprint, [*mut u8; 2])) {
        self.fingerprint = Some((print, print.hash()));
        self.bases = bases.map(<*mut u8>::addr);
    }

    pub fn clear(&mut self) {
        self.fingerprint = None;
        self.arrays.clear();
    }

    #[inline(always)]
    pub(super) fn hash(&self) -> Option<u32> {
        self.fingerprint.as_ref().map(|&(_, hash)| hash)
    }

    #[inline(always)]
    pub(super) fn suits(
        &mut self,
        print: Fingerprint,
        bases: [*mut u8; 2],
        arrays_hold: impl FnOnce(&[(u64, i64)]) -> bool,
    ) -> bool {
        let [src, dst] = bases.map(<*mut u8>::addr);
        let suits = self.fingerprint.as_ref().is_some_and(|(own, _)| own.is(print))
            && (self.arrays.is_empty() || arrays_hold(&self.arrays));
        if !suits || (src == self.bases[0] && dst == self.bases[1]) {
            return suits;
        }
        self.extents.fit(bases).then(|| self.bases = [src, dst]).is_some()
    }
}

/// The indices of the cached requests, by their hashes. A place keeps its hash while it is empty.
#[derive(Default)]
pub(super) struct RequestCache(Box<[Set; 1 << SET_BITS]>);

type Set = [(u32, Option<u32>); WAYS];

impl RequestCache {
    #[inline(always)]
    fn set_of(&mut self, hash: u32) -> &mut Set {
        &mut self.0[(hash >> (u32::BITS - SET_BITS)) as usize]
    }

    #[inline(always)]
    pub fn place(&mut self, hash: u32) -> Option<&mut Option<u32>> {
        self.set_of(hash).iter_mut().find(|place| place.0 == hash).map(|place| &mut place.1)
    }

    /// Keeps a request, and gives the one that it pushes out.
    #[inline(always)]
    pub fn put(&mut self, hash: u32, index: u32) -> Option<u32> {
        match self.place(hash) {
            Some(place) => place.replace(index),
            None => self.put_anew(hash, index),
        }
    }

    fn put_anew(&mut self, hash: u32, index: u32) -> Option<u32> {
        let set = self.set_of(hash);
        set.rotate_right(1);
        std::mem::replace(&mut set[0], (hash, Some(index))).1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_of_one_set_take_turns_until_there_are_too_many() {
        let (mut cache, hashes) = (RequestCache::default(), 1..=WAYS as u32);
        for hash in hashes.clone() {
            assert_eq!(cache.put(hash, 10 * hash), None);
        }
        for hash in hashes {
            assert_eq!(cache.place(hash).and_then(Option::take), Some(10 * hash));
            assert_eq!(cache.put(hash, hash), None);
        }
        assert_eq!([cache.put(2, 7), cache.put(99, 8)], [Some(2), Some(1)]);
    }
}
