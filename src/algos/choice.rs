//! Chooses a call's algorithm from what all ranks know alike: by the user's rules, then by cost.

use super::cost::{Load, TeamSize};
use super::fixed::Fixed;
use super::hier::{cells_as_hosts, cluster, scan};
use super::network::{Cluster, Price};
use super::segment::{Cut, Segments};
use super::{Algorithm, Kind, Machine, Rule, Shape, algorithms};
use crate::topo::RankMap;

/// How an algorithm would serve a call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Candidate {
    pub algorithm: &'static Algorithm,
    pub(super) number: u8,
    pub radix: u32,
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
    let has_rules = !rules.is_empty();
    let rules = rules.iter().filter(|rule| !rule.one_host || cluster.hosts == 1);
    let allowed = allowed(rules, shape.kind, total, map.size());
    let cluster = if shape.kind.is_scan() { scan::in_rank_order(map, cluster) } else { cluster };
    let oversubscribed = map.is_oversubscribed();
    let has_cells = cluster.hosts == 1 && cluster.cell < cluster.node && !oversubscribed;
    // On one large node the flat algorithms stay in the race only if each rank gets data of its own.
    use Kind::*;
    let has_blocks = !matches!(shape.kind, Allreduce | Barrier | Bcast | Fanin | Fanout | Reduce);
    // Then no hierarchical algorithm can be chosen, and its segments are not worth working out.
    let is_plain = cluster.hosts == 1 && !has_cells && !has_rules;
    algorithms(shape.kind).enumerate().map(move |(number, algorithm)| {
        let joins = algorithm.joins && machine.joined_segment < machine.team_segment;
        let segments = match (algorithm.cut, joins) {
            (Cut::Whole, false) => whole,
            _ if is_plain && !algorithm.suits_one_host() => whole,
            (cut, _) => Segments::new(machine, map, shape, cut, joins),
        };
        // In a pairwise collective, even the number of segments is this rank's own knowledge.
        let count = if shape.kind.is_pairwise() { 1 } else { segments.count };
        let packed = segments.packed || shape.kind.is_pairwise();
        let load = Load { bytes: unit, segments: count, oversubscribed };
        let offer = match (algorithm.cost, algorithm.price) {
            (_, Some(price)) if cluster.hosts > 1 => {
                priced(machine, algorithm, price, cluster, load)
            }
            (_, Some(price)) if has_cells && algorithm.by_cells => {
                let cells = cells_as_hosts(map, cluster);
                Offer {
                    steps: None,
                    ..priced(&machine.between_caches(), algorithm, price, cells, load)
                }
            }
            (_, Some(price)) if has_cells && !has_blocks && !algorithm.cut.needs_network() => {
                priced(machine, algorithm, price, cluster, load)
            }
            (cost, _) => {
                let radix = algorithm.radix.unwrap_or(machine.radices[0]);
                let cost = cost.filter(|_| cluster.hosts == 1 && (has_blocks || !has_cells));
                let cost =
                    cost.map(|cost| cost(TeamSize { size: map.size().max(2), packed, radix }));
                let cost = cost.map(|cost| if has_cells { cost.between_caches() } else { cost });
                Offer { time: cost.map(|cost| machine.time(cost, load)), steps: None, radix }
            }
        };
        let (radix, network_steps) = (offer.radix, offer.steps);
        let nanoseconds = offer.time.filter(|_| unit < machine.long || !algorithm.short);
        Candidate {
            algorithm,
            number: number as u8,
            radix,
            segments,
            nanoseconds,
            network_steps,
            allowed: allowed & 1 << number != 0,
        }
    })
}

/// An algorithm's time and network steps, with some radix.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Offer {
    time: Option<Fixed>,
    steps: Option<Fixed>,
    radix: u32,
}

/// The best offer of an algorithm by its `price`.
fn priced(
    machine: &Machine,
    algorithm: &Algorithm,
    price: fn(Cluster) -> Price,
    cluster: Cluster,
    load: Load,
) -> Offer {
    let is_eager = load.bytes / (load.segments.max(1) as usize) < machine.network_segments[0] / 4;
    let offer = |radix| {
        // A price presumes a network. One host pays only the nodes' part, which is the same for two.
        let price = price(Cluster { hosts: cluster.hosts.max(2), radix, is_eager, ..cluster });
        let (time, steps) = match cluster.hosts {
            1 => (machine.time(price.nodes, load), None),
            _ => (machine.time_across(price, load), Some(price.network.steps)),
        };
        Offer { time: Some(time), steps, radix }
    };
    let [least, most] = algorithm.radix.map_or(machine.radices, |radix| [radix; 2]);
    let wider = |&radix: &u32| (radix < most.min(cluster.hosts)).then_some(2 * radix);
    core::iter::successors(Some(least), wider).map(offer).min().expect("there is a first")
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
