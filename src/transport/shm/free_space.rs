//! The gaps between an arena's allocations. Every operation takes logarithmic time.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

#[derive(Default)]
pub(super) struct FreeSpace {
    /// The end of each gap, by its start.
    ends: BTreeMap<usize, usize>,
    /// The length and the start of each.
    by_len: BTreeSet<(usize, usize)>,
}

impl FreeSpace {
    /// Takes the start of the shortest gap that fits.
    pub fn take(&mut self, len: usize) -> Option<usize> {
        let &(gap, start) = self.by_len.range((len, 0)..).next()?;
        self.remove(start..start + gap);
        if gap > len {
            self.insert(start + len..start + gap);
        }
        Some(start)
    }

    /// Adds a range, and gives the gap that it has become part of. No gap reaches out of its `chunk`.
    pub fn give(&mut self, mut gap: Range<usize>, chunk: &Range<usize>) -> Range<usize> {
        if let Some((&start, &end)) = self.ends.range(chunk.start..gap.start).next_back()
            && end == gap.start
        {
            self.remove(start..end);
            gap.start = start;
        }
        if let Some(&end) = self.ends.get(&gap.end).filter(|_| gap.end < chunk.end) {
            self.remove(gap.end..end);
            gap.end = end;
        }
        self.insert(gap.clone());
        gap
    }

    pub fn has(&self, gap: &Range<usize>) -> bool {
        self.ends.get(&gap.start) == Some(&gap.end)
    }

    /// Forgets a whole gap.
    pub fn remove(&mut self, gap: Range<usize>) {
        self.ends.remove(&gap.start);
        self.by_len.remove(&(gap.len(), gap.start));
    }

    fn insert(&mut self, gap: Range<usize>) {
        self.ends.insert(gap.start, gap.end);
        self.by_len.insert((gap.len(), gap.start));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_agrees_with_a_map_of_every_unit() {
        const CHUNK: usize = 40;
        let chunk_of = |at: usize| at / CHUNK * CHUNK..(at / CHUNK + 1) * CHUNK;
        let (mut random, mut free) = (fastrand::Rng::with_seed(1), FreeSpace::default());
        let (mut is_taken, mut live) = ([false; 3 * CHUNK], Vec::<Range<usize>>::new());
        (0..3).map(|it| chunk_of(it * CHUNK)).for_each(|it| _ = free.give(it.clone(), &it));
        for _ in 0..5000 {
            let len = random.usize(1..=12);
            let runs = is_taken.chunks(CHUNK).flat_map(|chunk| chunk.split(|&taken| taken));
            let fits = runs.map(<[bool]>::len).any(|run| run >= len);
            let start = free.take(len);
            assert_eq!(start.is_some(), fits);
            if let Some(start) = start {
                assert!(start + len <= chunk_of(start).end);
                assert!(!is_taken[start..start + len].contains(&true));
                is_taken[start..start + len].fill(true);
                live.push(start..start + len);
            }
            while !live.is_empty() && random.u8(..100) < 45 {
                let block = live.swap_remove(random.usize(..live.len()));
                let chunk = chunk_of(block.start);
                is_taken[block.clone()].fill(false);
                let gap = free.give(block, &chunk);
                assert_eq!(gap == chunk, !is_taken[chunk].contains(&true));
            }
        }
    }
}
