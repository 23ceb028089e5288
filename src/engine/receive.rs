//! The receiving half of the protocol.
//!
//! A packet that a step waits for is copied or reduced straight from the transport's memory. Any
//! other goes to the stash, so that it blocks nothing behind it.

use super::Engine;
use super::call::Reduction;
use super::link::{Link, Packet, Peer, Ticket};
use super::matching::{Awaited, Key};
use super::operation::StepRef;
use super::rounds::Outcome;
use super::send::Outgoing;
use super::stash::{Early, Stash};
use super::wire::{Header, Purpose};
use crate::algos::{Action, Operand};
use crate::error::{Error, Result, error};

/// The packets taken from one peer before the others get their turn.
const BURST: usize = 64;

/// How far a packet took the receive that waited for it.
enum Delivery {
    Ended,
    /// More packets are due.
    Partial,
    /// The receive needs no more packets, and ends when its answer has been sent.
    Answering,
    /// The packet must be joined with the rest of its message first.
    Uneven,
}

impl<L: Link> Engine<L> {
    #[inline(always)]
    pub(super) fn start_receive(
        &mut self,
        at: StepRef,
        from: Peer,
        header: &Header,
    ) -> Result<Outcome> {
        let awaited = Awaited::new(Key::message(from, header), at, header);
        if self.channels[from.index()].stashed > 0 {
            return self.receive_stashed(awaited);
        }
        self.expect(awaited);
        Ok(Outcome::Waiting)
    }

    /// Reads a peer's packets while steps wait for it, or regardless if `all`.
    /// Says whether there were any.
    #[inline(always)]
    pub(super) fn drain(&mut self, from: Peer, all: bool) -> bool {
        for taken in 0..BURST {
            let wanted = all || self.channels[from.index()].awaited > 0;
            let Some(packet) = wanted.then(|| self.link.peek(from)).flatten() else {
                return taken > 0;
            };
            self.take(from, packet);
        }
        true
    }

    /// Acts on the packet that was just peeked at, and pops it.
    fn take(&mut self, from: Peer, packet: Packet) {
        let header = &packet.header;
        let purpose = header.purpose();
        if let Some(Purpose::Data | Purpose::Offer) = purpose {
            let ended = self.receive(Key::message(from, header), packet);
            self.link.pop(from);
            return ended.into_iter().for_each(|step| self.resume(step));
        }
        self.link.pop(from);
        match purpose {
            Some(Purpose::Ready) => self.answered(from, header, false),
            Some(Purpose::Pulled) => self.answered(from, header, true),
            Some(Purpose::Abort) => self.note_abort(from, header),
            Some(Purpose::Pause) => self.channels[from.index()].paused = true,
            Some(Purpose::Resume) => self.channels[from.index()].paused = false,
            _ => self.fail_all(&error!(Io, "peer {from} sent a packet of an unknown kind")),
        }
    }

    /// Gives the step that this packet ended, if any.
    #[inline(always)]
    fn receive(&mut self, key: Key, packet: Packet) -> Option<StepRef> {
        let begun_early = self.channels[key.peer.index()].stashed > 0 && self.stash.contains(&key);
        let Some(mut awaited) = self.stop_expecting(&key) else {
            self.keep(key, packet);
            return None;
        };
        let delivery = if begun_early {
            Ok(Delivery::Uneven)
        } else {
            self.deliver(&mut awaited, packet, false)
        };
        let outcome = match delivery {
            Ok(Delivery::Uneven) if self.keep(key, packet) => self.receive_stashed(awaited),
            Ok(Delivery::Uneven) => return None,
            Ok(delivery) => Ok(self.settle(awaited, delivery)),
            Err(error) => Err(error),
        };
        match outcome {
            Ok(outcome) => (outcome == Outcome::Ended).then_some(awaited.step),
            Err(error) => {
                self.fail(awaited.step.op, error);
                None
            }
        }
    }

    /// Delivers a message from the stash if it is all there, and otherwise waits for it.
    fn receive_stashed(&mut self, mut awaited: Awaited) -> Result<Outcome> {
        let Some(mut early) = self.stash.take_whole(&awaited.key) else {
            return Ok(self.settle(awaited, Delivery::Partial));
        };
        let packet = Packet { header: early.header, payload: early.payload() };
        let delivery = self.deliver(&mut awaited, packet, true);
        self.forget(early);
        Ok(self.settle(awaited, delivery?))
    }

    #[inline(always)]
    fn settle(&mut self, awaited: Awaited, delivery: Delivery) -> Outcome {
        match delivery {
            Delivery::Ended => return Outcome::Ended,
            Delivery::Partial | Delivery::Uneven => self.expect(awaited),
            Delivery::Answering => {}
        }
        Outcome::Waiting
    }

    #[inline(always)]
    fn deliver(&mut self, awaited: &mut Awaited, packet: Packet, whole: bool) -> Result<Delivery> {
        let (header, len) = (&packet.header, packet.payload.len());
        if header.signature != awaited.signature || header.rest != awaited.rest {
            return Err(self.disagreement(awaited, header));
        }
        if header.purpose() == Some(Purpose::Offer) {
            return Ok(self.answer(awaited, packet));
        }
        let rest = awaited.rest as usize;
        if len > rest {
            return Err(error!(Io, "a message from peer {} overran its length", awaited.key.peer));
        }
        let (cpu, index, data) = (self.cpu, awaited.step.index, packet.payload.cast::<u8>());
        let mut window = self.window(awaited.step);
        match window.steps()[index as usize].action {
            // SAFETY: the payload is `len` bytes of the transport's or the stash's memory.
            Action::Recv { into, .. } => unsafe {
                window.copy(cpu, index, into.part(into.len - rest, len), data);
            },
            Action::RecvReduce { with, into, .. } => {
                // A client's callback is given whole messages, which the stash also aligns.
                let custom = matches!(window.op.reduction, Reduction::Custom(_));
                if !whole && (custom || len != rest && len % window.op.plan.shape().element != 0) {
                    return Ok(Delivery::Uneven);
                }
                let done = into.len - rest;
                let (left, right) = match with {
                    Operand::Left(own) => (window.address(own.part(done, len)).cast_const(), data),
                    Operand::Right(own) => (data, window.address(own.part(done, len)).cast_const()),
                };
                // SAFETY: as for a copy; the local operand is `into` itself or disjoint from it.
                unsafe { window.reduce(index, into.part(done, len), left, right) }?;
            }
            _ => unreachable!("only receives wait for messages"),
        }
        awaited.rest -= len as u32;
        Ok(if awaited.rest == 0 { Delivery::Ended } else { Delivery::Partial })
    }

    /// Pulls an offered message if it can, and otherwise asks for it.
    fn answer(&mut self, awaited: &Awaited, offer: Packet) -> Delivery {
        let (from, step) = (awaited.key.peer, awaited.step);
        // SAFETY: the payload is readable until it is popped or forgotten, after this returns.
        let ticket = <&Ticket>::try_from(unsafe { &*offer.payload });
        let mut window = self.window(step);
        let pulled = match (window.steps()[step.index as usize].action, ticket) {
            (Action::Recv { into, .. }, Ok(ticket)) => {
                let into = core::ptr::slice_from_raw_parts_mut(window.address(into), into.len);
                // SAFETY: the span belongs to this receive, which has not ended.
                unsafe { self.link.pull(from, ticket, into) }
            }
            _ => false,
        };
        let header = offer.header.to(if pulled { Purpose::Pulled } else { Purpose::Ready });
        match (pulled, self.send(from, Outgoing::signal(header, Some(step), pulled))) {
            (true, Outcome::Ended) => Delivery::Ended,
            (true, Outcome::Waiting) => Delivery::Answering,
            (false, _) => Delivery::Partial,
        }
    }

    /// Stashes a packet. If that fails, so do the call and all that runs, and this says `false`.
    fn keep(&mut self, key: Key, packet: Packet) -> bool {
        if self.failures.is_abandoned(key.call) {
            return true;
        }
        // SAFETY: the payload is readable until it is popped, after this returns.
        match self.stash.add(key, &packet.header, unsafe { &*packet.payload }) {
            Ok(weight) => {
                let channel = &mut self.channels[key.peer.index()];
                channel.stashed += weight;
                if channel.stashed > Stash::BUDGET
                    && !core::mem::replace(&mut channel.pausing, true)
                {
                    self.notify(key.peer, Header::default().to(Purpose::Pause));
                }
                true
            }
            Err(error) => {
                self.lose(key.call, &error);
                false
            }
        }
    }

    /// Accounts for a message that has left the stash.
    pub(super) fn forget(&mut self, early: Early) {
        let peer = early.key.peer;
        let channel = &mut self.channels[peer.index()];
        channel.stashed -= early.weight();
        if channel.stashed < Stash::BUDGET / 2 && core::mem::take(&mut channel.pausing) {
            self.notify(peer, Header::default().to(Purpose::Resume));
        }
        self.stash.recycle(early);
    }

    pub(super) fn notify(&mut self, to: Peer, notice: Header) {
        self.send(to, Outgoing::signal(notice, None, false));
    }

    #[cold]
    fn disagreement(&mut self, awaited: &Awaited, theirs: &Header) -> Error {
        let rank = self.name_of(awaited.step.op, awaited.key.peer);
        let (ours, signature, rest) = (awaited.signature, theirs.signature, theirs.rest);
        if ours == signature {
            let expected = awaited.rest;
            return error!(
                InvalidParam,
                "ranks disagree on the counts: {rank} sent {rest} bytes where {expected} were due"
            );
        }
        error!(
            InvalidParam,
            "ranks disagree: this rank called {ours}, but {rank} called {signature}"
        )
    }
}
