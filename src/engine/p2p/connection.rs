//! What is kept for each peer in use, and the list of those that progress attends to.

use super::credit::{Budget, Credit};
use super::matching::PostedQueue;
use super::{Event, Token};
use crate::engine::transport::{Generation, Peer, Transport};
use crate::engine::wire::{CallId, Header, PacketKind};
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;

/// What has found no room yet. It holds up nothing but the later packets for the same peer.
pub(super) struct Outgoing {
    pub header: Header,
    pub payload: Payload,
    /// The operation that is done once all of this is beyond this process.
    pub completes: Option<Token>,
}

pub(super) enum Payload {
    /// The `header.rest` bytes that are still to go.
    Data(*const u8, Option<Generation>),
    Control(Vec<u8>),
}

impl Payload {
    pub const NONE: Self = Self::Control(Vec::new());
}

impl Outgoing {
    /// Sends as much as there is room for, and says whether that was all.
    pub fn transmit(&mut self, transport: &mut impl Transport, to: Peer) -> bool {
        match &mut self.payload {
            Payload::Control(bytes) => transport.try_send(to, &self.header, bytes, None).is_some(),
            Payload::Data(next, generation) => loop {
                // SAFETY: the send has not ended, so its data is valid and nothing writes to it.
                let data = unsafe { bytes(*next, self.header.rest) };
                match transport.try_send(to, &self.header, data, *generation) {
                    Some(sent) if sent < data.len() => {
                        *next = next.wrapping_add(sent);
                        self.header.rest -= sent as u32;
                    }
                    sent => return sent.is_some(),
                }
            },
        }
    }
}

/// # Safety
///
/// `len` bytes at `data` stay readable and unchanged while the result lives.
#[inline(always)]
pub(super) unsafe fn bytes<'a>(data: *const u8, len: u32) -> &'a [u8] {
    // SAFETY: as the caller says; only an empty message may be null.
    if len == 0 { &[] } else { unsafe { core::slice::from_raw_parts(data, len as usize) } }
}

pub(super) struct Connection {
    pub posted: PostedQueue,
    pub queue: VecDeque<Outgoing>,
    /// The sends that the transport has accepted, but could still lose with this process.
    pub unflushed: Vec<(CallId, Token)>,
    pub credit: Credit,
    is_active: bool,
    /// The peer is gone, and all that it sent has been read.
    pub is_dead: bool,
}

impl Connection {
    #[inline(always)]
    pub fn is_sending(&self) -> bool {
        !self.queue.is_empty() || !self.unflushed.is_empty()
    }

    /// Sends from the queue, reports the sends that are done, and says whether anything moved.
    pub fn flush(
        &mut self,
        transport: &mut impl Transport,
        to: Peer,
        events: &mut Vec<Event>,
    ) -> bool {
        let mut moved = false;
        while let Some(next) = self.queue.front_mut() {
            let before = next.header.rest;
            if !next.transmit(transport, to) {
                moved |= next.header.rest != before;
                break;
            }
            self.unflushed.extend(next.completes.map(|token| (next.header.call, token)));
            self.queue.pop_front();
            moved = true;
        }
        let (before, are_all) =
            (events.len(), self.unflushed.is_empty() || transport.is_flushed(to));
        let is_done = |&mut (call, _): &mut _| are_all || transport.has_flushed_call(to, call);
        events.extend(self.unflushed.extract_if(.., is_done).map(|(_, token)| Event::Done(token)));
        moved || events.len() > before
    }

    /// Removes every trace of the calls that have failed, but for their aborts.
    pub fn purge(&mut self, has_failed: impl Fn(CallId) -> bool) {
        self.posted.retain(|call| !has_failed(call));
        self.unflushed.retain(|&(call, _)| !has_failed(call));
        self.queue.retain(|Outgoing { header, .. }| {
            let stays = header.is_notice() || !has_failed(header.call);
            if !stays && header.is(PacketKind::Eager) {
                self.credit.refund(header.rest);
            }
            stays
        });
    }

    /// The entries that a [purge](Self::purge) looks at.
    pub fn load(&self) -> usize {
        self.posted.capacity() + self.queue.len() + self.unflushed.len()
    }

    /// The operations that wait for this peer.
    pub fn waiting(&self) -> impl Iterator<Item = Token> {
        (self.posted.iter().map(|posted| posted.token))
            .chain(self.queue.iter().filter_map(|outgoing| outgoing.completes))
            .chain(self.unflushed.iter().map(|&(_, token)| token))
    }
}

pub(super) struct Connections {
    /// By peer, each made at first use.
    all: Vec<Option<Box<Connection>>>,
    /// The peers with something posted or queued, and those that have just ceased to be.
    pub active: Vec<Peer>,
    pub budget: Budget,
}

impl Connections {
    pub fn new(peers: u32, budget: Budget) -> Self {
        let all = (0..peers).map(|_| None).collect();
        Self { all, active: Vec::with_capacity(16), budget }
    }

    pub fn peers(&self) -> u32 {
        self.all.len() as u32
    }

    #[inline(always)]
    pub fn get(&mut self, peer: Peer) -> &mut Connection {
        self.all[peer.index()].get_or_insert_with(|| Self::open(self.budget))
    }

    pub fn find(&self, peer: Peer) -> Option<&Connection> {
        self.all[peer.index()].as_deref()
    }

    #[inline(always)]
    pub fn find_mut(&mut self, peer: Peer) -> Option<&mut Connection> {
        self.all.get_mut(peer.index())?.as_deref_mut()
    }

    #[cold]
    fn open(budget: Budget) -> Box<Connection> {
        // With some room, as a program may run for long before it first needs these.
        let (queue, unflushed) = (VecDeque::with_capacity(4), Vec::with_capacity(4));
        let (posted, credit) = (PostedQueue::default(), Credit::new(budget));
        Box::new(Connection { posted, queue, unflushed, credit, is_active: false, is_dead: false })
    }

    /// The connection to a peer, which progress attends to from now on.
    #[inline(always)]
    pub fn activate(&mut self, peer: Peer) -> &mut Connection {
        let connection = self.all[peer.index()].get_or_insert_with(|| Self::open(self.budget));
        if !core::mem::replace(&mut connection.is_active, true) {
            self.active.push(peer);
        }
        connection
    }

    /// Widens the window of a peer that had no credit for a message of `len` bytes.
    pub fn widen(&mut self, peer: Peer, len: u32) {
        let mut budget = self.budget;
        self.get(peer).credit.widen(len, &mut budget);
        self.budget = budget;
    }

    /// Takes the peer at this place off the active list if it has no work, and says whether it did.
    #[inline(always)]
    pub fn deactivate_if_idle(&mut self, place: usize) -> bool {
        let connection = self.get(self.active[place]);
        let is_idle = connection.posted.is_empty() && !connection.is_sending();
        if is_idle {
            connection.is_active = false;
            self.active.swap_remove(place);
        }
        is_idle
    }

    pub fn iter_active(&self) -> impl Iterator<Item = (Peer, &Connection)> {
        self.active.iter().filter_map(|&peer| Some((peer, self.find(peer)?)))
    }
}
