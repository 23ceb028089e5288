//! Finalized requests that stay prepared, because programs repeat their calls.
//!
//! Decoding and planning a small collective takes longer than its message does. So a small request
//! is not taken apart when it is finalized, and a later call with the same fingerprint only gives
//! it new addresses and the next place in its team's order.

use crate::algos::Block;

const SHELF_BITS: u32 = 7;

/// The bytes of the source and of the destination that a call may touch, from their bases.
#[derive(Clone, Copy, Default)]
pub(crate) struct Extents(pub [Block; 2]);

impl Extents {
    /// No buffer lies below this address, so a block there has a forgotten base.
    pub const FIRST_ADDRESS: usize = 4096;

    /// Whether both sides are memory, and apart, at these bases.
    #[inline(always)]
    pub fn fit(&self, bases: [*mut u8; 2]) -> bool {
        let [src, dst] = [0, 1].map(|side| {
            let Block { offset, len } = self.0[side];
            let start = (bases[side] as usize).wrapping_add(offset);
            start..start.wrapping_add(len)
        });
        let is_memory = |run: &std::ops::Range<usize>| {
            run.start == run.end || (Self::FIRST_ADDRESS <= run.start && run.start < run.end)
        };
        is_memory(&src)
            && is_memory(&dst)
            && (src.is_empty() || dst.is_empty() || src.end <= dst.start || dst.end <= src.start)
    }
}

/// All that a call says, but for its addresses and its arrays.
#[derive(Clone, Copy)]
pub(crate) struct Fingerprint(pub [u64; 4]);

impl Fingerprint {
    /// Calls that differ only in their arrays share a place, and so push out nothing else.
    #[inline(always)]
    pub(super) fn place(self) -> usize {
        let sum = self.0.iter().fold(0u64, |sum, &word| sum.rotate_left(13).wrapping_add(word));
        (sum.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (u64::BITS - SHELF_BITS)) as usize
    }
}

/// What a request must remember to be used again.
#[derive(Default)]
pub(crate) struct Label {
    /// Absent if the request is not to be kept.
    pub fingerprint: Option<Fingerprint>,
    /// What the call's arrays held.
    pub lists: Vec<u64>,
    pub extents: Extents,
}

impl Label {
    pub(super) fn clear(&mut self) {
        self.fingerprint = None;
        self.lists.clear();
    }

    #[inline(always)]
    pub(super) fn suits(&self, print: Fingerprint, lists: &[u64], bases: [*mut u8; 2]) -> bool {
        // Word by word, as that is quicker for so few than a call to `memcmp`.
        self.fingerprint.is_some_and(|own| own.0.iter().eq(&print.0))
            && self.lists.len() == lists.len()
            && self.lists.iter().eq(lists)
            && self.extents.fit(bases)
    }
}

/// The index of the request that lies in each place.
pub(super) struct Shelf(pub [Option<u32>; 1 << SHELF_BITS]);

impl Default for Shelf {
    fn default() -> Self {
        Self([None; _])
    }
}
