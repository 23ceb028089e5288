//! One segment of a running task: where its spans lie, and what its steps do to host memory.

use super::call::Reduction;
use super::task::{CHECK, StepId, Task};
use crate::algos::{Action, Buffer, Operand, Sharing, Span, Step};
use crate::engine::p2p::{Message, P2p, Sink, SinkOp, Status};
use crate::engine::transport::{Generation, Peer, Transport, Usage};
use crate::engine::wire::Header;
use crate::error::Result;
use crate::reduce::Cpu;
use crate::topo::Rank;

/// That of a send. Those that share their data get a new one together, after the `last`.
#[inline(always)]
pub(super) fn generation_of(sharing: Sharing, last: &mut Generation) -> Option<Generation> {
    match sharing {
        Sharing::None => return None,
        Sharing::First => *last = last.saturating_add(1),
        Sharing::Later => {}
    }
    Some(*last)
}

pub(super) struct Segment<'a> {
    pub task: &'a Task,
    /// As on the wire.
    pub number: u32,
    pub steps: &'a [Step],
    bases: [usize; 3],
}

impl<'a> Segment<'a> {
    /// The segment that a slot is running.
    #[inline(always)]
    pub fn of(task: &'a mut Task, slot: u32) -> Self {
        let (number, bases) = (task.first_segment + task.slot(slot).segment, task.bases(slot));
        Self { task, number, steps: task.steps(slot), bases }
    }

    #[inline(always)]
    pub fn address(&self, span: Span) -> *mut u8 {
        let base = self.bases[span.buffer as usize];
        core::ptr::with_exposed_provenance_mut(base.wrapping_add(span.offset))
    }

    /// The peer and the header of a step that sends `len` bytes to `other`, or receives them from it.
    #[inline(always)]
    pub fn envelope(&self, index: u32, step: &Step, other: Rank, len: usize) -> (Peer, Header) {
        let (task, mut signature) = (self.task, self.task.signature);
        let compares_pair = || task.check.as_ref().is_some_and(|it| it.by_pair.contains(&index));
        if task.is_pairwise && (self.number != CHECK || compares_pair()) {
            signature = task.signature_with(other, step.action.is_send());
        }
        // Segments keep messages under 4 GiB.
        let header = Header::new(task.call, signature, self.number, step.ordinal, len as u32);
        (task.team.members.peer(other), header)
    }

    #[inline(always)]
    pub fn message(&self, id: StepId, step: &Step, other: Rank, len: usize) -> Message {
        let (peer, header) = self.envelope(id.index, step, other, len);
        Message { peer, header, token: id.into() }
    }

    /// Starts a step on host memory.
    #[inline(always)]
    pub fn start<T: Transport>(
        &self,
        p2p: &mut P2p<T>,
        id: StepId,
        step: &Step,
        generation: &mut Generation,
    ) -> Result<Status> {
        let sink = |into, op| Sink {
            into: self.address(into),
            op,
            non_temporal: self.bypasses_cache(id.index, into),
        };
        // SAFETY: the caller of `prepare` vouched for the spans while the task runs or drains, and
        // those of one action are equally long, and the same or disjoint.
        unsafe {
            let (from, into, op) = match step.action {
                Action::Send { to, data } => {
                    let (message, data) =
                        (self.message(id, step, to, data.len), self.address(data));
                    let generation = generation_of(step.sharing, generation);
                    let is_reduced = !matches!(self.task.reduction, Reduction::None);
                    let usage =
                        Usage { is_reduced, is_on_device: false, is_idle: self.steps.len() == 1 };
                    return Ok(p2p.send(message, data, generation, usage));
                }
                Action::Recv { from, into } => (from, into, SinkOp::Copy),
                Action::RecvReduce { from, with, into } => (from, into, self.reduction(with)),
                Action::Copy { data, into } => {
                    let data = core::ptr::slice_from_raw_parts(self.address(data), into.len);
                    if data.cast() != self.address(into).cast_const() {
                        sink(into, SinkOp::Copy).consume(p2p.cpu, data);
                    }
                    return Ok(Status::Done);
                }
                Action::Reduce { left, right, into } => {
                    let inputs = [left, right].map(|span| self.address(span).cast_const());
                    return self
                        .combine(self.address(into), inputs, into.len)
                        .map(|()| Status::Done);
                }
                Action::Finish { data } => {
                    self.finish(p2p.cpu, self.address(data), self.address(data), data.len);
                    return Ok(Status::Done);
                }
            };
            Ok(p2p.recv(self.message(id, step, from, into.len), sink(into, op)))
        }
    }

    #[inline(always)]
    fn reduction(&self, with: Operand) -> SinkOp {
        let (Operand::Left(own) | Operand::Right(own)) = with;
        self.task.reduction.on_arrival(self.address(own), matches!(with, Operand::Left(_)))
    }

    /// Whether step `index` writes part of a large result that no later step reads.
    #[inline(always)]
    fn bypasses_cache(&self, index: u32, into: Span) -> bool {
        self.task.non_temporal && into.buffer == Buffer::Dst && self.is_last_write(index)
    }

    fn is_last_write(&self, index: u32) -> bool {
        let later = &self.steps[index as usize + 1..];
        !later.first().is_some_and(|step| step.chained) && later.iter().all(|s| !s.begins_round)
    }

    /// # Safety
    ///
    /// All three are `len` bytes of host memory, and `into` is an input or disjoint from both.
    pub unsafe fn combine(&self, into: *mut u8, inputs: [*const u8; 2], len: usize) -> Result<()> {
        let [left, right] = inputs;
        // SAFETY: the caller's promise, and spans hold whole elements.
        unsafe {
            match &self.task.reduction {
                Reduction::Builtin(reducer, ..) => reducer.combine(into, left, right, len),
                Reduction::Custom(custom) => custom.combine(into, left, right, len)?,
                Reduction::None => unreachable!("only reducing collectives have such steps"),
            }
        }
        Ok(())
    }

    /// Stores the averages of `sums`.
    ///
    /// # Safety
    ///
    /// Both are `len` bytes of host memory, and the same or disjoint.
    pub unsafe fn finish(&self, cpu: Cpu, into: *mut u8, sums: *const u8, len: usize) {
        // SAFETY: the caller's promise, and spans hold whole elements.
        unsafe {
            if sums != into {
                cpu.copy(into, sums, len);
            }
            if let Reduction::Builtin(reducer, ..) = self.task.reduction {
                reducer.finish(into, len, self.task.team.size());
            }
        }
    }
}
