//! The endpoint for packets to one peer, and what must be sent again if it fails.
//!
//! Each packet is kept until the peer has acknowledged its number. On the next endpoint all those go
//! again under their old numbers, so the peer drops what it has. A long payload is kept only while the
//! connection lacks [`Trust`], as that costs a copy. Otherwise the peer gets a [`PacketKind::Lost`] in its
//! place, which fails that call.

use super::endpoint::{Endpoint, Request};
use super::message::Message;
use super::sys::*;
use super::trust::Trust;
use super::wire::{self, Control, Trailer};
use super::worker::Worker;
use crate::engine::{Header, PacketKind, Peer};
use crate::memory::try_reserve;
use std::collections::VecDeque;
use std::mem::{replace, take};
use std::rc::Rc;
use std::time::Instant;
use zerocopy::IntoBytes;

/// Packets are refused once this many bytes wait for room in UCX, as each costs another copy.
const MOST_PENDING: usize = 8 << 10;
/// Over TCP, UCX calls a send done while it still holds what the socket had no room for, but takes no
/// other until that has gone. So after this many bytes, a ping must follow before they count as sent.
const MOST_UNCONFIRMED: usize = 64 << 10;
/// A peer that sends nothing is asked for its acknowledgement after so many packets.
const QUERY_INTERVAL: usize = 256;

/// The two workers between which a pair's endpoints are made.
#[derive(Clone)]
pub(super) struct Route {
    pub ours: Rc<Worker>,
    /// The number of the peer's.
    pub theirs: u32,
    /// Its address, unless that is in the peer's bootstrap record.
    pub address: Option<Rc<[u8]>>,
}

/// A message that UCX has not taken, or has failed.
struct Pending {
    request: Request,
    _message: Message,
    len: usize,
    has_data: bool,
}

/// A packet's payload, or else its length.
type Kept = Result<Vec<u8>, u32>;

pub(super) struct Connection {
    pub endpoint: Endpoint,
    pending: VecDeque<Pending>,
    pending_bytes: usize,
    /// The next packet's number, and those just before it that the peer may lack.
    sequence: u32,
    unacknowledged: VecDeque<(Header, Kept)>,
    /// The memory of a short one that it has, for the next.
    recycled: Vec<u8>,
    /// The payload sent since the last ping.
    unconfirmed: usize,
    /// Whether the peer has acknowledged any packet.
    is_proven: bool,
    trust: Trust,
    spare: Message,
    me: Peer,
    /// Whether the peer is known to be on this route too.
    pub is_agreed: bool,
    /// The peer is dead, so a failure is not repaired.
    pub is_given_up: bool,
    /// Something that the peer needs has been sent since the last flush.
    pub needs_flush: bool,
    /// The last packet was an abort.
    pub has_aborted: bool,
    /// Last, as the worker outlives its endpoints and requests.
    pub route: Route,
}

pub(super) struct Flush(Request, Route);

/// What a connection has left behind on another route.
pub(super) struct Remains {
    /// With the request that [drains](Endpoint::drain) it.
    endpoint: Option<(Request, Endpoint)>,
    pending: VecDeque<Pending>,
    _route: Route,
}

impl Remains {
    /// Closes the endpoint once that is safe, and says whether UCX has let go of everything.
    pub fn try_close(&mut self) -> bool {
        self.endpoint.take_if(|(drained, _)| drained.status() != UCS_INPROGRESS);
        let has_ended = |pending: &Pending| pending.request.status() != UCS_INPROGRESS;
        self.endpoint.is_none() && self.pending.iter().all(has_ended)
    }
}

impl Connection {
    pub fn new(me: Peer, route: Route, endpoint: Endpoint, trust: Trust) -> Box<Self> {
        Box::new(Self {
            endpoint,
            pending: VecDeque::new(),
            pending_bytes: 0,
            sequence: 0,
            unacknowledged: VecDeque::new(),
            recycled: Vec::new(),
            unconfirmed: 0,
            is_proven: false,
            trust,
            spare: Message::default(),
            me,
            is_agreed: route.theirs == 0,
            is_given_up: false,
            needs_flush: false,
            has_aborted: false,
            route,
        })
    }

    /// Says how much of the payload was sent.
    #[inline]
    pub fn send(&mut self, content @ (.., trailer): (u32, &[u8], &[u8]), has_data: bool) -> usize {
        let datatype = &self.route.ours.datatype;
        // SAFETY: the message is kept until its request has ended, and the endpoint is closed first.
        let (request, sent) = unsafe { self.spare.send(&self.endpoint, datatype, content) };
        if request.status() != UCS_OK {
            let (_message, len) = (take(&mut self.spare), sent + trailer.len());
            self.pending_bytes += len;
            self.pending.push_back(Pending { request, _message, len, has_data });
        }
        sent
    }

    pub fn send_control(&mut self, kind: u32, value: u64) {
        let control = Control { from: self.me.0, kind, value };
        self.needs_flush |= kind == Control::FIN;
        // A new route makes up for them all.
        if !self.endpoint.has_failed() {
            self.send((wire::CONTROL, &[], control.as_bytes()), false);
        }
    }

    /// Says how much of the payload was sent. `expected` is the number of the peer's next packet.
    #[inline]
    pub fn send_packet(&mut self, header: &Header, payload: &[u8], expected: u32) -> Option<usize> {
        let is_notice = header.is_notice();
        if self.pending_bytes >= MOST_PENDING && !is_notice {
            return None;
        }
        // Nobody waits for these. But UCX 1.13 may abort if an endpoint is closed while it connects.
        let is_aside = header.is_departure() && self.is_proven;
        if !(header.is(PacketKind::Credit) || header.is(PacketKind::Probe) || is_aside) {
            (self.needs_flush, self.has_aborted) = (true, is_notice);
        }
        let sent = self.send_numbered(header, payload, expected);
        if self.unacknowledged.len().is_multiple_of(QUERY_INTERVAL) {
            self.send_control(Control::QUERY, 0);
        }
        Some(sent)
    }

    #[inline]
    fn send_numbered(&mut self, header: &Header, payload: &[u8], expected: u32) -> usize {
        let (from, sequence) = (self.me.0, self.sequence);
        let trailer = Trailer { header: *header, from, sequence, expected };
        let id = if payload.len() <= wire::SHORT { wire::SHORT_PACKET } else { wire::PACKET };
        let sent = self.send((id, payload, trailer.as_bytes()), header.has_data());
        let mut copy = if sent <= wire::SHORT { take(&mut self.recycled) } else { Vec::new() };
        copy.clear();
        let is_kept = sent <= wire::SHORT || (self.is_in_doubt() && try_reserve(&mut copy, sent));
        copy.extend_from_slice(&payload[..if is_kept { sent } else { 0 }]);
        self.unacknowledged.push_back((*header, is_kept.then_some(copy).ok_or(sent as u32)));
        self.sequence = sequence.wrapping_add(1);
        self.unconfirmed += sent;
        sent
    }

    fn is_in_doubt(&mut self) -> bool {
        let unacknowledged = self.unacknowledged.len();
        !self.trust.holds(self.sequence, unacknowledged, Instant::now())
            || self.endpoint.has_failed()
    }

    /// Forgets the packets before the one that the peer expects.
    #[inline]
    pub fn acknowledge(&mut self, expected: u32) {
        while self.unacknowledged.len() > self.sequence.wrapping_sub(expected) as usize {
            if let Some((_, Ok(copy))) = self.unacknowledged.pop_front()
                && copy.len() <= wire::SHORT
            {
                self.recycled = copy;
            }
            self.is_proven = true;
        }
    }

    /// Forgets the messages that UCX has sent.
    #[inline]
    pub fn reap(&mut self) {
        while let Some(Pending { request, len, .. }) = self.pending.front() {
            match request.status() {
                UCS_INPROGRESS => return,
                UCS_OK => self.pending_bytes -= len,
                // The peer would wait for ever for the missing number.
                failure => return self.endpoint.fail(failure),
            }
            self.pending.pop_front();
        }
    }

    /// Whether UCX has taken all messages, or all data if the endpoint has failed.
    #[inline]
    pub fn is_flushed(&mut self, is_tcp: bool) -> bool {
        if is_tcp && self.unconfirmed >= MOST_UNCONFIRMED {
            self.unconfirmed = 0;
            self.send_control(Control::PING, 0);
        }
        let is_needless = |it: &Pending| self.endpoint.has_failed() && !it.has_data;
        self.pending.iter().all(is_needless)
    }

    pub fn flush(&self) -> Flush {
        Flush(self.endpoint.flush(), self.route.clone())
    }

    /// Whether the peer has all that was sent before. On a new route, the flush starts again.
    pub fn has_flushed(&self, flush: &mut Flush) -> bool {
        let numbers = |route: &Route| (route.ours.number, route.theirs);
        if numbers(&flush.1) != numbers(&self.route) {
            *flush = self.flush();
        }
        flush.0.status() == UCS_OK
    }

    /// Starts nothing more for a peer that is dead.
    pub fn give_up(&mut self) {
        self.endpoint.fail(UCS_ERR_UNREACHABLE);
        (self.is_given_up, self.unacknowledged) = (true, VecDeque::new());
    }

    /// Goes over to another route, and sends again all that the peer may lack.
    #[cold]
    pub fn reroute(&mut self, route: Route, endpoint: Endpoint, expected: u32) -> Remains {
        let old = Remains {
            endpoint: Some((self.endpoint.drain(), replace(&mut self.endpoint, endpoint))),
            pending: take(&mut self.pending),
            _route: replace(&mut self.route, route),
        };
        (self.pending_bytes, self.is_agreed) = (0, false);
        self.trust.unsettle(Instant::now());
        self.sequence = self.sequence.wrapping_sub(self.unacknowledged.len() as u32);
        for (header, body) in take(&mut self.unacknowledged) {
            match body {
                Ok(payload) => self.send_again(&header, &payload, expected),
                Err(len) => self.send_loss(&header, len, expected),
            }
        }
        old
    }

    fn send_again(&mut self, header: &Header, payload: &[u8], expected: u32) {
        // If the heap is exhausted only a part goes, and so the rest is lost.
        if payload.len() > wire::SHORT && !self.spare.reserve(payload.len()) {
            return self.send_loss(header, payload.len() as u32, expected);
        }
        self.send_numbered(header, payload, expected);
    }

    fn send_loss(&mut self, header: &Header, len: u32, expected: u32) {
        let credit = header.is(PacketKind::Eager).then(|| len.to_le_bytes());
        self.send_numbered(
            &header.with(PacketKind::Lost),
            credit.as_ref().map_or(&[], |it| it),
            expected,
        );
    }
}
