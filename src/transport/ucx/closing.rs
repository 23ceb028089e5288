//! A station's end: its last packets are delivered, and UCX lets go of everything.

use super::channel::{Channel, Incoming};
use super::dock::Dock;
use super::station::Station;
use super::worker::{Endpoint, Transfer};
use crate::config::log::log;
use crate::engine::Peer;
use std::time::{Duration, Instant};

/// How long a closing rank waits for peers that neither confirm its packets nor have left.
const LINGER: Duration = Duration::from_secs(5);
/// How often it asks whether they are still there.
const PATIENCE: Duration = Duration::from_millis(250);

impl Station {
    /// Waits until every peer has confirmed what was sent to it or has left, or time is up.
    pub fn flush(&mut self) {
        self.poll();
        let peers = self.peers();
        let start_flush = |peer: Peer| {
            let channel = self.channels[peer.index()].as_mut()?;
            let is_needed = std::mem::take(&mut channel.unconfirmed);
            Some((peer, channel.working_endpoint().filter(|_| is_needed)?.flush()))
        };
        let mut flushes: Vec<_> = peers.filter_map(start_flush).collect();
        let mut pinged = Instant::now();
        self.linger(|station| {
            flushes.retain(|(peer, flush)| station.connected(*peer).awaits(flush));
            if pinged.elapsed() > PATIENCE {
                flushes.iter().for_each(|&(peer, _)| station.ping(peer));
                pinged = Instant::now();
            }
            !flushes.is_empty()
        });
        if let silent @ 1.. = flushes.len() {
            log!(Warn, "{silent} peers have not confirmed our last packets within {LINGER:?}");
        }
    }

    /// Makes progress while there is a reason to, and time left.
    fn linger(&mut self, mut has_reason: impl FnMut(&mut Self) -> bool) {
        let start = Instant::now();
        while has_reason(self) && start.elapsed() <= LINGER {
            if !self.poll() {
                std::thread::sleep(Duration::from_micros(100));
            }
        }
    }
}

impl Channel {
    /// UCX promises a flush only for remote memory accesses, so the sends are waited for too.
    fn awaits(&self, flush: &Transfer) -> bool {
        !self.is_broken() && (flush.outcome().is_none() || !self.outgoing.is_empty())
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
        self.linger(|_| closes.iter().any(|close| close.outcome().is_none()));
        self.poll();
    }
}
