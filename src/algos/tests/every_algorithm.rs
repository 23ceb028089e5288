//! The checker on every registered algorithm.

use super::{Call, InPlace, check_call, force, place, plain, some_layout};
use crate::algos::flat::two_trees;
use crate::algos::hier::cluster;
use crate::algos::segment::Cut;
use crate::algos::{Algorithm, Kind, Machine, algorithms};
use crate::topo::{Rank, RankMap};
use alloc::vec;
use alloc::vec::Vec;
use fastrand::Rng;

const IN_PLACE: [InPlace; 3] = [InPlace::Nowhere, InPlace::Everywhere, InPlace::Somewhere];

fn registered() -> impl Iterator<Item = (Kind, &'static Algorithm)> {
    Kind::ALL.into_iter().flat_map(|kind| algorithms(kind).map(move |algorithm| (kind, algorithm)))
}

#[derive(Clone, Copy, Debug)]
enum Length {
    /// One segment, and fewer elements than ranks.
    Short,
    /// One segment, and a vector that does not split evenly.
    Uneven,
    /// Two segments, of which the second is shorter.
    Segmented,
    /// Elements that are longer than a segment.
    Outsize,
    Empty,
}

/// Checks one call. What the arguments leave open is drawn from `rng`.
fn prove(
    (kind, algorithm): (Kind, &'static Algorithm),
    ranks: u32,
    (length, in_place): (Length, InPlace),
    rng: &mut Rng,
) {
    let mut order: Vec<_> = (0..ranks).map(Rank).collect();
    rng.shuffle(&mut order);
    let map = match rng.u32(..if algorithm.cost.is_some() { 4 } else { 16 }) {
        0 => RankMap::in_order(order.into()),
        1 => RankMap::one_node(ranks, false),
        _ => place(&some_layout(ranks, rng), rng.u32(..8) > 0),
    };
    prove_on((kind, algorithm), &map, (length, in_place), rng);
}

fn prove_on(
    (kind, algorithm): (Kind, &'static Algorithm),
    map: &RankMap,
    (length, in_place): (Length, InPlace),
    rng: &mut Rng,
) {
    let (ranks, cluster) = (map.size(), cluster(map));
    let element = if kind.reduces() { [2, 4, 12][rng.usize(..3)] } else { 1 };
    let parts = match algorithm.cut {
        Cut::Ranks => ranks,
        Cut::Rails => cluster.rails,
        Cut::RailsAndHosts => cluster.rails * cluster.hosts,
        Cut::Grid => cluster.rails * cluster.hosts,
        Cut::Pieces => cluster.rails * 2 * two_trees::pieces(cluster.hosts),
        Cut::Whole | Cut::NodeBlocks | Cut::Bundles => 1,
    } as usize;
    let (segment, count) = match length {
        Length::Short => (1 << 16, rng.usize(1..=parts.div_ceil(2))),
        Length::Uneven => (1 << 16, 2 * parts + rng.usize(1..=parts)),
        Length::Segmented if algorithm.cut == Cut::Grid => (parts * element, 9 * parts + 1),
        Length::Segmented if algorithm.cut == Cut::Pieces => (16 * element, 4 * parts + 1),
        Length::Segmented => (2 * element, 2 * parts + rng.usize(1..=parts)),
        Length::Outsize => (1, 3),
        Length::Empty => (1 << 16, 0),
    };
    let root =
        Rank(if kind.has_root() { [0, ranks - 1, rng.u32(..ranks)][rng.usize(..3)] } else { 0 });
    let finish = kind.reduces() && rng.bool();
    let call = Call { kind, ranks, root, in_place, finish, element, count };
    let radix = [2, 2, 3, 4, 8, 32][rng.usize(..6)];
    let machine = Machine { radices: [radix; 2], ..Machine::with_segments(segment) };
    match check_call(&machine, &[force(algorithm.name)], map, &call.shapes(rng)) {
        Ok((chosen, report)) => {
            assert!(core::ptr::eq(chosen, algorithm), "{call:?}");
            let linear = report.steps <= 12 * ranks as usize;
            assert!(linear, "{}: {} steps\n{call:?}\n{map:?}", algorithm.name, report.steps);
        }
        Err(fault) => panic!(
            "{}: {fault}\n{call:?}, segment {segment}, radix {radix}\n{map:?}",
            algorithm.name
        ),
    }
}

#[test]
fn small_teams_in_every_combination() {
    use Length::*;
    let rng = &mut Rng::with_seed(1);
    for subject in registered() {
        for ranks in 1..=12 {
            for length in [Short, Uneven, Segmented, Outsize, Empty] {
                for in_place in IN_PLACE.repeat(2) {
                    prove(subject, ranks, (length, in_place), rng);
                }
            }
        }
    }
}

/// Blocks end in different segments, and a later one must still fit the first one's scratch.
#[test]
fn uneven_blocks_of_many_segments() {
    let rng = &mut Rng::with_seed(7);
    for kind in [Kind::Allgatherv, Kind::ReduceScatterv] {
        for (algorithm, ranks) in
            algorithms(kind).flat_map(|it| (2..=9).map(move |ranks| (it, ranks)))
        {
            for _ in 0..8 {
                let (root, in_place) = (Rank(0), InPlace::Somewhere);
                let call =
                    Call { kind, ranks, root, in_place, finish: false, element: 4, count: 100 };
                let (map, rules) = (place(&some_layout(ranks, rng), true), [force(algorithm.name)]);
                if let Err(fault) =
                    check_call(&Machine::with_segments(128), &rules, &map, &call.shapes(rng))
                {
                    panic!("{}: {fault}\n{call:?}\n{map:?}", algorithm.name);
                }
            }
        }
    }
}

#[test]
fn every_size_up_to_64() {
    let rng = &mut Rng::with_seed(2);
    for subject in registered() {
        for ranks in 13..=64 {
            let in_place = IN_PLACE.into_iter().cycle().skip(ranks as usize);
            for case in [Length::Short, Length::Uneven, Length::Segmented].into_iter().zip(in_place)
            {
                prove(subject, ranks, case, rng);
            }
        }
    }
}

#[test]
fn large_teams() {
    let rng = &mut Rng::with_seed(3);
    for subject in registered() {
        for (ranks, length) in
            [(100, Length::Segmented), (128, Length::Short), (257, Length::Uneven)]
        {
            prove(subject, ranks, (length, InPlace::Somewhere), rng);
        }
    }
}

/// 4,096 ranks in blocks, dealt in turn, shuffled, and on hosts of unequal sizes.
const THOUSANDS: [&str; 4] = [
    "32x128:packages=2:numa=4:l3=16",
    "512x8:cyclic",
    "128x32:random=1",
    "100x24,3,45x37,28x1:l3=3",
];

#[test]
fn thousands_of_ranks_where_steps_are_few() {
    let rng = &mut Rng::with_seed(4);
    let maps = THOUSANDS.map(|layout| place(layout, true));
    for (turn, subject @ (kind, algorithm)) in registered().enumerate() {
        let logarithmic = (matches!(kind, Kind::Allreduce | Kind::Barrier) || kind.is_scan())
            && ["binomial", "dissemination", "doubling", "halving", "knomial", "leaders", "tree"]
                .contains(&algorithm.name);
        if logarithmic || (kind.has_root() && algorithm.cut != Cut::Ranks) {
            prove(subject, 1000, (Length::Short, InPlace::Somewhere), rng);
            prove_on(subject, &maps[turn % 4], (Length::Short, InPlace::Somewhere), rng);
        }
    }
}

/// Each hierarchical algorithm on all four placements. A flat one sees only the order of the ranks,
/// and gets one. Collectives in which every rank has every rank's block are slow, and come last.
#[test]
#[ignore = "takes about an hour: cargo test --release --lib at_4096 -- --ignored --nocapture"]
fn every_algorithm_at_4096_ranks() {
    extern crate std;
    let mut cases = Vec::new();
    for (turn, subject @ (kind, algorithm)) in registered().enumerate() {
        let (flat, small) =
            (algorithm.cost.is_some(), matches!(kind, Kind::Allreduce | Kind::Barrier));
        let slow = !(small || kind.has_root()) || (flat && (small || algorithm.cut == Cut::Ranks));
        for pass in 0..if flat { 1 } else { THOUSANDS.len() } {
            cases.push(((slow, pass, flat), subject, THOUSANDS[(turn + pass) % THOUSANDS.len()]));
        }
    }
    cases.sort_by_key(|&(order, ..)| order);
    let rng = &mut Rng::with_seed(6);
    for (done, &(_, subject @ (kind, algorithm), layout)) in (1..).zip(&cases) {
        let map = place(layout, true);
        assert_eq!(map.size(), 4096);
        prove_on(subject, &map, (Length::Uneven, InPlace::Somewhere), rng);
        std::println!("{done}/{}: {} {} on {layout}", cases.len(), kind.name(), algorithm.name);
    }
}

#[test]
fn rounds_and_traffic_are_the_textbook_ones() {
    const N: u64 = 8192;
    // At 8 ranks: (rounds, ranks that each hears from, bytes that each rank sends).
    for (kind, name, expected) in [
        (Kind::Allreduce, "ring", (14, 1, 2 * 7 * N / 8)),
        (Kind::Allreduce, "halving", (6, 3, 2 * 7 * N / 8)),
        (Kind::Allreduce, "doubling", (3, 3, 3 * N)),
        (Kind::Allreduce, "direct_split", (2, 7, 2 * 7 * N / 8)),
        (Kind::Allreduce, "direct", (1, 7, 7 * N)),
        (Kind::Allgather, "ring", (7, 1, 7 * N)),
        (Kind::ReduceScatter, "halving", (3, 3, 7 * N)),
        (Kind::Barrier, "dissemination", (3, 3, 0)),
    ] {
        let shapes = vec![plain(kind, if kind == Kind::Barrier { 0 } else { N as usize }); 8];
        let map = RankMap::one_node(8, false);
        let (_, report) = check_call(&Machine::default(), &[force(name)], &map, &shapes).unwrap();
        assert_eq!((report.rounds, report.polled, report.bytes / 8), expected, "{kind:?} {name}");
    }
}
