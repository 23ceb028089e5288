//! The receiving half of the protocol.
//!
//! A packet that a step waits for is copied or reduced straight from the transport's memory. Any
//! other goes to the stash, so that it blocks nothing behind it.

use super::Engine;
use super::failure::disagreement;
use super::link::{Link, Packet, Peer};
use super::matching::{Awaited, Key};
use super::operation::StepRef;
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::stash::{Early, Stash};
use super::window::Window;
use super::wire::{Header, Purpose};
use crate::error::{Error, Result, error};

/// The packets taken from one peer before the others get their turn.
const BURST: usize = 64;

impl<L: Link> Engine<L> {
    /// Reads a peer's packets while steps wait for it, or regardless if `all`.
    /// Says whether there were any.
    #[inline(always)]
    pub(super) fn drain(&mut self, from: Peer, all: bool) -> bool {
        for taken in 0..BURST {
            if !all && self.protocol.channel(from).awaited == 0 {
                return taken > 0;
            }
            let Some(packet) = self.protocol.link.peek(from) else { return taken > 0 };
            self.take(from, &packet);
        }
        true
    }

    /// Acts on the packet that was just peeked at, and pops it.
    fn take(&mut self, from: Peer, packet: &Packet) {
        let (protocol, header) = (&mut self.protocol, &packet.header);
        if !header.is(Purpose::Data) && !header.is(Purpose::Offer) {
            protocol.link.pop(from);
            return self.take_signal(from, header);
        }
        let key = Key::message(from, header);
        let Some(awaited) = protocol.stop_expecting(&key) else {
            let kept = protocol.keep(key, packet);
            protocol.link.pop(from);
            return kept.unwrap_or_else(|error| self.lose(key.call, error));
        };
        let (at, begun_early) =
            (awaited.step, protocol.channel(from).stashed > 0 && protocol.stash.contains(&key));
        let window = self.slots[at.op.index()].window(at.lane);
        let outcome = if begun_early {
            protocol.join(&window, awaited, packet)
        } else {
            protocol.deliver(&window, awaited, packet, false)
        };
        protocol.link.pop(from);
        match outcome {
            Ok(Outcome::Ended) => self.resume(at),
            Ok(Outcome::Waiting) => {}
            Err(error) => self.fail(at.op, error),
        }
    }

    #[cold]
    fn take_signal(&mut self, from: Peer, header: &Header) {
        match header.purpose() {
            Some(Purpose::Ready) => self.answered(from, header, false),
            Some(Purpose::Pulled) => self.answered(from, header, true),
            Some(Purpose::Ship | Purpose::Landed | Purpose::Lost) => {
                self.take_cargo_signal(from, header)
            }
            Some(Purpose::Abort) => self.protocol.note_abort(from, header),
            Some(Purpose::Pause) => self.protocol.channel(from).paused = true,
            Some(Purpose::Resume) => self.protocol.channel(from).paused = false,
            _ => self.lose(header.call, error!(Io, "peer {from} sent a packet of an unknown kind")),
        }
    }
}

impl<L: Link> Protocol<L> {
    #[inline(always)]
    pub fn start_receive(
        &mut self,
        window: &Window<'_>,
        at: StepRef,
        from: Peer,
        header: &Header,
    ) -> Result<Outcome> {
        // Made where it is needed, so that the usual way never puts it on the stack.
        let awaited = || Awaited::new(Key::message(from, header), at, header);
        let channel = self.channel(from);
        if channel.stashed > 0 || channel.first_awaited.is_some() {
            return self.receive_stashed(window, awaited());
        }
        self.expect(awaited());
        Ok(Outcome::Waiting)
    }

    /// Adds a packet to the part of its message that the stash holds.
    #[cold]
    fn join(&mut self, window: &Window<'_>, awaited: Awaited, packet: &Packet) -> Result<Outcome> {
        self.keep(awaited.key, packet)?;
        self.receive_stashed(window, awaited)
    }

    /// Delivers a message from the stash if it is all there, and otherwise waits for it.
    #[inline(never)]
    fn receive_stashed(&mut self, window: &Window<'_>, awaited: Awaited) -> Result<Outcome> {
        let Some(mut early) = self.stash.take_whole(&awaited.key) else {
            self.expect(awaited);
            return Ok(Outcome::Waiting);
        };
        let packet = Packet { header: early.header, payload: early.payload() };
        let outcome = self.deliver(window, awaited, &packet, true);
        self.forget(early);
        outcome
    }

    /// Gives a packet to the receive that waited for it, which waits again if more are due.
    #[inline(always)]
    fn deliver(
        &mut self,
        window: &Window<'_>,
        awaited: Awaited,
        packet: &Packet,
        stashed: bool,
    ) -> Result<Outcome> {
        let (header, len, rest) = (&packet.header, packet.payload.len(), awaited.rest as usize);
        if header.signature != awaited.signature || header.rest != awaited.rest {
            return Err(mismatch(window, awaited, *header));
        }
        if window.needs_device(awaited.step) {
            return self.deliver_to_device(window, awaited, packet);
        }
        if !header.is(Purpose::Data) {
            return self.answer(window, awaited, packet);
        }
        if len > rest {
            return Err(error!(Io, "a message overran its length"));
        }
        if !stashed && !window.takes_part(awaited.step.index, len, rest) {
            return self.join(window, awaited, packet);
        }
        if !awaited.only_proof {
            // SAFETY: the payload is memory of the transport's or of the stash.
            unsafe { window.absorb(self.cpu, awaited.step.index, packet.payload, rest) }?;
        }
        if len == rest {
            return Ok(Outcome::Ended);
        }
        self.expect(Awaited { rest: (rest - len) as u32, ..awaited });
        Ok(Outcome::Waiting)
    }

    /// Stashes a packet, unless its call has been given up.
    #[cold]
    fn keep(&mut self, key: Key, packet: &Packet) -> Result<()> {
        if self.failures.is_abandoned(key.call) {
            return Ok(());
        }
        // SAFETY: the payload is readable until it is popped, after this returns.
        let weight = self.stash.add(key, &packet.header, unsafe { &*packet.payload })?;
        let channel = self.channel(key.peer);
        channel.stashed += weight;
        if channel.stashed > Stash::BUDGET && !core::mem::replace(&mut channel.pausing, true) {
            self.notify(key.peer, Header::default().to(Purpose::Pause));
        }
        Ok(())
    }

    /// Accounts for a message that has left the stash.
    pub fn forget(&mut self, early: Early) {
        let peer = early.key.peer;
        let channel = self.channel(peer);
        channel.stashed -= early.weight();
        if channel.stashed < Stash::BUDGET / 2 && core::mem::take(&mut channel.pausing) {
            self.notify(peer, Header::default().to(Purpose::Resume));
        }
        self.stash.recycle(early);
    }
}

#[cold]
fn mismatch(window: &Window<'_>, awaited: Awaited, theirs: Header) -> Error {
    let (rank, due, sent) = (window.op.team.name_of(awaited.key.peer), awaited.rest, theirs.rest);
    if awaited.signature != theirs.signature {
        return disagreement(awaited.signature, &rank, theirs.signature);
    }
    error!(
        InvalidParam,
        "ranks disagree on the counts: {rank} sent {sent} bytes where {due} were due"
    )
}
