//! Packs sequences into bins of a capacity, in O(n log n).
//!
//! There are fewer than 2^32 items. Lengths may be near 2^64, so one is added to a load only once
//! it is known to fit.

mod balance;
mod epoch;
mod fit;
mod spread;
mod tree;

pub(crate) use epoch::epoch;

use super::lists::Lists;
use super::memory::collect;
use crate::error::{Result, ensure};
use crate::hash::split_mix;
use alloc::vec::Vec;

/// How bins are filled.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Algorithm {
    /// In the order given, into the last bin or else a new one.
    Concatenative,
    /// Longest first, into the first bin with room.
    FirstFitDecreasing,
    /// In a random order, into the first bin with room.
    FirstFitShuffle {
        /// Decides the order.
        seed: u64,
    },
    /// Johnson and Garey's MFFD.
    ModifiedFirstFitDecreasing,
}

/// All that decides a packing, but for the lengths.
#[derive(Clone, Copy, Debug)]
pub struct PackOptions<'a> {
    /// How bins are filled.
    pub algorithm: Algorithm,
    /// The most that the lengths in a bin may add up to.
    pub capacity: u64,
    /// Bins are added until there are this many.
    pub min_bin_count: i64,
    /// Then bins are added until their number is a multiple of this.
    pub bin_count_multiple: i64,
    /// Whether to even out all bins, instead of giving each added bin one item.
    pub even_load: bool,
    /// A cost for each item. The dearest bin then comes first, and costs are evened out within each
    /// step of `bin_count_multiple` bins.
    pub costs: Option<&'a [f64]>,
}

impl PackOptions<'_> {
    /// No added bins, and no evening.
    pub fn new(algorithm: Algorithm, capacity: u64) -> Self {
        Self {
            algorithm,
            capacity,
            min_bin_count: 0,
            bin_count_multiple: 1,
            even_load: false,
            costs: None,
        }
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
        self.costs.map_or(Ok(()), |costs| check_costs(costs, lengths.len()))
    }
}

fn check_costs(costs: &[f64], items: usize) -> Result<()> {
    ensure!(
        costs.len() == items,
        InvalidParam,
        "there are {} costs for {items} items",
        costs.len()
    );
    let mut total = 0.0;
    for (item, &cost) in costs.iter().enumerate() {
        ensure!(
            cost.is_finite() && cost >= 0.0,
            InvalidParam,
            "item {item} has the cost {cost:?}, which is negative or not finite"
        );
        total += cost;
        // With room to spare, as sums in another order round otherwise.
        ensure!(total < f64::MAX / 2.0, InvalidParam, "with item {item}, the costs overflow");
    }
    Ok(())
}

/// Fisher and Yates's shuffle. The order that a seed gives is a promise.
fn shuffle<T>(values: &mut [T], mut seed: u64) {
    for last in (1..values.len()).rev() {
        let other = (u128::from(split_mix(&mut seed)) * (last as u128 + 1)) >> 64;
        values.swap(last, other as usize);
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
pub(crate) fn pack(lengths: &[u64], options: &PackOptions<'_>) -> Result<Lists> {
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
    if let Some(costs) = options.costs {
        balance::by_cost(&mut packing, target, costs, options)?;
    }
    Lists::new(target, packing.iter().map(|packed| (packed.bin, packed.item.index as u64)))
}
