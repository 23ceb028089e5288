//! One window of a running operation: where its spans lie, and what its steps do to host memory.

use super::call::Reduction;
use super::link::Peer;
use super::operation::{CHECKS, Operation};
use super::wire::Header;
use crate::algos::{Action, Buffer, Kind, Operand, Span, Step};
use crate::error::Result;
use crate::reduce::Cpu;
use crate::topo::Rank;

pub(super) struct Window<'a> {
    pub op: &'a Operation,
    pub number: u32,
    pub steps: &'a [Step],
    /// By [`Buffer`]. Integers, because a null base with absolute offsets is in no allocation.
    bases: [usize; 3],
}

impl<'a> Window<'a> {
    #[inline(always)]
    pub fn new(op: &'a Operation, number: u32, steps: &'a [Step], scratch: *mut u8) -> Self {
        let bases = [op.src, op.dst, scratch].map(|base| base.expose_provenance());
        Self { op, number, steps, bases }
    }

    #[inline(always)]
    pub fn address(&self, span: Span) -> *mut u8 {
        let base = self.bases[span.buffer as usize];
        core::ptr::with_exposed_provenance_mut(base.wrapping_add(span.offset))
    }

    /// The peer of a send or receive, and the header of the message's first packet.
    #[inline(always)]
    pub fn message(&self, step: &Step, other: Rank, len: usize) -> (Peer, Header) {
        let (op, mut signature) = (self.op, self.op.signature);
        if op.is_pairwise && self.number < CHECKS {
            signature.bytes = self.transfer_len(step, other) as u64;
        }
        let len = u32::try_from(len).expect("windows keep messages under 4 GiB");
        let header = Header::data(op.call, signature, self.number, step.ordinal, len);
        (op.team.members.peer(other), header)
    }

    /// The whole length, over all windows, of what a pairwise step moves a part of.
    fn transfer_len(&self, step: &Step, other: Rank) -> usize {
        let shape = self.op.plan.shape();
        let sends = matches!(step.action, Action::Send { .. });
        let from_src = sends && !(shape.in_place && shape.kind == Kind::Alltoallv);
        let blocks = if from_src { &shape.src_blocks } else { &shape.dst_blocks };
        blocks.get(other.index()).map_or(shape.bytes, |block| block.len)
    }

    /// Whether step `index` writes part of a large result that no later step reads.
    #[inline(always)]
    fn streams(&self, index: u32, into: Span) -> bool {
        self.op.streams && into.buffer == Buffer::Dst && self.is_last_word(index)
    }

    fn is_last_word(&self, index: u32) -> bool {
        let later = &self.steps[index as usize + 1..];
        !later.first().is_some_and(|step| step.chained) && later.iter().all(|s| !s.begins_round)
    }

    /// # Safety
    ///
    /// `data` is readable for the length of `into`, and is that very span or disjoint from it.
    #[inline(always)]
    pub unsafe fn copy(&self, cpu: Cpu, index: u32, into: Span, data: *const u8) {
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
        &self,
        index: u32,
        into: Span,
        left: *const u8,
        right: *const u8,
    ) -> Result<()> {
        let to = self.address(into);
        // An operand's lines are in the cache already, so nothing is gained by passing it by.
        let streams = self.streams(index, into) && ![left, right].contains(&to.cast_const());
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

    /// Whether receive `index` can use `len` of the `rest` bytes that it lacks, where they lie.
    #[inline(always)]
    pub fn takes_part(&self, index: u32, len: usize, rest: usize) -> bool {
        match (self.steps[index as usize].action, &self.op.reduction) {
            // A client's callback is given whole messages, which the stash also aligns.
            (Action::RecvReduce { .. }, Reduction::Custom(_)) => false,
            (Action::RecvReduce { .. }, _) => {
                len == rest || len.is_multiple_of(self.op.plan.shape().element)
            }
            _ => true,
        }
    }

    /// Copies or reduces the next part of the message of receive `index`, which lacks `rest` bytes.
    ///
    /// # Safety
    ///
    /// `part` is readable, lies in no span, and is no longer than `rest`.
    #[inline(always)]
    pub unsafe fn absorb(
        &self,
        cpu: Cpu,
        index: u32,
        part: *const [u8],
        rest: usize,
    ) -> Result<()> {
        let data = part.cast::<u8>();
        let next = |span: Span| span.part(span.len - rest, part.len());
        // SAFETY: as the caller says; the local operand is `into` itself or disjoint from it.
        unsafe {
            match self.steps[index as usize].action {
                Action::Recv { into, .. } => self.copy(cpu, index, next(into), data),
                Action::RecvReduce { with, into, .. } => {
                    let (left, right) = match with {
                        Operand::Left(own) => (self.address(next(own)).cast_const(), data),
                        Operand::Right(own) => (data, self.address(next(own)).cast_const()),
                    };
                    self.reduce(index, next(into), left, right)?;
                }
                _ => unreachable!("only receives wait for messages"),
            }
        }
        Ok(())
    }

    /// Does step `index`, which involves no peer.
    #[inline(always)]
    pub fn work(&self, cpu: Cpu, index: u32) -> Result<()> {
        match self.steps[index as usize].action {
            // SAFETY: the spans of one action are equally long, and the same or disjoint.
            Action::Copy { data, into } => unsafe {
                self.copy(cpu, index, into, self.address(data))
            },
            // SAFETY: as for a copy.
            Action::Reduce { left, right, into } => unsafe {
                self.reduce(index, into, self.address(left), self.address(right))?;
            },
            Action::Finish { data } => self.finish(data),
            _ => unreachable!("messages are the protocol's work"),
        }
        Ok(())
    }

    pub fn finish(&self, data: Span) {
        if let Reduction::Builtin(reducer, ..) = self.op.reduction {
            // SAFETY: the caller of `prepare` vouched for the span, which holds whole elements.
            unsafe { reducer.finish(self.address(data), data.len, self.op.team.size()) };
        }
    }
}
