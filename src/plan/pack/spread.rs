//! The two ways to spread a packing over `target` bins. It has at least as many items as that.

use super::Packed;
use crate::error::Result;
use crate::plan::memory::{collect, filled, with_room};
use alloc::collections::BinaryHeap;
use core::cmp::Reverse;

/// Gives each added bin the last item of a donor. The bin with the most items, or the last of
/// equals, is drained to one item before the next gives any.
pub(super) fn one_each(packing: &mut [Packed], used: usize, target: usize) -> Result<()> {
    let mut donors = collect((0..used).map(|bin| (0, bin)))?;
    packing.iter().for_each(|packed| donors[packed.bin].0 += 1);
    donors.sort_unstable_by_key(|&donor| Reverse(donor));

    let mut takers = filled(used, 0..0)?;
    let mut next = used;
    for (items, bin) in donors {
        takers[bin] = next..target.min(next + items - 1);
        next = takers[bin].end;
    }
    for packed in packing.iter_mut().rev() {
        packed.bin = takers[packed.bin].next().unwrap_or(packed.bin);
    }
    Ok(())
}

/// A bin's load, its number of items and its number, in 64, 32 and 32 bits. One integer is
/// quick to compare, and small in the cache.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Load(u128);

impl Load {
    fn empty(bin: usize) -> Self {
        Self(bin as u128)
    }

    fn bin(self) -> usize {
        self.0 as u32 as usize
    }

    /// The number of items breaks ties, so an empty bin is lighter than one with items of length 0.
    fn is_lighter_than(self, other: Self) -> bool {
        self.0 >> 32 < other.0 >> 32
    }

    fn with(self, length: u64) -> Self {
        Self(self.0 + Self::item(length))
    }

    fn without(self, length: u64) -> Self {
        Self(self.0 - Self::item(length))
    }

    fn item(length: u64) -> u128 {
        u128::from(length) << 64 | 1 << 32
    }
}

/// Longest first, each item moves to the lightest bin if that is lighter than the rest of its own.
///
/// No bin gets heavier than the donor was, so none overflows. And the least load never falls, so
/// in the end no bin without its shortest item is heavier than the lightest: no further move would
/// help, and no bin is empty.
pub(super) fn evenly(packing: &mut [Packed], target: usize) -> Result<()> {
    let mut loads = collect((0..target).map(Load::empty))?;
    for packed in &*packing {
        loads[packed.bin] = loads[packed.bin].with(packed.item.length);
    }
    // A donor's old load stays in the heap, and is dropped if it ever comes to the top.
    let mut heap = BinaryHeap::from(with_room(target + packing.len())?);
    heap.extend(loads.iter().copied().map(Reverse));

    // A turn carries its bin, as looking that up would miss the cache.
    let turn = |(packed, at): (&Packed, u32)| (Reverse(packed.item.length), at, packed.bin as u32);
    let mut turns = collect(packing.iter().zip(0..).map(turn))?;
    turns.sort_unstable_by_key(|&(length, at, _)| (length, at));
    for (Reverse(length), at, bin) in turns {
        while heap.peek().is_some_and(|top| top.0 != loads[top.0.bin()]) {
            heap.pop();
        }
        let mut top = heap.peek_mut().expect("each bin's load is in the heap");
        let (rest, lightest) = (loads[bin as usize].without(length), top.0);
        if lightest.is_lighter_than(rest) {
            packing[at as usize].bin = lightest.bin();
            top.0 = lightest.with(length);
            loads[lightest.bin()] = top.0;
            loads[rest.bin()] = rest;
            drop(top);
            heap.push(Reverse(rest));
        }
    }
    Ok(())
}
