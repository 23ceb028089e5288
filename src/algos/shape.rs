//! One rank's view of a collective call, in bytes and without addresses.

use crate::hash::mix;
use crate::reduce::named_enum;
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;

named_enum! {
    /// The collectives, in the order of their bits in `ucc_coll_type_t`, and then MPI's scans.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    #[allow(missing_docs)]
    pub enum Kind {
        Allgather = 0 => "allgather",
        Allgatherv = 1 => "allgatherv",
        Allreduce = 2 => "allreduce",
        Alltoall = 3 => "alltoall",
        Alltoallv = 4 => "alltoallv",
        #[default]
        Barrier = 5 => "barrier",
        Bcast = 6 => "bcast",
        Fanin = 7 => "fanin",
        Fanout = 8 => "fanout",
        Gather = 9 => "gather",
        Gatherv = 10 => "gatherv",
        Reduce = 11 => "reduce",
        ReduceScatter = 12 => "reduce_scatter",
        ReduceScatterv = 13 => "reduce_scatterv",
        Scatter = 14 => "scatter",
        Scatterv = 15 => "scatterv",
        /// Rank r gets the reduction of the vectors of ranks 0 to r.
        Scan = 16 => "scan",
        /// Rank r gets that of ranks 0 to r - 1. Rank 0's destination is not written.
        Exscan = 17 => "exscan",
    }
}

impl Kind {
    /// Those that the C API has.
    pub(crate) const OF_UCC: &[Self] = Self::ALL.split_at(Self::Scan as usize).0;

    pub(crate) fn bit(self) -> u32 {
        1 << self as u32
    }

    /// Whether it takes an operation.
    #[inline]
    pub fn reduces(self) -> bool {
        use Kind::*;
        self.is_among([Allreduce, Reduce, ReduceScatter, ReduceScatterv, Scan, Exscan])
    }

    pub(crate) fn is_scan(self) -> bool {
        self.is_among([Self::Scan, Self::Exscan])
    }

    /// Whether its data is one vector, and not a block for each rank.
    pub fn has_vector(self) -> bool {
        use Kind::*;
        self.is_among([Allreduce, Bcast, Reduce, Scan, Exscan])
    }

    /// Whether it takes a root.
    #[inline]
    pub fn has_root(self) -> bool {
        use Kind::*;
        self.is_among([Bcast, Fanin, Fanout, Gather, Gatherv, Reduce, Scatter, Scatterv])
    }

    /// Whether only the two ends of each transfer know its length.
    pub fn is_pairwise(self) -> bool {
        self.is_among([Self::Alltoallv, Self::Gatherv, Self::Scatterv])
    }

    /// Calls `work` with this kind as a constant, so that each kind gets code of its own.
    #[inline(always)]
    pub(crate) fn specialize<T>(self, work: impl Fn(Self) -> T) -> T {
        macro_rules! by_number {
            ($($number:literal)*) => {
                match self as usize {
                    $($number => work(const { Self::ALL[$number] }),)*
                    _ => unreachable!("there are 18"),
                }
            };
        }
        by_number!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17)
    }

    /// One test of a bit, where a match would branch.
    #[inline(always)]
    fn is_among<const N: usize>(self, kinds: [Self; N]) -> bool {
        kinds.iter().fold(0, |bits, kind| bits | kind.bit()) & self.bit() != 0
    }
}

/// One rank's part of a buffer. The offset wraps: with a null base it is an absolute address.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Block {
    /// In bytes, from the buffer's base.
    pub offset: usize,
    /// In bytes.
    pub len: usize,
}

/// Everything about a call that its schedule depends on.
///
/// | Kind | `bytes` | `src_blocks` | `dst_blocks` |
/// |---|---|---|---|
/// | barrier, fanin, fanout | 0 | | |
/// | bcast, reduce, allreduce, scan, exscan | the vector | | |
/// | allgather, alltoall, gather, scatter, reduce_scatter | one block | | |
/// | allgatherv | all blocks | | per rank |
/// | reduce_scatterv | all blocks | per rank, packed | |
/// | gatherv | this rank's block | | per rank, at the root |
/// | scatterv | this rank's block | per rank, at the root | |
/// | alltoallv | 0 | per rank | per rank |
///
/// The source is never written. A broadcast's root has only a source, and the others only a
/// destination. In place, there is no source, and the input lies in the destination where
/// `src_blocks` or the ranks' order puts it; a reduce-scatter leaves its result in its own block.
/// The exception is the root of a scatter, which in place has no destination.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shape {
    pub kind: Kind,
    /// Zero unless the kind has a root.
    pub root: Rank,
    /// Local to this rank, so it may change copies but never messages.
    pub in_place: bool,
    /// Whether the result of a reduction needs an [`Action::Finish`](super::Action::Finish).
    pub finish: bool,
    /// Whether a message is received into scratch before it is reduced: a client's own reduction
    /// is given whole, aligned messages. Like `in_place`, it changes no message.
    pub reduces_apart: bool,
    /// Bytes that a reduction cannot split; 1 for the other kinds.
    pub element: usize,
    pub bytes: usize,
    pub src_blocks: Vec<Block>,
    pub dst_blocks: Vec<Block>,
}

impl Shape {
    /// The parts of the source and of the destination that the call uses on rank `me` of `ranks`.
    pub fn runs(&self, me: Rank, ranks: u32) -> [Vec<Block>; 2] {
        use Kind::*;
        let (is_root, run) = (me == self.root, |len| vec![Block { offset: 0, len }]);
        let in_place = self.in_place && (is_root || !self.kind.has_root());
        let all = |listed: &[Block]| match listed {
            [] => run(self.bytes * ranks as usize),
            listed => listed.to_vec(),
        };
        let own = |listed: &[Block]| run(listed.get(me.index()).map_or(self.bytes, |it| it.len));
        let (one, none) = (run(self.bytes), Vec::new());
        let [src, dst] = match self.kind {
            Barrier | Fanin | Fanout => [Vec::new(), none],
            Bcast if is_root => return [one, none],
            Reduce | Gather | Gatherv if !is_root => [one, none],
            Bcast | Scatter | Scatterv if !is_root => [none, one],
            Scatter | Scatterv => {
                return [all(&self.src_blocks), if in_place { none } else { one }];
            }
            Exscan if me == Rank(0) && !in_place => [one, none],
            Bcast | Allreduce | Reduce | Scan | Exscan => [one.clone(), one],
            Allgather | Allgatherv | Gather | Gatherv => {
                [own(&self.dst_blocks), all(&self.dst_blocks)]
            }
            Alltoall | Alltoallv => [all(&self.src_blocks), all(&self.dst_blocks)],
            ReduceScatter | ReduceScatterv if in_place => [none, all(&self.src_blocks)],
            ReduceScatter | ReduceScatterv => [all(&self.src_blocks), own(&self.src_blocks)],
        };
        [if in_place { Vec::new() } else { src }, dst]
    }

    /// The blocks whose lengths all ranks must give alike.
    pub fn common_blocks(&self) -> &[Block] {
        match self.kind {
            Kind::Allgatherv => &self.dst_blocks,
            Kind::ReduceScatterv => &self.src_blocks,
            _ => &[],
        }
    }

    /// A hash of their lengths.
    pub fn common_digest(&self) -> u64 {
        self.common_blocks().iter().fold(0, |digest, block| mix(digest, block.len as u64))
    }

    /// The bytes of the source or of the destination on rank `me` of `ranks`, whichever are more.
    pub fn longer_side(&self, me: Rank, ranks: u32) -> usize {
        let sum = |blocks: &[Block]| blocks.iter().map(|block| block.len).sum::<usize>();
        let blocks = match self.kind {
            Kind::Allgather | Kind::Alltoall | Kind::ReduceScatter => ranks,
            Kind::Gather | Kind::Scatter if me == self.root => ranks,
            _ => 1,
        };
        (self.bytes * blocks as usize).max(sum(&self.src_blocks)).max(sum(&self.dst_blocks))
    }
}
