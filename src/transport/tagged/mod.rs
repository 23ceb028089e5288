//! The transport between nodes over a client's own tagged messages, such as an MPI's.
//!
//! A packet is one message with tag 0. A long message goes from buffer to buffer, with a tag of its
//! own, right behind the RTS that names it:
//!
//! ```text
//!   S ---- RTS, tag 0 -----> R   posts the receive
//!   S ==== data, tag n ====> R   by the network's own rendezvous
//! ```
//!
//! A peer in use has at most one receive for packets, which is tested while the engine looks for one.
//! None is from any rank: in MPICH 4.3 and 5.0 over UCX, that never ends if its message came first.
//!
//! A send cannot be taken back. So a transfer that is not wanted is received and thrown away, and
//! one that is cancelled ends only when its peer has done that, or has left.

mod frame;
mod pair;
mod point_to_point;
#[cfg(test)]
mod tests;

pub use point_to_point::{PointToPoint, Posted};

use super::{AddressTable, FailureDetector, Link};
use crate::config::log::log;
use crate::engine::{
    AlignedBuffer, Buffer, CallId, Cause, Completion, Generation, Handle, Header, Packet,
    PacketKind, Peer, TransferId, Transport, Usage, Verdict,
};
use crate::error::error;
use frame::{Envelope, FAREWELL, Frame, Frames};
use pair::Pairs;
use std::collections::VecDeque;
use std::io;
use std::mem::{forget, replace, take};
use std::ptr::{slice_from_raw_parts_mut, with_exposed_provenance_mut};
use std::time::{Duration, Instant};

const PACKET_TAG: u32 = 0;
/// The packets with data that may be on their way to one peer.
const UNFLUSHED: usize = 16;
/// The receives for packets that one progress call tests, and also the other requests.
const TESTED: usize = 64;
/// Beyond so many packets, their two copies cost more than a transfer's RTS and handshake.
const PACKETS: usize = 2;
/// How long a rank that leaves waits for its peers, and then for the network.
const PATIENCE: Duration = Duration::from_secs(if cfg!(test) { 1 } else { 5 });

/// What a request is for, with the memory that it needs.
enum Purpose {
    Departure { to: Peer, frame: Frame, awaited_by: Option<CallId> },
    Transfer { peer: Peer, id: TransferId },
    Discard(#[expect(dead_code, reason = "the network writes to it")] AlignedBuffer),
    Cancelled(#[expect(dead_code, reason = "a message may have matched it")] Frame),
}

pub(crate) struct Tagged {
    network: Box<dyn PointToPoint>,
    me: Peer,
    /// How many tags there are for transfers.
    tags: u64,
    pairs: Pairs,
    frames: Frames,
    /// All but the receives for packets.
    requests: Vec<(Posted, Purpose)>,
    next_tested: usize,
    /// The peers whose receives are due to be tested.
    watched: VecDeque<Peer>,
    next_swept: usize,
    /// The arguments of a test.
    tested: Vec<Posted>,
    ended: Vec<usize>,
    completions: Vec<Completion>,
    /// The engine asks for the doorbells after each completion, which needs no second test.
    has_just_completed: bool,
    rung: Vec<Peer>,
    /// The network has reported an error, so no peer is reached any more.
    has_failed: bool,
    /// With the records of all peers, and how many of those in use it has greeted.
    detector: Option<(FailureDetector, AddressTable, usize)>,
}

impl Tagged {
    /// About TCP's, which gives segments of 1 MiB. It is not measured, as the order of a reduction
    /// follows from it.
    pub const LINK: Link = Link { latency_ns: 12_000, overhead_ns: 6_000, bytes_per_us: 3_000 };

    pub fn new(network: Box<dyn PointToPoint>, me: Peer, peers: u32) -> Box<Self> {
        Box::new(Self {
            tags: network.largest_tag().into(),
            network,
            me,
            pairs: Pairs::new(peers),
            frames: Frames::new(peers),
            requests: Vec::new(),
            next_tested: 0,
            watched: VecDeque::new(),
            next_swept: 0,
            tested: Vec::new(),
            ended: Vec::new(),
            completions: Vec::new(),
            has_just_completed: false,
            rung: Vec::new(),
            has_failed: false,
            detector: None,
        })
    }

    /// Without a detector, only a peer that says farewell is known to have gone.
    pub fn watch_with(&mut self, mut detector: FailureDetector, records: AddressTable) {
        let (me, peers) = (self.me.0, self.pairs.len());
        detector.greet((1..=peers).map(|step| records.get(Peer((me + step) % peers))));
        self.detector = Some((detector, records, 0));
    }

    fn greet_newcomers(&mut self) {
        if let Some((detector, records, greeted)) = &mut self.detector {
            let newcomers = &self.pairs.in_use[replace(greeted, self.pairs.in_use.len())..];
            newcomers.iter().for_each(|&peer| detector.greet([records.get(peer)]));
        }
    }

    /// Only a closed port or a silent host counts. The rest is for the network's owner to find.
    fn probe(&mut self, peer: Peer) -> Option<Cause> {
        let (now, (detector, records, _)) = (Instant::now(), self.detector.as_mut()?);
        detector.look(peer, records.get(peer), self.pairs.get(peer).heard, now);
        // One host of a subnet may have a firewall that the network gets past, and nothing else
        // would speak for a rank that computes there.
        let is_visible = detector.can_see(records.get(peer));
        let death = detector.has_closed(peer, now).filter(|&it| it == Cause::Died && is_visible);
        death.or_else(|| detector.take_cut_off(peer).then_some(Cause::CutOff))
    }

    fn tag_of(&self, transfer: u64) -> u32 {
        PACKET_TAG + 1 + (transfer % self.tags) as u32
    }

    fn track(&mut self, request: io::Result<Posted>, purpose: Purpose) {
        match request {
            Ok(request) => self.requests.push((request, purpose)),
            Err(why) => {
                self.fail(why);
                self.lose(&purpose);
            }
        }
    }

    /// Has a coming test look for the peer's next frame.
    fn watch(&mut self, peer: Peer) {
        let pair = self.pairs.get(peer);
        if pair.is_watched || pair.left.is_some() || self.has_failed {
            return;
        }
        if pair.receive.is_none() {
            let mut frame = self.frames.empty();
            // SAFETY: the frame is kept with the request.
            match unsafe { self.network.recv(peer.0, PACKET_TAG, frame.room()) } {
                Ok(request) => pair.receive = Some((request, frame)),
                Err(why) => return self.fail(why),
            }
        }
        pair.is_watched = true;
        self.watched.push_back(peer);
    }

    fn send_frame(&mut self, to: Peer, envelope: &Envelope, payload: &[u8], is_awaited: bool) {
        let frame = self.frames.filled(envelope, payload);
        let awaited_by = is_awaited.then_some(envelope.header.call);
        self.pairs.get(to).unflushed.extend(awaited_by);
        // SAFETY: the frame is kept with the request.
        let request = unsafe { self.network.send(to.0, PACKET_TAG, frame.bytes()) };
        let purpose = Purpose::Departure { to, frame, awaited_by };
        // Most have ended by now, and then their step need not wait for a progress call.
        // SAFETY: it is new, and is forgotten if it has ended.
        let tested = request
            .and_then(|it| unsafe { self.network.test(&[it], &mut self.ended) }.map(|()| it));
        match (tested, self.ended.pop()) {
            (Ok(_), Some(_)) => self.end(purpose),
            (Err(why), None) => {
                self.fail(why);
                // The network may yet use its memory.
                forget(purpose);
            }
            (request, _) => self.track(request, purpose),
        }
    }

    /// Tests the next few watched peers and other requests, and says whether any has ended.
    fn poll(&mut self) -> bool {
        let watched = self.watched.len().min(TESTED);
        self.tested.clear();
        for &peer in self.watched.range(..watched) {
            let pair = self.pairs.get(peer);
            pair.is_watched = false;
            self.tested.push(pair.receive.as_ref().expect("a watched peer has a receive").0);
        }
        let first = if self.next_tested < self.requests.len() { self.next_tested } else { 0 };
        self.next_tested = first + TESTED;
        self.tested.extend(self.requests[first..].iter().take(TESTED).map(|request| request.0));
        if self.tested.is_empty() {
            return false;
        }
        // SAFETY: a request is forgotten when it ends.
        if let Err(why) = unsafe { self.network.test(&self.tested, &mut self.ended) } {
            self.fail(why);
        }
        let moved = !self.ended.is_empty();
        // From the last, so that the others keep their places.
        self.ended.sort_unstable();
        while let Some(place) = self.ended.pop() {
            if place < watched {
                self.arrive(self.watched[place]);
            } else {
                let (_, purpose) = self.requests.swap_remove(first + place - watched);
                self.end(purpose);
            }
        }
        self.watched.drain(..watched);
        moved
    }

    /// Takes in what the next few peers in use have sent, whether or not anybody waits for it.
    fn sweep(&mut self) {
        let first = if self.next_swept < self.pairs.in_use.len() { self.next_swept } else { 0 };
        self.next_swept = first + TESTED;
        for _ in 0..TESTED {
            for place in first..self.next_swept.min(self.pairs.in_use.len()) {
                self.watch(self.pairs.in_use[place]);
            }
            if !self.poll() {
                break;
            }
        }
    }

    fn end(&mut self, purpose: Purpose) {
        match purpose {
            _ if self.has_failed => self.lose(&purpose),
            Purpose::Departure { to, frame, awaited_by } => {
                let unflushed = &mut self.pairs.get(to).unflushed;
                if let Some(place) = unflushed.iter().position(|&call| Some(call) == awaited_by) {
                    unflushed.swap_remove(place);
                }
                self.frames.put(frame);
            }
            Purpose::Transfer { id, .. } => {
                self.completions.push(Completion { id, result: Ok(()) });
            }
            Purpose::Discard(_) | Purpose::Cancelled(_) => {}
        }
    }

    fn arrive(&mut self, from: Peer) {
        let pair = self.pairs.get(from);
        let Some((_, mut frame)) = pair.receive.take().filter(|_| !self.has_failed) else { return };
        // SAFETY: its receive has succeeded, and only frames bear that tag.
        unsafe { frame.settle() };
        let rings = pair.accept(self.frames.hold(frame), &mut self.frames);
        if rings && !replace(&mut pair.has_rung, true) {
            self.rung.push(from);
        }
    }

    #[cold]
    fn fail(&mut self, why: impl std::fmt::Display) {
        if !replace(&mut self.has_failed, true) {
            log!(Error, "this rank has lost its network: {why}");
        }
    }

    /// A packet that is lost stays unflushed, so its step waits for the verdict.
    #[cold]
    fn lose(&mut self, purpose: &Purpose) {
        if let &Purpose::Transfer { id, .. } = purpose {
            let result = Err(error!(Io, "the network has lost a long message"));
            self.completions.push(Completion { id, result });
        }
    }

    /// Stops waiting for some requests.
    #[cold]
    fn abandon(&mut self, is_hopeless: impl Fn(&Purpose) -> bool) {
        while let Some(place) = self.requests.iter().rposition(|(_, it)| is_hopeless(it)) {
            let (request, purpose) = self.requests.swap_remove(place);
            // SAFETY: it has not ended, and is forgotten.
            unsafe { self.network.free(request) };
            self.lose(&purpose);
            // The network may yet use its memory.
            forget(purpose);
        }
    }

    /// Takes a step towards leaving no message in the network, and says whether that is reached:
    /// each peer that we talked to has been told farewell, has said the same, and all between is read.
    fn take_leave(&mut self) -> bool {
        self.sweep();
        let mut have_left = true;
        for peer in self.pairs.in_use.clone() {
            let pair = self.pairs.get(peer);
            have_left &= !pair.has_talked || pair.left.is_some();
            let offers = Vec::from_iter(pair.offers.keys().copied());
            if pair.has_talked && !replace(&mut pair.is_told_farewell, true) {
                let envelope = pair.envelope(Header::default(), FAREWELL);
                self.send_frame(peer, &envelope, &[], false);
            }
            offers.into_iter().for_each(|transfer| self.discard(peer, transfer));
        }
        have_left && self.requests.is_empty()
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
        self.abandon(|_| true);
        self.watched.clear();
        for &peer in &self.pairs.in_use.clone() {
            if let Some((receive, frame)) = self.pairs.get(peer).receive.take() {
                // SAFETY: it has not ended.
                unsafe { self.network.cancel(receive) };
                self.requests.push((receive, Purpose::Cancelled(frame)));
            }
        }
        self.wait_until(|it| {
            it.poll();
            it.requests.is_empty()
        });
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
        if header.has_data() && pair.unflushed.len() >= UNFLUSHED {
            return None;
        }
        // A peer need never read these, so nothing may wait for them.
        let is_awaited =
            !(header.is(PacketKind::Credit) || header.is(PacketKind::Probe) || header.is_notice());
        let len = payload.len().min(self.frames.room);
        let envelope = pair.envelope(*header, len as u32);
        self.send_frame(to, &envelope, &payload[..len], is_awaited);
        // A rank that only sends must get its credit back too.
        self.watch(to);
        Some(len)
    }

    #[inline(never)]
    fn is_flushed(&mut self, to: Peer) -> bool {
        self.pairs.get(to).unflushed.is_empty()
    }

    /// A packet may wait for its receive, and so for the peer to start that call.
    #[inline(never)]
    fn has_flushed_call(&mut self, to: Peer, call: CallId) -> bool {
        !self.pairs.get(to).unflushed.contains(&call)
    }

    #[inline(never)]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        let packet = self.pairs.get(from).inbox.front().map(Frame::packet);
        if packet.is_none() {
            self.watch(from);
        }
        packet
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
            self.sweep();
            self.greet_newcomers();
        }
        for peer in self.rung.drain(..) {
            let pair = self.pairs.get(peer);
            pair.has_rung = false;
            rung.extend(pair.has_urgent().then_some(peer));
        }
    }

    /// One that leaves still receives for a while.
    fn verdict(&mut self, peer: Peer) -> Option<Verdict> {
        let verdict = match self.pairs.get(peer).left {
            _ if self.has_failed => Verdict::Theirs(Cause::Reset),
            Some(left) => (left.elapsed() > PATIENCE).then_some(Verdict::DEAD)?,
            None => Verdict::Theirs(self.probe(peer)?),
        };
        self.abandon(|it| matches!(*it, Purpose::Transfer { peer: with, .. } if with == peer));
        Some(verdict)
    }

    /// A tag is used again only once the peer has posted the receive of its last transfer. Until
    /// then messages go as packets, and the credit that comes back for those brings the news.
    #[inline(never)]
    fn prefers_transfer(&mut self, to: Peer, len: usize, usage: Usage) -> bool {
        let lengths = self.frames.room * PACKETS + 1..=i32::MAX as usize;
        !usage.is_on_device && lengths.contains(&len) && {
            let pair = self.pairs.get(to);
            pair.transfers - pair.claimed < self.tags
        }
    }

    unsafe fn post_send(&mut self, to: Peer, rts: &Header, data: Buffer, id: TransferId) {
        let pair = self.pairs.get(to);
        let number = pair.transfers;
        pair.transfers += 1;
        let handle = Handle::Network(number).encode();
        let envelope = pair.envelope(*rts, handle.len() as u32);
        self.send_frame(to, &envelope, &handle, false);
        // SAFETY: the caller's promise.
        let request = unsafe { self.network.send(to.0, self.tag_of(number), memory_of(&data)) };
        self.track(request, Purpose::Transfer { peer: to, id });
        self.watch(to);
    }

    unsafe fn post_recv(&mut self, from: Peer, handle: u64, into: Buffer, id: TransferId) -> bool {
        if self.pairs.get(from).offers.remove(&handle).is_none() {
            return false;
        }
        let (tag, into) = (self.tag_of(handle), memory_of(&into));
        // SAFETY: the caller's promise.
        let request = unsafe { self.network.recv(from.0, tag, into) };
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
        let request = unsafe { self.network.recv(from.0, tag, into) };
        self.track(request, Purpose::Discard(buffer));
    }
}
