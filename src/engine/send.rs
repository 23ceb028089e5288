//! The sending half of the protocol.
//!
//! A message goes out at once, in as many packets as the transport likes. It is only offered when
//! the peer can pull it, or has asked for a pause. What finds no room waits in its peer's queue, so
//! a slow peer holds up nothing but its own packets.

use super::Engine;
use super::link::{Link, Peer, Stamp};
use super::matching::{Awaited, Key};
use super::operation::StepRef;
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::stash::Stash;
use super::window::Window;
use super::wire::{Header, Purpose};
use crate::algos::{Action, Span, Step};
use crate::topo::Rank;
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
    /// A whole message behind others. Whether it is sent or offered is decided when its turn comes.
    Queued(*const u8, Option<Stamp>),
    /// The `header.rest` bytes still to go.
    Data(*const u8, Option<Stamp>),
    /// The link has accepted all the data. The step ends once that no longer needs this process.
    Leaving,
    Offer(Option<Box<[u8]>>),
    /// A bare header.
    Signal {
        ends_step: bool,
    },
}

impl Outgoing {
    pub fn data(header: Header, data: *const u8, step: StepRef) -> Self {
        Self { header, body: Body::Data(data, None), step: Some(step) }
    }

    pub fn signal(header: Header, step: Option<StepRef>, ends_step: bool) -> Self {
        Self { header, body: Body::Signal { ends_step }, step }
    }

    /// Sends as much as there is room for, and says whether that was all.
    fn transmit(&mut self, link: &mut impl Link, to: Peer) -> bool {
        match &mut self.body {
            Body::Data(next, stamp) => loop {
                // SAFETY: the step has not ended, so its span is valid and nothing writes to it.
                let data = unsafe { bytes(*next, self.header.rest) };
                let Some(sent) = link.send(to, &self.header, data, *stamp) else { return false };
                if sent == data.len() {
                    self.body = Body::Leaving;
                    return link.has_sent(to);
                }
                *next = next.wrapping_add(sent);
                self.header.rest -= sent as u32;
            },
            Body::Queued(..) => unreachable!("a message is admitted before it is sent"),
            Body::Leaving => link.has_sent(to),
            Body::Offer(Some(ticket)) => link.send(to, &self.header, ticket, None).is_some(),
            _ => link.send(to, &self.header, &[], None).is_some(),
        }
    }

    /// The step that ends once all of this is sent.
    fn ends(&self) -> Option<StepRef> {
        self.step.filter(|_| matches!(self.body, Body::Leaving | Body::Signal { ends_step: true }))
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

impl<L: Link> Protocol<L> {
    #[inline(always)]
    pub fn start_send(
        &mut self,
        window: &Window<'_>,
        step: &Step,
        at: StepRef,
        to: Rank,
        data: Span,
    ) -> Outcome {
        let (to, mut header) = window.message(step, to, data.len);
        // SAFETY: the step is starting, so its span is valid and nothing writes to it.
        let mut message = unsafe { bytes(window.address(data), header.rest) };
        if message.len() >= L::IN_PLACE_FROM && self.offer_in_place(window, at, to, header, message)
        {
            return Outcome::Waiting;
        }
        let channel = &mut self.channels[to.index()];
        if channel.paused {
            return self.offer(at, to, header, None);
        }
        let stamp = step.shared.then_some(self.stamp);
        if !channel.queue.is_empty() {
            let body = Body::Queued(message.as_ptr(), stamp);
            return self.send(to, Outgoing { header, body, step: Some(at) });
        }
        self.count_unasked(to, message.len());
        if let Some(sent) = self.link.send(to, &header, message, stamp) {
            if sent == message.len() && self.link.has_sent(to) {
                return Outcome::Ended;
            } else if sent == message.len() {
                return self.send(to, Outgoing { header, body: Body::Leaving, step: Some(at) });
            }
            message = &message[sent..];
            header.rest -= sent as u32;
        }
        self.send(
            to,
            Outgoing { header, body: Body::Data(message.as_ptr(), stamp), step: Some(at) },
        )
    }

    #[cold]
    pub fn offer(
        &mut self,
        at: StepRef,
        to: Peer,
        header: Header,
        ticket: Option<&[u8]>,
    ) -> Outcome {
        let header = header.to(Purpose::Offer);
        self.expect(Awaited::new(Key::answer(to, &header), at, &header));
        self.send(
            to,
            Outgoing { header, body: Body::Offer(ticket.map(Box::from)), step: Some(at) },
        );
        Outcome::Waiting
    }

    /// Sends a message that is not in its step's span, and is not to be pulled.
    pub fn send_copy(&mut self, at: StepRef, to: Peer, header: Header, data: *const u8) -> Outcome {
        let channel = self.channel(to);
        if channel.paused {
            return self.offer(at, to, header, None);
        }
        if !channel.queue.is_empty() {
            return self
                .send(to, Outgoing { header, body: Body::Queued(data, None), step: Some(at) });
        }
        self.count_unasked(to, header.rest as usize);
        self.send(to, Outgoing::data(header, data, at))
    }

    /// Notes a message that a peer may have to stash.
    #[inline(always)]
    fn count_unasked(&mut self, to: Peer, len: usize) {
        let channel = self.channel(to);
        channel.unchecked += len + Stash::OVERHEAD;
        if channel.unchecked > LOOK_INTERVAL {
            channel.unchecked = 0;
            self.to_look_at.push(to);
        }
    }

    /// Decides about the message at the head of a queue: the peer may have asked for a pause since.
    fn admit(&mut self, to: Peer) {
        let channel = self.channel(to);
        let Some(next) = channel.queue.front_mut() else { return };
        let Outgoing { header, body: Body::Queued(data, stamp), step: Some(at) } = *next else {
            return;
        };
        if channel.paused {
            (next.header, next.body) = (header.to(Purpose::Offer), Body::Offer(None));
            self.expect(Awaited::new(Key::answer(to, &header), at, &header));
        } else {
            next.body = Body::Data(data, stamp);
            self.count_unasked(to, header.rest as usize);
        }
    }

    /// Sends now if nothing is ahead and there is room, and otherwise queues what is left.
    pub fn send(&mut self, to: Peer, mut outgoing: Outgoing) -> Outcome {
        let queue = &mut self.channels[to.index()].queue;
        if queue.is_empty() && outgoing.transmit(&mut self.link, to) {
            return Outcome::Ended;
        }
        queue.push_back(outgoing);
        self.watch(to);
        Outcome::Waiting
    }

    /// Sends a header that belongs to no step. It passes the queue, as it may be the last word.
    pub fn notify(&mut self, to: Peer, notice: Header) {
        let channel = &self.channels[to.index()];
        let behind_notice = channel.queue.iter().any(|outgoing| outgoing.step.is_none());
        if !channel.left && (behind_notice || self.link.send(to, &notice, &[], None).is_none()) {
            self.send(to, Outgoing::signal(notice, None, false));
        }
    }
}

impl<L: Link> Engine<L> {
    /// Acts on the answer to an offer.
    pub(super) fn answered(&mut self, by: Peer, header: &Header, pulled: bool) {
        let Some(Awaited { step: at, .. }) = self.protocol.stop_expecting(&Key::answer(by, header))
        else {
            return;
        };
        let window = self.slots[at.op.index()].window(at.lane);
        if !pulled && window.needs_device(at) {
            let outcome = self.protocol.stage(&window, at, true);
            return self.go_on(at, outcome);
        }
        let step = &window.steps[at.index as usize];
        let Action::Send { to, data } = step.action else { unreachable!("only sends are offered") };
        let (_, header) = window.message(step, to, data.len);
        let outgoing = Outgoing::data(header, window.address(data), at);
        if pulled || self.protocol.send(by, outgoing) == Outcome::Ended {
            self.resume(at);
        }
    }

    /// Sends from a peer's queue, and says whether anything went.
    pub(super) fn flush(&mut self, to: Peer) -> bool {
        let mut moved = false;
        // Steps that end here may queue more, which waits for the next call.
        for _ in 0..self.protocol.channel(to).queue.len() {
            // A receiver that keeps up with the whole queue must still be able to ask for a pause.
            if moved && !self.protocol.to_look_at.is_empty() {
                break;
            }
            self.protocol.admit(to);
            let queue = &mut self.protocol.channels[to.index()].queue;
            let Some(outgoing) = queue.front_mut() else { break };
            let before = outgoing.header.rest;
            if !outgoing.transmit(&mut self.protocol.link, to) {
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
