//! Every algorithm, one line each.

use super::blocks::{Blocks, Vector};
use super::cost::{Cost, TeamSize};
use super::flat::prefix::{self, Prefix};
use super::flat::{bruck, direct, direct_split, dissemination, doubling, grid, halving};
use super::flat::{multiplying, pairwise, ring, tree, two_trees};
use super::group::Position;
use super::hier::{alltoall, bundles, gather, host_ring, leaders, rails, scan, straight};
use super::network::{Cluster, Price};
use super::script::Script;
use super::segment::Cut;
use super::{Kind, Span};

#[derive(Debug)]
pub(crate) struct Algorithm {
    pub name: &'static str,
    pub about: &'static str,
    /// What libucc calls its equivalent.
    aliases: &'static [&'static str],
    /// Whether it also serves blocks of unequal lengths, the "v" form of its collective.
    uneven: bool,
    /// Whether it is for short messages only: it may move needless bytes, or all through one rank.
    pub(super) short: bool,
    /// Whether a round may send a peer on the same node more than a block, or its share of a vector.
    pub(super) joins: bool,
    /// Whether it takes the cells of a team on one host for hosts.
    pub(super) by_cells: bool,
    pub(super) cut: Cut,
    /// `None` if its price chooses one for each call.
    pub(super) radix: Option<u32>,
    pub(super) form: Form,
    /// Without a cost it runs on one host only by a rule, and without a price on several.
    pub(super) cost: Option<fn(TeamSize) -> Cost>,
    pub(super) price: Option<fn(Cluster) -> Price>,
}

/// The function that writes a segment. Its arguments are the root, the input and the output.
#[derive(Clone, Copy, Debug)]
pub(super) enum Form {
    Allgather(fn(&mut Script, Span, &Blocks)),
    Allreduce(fn(&mut Script, Vector)),
    Alltoall(fn(&mut Script, &Blocks, &Blocks)),
    Barrier(fn(&mut Script)),
    Bcast(fn(&mut Script, Position, Span)),
    Fanin(fn(&mut Script, Position)),
    Fanout(fn(&mut Script, Position)),
    Gather(fn(&mut Script, Position, Span, &Blocks)),
    Reduce(fn(&mut Script, Position, Vector)),
    ReduceScatter(fn(&mut Script, &Blocks, Span)),
    /// Its positions are ranks.
    Scan(fn(&mut Script, Vector, Prefix)),
    Scatter(fn(&mut Script, Position, &Blocks, Span)),
}

/// The radix of the k-nomial trees on one host: about as many messages as cost one wait.
const K: u32 = 8;

type Family = (&'static str, &'static str);
const BINOMIAL: Family = ("binomial", "binomial tree");
const CHAIN: Family = ("chain", "segments follow each other from rank to rank");
const DIRECT: Family = ("direct", "one round, straight to every rank that needs the data");
const DISSEMINATION: Family = ("dissemination", "signals at distances 1, 2, 4 and so on");
const DOUBLING: Family = ("doubling", "recursive doubling");
const HALVING: Family = ("halving", "recursive halving, then doubling if all need the result");
const KNOMIAL: Family = ("knomial", "k-nomial tree of radix 8");
const PAIRWISE: Family = ("pairwise", "one exchange between pairs in each round");
const RING: Family = ("ring", "each rank passes blocks to the next");
const SPLIT: Family = ("direct_split", "two direct rounds over a vector split among the ranks");
const TREE: Family = ("tree", "k-nomial reduce, then k-nomial broadcast");

const AGGREGATED: Family = ("aggregated", "each rank gets one bundle from each other host");
const BRUCK: Family = ("bruck", "blocks travel in bundles, a digit of their distance at a time");
const BUNDLES: Family = ("leaders", "host leaders swap bundles, with the nearest first");
const HOST_RING: Family = ("host_ring", "a ring of hosts, whose ranks carry the blocks in turn");
const LEADERS: Family = ("leaders", "within nodes, and in logarithmic steps among their leaders");
const LEADERS_DIRECT: Family =
    ("leaders_direct", "within nodes, and one round among their leaders");
const PAT: Family = ("pat", "host leaders swap bundles, the longest with the nearest");
const RAILS: Family = ("rails", "a node's ranks each take a part along a chain or ring of hosts");
const RAILS_HALVING: Family = ("rails_halving", "rails, with recursive halving among the hosts");
const RAILS_SPLIT: Family = ("rails_split", "rails, with each part split among a grid of hosts");
const RAILS_TREE: Family = ("rails_tree", "rails, with a binomial tree of hosts");
const TWO_TREES: Family = ("rails_two_trees", "rails, with two pipelined binary trees of hosts");

/// An algorithm has libucc's number where libucc has its like. Of equal costs, the last wins.
#[rustfmt::skip]
static REGISTRY: &[Algorithm] = {
    use Form::*;
    &[
        entry(DOUBLING, Allgather(doubling::allgather), doubling::allgather_cost).joins().alias(&["knomial"]),
        entry(RING, Allgather(ring::allgather), ring::allgather_cost).uneven(),
        entry(DIRECT, Allgather(direct::allgather), direct::allgather_cost).uneven().alias(&["linear", "batched"]),
        across(HOST_RING, Allgather(host_ring::allgather), host_ring::allgather_price).uneven().cut(Cut::NodeBlocks),
        across(BUNDLES, Allgather(bundles::bruck_allgather), bundles::bruck_allgather_price).uneven().bundles(),
        across(PAT, Allgather(bundles::pat_allgather), bundles::pat_allgather_price).uneven().bundles(),

        entry(DOUBLING, Allreduce(doubling::allreduce), doubling::allreduce_cost).alias(&["knomial"]),
        entry(HALVING, Allreduce(halving::allreduce), halving::allreduce_cost).joins().cut(Cut::Ranks).alias(&["sra_knomial"]),
        entry(SPLIT, Allreduce(direct_split::allreduce), direct_split::allreduce_cost).cut(Cut::Ranks),
        entry(TREE, Allreduce(tree::allreduce), tree::allreduce_cost).radix(K),
        entry(RING, Allreduce(ring::allreduce), ring::allreduce_cost).cut(Cut::Ranks),
        entry(DIRECT, Allreduce(direct::allreduce), direct::allreduce_cost),
        across(RAILS_HALVING, Allreduce(|s, v| rails::allreduce(s, v, halving::allreduce)), rails::halving_price).cut(Cut::Grid).any_radix(),
        across(RAILS, Allreduce(|s, v| rails::allreduce(s, v, ring::allreduce)), rails::allreduce_price).cut(Cut::RailsAndHosts),
        across(LEADERS_DIRECT, Allreduce(|s, v| leaders::allreduce(s, v, direct::allreduce)), leaders::direct_price).by_cells().short(),
        across(LEADERS, Allreduce(|s, v| leaders::allreduce(s, v, multiplying::allreduce)), leaders::multiplying_price).by_cells().short().any_radix(),

        entry(PAIRWISE, Alltoall(pairwise::alltoall), pairwise::cost).uneven(),
        entry(DIRECT, Alltoall(direct::alltoall), direct::exchange_cost).uneven().price(straight::alltoall_price),
        across(AGGREGATED, Alltoall(alltoall::alltoall), alltoall::price).bundles().radix(2),
        across(BRUCK, Alltoall(bruck::alltoall), straight::bruck_price).bundles(),

        entry(KNOMIAL, Barrier(tree::barrier), tree::allreduce_cost).radix(K),
        entry(BINOMIAL, Barrier(tree::barrier), tree::allreduce_cost),
        entry(DISSEMINATION, Barrier(dissemination::barrier), dissemination::cost),
        entry(DIRECT, Barrier(direct::barrier), direct::barrier_cost),
        across(LEADERS_DIRECT, Barrier(|s| leaders::barrier(s, direct::barrier)), leaders::direct_price).by_cells(),
        across(LEADERS, Barrier(|s| leaders::barrier(s, multiplying::barrier)), leaders::multiplying_price).by_cells().any_radix(),

        entry(KNOMIAL, Bcast(tree::bcast), tree::bcast_cost).radix(K),
        entry(SPLIT, Bcast(direct_split::bcast), direct_split::bcast_cost).cut(Cut::Ranks).alias(&["sag_knomial"]),
        entry(BINOMIAL, Bcast(tree::bcast), tree::bcast_cost),
        entry(CHAIN, Bcast(ring::bcast), ring::bcast_cost),
        entry(DIRECT, Bcast(direct::bcast), direct::bcast_cost),
        across(RAILS_TREE, Bcast(|s, root, v| rails::bcast(s, root, v, tree::bcast)), rails::tree_bcast_price).cut(Cut::Rails).joins(),
        across(RAILS, Bcast(|s, root, v| rails::bcast(s, root, v, ring::bcast)), rails::bcast_price).cut(Cut::Rails).joins(),
        across(LEADERS, Bcast(leaders::bcast), leaders::bcast_price).short().any_radix(),
        across(RAILS_SPLIT, Bcast(|s, root, v| rails::bcast(s, root, v, grid::bcast)), rails::split_bcast_price).cut(Cut::Grid).joins().any_radix(),
        across(TWO_TREES, Bcast(|s, root, v| rails::bcast(s, root, v, two_trees::bcast)), rails::two_trees_bcast_price).cut(Cut::Pieces).joins(),

        entry(KNOMIAL, Fanin(tree::fanin), tree::reduce_cost).radix(K),
        entry(BINOMIAL, Fanin(tree::fanin), tree::reduce_cost),
        entry(DIRECT, Fanin(direct::fanin), direct::reduce_cost),
        across(LEADERS, Fanin(leaders::fanin), leaders::reduce_price).any_radix(),

        entry(KNOMIAL, Fanout(tree::fanout), tree::bcast_cost).radix(K),
        entry(BINOMIAL, Fanout(tree::fanout), tree::bcast_cost),
        entry(DIRECT, Fanout(direct::fanout), direct::bcast_cost),
        across(LEADERS, Fanout(leaders::fanout), leaders::bcast_price).any_radix(),

        entry(KNOMIAL, Gather(tree::gather), tree::gather_cost).joins().radix(K),
        entry(BINOMIAL, Gather(tree::gather), tree::gather_cost).joins(),
        entry(DIRECT, Gather(direct::gather), direct::gather_cost).uneven().price(straight::gather_price).alias(&["linear"]),
        across(LEADERS, Gather(gather::gather), gather::price).bundles(),

        entry(KNOMIAL, Reduce(tree::reduce), tree::reduce_cost).radix(K),
        entry(BINOMIAL, Reduce(tree::reduce), tree::reduce_cost),
        entry(SPLIT, Reduce(direct_split::reduce), direct_split::reduce_cost).cut(Cut::Ranks).alias(&["srg"]),
        entry(DIRECT, Reduce(direct::reduce), direct::reduce_cost),
        across(RAILS_TREE, Reduce(|s, root, v| rails::reduce(s, root, v, tree::reduce)), rails::tree_reduce_price).cut(Cut::Rails),
        across(RAILS, Reduce(|s, root, v| rails::reduce(s, root, v, ring::reduce)), rails::reduce_price).cut(Cut::Rails),
        across(LEADERS, Reduce(leaders::reduce), leaders::reduce_price).short().any_radix(),
        across(RAILS_SPLIT, Reduce(|s, root, v| rails::reduce(s, root, v, grid::reduce)), rails::split_reduce_price).cut(Cut::Grid).any_radix(),
        across(TWO_TREES, Reduce(|s, root, v| rails::reduce(s, root, v, two_trees::reduce)), rails::two_trees_reduce_price).cut(Cut::Pieces),

        entry(RING, ReduceScatter(ring::reduce_scatter), ring::cost).uneven(),
        entry(HALVING, ReduceScatter(halving::reduce_scatter), doubling::blocks_cost).joins().alias(&["knomial"]),
        entry(DIRECT, ReduceScatter(direct::reduce_scatter), direct::exchange_cost).uneven(),
        across(HOST_RING, ReduceScatter(host_ring::reduce_scatter), host_ring::reduce_scatter_price).uneven().cut(Cut::NodeBlocks),
        across(BUNDLES, ReduceScatter(bundles::bruck_reduce_scatter), bundles::bruck_reduce_scatter_price).uneven().bundles(),
        across(PAT, ReduceScatter(bundles::pat_reduce_scatter), bundles::pat_reduce_scatter_price).uneven().bundles(),

        across(LEADERS, Scan(scan::leaders), scan::leaders_price),
        entry(DOUBLING, Scan(prefix::doubling), prefix::doubling_cost).price(scan::doubling_price),
        entry(SPLIT, Scan(prefix::split), prefix::split_cost).cut(Cut::Ranks),
        entry(DIRECT, Scan(prefix::direct), prefix::direct_cost).price(straight::alltoall_price),
        entry(CHAIN, Scan(prefix::chain), prefix::chain_cost).price(scan::chain_price),

        entry(KNOMIAL, Scatter(tree::scatter), tree::gather_cost).joins().radix(K),
        entry(BINOMIAL, Scatter(tree::scatter), tree::gather_cost).joins(),
        entry(DIRECT, Scatter(direct::scatter), direct::gather_cost).uneven().price(straight::scatter_price).alias(&["linear"]),
        across(LEADERS, Scatter(gather::scatter), gather::price).bundles(),
    ]
};

/// The algorithms for `kind`, in the order of their numbers.
pub(crate) fn algorithms(kind: Kind) -> impl Iterator<Item = &'static Algorithm> {
    REGISTRY.iter().filter(move |algorithm| algorithm.serves(kind))
}

/// A flat algorithm.
const fn entry(family: Family, form: Form, cost: fn(TeamSize) -> Cost) -> Algorithm {
    Algorithm { cost: Some(cost), ..Algorithm::new(family, form) }
}

/// A hierarchical algorithm.
const fn across(family: Family, form: Form, price: fn(Cluster) -> Price) -> Algorithm {
    Algorithm::new(family, form).price(price)
}

impl Algorithm {
    pub fn suits_one_host(&self) -> bool {
        self.cost.is_some()
    }

    pub fn has_any_radix(&self) -> bool {
        self.radix.is_none()
    }

    const fn new((name, about): Family, form: Form) -> Self {
        let (uneven, short, joins, by_cells, cut) = (false, false, false, false, Cut::Whole);
        let (aliases, radix, cost, price) = (&[], Some(2), None, None);
        Self { name, about, aliases, uneven, short, joins, by_cells, cut, radix, form, cost, price }
    }

    const fn price(self, price: fn(Cluster) -> Price) -> Self {
        Self { price: Some(price), ..self }
    }

    const fn short(self) -> Self {
        Self { short: true, ..self }
    }

    const fn joins(self) -> Self {
        Self { joins: true, ..self }
    }

    const fn radix(self, radix: u32) -> Self {
        Self { radix: Some(radix), ..self }
    }

    const fn any_radix(self) -> Self {
        Self { radix: None, ..self }
    }

    /// It passes bundles of short blocks on, in steps of any radix.
    const fn bundles(self) -> Self {
        self.cut(Cut::Bundles).joins().short().any_radix().by_cells()
    }

    const fn by_cells(self) -> Self {
        Self { by_cells: true, ..self }
    }

    const fn alias(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    const fn uneven(self) -> Self {
        Self { uneven: true, ..self }
    }

    const fn cut(self, cut: Cut) -> Self {
        Self { cut, ..self }
    }

    pub fn is_called(&self, name: &str) -> bool {
        self.aliases.iter().chain([&self.name]).any(|own| own.eq_ignore_ascii_case(name))
    }

    fn serves(&self, kind: Kind) -> bool {
        let (even, uneven) = match self.form {
            Form::Allgather(_) => (Kind::Allgather, Some(Kind::Allgatherv)),
            Form::Allreduce(_) => (Kind::Allreduce, None),
            Form::Alltoall(_) => (Kind::Alltoall, Some(Kind::Alltoallv)),
            Form::Barrier(_) => (Kind::Barrier, None),
            Form::Bcast(_) => (Kind::Bcast, None),
            Form::Fanin(_) => (Kind::Fanin, None),
            Form::Fanout(_) => (Kind::Fanout, None),
            Form::Gather(_) => (Kind::Gather, Some(Kind::Gatherv)),
            Form::Reduce(_) => (Kind::Reduce, None),
            Form::ReduceScatter(_) => (Kind::ReduceScatter, Some(Kind::ReduceScatterv)),
            Form::Scan(_) => return kind.is_scan(),
            Form::Scatter(_) => (Kind::Scatter, Some(Kind::Scatterv)),
        };
        kind == even || (self.uneven && Some(kind) == uneven)
    }
}
