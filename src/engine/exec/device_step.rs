//! Steps that touch a device: their work is enqueued, and they go on when its event has passed.
//!
//! Each end of a message chooses by its own memory alone. Within a node, a long one is copied to a
//! bounce buffer on the device, whose IPC handle is offered: no peer ever maps the client's memory.
//! Between nodes it is given to the network, if that serves device memory. Any other goes through a
//! pinned bounce buffer, as a host message.
//!
//! What no kernel can do, the host does between a download and an upload: a type that the device
//! lacks, a client's own reduction, misaligned elements, or operands in plain host memory.

use super::segment::Segment;
use super::staging::{Pointer, Staging};
use super::task::StepId;
use crate::algos::{Action, Buffer, Operand, Sharing, Span};
use crate::engine::device::{DeviceEvent, Memory};
use crate::engine::p2p::{Direction, Message, P2p, Rendezvous, Sink, SinkOp, Status};
use crate::engine::transport::{self, Transport, Usage};
use crate::engine::wire::{Epoch, Handle};
use crate::error::Result;
use alloc::collections::VecDeque;

/// Kernels are fastest on operands that are equally far past a multiple of this.
const VECTOR: usize = 16;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Kernel {
    Copy,
    Reduce,
    Finish,
}

/// What a step does besides moving its message.
#[derive(Clone, Copy)]
pub(super) struct Work {
    kernel: Kernel,
    into: Pointer,
    /// A copy or a finish has the same one twice.
    inputs: [Pointer; 2],
    len: usize,
    /// Set if an input is the sender's own memory, by a handle of this epoch.
    epoch: Option<Epoch>,
}

/// What follows an event.
#[derive(Clone, Copy)]
pub(super) enum Then {
    /// The step's work is done.
    End(Option<Epoch>),
    /// The inputs have reached the host.
    Compute(Work),
    /// The message is in device memory that a peer may map.
    Offer(Pointer),
    /// The message has reached the host, and its receiver may have `asked` for it.
    Send { data: Pointer, asked: bool },
}

/// The steps that wait for a device, oldest first.
pub(super) type DeviceWaits = VecDeque<(StepId, DeviceEvent, Then)>;

/// An action's kernel, the span that it writes or sends, and those that it reads. `None` is a message.
fn parts(action: Action) -> (Kernel, Span, [Option<Span>; 2]) {
    use {Action::*, Operand::*};
    match action {
        Send { data: span, .. } | Recv { into: span, .. } => (Kernel::Copy, span, [None; 2]),
        RecvReduce { with: Left(own), into, .. } => (Kernel::Reduce, into, [Some(own), None]),
        RecvReduce { with: Right(own), into, .. } => (Kernel::Reduce, into, [None, Some(own)]),
        Copy { data, into } => (Kernel::Copy, into, [Some(data); 2]),
        Reduce { left, right, into } => (Kernel::Reduce, into, [Some(left), Some(right)]),
        Finish { data } => (Kernel::Finish, data, [Some(data); 2]),
    }
}

pub(super) struct DeviceStep<'a, T> {
    id: StepId,
    action: Action,
    staging: Staging<'a>,
    p2p: &'a mut P2p<T>,
    waits: &'a mut DeviceWaits,
}

impl<'a, T: Transport> DeviceStep<'a, T> {
    /// `None` if the step touches only host memory.
    #[cold]
    pub fn new(
        segment: &'a Segment<'a>,
        id: StepId,
        p2p: &'a mut P2p<T>,
        waits: &'a mut DeviceWaits,
    ) -> Option<Self> {
        let (staging, action) =
            (Staging::new(segment, id.slot), segment.steps[id.index as usize].action);
        let (_, into, inputs) = parts(action);
        let is_on_device =
            inputs.into_iter().flatten().chain([into]).any(|it| staging.is_on_device(it));
        is_on_device.then_some(Self { id, action, staging, p2p, waits })
    }

    /// The span that it writes or sends.
    fn span(&self) -> Span {
        parts(self.action).1
    }

    fn message(&self) -> Message {
        let (other, span) = self.action.message().expect("the step has a message");
        let segment = self.staging.segment;
        segment.message(self.id, &segment.steps[self.id.index as usize], other, span.len)
    }

    fn rendezvous(&mut self) -> Rendezvous<'_, T> {
        let message = self.message();
        self.p2p.rendezvous(message)
    }

    pub fn start(mut self) -> Result<Status> {
        self.staging.enter_round(self.id.index);
        match self.action {
            Action::Send { .. } => self.send(),
            Action::Recv { .. } | Action::RecvReduce { .. } => {
                let (message, sink) = (self.message(), self.stage_in(Memory::Pinned)?);
                // SAFETY: the round holds the bounce buffer, which fits the message.
                let status = unsafe { self.p2p.recv(message, Self::sink(sink)) };
                self.after(status)
            }
            _ => self.perform(Pointer::default(), None),
        }
    }

    fn send(mut self) -> Result<Status> {
        let (message, span, staging) = (self.message(), self.span(), self.staging);
        let (data, transport) = (staging.locate(span)?, &mut self.p2p.transport);
        if transport.is_near(message.peer) && staging.device().would_export(span.len) {
            return match span.buffer {
                Buffer::Scratch => self.offer(data),
                _ => self.stage_out(Memory::Device).map(|copy| self.wait(Then::Offer(copy))),
            };
        }
        if !staging.is_ready(span) {
            return self.download(false);
        }
        let is_elsewhere = staging.buffers.straddles && span.buffer == Buffer::Src;
        if is_elsewhere || !transport.prefers_transfer(message.peer, span.len, Usage::ON_DEVICE) {
            return self.download(false);
        }
        let data = self.buffer(data);
        // SAFETY: the span is valid while the task runs or drains.
        Ok(unsafe { self.p2p.rendezvous(message).post_send(data) })
    }

    /// Sends by way of pinned memory. The receiver may have `asked` for that with a CTS.
    pub fn download(&mut self, asked: bool) -> Result<Status> {
        let data = self.stage_out(Memory::Pinned)?;
        Ok(self.wait(Then::Send { data, asked }))
    }

    fn offer(&mut self, data: Pointer) -> Result<Status> {
        let (team, device) = (&self.staging.segment.task.team, self.staging.device());
        match self.p2p.transport.epoch(team.own_peer()).zip(device.export(data.at)) {
            Some((epoch, it)) => Ok(self.rendezvous().send_rts(Handle::Ipc(epoch, it), None)),
            None => self.download(false),
        }
    }

    /// Where the message of a send is after the next event.
    fn stage_out(&self, memory: Memory) -> Result<Pointer> {
        let (staging, span) = (self.staging, self.span());
        match staging.segment.steps[self.id.index as usize].sharing {
            Sharing::None => staging.copy_to(memory, staging.locate(span)?, span.len),
            _ => staging.copy_shared(memory, span),
        }
    }

    /// Makes a bounce buffer the place where the message of a receive arrives.
    fn stage_in(&self, memory: Memory) -> Result<Pointer> {
        let skew = self.staging.locate(self.span())?.at % VECTOR;
        let skew = self.staging.kernel().map_or(0, |_| skew);
        let bounce = self.staging.bounce(memory, self.span().len, skew)?;
        *self.staging.arrival(self.id.index) = Some(bounce);
        Ok(bounce)
    }

    fn sink(pinned: Pointer) -> Sink {
        Sink { into: pinned.as_host(), op: SinkOp::Stage, non_temporal: false }
    }

    fn buffer(&self, data: Pointer) -> transport::Buffer {
        let device = Some(self.staging.buffers.device.clone());
        transport::Buffer { address: data.at, len: self.span().len, device }
    }

    /// Goes on from an RTS whose handle the device may use.
    pub fn use_handle(mut self, handle: Handle) -> Result<Status> {
        let (message, span, staging) = (self.message(), self.span(), self.staging);
        let pinned = staging.arrival(self.id.index).take().expect("the receive was staged");
        match handle {
            Handle::Network(transfer) => {
                let into = match self.action {
                    // The network does not wait for the copy of a source that lies there too.
                    Action::Recv { .. } if staging.buffers.gathered.is_empty() => {
                        staging.locate(span)
                    }
                    _ => self.stage_in(Memory::Device),
                };
                let into =
                    into.inspect_err(|_| self.p2p.transport.discard(message.peer, transfer))?;
                let into = self.buffer(into);
                // SAFETY: the span is valid, and a bounce buffer held, while the task runs or drains.
                return Ok(unsafe {
                    self.p2p.rendezvous(message).post_recv(transfer, into, Direction::Recv)
                });
            }
            Handle::Ipc(epoch, handle) => {
                if let Some(lease) = staging.device().attach(&handle, span.len) {
                    return self.perform(Pointer::on_device(staging.hold(lease)), Some(epoch));
                }
            }
            Handle::Mapped(epoch, handle) => {
                if let Some(data) = self.p2p.transport.attach(message.peer, &handle, span.len) {
                    let (at, memory) = (data.expose_provenance(), staging.device().host_memory());
                    return self.perform(Pointer { at, memory }, Some(epoch));
                }
            }
            _ => {}
        }
        *staging.arrival(self.id.index) = Some(pinned);
        Ok(self.p2p.rendezvous(message).send_cts(Self::sink(pinned)))
    }

    /// Goes on from a send or a receive. A message that has come to a bounce buffer is worked on.
    pub fn after(&mut self, status: Status) -> Result<Status> {
        let arrived = self.staging.arrival(self.id.index).take_if(|_| status == Status::Done);
        arrived.map_or(Ok(status), |message| self.perform(message, None))
    }

    /// Goes on from an event that has passed.
    pub fn resume(mut self, then: Then) -> Result<Status> {
        // SAFETY: the round holds the bounce buffer of a send.
        Ok(unsafe {
            match then {
                Then::End(None) => Status::Done,
                Then::End(Some(epoch)) => self.rendezvous().end_read(epoch),
                Then::Offer(data) => self.offer(data)?,
                Then::Compute(work) => self.compute(work)?,
                Then::Send { data, asked: true } => self.rendezvous().send_data(data.as_host()),
                Then::Send { data, .. } => {
                    self.p2p.send(self.message(), data.as_host(), None, Usage::default())
                }
            }
        })
    }

    /// Starts the step's work, whose `message` is there if it has one.
    fn perform(&mut self, message: Pointer, epoch: Option<Epoch>) -> Result<Status> {
        let ((kernel, into, inputs), staging) = (parts(self.action), self.staging);
        let [left, right] = inputs.map(|span| span.map_or(Ok(message), |it| staging.locate(it)));
        let (left, right, len) = (left?, right?, into.len);
        let work = Work { kernel, into: staging.locate(into)?, inputs: [left, right], len, epoch };
        if self.enqueue(work)? {
            return Ok(self.wait(Then::End(epoch)));
        }
        if !left.is_on_device() && !right.is_on_device() {
            return self.compute(work);
        }
        let left = staging.download(left, len)?;
        let right = if kernel == Kernel::Reduce { staging.download(right, len)? } else { left };
        Ok(self.wait(Then::Compute(Work { inputs: [left, right], ..work })))
    }

    /// Enqueues work if the device can do it, and says whether it could.
    fn enqueue(&self, Work { kernel, into, inputs, len, .. }: Work) -> Result<bool> {
        let (device, all) = (self.staging.device(), [into, inputs[0], inputs[1]]);
        if all.iter().any(|pointer| pointer.memory.is_none()) {
            return Ok(false);
        }
        let aligned = |size| all.iter().all(|pointer| pointer.at.is_multiple_of(size));
        let how = self.staging.kernel().filter(|(datatype, _)| aligned(datatype.size()));
        // SAFETY: the device reaches all three, which are valid until the step ends after an event.
        // The spans of one action hold whole elements, and are the same or disjoint.
        unsafe {
            match (kernel, how) {
                (Kernel::Copy, _) if into.at == inputs[0].at => {}
                (Kernel::Copy, _) => device.copy(into.at, inputs[0].at, len)?,
                (_, None) => return Ok(false),
                (Kernel::Reduce, Some(how)) => {
                    device.reduce(how, into.at, &inputs.map(|input| input.at), len)?;
                }
                (Kernel::Finish, Some((datatype, _))) => {
                    device.divide(datatype, into.at, len, self.staging.segment.task.team.size())?;
                }
            }
        }
        Ok(true)
    }

    /// Does work whose inputs the host can read, and enqueues the upload of its result.
    fn compute(&mut self, Work { kernel, into, inputs, len, epoch }: Work) -> Result<Status> {
        let (staging, cpu) = (self.staging, self.p2p.cpu);
        let result =
            if into.is_on_device() { staging.bounce(Memory::Pinned, len, 0)? } else { into };
        let (to, inputs) = (result.as_host(), inputs.map(|input| input.as_host().cast_const()));
        // SAFETY: all three are host memory of that length, and the same or disjoint. The upload
        // is between memory of the step and of its round.
        unsafe {
            match kernel {
                Kernel::Copy => cpu.copy(to, inputs[0], len),
                Kernel::Reduce => staging.segment.combine(to, inputs, len)?,
                Kernel::Finish => staging.segment.finish(cpu, to, inputs[0], len),
            }
            if into.is_on_device() {
                staging.device().copy(into.at, result.at, len)?;
            }
        }
        Ok(self.wait(Then::End(epoch)))
    }

    fn wait(&mut self, then: Then) -> Status {
        self.waits.push_back((self.id, self.staging.device().record(), then));
        Status::Pending
    }
}
