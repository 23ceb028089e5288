//! Cuts a call into segments, and shows an algorithm one of them.
//!
//! A segment is a slice of the vector, or the same slice of every block. Its length depends only on
//! what all ranks know alike.

use super::blocks::{Blocks, Slice, Vector};
use super::flat::prefix::Prefix;
use super::flat::two_trees;
use super::group::Group;
use super::hier::cluster;
use super::network::Cluster;
use super::registry::Form;
use super::script::Script;
use super::{
    Action, Algorithm, Block, Buffer, Kind, Machine, PIPELINE_DEPTH, Schedule, Shape, Span,
};
use crate::topo::{Rank, RankMap};

/// Blocks shrink no further than this for the team's sake.
const MIN_BLOCK_BYTES: usize = 1 << 10;

/// What an algorithm does with a segment, which decides how long that is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cut {
    /// It moves the vector, or each block, in one piece.
    Whole,
    /// It splits the vector among the ranks.
    Ranks,
    /// It splits the vector among the rails.
    Rails,
    /// It splits the vector among the rails, and each rail's part among the hosts.
    RailsAndHosts,
    /// It splits the vector among the rails, and each rail's part along the sides of a grid of hosts.
    Grid,
    /// It splits the vector among the rails, and each rail's part into the pieces of [`two_trees`].
    Pieces,
    /// It holds only a node's blocks at once, so they need not shrink as the team grows.
    NodeBlocks,
    /// It keeps several copies of all blocks, and sends many as one message.
    Bundles,
}

impl Cut {
    /// Whether it is of no use on one host.
    pub fn needs_network(self) -> bool {
        matches!(self, Self::Grid | Self::Pieces)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Segments {
    /// Whole elements, and at least one.
    len: usize,
    pub count: u32,
    /// Whether one segment holds all blocks whole, side by side in the order of positions.
    pub packed: bool,
    /// Whether a bundle of all blocks would be too long for a message.
    pub overflows: bool,
}

/// Within a node it should stay in the cache, and so should one that is reduced. Otherwise it is long,
/// but leaves each stage that passes it on 8 segments to overlap with the next.
fn longest_message(machine: &Machine, map: &RankMap, shape: &Shape) -> usize {
    let Cluster { hosts, node, rails, .. } = cluster(map);
    let [shortest, longest] = machine.network_segments;
    let stages = if hosts > 1 { hosts - 1 + u32::from(node > 1) } else { node - 1 };
    let is_on_node = hosts == 1 && !machine.is_all_network;
    let passed_on = match shape.kind {
        Kind::Bcast | Kind::Reduce if is_on_node && node == 2 => {
            return machine.pair_segments * machine.segment;
        }
        _ if is_on_node => return machine.segment,
        kind if kind.reduces() => return shortest,
        Kind::Bcast if hosts > 1 => shape.bytes / rails as usize,
        Kind::Bcast | Kind::Allgather => shape.bytes,
        Kind::Allgatherv => shape.bytes / map.size() as usize,
        _ => return longest,
    };
    let length = passed_on.checked_div(8 * stages.saturating_sub(1) as usize);
    length.map_or(longest, |length| 1 << length.max(1).ilog2()).clamp(shortest, longest)
}

impl Segments {
    /// For an algorithm with this cut, which [`joins`](Algorithm::joins) blocks or not.
    pub fn new(machine: &Machine, map: &RankMap, shape: &Shape, cut: Cut, joins: bool) -> Self {
        let (ranks, element) = (map.size() as usize, shape.element.max(1));
        let team = if joins { machine.joined_segment } else { machine.team_segment };
        let whole = longest_message(machine, map, shape).min(team);
        let one_of = |all: usize, most: usize| most.min((team / all).max(MIN_BLOCK_BYTES));
        let on_rails = |parts| one_of(parts, whole) * parts;
        let bytes = match cut {
            Cut::Whole if shape.kind.has_vector() => whole,
            Cut::Whole => one_of(ranks, whole),
            Cut::Ranks => one_of(ranks, whole) * ranks,
            Cut::Rails => on_rails(cluster(map).rails as usize),
            Cut::RailsAndHosts => {
                let Cluster { rails, hosts, .. } = cluster(map);
                on_rails(rails as usize * hosts as usize)
            }
            // Where nodes have work of their own, more segments let it overlap with the network's.
            Cut::Grid if machine.overlaps_segments && cluster(map).node > 1 => on_rails(4),
            Cut::Grid => on_rails(16),
            // A link carries two pieces of each segment at once, so they can be shorter.
            Cut::Pieces => {
                let Cluster { rails, hosts, .. } = cluster(map);
                let pieces = rails as usize * 2 * two_trees::pieces(hosts) as usize;
                team.min(whole / (2 * PIPELINE_DEPTH) * pieces)
            }
            Cut::NodeBlocks => one_of(2 * cluster(map).node as usize, whole),
            Cut::Bundles => whole.min(team / 4 / ranks),
        };
        let listed = shape.src_blocks.iter().chain(&shape.dst_blocks).map(|block| block.len).max();
        let longest = listed.unwrap_or(shape.bytes);
        // The segments of a huge call grow. Where only the ends of a transfer know its length,
        // `Slice` grows those of that transfer alone, which then end by the last segment there is.
        let least = if shape.kind.is_pairwise() { 0 } else { Slice::least_for(longest) };
        let len = (bytes / element).max(least.div_ceil(element)).max(1) * element;
        let count = match shape.kind {
            Kind::Barrier | Kind::Fanin | Kind::Fanout => 1,
            _ => u32::try_from(longest.div_ceil(len)).unwrap_or(u32::MAX),
        };
        // Against `bytes`, not `len`: outsize elements must not be joined into one message.
        let packed = shape.bytes <= bytes && map.is_in_rank_order();
        let bundle = (len.min(longest) as u64).saturating_mul(ranks as u64);
        Self { len, count, packed, overflows: cut == Cut::Bundles && bundle > u32::MAX.into() }
    }

    /// Replaces `out` with this rank's schedule for segment `index`.
    pub fn write(
        self,
        algorithm: &Algorithm,
        shape: &Shape,
        group: Group,
        index: u32,
        out: &mut Schedule,
    ) {
        out.clear();
        (out.reduces_apart, out.element) = (shape.reduces_apart, shape.element.max(1));
        if index < self.count {
            let slice = Slice { segment: index, len: self.len };
            let view = View { shape, group, slice, packed: self.packed };
            let (input, output) = view.own();
            let mut script = Script::new(out, group);
            if group.len() == 1 {
                script.copy(input, output);
            } else {
                view.run(algorithm.form, &mut script, input, output);
            }
            if shape.finish && output.len > 0 {
                out.round().push(Action::Finish { data: output });
            }
        }
        out.seal();
    }
}

/// One segment of one rank's buffers.
struct View<'a> {
    shape: &'a Shape,
    group: Group<'a>,
    slice: Slice,
    packed: bool,
}

impl<'a> View<'a> {
    fn run(&self, form: Form, s: &mut Script, input: Span, output: Span) {
        let root = self.group.map().position(self.shape.root);
        let vector = Vector { input, output, element: self.shape.element.max(1) };
        match form {
            Form::Allgather(write) => write(s, input, &self.outputs()),
            Form::Allreduce(write) => write(s, vector),
            Form::Alltoall(write) => write(s, &self.inputs(), &self.outputs()),
            Form::Barrier(write) => write(s),
            Form::Bcast(write) => write(s, root, output),
            Form::Fanin(write) | Form::Fanout(write) => write(s, root),
            Form::Gather(write) => write(s, root, input, &self.outputs()),
            Form::Reduce(write) => write(s, root, vector),
            Form::ReduceScatter(write) => write(s, &self.inputs(), output),
            Form::Scan(write) => {
                let is_exclusive = self.shape.kind == Kind::Exscan;
                let prefix = if is_exclusive { Prefix::Exclusive } else { Prefix::Inclusive };
                let by_rank = Group::team_by_rank(self.group.map(), self.me());
                write(&mut s.among(by_rank), vector, prefix);
            }
            Form::Scatter(write) => write(s, root, &self.inputs(), output),
        }
    }

    fn me(&self) -> Rank {
        self.group.rank(self.group.me())
    }

    /// Only the root of a rooted collective can be in place.
    fn in_place(&self) -> bool {
        self.shape.in_place && (!self.shape.kind.has_root() || self.me() == self.shape.root)
    }

    /// This rank's own input and output: the vector, or its block. Empty where it has none.
    fn own(&self) -> (Span, Span) {
        use Buffer::{Dst, Src};
        use Kind::*;
        let (shape, me, in_place) = (self.shape, self.me(), self.in_place());
        let is_root = me == shape.root;
        let start = |buffer, len| self.slice.of(buffer, Block { offset: 0, len });
        let (src, dst) = (start(Src, shape.bytes), start(Dst, shape.bytes));
        let or_in_place = |apart, shared| if in_place { shared } else { apart };
        match shape.kind {
            Barrier | Fanin | Fanout => (Span::EMPTY, Span::EMPTY),
            Bcast if is_root => (src, src),
            Bcast => (Span::EMPTY, dst),
            Reduce | Gather | Gatherv if !is_root => (src, Span::EMPTY),
            Scatter | Scatterv if !is_root => (Span::EMPTY, dst),
            Exscan if me == Rank(0) => (or_in_place(src, dst), Span::EMPTY),
            Allreduce | Reduce | Scan | Exscan => (or_in_place(src, dst), dst),
            Alltoall | Alltoallv => (self.inputs().mine(), self.outputs().mine()),
            Allgatherv => {
                let output = self.outputs().mine();
                (or_in_place(start(Src, shape.dst_blocks[me.index()].len), output), output)
            }
            Allgather | Gather | Gatherv => {
                let output = self.outputs().mine();
                (or_in_place(src, output), output)
            }
            ReduceScatterv => {
                let input = self.inputs().mine();
                (input, or_in_place(start(Dst, shape.src_blocks[me.index()].len), input))
            }
            ReduceScatter | Scatter | Scatterv => {
                let input = self.inputs().mine();
                (input, or_in_place(dst, input))
            }
        }
    }

    fn inputs(&self) -> Blocks<'a> {
        match self.shape.kind {
            Kind::Alltoall | Kind::Alltoallv if self.in_place() => self.outputs(),
            Kind::ReduceScatter | Kind::ReduceScatterv if self.in_place() => {
                self.blocks(Buffer::Dst, &self.shape.src_blocks)
            }
            _ => self.blocks(Buffer::Src, &self.shape.src_blocks),
        }
    }

    fn outputs(&self) -> Blocks<'a> {
        self.blocks(Buffer::Dst, &self.shape.dst_blocks)
    }

    fn blocks(&self, buffer: Buffer, listed: &'a [Block]) -> Blocks<'a> {
        let len = self.shape.bytes;
        if !listed.is_empty() {
            Blocks::listed(self.group, buffer, listed, self.slice)
        } else if self.packed {
            let whole = Span { buffer, offset: 0, len: len * self.group.len() as usize };
            Blocks::split(self.group, whole, len)
        } else {
            Blocks::strided(self.group, self.slice.of(buffer, Block { offset: 0, len }), len)
        }
    }
}
