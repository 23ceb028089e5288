//! What can be timed, and how much data each operation moves.

use ucc::ffi::*;

use crate::counts::Counts;

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    Collective(Collective),
    Local(Local),
}

#[derive(Clone, Copy, PartialEq)]
pub struct Collective {
    pub code: ucc_coll_type_t,
    pub pattern: Pattern,
    /// The v form, which describes blocks by arrays.
    pub vector: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Allgather,
    Allreduce,
    Alltoall,
    Barrier,
    Bcast,
    Gather,
    Reduce,
    ReduceScatter,
    Scatter,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Local {
    Copy,
    /// Of vectors in separate buffers.
    Reduce,
    /// Of vectors that follow each other in one buffer.
    ReduceStrided,
}

use Pattern::*;

const fn plain(code: ucc_coll_type_t, pattern: Pattern) -> Operation {
    Operation::Collective(Collective { code, pattern, vector: false })
}

const fn vector(code: ucc_coll_type_t, pattern: Pattern) -> Operation {
    Operation::Collective(Collective { code, pattern, vector: true })
}

pub const ALLREDUCE: Operation = plain(UCC_COLL_TYPE_ALLREDUCE, Allreduce);
pub const ALLTOALLV: Operation = vector(UCC_COLL_TYPE_ALLTOALLV, Alltoall);

pub const OPERATIONS: [(&str, Operation); 17] = [
    ("allgather", plain(UCC_COLL_TYPE_ALLGATHER, Allgather)),
    ("allgatherv", vector(UCC_COLL_TYPE_ALLGATHERV, Allgather)),
    ("allreduce", ALLREDUCE),
    ("alltoall", plain(UCC_COLL_TYPE_ALLTOALL, Alltoall)),
    ("alltoallv", ALLTOALLV),
    ("barrier", plain(UCC_COLL_TYPE_BARRIER, Barrier)),
    ("bcast", plain(UCC_COLL_TYPE_BCAST, Bcast)),
    ("gather", plain(UCC_COLL_TYPE_GATHER, Gather)),
    ("gatherv", vector(UCC_COLL_TYPE_GATHERV, Gather)),
    ("reduce", plain(UCC_COLL_TYPE_REDUCE, Reduce)),
    ("reduce_scatter", plain(UCC_COLL_TYPE_REDUCE_SCATTER, ReduceScatter)),
    ("reduce_scatterv", vector(UCC_COLL_TYPE_REDUCE_SCATTERV, ReduceScatter)),
    ("scatter", plain(UCC_COLL_TYPE_SCATTER, Scatter)),
    ("scatterv", vector(UCC_COLL_TYPE_SCATTERV, Scatter)),
    ("memcpy", Operation::Local(Local::Copy)),
    ("reducedt", Operation::Local(Local::Reduce)),
    ("reducedt_strided", Operation::Local(Local::ReduceStrided)),
];

impl Operation {
    pub fn pattern(self) -> Option<Pattern> {
        match self {
            Self::Collective(collective) => Some(collective.pattern),
            Self::Local(_) => None,
        }
    }

    pub fn reduces(self) -> bool {
        match self {
            Self::Collective(kind) => matches!(kind.pattern, Allreduce | Reduce | ReduceScatter),
            Self::Local(kind) => kind != Local::Copy,
        }
    }

    pub fn has_in_place(self) -> bool {
        !matches!(self.pattern(), None | Some(Barrier | Bcast))
    }

    /// The elements in a source buffer, which the report shows.
    pub fn source(self, counts: &Counts, ranks: usize) -> usize {
        match self.pattern() {
            Some(Alltoall | ReduceScatter | Scatter) => {
                (0..ranks).map(|to| counts.between(0, to)).sum()
            }
            _ => counts.between(0, 0),
        }
    }

    /// The elements in the longest buffer of any rank.
    pub fn widest(self, counts: &Counts, ranks: usize) -> usize {
        match self.pattern() {
            Some(Barrier) => 0,
            None | Some(Allreduce | Bcast | Reduce) => counts.between(0, 0),
            Some(_) => counts.busiest(ranks, true),
        }
    }

    /// The elements that must cross the busiest link; for a local operation on `vectors` sources,
    /// those read and written.
    pub fn on_the_bus(self, counts: &Counts, ranks: usize, vectors: usize) -> f64 {
        let count = counts.between(0, 0) as f64;
        match self {
            Self::Local(Local::Copy) => count * 2.0 * vectors as f64,
            Self::Local(_) => count * (vectors + 1) as f64,
            Self::Collective(kind) => match kind.pattern {
                Allreduce => count * 2.0 * (ranks - 1) as f64 / ranks as f64,
                Barrier | Bcast | Reduce => count,
                _ => counts.busiest(ranks, false) as f64,
            },
        }
    }
}
