//! The two ways to spread a packing over `target` bins. It has at least as many items as that.

use super::Packed;
use super::tree::MinTree;
use crate::error::Result;
use crate::plan::memory::{collect, filled};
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

/// What a bin holds. The number of items breaks ties, so that an empty bin is lighter than one
/// with items of length 0.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Load {
    length: u64,
    items: usize,
}

impl Load {
    const NO_BIN: Self = Self { length: u64::MAX, items: usize::MAX };

    fn with(self, length: u64) -> Self {
        Self { length: self.length + length, items: self.items + 1 }
    }

    fn without(self, length: u64) -> Self {
        Self { length: self.length - length, items: self.items - 1 }
    }
}

/// Longest first, each item moves to the lightest bin if that is lighter than the rest of its own.
///
/// No bin gets heavier than the donor was, so none overflows. And the least load never falls, so
/// in the end no bin without its shortest item is heavier than the lightest: no further move would
/// help, and no bin is empty.
pub(super) fn evenly(packing: &mut [Packed], target: usize) -> Result<()> {
    let mut sums = filled(target, Load::default())?;
    packing.iter().for_each(|packed| sums[packed.bin] = sums[packed.bin].with(packed.item.length));
    let mut loads = MinTree::new(target, Load::NO_BIN)?;
    sums.into_iter().enumerate().for_each(|(bin, load)| loads.set(bin, load));

    let turns = packing.iter().enumerate().map(|(at, packed)| (Reverse(packed.item.length), at));
    let mut turns = collect(turns)?;
    turns.sort_unstable();
    for (Reverse(length), at) in turns {
        let bin = &mut packing[at].bin;
        let (rest, lightest) = (loads.get(*bin).without(length), loads.least());
        if lightest < rest {
            loads.set(*bin, rest);
            *bin = loads.first_at_most(lightest);
            loads.set(*bin, lightest.with(length));
        }
    }
    Ok(())
}
