//! Long vectors: each part of a segment has a rail, a rank on every host that carries it across.
//!
//! Part j belongs to rank j of each cell, counting round if the cell is small. Of a node's cells,
//! cell j, counting round likewise, holds the carrier. A rank with several parts takes them in
//! order, as all ranks do, so that rails never wait for each other in a circle.
//!
//! Each collective is given the `flat` algorithm that a rail runs among its hosts.

use super::nodes::{cell_level, cluster};
use super::{CELL, Cluster, Cost, Fixed, Group, Nodes, Position, Price, Reduce, Script, Span};
use super::{Traffic, Vector, leaders};
use crate::algos::flat::{direct, grid, halving, tree, two_trees};
use crate::algos::group::Pick;
use crate::topo::Level;

type Bcast = fn(&mut Script, Position, Span);

#[derive(Clone, Copy)]
struct Rails<'a> {
    team: Group<'a>,
    level: Level,
    cell: Group<'a>,
    count: u32,
    element: usize,
}

impl<'a> Rails<'a> {
    fn new(team: Group<'a>, element: usize) -> Self {
        let (level, count) = (cell_level(team.map()), cluster(team.map()).rails);
        Self { team, level, cell: team.sharing(level), count, element }
    }

    fn part(self, whole: Span, rail: u32) -> Span {
        whole.share(rail, self.count, self.element)
    }

    fn mine(self) -> impl Iterator<Item = u32> {
        (self.cell.me().0..self.count).step_by(self.cell.len() as usize)
    }

    /// The rails of the cell's other ranks, and who has each.
    fn others(self) -> impl Iterator<Item = (u32, Position)> {
        let owners = (0..self.count).map(move |rail| (rail, Position(rail % self.cell.len())));
        owners.filter(move |&(_, owner)| owner != self.cell.me())
    }

    /// Those who have one of this rank's rails in the node's cells, if several, and its carrier.
    fn in_node(self, rail: u32) -> Option<(Group<'a>, Position)> {
        let node = self.team.run_sharing(Level::Host);
        let owners = self.team.one_of_each(self.level, node, Pick::Nth(rail))?.with_radix(CELL);
        (owners.len() > 1).then_some((owners, Position(rail % owners.len())))
    }

    fn pick(self, rail: u32) -> Pick {
        Pick::Carrier { cells: self.level, rail }
    }

    /// The carriers of a rail on all hosts, if this rank is one of several.
    fn across(self, rail: u32) -> Option<Group<'a>> {
        let carriers = self.team.one_of_each(Level::Host, self.team.all(), self.pick(rail));
        carriers.filter(|carriers| carriers.len() > 1)
    }

    /// Reduces `input` over the node, and hands each of this rank's rails to `then`, with the part
    /// as a vector from where it lies now to `sum`. Only on its carrier is it the node's sum.
    fn reduce_node(
        self,
        s: &mut Script,
        input: Span,
        sum: impl Fn(u32) -> Span,
        mut then: impl FnMut(&mut Script, u32, Vector),
    ) {
        let cell = &mut s.among(self.cell);
        cell.round();
        for (rail, owner) in self.others() {
            cell.send(owner, self.part(input, rail));
        }
        for rail in self.mine() {
            cell.accumulate(self.part(input, rail), self.cell.peers_behind(), sum(rail));
        }
        for rail in self.mine() {
            let input = if self.cell.len() > 1 { sum(rail) } else { self.part(input, rail) };
            let mut part = Vector { input, output: sum(rail), element: self.element };
            if let Some((owners, carrier)) = self.in_node(rail) {
                tree::reduce(&mut s.among(owners), carrier, part);
                part.input = part.output;
            }
            then(s, rail, part);
        }
    }

    /// Hands each part from a rank of this cell to its owner.
    fn scatter(self, s: &mut Script, whole: Span, source: Position) {
        let s = &mut s.among(self.cell);
        s.round();
        if self.cell.me() == source {
            self.others().for_each(|(rail, owner)| _ = s.send(owner, self.part(whole, rail)));
        } else {
            self.mine().for_each(|rail| _ = s.recv(source, self.part(whole, rail)));
        }
    }

    /// Passes a part from its carrier to the other cells.
    fn to_cells(self, s: &mut Script, rail: u32, part: Span) {
        if let Some((owners, carrier)) = self.in_node(rail) {
            tree::bcast(&mut s.among(owners), carrier, part);
        }
    }

    /// Shows every part to the whole cell, except to a rank that is its `source`.
    fn share(self, s: &mut Script, whole: Span, source: Option<Position>) {
        let s = &mut s.among(self.cell);
        s.round();
        for rail in self.mine() {
            for peer in self.cell.peers_ahead().filter(|&peer| Some(peer) != source) {
                s.send(peer, self.part(whole, rail));
            }
        }
        for (rail, owner) in self.others().filter(|_| Some(self.cell.me()) != source) {
            s.recv(owner, self.part(whole, rail));
        }
    }
}

fn reduce_node_cost(cluster: Cluster) -> Cost {
    let parts = cluster.in_cell(direct::exchange_cost);
    (parts + cluster.among_cells(tree::reduce_cost)).split(cluster.rails)
}

fn share_cost(cluster: Cluster) -> Cost {
    let parts = cluster.in_cell(direct::allreduce_cost);
    (parts + cluster.among_cells(tree::bcast_cost)).split(cluster.rails)
}

fn price(cluster: Cluster, nodes: Cost, network: Traffic) -> Price {
    Price { nodes, network: Traffic { senders: Fixed::from(cluster.rails), ..network } }
}

/// 2(H - 1)ν, and 2(1 - 1/H)n on each link.
pub(crate) fn allreduce_price(cluster: Cluster) -> Price {
    let steps = 2 * cluster.other_hosts();
    let network = Traffic::even(steps, 2 * steps, steps / cluster.hosts);
    price(cluster, reduce_node_cost(cluster) + share_cost(cluster), network)
}

/// About 2 log_k H steps ν and under 2n on each link, for a grid of so many hosts.
fn on_grid(hosts: u32, radix: u32) -> Traffic {
    let (dimensions, peers) = grid::measure(hosts, radix);
    Traffic::even(2 * dimensions, Fixed::from(4 * peers), 2 - 2 / Fixed::from(hosts))
}

/// 2ν and 2n more unless all hosts fit on the grid.
pub(crate) fn halving_price(cluster: Cluster) -> Price {
    let hosts = halving::on_grid(cluster.among_hosts());
    let Traffic { steps, messages, path, .. } = on_grid(hosts, cluster.radix);
    let extras = if hosts == cluster.hosts { 0 } else { 2 };
    let network = Traffic::even(steps + extras, messages + 2 * extras, path + extras);
    price(cluster, reduce_node_cost(cluster) + share_cost(cluster), network)
}

pub(crate) fn allreduce(s: &mut Script, vector: Vector, flat: fn(&mut Script, Vector)) {
    let rails = Rails::new(s.group(), vector.element);
    let sum = |rail| rails.part(vector.output, rail);
    rails.reduce_node(s, vector.input, sum, |s, rail, part| {
        if let Some(carriers) = rails.across(rail) {
            flat(&mut s.among(carriers), part);
        }
        rails.to_cells(s, rail, part.output);
    });
    rails.share(s, vector.output, None);
}

/// (H - 1)ν for the first segment, which the others follow: no link carries more than n.
fn chain(cluster: Cluster) -> Traffic {
    let hops = cluster.other_hosts();
    Traffic { busiest: Fixed::ONE, ..Traffic::even(hops, hops.min(Fixed::TWO), hops) }
}

pub(crate) fn bcast_price(cluster: Cluster) -> Price {
    price(cluster, leaders::bcast_node_cost(cluster) + share_cost(cluster), chain(cluster))
}

/// ⌈log H⌉(ν + n), for so many hosts that a chain would never fill.
pub(crate) fn tree_bcast_price(cluster: Cluster) -> Price {
    price(cluster, bcast_price(cluster).nodes, Traffic::down_tree(cluster))
}

/// 3⌈log H⌉ν and 2.5n for the first segment, whose rounds fall out of step. Each later one takes 1.5n.
fn two_trees(cluster: Cluster) -> Traffic {
    let [pieces, rounds] =
        [two_trees::pieces, two_trees::rounds].map(|it| Fixed::from(it(cluster.hosts)));
    Traffic { busiest: rounds / pieces, ..Traffic::even(rounds, 6 * pieces, 1 + rounds / pieces) }
}

pub(crate) fn two_trees_bcast_price(cluster: Cluster) -> Price {
    price(cluster, bcast_price(cluster).nodes, two_trees(cluster))
}

/// The root only sends or only receives, so on a line of more than two the others fall out of turn,
/// and their messages meet on one link.
fn rooted_grid(cluster: Cluster) -> Traffic {
    let Traffic { steps, messages, path, .. } = on_grid(cluster.hosts, cluster.radix);
    Traffic::even(steps, messages, path + Fixed::from(cluster.radix - 2) / cluster.radix / 2)
}

pub(crate) fn split_bcast_price(cluster: Cluster) -> Price {
    price(cluster, bcast_price(cluster).nodes, rooted_grid(cluster))
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span, flat: Bcast) {
    let (nodes, rails) = (Nodes::new(s.group()), Rails::new(s.group(), 1));
    let (with_root, node) = (nodes.leader(root) == root, nodes.own());
    // In a node of one cell the carriers get their parts first, so that the network starts early.
    let is_scattered = with_root && rails.cell.len() == node.len && nodes.count() > 1;
    let source = is_scattered.then(|| Position(root.0 - node.first.0));
    let is_shared = is_scattered || !with_root;
    match source {
        Some(source) => rails.scatter(s, data, source),
        None if with_root => leaders::bcast_node(s, nodes, root, data),
        None => {}
    }
    for rail in rails.mine() {
        if let Some(carriers) = rails.across(rail) {
            flat(&mut s.among(carriers), nodes.host_of(root), rails.part(data, rail));
        }
        if is_shared {
            rails.to_cells(s, rail, rails.part(data, rail));
        }
    }
    if is_shared {
        rails.share(s, data, source);
    }
}

pub(crate) fn reduce_price(cluster: Cluster) -> Price {
    let to_root = cluster.in_cell(direct::gather_cost).split(cluster.rails);
    let to_root = if cluster.cell < cluster.node { to_root.between_caches() } else { to_root };
    price(cluster, reduce_node_cost(cluster) + to_root, chain(cluster))
}

pub(crate) fn tree_reduce_price(cluster: Cluster) -> Price {
    price(cluster, reduce_price(cluster).nodes, Traffic::up_tree(cluster))
}

pub(crate) fn two_trees_reduce_price(cluster: Cluster) -> Price {
    price(cluster, reduce_price(cluster).nodes, two_trees(cluster))
}

pub(crate) fn split_reduce_price(cluster: Cluster) -> Price {
    price(cluster, reduce_price(cluster).nodes, rooted_grid(cluster))
}

pub(crate) fn reduce(s: &mut Script, root: Position, vector: Vector, flat: Reduce) {
    let (nodes, rails) = (Nodes::new(s.group()), Rails::new(s.group(), vector.element));
    let (me, longest) = (s.group().me(), rails.part(vector.input, 0).len);
    let partials = s.scratch(if me == root { 0 } else { rails.mine().count() * longest });
    let sum = |rail: u32| match me == root {
        true => rails.part(vector.output, rail),
        false => {
            let slot = (rail / rails.cell.len()) as usize;
            partials.part(slot * longest, rails.part(vector.input, rail).len)
        }
    };
    rails.reduce_node(s, vector.input, sum, |s, rail, part| {
        if let Some(carriers) = rails.across(rail) {
            flat(&mut s.among(carriers), nodes.host_of(root), part);
        }
    });
    if nodes.leader(root) != root {
        return;
    }
    s.round();
    for rail in 0..rails.count {
        let carrier = rails.pick(rail).among(s.group().map(), nodes.own());
        if me == carrier && me != root {
            s.send(root, sum(rail));
        } else if me == root && me != carrier {
            s.recv(carrier, sum(rail));
        }
    }
}
