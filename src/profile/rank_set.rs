//! Lists and sets of a job's ranks, which are short to send and to print if they are regular.

use std::fmt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How many runs are named before a list is cut short.
pub(crate) const SHOWN: usize = 6;

/// Evenly spaced numbers.
#[derive(Clone, Copy, Default, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Run {
    pub first: u32,
    pub stride: i32,
    pub len: u32,
}

impl Run {
    /// Cuts a list into runs. Two numbers make one only if they are consecutive.
    pub fn all(len: u32, number: impl Fn(u32) -> u32) -> impl Iterator<Item = Self> {
        let mut start = 0;
        std::iter::from_fn(move || {
            let first = (start < len).then(|| number(start))?;
            let stride = number((start + 1).min(len - 1)).wrapping_sub(first).cast_signed();
            let run = Self { first, stride, len: 0 };
            let fitting = (start..len).take_while(|&at| number(at) == run.at(at - start)).count();
            let len = if fitting == 2 && stride != 1 { 1 } else { fitting as u32 };
            start += len;
            Some(Self { len, ..run })
        })
    }

    pub fn at(self, index: u32) -> u32 {
        self.first.wrapping_add(index.wrapping_mul(self.stride.cast_unsigned()))
    }

    pub fn contains(self, number: u32) -> bool {
        let distance = i64::from(number) - i64::from(self.first);
        let index = distance.checked_div(self.stride.into()).unwrap_or(0);
        u32::try_from(index).is_ok_and(|index| index < self.len && self.at(index) == number)
    }
}

/// "rank 3", "ranks 0-7, 12" or "ranks 0, 2, ..., 62", for `len` numbers of which these are the first.
pub(crate) fn in_words(
    noun: &str,
    runs: impl Iterator<Item = Run>,
    len: u64,
    comma: &str,
) -> String {
    let (mut words, mut left) = (Vec::new(), len);
    for run in runs {
        let (first, last) = (run.first, run.at(run.len.wrapping_sub(1)));
        match (run.stride, run.len) {
            (1, 2..) => words.push(format!("{first}-{last}")),
            (_, ..=4) => words.extend((0..run.len).map(|at| run.at(at).to_string())),
            _ => words.push(format!("{first}{comma}{}{comma}...{comma}{last}", run.at(1))),
        }
        left = left.saturating_sub(run.len.into());
    }
    let more = if left == 0 { String::new() } else { format!(" and {left} more") };
    format!("{noun}{} {}{more}", if len == 1 { "" } else { "s" }, words.join(comma))
}

/// It displays [in words](in_words). Unless that is in the alternate form, an irregular one is soon
/// cut short.
#[derive(Clone, Default, Hash)]
pub(crate) struct RankSet(pub Vec<Run>);

impl RankSet {
    pub fn len(&self) -> u64 {
        self.0.iter().map(|run| u64::from(run.len)).sum()
    }

    pub fn iter(&self) -> impl Iterator<Item = u32> {
        self.0.iter().flat_map(|run| (0..run.len).map(|index| run.at(index)))
    }
}

impl FromIterator<u32> for RankSet {
    fn from_iter<I: IntoIterator<Item = u32>>(ranks: I) -> Self {
        let mut ranks = Vec::from_iter(ranks);
        ranks.sort_unstable();
        ranks.dedup();
        Self(Run::all(ranks.len() as u32, |at| ranks[at as usize]).collect())
    }
}

impl fmt::Display for RankSet {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = self.0.iter().copied().take(if f.alternate() { 256 } else { SHOWN });
        f.write_str(&in_words("rank", shown, self.len(), ", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn runs_hold_their_numbers_and_no_others() {
        let mut rng = fastrand::Rng::with_seed(2);
        for _ in 0..500 {
            let mut numbers =
                Vec::from_iter((0..24).step_by(rng.usize(1..4)).filter(|_| rng.u8(..4) > 0));
            let reversed = rng.usize(..=numbers.len());
            numbers[..reversed].reverse();
            let runs = Vec::from_iter(Run::all(numbers.len() as u32, |at| numbers[at as usize]));
            let listed = runs.iter().flat_map(|run| (0..run.len).map(|at| run.at(at)));
            assert_eq!(Vec::from_iter(listed), numbers);
            assert!(
                (0..30).all(|it| runs.iter().any(|run| run.contains(it)) == numbers.contains(&it))
            );
        }
    }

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
