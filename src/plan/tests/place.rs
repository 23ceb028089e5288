//! Placements against a search of all arrangements, and against teams whose best is known.

use crate::plan::{Placement, Seat};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use fastrand::Rng;

/// Places hosts of these sizes, with their ranks shuffled. Checks that the maps form a grid of all
/// ranks, and counts its crossings.
fn crossings(sizes: &[usize], stages: usize, rng: &mut Rng) -> usize {
    let hosts = sizes.iter().zip(0..).flat_map(|(&size, host)| core::iter::repeat_n(host, size));
    let mut hosts: Vec<u32> = hosts.collect();
    rng.shuffle(&mut hosts);
    let seats: Vec<_> =
        hosts.iter().zip(0..).map(|(&host, endpoint)| Seat { host, endpoint }).collect();
    let placement = Placement::new(&seats, stages as u64).unwrap();

    let grid: Vec<Vec<u64>> =
        (0..seats.len() / stages).map(|replica| placement.pipeline(replica).collect()).collect();
    let mut endpoints = grid.concat();
    endpoints.sort();
    assert!(endpoints.into_iter().eq(0..seats.len() as u64));
    let seat = seats[rng.usize(..seats.len())];
    let (stage, replica) = placement.find(seat);
    assert_eq!(grid[replica][stage], seat.endpoint.into());
    assert!(placement.data_parallel(stage).eq(grid.iter().map(|pipeline| pipeline[stage])));

    let boundaries = grid.iter().flat_map(|pipeline| pipeline.windows(2));
    let count = boundaries.filter(|it| hosts[it[0] as usize] != hosts[it[1] as usize]).count();
    assert_eq!(placement.crossings(), count);
    count
}

/// Tries every host for every place of the grid.
struct BruteForce {
    stages: usize,
    known: BTreeMap<(usize, Vec<usize>), usize>,
}

impl BruteForce {
    /// `here` ranks are left on the host of the last place, and `others` on the others.
    fn fewest(&mut self, here: usize, mut others: Vec<usize>) -> usize {
        others.retain(|&ranks| ranks > 0);
        others.sort();
        if let Some(&fewest) = self.known.get(&(here, others.clone())) {
            return fewest;
        }
        let is_within_pipeline = !(here + others.iter().sum::<usize>()).is_multiple_of(self.stages);
        let stay = (here > 0).then(|| self.fewest(here - 1, others.clone()));
        let leave = (0..others.len()).map(|host| {
            let mut others = others.clone();
            let there = core::mem::replace(&mut others[host], here);
            usize::from(is_within_pipeline) + self.fewest(there - 1, others)
        });
        let fewest = leave.chain(stay).min().unwrap_or(0);
        self.known.insert((here, others), fewest);
        fewest
    }
}

#[test]
fn no_arrangement_of_a_small_team_crosses_less() {
    let mut rng = Rng::with_seed(1);
    for stages in 1..10 {
        let mut brute_force = BruteForce { stages, known: BTreeMap::new() };
        for _ in 0..100 {
            let mut sizes: Vec<usize> = (0..rng.usize(..8)).map(|_| rng.usize(1..7)).collect();
            sizes.push(stages - sizes.iter().sum::<usize>() % stages);
            let fewest = brute_force.fewest(0, sizes.clone());
            assert_eq!(crossings(&sizes, stages, &mut rng), fewest, "{sizes:?} in {stages} stages");
        }
    }
}

/// Hosts of between a quarter and half a pipeline, in threes that each make one. No two make one,
/// so the best is two crossings for each three.
fn threes(count: usize, rng: &mut Rng) -> Vec<usize> {
    let three = |_| {
        let (a, b) = (rng.usize(26..38), rng.usize(26..38));
        [a, b, 100 - a - b]
    };
    (0..count).flat_map(three).collect()
}

#[test]
fn hidden_groups_are_found_among_many_pairs() {
    let mut rng = Rng::with_seed(2);
    let mut sizes = threes(5, &mut rng);
    sizes.extend((1..25).flat_map(|size| [size, 100, 200 - size]));
    assert_eq!(crossings(&sizes, 100, &mut rng), 2 * 5 + 24);
}

#[test]
fn beyond_the_exact_search_the_bound_holds() {
    let mut rng = Rng::with_seed(3);
    let sizes = threes(60, &mut rng);
    assert!((120..180).contains(&crossings(&sizes, 100, &mut rng)));
}
