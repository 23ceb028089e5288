//! A prepared collective: its plan, its buffers, and the windows that it has in flight.

use super::call::{Call, Reduction};
use super::lines::Lines;
use super::link::Peer;
use super::team::{Identity, Team};
use super::wire::{CallId, Header, Signature};
use crate::algos::{Action, Buffer, Kind, Plan, Schedule, Span, Step};
use crate::error::Result;
use crate::reduce::Cpu;
use crate::topo::Rank;
use alloc::rc::Rc;

/// Windows in flight: one moves while the other waits for a peer.
pub(super) const LANES: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OpId(pub(super) u32);

/// A step of a window in flight.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepRef {
    pub op: OpId,
    pub lane: u32,
    pub index: u32,
}

/// Runs one window after another. Its memory outlives the operation, for the next to use.
#[derive(Default)]
pub(super) struct Lane {
    pub window: u32,
    /// The first step of the next round.
    pub next_round: u32,
    /// The chains of this round that have not ended.
    pub pending: u32,
    /// Written for every window but the first, whose schedule is the plan's.
    pub schedule: Schedule,
    pub scratch: Lines,
}

pub(super) type Lanes = [Lane; LANES];

pub(super) struct Operation {
    pub team: Rc<Team>,
    pub plan: Rc<Plan>,
    pub src: *const u8,
    pub dst: *mut u8,
    pub reduction: Reduction,
    pub signature: Signature,
    pub identity: Identity,
    pub call: CallId,
    /// The caller's name for this operation.
    pub owner: u32,
    pub next_window: u32,
    /// Not zero exactly while the operation runs.
    pub busy_lanes: u32,
    /// Whether the result is too large to be worth caching.
    pub streams: bool,
}

/// A place for an operation.
#[derive(Default)]
pub(super) struct Slot {
    pub op: Option<Operation>,
    pub lanes: Lanes,
}

impl Operation {
    pub fn signature_of(call: &Call) -> Signature {
        let reduction = match call.reduction {
            Reduction::Builtin(_, datatype, op) => Some((datatype, op)),
            _ => None,
        };
        Signature::new(call.shape.kind, call.shape.root, call.shape.bytes, reduction)
    }

    /// The bytes that a call leaves in this rank's destination, at most.
    pub fn result_len(call: &Call, team: &Team) -> usize {
        let shape = &call.shape;
        match shape.kind {
            Kind::Allgather | Kind::Alltoall | Kind::Gather => shape.bytes * team.size() as usize,
            Kind::Alltoallv | Kind::Gatherv => shape.dst_blocks.iter().map(|b| b.len).sum(),
            Kind::ReduceScatterv => shape.src_blocks[team.me.index()].len,
            _ => shape.bytes,
        }
    }

    pub fn is_running(&self) -> bool {
        self.busy_lanes > 0
    }
}

/// An operation and one of its lanes: all that a step needs.
pub(super) struct Window<'a> {
    pub op: &'a mut Operation,
    pub lane: &'a mut Lane,
}

impl Slot {
    #[inline(always)]
    pub fn window(&mut self, lane: u32) -> Window<'_> {
        let op = self.op.as_mut().expect("steps refer only to live operations");
        Window { op, lane: &mut self.lanes[lane as usize % LANES] }
    }
}

impl Window<'_> {
    #[inline(always)]
    pub fn steps(&self) -> &[Step] {
        if self.lane.window == 0 {
            self.op.plan.first().steps()
        } else {
            self.lane.schedule.steps()
        }
    }

    /// Takes the operation's next window, if one is left.
    #[inline]
    pub fn open_next(&mut self) -> bool {
        let Self { op, lane } = self;
        if op.next_window == op.plan.windows() {
            return false;
        }
        (lane.window, lane.next_round) = (op.next_window, 0);
        op.next_window += 1;
        if lane.window > 0 {
            op.plan.write(&op.team.map, op.team.me, lane.window, &mut lane.schedule);
            assert!(lane.schedule.scratch_len() <= lane.scratch.capacity());
        }
        true
    }

    #[inline(always)]
    pub fn address(&mut self, span: Span) -> *mut u8 {
        let base = match span.buffer {
            Buffer::Src => self.op.src.cast_mut(),
            Buffer::Dst => self.op.dst,
            Buffer::Scratch => self.lane.scratch.as_ptr(),
        };
        // Through an integer, because a null base with absolute offsets belongs to no allocation.
        core::ptr::with_exposed_provenance_mut(base.expose_provenance().wrapping_add(span.offset))
    }

    /// The peer of a send or receive, and the header of the message's first packet.
    #[inline(always)]
    pub fn message(&self, step: &Step, other: Rank, len: usize) -> (Peer, Header) {
        let (op, mut signature) = (&*self.op, self.op.signature);
        let shape = op.plan.shape();
        if shape.kind.is_pairwise() {
            let sends = matches!(step.action, Action::Send { .. });
            let from_dst = !sends || (shape.in_place && shape.kind == Kind::Alltoallv);
            let blocks = if from_dst { &shape.dst_blocks } else { &shape.src_blocks };
            signature.bytes = blocks.get(other.index()).map_or(shape.bytes, |b| b.len) as u64;
        }
        let len = u32::try_from(len).expect("windows keep messages under 4 GiB");
        let header = Header::data(op.call, signature, self.lane.window, step.ordinal, len);
        (op.team.members.peer(other), header)
    }

    /// Whether step `index` writes part of a large result that no later step reads.
    #[inline(always)]
    pub fn streams(&self, index: u32, into: Span) -> bool {
        self.op.streams
            && into.buffer == Buffer::Dst
            && self.steps()[index as usize + 1..].iter().all(|step| !step.begins_round)
            && !self.steps().get(index as usize + 1).is_some_and(|step| step.chained)
    }

    /// # Safety
    ///
    /// `data` is readable for the length of `into`, and is that very span or disjoint from it.
    #[inline(always)]
    pub unsafe fn copy(&mut self, cpu: Cpu, index: u32, into: Span, data: *const u8) {
        let to = self.address(into);
        if to.cast_const() == data {
            return;
        }
        // SAFETY: the caller of `prepare` vouched for the spans, and ours for `data`.
        unsafe {
            if self.streams(index, into) {
                cpu.copy_streaming(to, data, into.len);
            } else {
                cpu.copy(to, data, into.len);
            }
        }
    }

    /// # Safety
    ///
    /// As for [`Self::copy`], for both operands.
    #[inline(always)]
    pub unsafe fn reduce(
        &mut self,
        index: u32,
        into: Span,
        left: *const u8,
        right: *const u8,
    ) -> Result<()> {
        let to = self.address(into);
        let streams =
            self.streams(index, into) && to.cast_const() != left && to.cast_const() != right;
        // SAFETY: the caller of `prepare` vouched for the spans, and ours for the operands.
        unsafe {
            match &self.op.reduction {
                Reduction::Builtin(reducer, ..) if streams => {
                    reducer.combine_streaming(to, left, right, into.len);
                }
                Reduction::Builtin(reducer, ..) => reducer.combine(to, left, right, into.len),
                Reduction::Custom(_) if into.len == 0 => {}
                Reduction::Custom(custom) => custom.combine(to, left, right, into.len)?,
                Reduction::None => unreachable!("only reducing collectives have reduce steps"),
            }
        }
        Ok(())
    }

    pub fn finish(&mut self, data: Span) {
        let at = self.address(data);
        if let Reduction::Builtin(reducer, ..) = self.op.reduction {
            // SAFETY: the caller of `prepare` vouched for the span, which holds whole elements.
            unsafe { reducer.finish(at, data.len, self.op.team.size()) };
        }
    }
}
