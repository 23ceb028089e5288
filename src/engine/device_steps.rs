//! Steps that touch a device: their work is enqueued, and they go on when its fence is passed.
//!
//! What no kernel can do, the host does between a download and an upload: a type that the device
//! lacks, a client's own reduction, misaligned elements, or operands in plain host memory.

use super::Engine;
use super::call::Reduction;
use super::device::Fence;
use super::device_direct::Cargo;
use super::device_memory::{DeviceStep, Residence, Spot};
use super::device_messages::Pull;
use super::link::Link;
use super::operation::{OpId, StepRef};
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::window::Window;
use crate::algos::{Action, Operand, Span};
use crate::error::{Error, Result};
use crate::reduce::Cpu;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Work {
    Copy,
    Reduce,
    Finish,
}

/// What a step does besides moving its message.
#[derive(Clone, Copy)]
pub(super) struct Task {
    work: Work,
    into: Spot,
    /// A copy or a finish has the same one twice.
    inputs: [Spot; 2],
    len: usize,
}

/// What follows a fence.
pub(super) enum Then {
    /// The step's own work is done.
    End(Option<Pull>),
    /// The inputs have reached the host.
    Compute(Task, Option<Pull>),
    /// The message has reached the host, and its receiver may have `asked` for it.
    Send { data: Spot, asked: bool },
    /// The message has reached its berth, and its receiver expects it.
    Ship(Cargo),
    /// The operation has failed, and its work is over.
    Report(Error),
}

pub(super) struct Fenced {
    at: StepRef,
    fence: Fence,
    then: Then,
}

/// An action's work, the span that it writes or sends, and those that it reads. `None` is a message.
fn parts(action: Action) -> (Work, Span, [Option<Span>; 2]) {
    use {Action::*, Operand::*};
    match action {
        Send { data: span, .. } | Recv { into: span, .. } => (Work::Copy, span, [None; 2]),
        RecvReduce { with: Left(own), into, .. } => (Work::Reduce, into, [Some(own), None]),
        RecvReduce { with: Right(own), into, .. } => (Work::Reduce, into, [None, Some(own)]),
        Copy { data, into } => (Work::Copy, into, [Some(data); 2]),
        Reduce { left, right, into } => (Work::Reduce, into, [Some(left), Some(right)]),
        Finish { data } => (Work::Finish, data, [Some(data); 2]),
    }
}

impl Window<'_> {
    /// Whether the host's way of running a step will not do.
    #[inline(always)]
    pub fn needs_device(&self, at: StepRef) -> bool {
        self.op.residence.is_some() && self.touches_device(at)
    }

    #[cold]
    fn touches_device(&self, at: StepRef) -> bool {
        let step = DeviceStep::new(self, at);
        let (_, into, inputs) = parts(step.action());
        inputs.into_iter().flatten().chain([into]).any(|span| step.is_on_device(span))
    }
}

impl DeviceStep<'_> {
    /// The span that it writes or sends.
    pub fn span(self) -> Span {
        parts(self.action()).1
    }

    /// Enqueues a task if the device can do it, and says whether it could.
    fn enqueue(self, Task { work, into, inputs, len }: Task) -> Result<bool> {
        let (device, all) = (self.device, [into, inputs[0], inputs[1]]);
        if all.iter().any(|spot| spot.memory.is_none()) {
            return Ok(false);
        }
        let aligned = |size| all.iter().all(|spot| spot.at.is_multiple_of(size));
        let kernel = self.kernel().filter(|(datatype, _)| aligned(datatype.size()));
        // SAFETY: the device reaches all three, which are valid until the step ends after a fence.
        // The spans of one action hold whole elements, and are the same or disjoint.
        unsafe {
            match (work, kernel) {
                (Work::Copy, _) if into.at == inputs[0].at => {}
                (Work::Copy, _) => device.copy(into.at, inputs[0].at, len)?,
                (_, None) => return Ok(false),
                (Work::Reduce, Some(how)) => {
                    device.reduce(how, into.at, &inputs.map(|i| i.at), len)?
                }
                (Work::Finish, Some((datatype, _))) => {
                    device.divide(datatype, into.at, len, self.window.op.team.size())?;
                }
            }
        }
        Ok(true)
    }

    /// Does a task whose inputs the host can read, and enqueues the upload of its result.
    fn compute(self, cpu: Cpu, Task { work, into, inputs, len }: Task) -> Result<()> {
        let result = if into.is_on_device() { self.pin(len, 0)? } else { into };
        let (op, to, [left, right]) = (self.window.op, result.as_ptr(), inputs.map(Spot::as_ptr));
        // SAFETY: all three are host memory of that length, and the same or disjoint. The upload
        // is between memory of the step and of its round.
        unsafe {
            match (work, &op.reduction) {
                (Work::Copy, _) => cpu.copy(to, left, len),
                (Work::Reduce, Reduction::Builtin(reducer, ..)) => {
                    reducer.combine(to, left, right, len)
                }
                (Work::Reduce, Reduction::Custom(custom)) => {
                    custom.combine(to, left, right, len)?
                }
                (Work::Finish, Reduction::Builtin(reducer, ..)) => {
                    cpu.copy(to, left, len);
                    reducer.finish(to, len, op.team.size());
                }
                _ => unreachable!("only reducing collectives have such steps"),
            }
            if into.is_on_device() {
                self.device.copy(into.at, result.at, len)?;
            }
        }
        Ok(())
    }
}

impl<L: Link> Protocol<L> {
    /// Starts a step that [needs the device](Window::needs_device).
    #[cold]
    pub fn start_on_device(&mut self, window: &Window<'_>, at: StepRef) -> Result<Outcome> {
        let step = DeviceStep::new(window, at);
        step.enter_round();
        match step.action() {
            Action::Send { .. } => self.send_from_device(step),
            Action::Recv { .. } | Action::RecvReduce { .. } => {
                let (peer, header) = step.message();
                self.start_receive(window, at, peer, &header)
            }
            _ => self.perform(step, Spot::default(), None),
        }
    }

    /// Starts the work of a step, whose `message` is there if it has one.
    pub fn perform(
        &mut self,
        step: DeviceStep<'_>,
        message: Spot,
        pull: Option<Pull>,
    ) -> Result<Outcome> {
        let (work, into, inputs) = parts(step.action());
        let [left, right] = inputs.map(|span| span.map_or(Ok(message), |span| step.locate(span)));
        let (left, right, len) = (left?, right?, into.len);
        let task = Task { work, into: step.locate(into)?, inputs: [left, right], len };
        let then = if step.enqueue(task)? {
            Then::End(pull)
        } else if left.is_on_device() || right.is_on_device() {
            let left = step.download(left, len)?;
            let right = if work == Work::Reduce { step.download(right, len)? } else { left };
            Then::Compute(Task { inputs: [left, right], ..task }, pull)
        } else {
            step.compute(self.cpu, task)?;
            Then::End(pull)
        };
        Ok(self.after_fence(step, then))
    }

    pub fn after_fence(&mut self, step: DeviceStep<'_>, then: Then) -> Outcome {
        self.fenced.push_back(Fenced { at: step.at, fence: step.device.fence(), then });
        Outcome::Waiting
    }

    /// Reports an operation that has stopped running, once none of its work can touch a buffer.
    pub fn report_when_quiet(&mut self, op: OpId, residence: &Residence, error: Error) {
        self.fenced.retain(|fenced| fenced.at.op != op);
        let (at, fence) = (StepRef { op, lane: 0, index: 0 }, residence.device.fence());
        self.fenced.push_back(Fenced { at, fence, then: Then::Report(error) });
    }
}

impl<L: Link> Engine<L> {
    /// Goes on from the fences that have been passed, and says whether there were any.
    #[cold]
    pub(super) fn poll_fences(&mut self) -> bool {
        let mut moved = false;
        // Steps that go on here may set more fences, which wait for the next call.
        for _ in 0..self.protocol.fenced.len() {
            let protocol = &mut self.protocol;
            let Some(Fenced { at, fence, then }) = protocol.fenced.pop_front() else { break };
            let window = self.slots[at.op.index()].window(at.lane);
            let step = DeviceStep::new(&window, at);
            let outcome = match (step.device.has_passed(fence), then) {
                (Ok(false), then) => {
                    protocol.fenced.push_front(Fenced { at, fence, then });
                    break;
                }
                (_, Then::Report(error)) => {
                    self.finished.push_back((window.op.owner, Err(error)));
                    Ok(Outcome::Waiting)
                }
                (Err(error), _) => Err(error),
                (_, Then::End(None)) => Ok(Outcome::Ended),
                (_, Then::End(Some(pull))) => Ok(protocol.acknowledge(step, pull)),
                (_, Then::Compute(task, pull)) => {
                    let computed = step.compute(protocol.cpu, task);
                    computed.map(|()| protocol.after_fence(step, Then::End(pull)))
                }
                (_, Then::Ship(cargo)) => Ok(protocol.ship(step, cargo)),
                (_, Then::Send { data, asked }) => Ok(protocol.send_staged(step, data, asked)),
            };
            self.go_on(at, outcome);
            moved = true;
        }
        moved
    }

    /// Acts on what has become of a step that was waiting.
    pub(super) fn go_on(&mut self, at: StepRef, outcome: Result<Outcome>) {
        match outcome {
            Ok(Outcome::Ended) => self.resume(at),
            Ok(Outcome::Waiting) => {}
            Err(error) => self.fail(at.op, error),
        }
    }
}
