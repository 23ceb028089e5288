//! Splits of random models, against brute force and against the trees that the names came from.

use crate::plan::{Model, Name, Side, Stages};
use alloc::string::String;
use alloc::{format, vec, vec::Vec};
use fastrand::Rng;

fn as_names(names: &[String]) -> Vec<Name<'_>> {
    names.iter().map(|name| Name(name.as_bytes())).collect()
}

/// The first layer of each stage but the first. Stages must be runs, and none empty.
fn cuts_of(split: &Stages, layers: usize, stages: usize) -> Vec<usize> {
    let numbers: Vec<usize> = (0..layers).map(|layer| split.of(layer)).collect();
    assert!(numbers.chunk_by(PartialEq::eq).map(|run| run[0]).eq(0..stages), "{numbers:?}");
    (1..layers).filter(|&layer| numbers[layer] != numbers[layer - 1]).collect()
}

fn heaviest(costs: &[f64], cuts: &[usize]) -> f64 {
    let ends = [&[0], cuts, &[costs.len()]].concat();
    ends.windows(2).map(|ends| costs[ends[0]..ends[1]].iter().sum()).fold(0.0, f64::max)
}

#[test]
fn the_heaviest_stage_is_as_light_as_by_brute_force() {
    for seed in 0..2000 {
        let mut rng = Rng::with_seed(seed);
        let layers = rng.usize(1..10);
        let stages = rng.usize(1..=layers);
        let mut costs = vec![0.0; layers];
        costs.fill_with(|| match seed % 3 {
            0 => rng.u8(..4).into(),
            1 => rng.f64(),
            _ => [-0.0, 5e-324, 0.1, 0.2, 0.3, 1e16, 1e300][rng.usize(..7)],
        });
        let names: Vec<String> = (0..layers).map(|layer| format!("l{layer}")).collect();
        let split = Model::new(&as_names(&names), stages as u64).unwrap().split_by_costs(&costs);
        let cuts = cuts_of(&split.unwrap(), layers, stages);

        let best = (0..1u32 << (layers - 1))
            .filter(|set| set.count_ones() as usize == stages - 1)
            .map(|set| (1..layers).filter(|layer| set >> (layer - 1) & 1 == 1).collect::<Vec<_>>())
            .map(|cuts| heaviest(&costs, &cuts))
            .fold(f64::INFINITY, f64::min);
        assert_eq!(heaviest(&costs, &cuts), best, "{costs:?} cut at {cuts:?}");
        if costs.iter().filter(|&&cost| cost > 0.0).count() >= stages {
            assert!(cuts.iter().all(|&layer| costs[layer] > 0.0), "{costs:?} cut at {cuts:?}");
        }
    }
}

/// Appends a tree in pre-order, and for each layer the end of its children. Siblings are called
/// 1, 10 and 100, so that each name begins with the one before.
fn grow(rng: &mut Rng, name: String, depth: usize, names: &mut Vec<String>, ends: &mut Vec<usize>) {
    let layer = names.len();
    names.push(name.clone());
    ends.push(0);
    for child in ["1", "10", "100"].into_iter().take(if depth == 0 { 0 } else { rng.usize(..4) }) {
        grow(rng, format!("{name}.{child}"), depth - 1, names, ends);
    }
    ends[layer] = names.len();
}

#[test]
fn points_cut_around_their_layers_or_are_refused() {
    let mut served = 0;
    for seed in 0..1000 {
        let mut rng = Rng::with_seed(seed);
        let (mut names, mut ends) = (Vec::new(), Vec::new());
        for top in ["fc1", "fc10", "fc2", "head"] {
            grow(&mut rng, top.into(), 2, &mut names, &mut ends);
        }
        let (names, stages) = (as_names(&names), rng.usize(1..5));
        let (points, mut cuts): (Vec<_>, Vec<_>) = (1..stages)
            .map(|_| match (rng.usize(..names.len()), rng.bool()) {
                (layer, true) => ((names[layer], Side::Beginning), layer),
                (layer, false) => ((names[layer], Side::End), ends[layer]),
            })
            .unzip();
        cuts.sort();
        let is_sound = [&[0], &cuts[..], &[names.len()]].concat().is_sorted_by(|a, b| a < b);

        let split = Model::new(&names, stages as u64).unwrap().split_at(&points).ok();
        let found = split.map(|split| cuts_of(&split, names.len(), stages));
        assert_eq!(found, is_sound.then_some(cuts), "seed {seed}");
        served += usize::from(is_sound);
    }
    assert!((100..900).contains(&served), "{served} of the cases were sound");
}

#[test]
fn prefixes_share_their_layers_out_evenly() {
    for (count, stages) in (1..14).flat_map(|count| (1..=count).map(move |stages| (count, stages)))
    {
        let names: Vec<String> =
            (0..count).flat_map(|at| [format!("L.{at}"), format!("L.{at}.0")]).collect();
        let names = as_names(&names);
        let split = Model::new(&names, stages as u64).unwrap().split_by_prefixes(&[Name(b"L")]);
        let mut shares = vec![0; stages];
        (0..count).for_each(|at| shares[at % stages] += 2);
        let ends = [vec![0], cuts_of(&split.unwrap(), 2 * count, stages), vec![2 * count]].concat();
        assert!(ends.windows(2).map(|ends| ends[1] - ends[0]).eq(shares), "{ends:?}");
    }
}
