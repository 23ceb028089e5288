//! The four algorithms. No item is longer than the capacity.

use super::tree::MinTree;
use super::{Item, Packed, shuffle};
use crate::error::Result;
use crate::plan::memory::{collect, with_room};
use alloc::vec::Vec;
use core::cmp::Reverse;

pub(super) fn concatenative(items: Vec<Item>, capacity: u64) -> Result<Vec<Packed>> {
    let (mut bin, mut room) = (0, capacity);
    collect(items.into_iter().map(|item| {
        if item.length > room {
            (bin, room) = (bin + 1, capacity);
        }
        room -= item.length;
        Packed { item, bin }
    }))
}

pub(super) fn decreasing(mut items: Vec<Item>, capacity: u64) -> Result<Vec<Packed>> {
    items.sort_unstable_by_key(|&item| Reverse(item));
    Ok(Bins::new(items.len(), capacity)?.first_fit(items))
}

pub(super) fn shuffled(mut items: Vec<Item>, capacity: u64, seed: u64) -> Result<Vec<Packed>> {
    shuffle(&mut items, seed);
    Ok(Bins::new(items.len(), capacity)?.first_fit(items))
}

/// Johnson and Garey's MFFD. Items are large above half the capacity, medium above a third, small
/// above a sixth, and else tiny.
///
/// Where they walk the bins and give each the longest item that fits, this walks the items,
/// longest first, and gives each the first bin with room. The two make the same choices.
pub(super) fn modified_decreasing(mut items: Vec<Item>, capacity: u64) -> Result<Vec<Packed>> {
    let longest_first = |item: &Item| (Reverse(item.length), item.index);
    items.sort_unstable_by_key(longest_first);
    let [large, medium, small] =
        [2, 3, 6].map(|part| items.partition_point(|item| item.length > capacity / part));
    let mut bins = Bins::new(items.len(), capacity)?;
    let mut rest = with_room(items.len() - large)?;

    // A bin for each large item, which has room for one medium item at most.
    for (bin, &item) in items[..large].iter().enumerate() {
        bins.put(item, bin);
    }
    for &item in &items[large..medium] {
        match bins.first_with_room(item) {
            bin if bin < large => bins.put(item, bin),
            _ => rest.push(item),
        }
    }

    // Last bin to first, those still alone get the shortest small item, and the longest that fits
    // beside it. The room only shrinks on the way, so what is too long once stays so.
    let (longer, shorter) = items.split_at_mut(medium);
    let (smalls, tiny) = shorter.split_at_mut(small - medium);
    smalls.sort_unstable();
    let mut smalls = &*smalls;
    for bin in (0..large).rev() {
        let room = capacity - longer[bin].length;
        if bins.room(bin) != room {
            continue;
        }
        while let &[shortest, ref between @ .., longest] = smalls {
            if shortest.length + longest.length <= room {
                bins.put(shortest, bin);
                bins.put(longest, bin);
                smalls = between;
                break;
            }
            rest.push(longest);
            smalls = &smalls[..smalls.len() - 1];
        }
    }

    rest.extend_from_slice(smalls);
    rest.sort_unstable_by_key(longest_first);
    rest.extend_from_slice(tiny);
    Ok(bins.first_fit(rest))
}

/// A bin for each item, so that one always has room. Those in use come first.
struct Bins {
    capacity: u64,
    loads: MinTree,
    packing: Vec<Packed>,
}

impl Bins {
    fn new(items: usize, capacity: u64) -> Result<Self> {
        Ok(Self { capacity, loads: MinTree::new(items)?, packing: with_room(items)? })
    }

    fn room(&self, bin: usize) -> u64 {
        self.capacity - self.loads.get(bin)
    }

    fn first_with_room(&self, item: Item) -> usize {
        self.loads.first_at_most(self.capacity - item.length)
    }

    fn put(&mut self, item: Item, bin: usize) {
        self.loads.set(bin, self.loads.get(bin) + item.length);
        self.packing.push(Packed { item, bin });
    }

    fn first_fit(mut self, items: Vec<Item>) -> Vec<Packed> {
        for item in items {
            self.put(item, self.first_with_room(item));
        }
        self.packing
    }
}
