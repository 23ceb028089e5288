//! The packets to and from each peer, over one worker. Its caller holds the lock.

use super::credit::{Credit, Kind, Tag};
use super::dock::Dock;
use super::parcel::{PAYLOAD, Parcel, Pool};
use super::sys::ucp_ep_h;
use super::worker::{Arrival, Endpoint, Transfer, Worker};
use crate::config::log::log;
use crate::engine::{Header, Packet, Peer, Purpose};
use std::any::Any;
use std::collections::VecDeque;
use std::time::{Duration, Instant};

/// The sends to one peer that UCX may have under way: one is filled while the other leaves.
const DEPTH: usize = 2;
/// How long a closing rank waits for peers that neither confirm its packets nor have left.
const LINGER: Duration = Duration::from_secs(5);
/// How long a peer must be silent after its connection broke, as packets may come by another.
const GRACE: Duration = Duration::from_secs(1);
const NOTHING: *mut [u8] = std::ptr::slice_from_raw_parts_mut(std::ptr::dangling_mut(), 0);

/// A message under way. Those about credit have no bytes.
struct Sending(Transfer, Option<Parcel>);

enum Incoming {
    Receiving(Transfer, Parcel),
    /// UCX keeps it, as there was no memory for a parcel.
    Deferred(Arrival),
    /// The dock's report, which takes no credit.
    Report(Header),
}

impl Incoming {
    fn receive(worker: &Worker, arrival: Arrival, mut parcel: Parcel) -> Self {
        // SAFETY: the parcel is kept until the transfer has ended, or else is stranded.
        Self::Receiving(unsafe { worker.receive(arrival, parcel.bytes()) }, parcel)
    }
}

#[derive(Default)]
struct Channel {
    endpoint: Option<Endpoint>,
    /// A message could not be sent, and no later one may be.
    broken: bool,
    /// A packet could not be received, and no later one may be.
    deaf: bool,
    /// Since when it is known to be broken, and nothing has come.
    silent_since: Option<Instant>,
    outgoing: VecDeque<Sending>,
    /// Something was sent since the last flush.
    unconfirmed: bool,
    incoming: VecDeque<Incoming>,
    /// The incoming packets that are, or may be, notices.
    bare_headers: usize,
    credit: Credit,
    /// A pause or its end. Nobody waits for these, so they go with the next message.
    postponed: Option<Header>,
}

impl Channel {
    fn is_broken(&self) -> bool {
        self.broken || self.endpoint.as_ref().is_some_and(Endpoint::has_failed)
    }

    /// Forgets the sends that have ended.
    fn reap(&mut self, pool: &mut Pool) {
        while let Some(sent) = self.outgoing.front().and_then(|sending| sending.0.outcome()) {
            self.broken |= !sent;
            if let Some(Sending(_, Some(parcel))) = self.outgoing.pop_front() {
                pool.recycle(parcel);
            }
        }
    }
}

pub(super) struct Station {
    pub worker: Worker,
    pub me: Peer,
    /// Made on first use.
    channels: Vec<Option<Box<Channel>>>,
    /// That of every peer, padded to one length.
    addresses: Vec<u64>,
    pool: Pool,
    /// Buffers that UCX may use for as long as the worker, which is dropped first, lives.
    stranded: Vec<Parcel>,
    /// Made for the first message in device memory.
    pub dock: Option<Dock>,
    /// Keeps the device's context current while the station is dropped.
    last_visit: Option<Box<dyn Any>>,
}

// SAFETY: a serialized worker may change threads, and all that refers to it is in here.
unsafe impl Send for Station {}

impl Station {
    pub fn new(worker: Worker, me: Peer, peers: u32) -> Self {
        let channels = (0..peers).map(|_| None).collect();
        let (addresses, stranded) = (Vec::new(), Vec::new());
        Self {
            worker,
            me,
            channels,
            addresses,
            pool: Pool::new(),
            stranded,
            dock: None,
            last_visit: None,
        }
    }

    /// Takes the addresses, and answers the peers that had theirs sooner.
    pub fn introduce(&mut self, addresses: Vec<u64>) {
        self.addresses = addresses;
        for peer in (0..self.channels.len() as u32).map(Peer) {
            if self.is_knocking(peer) {
                self.grant_if_owed(peer);
            }
        }
    }

    fn channel(&mut self, peer: Peer) -> &mut Channel {
        self.channels[peer.index()].get_or_insert_default()
    }

    /// A peer's channel, with an endpoint unless it is broken.
    fn connected(&mut self, peer: Peer) -> &mut Channel {
        let len = self.addresses.len() / self.channels.len();
        let channel = self.channels[peer.index()].get_or_insert_default();
        if channel.endpoint.is_none() && !channel.broken {
            // SAFETY: the peer's worker gave this address.
            match unsafe { self.worker.connect(&self.addresses[peer.index() * len..][..len]) } {
                Ok(endpoint) => channel.endpoint = Some(endpoint),
                Err(why) => {
                    log!(Warn, "peer {peer} has left or is out of reach: {why}");
                    channel.broken = true;
                }
            }
        }
        channel.reap(&mut self.pool);
        channel
    }

    pub fn send(&mut self, to: Peer, header: &Header, data: &[u8]) -> Option<usize> {
        if matches!(header.purpose(), Some(Purpose::Pause | Purpose::Resume)) {
            self.channel(to).postponed = Some(*header);
            return Some(0);
        }
        let (channel, is_notice) = (self.connected(to), header.is_notice());
        if channel.is_broken() {
            return is_notice.then_some(0);
        }
        if !channel.credit.allows(is_notice) {
            if !channel.credit.pleading {
                self.post(to, Kind::Plea, None);
            }
            return None;
        }
        if channel.outgoing.len() >= DEPTH && !is_notice {
            return None;
        }
        self.post_postponed(to)?;
        self.post_packet(to, header, data)
    }

    /// `None` if it stays postponed, for want of memory.
    fn post_postponed(&mut self, to: Peer) -> Option<()> {
        if let Some(notice) = self.channel(to).postponed {
            self.post_packet(to, &notice, &[])?;
            self.channel(to).postponed = None;
        }
        Some(())
    }

    /// Says how much of `data` there was memory for.
    fn post_packet(&mut self, to: Peer, header: &Header, data: &[u8]) -> Option<usize> {
        let parcel = self.pool.pack(header, data)?;
        let len = parcel.payload_len();
        self.post(to, Kind::Packet, Some(parcel));
        Some(len)
    }

    fn post(&mut self, to: Peer, kind: Kind, mut parcel: Option<Parcel>) {
        let me = self.me;
        let channel = self.connected(to);
        let tag = channel.credit.send(me, kind, parcel.as_ref().map_or(0, Parcel::payload_len));
        let Some(endpoint) = channel.endpoint.as_ref().filter(|_| !channel.is_broken()) else {
            return;
        };
        let bytes = parcel.as_mut().map_or(NOTHING, Parcel::bytes);
        // SAFETY: the parcel is kept until the transfer has ended, or else is stranded.
        let transfer = unsafe { endpoint.send(tag.to_bits(), bytes) };
        channel.outgoing.push_back(Sending(transfer, parcel));
        channel.unconfirmed = true;
    }

    pub fn has_sent(&mut self, to: Peer) -> bool {
        let channel = self.connected(to);
        channel.outgoing.is_empty() && !channel.broken
    }

    /// Lets UCX work, starts to receive all that has come, and says whether anything happened.
    pub fn poll(&mut self) -> bool {
        let moved =
            if self.dock.is_some() { self.progress_with_dock() } else { self.worker.progress() };
        while let Some(arrival) = self.worker.next_arrival() {
            self.accept(arrival);
        }
        moved
    }

    /// See [`Worker::arm`].
    pub fn arm(&self) -> bool {
        let _current = self.dock.as_ref().and_then(Dock::enter_if_busy);
        self.worker.arm()
    }

    /// `None` if the connection has broken.
    pub fn endpoint_for_cargo(&mut self, to: Peer) -> Option<ucp_ep_h> {
        let channel = self.connected(to);
        channel.endpoint.as_ref().filter(|_| !channel.is_broken()).map(|endpoint| endpoint.handle)
    }

    /// Puts the dock's report behind a peer's packets. `None` says that the connection has broken.
    pub fn report(&mut self, peer: Peer, report: Option<Header>) {
        let channel = self.channel(peer);
        let Some(report) = report else {
            channel.broken = true;
            return;
        };
        // UCX may still have to tell the peer.
        channel.unconfirmed = true;
        channel.bare_headers += 1;
        channel.incoming.push_back(Incoming::Report(report));
    }

    fn accept(&mut self, arrival: Arrival) {
        let tag = Tag::from_bits(arrival.tag).filter(|tag| tag.from.index() < self.channels.len());
        let Some(tag) = tag else { return self.discard(arrival) };
        let len = arrival.len.wrapping_sub(Header::LEN);
        if self.channel(tag.from).deaf {
            return self.discard(arrival);
        }
        if tag.kind != Kind::Packet {
            self.discard(arrival);
            self.channel(tag.from).credit.receive(tag, 0);
            return self.grant_if_owed(tag.from);
        }
        if len > PAYLOAD {
            log!(Error, "giving up the connection to peer {}: a packet has a bad length", tag.from);
            self.channel(tag.from).deaf = true;
            return self.discard(arrival);
        }
        let incoming = match self.pool.take(len) {
            Some(parcel) => Incoming::receive(&self.worker, arrival, parcel),
            None => Incoming::Deferred(arrival),
        };
        let channel = self.channel(tag.from);
        channel.credit.receive(tag, len);
        channel.bare_headers += usize::from(len == 0);
        channel.silent_since = None;
        channel.incoming.push_back(incoming);
    }

    fn discard(&self, arrival: Arrival) {
        // SAFETY: there is nothing to write to.
        drop(unsafe { self.worker.receive(arrival, NOTHING) });
    }

    fn grant_if_owed(&mut self, to: Peer) {
        if self.channel(to).credit.owes_grant() && !self.addresses.is_empty() {
            _ = self.post_postponed(to);
            self.post(to, Kind::Grant, None);
        }
    }

    pub fn peek(&mut self, from: Peer) -> Option<Packet> {
        let channel = self.channels[from.index()].as_mut()?;
        if let Incoming::Deferred(arrival) = channel.incoming.front()? {
            let parcel = self.pool.take_to_read(arrival.len - Header::LEN)?;
            if let Some(Incoming::Deferred(arrival)) = channel.incoming.pop_front() {
                channel.incoming.push_front(Incoming::receive(&self.worker, arrival, parcel));
            }
        }
        match channel.incoming.front_mut()? {
            Incoming::Receiving(transfer, parcel) => {
                let received = transfer.outcome()?;
                channel.deaf |= !received;
                // SAFETY: a receive that succeeded has filled its parcel.
                received.then(|| unsafe { parcel.packet() })
            }
            Incoming::Deferred(_) => None,
            Incoming::Report(header) => Some(Packet { header: *header, payload: NOTHING }),
        }
    }

    pub fn pop(&mut self, from: Peer) {
        let channel = self.channel(from);
        match channel.incoming.pop_front() {
            Some(Incoming::Receiving(_, parcel)) => {
                channel.credit.pop(parcel.payload_len());
                channel.bare_headers -= usize::from(parcel.payload_len() == 0);
                self.pool.recycle(parcel);
            }
            Some(Incoming::Report(_)) => channel.bare_headers -= 1,
            Some(Incoming::Deferred(_)) => unreachable!("only what was peeked at is popped"),
            None => return,
        }
        self.grant_if_owed(from);
    }

    pub fn is_knocking(&self, from: Peer) -> bool {
        let channel = self.channels[from.index()].as_ref();
        channel.is_some_and(|channel| channel.credit.pleaded || channel.bare_headers > 0)
    }

    pub fn has_left(&mut self, peer: Peer) -> bool {
        self.poll();
        let channel = self.connected(peer);
        (channel.is_broken() || channel.deaf)
            && channel.silent_since.get_or_insert_with(Instant::now).elapsed() >= GRACE
    }

    /// Waits until every peer has confirmed what was sent to it or has left, or time is up.
    pub fn flush(&mut self) {
        self.poll();
        let mut flushes = Vec::new();
        for channel in self.channels.iter_mut().flatten() {
            if std::mem::take(&mut channel.unconfirmed) && !channel.is_broken() {
                flushes.extend(channel.endpoint.as_ref().map(Endpoint::flush));
            }
        }
        let silent = self.wait_for(flushes);
        if silent > 0 {
            log!(Warn, "{silent} peers have not confirmed our last packets within {LINGER:?}");
        }
    }

    /// Says how many have not ended in time.
    fn wait_for(&mut self, mut transfers: Vec<Transfer>) -> usize {
        let start = Instant::now();
        loop {
            transfers.retain(|transfer| transfer.outcome().is_none());
            if transfers.is_empty() || start.elapsed() > LINGER {
                return transfers.len();
            }
            if !self.poll() {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }
}

impl Drop for Station {
    fn drop(&mut self) {
        self.flush();
        self.last_visit = self.dock.as_mut().and_then(Dock::clear);
        let mut closes = Vec::new();
        // With no channels left, whatever still arrives is discarded.
        for channel in std::mem::take(&mut self.channels).into_iter().flatten() {
            closes.extend(channel.endpoint.map(Endpoint::close));
            self.stranded.extend(channel.outgoing.into_iter().filter_map(|sending| sending.1));
            for incoming in channel.incoming {
                match incoming {
                    Incoming::Receiving(_, parcel) => self.stranded.push(parcel),
                    Incoming::Deferred(arrival) => self.discard(arrival),
                    Incoming::Report(_) => {}
                }
            }
        }
        self.wait_for(closes);
        self.poll();
    }
}
