//! One worker with a channel to each peer: it connects, makes progress, and sees who has left.
//!
//! [`super::sending`], [`super::receiving`], [`super::closing`] and [`super::dock`] do the rest of
//! its work. Its caller holds the lock.

use super::addresses::Addresses;
use super::channel::Channel;
use super::dock::Dock;
use super::lookout::Lookout;
use super::parcel::{Parcel, Pool};
use super::worker::Worker;
use crate::config::log::log;
use crate::engine::Peer;
use crate::error::Result;
use std::any::Any;
use std::time::{Duration, Instant};

/// How long a peer must be silent after its connection broke, as packets may come by another.
const GRACE: Duration = Duration::from_secs(1);

pub(super) struct Station {
    pub worker: Worker,
    pub me: Peer,
    /// Made on first use.
    pub channels: Vec<Option<Box<Channel>>>,
    pub addresses: Addresses,
    pub lookout: Lookout,
    pub pool: Pool,
    /// Buffers that UCX may use for as long as the worker, which is dropped first, lives.
    pub stranded: Vec<Parcel>,
    /// Made for the first message in device memory.
    pub dock: Option<Dock>,
    /// Keeps the device's context current while the station is dropped.
    pub last_visit: Option<Box<dyn Any>>,
}

// SAFETY: a serialized worker may change threads, and all that refers to it is in here.
unsafe impl Send for Station {}

impl Station {
    pub fn open(me: Peer, peers: u32, devices: &str, cuda: Option<bool>) -> Result<Self> {
        let (worker, lookout) = Lookout::over(|| Worker::new(peers, devices, cuda))?;
        log!(Info, "peer {me} reaches other nodes through UCX {}", worker.version());
        Ok(Self {
            worker,
            me,
            channels: (0..peers).map(|_| None).collect(),
            addresses: Addresses::default(),
            lookout,
            pool: Pool::new(),
            stranded: Vec::new(),
            dock: None,
            last_visit: None,
        })
    }

    pub fn address(&self) -> Result<Vec<u8>> {
        Ok(Addresses::entry(self.lookout.ports(), &self.worker.address()?))
    }

    /// Takes the addresses, and answers the peers that had theirs sooner.
    pub fn introduce(&mut self, addresses: Vec<u64>) {
        self.addresses = Addresses::new(addresses, self.channels.len());
        for peer in self.peers() {
            if self.is_knocking(peer) {
                self.grant_if_owed(peer);
            }
        }
    }

    pub fn peers(&self) -> impl Iterator<Item = Peer> + use<> {
        (0..self.channels.len() as u32).map(Peer)
    }

    pub fn channel(&mut self, peer: Peer) -> &mut Channel {
        self.channels[peer.index()].get_or_insert_default()
    }

    /// A peer's channel, with an endpoint unless it is broken.
    pub fn connected(&mut self, peer: Peer) -> &mut Channel {
        let channel = self.channels[peer.index()].get_or_insert_default();
        if channel.endpoint.is_none() && !channel.broken {
            // SAFETY: the peer's worker gave this address.
            match unsafe { self.worker.connect(self.addresses.worker_of(peer)) } {
                Ok(endpoint) => channel.endpoint = Some(endpoint),
                Err(why) => {
                    log!(Warn, "peer {peer} has left or is out of reach: {why}");
                    channel.broken = true;
                }
            }
            self.lookout.expect_sockets();
        }
        channel.reap(&mut self.pool);
        channel
    }

    /// Lets UCX work, starts to receive all that has come, and says whether anything happened.
    pub fn poll(&mut self) -> bool {
        let moved =
            if self.dock.is_some() { self.progress_with_dock() } else { self.worker.progress() };
        while let Some(arrival) = self.worker.next_arrival() {
            self.accept(arrival);
        }
        if self.lookout.is_busy() {
            self.hear_lookout();
        }
        moved
    }

    #[cold]
    fn hear_lookout(&mut self) {
        for peer in self.lookout.work() {
            // A station that is being dropped has no channels.
            if let Some(Some(channel)) = self.channels.get_mut(peer.index()) {
                channel.refused = true;
            }
        }
    }

    /// Prepares for a sleep of any length. See [`Worker::arm`].
    pub fn arm(&mut self) -> Result<bool> {
        self.lookout.survey();
        let _current = self.dock.as_ref().and_then(Dock::enter_if_busy);
        self.worker.arm()
    }

    /// Has a later poll break the channel if the peer listens no more.
    pub fn ping(&mut self, peer: Peer) {
        self.lookout.ping(peer, self.addresses.ports_from(self.me, peer));
    }

    pub fn has_left(&mut self, peer: Peer) -> bool {
        self.poll();
        let channel = self.connected(peer);
        if channel.is_broken() || channel.deaf {
            return channel.silent_since.get_or_insert_with(Instant::now).elapsed() >= GRACE;
        }
        self.ping(peer);
        false
    }
}
