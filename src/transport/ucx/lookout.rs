//! Keeps a rank's children from hiding its death, and asks whether silent peers still listen.
//!
//! A child holds its parent's connections open: all of them after a fork, and after an exec those
//! that UCX's thread had only just accepted. So a connection that stays open proves nothing. A ping
//! is a TCP handshake with a peer's [`Listener`], which its kernel answers even while the peer is
//! stopped, and refuses once it is gone.

use super::addresses::Port;
use super::descriptors::Descriptor;
use super::listener::Listener;
use super::worker::Worker;
use crate::engine::Peer;
use crate::error::Result;
use socket2::{Domain, Socket, Type};
use std::collections::{HashMap, HashSet};
use std::io::{self, ErrorKind};
use std::net::SocketAddr;
use std::os::fd::RawFd;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

/// Each takes a descriptor until it is answered.
const MOST_PINGS: usize = 64;
/// Long enough for one retransmission. No answer means nothing.
const PING_LIFE: Duration = Duration::from_secs(2);
/// The rest after work, for each socket or ping that it looked at. It is some ten times the work.
const REST: Duration = Duration::from_micros(10);

pub(super) struct Lookout {
    listeners: Vec<Listener>,
    /// The worker's epoll set.
    events: RawFd,
    /// The connected sockets of the last survey.
    connections: HashSet<Descriptor>,
    /// The interfaces that UCX has had a connection with.
    routes: HashMap<u64, SocketAddr>,
    needs_survey: bool,
    pings: Vec<Ping>,
    rests_until: Instant,
}

struct Ping {
    peer: Peer,
    socket: Socket,
    sent: Instant,
}

impl Ping {
    fn send(peer: Peer, to: SocketAddr) -> io::Result<Self> {
        let socket = Socket::new(Domain::for_address(to), Type::STREAM.nonblocking(), None)?;
        // Closing it then sends a reset, which leaves no trace on either host.
        socket.set_linger(Some(Duration::ZERO))?;
        match socket.connect(&to.into()) {
            Err(why) if why.raw_os_error() != Some(libc::EINPROGRESS) => Err(why),
            _ => Ok(Self { peer, socket, sent: Instant::now() }),
        }
    }

    /// `None` while an answer may still come.
    fn was_refused(&self) -> Option<bool> {
        if let Ok(Some(why)) = self.socket.take_error() {
            return Some(why.kind() == ErrorKind::ConnectionRefused);
        }
        (self.socket.peer_addr().is_ok() || self.sent.elapsed() > PING_LIFE).then_some(false)
    }
}

impl Lookout {
    /// Makes a worker, and takes charge of the descriptors that appear with it.
    pub fn over(make: impl FnOnce() -> Result<Worker>) -> Result<(Worker, Self)> {
        static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
        let _turn = ONE_AT_A_TIME.lock().unwrap_or_else(PoisonError::into_inner);
        let old = Descriptor::all();
        let worker = make()?;
        let (all, address) = (Descriptor::all(), worker.address()?);
        let new = &all - &old;
        let listeners: Vec<_> =
            new.iter().filter_map(|&socket| Listener::recognize(socket, &address)).collect();

        // UCX's thread has an epoll set with the listeners, its own pipes, and idle devices. What
        // was there before belongs to another worker.
        for &set in &all {
            let watched = set.watched();
            if listeners.iter().any(|listener| watched.contains(&listener.socket)) {
                let is_in_set = |it: Descriptor| {
                    watched.iter().any(|&member| it == member || it.shares_pipe_with(member))
                };
                let ours = new.iter().filter(|&&it| it == set || is_in_set(it));
                ours.for_each(|it| it.close_on_exec());
            }
        }
        let mut lookout = Self {
            listeners,
            events: worker.events,
            connections: HashSet::new(),
            routes: HashMap::new(),
            needs_survey: false,
            pings: Vec::new(),
            rests_until: Instant::now(),
        };
        lookout.survey();
        Ok((worker, lookout))
    }

    pub fn ports(&self) -> impl ExactSizeIterator<Item = Port> {
        self.listeners.iter().map(|listener| listener.port)
    }

    /// Says that UCX may have made a connection.
    pub fn expect_sockets(&mut self) {
        self.needs_survey = true;
    }

    /// Has all that the worker watches closed on exec, and notes where it is connected to.
    pub fn survey(&mut self) {
        self.needs_survey = false;
        let known = std::mem::take(&mut self.connections);
        let mut found = Vec::from_iter(Descriptor::of(self.events));
        while let Some(descriptor) = found.pop() {
            if !known.contains(&descriptor) {
                descriptor.close_on_exec();
                found.extend(descriptor.watched());
                let Some(remote) = descriptor.connected_to() else { continue };
                self.routes.insert(Port::new(remote).interface(), remote);
            }
            self.connections.insert(descriptor);
        }
    }

    /// Sends a ping to one of a peer's ports, unless one is under way.
    ///
    /// It goes only where UCX has got through: elsewhere, a refusal may be a firewall's.
    pub fn ping(&mut self, peer: Peer, mut ports: impl Iterator<Item = Port>) {
        if self.pings.len() == MOST_PINGS || self.pings.iter().any(|ping| ping.peer == peer) {
            return;
        }
        self.pings.extend(ports.find_map(|port| {
            let mut target = *self.routes.get(&port.interface())?;
            target.set_port(port.number());
            Ping::send(peer, target).ok()
        }));
    }

    pub fn is_busy(&self) -> bool {
        self.needs_survey || !self.pings.is_empty()
    }

    /// Does what is due, and gives the peers that have refused a ping.
    pub fn work(&mut self) -> Vec<Peer> {
        let mut gone = Vec::new();
        if Instant::now() < self.rests_until {
            return gone;
        }
        let mut looked_at = self.pings.len();
        if self.needs_survey {
            self.survey();
            looked_at += self.connections.len();
        }
        self.pings.retain(|ping| {
            let refused = ping.was_refused();
            gone.extend((refused == Some(true)).then_some(ping.peer));
            refused.is_none()
        });
        self.rests_until = Instant::now() + REST * looked_at as u32;
        gone
    }
}
