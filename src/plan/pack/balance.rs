//! Shortens an epoch by moving items between two bins at a time, while their lengths still fit.
//!
//! Bins run in steps, from the dearest to the cheapest, and a step takes as long as its dearest bin.
//! The others idle for the difference. Two bins even out their idle time, so neither outlasts its
//! step, and no round makes the epoch longer. Evening their costs would do less: an item that no
//! other can match leaves idle time in its step, which dear items should fill.
//!
//! The thread is in the default floating-point state.

use super::{Item, PackOptions, Packed, shuffle};
use crate::error::Result;
use crate::plan::lists::Lists;
use crate::plan::memory::{collect, filled, with_room};
use alloc::vec::Vec;
use core::cmp::Reverse;
use core::ops::Range;

/// How often a pair trades in one round, and how many items it offers each time. These bound the
/// time for bins of many items, whose costs dealing anew evens well.
const TRADES: usize = 4;
const OFFERS: usize = 8;

#[derive(Clone, Copy)]
struct Entry {
    cost: f64,
    length: u64,
    index: u32,
    /// Which bin of a pair has the item: 0 or 1.
    side: u8,
}

struct Bin {
    cost: f64,
    /// The cost of the dearest bin in its step.
    limit: f64,
    entries: Range<usize>,
}

/// Costs are not negative, and such numbers are ordered as their bits are.
fn dearest_first(cost: f64) -> Reverse<u64> {
    Reverse(cost.abs().to_bits())
}

/// Moves items among the `count` bins, and numbers those from the dearest to the cheapest. The
/// packing ends in the order of the items' indices.
pub(super) fn by_cost(
    packing: &mut [Packed],
    count: usize,
    costs: &[f64],
    options: &PackOptions<'_>,
) -> Result<()> {
    let lists = Lists::new(count, packing.iter().zip(0..).map(|(packed, at)| (packed.bin, at)))?;
    let mut entries = collect(lists.items.iter().map(|&at| {
        let item = packing[at as usize].item;
        Entry { cost: costs[item.index], length: item.length, index: item.index as u32, side: 0 }
    }))?;
    let mut bins = collect(lists.starts.windows(2).map(|ends| {
        let range = ends[0] as usize..ends[1] as usize;
        let cost = entries[range.clone()].iter().map(|entry| entry.cost).sum();
        Bin { cost, limit: cost, entries: range }
    }))?;
    let sort = |bins: &mut [Bin]| {
        bins.sort_unstable_by_key(|bin| (dearest_first(bin.cost), bin.entries.start));
    };

    // Without a multiple, any bins may run together, so all count as one step.
    let all = count.max(1);
    let ranks =
        if options.bin_count_multiple > 1 { options.bin_count_multiple as usize } else { all };
    let mut next = with_room(entries.len())?;
    let mut sums = filled(entries.len() + 1, Sum::default())?;
    // Many items make many steps, where the order alone leaves little idle time.
    let rounds = ((1 << 21) / entries.len().max(1)).clamp(4, 96);
    for round in (0..rounds).rev() {
        sort(&mut bins);
        for step in bins.chunks_mut(ranks) {
            let limit = step[0].cost;
            step.iter_mut().for_each(|bin| bin.limit = limit);
        }
        // The last rounds stay within steps, so that cheap steps end up even too.
        let width = if round <= rounds / 4 { ranks } else { all };
        for group in bins.chunks_mut(width) {
            // The idlest meets the busiest. As those may have nothing to trade, others meet too.
            if round % 2 == 0 {
                group.sort_unstable_by_key(|bin| {
                    (dearest_first(bin.limit - bin.cost), bin.entries.start)
                });
            } else {
                shuffle(group, round as u64);
            }
            even_pairs(group, &entries, &mut next, &mut sums, options.capacity);
        }
        core::mem::swap(&mut entries, &mut next);
        next.clear();
    }

    sort(&mut bins);
    for (number, bin) in bins.into_iter().enumerate() {
        for entry in &entries[bin.entries] {
            let item = Item { length: entry.length, index: entry.index as usize };
            packing[item.index] = Packed { item, bin: number };
        }
    }
    Ok(())
}

/// Evens the first bin with the last, and so on inwards. Their entries move from `old` to `new`.
fn even_pairs(
    mut bins: &mut [Bin],
    old: &[Entry],
    new: &mut Vec<Entry>,
    sums: &mut [Sum],
    capacity: u64,
) {
    while let [first, between @ .., last] = bins {
        let start = new.len();
        for (bin, side) in [(&*first, 0), (&*last, 1)] {
            new.extend(old[bin.entries.clone()].iter().map(|&entry| Entry { side, ..entry }));
        }
        let limits = [first.limit, last.limit];
        let [one, other] = Pair { entries: &mut new[start..], limits, capacity }.even(sums);
        let middle = start + new[start..].partition_point(|entry| entry.side == 0);
        (first.cost, first.entries) = (one.cost, start..middle);
        (last.cost, last.entries) = (other.cost, middle..new.len());
        bins = between;
    }
    if let [odd] = bins {
        let start = new.len();
        new.extend_from_slice(&old[odd.entries.clone()]);
        odd.entries = start..new.len();
    }
}

/// The cost and the length of some items of one bin.
#[derive(Clone, Copy, Default)]
struct Sum {
    cost: f64,
    length: u64,
}

impl Sum {
    fn with(self, entry: &Entry) -> Self {
        Self { cost: self.cost + entry.cost, length: self.length + entry.length }
    }
}

/// How much longer bin 1 idles than bin 0.
fn lead(limits: [f64; 2], totals: [Sum; 2]) -> f64 {
    (limits[1] - totals[1].cost) - (limits[0] - totals[0].cost)
}

/// The items of two bins. Neither bin is empty or over the capacity, before or after.
struct Pair<'a> {
    entries: &'a mut [Entry],
    limits: [f64; 2],
    capacity: u64,
}

impl Pair<'_> {
    /// Gives the bins' totals, and leaves the items of bin 0 first. `sums` is scratch space.
    fn even(mut self, sums: &mut [Sum]) -> [Sum; 2] {
        self.entries.sort_unstable_by_key(|entry| (dearest_first(entry.cost), entry.index));
        self.deal_anew();
        for _ in 0..TRADES {
            if !self.trade(sums) {
                break;
            }
        }
        let totals = self.totals();
        self.entries.sort_unstable_by_key(|entry| (entry.side, entry.index));
        totals
    }

    fn totals(&self) -> [Sum; 2] {
        let mut totals = [Sum::default(); 2];
        for entry in &*self.entries {
            totals[entry.side as usize] = totals[entry.side as usize].with(entry);
        }
        totals
    }

    /// Dearest first, each item goes to the idler bin that has room: if all fit, and it helps.
    fn deal_anew(&mut self) {
        let (limits, capacity) = (self.limits, self.capacity);
        let place = |totals: &mut [Sum; 2], entry: &Entry| {
            let idler = usize::from(lead(limits, *totals) > 0.0);
            let has_room = |&side: &usize| entry.length <= capacity - totals[side].length;
            let side = [idler, 1 - idler].into_iter().find(has_room)?;
            totals[side] = totals[side].with(entry);
            Some(side)
        };
        let (mut trial, mut is_used) = ([Sum::default(); 2], [false; 2]);
        for entry in &*self.entries {
            let Some(side) = place(&mut trial, entry) else { return };
            is_used[side] = true;
        }
        if is_used == [true; 2] && lead(limits, trial).abs() < lead(limits, self.totals()).abs() {
            let mut totals = [Sum::default(); 2];
            for entry in &mut *self.entries {
                entry.side = place(&mut totals, entry).expect("it fitted in the trial") as u8;
            }
        }
    }

    /// Trades an item of the busier bin for a run of the other's, if that narrows the gap. Full
    /// bins allow nothing else: a long item can only leave as several short ones come.
    fn trade(&mut self, sums: &mut [Sum]) -> bool {
        let totals = self.totals();
        let lead = lead(self.limits, totals);
        let (idler, gap) = (u8::from(lead > 0.0), lead.abs());
        let (taker, giver) = (totals[idler as usize], totals[1 - idler as usize]);

        // The run `from..to` of the idler bin's items adds up to `sums[to] - sums[from]`.
        let mut count = 0;
        for entry in self.entries.iter().filter(|entry| entry.side == idler) {
            sums[count + 1] = sums[count].with(entry);
            count += 1;
        }
        let offers = self.entries.iter().enumerate().filter(|(_, entry)| entry.side != idler);
        let owned = self.entries.len() - count;
        let (mut least_gap, mut best) = (gap, None);
        for (at, offer) in offers.step_by(owned.div_ceil(OFFERS)) {
            let shortest = offer.length.saturating_sub(self.capacity - taker.length);
            let longest = self.capacity - (giver.length - offer.length);
            let mut enough = 0;
            for from in 0..count {
                let length = |to: usize| sums[to].length - sums[from].length;
                // A bin's only item cannot leave for nothing.
                enough = enough.max(from + usize::from(owned == 1));
                while enough <= count && length(enough) < shortest {
                    enough += 1;
                }
                // The shortest run that makes room may be empty, so the next is tried as well.
                for to in (enough..(enough + 2).min(count + 1)).filter(|&to| length(to) <= longest)
                {
                    let moved = offer.cost - (sums[to].cost - sums[from].cost);
                    let left = ((gap - moved) - moved).abs();
                    if left < least_gap {
                        (least_gap, best) = (left, Some((at, from..to)));
                    }
                }
            }
        }

        let Some((at, run)) = best else { return false };
        let takers = self.entries.iter_mut().filter(|entry| entry.side == idler);
        takers.take(run.end).skip(run.start).for_each(|entry| entry.side = 1 - idler);
        self.entries[at].side = idler;
        true
    }
}
