//! Packs sequences into bins of a capacity, in O(n log n).
//!
//! There are fewer than 2^32 items. Lengths may be near 2^64, so one is added to a load only once
//! it is known to fit.

mod fit;
mod spread;
mod tree;

use super::lists::Lists;
use super::memory::collect;
use crate::error::{Result, ensure};
use alloc::vec::Vec;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Algorithm {
    Concatenative,
    FirstFitDecreasing,
    FirstFitShuffle { seed: u64 },
    ModifiedFirstFitDecreasing,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct PackOptions {
    pub algorithm: Algorithm,
    pub capacity: u64,
    pub min_bin_count: i64,
    pub bin_count_multiple: i64,
    /// Whether to even out all bins, instead of giving each added bin one item.
    pub even_load: bool,
}

impl PackOptions {
    pub fn new(algorithm: Algorithm, capacity: u64) -> Self {
        Self { algorithm, capacity, min_bin_count: 0, bin_count_multiple: 1, even_load: false }
    }

    fn check(&self, lengths: &[u64]) -> Result<()> {
        let Self { capacity, min_bin_count: min, bin_count_multiple: multiple, .. } = *self;
        ensure!(min >= 0, InvalidParam, "min_bin_count {min} is negative");
        ensure!(multiple >= 1, InvalidParam, "bin_count_multiple {multiple} is below 1");
        let takes_zero = self.algorithm != Algorithm::ModifiedFirstFitDecreasing;
        ensure!(takes_zero || capacity > 0, InvalidParam, "capacity is 0, which MFFD refuses");
        for (item, &length) in lengths.iter().enumerate() {
            ensure!(
                length <= capacity,
                InvalidParam,
                "item {item} has length {length}, which is over the capacity of {capacity}"
            );
            ensure!(
                takes_zero || length > 0,
                InvalidParam,
                "item {item} has length 0, which MFFD refuses"
            );
        }
        Ok(())
    }
}

/// A sequence. Items are ordered by length, and then by index.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Item {
    length: u64,
    index: usize,
}

/// An item in a bin. A packing is a list of these, which gives the order within each bin.
#[derive(Clone, Copy)]
struct Packed {
    item: Item,
    bin: usize,
}

/// The indices of the items in each bin.
pub(crate) fn pack(lengths: &[u64], options: &PackOptions) -> Result<Lists> {
    options.check(lengths)?;
    let items: Vec<Item> =
        collect(lengths.iter().enumerate().map(|(index, &length)| Item { length, index }))?;
    let capacity = options.capacity;
    let mut packing = match options.algorithm {
        Algorithm::Concatenative => fit::concatenative(items, capacity),
        Algorithm::FirstFitDecreasing => fit::decreasing(items, capacity),
        Algorithm::FirstFitShuffle { seed } => fit::shuffled(items, capacity, seed),
        Algorithm::ModifiedFirstFitDecreasing => fit::modified_decreasing(items, capacity),
    }?;

    let used = packing.iter().map(|packed| packed.bin + 1).max().unwrap_or(0);
    // Both options are below 2^63, so this does not overflow.
    let least = (used as u64).max(options.min_bin_count as u64);
    let target = least.next_multiple_of(options.bin_count_multiple as u64);
    let count = lengths.len();
    ensure!(target <= count as u64, InvalidParam, "{count} items cannot fill {target} bins");
    let target = target as usize;
    if options.even_load {
        spread::evenly(&mut packing, target)?;
    } else if target > used {
        spread::one_each(&mut packing, used, target)?;
    }
    Lists::new(target, packing.iter().map(|packed| (packed.bin, packed.item.index as u64)))
}
