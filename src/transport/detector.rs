//! Tells whether a rank on another host is still there, whatever network carries its messages.
//!
//! Its [`prober`] asks the peer's kernel, which answers alone, so a stopped rank looks alive. This
//! file adds the time that a finding must last, with no word from the peer, to become a verdict.

pub(crate) mod interfaces;
mod prober;
mod record;
mod socket;
#[cfg(test)]
mod tests;
mod udp;

pub(crate) use prober::Finding;
pub(crate) use socket::lacks_descriptors;

use super::ucx::chosen_devices;
use crate::config::Settings;
use crate::engine::{Cause, Peer};
use crate::error::Result;
use prober::Prober;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// How long a peer whose ports are closed must be quiet, as its host may still be sending for it.
const QUIET: Duration = Duration::from_secs(1);
/// How long the wait that follows a verdict gives a host to answer after all.
const SECOND_CHANCE: Duration = Duration::from_secs(1);

/// What is known of a peer that has been waited for.
struct Watch {
    finding: Finding,
    /// When the first and the last probe began that found that.
    probed: [Instant; 2],
    /// When the last one began that found its ports closed.
    closed: Option<Instant>,
    /// The count of its messages, and when that last changed.
    heard: (u32, Instant),
    /// For how long its host has been asked in vain.
    silence: Duration,
    /// When that was last added to.
    counted: Option<Instant>,
    /// Whether a probe has waited in vain to its end, late in that time. Where many peers are waited
    /// for, most probes make room for others before a distant host can answer.
    is_confirmed: bool,
    is_overdue: bool,
}

pub(crate) struct FailureDetector {
    prober: Prober,
    watches: HashMap<Peer, Watch>,
    /// The silence after which a host is cut off.
    limit: Option<Duration>,
}

impl FailureDetector {
    /// Listens for so many peers on the interfaces that the user has left to UCX, or on all.
    pub fn for_settings(settings: &Settings, peers: u32) -> Result<(Self, Vec<u8>)> {
        Self::open(&chosen_devices(settings).unwrap_or("all".into()), peers, settings.host_timeout)
    }

    /// Listens on the interfaces of `devices`, a value of UCX's `NET_DEVICES`. Also gives the
    /// record that peers need, to which they may add zeros.
    fn open(devices: &str, peers: u32, host_timeout: Option<Duration>) -> Result<(Self, Vec<u8>)> {
        let (prober, record) = Prober::open(devices, peers)?;
        // The rest is for the time before the first probe and after the last.
        let limit = host_timeout.map(|timeout| timeout - timeout / 20);
        Ok((Self { prober, watches: HashMap::new(), limit }, record))
    }

    /// Probes the hosts of the first few `records`, unless that was done, and does not block. Only
    /// a host that has once answered can be found cut off, so greet each peer's at first contact.
    pub fn greet<'a>(&mut self, records: impl IntoIterator<Item = &'a [u8]>) {
        self.prober.greet(records);
    }

    /// Whether the peer's host has ever accepted a probe.
    pub fn can_see(&self, record: &[u8]) -> bool {
        self.prober.is_open(record)
    }

    /// Takes the result of the peer's last probe, starts the next, and gives the latest finding.
    /// `heard` changes with every message from the peer.
    pub fn look(&mut self, peer: Peer, record: &[u8], heard: u32, now: Instant) -> Finding {
        let unknown = || Watch {
            finding: Finding::Unknown,
            probed: [now; 2],
            closed: None,
            heard: (heard, now),
            silence: Duration::ZERO,
            counted: None,
            is_confirmed: false,
            is_overdue: false,
        };
        let watch = self.watches.entry(peer).or_insert_with(unknown);
        let is_late = self.limit.is_some_and(|limit| watch.silence >= limit / 4);
        let result = self.prober.probe(peer, record, is_late && !watch.is_confirmed, now);
        let has_spoken = watch.heard.0 != heard;
        if has_spoken {
            watch.heard = (heard, now);
        }
        if let Some((finding, started)) = result {
            // The proof of a death need not come twice: hosts ration their ICMP errors, and a
            // container's address goes with its last process.
            let is_proven = watch.closed.is_some_and(|closed| closed >= watch.heard.1);
            let is_weaker = matches!(finding, Finding::Rejected | Finding::Silent);
            let stands = is_proven && watch.finding.is_closed() && is_weaker;
            watch.closed = finding.is_closed().then_some(started).or(watch.closed);
            if watch.finding != finding && !stands {
                (watch.finding, watch.probed[0]) = (finding, started);
            }
            watch.probed[1] = started;
            watch.is_confirmed |= is_late && finding == Finding::Silent;
        }
        let was_answered = result.is_some_and(|(finding, _)| finding.is_answer());
        let is_asking = self.prober.is_open(record) && self.prober.is_probing(peer);
        let counted = std::mem::replace(&mut watch.counted, is_asking.then_some(now));
        match self.limit.zip(counted) {
            _ if has_spoken || was_answered => {
                (watch.silence, watch.is_confirmed, watch.is_overdue) =
                    (Duration::ZERO, false, false)
            }
            // This rank may have been suspended, and then it has asked nothing for most of the
            // gap. So that counts for little, and one more probe always follows.
            Some((limit, counted)) => {
                watch.is_overdue = watch.is_confirmed && watch.silence >= limit;
                watch.silence += (now - counted).min(limit / 4);
            }
            None => {}
        }
        watch.finding
    }

    /// What the last probe has found, if it began no earlier than this.
    pub fn finding_since(&self, peer: Peer, earliest: Instant) -> Finding {
        let recent = self.watches.get(&peer).filter(|watch| watch.probed[1] >= earliest);
        recent.map_or(Finding::Unknown, |watch| watch.finding)
    }

    /// Whether the peer's host may yet turn out to be cut off.
    pub fn is_falling_silent(&self, peer: Peer, now: Instant) -> bool {
        let is_quiet = |watch: &Watch| now - watch.heard.1 >= QUIET && watch.counted.is_some();
        self.watches.get(&peer).is_some_and(|it| it.finding == Finding::Silent && is_quiet(it))
    }

    /// Whether the looks so far show that the peer's ports are closed for good, and on what evidence.
    pub fn has_closed(&self, peer: Peer, now: Instant) -> Option<Cause> {
        let watch = self.watches.get(&peer)?;
        let cause = match watch.finding {
            Finding::Dead => Cause::Died,
            Finding::Vanished => Cause::Vanished,
            _ => return None,
        };
        (now - watch.probed[0].max(watch.heard.1) >= QUIET).then_some(cause)
    }

    /// Whether they show that its host is cut off. It takes further probes to say so again.
    pub fn take_cut_off(&mut self, peer: Peer) -> bool {
        let overdue = self.watches.get_mut(&peer).filter(|watch| watch.is_overdue);
        let Some((watch, limit)) = overdue.zip(self.limit) else { return false };
        let silence = limit.saturating_sub(SECOND_CHANCE);
        (watch.silence, watch.counted, watch.is_overdue) = (silence, None, false);
        true
    }

    /// Sends a peer a note that may get lost. It needs no connection and no new descriptor.
    pub fn tell(&self, record: &[u8], note: &[u8]) {
        self.prober.tell(record, note);
    }

    /// The notes that have come.
    pub fn take_notes(&mut self) -> Vec<Vec<u8>> {
        self.prober.take_notes()
    }

    /// From now on, peers take this rank for dead.
    pub fn close(&mut self) {
        self.prober.close();
    }
}
