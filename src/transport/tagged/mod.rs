//! The transport between nodes over a client's own tagged messages, such as an MPI's.
//!
//! A packet is one message with tag 0, which lands in one of a few receives from any rank. A long
//! message goes from buffer to buffer, with a tag of its own, right behind the RTS that names it:
//!
//! ```text
//!   S ---- RTS, tag 0 -----> R   posts the receive
//!   S ==== data, tag n ====> R   by the network's own rendezvous
//! ```
//!
//! A send cannot be taken back. So a transfer that is not wanted is received and thrown away, and
//! one that is cancelled ends only when its peer has done that, or has left.

mod frame;
mod pair;
mod point_to_point;
#[cfg(test)]
mod tests;

pub use point_to_point::{PointToPoint, Posted};

use super::Link;
use crate::config::log::log;
use crate::engine::{
    AlignedBuffer, Buffer, Completion, Generation, Handle, Header, Packet, PacketKind, Peer,
    TransferId, Transport, Usage,
};
use crate::error::error;
use frame::{Envelope, Frame, Frames, LONGEST_PAYLOAD};
use pair::Pairs;
use std::io;
use std::mem::take;
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};
use std::time::{Duration, Instant};

const PACKET_TAG: u32 = 0;
/// The receives for packets. What finds none waits within the network.
const RECEIVES: usize = 8;
/// The packets with data that may be on their way to one peer.
const UNFLUSHED: u32 = 16;
/// The requests that one progress call tests.
const TESTED: usize = 64;
/// From here on, the two copies of packets cost more than a transfer's RTS and handshake.
const TRANSFER_FROM: usize = 2 * LONGEST_PAYLOAD + 1;
/// How long a rank that leaves waits for its peers, and then for the network.
const PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 5 });

/// What a request is for, with the memory that it needs.
enum Purpose {
    Arrival(Frame),
    Departure { to: Peer, frame: Frame, is_awaited: bool },
    Transfer { peer: Peer, id: TransferId },
    Discard(#[expect(dead_code, reason = "the network writes to it")] AlignedBuffer),
}

pub(crate) struct Tagged {
    network: Box<dyn PointToPoint>,
    me: Peer,
    /// How many tags there are for transfers.
    tags: u64,
    pairs: Pairs,
    frames: Frames,
    /// What is posted, and at the same place in the next, what for.
    requests: Vec<Posted>,
    purposes: Vec<Purpose>,
    next_tested: usize,
    ended: Vec<usize>,
    completions: Vec<Completion>,
    /// The engine asks for the doorbells after each completion, which needs no second test.
    has_just_completed: bool,
    rung: Vec<Peer>,
    /// Whether a receive for packets is posted again when it ends.
    is_listening: bool,
    /// The network has reported an error, so all peers count as dead.
    has_failed: bool,
}

impl Tagged {
    /// Not measured, as the order of a reduction follows from it.
    pub const LINK: Link = Link { latency_ns: 5_000, overhead_ns: 2_500, bytes_per_us: 3_000 };

    pub fn new(network: Box<dyn PointToPoint>, me: Peer, peers: u32) -> Box<Self> {
        let mut tagged = Box::new(Self {
            tags: network.largest_tag().into(),
            network,
            me,
            pairs: Pairs::new(peers),
            frames: Frames::default(),
            requests: Vec::new(),
            purposes: Vec::new(),
            next_tested: 0,
            ended: Vec::new(),
            completions: Vec::new(),
            has_just_completed: false,
            rung: Vec::new(),
            is_listening: true,
            has_failed: false,
        });
        (0..RECEIVES).for_each(|_| tagged.listen());
        tagged
    }

    fn tag_of(&self, transfer: u64) -> u32 {
        PACKET_TAG + 1 + (transfer % self.tags) as u32
    }

    fn track(&mut self, request: io::Result<Posted>, purpose: Purpose) {
        match request {
            Ok(request) => {
                self.requests.push(request);
                self.purposes.push(purpose);
            }
            Err(why) => {
                self.fail(why);
                self.lose(&purpose);
            }
        }
    }

    fn untrack(&mut self, place: usize) -> (Posted, Purpose) {
        (self.requests.swap_remove(place), self.purposes.swap_remove(place))
    }

    fn listen(&mut self) {
        let mut frame = self.frames.take();
        // SAFETY: the frame is kept with the request.
        let request = unsafe { self.network.recv(None, PACKET_TAG, frame.room()) };
        self.track(request, Purpose::Arrival(frame));
    }

    fn send_frame(&mut self, to: Peer, envelope: &Envelope, payload: &[u8], is_awaited: bool) {
        let frame = self.frames.filled(envelope, payload);
        // SAFETY: the frame is kept with the request.
        let request = unsafe { self.network.send(to.0, PACKET_TAG, frame.bytes()) };
        self.track(request, Purpose::Departure { to, frame, is_awaited });
    }

    /// Tests the next few requests, and says whether any has ended.
    fn poll(&mut self) -> bool {
        let first = if self.next_tested < self.requests.len() { self.next_tested } else { 0 };
        self.next_tested = first + TESTED;
        let tested = &self.requests[first..self.requests.len().min(self.next_tested)];
        // SAFETY: a request is forgotten when it ends.
        if let Err(why) = unsafe { self.network.test(tested, &mut self.ended) } {
            self.fail(why);
        }
        let moved = !self.ended.is_empty();
        // From the last, so that the others keep their places.
        self.ended.sort_unstable();
        while let Some(place) = self.ended.pop() {
            let (_, purpose) = self.untrack(first + place);
            self.end(purpose);
        }
        moved
    }

    fn end(&mut self, purpose: Purpose) {
        match purpose {
            _ if self.has_failed => self.lose(&purpose),
            Purpose::Arrival(frame) => self.arrive(frame),
            Purpose::Departure { to, frame, is_awaited } => {
                self.pairs.get(to).unflushed -= u32::from(is_awaited);
                self.frames.put(frame);
            }
            Purpose::Transfer { id, .. } => {
                self.completions.push(Completion { id, result: Ok(()) });
            }
            Purpose::Discard(_) => {}
        }
    }

    fn arrive(&mut self, mut frame: Frame) {
        // SAFETY: its receive has ended, and only frames bear that tag.
        unsafe { frame.settle() };
        let from = Peer(frame.envelope().from);
        if from.0 < self.pairs.len() {
            let pair = self.pairs.get(from);
            if pair.accept(self.frames.kept(frame), &mut self.frames) && !pair.has_rung {
                pair.has_rung = true;
                self.rung.push(from);
            }
        }
        if self.is_listening {
            self.listen();
        }
    }

    #[cold]
    fn fail(&mut self, why: impl std::fmt::Display) {
        if !std::mem::replace(&mut self.has_failed, true) {
            log!(Error, "peer {} has lost its network: {why}", self.me);
        }
    }

    /// A packet that is lost stays unflushed, so its step waits until the peer is found dead.
    #[cold]
    fn lose(&mut self, purpose: &Purpose) {
        if let &Purpose::Transfer { peer, id } = purpose {
            let result = Err(error!(Io, "the network cannot reach peer {peer}"));
            self.completions.push(Completion { id, result });
        }
    }

    /// Stops waiting for some requests.
    #[cold]
    fn abandon(&mut self, is_hopeless: impl Fn(&Purpose) -> bool) {
        while let Some(place) = self.purposes.iter().rposition(&is_hopeless) {
            let (request, purpose) = self.untrack(place);
            // SAFETY: it has not ended, and is forgotten.
            unsafe { self.network.free(request) };
            self.lose(&purpose);
            // The network may yet use its memory.
            std::mem::forget(purpose);
        }
    }

    /// Takes a step towards leaving no message in the network, and says whether that is reached:
    /// each peer in use has been told farewell, has said the same, and all between has been received.
    fn take_leave(&mut self) -> bool {
        self.poll();
        let mut have_left = true;
        for peer in (0..self.pairs.len()).map(Peer) {
            let Some(pair) = self.pairs.find(peer) else { continue };
            have_left &= pair.left.is_some();
            let offers = Vec::from_iter(pair.offers.keys().copied());
            if !std::mem::replace(&mut pair.is_told_farewell, true) {
                let envelope = pair.envelope(self.me, Header::default(), 0);
                self.send_frame(peer, &Envelope { is_farewell: 1, ..envelope }, &[], false);
            }
            offers.into_iter().for_each(|transfer| self.discard(peer, transfer));
        }
        have_left && self.purposes.iter().all(|it| matches!(it, Purpose::Arrival(_)))
    }

    fn wait_until(&mut self, is_done: impl Fn(&mut Self) -> bool) {
        let start = Instant::now();
        while !self.has_failed && !is_done(self) && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
    }
}

/// Ranks should come here at about the same time, or the last messages may stay unreceived.
impl Drop for Tagged {
    fn drop(&mut self) {
        self.wait_until(Self::take_leave);
        self.is_listening = false;
        self.abandon(|purpose| !matches!(purpose, Purpose::Arrival(_)));
        // SAFETY: these are receives that have not ended.
        self.requests.iter().for_each(|&receive| unsafe { self.network.cancel(receive) });
        self.wait_until(|it| it.requests.is_empty() || (it.poll() && it.requests.is_empty()));
        self.abandon(|_| true);
    }
}

fn memory_of(buffer: &Buffer) -> *mut [u8] {
    assert!(buffer.device.is_none(), "no transfer of device memory is preferred");
    slice_from_raw_parts_mut(with_exposed_provenance_mut(buffer.address), buffer.len)
}

// SAFETY: a payload lies in a frame of its own, which only `pop` gives up. A transfer completes when
// its request has ended, or when its peer or the network has ceased to move it.
//
// Nothing is inlined, so that the router's way through shared memory stays short.
unsafe impl Transport for Tagged {
    #[inline(never)]
    fn try_send(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        _: Option<Generation>,
    ) -> Option<usize> {
        let pair = self.pairs.get(to);
        if header.has_data() && pair.unflushed >= UNFLUSHED {
            return None;
        }
        // A peer need never read these two, so nothing may wait for them.
        let is_awaited = !header.is(PacketKind::Credit) && !header.is(PacketKind::Abort);
        pair.unflushed += u32::from(is_awaited);
        let len = payload.len().min(LONGEST_PAYLOAD);
        let envelope = pair.envelope(self.me, *header, len);
        self.send_frame(to, &envelope, &payload[..len], is_awaited);
        Some(len)
    }

    #[inline(never)]
    fn is_flushed(&mut self, to: Peer) -> bool {
        self.pairs.find(to).is_none_or(|pair| pair.unflushed == 0)
    }

    #[inline(never)]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        self.pairs.find(from)?.inbox.front().map(Frame::packet)
    }

    #[inline(never)]
    fn pop(&mut self, from: Peer) {
        let frame = self.pairs.get(from).inbox.pop_front();
        self.frames.put(frame.expect("a packet was peeked at"));
    }

    #[inline(never)]
    fn progress(&mut self, _: impl Iterator<Item = Peer>, done: &mut Vec<Completion>) -> bool {
        let moved = self.poll();
        self.has_just_completed = !self.completions.is_empty();
        done.append(&mut self.completions);
        moved || self.has_just_completed
    }

    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>) {
        if !take(&mut self.has_just_completed) {
            self.poll();
        }
        for peer in self.rung.drain(..) {
            let pair = self.pairs.get(peer);
            pair.has_rung = false;
            rung.extend(pair.has_urgent().then_some(peer));
        }
    }

    /// The death of a process is for the client to find. One that leaves still receives for a while.
    fn is_dead(&mut self, peer: Peer) -> bool {
        let left = self.pairs.find(peer).and_then(|pair| pair.left);
        let is_dead = self.has_failed || left.is_some_and(|left| left.elapsed() > PATIENCE);
        if is_dead {
            self.abandon(|it| matches!(*it, Purpose::Transfer { peer: with, .. } if with == peer));
        }
        is_dead
    }

    /// A tag is used again only once the peer has posted the receive of its last transfer. Until
    /// then messages go as packets, and the credit that comes back for those brings the news.
    #[inline(never)]
    fn prefers_transfer(&mut self, to: Peer, len: usize, usage: Usage) -> bool {
        !usage.is_on_device && (TRANSFER_FROM..=i32::MAX as usize).contains(&len) && {
            let pair = self.pairs.get(to);
            pair.transfers - pair.claimed < self.tags
        }
    }

    unsafe fn post_send(&mut self, to: Peer, rts: &Header, data: Buffer, id: TransferId) {
        let pair = self.pairs.get(to);
        let number = pair.transfers;
        pair.transfers += 1;
        let handle = Handle::Network(number).encode();
        let envelope = pair.envelope(self.me, *rts, handle.len());
        self.send_frame(to, &envelope, &handle, false);
        // SAFETY: the caller's promise.
        let request = unsafe { self.network.send(to.0, self.tag_of(number), memory_of(&data)) };
        self.track(request, Purpose::Transfer { peer: to, id });
    }

    unsafe fn post_recv(&mut self, from: Peer, handle: u64, into: Buffer, id: TransferId) -> bool {
        if self.pairs.get(from).offers.remove(&handle).is_none() {
            return false;
        }
        let (tag, into) = (self.tag_of(handle), memory_of(&into));
        // SAFETY: the caller's promise.
        let request = unsafe { self.network.recv(Some(from.0), tag, into) };
        self.track(request, Purpose::Transfer { peer: from, id });
        true
    }

    fn discard(&mut self, from: Peer, handle: u64) {
        let Some(len) = self.pairs.get(from).offers.remove(&handle) else { return };
        let mut buffer = AlignedBuffer::default();
        if let Err(why) = buffer.fit(len) {
            return self.fail(why);
        }
        let (tag, into) = (self.tag_of(handle), slice_from_raw_parts_mut(buffer.as_ptr(), len));
        // SAFETY: the buffer is kept with the request.
        let request = unsafe { self.network.recv(Some(from.0), tag, into) };
        self.track(request, Purpose::Discard(buffer));
    }
}
