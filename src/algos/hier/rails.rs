//! Long vectors: each part of a segment has a rail, a rank on every host that carries it across.
//!
//! Part j belongs to rank j of each cell, counting round if the cell is small. Of a node's cells,
//! cell j, counting round likewise, holds the carrier. A rank with several parts takes them in
//! order, as all ranks do, so that rails never wait for each other in a circle.
//!
//! Each collective is given the `flat` algorithm that a rail runs among its hosts.

use super::nodes::{cell_level, cluster};
use super::{CELL, Cluster, Cost, Fixed, Group, Nodes, Position, Price, Script, Span};
use super::{Traffic, Vector, leaders};
use crate::algos::flat::{direct, tree};
use crate::algos::group::Pick;
use crate::topo::Level;

type Bcast = fn(&mut Script, Position, Span);
type Reduce = fn(&mut Script, Position, Vector);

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
        let owners = self.team.one_of_each(self.level, node, Pick::Nth(rail))?;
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
                tree::reduce::<CELL>(&mut s.among(owners), carrier, part);
                part.input = part.output;
            }
            then(s, rail, part);
        }
    }

    /// Passes a part from its carrier to the other cells.
    fn to_cells(self, s: &mut Script, rail: u32, part: Span) {
        if let Some((owners, carrier)) = self.in_node(rail) {
            tree::bcast::<CELL>(&mut s.among(owners), carrier, part);
        }
    }

    /// Shows every part to the whole cell.
    fn share(self, s: &mut Script, whole: Span) {
        let s = &mut s.among(self.cell);
        s.round();
        for rail in self.mine() {
            for peer in self.cell.peers_ahead() {
                s.send(peer, self.part(whole, rail));
            }
        }
        for (rail, owner) in self.others() {
            s.recv(owner, self.part(whole, rail));
        }
    }
}

fn reduce_node_cost(cluster: Cluster) -> Cost {
    let parts = cluster.in_cell(direct::exchange_cost);
    (parts + cluster.among_cells(tree::reduce_cost::<CELL>)).split(cluster.rails)
}

fn share_cost(cluster: Cluster) -> Cost {
    let parts = cluster.in_cell(direct::allreduce_cost);
    (parts + cluster.among_cells(tree::bcast_cost::<CELL>)).split(cluster.rails)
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

/// 2⌊log H⌋ν and under 2n on each link; 2ν and 2n more unless H is a power of two.
pub(crate) fn halving_price(cluster: Cluster) -> Price {
    let levels = cluster.hosts.ilog2();
    let extras = if cluster.hosts.is_power_of_two() { 0 } else { 2 };
    let (steps, bytes) = (Fixed::from(2 * levels) + extras, 2 - 2 / Fixed::from(1 << levels));
    let network = Traffic::even(steps, 2 * steps, bytes + extras);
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
    rails.share(s, vector.output);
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
    price(cluster, bcast_price(cluster).nodes, Traffic::tree::<2>(cluster))
}

pub(crate) fn bcast(s: &mut Script, root: Position, data: Span, flat: Bcast) {
    let (nodes, rails) = (Nodes::new(s.group()), Rails::new(s.group(), 1));
    let with_root = nodes.leader(root) == root;
    if with_root {
        leaders::bcast_node(s, root, data);
    }
    for rail in rails.mine() {
        if let Some(carriers) = rails.across(rail) {
            flat(&mut s.among(carriers), nodes.host_of(root), rails.part(data, rail));
        }
        if !with_root {
            rails.to_cells(s, rail, rails.part(data, rail));
        }
    }
    if !with_root {
        rails.share(s, data);
    }
}

pub(crate) fn reduce_price(cluster: Cluster) -> Price {
    let to_root = cluster.in_cell(direct::gather_cost).split(cluster.rails);
    price(cluster, reduce_node_cost(cluster) + to_root, chain(cluster))
}

pub(crate) fn tree_reduce_price(cluster: Cluster) -> Price {
    price(cluster, reduce_price(cluster).nodes, Traffic::tree::<2>(cluster))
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
