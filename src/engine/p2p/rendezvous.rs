//! One end of a message that waits with its sender. The [`Handle`] of its RTS says how it goes on:
//!
//! ```text
//!   None, or a handle     Cma, Mapped, Ipc     Cooperative               Network
//!   that cannot be used
//!   S ---- RTS ---> R     S ---- RTS ---> R    S ------ RTS -------> R   S ---- RTS ---> R
//!   S <--- CTS ---- R     S     R reads it     S <--- INVITATION --- R   S == transfer ==> R
//!   S --- DATA ---> R     S <--- FIN ---- R    S writes a part, R too    each gets a completion
//!                                              S <------ FIN ------- R
//! ```
//!
//! A sender that has not taken up an invitation by the time its receiver has done its own part is
//! too late, and the receiver does the rest. So neither ever waits for the other to start.

use super::connection::{Outgoing, Payload};
use super::matching::Role;
use super::transfers::{Direction, Transfer};
use super::{Event, Message, P2p, Sink, SinkOp, Status};
use crate::engine::transport::{Buffer, Cooperation, FRAGMENT_ALIGN, Transport, Usage};
use crate::engine::wire::{Epoch, Handle, Invitation, PacketKind};
use crate::error::{Error, Result, error};
use crate::reduce::{Datatype, Op, Reducer};
use alloc::boxed::Box;
use core::ptr::{slice_from_raw_parts, slice_from_raw_parts_mut};
use zerocopy::IntoBytes;

pub(in crate::engine) struct Rendezvous<'a, T> {
    pub(super) p2p: &'a mut P2p<T>,
    pub(super) message: Message,
}

impl<T: Transport> Rendezvous<'_, T> {
    fn len(&self) -> usize {
        self.message.header.rest as usize
    }

    /// Sends a packet about the message, which may be the one that `ends` this side's part.
    fn send(&mut self, kind: PacketKind, payload: Payload, ends: bool) -> Status {
        let Message { peer, header, token } = self.message;
        let (header, completes) = (header.with(kind), ends.then_some(token));
        self.p2p.enqueue(peer, Outgoing { header, payload, completes })
    }

    fn lose(self, error: Error) -> Status {
        self.p2p.lose(self.message.peer, self.message.header.call, error)
    }

    // The sender

    /// Without `data`, a CTS comes back as an [`Event::Cts`].
    pub fn send_rts(mut self, handle: Handle, data: Option<*const u8>) -> Status {
        self.p2p.post(self.message, Role::Send(data));
        self.send(PacketKind::Rts, Payload::Control(handle.encode()), false)
    }

    /// Answers a CTS.
    ///
    /// # Safety
    ///
    /// As for [`P2p::send`].
    pub unsafe fn send_data(mut self, data: *const u8) -> Status {
        self.send(PacketKind::Data, Payload::Data(data, None), true)
    }

    /// Has the network move a message that its transport [prefers](Transport::prefers_transfer) to.
    ///
    /// # Safety
    ///
    /// As for [`P2p::send`].
    pub unsafe fn post_send(self, data: Buffer) -> Status {
        let Self { p2p, message } = self;
        let (id, rts) = (p2p.transfers.next_id(), message.header.with(PacketKind::Rts));
        // SAFETY: the caller's promise.
        unsafe { p2p.transport.post_send(message.peer, &rts, data, id) };
        p2p.transfers.insert(id, message, Direction::Send);
        Status::Pending
    }

    /// Copies or reduces the end of the message into its receiver's buffer, unless it is
    /// too late.
    ///
    /// # Safety
    ///
    /// The message is at `data`.
    pub(super) unsafe fn accept(self, invitation: &Invitation, data: *const u8) {
        let &Invitation { ref handle, start, arithmetic, own_is_left, non_temporal } = invitation;
        let (start, cpu, [datatype, op]) =
            (start as usize, self.p2p.cpu, arithmetic.map(usize::from));
        let reducer = Datatype::ALL.get(datatype).zip(Op::ALL.get(op));
        let reducer = reducer.and_then(|(&datatype, &op)| Reducer::new(cpu, datatype, op));
        let is_cut_well = start <= self.len() && start.is_multiple_of(FRAGMENT_ALIGN);
        if !is_cut_well || (reducer.is_none() && arithmetic != Invitation::COPY) {
            return;
        }
        let part = slice_from_raw_parts(data.wrapping_add(start), self.len() - start);
        self.p2p.transport.accept(self.message.peer, handle, part.len(), |into, own| {
            let reduce = |reducer| SinkOp::Reduce { reducer, own, own_is_left: own_is_left != 0 };
            let op = reducer.map_or(SinkOp::Copy, reduce);
            // SAFETY: the transport has mapped so many bytes at both, of another rank's.
            unsafe { Sink { into, op, non_temporal: non_temporal != 0 }.consume(cpu, part) };
        });
    }

    // The receiver

    /// Gets at the message through its handle if it can, and otherwise asks for it.
    pub(super) fn answer(self, sink: Sink, handle: Handle) -> Status {
        let (peer, len) = (self.message.peer, self.len());
        let transport = &mut self.p2p.transport;
        let (handle, is_idle) = match handle {
            Handle::Cooperative(epoch, mapped) => (Handle::Mapped(epoch, mapped), true),
            other => (other, false),
        };
        let device_can = |transport: &mut T| match handle {
            Handle::Ipc(epoch, _) | Handle::Mapped(epoch, _) => {
                transport.epoch(peer) == Some(epoch)
            }
            Handle::Network(_) => transport.prefers_transfer(peer, len, Usage::ON_DEVICE),
            _ => false,
        };
        match handle {
            _ if matches!(sink.op, SinkOp::Stage) && device_can(transport) => {
                self.p2p.events.push(Event::Rts(self.message.token, Box::new(handle)));
                return Status::Pending;
            }
            Handle::Network(transfer) => return self.recv_transfer(sink, transfer),
            Handle::Cma(epoch, cma) if sink.copies() => {
                let into = slice_from_raw_parts_mut(sink.into, len);
                // SAFETY: the sink has room for the message.
                if unsafe { transport.read(peer, &cma, into) } {
                    return self.end_read(epoch);
                }
            }
            Handle::Mapped(epoch, mapped) if transport.epoch(peer) == Some(epoch) => {
                if let Some(data) = transport.attach(peer, &mapped, len) {
                    // SAFETY: the transport has mapped the message there.
                    return unsafe { self.read(sink, data, epoch, is_idle) };
                }
            }
            Handle::None => {
                self.p2p.connections.widen(peer, self.message.header.rest);
                self.p2p.send_credit(peer);
            }
            _ => {}
        }
        self.send_cts(sink)
    }

    /// Reads the message in place, with the help of a sender that `is_idle`.
    ///
    /// # Safety
    ///
    /// It is readable at `data`, in another rank's memory.
    unsafe fn read(
        mut self,
        mut sink: Sink,
        data: *const u8,
        epoch: Epoch,
        is_idle: bool,
    ) -> Status {
        let (Message { peer, .. }, len, cpu) = (self.message, self.len(), self.p2p.cpu);
        let start = (is_idle && self.p2p.may_cooperate).then(|| self.invite(sink)).flatten();
        // SAFETY: the caller's promise, and the sink has room for the message.
        unsafe { sink.consume(cpu, slice_from_raw_parts(data, start.unwrap_or(len))) };
        let Some(start) = start else { return self.end_read(epoch) };
        let id = self.p2p.transfers.next_id();
        match self.p2p.transport.withdraw(peer, id) {
            Cooperation::Done => {}
            Cooperation::Withdrawn => {
                sink.advance(start);
                // SAFETY: as above.
                unsafe { sink.consume(cpu, slice_from_raw_parts(data.add(start), len - start)) };
            }
            Cooperation::Writing => {
                self.p2p.transfers.insert(id, self.message, Direction::Cooperative(epoch));
                return Status::Pending;
            }
        }
        self.end_read(epoch)
    }

    /// Invites the sender, if it can reach the sink's memory, and gives where its part starts.
    fn invite(&mut self, sink: Sink) -> Option<usize> {
        let (arithmetic, own, own_is_left) = match sink.op {
            SinkOp::Copy => (Invitation::COPY, None, false),
            SinkOp::Reduce { reducer, own, own_is_left } => {
                let (datatype, op) = reducer.arithmetic();
                ([datatype as u8, op as u8], Some(own), own_is_left)
            }
            SinkOp::Stage | SinkOp::Discard => return None,
        };
        let (Message { peer, header, .. }, transport) = (self.message, &mut self.p2p.transport);
        // SAFETY: the sink's memory is valid until the receive has ended and let go of it.
        let (handle, start) = unsafe { transport.invite(peer, sink.into, own, header.rest as _) }?;
        let invitation = Invitation {
            handle,
            start: start as u32,
            arithmetic,
            own_is_left: own_is_left.into(),
            non_temporal: sink.non_temporal.into(),
        };
        // If it finds no room, it is never accepted.
        transport.try_send(peer, &header.with(PacketKind::Invitation), invitation.as_bytes(), None);
        Some(start)
    }

    /// Asks for the data of a message whose RTS has come.
    pub fn send_cts(mut self, sink: Sink) -> Status {
        self.send(PacketKind::Cts, Payload::NONE, false);
        self.p2p.post(self.message, Role::Recv(sink))
    }

    /// Ends a receive that has read its message through a handle of this epoch.
    ///
    /// A sender that fails ends its epoch before its client may reuse the buffer. That may have been
    /// for another call, and a reduction cannot be done again. So the receive then asks for the data
    /// only to drop it: it comes if the send has outlived the read, and an abort comes otherwise.
    pub fn end_read(mut self, epoch: Epoch) -> Status {
        match self.p2p.transport.epoch(self.message.peer) == Some(epoch) {
            true => self.send(PacketKind::Fin, Payload::NONE, true),
            false => self.send_cts(Sink::DISCARD),
        }
    }

    fn recv_transfer(self, sink: Sink, transfer: u64) -> Status {
        let len = self.len();
        let (into, direction) = match (!sink.copies()).then(|| self.p2p.pool.take(len)) {
            None => (sink.into, Direction::Recv),
            Some(Ok(mut buffer)) => (buffer.as_ptr(), Direction::Bounce(buffer, sink)),
            Some(Err(error)) => {
                self.p2p.transport.discard(self.message.peer, transfer);
                return self.lose(error);
            }
        };
        let into = Buffer { address: into.expose_provenance(), len, device: None };
        // SAFETY: the sink has room for the message, and the transfer keeps its bounce buffer.
        unsafe { self.post_recv(transfer, into, direction) }
    }

    /// Has the network move the message of a [`Handle::Network`].
    ///
    /// # Safety
    ///
    /// As for [`P2p::send`].
    pub unsafe fn post_recv(self, transfer: u64, into: Buffer, how: Direction) -> Status {
        let id = self.p2p.transfers.next_id();
        // SAFETY: the caller's promise.
        if !unsafe { self.p2p.transport.post_recv(self.message.peer, transfer, into, id) } {
            return self.lose(error!(Io, "a transfer was withdrawn"));
        }
        self.p2p.transfers.insert(id, self.message, how);
        Status::Pending
    }

    // Either

    /// Goes on from the completion of its transfer.
    pub(super) fn end_transfer(self, transfer: &mut Transfer, result: Result<()>) -> Status {
        let Message { peer, header, .. } = self.message;
        let is_recv = !matches!(transfer.direction, Direction::Send);
        match (result, &mut transfer.direction) {
            _ if transfer.is_cancelled => Status::Pending,
            // It waits like any receive, and so ends with its peer's reason.
            _ if is_recv && self.p2p.failures.has_aborted(peer, header.call) => {
                self.p2p.post(self.message, Role::Recv(Sink::DISCARD))
            }
            (Err(error), _) => self.lose(error),
            (Ok(()), &mut Direction::Cooperative(epoch)) => self.end_read(epoch),
            (Ok(()), direction) => {
                if let Direction::Bounce(buffer, sink) = direction {
                    let data = slice_from_raw_parts(buffer.as_ptr(), self.len());
                    // SAFETY: the buffer holds the message, and the sink has room for it.
                    unsafe { sink.consume(self.p2p.cpu, data) };
                }
                // The transport may owe the sender its word on that.
                self.p2p.end_when_flushed(self.message)
            }
        }
    }
}
