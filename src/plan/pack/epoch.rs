//! One rank's bins for one pass over the data.

use super::{PackOptions, pack, shuffle};
use crate::error::{Result, ensure};
use crate::hash::mix;
use crate::plan::lists::Lists;
use crate::plan::memory::collect;

/// The bin of `rank` in each step, where a step has `bin_count_multiple` ranks.
///
/// A `seed` shuffles the items before they are packed, then the steps, and rotates the bins of each.
/// Steps stay whole, so bins of like cost still run together.
pub(crate) fn epoch(
    lengths: &[u64],
    options: &PackOptions<'_>,
    rank: usize,
    seed: Option<u64>,
) -> Result<Lists> {
    // Before the shuffle, so that an error names the caller's item.
    options.check(lengths)?;
    let ranks = options.bin_count_multiple as usize;
    ensure!(rank < ranks, InvalidParam, "rank {rank} is outside the team of {ranks}");
    let order = |len: usize, purpose: u64| -> Result<_> {
        let mut order = collect(0..len)?;
        seed.inspect(|&seed| shuffle(&mut order, mix(seed, purpose)));
        Ok(order)
    };

    let items = order(lengths.len(), 0)?;
    let lengths = collect(items.iter().map(|&item| lengths[item]))?;
    let costs = options.costs.map(|costs| collect(items.iter().map(|&item| costs[item])));
    let costs = costs.transpose()?;
    let bins = pack(&lengths, &PackOptions { costs: costs.as_deref(), ..*options })?;

    let steps = order(bins.iter().len() / ranks, 1)?;
    let pairs = steps.iter().enumerate().flat_map(|(number, &step)| {
        let turn = seed.map_or(0, |seed| mix(seed, 2 + step as u64) % ranks as u64) as usize;
        let bin = bins.get(step * ranks + (rank + turn) % ranks);
        bin.iter().map(move |&at| (number, at as usize))
    });
    Lists::new(steps.len(), pairs.map(|(number, at)| (number, items[at] as u64)))
}
