//! Deals bins to ranks in turn, and lays out the buffers that move their items there.

use super::lists::Lists;
use super::memory::{collect, filled};
use crate::error::{Result, ensure, error};
use alloc::vec::Vec;

/// Which rank holds each item before the deal.
#[derive(Clone, Copy)]
pub(crate) enum Owners<'a> {
    Root(u64),
    Each(&'a [u64]),
}

pub(crate) struct Deal<'a> {
    lengths: &'a [u64],
    starts: &'a [u64],
    items: &'a [u64],
    owners: Owners<'a>,
    ranks: u64,
}

/// A buffer with a block for each rank.
pub(crate) struct Transfer {
    /// Its items: by block, and in each in the order of the bins.
    pub order: Vec<u64>,
    /// The elements in each block.
    pub counts: Vec<u64>,
}

impl Transfer {
    pub fn displacements(&self) -> impl Iterator<Item = u64> {
        self.counts.iter().scan(0, |end, count| Some(core::mem::replace(end, *end + count)))
    }
}

impl<'a> Deal<'a> {
    /// Bin `b` is `items[starts[b]..starts[b + 1]]`, and there is at least one rank. All bins are
    /// checked, whoever gets them, so that all ranks refuse alike.
    pub fn new(
        lengths: &'a [u64],
        starts: &'a [u64],
        items: &'a [u64],
        owners: Owners<'a>,
        ranks: u64,
    ) -> Result<Self> {
        if let Owners::Root(root) = owners {
            ensure!(root < ranks, InvalidParam, "root {root} is outside the team of {ranks}");
        }
        for (bin, (start, end)) in starts.iter().zip(&starts[1..]).enumerate() {
            ensure!(
                start < end && *end <= items.len() as u64,
                InvalidParam,
                "bin {bin} runs from {start} to {end}, which is empty or beyond the {} items",
                items.len()
            );
        }
        let deal = Self { lengths, starts, items, owners, ranks };
        let (mut seen, mut total) = (filled(lengths.len(), false)?, 0u64);
        for (_, item) in deal.takers() {
            let count = lengths.len() as u64;
            ensure!(item < count, InvalidParam, "a bin holds item {item}, but there are {count}");
            let again = core::mem::replace(&mut seen[item as usize], true);
            ensure!(!again, InvalidParam, "the bins hold item {item} twice");
            let owner = deal.owner(item);
            ensure!(
                owner < ranks,
                InvalidParam,
                "item {item} is on rank {owner}, which is outside the team of {ranks}"
            );
            total = total.checked_add(lengths[item as usize]).ok_or_else(|| {
                error!(InvalidParam, "with item {item}, the lengths add up to 2^64 or more")
            })?;
        }
        Ok(deal)
    }

    pub fn sent_by(&self, rank: u64) -> Result<Transfer> {
        self.transfer(self.takers().filter(|&(_, item)| self.owner(item) == rank))
    }

    pub fn received_by(&self, rank: u64) -> Result<Transfer> {
        let taken = self.takers().filter(|&(taker, _)| taker == rank);
        self.transfer(taken.map(|(_, item)| (self.owner(item), item)))
    }

    fn owner(&self, item: u64) -> u64 {
        match self.owners {
            Owners::Root(root) => root,
            Owners::Each(owners) => owners[item as usize],
        }
    }

    /// Each item of each bin, after the rank that takes it.
    fn takers(&self) -> impl Iterator<Item = (u64, u64)> + Clone {
        self.starts.windows(2).zip((0..self.ranks).cycle()).flat_map(|(bin, rank)| {
            self.items[bin[0] as usize..bin[1] as usize].iter().map(move |&item| (rank, item))
        })
    }

    /// Lays out pairs of a peer and an item.
    fn transfer(&self, pairs: impl Iterator<Item = (u64, u64)> + Clone) -> Result<Transfer> {
        let pairs = pairs.map(|(peer, item)| (peer as usize, item));
        let Lists { starts, items: order } = Lists::new(self.ranks as usize, pairs)?;
        let blocks = starts.windows(2).map(|ends| &order[ends[0] as usize..ends[1] as usize]);
        let elements = |block: &[u64]| block.iter().map(|&item| self.lengths[item as usize]).sum();
        let counts = collect(blocks.map(elements))?;
        Ok(Transfer { order, counts })
    }
}
