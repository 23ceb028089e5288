//! Packing against quadratic versions that follow each definition step by step.

use crate::plan::{Algorithm, PackOptions, pack};
use alloc::{vec, vec::Vec};
use core::cmp::Reverse;
use fastrand::Rng;

type Bins = Vec<Vec<usize>>;

/// Computes in 128 bits, where nothing overflows.
#[derive(Debug)]
struct Naive {
    lengths: Vec<u128>,
    capacity: u128,
}

impl Naive {
    fn load(&self, bin: &[usize]) -> u128 {
        bin.iter().map(|&item| self.lengths[item]).sum()
    }

    fn fits(&self, bin: &[usize], more: &[usize]) -> bool {
        self.load(bin) + self.load(more) <= self.capacity
    }

    fn pack(&self, algorithm: Algorithm) -> Bins {
        let mut items: Vec<usize> = (0..self.lengths.len()).collect();
        match algorithm {
            Algorithm::Concatenative => return self.concatenative(),
            Algorithm::ModifiedFirstFitDecreasing => return self.modified(),
            Algorithm::FirstFitDecreasing => {
                items.sort_by_key(|&item| self.lengths[item]);
                items.reverse();
            }
            Algorithm::FirstFitShuffle { seed } => items = self.shuffle(seed),
        }
        self.first_fit(items)
    }

    /// Items of length 0 all go to one bin, in the order that the seed gives.
    fn shuffle(&self, seed: u64) -> Vec<usize> {
        let options = PackOptions::new(Algorithm::FirstFitShuffle { seed }, 0);
        packed(&vec![0; self.lengths.len()], &options).unwrap().concat()
    }

    fn concatenative(&self) -> Bins {
        let mut bins = Bins::new();
        for item in 0..self.lengths.len() {
            match bins.last_mut().filter(|bin| self.fits(bin, &[item])) {
                Some(bin) => bin.push(item),
                None => bins.push(vec![item]),
            }
        }
        bins
    }

    fn first_fit(&self, items: Vec<usize>) -> Bins {
        let mut bins = Bins::new();
        for item in items {
            match bins.iter_mut().find(|bin| self.fits(bin, &[item])) {
                Some(bin) => bin.push(item),
                None => bins.push(vec![item]),
            }
        }
        bins
    }

    fn modified(&self) -> Bins {
        let class = |item: usize| {
            [2, 3, 6].iter().filter(|&part| self.lengths[item] * part <= self.capacity).count()
        };
        let [large, mut medium, mut small, tiny] = [0, 1, 2, 3].map(|wanted| {
            let mut items: Vec<_> =
                (0..self.lengths.len()).filter(|&it| class(it) == wanted).collect();
            items.sort_by_key(|&item| Reverse(self.lengths[item]));
            items
        });
        small.sort_by_key(|&item| self.lengths[item]);

        let mut bins: Bins = large.into_iter().map(|item| vec![item]).collect();
        for bin in &mut bins {
            if let Some(at) = medium.iter().position(|&item| self.fits(bin, &[item])) {
                bin.push(medium.remove(at));
            }
        }
        for bin in bins.iter_mut().rev().filter(|bin| bin.iter().all(|&item| class(item) != 1)) {
            if small.len() >= 2 && self.fits(bin, &small[..2]) {
                bin.push(small.remove(0));
                let at = small.iter().rposition(|&item| self.fits(bin, &[item])).unwrap();
                bin.push(small.remove(at));
            }
        }
        let mut rest = [medium, small, tiny].concat();
        rest.sort_by_key(|&item| Reverse(self.lengths[item]));
        for bin in &mut bins {
            while let Some(at) = rest.iter().position(|&item| self.fits(bin, &[item])) {
                bin.push(rest.remove(at));
            }
        }
        bins.extend(self.first_fit(rest));
        bins
    }
}

/// `None` if there are too few items.
fn with_added_bins(mut bins: Bins, min: usize, multiple: usize) -> Option<Bins> {
    let mut donors: Vec<usize> = (0..bins.len()).collect();
    donors.sort_by_key(|&bin| bins[bin].len());
    while bins.len() < min || !bins.len().is_multiple_of(multiple) {
        let donor = *donors.iter().rfind(|&&bin| bins[bin].len() > 1)?;
        let item = bins[donor].pop()?;
        bins.push(vec![item]);
    }
    Some(bins)
}

fn packed(lengths: &[u64], options: &PackOptions) -> Option<Bins> {
    let lists = pack(lengths, options).ok()?;
    let bin =
        |ends: &[u64]| (ends[0]..ends[1]).map(|at| lists.items[at as usize] as usize).collect();
    Some(lists.starts.windows(2).map(bin).collect())
}

/// Small capacities give ties and hit the class limits exactly. Large ones invite overflow.
fn for_random_cases(check: impl Fn(&[u64], PackOptions, &Naive)) {
    for seed in 0..6000 {
        let mut rng = Rng::with_seed(seed);
        let (algorithm, shortest) = [
            (Algorithm::Concatenative, 0),
            (Algorithm::FirstFitDecreasing, 0),
            (Algorithm::FirstFitShuffle { seed }, 0),
            (Algorithm::ModifiedFirstFitDecreasing, 1),
            (Algorithm::ModifiedFirstFitDecreasing, 1),
        ][rng.usize(..5)];
        let capacity = [rng.u64(shortest..13), rng.u64(13..100), u64::MAX][rng.usize(..3)];
        let mut lengths = vec![0; rng.usize(..50)];
        // Uniform lengths would leave few large items without a medium one.
        let ranges = [1, 3, 3].map(|part| shortest..=(capacity / part).max(shortest));
        let large = capacity.div_ceil(2)..=capacity - capacity / 3;
        lengths.fill_with(|| {
            let range = ranges.get(rng.usize(..4)).unwrap_or(&large);
            rng.u64(range.clone())
        });
        let mut options = PackOptions::new(algorithm, capacity);
        if rng.bool() {
            options.min_bin_count = rng.i64(0..=lengths.len() as i64 + 1);
            options.bin_count_multiple = rng.i64(1..6);
        }
        let wide = lengths.iter().map(|&length| length.into()).collect();
        check(&lengths, options, &Naive { lengths: wide, capacity: capacity.into() });
    }
}

fn assert_is_packing(bins: &Bins, naive: &Naive) {
    let mut items = bins.concat();
    items.sort();
    assert!(items.into_iter().eq(0..naive.lengths.len()), "{bins:?} of {naive:?}");
    assert!(
        bins.iter().all(|bin| !bin.is_empty() && naive.fits(bin, &[])),
        "{bins:?} of {naive:?}"
    );
}

#[test]
fn each_algorithm_equals_its_naive_version() {
    for_random_cases(|lengths, options, naive| {
        let (min, multiple) = (options.min_bin_count as usize, options.bin_count_multiple as usize);
        let wanted = with_added_bins(naive.pack(options.algorithm), min, multiple);
        let bins = packed(lengths, &options);
        assert_eq!(bins, wanted, "{options:?} of {lengths:?}");
        bins.inspect(|bins| assert_is_packing(bins, naive));
    });
}

#[test]
fn after_evening_no_move_of_an_item_helps() {
    for_random_cases(|lengths, options, naive| {
        let plain = packed(lengths, &options);
        let even = packed(lengths, &PackOptions { even_load: true, ..options });
        assert_eq!(even.as_ref().map(Vec::len), plain.as_ref().map(Vec::len));
        let Some(bins) = even else { return };
        assert_is_packing(&bins, naive);
        let lightest = bins.iter().map(|bin| naive.load(bin)).min();
        for bin in &bins {
            let rest = bin.iter().map(|&item| naive.load(bin) - naive.lengths[item]).max();
            assert!(rest <= lightest, "{bins:?} by {options:?} of {lengths:?}");
        }
    });
}

#[test]
fn costs_fall_from_bin_to_bin_and_the_epoch_gets_no_longer() {
    for_random_cases(|lengths, options, naive| {
        let mut rng = Rng::with_seed(lengths.len() as u64);
        let costs: Vec<f64> = lengths.iter().map(|_| rng.u8(..9).pow(2).into()).collect();
        let totals = |bins: &Bins| -> Vec<u64> {
            bins.iter().map(|bin| bin.iter().map(|&item| costs[item] as u64).sum()).collect()
        };
        let options = PackOptions { even_load: true, ..options };
        let Some(before) = packed(lengths, &options) else { return };
        let after = packed(lengths, &PackOptions { costs: Some(&costs), ..options }).unwrap();
        assert_is_packing(&after, naive);
        let (mut before, after) = (totals(&before), totals(&after));
        assert!(after.len() == before.len() && after.iter().rev().is_sorted(), "{after:?}");
        before.sort_by_key(|&cost| Reverse(cost));
        let ranks = options.bin_count_multiple as usize;
        let time = |costs: &[u64]| costs.iter().step_by(ranks).sum::<u64>();
        assert!(time(&after) <= time(&before), "{after:?} from {before:?} by {options:?}");
    });
}

#[test]
fn seeds_give_every_order_equally_often() {
    let naive = Naive { lengths: vec![0; 4], capacity: 0 };
    let mut orders: Vec<_> = (0..24 * 200).map(|seed| naive.shuffle(seed)).collect();
    orders.sort();
    let counts: Vec<_> = orders.chunk_by(PartialEq::eq).map(<[_]>::len).collect();
    // The standard deviation is 14.
    assert!(counts.len() == 24 && counts.iter().all(|n| (140..260).contains(n)), "{counts:?}");
}
