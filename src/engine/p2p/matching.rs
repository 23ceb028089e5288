//! The two queues of matching: posted operations that wait for a packet, and unexpected messages
//! that wait for a receive. A message has a name of its own, so neither has an order.

use super::Token;
use super::sink::Sink;
use crate::engine::aligned::{AlignedBuffer, BufferPool};
use crate::engine::transport::{Packet, Peer};
use crate::engine::wire::{CallId, Header};
use crate::error::{Result, ensure};
use crate::hash::{GOLDEN, mix};
use crate::reduce::Cpu;
use alloc::vec::Vec;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

/// The entries for which a table keeps room after a purge.
const ROOM: usize = 64;

/// A receive that waits for the next fragment, or a send that waits for the answer to its RTS.
#[derive(Clone, Copy)]
pub(super) struct Posted {
    /// What that packet must say, but for its kind.
    pub header: Header,
    pub token: Token,
    pub role: Role,
}

#[derive(Clone, Copy)]
pub(super) enum Role {
    Recv(Sink),
    /// With the message, unless that is on a device.
    Send(Option<*const u8>),
}

#[inline(always)]
fn is_same_message(a: &Header, b: &Header) -> bool {
    (a.call, a.segment, a.ordinal()) == (b.call, b.segment, b.ordinal())
}

impl Posted {
    #[inline(always)]
    fn is(&self, header: &Header, is_send: bool) -> bool {
        is_same_message(&self.header, header) && matches!(self.role, Role::Send(_)) == is_send
    }
}

/// What is posted for one peer. There is seldom more than one, which skips the table.
#[derive(Default)]
pub(super) struct PostedQueue {
    first: Option<Posted>,
    more: HashTable<Posted>,
}

impl PostedQueue {
    fn hash(header: &Header) -> u64 {
        let place = u64::from(header.segment) << 24 ^ u64::from(header.ordinal());
        mix(place, { header.call }.0)
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.first.is_none() && self.more.is_empty()
    }

    /// The bytes that the newest of them waits for.
    #[inline(always)]
    pub fn first_len(&self) -> usize {
        self.first.as_ref().map_or(0, |first| first.header.rest as usize)
    }

    #[inline(always)]
    pub fn insert(&mut self, posted: Posted) {
        if self.first.is_some() {
            self.make_room();
        }
        self.first = Some(posted);
    }

    #[inline(never)]
    fn make_room(&mut self) {
        let hash = |posted: &Posted| Self::hash(&posted.header);
        self.first.take().map(|first| self.more.insert_unique(hash(&first), first, hash));
    }

    /// The send or the receive of the message that a header speaks of.
    #[inline(always)]
    pub fn remove(&mut self, header: &Header, is_send: bool) -> Option<Posted> {
        self.first.take_if(|first| first.is(header, is_send)).or_else(|| {
            let found = self.more.find_entry(Self::hash(header), |it| it.is(header, is_send));
            Some(found.ok()?.remove().0)
        })
    }

    /// The send of the message that a header speaks of.
    pub fn find_send(&self, header: &Header) -> Option<&Posted> {
        let is_it = |posted: &Posted| posted.is(header, true);
        self.first
            .as_ref()
            .filter(|it| is_it(it))
            .or_else(|| self.more.find(Self::hash(header), is_it))
    }

    /// Serves the first receive, if the packet is its whole message, and gives its token.
    #[inline(always)]
    pub fn complete_first(&mut self, cpu: Cpu, packet: &Packet) -> Option<Token> {
        let Some(Posted { header, token, role: Role::Recv(sink) }) = &self.first else {
            return None;
        };
        let token = packet.is_all_of(header).then_some(*token)?;
        // SAFETY: the payload is the transport's, and the sink has room for the message.
        unsafe { sink.consume(cpu, packet.payload) };
        self.first = None;
        Some(token)
    }

    pub fn retain(&mut self, keep: impl Fn(CallId) -> bool) {
        self.first.take_if(|first| !keep(first.header.call));
        self.more.retain(|posted| keep(posted.header.call));
        self.more.shrink_to(ROOM.max(4 * self.more.len()), |posted| Self::hash(&posted.header));
    }

    pub fn capacity(&self) -> usize {
        self.more.capacity()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Posted> {
        self.first.iter().chain(&self.more)
    }
}

/// An RTS, or the fragments of an eager message that have come so far, joined.
pub(super) struct Unexpected {
    pub from: Peer,
    /// That of the first packet.
    pub header: Header,
    pub buffer: AlignedBuffer,
    len: usize,
}

impl Unexpected {
    pub fn as_packet(&mut self) -> Packet {
        let payload = core::ptr::slice_from_raw_parts(self.buffer.as_ptr(), self.len);
        Packet { header: self.header, payload }
    }
}

/// The unexpected messages of all peers. Those of one peer and call share a hash.
#[derive(Default)]
pub(super) struct UnexpectedQueue(HashTable<Unexpected>);

impl UnexpectedQueue {
    fn hash(from: Peer, call: CallId) -> u64 {
        let spread = call.0.wrapping_add(u64::from(from.0) << 32).wrapping_mul(GOLDEN);
        spread ^ spread >> 32
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Unexpected> {
        self.0.iter()
    }

    pub fn contains(&self, from: Peer, call: CallId) -> bool {
        let is_it = |it: &Unexpected| (it.from, it.header.call) == (from, call);
        self.0.find(Self::hash(from, call), is_it).is_some()
    }

    /// Keeps a packet. After an error, it has kept none of it.
    pub fn add(
        &mut self,
        from: Peer,
        header: &Header,
        payload: &[u8],
        pool: &mut BufferPool,
    ) -> Result<()> {
        let is_it = |it: &Unexpected| it.from == from && is_same_message(&it.header, header);
        let rehash = |it: &Unexpected| Self::hash(it.from, it.header.call);
        let room = if header.has_data() { header.rest as usize } else { payload.len() };
        ensure!(payload.len() <= room, Io, "a message overran its length");
        ensure!(self.0.try_reserve(1, rehash).is_ok(), NoMemory, "no memory for one more message");
        let message = match self.0.entry(Self::hash(from, header.call), is_it, rehash) {
            Entry::Occupied(entry) => {
                let (first, len) = (entry.get().header, entry.get().len);
                let follows = first.has_data() && first.rest as usize == len + room;
                ensure!(follows && header.has_data(), Io, "a message came twice");
                entry.into_mut()
            }
            Entry::Vacant(entry) => {
                let buffer = pool.take(room)?;
                entry.insert(Unexpected { from, header: *header, buffer, len: 0 }).into_mut()
            }
        };
        // SAFETY: the buffer fits the whole message, of which the checks leave room for this part.
        unsafe {
            let end = message.buffer.as_ptr().add(message.len);
            end.copy_from_nonoverlapping(payload.as_ptr(), payload.len());
        }
        message.len += payload.len();
        Ok(())
    }

    pub fn remove(&mut self, from: Peer, header: &Header) -> Option<Unexpected> {
        self.remove_if(from, header.call, |other| is_same_message(other, header))
    }

    /// Any one message of a peer and call that `is_wanted`.
    pub fn remove_if(
        &mut self,
        from: Peer,
        call: CallId,
        is_wanted: impl Fn(&Header) -> bool,
    ) -> Option<Unexpected> {
        let is_it =
            |it: &Unexpected| (it.from, it.header.call) == (from, call) && is_wanted(&it.header);
        Some(self.0.find_entry(Self::hash(from, call), is_it).ok()?.remove().0)
    }

    pub fn extract(&mut self, of: impl Fn(CallId) -> bool) -> Vec<Unexpected> {
        let extracted = self.0.extract_if(|message| of(message.header.call)).collect();
        self.0.shrink_to(ROOM.max(4 * self.0.len()), |it| Self::hash(it.from, it.header.call));
        extracted
    }

    pub fn capacity(&self) -> usize {
        self.0.capacity()
    }
}
