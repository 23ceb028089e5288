//! A stable counting sort.

use super::memory::filled;
use crate::error::Result;
use alloc::vec::Vec;

/// Lists of items, end to end: list `k` is `items[starts[k]..starts[k + 1]]`.
pub struct Lists {
    pub(crate) starts: Vec<u64>,
    pub(crate) items: Vec<u64>,
}

impl Lists {
    /// Makes `count` lists from pairs of a list's number and an item, keeping their order.
    pub(super) fn new(
        count: usize,
        pairs: impl Iterator<Item = (usize, u64)> + Clone,
    ) -> Result<Self> {
        let mut starts = filled(count + 1, 0)?;
        pairs.clone().for_each(|(list, _)| starts[list + 1] += 1);
        // Entry k + 1 first holds the start of list k, and ends as its end once that is filled.
        let mut total = 0;
        for start in &mut starts {
            total += core::mem::replace(start, total);
        }
        let mut items = filled(total as usize, 0)?;
        for (list, item) in pairs {
            items[starts[list + 1] as usize] = item;
            starts[list + 1] += 1;
        }
        Ok(Self { starts, items })
    }

    pub(super) fn get(&self, list: usize) -> &[u64] {
        &self.items[self.starts[list] as usize..self.starts[list + 1] as usize]
    }

    /// Each list in turn.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u64]> {
        (0..self.starts.len() - 1).map(|list| self.get(list))
    }
}
