//! Sets of a job's ranks, which are short to send and to print if they are regular.

use std::fmt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Evenly spaced ranks.
#[derive(Clone, Copy, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Run {
    first: u32,
    step: u32,
    count: u32,
}

/// It displays as "rank 3", "ranks 0-7, 12" or "ranks 0, 2, ..., 62". Unless that is in the
/// alternate form, an irregular one is soon cut short.
#[derive(Clone, Default, Hash)]
pub(super) struct RankSet(pub Vec<Run>);

impl Run {
    fn rank(&self, index: u32) -> u32 {
        self.first.wrapping_add(self.step.wrapping_mul(index))
    }
}

impl RankSet {
    pub fn len(&self) -> u64 {
        self.0.iter().map(|run| u64::from(run.count)).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|run| (0..run.count).map(|index| run.rank(index)))
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_unstable();
        ranks.dedup();
        let (mut runs, mut rest) = (Vec::new(), &ranks[..]);
        while let Some(&first) = rest.first() {
            let step = rest.get(1).map_or(1, |second| second - first);
            let even = 1 + rest.windows(2).take_while(|pair| pair[1] - pair[0] == step).count();
            // The second of two may be the first of a longer run.
            let count = if even == 2 && step > 1 { 1 } else { even };
            runs.push(Run { first, step, count: count as u32 });
            rest = &rest[count..];
        }
        Self(runs)
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = if f.alternate() { 256 } else { 6 };
        f.write_str(if self.len() == 1 { "rank" } else { "ranks" })?;
        for (index, run) in self.0.iter().take(shown).enumerate() {
            write!(f, "{} {}", if index == 0 { "" } else { "," }, run.first)?;
            let last = run.rank(run.count.wrapping_sub(1));
            match (run.step, run.count) {
                (_, ..=1) => {}
                (1, _) => write!(f, "-{last}")?,
                (_, ..=4) => (1..run.count).try_for_each(|at| write!(f, ", {}", run.rank(at)))?,
                _ => write!(f, ", {}, ..., {last}", run.rank(1))?,
            }
        }
        match self.0.iter().skip(shown).map(|run| u64::from(run.count)).sum::<u64>() {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_set_keeps_its_ranks() {
        let mut random = fastrand::Rng::with_seed(1);
        for len in 0..200 {
            let ranks = Vec::from_iter((0..len).map(|_| random.u32(..64)));
            assert!(RankSet::from_iter(ranks.clone()).iter().eq(BTreeSet::from_iter(ranks)));
        }
    }

    #[test]
    fn a_set_is_short_in_words() {
        let words = |ranks: &[u32]| RankSet::from_iter(ranks.iter().copied()).to_string();
        assert_eq!(words(&[3]), "rank 3");
        assert_eq!(words(&[3, 1]), "ranks 1, 3");
        assert_eq!(words(&[0, 4, 5, 6, 9]), "ranks 0, 4-6, 9");
        assert_eq!(words(&[0, 2, 4, 6, 8]), "ranks 0, 2, ..., 8");
        assert_eq!(words(&[1, 4, 9, 16, 25, 36, 49, 64]), "ranks 1, 4, 9, 16, 25, 36 and 2 more");
    }
}
