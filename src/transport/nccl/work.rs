//! One rank's part of a collective, as a group of NCCL calls.

use super::sys::*;
use crate::algos::{Block, Kind};
use crate::engine::Operands;
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use crate::topo::Rank;
use cudarc::driver::sys::CUstream;
use std::ffi::c_void;

#[derive(Clone, Copy)]
struct Arithmetic {
    of: ncclDataType_t,
    op: ncclRedOp_t,
    /// The bytes in an element.
    size: usize,
}

impl Arithmetic {
    const BYTES: Self = Self { of: ncclUint8, op: ncclSum, size: 1 };

    /// `None` unless NCCL's result would be ours, but for the order of rounding. Its average scales
    /// before it adds, and it promises nothing of NaN or signed zeros in a maximum.
    fn of(arithmetic: Option<(Datatype, Op)>) -> Option<Self> {
        use Datatype::*;
        let (datatype, op) = match arithmetic {
            None => return Some(Self::BYTES),
            Some((Float32Complex, Op::Sum)) => (Float32, Op::Sum),
            Some((Float64Complex, Op::Sum)) => (Float64, Op::Sum),
            Some(other) => other,
        };
        let (of, is_integer) = match datatype {
            Int8 => (ncclInt8, true),
            Uint8 => (ncclUint8, true),
            Int32 => (ncclInt32, true),
            Uint32 => (ncclUint32, true),
            Int64 => (ncclInt64, true),
            Uint64 => (ncclUint64, true),
            Float16 => (ncclFloat16, false),
            Bfloat16 => (ncclBfloat16, false),
            Float32 => (ncclFloat32, false),
            Float64 => (ncclFloat64, false),
            _ => return None,
        };
        let op = match op {
            Op::Sum => ncclSum,
            Op::Prod => ncclProd,
            Op::Max if is_integer => ncclMax,
            Op::Min if is_integer => ncclMin,
            _ => return None,
        };
        Some(Self { of, op, size: datatype.size() })
    }
}

#[derive(Clone, Copy)]
enum Function {
    Broadcast(Rank),
    Reduce(Rank),
    AllReduce,
    AllGather,
    ReduceScatter,
    Send(Rank),
    Receive(Rank),
}

/// One NCCL call. An address that it does not use is zero.
#[derive(Clone, Copy)]
struct NcclCall {
    function: Function,
    from: usize,
    to: usize,
    bytes: usize,
}

pub(crate) struct NcclWork {
    calls: Vec<NcclCall>,
    arithmetic: Arithmetic,
}

impl NcclWork {
    /// Whether NCCL can do a call that moves data. All its ranks get the same answer.
    pub fn serves(call: &Operands) -> bool {
        !call.shape.kind.is_scan() && Arithmetic::of(call.arithmetic).is_some()
    }

    /// A message from `root` to the other rank of two. Even an empty one connects them.
    pub fn message(me: Rank, root: Rank, at: usize, bytes: usize) -> Self {
        let function =
            if me == root { Function::Send(Rank(1 - me.0)) } else { Function::Receive(root) };
        Self {
            calls: vec![NcclCall { function, from: at, to: at, bytes }],
            arithmetic: Arithmetic::BYTES,
        }
    }

    /// For a call that it serves, whose source and destination [lie apart](Operands::set_apart) unless
    /// it is in place.
    pub fn new(call: &Operands) -> Self {
        let arithmetic = Arithmetic::of(call.arithmetic).expect("it serves the call");
        let &Operands { ref shape, me, ranks: size, bases: [src, dst], .. } = call;
        let (root, bytes, in_place) = (shape.root, shape.bytes, shape.in_place);
        let src = if call.reads_destination() { dst } else { src };
        let block = |base: usize, blocks: &[Block], rank: Rank| {
            let regular = || Block { offset: rank.index() * bytes, len: bytes };
            let Block { offset, len } = blocks.get(rank.index()).copied().unwrap_or_else(regular);
            (base.wrapping_add(offset), len)
        };
        let src_of = |rank| block(src, &shape.src_blocks, rank);
        let dst_of = |rank| block(dst, &shape.dst_blocks, rank);
        let one = |function, from, to| NcclCall { function, from, to, bytes };
        let send =
            |to, (from, bytes)| NcclCall { function: Function::Send(to), from, to: 0, bytes };
        let receive =
            |from, (to, bytes)| NcclCall { function: Function::Receive(from), from: 0, to, bytes };
        let all = (0..size).map(Rank);
        // In place, a rank's own block does not move.
        let partners = all.clone().filter(|&rank| rank != me || !in_place);
        let at_root = partners.clone().filter(|_| me == root);
        let with_root = (me != root || !in_place).then_some(root).into_iter();

        let mut calls: Vec<NcclCall> = match shape.kind {
            Kind::Bcast => {
                let buffer = if me == root { src } else { dst };
                vec![one(Function::Broadcast(root), buffer, buffer)]
            }
            Kind::Reduce => {
                vec![one(Function::Reduce(root), src, if me == root { dst } else { 0 })]
            }
            Kind::Allreduce => vec![one(Function::AllReduce, src, dst)],
            Kind::Allgather => {
                vec![one(Function::AllGather, if in_place { dst_of(me).0 } else { src }, dst)]
            }
            Kind::ReduceScatter => {
                vec![one(Function::ReduceScatter, src, if in_place { src_of(me).0 } else { dst })]
            }
            Kind::ReduceScatterv => {
                let result = if in_place { src_of(me).0 } else { dst };
                let reduce = |owner| {
                    let ((from, bytes), to) = (src_of(owner), if owner == me { result } else { 0 });
                    NcclCall { function: Function::Reduce(owner), from, to, bytes }
                };
                all.map(reduce).collect()
            }
            Kind::Allgatherv => {
                let own = if in_place { dst_of(me) } else { (src, dst_of(me).1) };
                partners.flat_map(|rank| [send(rank, own), receive(rank, dst_of(rank))]).collect()
            }
            Kind::Alltoall | Kind::Alltoallv => all
                .flat_map(|rank| [send(rank, src_of(rank)), receive(rank, dst_of(rank))])
                .collect(),
            Kind::Gather | Kind::Gatherv => (with_root.map(|root| send(root, (src, bytes))))
                .chain(at_root.map(|rank| receive(rank, dst_of(rank))))
                .collect(),
            Kind::Scatter | Kind::Scatterv => (with_root.map(|root| receive(root, (dst, bytes))))
                .chain(at_root.map(|rank| send(rank, src_of(rank))))
                .collect(),
            other => unreachable!("it serves no {}", other.name()),
        };
        calls.retain(|it| it.bytes > 0);
        Self { calls, arithmetic }
    }

    /// # Safety
    ///
    /// `comm` is ready, and the buffers and `stream` are live and of its GPU.
    pub(super) unsafe fn issue(
        &self,
        nccl: &Nccl,
        comm: ncclComm_t,
        stream: CUstream,
    ) -> Result<()> {
        use Function::*;
        let Arithmetic { of, op, size } = self.arithmetic;
        let check = |result| nccl.has_ended("launch the call", result).map(drop);
        // SAFETY: the caller's promise.
        let issue = |&NcclCall { function, from, to, bytes }: &NcclCall| unsafe {
            let (from, to, count) = (from as *const c_void, to as *mut c_void, bytes / size);
            check(match function {
                Broadcast(root) => {
                    nccl.ncclBroadcast(from, to, count, of, root.0 as _, comm, stream)
                }
                Reduce(root) => nccl.ncclReduce(from, to, count, of, op, root.0 as _, comm, stream),
                AllReduce => nccl.ncclAllReduce(from, to, count, of, op, comm, stream),
                AllGather => nccl.ncclAllGather(from, to, count, of, comm, stream),
                ReduceScatter => nccl.ncclReduceScatter(from, to, count, of, op, comm, stream),
                Send(peer) => nccl.ncclSend(from, count, of, peer.0 as _, comm, stream),
                Receive(peer) => nccl.ncclRecv(to, count, of, peer.0 as _, comm, stream),
            })
        };
        // SAFETY: neither call takes an argument, and the group is ended whatever fails in it.
        unsafe {
            check(nccl.ncclGroupStart())?;
            self.calls.iter().try_for_each(issue).and(check(nccl.ncclGroupEnd()))
        }
    }
}
