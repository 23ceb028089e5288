//! Chooses a call's algorithm from what all ranks know alike: by the user's rules, then by cost.

use super::cost::Team;
use super::window::Windows;
use super::{Algorithm, Kind, Machine, Rule, Shape, algorithms};
use crate::topo::RankMap;

pub(super) fn choose(
    machine: &Machine,
    rules: &[Rule],
    map: &RankMap,
    shape: &Shape,
) -> (&'static Algorithm, Windows) {
    let (unit, total) = known_bytes(shape, map.size());
    let allowed = allowed(rules, shape.kind, total, map.size());
    let cuts = [false, true].map(|splits| Windows::new(machine, map, shape, splits));
    let mut best = None;
    for (number, algorithm) in algorithms(shape.kind).enumerate() {
        let windows = cuts[usize::from(algorithm.splits)];
        // In a pairwise collective, even the number of windows is this rank's own knowledge.
        let count = if shape.kind.is_pairwise() { 1 } else { windows.count };
        let packed = windows.packed || shape.kind.is_pairwise();
        let cost = (algorithm.cost)(Team { size: map.size().max(2), packed });
        let time = machine.time(cost, unit, count, map.is_crowded());
        if allowed & 1 << number != 0 && best.is_none_or(|(least, _)| time <= least) {
            best = Some((time, (algorithm, windows)));
        }
    }
    best.expect("every collective has an algorithm, and rules leave one").1
}

/// The bytes of the vector or of the mean block, and the message size that rules speak of.
fn known_bytes(shape: &Shape, ranks: u32) -> (usize, u64) {
    use Kind::*;
    match shape.kind {
        Barrier | Fanin | Fanout | Alltoallv | Gatherv | Scatterv => (0, 0),
        Allreduce | Bcast | Reduce => (shape.bytes, shape.bytes as u64),
        Allgatherv | ReduceScatterv => (shape.bytes / ranks as usize, shape.bytes as u64),
        Allgather | Alltoall | Gather | ReduceScatter | Scatter => {
            (shape.bytes, (shape.bytes as u64).saturating_mul(ranks.into()))
        }
    }
}

/// The numbers of the algorithms that the rules leave, as a mask that is never empty.
fn allowed(rules: &[Rule], kind: Kind, bytes: u64, ranks: u32) -> u32 {
    let (mut forced, mut forbidden) = (0, 0);
    for rule in rules.iter().filter(|rule| covers(rule, kind, bytes, ranks)) {
        let named = algorithms(kind).enumerate().position(|(number, algorithm)| {
            algorithm.is_called(&rule.algorithm) || rule.algorithm.parse() == Ok(number)
        });
        match named {
            Some(number) if rule.forbid => forbidden |= 1 << number,
            Some(number) => (forced, forbidden) = (1 << number, forbidden & !(1 << number)),
            None => {}
        }
    }
    let all = (1 << algorithms(kind).count()) - 1;
    [forced & !forbidden, all & !forbidden].into_iter().find(|&mask| mask != 0).unwrap_or(all)
}

fn covers(rule: &Rule, kind: Kind, bytes: u64, ranks: u32) -> bool {
    rule.kinds & kind.bit() != 0
        && (rule.bytes.is_empty() || rule.bytes.iter().any(|range| range.contains(&bytes)))
        && (rule.team_sizes.is_empty() || rule.team_sizes.iter().any(|of| of.contains(&ranks)))
}
