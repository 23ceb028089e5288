//! Short blocks, of any lengths: leaders swap bundles of hosts' blocks, in ⌈log_k H⌉ rounds.
//!
//! A node's bundle holds all hosts' blocks in such an order that every message is one span. Each
//! block still enters or leaves each host only once.

use super::{Blocks, Cluster, Cost, Fixed, Nodes, Operand, Position, Price, Run, Script};
use super::{Reduce, Span, Traffic, Vector, leaders};
use crate::algos::cost::TeamSize;
use crate::algos::flat::bruck::exchanges;
use crate::algos::flat::{direct, direct_split, tree};
use alloc::vec::Vec;
use core::ops::Range;

/// The rounds of an allgather, and the order of the hosts in a bundle.
struct Route {
    /// Each by how far it is ahead of this one.
    order: Vec<u32>,
    rounds: Vec<Vec<Hop>>,
}

/// The places in the order of what goes to the host so far behind, and comes from that so far ahead.
struct Hop {
    distance: u32,
    sent: Range<usize>,
    received: Range<usize>,
}

impl Route {
    /// Bruck's: the nearest hosts first. A bundle is in ring order, and so quick to unpack.
    fn nearest_first(hosts: u32, radix: u32) -> Self {
        let round = |(distances, level)| {
            let hop = move |distance: u32| {
                let (first, count) =
                    (distance as usize, radix.pow(level).min(hosts - distance) as usize);
                Hop { distance, sent: 0..count, received: first..first + count }
            };
            Iterator::map(distances, hop).collect()
        };
        Self {
            order: (0..hosts).collect(),
            rounds: exchanges(hosts, radix).zip(0..).map(round).collect(),
        }
    }

    /// As in NCCL's PAT: the farthest first, so that the further a message goes, the shorter it is.
    ///
    /// A hop brings all that its sender holds, or all but the farthest host's blocks, which would come
    /// full circle. Hops of the first kind are put after what is held and the others before, so that
    /// the farthest host stays last.
    fn farthest_first(hosts: u32, radix: u32) -> Self {
        let mut order = alloc::vec![0; 2 * hosts as usize];
        let (mut held, mut rounds) = (hosts as usize..hosts as usize + 1, Vec::new());
        for distances in exchanges(hosts, radix).rev() {
            let before = held.clone();
            let hop = |distance| {
                let is_whole = order[before.end - 1] + distance < hosts;
                let sent = before.start..before.end - usize::from(!is_whole);
                let first = if is_whole { held.end } else { held.start - sent.len() };
                let received = first..first + sent.len();
                held = held.start.min(received.start)..held.end.max(received.end);
                sent.clone().zip(first..).for_each(|(from, to)| order[to] = order[from] + distance);
                Hop { distance, sent, received }
            };
            rounds.push(distances.map(hop).collect::<Vec<_>>());
        }
        for places in rounds.iter_mut().flatten().flat_map(|hop| [&mut hop.sent, &mut hop.received])
        {
            *places = places.start - held.start..places.end - held.start;
        }
        Self { order: order[held].to_vec(), rounds }
    }
}

/// All blocks in scratch, in the order of a route.
struct Bundle<'a> {
    nodes: Nodes<'a>,
    route: Route,
    whole: Span,
    /// Where the blocks of each place in the order begin, and where the last end.
    starts: Vec<usize>,
}

impl<'a> Bundle<'a> {
    fn new(s: &mut Script<'a>, all: &Blocks, route: fn(u32, u32) -> Route) -> Self {
        let team = s.group();
        let nodes = Nodes::or_cells(team);
        let (route, mut starts) = (route(nodes.count(), team.radix()), alloc::vec![0]);
        starts.extend(route.order.iter().scan(0, |end, &steps| {
            *end += all.len_of(nodes.ahead(steps));
            Some(*end)
        }));
        Self { nodes, whole: s.scratch(starts[route.order.len()]), route, starts }
    }

    fn part(&self, places: &Range<usize>) -> Span {
        let (start, end) = (self.starts[places.start], self.starts[places.end]);
        self.whole.part(start, end - start)
    }

    /// The runs of positions whose blocks lie side by side, and where.
    fn runs(&self) -> impl Iterator<Item = (Run, Span)> {
        self.route.order.chunk_by(|host, next| host + 1 == *next).scan(0, |place, hosts| {
            let places = *place..*place + hosts.len();
            *place = places.end;
            Some((self.nodes.stretch(hosts[0], hosts.len() as u32), self.part(&places)))
        })
    }

    /// This node's ranks, the leader first, and where their blocks lie.
    fn own(&self, all: &Blocks) -> impl Iterator<Item = (Position, Span)> {
        let place =
            self.route.order.iter().position(|&steps| steps == 0).expect("it has all hosts");
        all.slots(self.nodes.own(), self.part(&(place..place + 1)))
    }
}

/// ⌈log_k H⌉ν, and on each link the blocks of all hosts but one, which count for `bytes`.
fn price(cluster: Cluster, whole: Cost, runs: u32, bytes: Fixed) -> Price {
    let ((steps, peers), ranks) =
        (tree::measure(cluster.among_hosts()), Fixed::from(cluster.ranks));
    // A short copy takes about a quarter of what a message does.
    let packing = Cost::even(0, Fixed::from(runs) / 4, ranks);
    let nodes = cluster.in_node(direct::gather_cost) + whole.times(ranks) + packing;
    Price { nodes, network: Traffic::even(steps, 2 * peers, bytes) }
}

fn nearest_price(cluster: Cluster, whole: Cost) -> Price {
    price(cluster, whole, 1, cluster.far(cluster.remote_ranks()))
}

fn farthest_price(cluster: Cluster, whole: Cost) -> Price {
    price(cluster, whole, cluster.hosts, cluster.remote_ranks())
}

pub(crate) fn bruck_allgather_price(cluster: Cluster) -> Price {
    nearest_price(cluster, leaders::bcast_node_cost(cluster))
}

pub(crate) fn pat_allgather_price(cluster: Cluster) -> Price {
    farthest_price(cluster, leaders::bcast_node_cost(cluster))
}

pub(crate) fn bruck_allgather(s: &mut Script, mine: Span, all: &Blocks) {
    allgather(s, mine, all, Route::nearest_first);
}

pub(crate) fn pat_allgather(s: &mut Script, mine: Span, all: &Blocks) {
    allgather(s, mine, all, Route::farthest_first);
}

fn allgather(s: &mut Script, mine: Span, all: &Blocks, route: fn(u32, u32) -> Route) {
    let bundle = Bundle::new(s, all, route);
    let (nodes, leader) = (bundle.nodes, bundle.nodes.own().first);
    if s.group().me() == leader {
        s.round();
        for (peer, slot) in bundle.own(all) {
            if peer == leader {
                s.copy(mine, slot)
            } else {
                s.recv(peer, slot)
            };
        }
        for hops in &bundle.route.rounds {
            s.round();
            for hop in hops {
                s.send(nodes.behind(hop.distance).first, bundle.part(&hop.sent));
            }
            for hop in hops {
                s.recv(nodes.ahead(hop.distance).first, bundle.part(&hop.received));
            }
        }
    } else {
        s.round().send(leader, mine);
    }
    leaders::bcast_node(s, nodes, Position(0), bundle.whole);
    s.round();
    for (run, blocks) in bundle.runs() {
        s.unpack(blocks, all, run);
    }
}

/// Besides its node's bundles, a leader reduces about one from the other hosts.
fn reduce_cost(cluster: Cluster, flat: fn(TeamSize) -> Cost) -> Cost {
    cluster.in_cell(flat) + cluster.among_cells(flat) + Cost::even(0, 0, 1)
}

pub(crate) fn bruck_reduce_scatter_price(cluster: Cluster) -> Price {
    nearest_price(cluster, reduce_cost(cluster, tree::reduce_cost))
}

pub(crate) fn pat_reduce_scatter_price(cluster: Cluster) -> Price {
    farthest_price(cluster, reduce_cost(cluster, direct_split::reduce_cost))
}

pub(crate) fn bruck_reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    reduce_scatter(s, all, mine, Route::nearest_first, tree::reduce);
}

/// It is for longer bundles, so a node's ranks share the work of reducing theirs.
pub(crate) fn pat_reduce_scatter(s: &mut Script, all: &Blocks, mine: Span) {
    reduce_scatter(s, all, mine, Route::farthest_first, direct_split::reduce);
}

/// The allgather, backwards.
fn reduce_scatter(
    s: &mut Script,
    all: &Blocks,
    mine: Span,
    route: fn(u32, u32) -> Route,
    in_node: Reduce,
) {
    let bundle = Bundle::new(s, all, route);
    let (nodes, leader, whole) = (bundle.nodes, bundle.nodes.own().first, bundle.whole);
    s.round();
    for (run, blocks) in bundle.runs() {
        s.pack(all, run, blocks);
    }
    let element = s.element();
    leaders::reduce_node(
        s,
        nodes,
        Position(0),
        Vector { input: whole, output: whole, element },
        in_node,
    );
    if s.group().me() != leader {
        s.round().recv(leader, mine);
        return;
    }
    for hops in bundle.route.rounds.iter().rev() {
        s.round();
        for hop in hops {
            s.send(nodes.ahead(hop.distance).first, bundle.part(&hop.received));
        }
        let sums =
            hops.iter().map(|hop| (hop, bundle.part(&hop.sent))).filter(|(_, kept)| kept.len > 0);
        for (index, (hop, kept)) in sums.enumerate() {
            if index > 0 {
                s.then();
            }
            s.recv_reduce(nodes.behind(hop.distance).first, Operand::Left(kept), kept);
        }
    }
    s.round();
    for (peer, slot) in bundle.own(all) {
        if peer == leader {
            s.copy(slot, mine)
        } else {
            s.send(peer, slot)
        };
    }
}
