//! The sending half of the protocol.
//!
//! A message goes out at once, in as many packets as the transport likes. It is only offered when
//! the peer can pull it, or has asked for a pause. What finds no room waits in its peer's queue, so
//! a slow peer holds up nothing but its own packets.

use super::Engine;
use super::link::{Link, Peer, Stamp, Ticket};
use super::matching::{Awaited, Key};
use super::operation::StepRef;
use super::rounds::Outcome;
use super::stash::Stash;
use super::wire::{Header, Purpose};
use crate::algos::Action;
use alloc::boxed::Box;

/// The bytes sent to a peer between looks for a pause from it.
const LOOK_INTERVAL: usize = Stash::BUDGET / 4;

pub(super) struct Outgoing {
    header: Header,
    body: Body,
    /// The step that it belongs to, and goes with if that fails.
    pub step: Option<StepRef>,
}

enum Body {
    /// The `header.rest` bytes still to go; the step ends with the last.
    Data(*const u8, Option<Stamp>),
    Offer(Option<Box<Ticket>>),
    /// A bare header.
    Signal {
        ends_step: bool,
    },
}

impl Outgoing {
    pub fn signal(header: Header, step: Option<StepRef>, ends_step: bool) -> Self {
        Self { header, body: Body::Signal { ends_step }, step }
    }

    /// Sends as much as there is room for, and says whether that was all.
    #[inline(always)]
    fn transmit(&mut self, link: &mut impl Link, to: Peer) -> bool {
        match &mut self.body {
            Body::Data(next, stamp) => loop {
                // SAFETY: the step has not ended, so its span is valid and nothing writes to it.
                let data = unsafe { bytes(*next, self.header.rest) };
                let Some(sent) = link.send(to, &self.header, data, *stamp) else { return false };
                if sent == data.len() {
                    return true;
                }
                *next = next.wrapping_add(sent);
                self.header.rest -= sent as u32;
            },
            Body::Offer(Some(ticket)) => link.send(to, &self.header, &**ticket, None).is_some(),
            _ => link.send(to, &self.header, &[], None).is_some(),
        }
    }

    /// The step that ends once all of this is sent.
    fn ends(&self) -> Option<StepRef> {
        self.step.filter(|_| matches!(self.body, Body::Data(..) | Body::Signal { ends_step: true }))
    }
}

/// # Safety
///
/// `len` bytes at `data` stay readable and unchanged while the result lives.
#[inline(always)]
unsafe fn bytes<'a>(data: *const u8, len: u32) -> &'a [u8] {
    // SAFETY: as the caller says; only an empty span may be null.
    if len == 0 { &[] } else { unsafe { core::slice::from_raw_parts(data, len as usize) } }
}

impl<L: Link> Engine<L> {
    #[inline(always)]
    pub(super) fn start_send(
        &mut self,
        at: StepRef,
        to: Peer,
        header: Header,
        data: *const u8,
        stamp: Option<Stamp>,
        may_pull: bool,
    ) -> Outcome {
        // SAFETY: the step is starting, so its span is valid and nothing writes to it.
        let message = unsafe { bytes(data, header.rest) };
        let ticket = if may_pull { self.link.ticket(to, message) } else { None };
        let channel = &mut self.channels[to.index()];
        if ticket.is_some() || channel.paused {
            self.offer(at, to, header, ticket);
            return Outcome::Waiting;
        }
        channel.unchecked += message.len() + Stash::OVERHEAD;
        if channel.unchecked > LOOK_INTERVAL {
            (channel.unchecked, channel.wants_look) = (0, true);
            self.watch(to);
        }
        self.send(to, Outgoing { header, body: Body::Data(data, stamp), step: Some(at) })
    }

    fn offer(&mut self, at: StepRef, to: Peer, header: Header, ticket: Option<Ticket>) {
        let header = header.to(Purpose::Offer);
        self.expect(Awaited::new(Key::answer(to, &header), at, &header));
        self.send(to, Outgoing { header, body: Body::Offer(ticket.map(Box::new)), step: Some(at) });
    }

    /// Acts on the answer to an offer.
    pub(super) fn answered(&mut self, by: Peer, header: &Header, pulled: bool) {
        let Some(offer) = self.stop_expecting(&Key::answer(by, header)) else { return };
        let mut window = self.window(offer.step);
        let step = window.steps()[offer.step.index as usize];
        let Action::Send { to, data } = step.action else { unreachable!() };
        let (_, header) = window.message(&step, to, data.len);
        let body = Body::Data(window.address(data), None);
        if pulled
            || self.send(by, Outgoing { header, body, step: Some(offer.step) }) == Outcome::Ended
        {
            self.resume(offer.step);
        }
    }

    /// Sends now if nothing is ahead and there is room, and otherwise queues what is left.
    #[inline(always)]
    pub(super) fn send(&mut self, to: Peer, mut outgoing: Outgoing) -> Outcome {
        let queue = &mut self.channels[to.index()].queue;
        if queue.is_empty() && outgoing.transmit(&mut self.link, to) {
            return Outcome::Ended;
        }
        queue.push_back(outgoing);
        self.watch(to);
        Outcome::Waiting
    }

    /// Sends from a peer's queue, and says whether anything went.
    pub(super) fn flush(&mut self, to: Peer) -> bool {
        let mut moved = false;
        // Steps that end here may queue more, which waits for the next call.
        for _ in 0..self.channels[to.index()].queue.len() {
            let queue = &mut self.channels[to.index()].queue;
            let Some(outgoing) = queue.front_mut() else { break };
            let before = outgoing.header.rest;
            if !outgoing.transmit(&mut self.link, to) {
                return moved || outgoing.header.rest != before;
            }
            moved = true;
            if let Some(step) = queue.pop_front().and_then(|sent| sent.ends()) {
                self.resume(step);
            }
        }
        moved
    }
}
