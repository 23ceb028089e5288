//! What each collective must do, stated without segments, groups or algorithms.

use super::ranks;
use crate::algos::{Block, Buffer, Kind, Shape, Span};
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;

/// The bytes that one rank is given, and those that it must end with.
pub(super) struct Duty {
    pub inputs: Vec<Span>,
    pub outputs: Vec<Output>,
}

pub(super) struct Output {
    pub span: Span,
    /// Whose input it is a copy of; `None` for a reduction.
    pub from: Option<Rank>,
    /// Where it lies in that input.
    pub origin: Span,
}

pub(super) fn duty(shapes: &[Shape], me: Rank) -> Duty {
    use Kind::*;
    let shape = &shapes[me.index()];
    let (root, everyone) = (shape.root, || ranks(shapes.len()));
    let whole = Span { buffer: Buffer::Dst, offset: 0, len: shape.bytes };
    let given = |from: Rank, to| input(&shapes[from.index()], from, to);
    let copy = |from, span| Output { span, from: Some(from), origin: given(from, me) };
    let sum = |span| Output { span, from: None, origin: given(me, me) };

    let inputs = match shape.kind {
        Barrier | Fanin | Fanout => vec![],
        Bcast | Scatter | Scatterv if me != root => vec![],
        Allgather | Allgatherv | Allreduce | Bcast | Gather | Gatherv | Reduce | Scan | Exscan => {
            vec![given(me, me)]
        }
        Alltoall | Alltoallv | ReduceScatter | ReduceScatterv | Scatter | Scatterv => {
            everyone().map(|to| given(me, to)).collect()
        }
    };
    let outputs = match shape.kind {
        Barrier | Fanin | Fanout => vec![],
        Gather | Gatherv | Reduce if me != root => vec![],
        Bcast if me == root => vec![],
        Scatter | Scatterv if me == root && shape.in_place => vec![],
        Bcast | Scatter | Scatterv => vec![copy(root, whole)],
        Exscan if me == Rank(0) => vec![],
        Allreduce | Reduce | Scan | Exscan => vec![sum(whole)],
        ReduceScatter | ReduceScatterv if shape.in_place => vec![sum(given(me, me))],
        ReduceScatter | ReduceScatterv => vec![sum(Span { len: given(me, me).len, ..whole })],
        Allgather | Allgatherv | Alltoall | Alltoallv | Gather | Gatherv => everyone()
            .map(|from| copy(from, block(shape, Buffer::Dst, &shape.dst_blocks, from)))
            .collect(),
    };
    Duty { inputs, outputs }
}

/// Where `owner`, whose shape this is, keeps what it has for `to`.
fn input(shape: &Shape, owner: Rank, to: Rank) -> Span {
    use Kind::*;
    let in_place = shape.in_place && (owner == shape.root || !shape.kind.has_root());
    let buffer = if in_place { Buffer::Dst } else { Buffer::Src };
    let whole = Span { buffer, offset: 0, len: shape.bytes };
    match shape.kind {
        Barrier | Fanin | Fanout => Span::EMPTY,
        Bcast => Span { buffer: Buffer::Src, ..whole },
        Allreduce | Reduce | Scan | Exscan => whole,
        Allgather | Allgatherv | Gather | Gatherv if in_place => {
            block(shape, buffer, &shape.dst_blocks, owner)
        }
        Allgatherv => Span { len: shape.dst_blocks[owner.index()].len, ..whole },
        Allgather | Gather | Gatherv => whole,
        Scatter | Scatterv => block(shape, Buffer::Src, &shape.src_blocks, to),
        Alltoall | Alltoallv | ReduceScatter | ReduceScatterv => {
            block(shape, buffer, &shape.src_blocks, to)
        }
    }
}

fn block(shape: &Shape, buffer: Buffer, listed: &[Block], of: Rank) -> Span {
    match listed.get(of.index()) {
        Some(&Block { offset, len }) => Span { buffer, offset, len },
        None => Span { buffer, offset: of.index() * shape.bytes, len: shape.bytes },
    }
}

/// How many ranks, from 0 up, a scan reduces for `me`. `None` for the other kinds.
pub(super) fn prefix(kind: Kind, me: Rank) -> Option<u32> {
    match kind {
        Kind::Scan => Some(me.0 + 1),
        Kind::Exscan => Some(me.0),
        _ => None,
    }
}

/// Whether `me` must not finish a barrier, fanin or fanout before `peer` has begun it.
pub(super) fn must_wait(shape: &Shape, me: Rank, peer: Rank) -> bool {
    match shape.kind {
        Kind::Fanin => me == shape.root,
        Kind::Fanout => peer == shape.root,
        _ => true,
    }
}
