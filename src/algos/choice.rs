//! Chooses a call's algorithm from what all ranks know alike: by the user's rules, then by cost.

use super::cost::TeamSize;
use super::fixed::Fixed;
use super::hier::{cluster, scan};
use super::network::Cluster;
use super::segment::{Cut, Segments};
use super::{Algorithm, Kind, Machine, Rule, Shape, algorithms};
use crate::topo::RankMap;

/// How an algorithm would serve a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub algorithm: &'static Algorithm,
    pub(super) number: u8,
    pub(super) segments: Segments,
    /// `None` if it is not meant for this team or this length, and so runs only by a rule.
    pub nanoseconds: Option<Fixed>,
    /// Of one segment, if it has a price and the team has several hosts.
    pub network_steps: Option<Fixed>,
    /// Whether the rules leave it.
    pub allowed: bool,
}

/// The quickest candidate that the rules leave. One whose bundles are too long is never taken.
pub(crate) fn choose(machine: &Machine, rules: &[Rule], map: &RankMap, shape: &Shape) -> Candidate {
    let merit = |candidate: &Candidate| {
        (!candidate.allowed, candidate.nanoseconds.map_or(u128::MAX, Fixed::rounded))
    };
    candidates(machine, rules, map, shape)
        .filter(|candidate| !candidate.segments.overflows)
        .reduce(|best, next| if merit(&next) <= merit(&best) { next } else { best })
        .expect("every collective has an algorithm without bundles")
}

/// A candidate from each algorithm of the collective, in the order of their numbers.
pub(crate) fn candidates(
    machine: &Machine,
    rules: &[Rule],
    map: &RankMap,
    shape: &Shape,
) -> impl Iterator<Item = Candidate> {
    let (unit, total) = known_bytes(shape, map.size());
    let (cluster, whole) = (cluster(map), Segments::new(machine, map, shape, Cut::Whole, false));
    let rules = rules.iter().filter(|rule| !rule.one_host || cluster.hosts == 1);
    let allowed = allowed(rules, shape.kind, total, map.size());
    let cluster = if shape.kind.is_scan() { scan::in_rank_order(map, cluster) } else { cluster };
    // One large node is worked by its cells too, unless each rank gets data of its own anyway.
    use Kind::*;
    let has_blocks = !matches!(shape.kind, Allreduce | Barrier | Bcast | Fanin | Fanout | Reduce);
    let layered = cluster.hosts > 1
        || (cluster.cell < cluster.node && !has_blocks && !map.is_oversubscribed());
    algorithms(shape.kind).enumerate().map(move |(number, algorithm)| {
        let joins = algorithm.joins && machine.joined_segment < machine.team_segment;
        let segments = match (algorithm.cut, joins) {
            (Cut::Whole, false) => whole,
            (cut, _) => Segments::new(machine, map, shape, cut, joins),
        };
        // In a pairwise collective, even the number of segments is this rank's own knowledge.
        let count = if shape.kind.is_pairwise() { 1 } else { segments.count };
        let packed = segments.packed || shape.kind.is_pairwise();
        // A price presumes a network. One host pays only the nodes' part, which is the same for two.
        let networked = Cluster { hosts: cluster.hosts.max(2), ..cluster };
        let price = algorithm.price.filter(|_| layered).map(|price| price(networked));
        let nanoseconds = if !layered {
            let cost =
                algorithm.cost.map(|cost| cost(TeamSize { size: map.size().max(2), packed }));
            cost.map(|cost| machine.time(cost, unit, count, map.is_oversubscribed()))
        } else {
            let price = price.filter(|_| unit < machine.long || !algorithm.short);
            price.map(|price| match cluster.hosts {
                1 => machine.time(price.nodes, unit, count, map.is_oversubscribed()),
                _ => machine.time_across(price, unit, count, map.is_oversubscribed()),
            })
        };
        let network_steps = price.filter(|_| cluster.hosts > 1).map(|price| price.network.steps);
        Candidate {
            algorithm,
            number: number as u8,
            segments,
            nanoseconds,
            network_steps,
            allowed: allowed & 1 << number != 0,
        }
    })
}

/// The bytes of the vector or of the mean block, and the message size that rules speak of.
fn known_bytes(shape: &Shape, ranks: u32) -> (usize, u64) {
    use Kind::*;
    match shape.kind {
        Barrier | Fanin | Fanout | Alltoallv | Gatherv | Scatterv => (0, 0),
        Allreduce | Bcast | Reduce | Scan | Exscan => (shape.bytes, shape.bytes as u64),
        Allgatherv | ReduceScatterv => (shape.bytes / ranks as usize, shape.bytes as u64),
        Allgather | Alltoall | Gather | ReduceScatter | Scatter => {
            (shape.bytes, (shape.bytes as u64).saturating_mul(ranks.into()))
        }
    }
}

/// The numbers of the algorithms that the rules leave, as a mask that is never empty.
fn allowed<'a>(rules: impl Iterator<Item = &'a Rule>, kind: Kind, bytes: u64, ranks: u32) -> u32 {
    let (mut forced, mut forbidden) = (0, 0);
    for rule in rules.filter(|rule| rule.covers(kind, bytes, ranks)) {
        match rule.number_in(kind) {
            Some(number) if rule.forbid => forbidden |= 1 << number,
            Some(number) => (forced, forbidden) = (1 << number, forbidden & !(1 << number)),
            None => {}
        }
    }
    let all = (1 << algorithms(kind).count()) - 1;
    [forced & !forbidden, all & !forbidden].into_iter().find(|&mask| mask != 0).unwrap_or(all)
}
