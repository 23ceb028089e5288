//! The [connections](super::connection) to all peers, each made on first use.

use super::bootstrap::Records;
use super::connection::{Connection, Remains, Route};
use super::endpoint::Endpoint;
use super::trust::Trust;
use super::worker::Worker;
use crate::engine::{Header, Peer, Roster};
use std::ops::Range;
use std::rc::Rc;
use std::time::{Duration, Instant};

/// The payloads that fit in one of UCX's own buffers: on RDMA or shared memory, and on TCP.
const PACKET_LENS: [usize; 2] = [8 << 10, (256 << 10) - 64];

pub(super) struct Outbox {
    pub me: Peer,
    pub records: Records,
    pub roster: Rc<Roster>,
    pub is_tcp: bool,
    host_timeout: Option<Duration>,
    connections: Vec<Option<Box<Connection>>>,
    /// The peers that have one, oldest first.
    pub in_use: Vec<Peer>,
    remains: Vec<Remains>,
    /// The first, whose address is in this rank's bootstrap record.
    pub worker: Rc<Worker>,
}

impl Outbox {
    /// It needs its records, and to know the kind of link, before it sends.
    pub fn new(worker: Rc<Worker>, me: Peer, peers: u32, host_timeout: Option<Duration>) -> Self {
        let (records, roster, is_tcp, in_use, remains) = Default::default();
        let connections = (0..peers).map(|_| None).collect();
        Self { me, records, roster, is_tcp, host_timeout, connections, in_use, remains, worker }
    }

    pub fn peers(&self) -> Range<u32> {
        0..self.connections.len() as u32
    }

    #[inline]
    pub fn connect(&mut self, peer: Peer) -> &mut Connection {
        if self.connections[peer.index()].is_none() {
            self.open(peer, self.route(peer));
        }
        self.connection(peer).expect("it has been opened")
    }

    #[cold]
    fn open(&mut self, peer: Peer, route: Route) {
        let endpoint = self.endpoint(peer, &route);
        let trust = Trust::new(self.host_timeout, Instant::now());
        self.connections[peer.index()] = Some(Connection::new(self.me, route, endpoint, trust));
        self.in_use.push(peer);
    }

    fn endpoint(&self, peer: Peer, route: &Route) -> Endpoint {
        match &route.address {
            None => self.records.connect(&route.ours, peer),
            // SAFETY: the peer has sent it, in its hello.
            Some(address) => unsafe { Endpoint::connect(&route.ours, address) },
        }
    }

    /// The one that a pair has, or will begin with.
    pub fn route(&self, peer: Peer) -> Route {
        let first = || Route { ours: self.worker.clone(), theirs: 0, address: None };
        self.connections[peer.index()].as_ref().map_or_else(first, |it| it.route.clone())
    }

    /// `expected` is the number of the peer's next packet.
    pub fn reroute(&mut self, peer: Peer, route: Route, expected: u32) {
        if self.connections[peer.index()].is_none() {
            return self.open(peer, route);
        }
        let endpoint = self.endpoint(peer, &route);
        let remains = self.connect(peer).reroute(route, endpoint, expected);
        self.remains.push(remains);
    }

    pub fn close_remains(&mut self) {
        self.remains.retain_mut(|remains| !remains.try_close());
    }

    /// Another endpoint to a peer. That for packets comes first, as it does on the peer.
    pub fn further_endpoint(&mut self, peer: Peer) -> Endpoint {
        let route = self.connect(peer).route.clone();
        self.endpoint(peer, &route)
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

    #[inline]
    pub fn is_flushed(&mut self, to: Peer) -> bool {
        let is_tcp = self.is_tcp;
        self.connection(to).is_none_or(|it| it.is_flushed(is_tcp))
    }

    /// Says how much of the payload was sent. The numbers are those of the next packets that this
    /// rank and the peer expect.
    #[inline]
    pub fn send_packet(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        [ours, theirs]: [u32; 2],
    ) -> Option<usize> {
        let payload = &payload[..payload.len().min(PACKET_LENS[usize::from(self.is_tcp)])];
        let connection = self.connect(to);
        connection.acknowledge(theirs);
        connection.send_packet(header, payload, ours)
    }

    pub fn send_control(&mut self, to: Peer, kind: u32, value: u64) {
        self.connect(to).send_control(kind, value);
    }
}
