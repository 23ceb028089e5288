//! Sends packets and control messages, on the first endpoint to each peer.

use super::bootstrap::Records;
use super::endpoint::{Endpoint, Request};
use super::message::Message;
use super::sys::*;
use super::wire::{self, Control, Trailer};
use super::worker::Worker;
use crate::config::log::log;
use crate::engine::{Header, PacketKind, Peer};
use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;
use zerocopy::IntoBytes;

/// The payloads that fit in one of UCX's own buffers: on RDMA or shared memory, and on TCP.
const PACKET_LENS: [usize; 2] = [8 << 10, (256 << 10) - 64];
/// Packets are refused once this many bytes wait for room in UCX, as each costs another copy.
const MOST_PENDING: usize = 8 << 10;
/// Over TCP, UCX calls a send done while it still holds what the socket had no room for, but takes no
/// other until that has gone. So after this many bytes, a ping must follow before they count as sent.
const MOST_UNCONFIRMED: usize = 64 << 10;

struct Pending {
    request: Request,
    _message: Message,
    len: usize,
    has_data: bool,
}

pub(super) struct Connection {
    pub endpoint: Endpoint,
    sequence: u32,
    pending: VecDeque<Pending>,
    pending_bytes: usize,
    /// The payload sent since the last ping.
    unconfirmed: usize,
    /// A part of a message could not be sent.
    has_lost_data: bool,
    /// Something that the peer needs has been sent since the last flush.
    pub needs_flush: bool,
    /// The last packet was an abort.
    pub has_aborted: bool,
}

impl Connection {
    #[cold]
    fn open(records: &Records, worker: &Worker, peer: Peer) -> Box<Self> {
        let endpoint = records.connect(worker, peer);
        if let Err(why) = endpoint.check("connect") {
            log!(Warn, "peer {peer} has left or is out of reach: {why}");
        }
        Box::new(Self {
            endpoint,
            sequence: 0,
            pending: VecDeque::new(),
            pending_bytes: 0,
            unconfirmed: 0,
            has_lost_data: false,
            needs_flush: false,
            has_aborted: false,
        })
    }

    /// Says how much of the payload was sent. `spare` is replaced if UCX keeps it.
    #[inline]
    fn send(
        &mut self,
        worker: &Worker,
        spare: &mut Message,
        content @ (.., trailer): (u32, &[u8], &[u8]),
        has_data: bool,
    ) -> usize {
        // SAFETY: the message is kept until its request has ended, and the endpoint is closed first.
        let (request, sent) = unsafe { spare.send(&self.endpoint, &worker.datatype, content) };
        if request.status() != UCS_OK {
            let (_message, len) = (std::mem::take(spare), sent + trailer.len());
            self.pending_bytes += len;
            self.pending.push_back(Pending { request, _message, len, has_data });
        }
        sent
    }

    /// Forgets the messages that UCX is done with.
    #[inline]
    fn reap(&mut self) {
        while let Some(&Pending { ref request, len, has_data, .. }) = self.pending.front() {
            match request.status() {
                UCS_INPROGRESS => return,
                UCS_OK => {}
                // The peer would wait for ever for the missing number.
                failure => {
                    self.endpoint.fail(failure);
                    self.has_lost_data |= has_data;
                }
            }
            self.pending_bytes -= len;
            self.pending.pop_front();
        }
    }
}

pub(super) struct Outbox {
    pub me: Peer,
    pub records: Records,
    pub is_tcp: bool,
    /// Made on first use.
    connections: Vec<Option<Box<Connection>>>,
    spare: Message,
    pub worker: Rc<Worker>,
}

impl Outbox {
    /// It needs its records, and to know the kind of link, before it sends.
    pub fn new(worker: Rc<Worker>, me: Peer, peers: u32) -> Self {
        let (records, is_tcp, spare) = Default::default();
        let connections = (0..peers).map(|_| None).collect();
        Self { me, records, is_tcp, connections, spare, worker }
    }

    pub fn peers(&self) -> Range<u32> {
        0..self.connections.len() as u32
    }

    #[inline]
    fn connect(&mut self, peer: Peer) -> (&mut Connection, &Worker, &mut Message) {
        let connection = self.connections[peer.index()]
            .get_or_insert_with(|| Connection::open(&self.records, &self.worker, peer));
        connection.reap();
        (connection, &self.worker, &mut self.spare)
    }

    pub fn ensure_connection(&mut self, peer: Peer) {
        self.connect(peer);
    }

    /// Another endpoint to a peer. That for packets comes first, as it does on the peer.
    pub fn further_endpoint(&mut self, peer: Peer) -> Endpoint {
        self.connect(peer);
        self.records.connect(&self.worker, peer)
    }

    #[inline]
    pub fn connection(&mut self, peer: Peer) -> Option<&mut Connection> {
        let connection = self.connections[peer.index()].as_deref_mut()?;
        connection.reap();
        Some(connection)
    }

    pub fn has_failed(&mut self, peer: Peer) -> bool {
        self.connection(peer).is_some_and(|it| it.endpoint.has_failed())
    }

    /// Starts nothing more for a peer that has left.
    pub fn give_up(&mut self, peer: Peer) {
        self.connection(peer).inspect(|it| it.endpoint.fail(UCS_ERR_UNREACHABLE));
    }

    /// Whether UCX has taken all messages for a peer, or all its data if it has left.
    #[inline]
    pub fn is_flushed(&mut self, to: Peer) -> bool {
        if self.is_tcp
            && let Some(it @ Connection { unconfirmed: MOST_UNCONFIRMED.., .. }) =
                self.connection(to)
        {
            it.unconfirmed = 0;
            self.send_control(to, Control::PING, 0);
        }
        self.connection(to).is_none_or(|it| {
            let is_needless = |pending: &Pending| it.endpoint.has_failed() && !pending.has_data;
            it.pending.iter().all(is_needless) && !it.has_lost_data
        })
    }

    /// Says how much of the payload was sent.
    #[inline]
    pub fn send_packet(&mut self, to: Peer, header: &Header, payload: &[u8]) -> Option<usize> {
        let (from, is_abort) = (self.me.0, header.is_notice());
        let payload = &payload[..payload.len().min(PACKET_LENS[usize::from(self.is_tcp)])];
        let (connection, worker, spare) = self.connect(to);
        if connection.pending_bytes >= MOST_PENDING && !is_abort {
            return None;
        }
        let trailer = Trailer { header: *header, from, sequence: connection.sequence };
        connection.sequence = connection.sequence.wrapping_add(1);
        connection.unconfirmed += payload.len();
        // Nobody waits for these.
        if !header.is(PacketKind::Credit) && !header.is(PacketKind::Probe) {
            (connection.needs_flush, connection.has_aborted) = (true, is_abort);
        }
        let id = if payload.len() <= wire::SHORT { wire::SHORT_PACKET } else { wire::PACKET };
        let content = (id, payload, trailer.as_bytes());
        Some(connection.send(worker, spare, content, header.has_data()))
    }

    pub fn send_control(&mut self, to: Peer, kind: u32, value: u64) {
        let control = Control { from: self.me.0, kind, value };
        let (connection, worker, spare) = self.connect(to);
        connection.needs_flush |= kind == Control::FIN;
        connection.send(worker, spare, (wire::CONTROL, &[], control.as_bytes()), false);
    }
}
