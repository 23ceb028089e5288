//! The choice and the segments.

use super::{Call, InPlace, check_call, force, place, plain};
use crate::algos::{
    Action, Block, Kind, Machine, Plan, Planner, Rule, Schedule, Shape, algorithms,
};
use crate::algos::{candidates, choose};
use crate::topo::{Rank, RankMap};
use alloc::vec;
use alloc::vec::Vec;
use fastrand::Rng;

fn plan(rules: &[Rule], map: &RankMap, me: u32, shape: &Shape) -> Plan {
    Planner { machine: Machine::default(), rules: rules.to_vec() }.plan(map, Rank(me), shape, None)
}

fn team(ranks: u32) -> RankMap {
    RankMap::one_node(ranks, false)
}

#[test]
fn two_ranks_copy_nothing_needless() {
    for oversubscribed in [false, true] {
        for bytes in (2..32).map(|bits| 1 << bits) {
            let actions = |kind, me| -> Vec<_> {
                let plan =
                    plan(&[], &RankMap::one_node(2, oversubscribed), me, &plain(kind, bytes));
                assert_eq!(plan.first().scratch_len(), 0);
                plan.first().steps().iter().map(|step| step.action).collect()
            };
            for kind in [Kind::Allreduce, Kind::ReduceScatter] {
                let steps = actions(kind, 1);
                let lean = matches!(steps[..], [Action::Send { .. }, Action::RecvReduce { .. }]);
                assert!(lean, "{kind:?} of {bytes}: {steps:?}");
            }
            assert!(matches!(actions(Kind::Reduce, 0)[..], [Action::RecvReduce { .. }]), "{bytes}");
            assert!(matches!(actions(Kind::Bcast, 0)[..], [Action::Send { .. }]), "{bytes}");
        }
    }
}

#[test]
fn costs_choose_as_on_shared_memory() {
    for (kind, ranks, oversubscribed, bytes, expected) in [
        (Kind::Allreduce, 4, false, 8, "direct"),
        (Kind::Allreduce, 128, false, 8, "doubling"),
        (Kind::Allreduce, 128, true, 8, "direct"),
        (Kind::Allreduce, 8, false, 16 << 20, "direct_split"),
        (Kind::Allreduce, 8, true, 16 << 20, "direct_split"),
        (Kind::Barrier, 128, false, 0, "dissemination"),
        (Kind::Barrier, 8, true, 0, "direct"),
        (Kind::Bcast, 128, false, 8, "knomial"),
        (Kind::Bcast, 8, false, 16 << 20, "direct"),
        (Kind::Allgather, 8, false, 1 << 20, "direct"),
        (Kind::Gather, 2, false, 8, "direct"),
        (Kind::Gather, 3, false, 4096, "direct"),
        (Kind::Gather, 128, false, 8, "knomial"),
        (Kind::Scan, 4, false, 8, "direct"),
        (Kind::Scan, 128, false, 8, "doubling"),
        (Kind::Scan, 16, false, 128 << 10, "direct_split"),
        (Kind::Exscan, 8, false, 16 << 20, "chain"),
    ] {
        let plan = plan(&[], &RankMap::one_node(ranks, oversubscribed), 0, &plain(kind, bytes));
        assert_eq!(plan.algorithm().name, expected, "{kind:?}, {ranks} ranks, {bytes} bytes");
    }
}

#[test]
fn ranks_choose_alike_and_right_at_real_sizes() {
    let rng = &mut Rng::with_seed(5);
    for kind in Kind::ALL {
        for _ in 0..40 {
            let ranks = rng.u32(1..20);
            let root = Rank(if kind.has_root() { rng.u32(..ranks) } else { 0 });
            let element = if kind.reduces() { 8 } else { 1 };
            let count = rng.usize(..(1 << 20) / element) >> rng.u32(..20);
            let in_place = InPlace::Somewhere;
            let call = Call { kind, ranks, root, in_place, finish: false, element, count };
            let map = RankMap::one_node(ranks, rng.bool());
            if let Err(fault) = check_call(&Machine::default(), &[], &map, &call.shapes(rng)) {
                panic!("{fault}\n{call:?}");
            }
        }
    }
}

#[test]
fn a_rule_for_one_host_leaves_other_teams_alone() {
    let (rules, shape) = ([Rule { one_host: true, ..force("ring") }], plain(Kind::Allreduce, 8));
    let chosen =
        |layout| choose(&Machine::default(), &rules, &place(layout, true), &shape).algorithm.name;
    assert_eq!(chosen("1x4"), "ring");
    assert_ne!(chosen("2x2"), "ring");
}

#[test]
fn one_node_of_many_caches_has_a_price_for_every_call() {
    let map = place("1x64:packages=2:l3=8", true);
    for kind in
        [Kind::Allreduce, Kind::Barrier, Kind::Bcast, Kind::Fanin, Kind::Fanout, Kind::Reduce]
    {
        for bytes in [0, 8, 64 << 10, 64 << 20] {
            let candidate = choose(&Machine::default(), &[], &map, &plain(kind, bytes));
            assert!(candidate.algorithm.price.is_some(), "{kind:?} of {bytes} ignores the caches");
            assert!(candidate.nanoseconds.is_some(), "{kind:?} of {bytes}");
        }
    }
}

#[test]
fn no_cost_wraps_round_at_any_size() {
    let machine = &Machine::default();
    for map in [team(2), team(100_000), place("2x50000", true), place("50000x2", true)] {
        for kind in [Kind::Allgather, Kind::Allreduce, Kind::Alltoall, Kind::Bcast, Kind::Gather] {
            for bytes in (20..usize::BITS).map(|bits| usize::MAX >> (usize::BITS - 1 - bits)) {
                // Some rank copies the bytes, at 8 in a nanosecond.
                let least = (bytes as u128 / 16).min(1 << 44);
                for candidate in candidates(machine, &[], &map, &plain(kind, bytes)) {
                    let is_sane = candidate.nanoseconds.is_none_or(|time| time.floor() >= least);
                    assert!(is_sane, "{kind:?} of {bytes}: {candidate:?}");
                }
            }
        }
    }
}

#[test]
fn rules_override_the_cost() {
    let forbid = |name| Rule { forbid: true, ..force(name) };
    let chosen =
        |rules: &[Rule]| plan(rules, &team(4), 0, &plain(Kind::Allreduce, 8)).algorithm().name;
    assert_eq!(chosen(&[]), "direct");
    assert_eq!(chosen(&[force("RING")]), "ring");
    assert_eq!(chosen(&[force("4")]), "ring");
    assert_eq!(chosen(&[force("sra_knomial")]), "halving");
    assert_eq!(chosen(&[force("ring"), force("tree")]), "tree");
    assert_eq!(chosen(&[force("ring"), force("dbt"), force("99"), force("pairwise")]), "ring");
    assert_eq!(chosen(&[forbid("direct")]), "doubling");
    assert_eq!(chosen(&[force("ring"), forbid("ring")]), "direct");
    assert_eq!(chosen(&[forbid("ring"), force("ring")]), "ring");
    let everything: Vec<_> = algorithms(Kind::Allreduce).map(|a| forbid(a.name)).collect();
    assert_eq!(chosen(&everything), "direct");
    assert_eq!(chosen(&[Rule { kinds: Kind::Reduce.bit(), ..force("ring") }]), "direct");
    assert_eq!(chosen(&[Rule { bytes: vec![0..=7, 9..=99], ..force("ring") }]), "direct");
    assert_eq!(chosen(&[Rule { bytes: vec![0..=1, 8..=8], ..force("ring") }]), "ring");
    assert_eq!(chosen(&[Rule { team_sizes: vec![1..=3, 5..=9], ..force("ring") }]), "direct");
    assert_eq!(chosen(&[Rule { team_sizes: vec![1..=1, 4..=4], ..force("ring") }]), "ring");
}

#[test]
fn nothing_to_do_takes_no_segment() {
    assert_eq!(plan(&[], &team(4), 1, &plain(Kind::Allreduce, 0)).segments(), 0);
    assert_eq!(plan(&[], &team(1), 0, &plain(Kind::Barrier, 0)).segments(), 0);
    let in_place = Shape { in_place: true, ..plain(Kind::Allreduce, 1 << 30) };
    assert_eq!(plan(&[], &team(1), 0, &in_place).segments(), 0);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn huge_calls_keep_scratch_and_messages_bounded() {
    use Kind::*;
    let mut last = Schedule::default();
    for kind in [Allgather, Allreduce, Alltoall, Bcast, Gather, Reduce, ReduceScatter, Scatter] {
        for (algorithm, ranks) in algorithms(kind).flat_map(|a| [(a, 3), (a, 100), (a, 4096)]) {
            let (map, shape) = (team(ranks), Shape { in_place: true, ..plain(kind, 5 << 30) });
            let plan = plan(&[force(algorithm.name)], &map, 0, &shape);
            plan.write(&map, Rank(0), plan.segments() - 1, &mut last);
            assert!(!last.steps().is_empty());
            assert!(plan.first().scratch_len() <= 5 << 20, "{kind:?} {}", algorithm.name);
            for step in plan.first().steps() {
                assert!(!matches!(step.action, Action::Send { data, .. } if data.len > 4 << 20));
            }
        }
    }
    // The checker refuses a message of 4 GiB, which four such elements would make.
    for kind in [Allreduce, Reduce, ReduceScatter] {
        for (algorithm, count) in algorithms(kind).flat_map(|a| [(a, 1), (a, 9)]) {
            let shapes = vec![Shape { element: 1 << 30, ..plain(kind, count << 30) }; 9];
            check_call(&Machine::default(), &[force(algorithm.name)], &team(9), &shapes).unwrap();
        }
    }
}

#[test]
fn a_plan_takes_over_the_memory_of_a_spent_one() {
    let (planner, map) = (Planner { machine: Machine::default(), rules: vec![] }, team(2));
    let shape = |len| {
        let blocks = vec![Block { offset: 0, len }, Block { offset: len, len }];
        Shape { src_blocks: blocks.clone(), dst_blocks: blocks, ..plain(Kind::Alltoallv, 0) }
    };
    let mut last = planner.plan(&map, Rank(0), &shape(1), None);
    let memory = last.first().steps().as_ptr();
    for len in 2..100 {
        last = planner.plan(&map, Rank(0), &shape(len), Some(&mut last));
        assert_eq!(last.shape(), &shape(len));
        assert_eq!(last.first().steps(), plan(&[], &map, 0, &shape(len)).first().steps());
        assert_eq!(last.first().steps().as_ptr(), memory);
    }
}

#[test]
#[cfg(target_pointer_width = "64")]
fn segments_grow_to_reach_the_end_of_the_longest_buffers() {
    const LONGEST: usize = 1 << 47;
    let machine = Machine::with_segments(1 << 10);
    let lopsided = vec![Block { offset: 0, len: 5000 }, Block { offset: 0, len: LONGEST }];
    let scatterv = Shape { src_blocks: lopsided, ..plain(Kind::Scatterv, 5000) };
    // The root, and the rank that it sends to, which in a scatterv knows only its own length.
    for shapes in [
        [plain(Kind::Bcast, LONGEST), plain(Kind::Bcast, LONGEST)],
        [scatterv, plain(Kind::Scatterv, LONGEST)],
    ] {
        let (planner, map) = (Planner { machine, rules: vec![] }, team(2));
        let [sent, received] = [0, 1].map(|me| {
            let plan = planner.plan(&map, Rank(me), &shapes[me as usize], None);
            let mut schedule = Schedule::default();
            // The last segments of a grown transfer may be empty.
            let last = (0..plan.segments()).rev().find_map(|segment| {
                plan.write(&map, Rank(me), segment, &mut schedule);
                match schedule.steps().first()?.action {
                    Action::Send { data: span, .. } | Action::Recv { into: span, .. } => {
                        Some((segment, span.offset, span.len))
                    }
                    _ => None,
                }
            });
            last.unwrap()
        });
        assert_eq!(sent, received);
        assert_eq!(sent.1 + sent.2, LONGEST);
    }
}
