//! The steps of a short call, bound to their peers and headers once for all its runs.
//!
//! Between two cores, working a step out takes longer than its message does. So a task of one segment
//! first runs through these, for as long as each ends on the spot. They never post anything: the
//! [runner](super::runner) takes over at the first step that would have to wait.

use super::segment::{Segment, generation_of};
use super::task::Task;
use crate::algos::{Action, Buffer, Operand, Plan, Sharing, Span, Step};
use crate::engine::p2p::{P2p, Sink, SinkOp};
use crate::engine::transport::{Generation, Peer, Transport};
use crate::engine::wire::Header;
use alloc::vec::Vec;

/// Enough for an exchange among the ranks of a large node.
const MOST: usize = 512;

/// How far the bound steps have taken a run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Reached {
    End,
    /// The one that would have to wait, or is not bound.
    Step(u32),
}

/// Where a span starts.
#[derive(Clone, Copy)]
struct Start(Buffer, usize);

impl From<Span> for Start {
    fn from(span: Span) -> Self {
        Self(span.buffer, span.offset)
    }
}

#[derive(Clone, Copy)]
#[repr(u8)]
enum Work {
    Send(Sharing),
    Recv,
    Reduce { own_is_left: bool, own: Start },
    Copy(Start),
}

struct BoundStep {
    /// Of a copy, only its length counts.
    header: Header,
    peer: Peer,
    /// What it sends or writes.
    at: Start,
    work: Work,
}

impl BoundStep {
    fn of(segment: &Segment<'_>, index: u32, step: &Step) -> Option<Self> {
        let (other, span, work) = match step.action {
            Action::Send { to, data } => (to, data, Work::Send(step.sharing)),
            Action::Recv { from, into } => (from, into, Work::Recv),
            Action::RecvReduce {
                from,
                with: with @ (Operand::Left(own) | Operand::Right(own)),
                into,
            } => {
                let own_is_left = matches!(with, Operand::Left(_));
                (from, into, Work::Reduce { own_is_left, own: own.into() })
            }
            Action::Copy { data, into } => (segment.task.team.me, into, Work::Copy(data.into())),
            Action::Reduce { .. } | Action::Finish { .. } => return None,
        };
        let (peer, header) = segment.envelope(index, step, other, span.len);
        u32::try_from(span.len).is_ok().then_some(Self { header, peer, at: span.into(), work })
    }
}

/// The leading steps of a task that stay within its node. They are bound when it first runs.
#[derive(Default)]
pub(super) struct BoundSteps {
    steps: Vec<BoundStep>,
    /// Whether the task has no others. `None` until they are bound.
    are_all: Option<bool>,
}

impl BoundSteps {
    /// Forgets them, for a task whose plan has changed, and keeps their memory.
    pub fn clear(&mut self) {
        self.steps.clear();
        self.are_all = None;
    }

    /// The bytes of heap that they hold, or will once they are bound for this plan.
    pub fn footprint(&self, plan: &Plan) -> usize {
        self.steps.capacity().max(MOST.min(plan.first().steps().len())) * size_of::<BoundStep>()
    }

    #[cold]
    fn bind(task: &mut Task, transport: &impl Transport) {
        let mut steps = core::mem::take(&mut task.bound.steps);
        let mut are_all = false;
        if task.is_one_segment() && task.device.is_none() {
            task.slot(0).open(0);
            let segment = Segment::of(task, 0);
            let leading = (0..).zip(segment.steps).take(MOST);
            let bound = leading.map_while(|(index, step)| BoundStep::of(&segment, index, step));
            steps.extend(bound.take_while(|step| transport.is_near(step.peer)));
            are_all = steps.len() == segment.steps.len();
        }
        task.bound = Self { steps, are_all: Some(are_all) };
    }

    /// Runs those of a task whose run has its name.
    #[inline(always)]
    pub fn run<T: Transport>(
        task: &mut Task,
        p2p: &mut P2p<T>,
        generation: &mut Generation,
    ) -> Reached {
        if task.bound.are_all.is_none() {
            Self::bind(task, &p2p.transport);
        }
        let bases = task.bases(0);
        let address = |Start(buffer, offset)| {
            core::ptr::with_exposed_provenance_mut(bases[buffer as usize].wrapping_add(offset))
        };
        let sink = |into, op| Sink { into, op, non_temporal: false };
        let mut steps = task.bound.steps.iter_mut();
        while let Some(BoundStep { header, peer, at, work }) = steps.next() {
            header.call = task.call;
            let (message, at) = ((*peer, &*header), address(*at));
            // SAFETY: as in `Segment::start`.
            let has_ended = unsafe {
                match *work {
                    Work::Send(sharing) => {
                        p2p.try_send(message, at, generation_of(sharing, generation))
                    }
                    Work::Recv => p2p.try_recv(message, sink(at, SinkOp::Copy), true),
                    Work::Reduce { own_is_left, own } => {
                        let op = task.reduction.on_arrival(address(own), own_is_left);
                        p2p.try_recv(message, sink(at, op), true)
                    }
                    Work::Copy(from) => {
                        if address(from) != at {
                            p2p.cpu.copy(at, address(from), header.rest as usize);
                        }
                        true
                    }
                }
            };
            if !has_ended {
                let later = steps.len();
                return Reached::Step((task.bound.steps.len() - later - 1) as u32);
            }
        }
        match task.bound.are_all {
            Some(true) => Reached::End,
            _ => Reached::Step(task.bound.steps.len() as u32),
        }
    }
}
