//! Counts how often each key has come up, where ranks must agree on that without a message.

use alloc::collections::BTreeMap;

/// A run of keys with one count takes one entry, so keys that count up take constant memory.
#[derive(Debug, Default)]
pub(crate) struct Occurrences {
    /// Each count holds from its key up to the next.
    steps: BTreeMap<(u64, u64), u64>,
}

impl Occurrences {
    /// The count of the key with this `number` in a `series`.
    pub fn get(&self, series: u64, number: u64) -> u64 {
        self.steps.range(..=(series, number)).next_back().map_or(0, |(_, &count)| count)
    }

    /// Adds one to it, and gives the sum.
    #[inline(never)]
    pub fn add(&mut self, series: u64, number: u64) -> u64 {
        let key = (series, number);
        let mut up_to = self.steps.range(..=key).rev().peekable();
        let own = up_to.next_if(|step| *step.0 == key).map(|(_, &count)| count);
        let before = up_to.next().map_or(0, |(_, &count)| count);
        let old = own.unwrap_or(before);
        let next = number.checked_add(1).map(|it| (series, it));
        if let Some(next) = next.or_else(|| Some((series.checked_add(1)?, 0)))
            && *self.steps.entry(next).or_insert(old) == old + 1
        {
            self.steps.remove(&next);
        }
        match before == old + 1 {
            true => self.steps.remove(&key),
            false => self.steps.insert(key, old + 1),
        };
        old + 1
    }

    pub fn highest(&self) -> u64 {
        self.steps.values().copied().max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_counts_like_a_plain_map() {
        let (mut rng, keys) = (fastrand::Rng::with_seed(1), [0, 1, 2, 3, u64::MAX - 1, u64::MAX]);
        for _ in 0..100 {
            let (mut counts, mut plain) = (Occurrences::default(), BTreeMap::new());
            for _ in 0..100 {
                let [series, number] = [(); 2].map(|()| rng.choice(keys).unwrap());
                let count = plain.entry((series, number)).or_insert(0);
                assert_eq!(counts.get(series, number), *count);
                *count += 1;
                assert_eq!(counts.add(series, number), *count);
            }
        }
    }

    #[test]
    fn keys_that_count_up_take_constant_memory() {
        let mut counts = Occurrences::default();
        for number in (0..1000).chain(0..700) {
            counts.add(7, number);
            assert!(counts.steps.len() <= 3);
        }
    }
}
