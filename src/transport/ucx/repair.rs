//! Replaces a pair's endpoints when they have failed although both ranks live.
//!
//! UCX pairs endpoints by counting them, and a failed attempt spoils the count. A worker that has
//! once lacked a descriptor never accepts a connection again. So a repair takes a new worker, on which
//! the counts start afresh. A *route* is the numbers of the pair's two workers. Each rank raises only
//! its own, and tells the other in a *hello*, so both end up on the same:
//!
//! ```text
//!    A, on route (0, 0)                                             B
//!    | its endpoint fails; a probe shows that B lives               |
//!    | makes worker 1, connects, and sends its packets again        |
//!    | HELLO (1, 0), with the address ----------------------------> | connects, and sends its own again
//!    | <------------------------------------------------ HELLO (1, 0) |
//! ```
//!
//! While a rank's endpoint is down, its hello also goes by UDP, with the cause. So the other rank
//! knows that too, even if it only receives, and repairs on its side if the first cannot.

use super::Ucx;
use super::connection::Route;
use super::sys::UCS_ERR_CONNECTION_RESET;
use super::wire::{self, Hello};
use crate::config::log::log;
use crate::engine::{Cause, Peer, Verdict};
use crate::hash::mix;
use crate::transport::detector::{Finding, lacks_descriptors};
use std::time::{Duration, Instant};
use zerocopy::{FromBytes, IntoBytes};

/// For how long calls wait for a repair.
const PATIENCE: Duration = Duration::from_secs(3);
/// The longest time between two looks at an outage, and the least between two attempts.
const IDLE_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_INTERVAL: Duration = Duration::from_millis(600);
/// Looks get ever rarer after this, unless a call waits or the peer speaks. It has most likely left
/// with no proof of that, and its ports may be another program's by now.
const STALE: Duration = Duration::from_secs(60);
/// For how long a process that is ending may still accept a probe.
const EXITING: Duration = Duration::from_millis(200);
/// For how long a peer's word on the cause stands.
const FRESH: Duration = Duration::from_secs(2);

/// A pair's state from a failure until both are on a new route.
pub(super) struct Outage {
    began: Instant,
    next_look: Instant,
    /// Only a probe from after this shows that another attempt is worth making.
    retry_from: Instant,
    /// What this rank has found.
    cause: Cause,
    /// What the peer has, and when it said so.
    complaint: Option<(Cause, Instant)>,
    /// When a call's present wait began, and when it last asked.
    awaited: Option<[Instant; 2]>,
}

impl Outage {
    pub fn new(now: Instant) -> Self {
        let (cause, complaint, awaited) = (Cause::Reset, None, None);
        Self { began: now, next_look: now, retry_from: now + EXITING, cause, complaint, awaited }
    }

    fn is_awaited(&self, now: Instant) -> bool {
        self.awaited.is_some_and(|[_, last]| now - last <= FRESH)
    }

    /// The time for which the peer's host has been silent does not count, as no repair can begin then.
    pub fn note_wait(&mut self, was_silent: bool, now: Instant) {
        let began = match self.awaited.filter(|_| self.is_awaited(now)) {
            Some([began, last]) if was_silent => began + (now - last),
            Some([began, _]) => began,
            None => now,
        };
        (self.awaited, self.next_look) = (Some([began, now]), now);
    }

    /// The cause on the peer's side, if there is one that no attempt of ours would cure.
    fn their_cause(&self, now: Instant) -> Option<Cause> {
        let fresh = self.complaint.filter(|&(_, when)| now - when <= FRESH);
        fresh.map(|(cause, _)| cause).filter(|&cause| cause != Cause::Reset)
    }

    /// Why calls should stop waiting, if they should. The next one waits afresh.
    pub fn take_verdict(&mut self, now: Instant) -> Option<Verdict> {
        self.awaited.take_if(|&mut [began, _]| now - began >= PATIENCE)?;
        Some(match (self.cause, self.their_cause(now)) {
            (Cause::LacksDescriptors, _) => Verdict::Ours(Cause::LacksDescriptors),
            (_, Some(Cause::LacksDescriptors)) => Verdict::Theirs(Cause::LacksDescriptors),
            (Cause::Reset, Some(Cause::Rejects)) => Verdict::Ours(Cause::Rejects),
            (cause, _) => Verdict::Theirs(cause),
        })
    }
}

/// The time until the next look at an outage of this age.
fn pause_after(age: Duration) -> Duration {
    (age / 4).min(IDLE_INTERVAL + age.saturating_sub(STALE))
}

impl Ucx {
    /// Does what is due for an outage, and says whether it lasts.
    pub(super) fn attend(&mut self, peer: Peer, outage: &mut Outage, now: Instant) -> bool {
        let connection = self.outbox.connect(peer);
        if connection.is_given_up {
            return false;
        } else if !connection.endpoint.has_failed() {
            outage.retry_from = outage.retry_from.max(now);
            let is_agreed = connection.is_agreed;
            if is_agreed {
                let (rank, time) = (self.outbox.roster.name(peer), now - outage.began);
                log!(Warn, "the connection to {rank} was reset, and is back after {time:.1?}");
            }
            return !is_agreed;
        } else if now < outage.next_look {
            return true;
        }
        outage.next_look = now + pause_after(now - outage.began);
        self.look(peer, now);
        if self.detector.has_closed(peer, now) == Some(Cause::Died) {
            self.outbox.connect(peer).give_up();
            return false;
        }
        let finding = self.detector.finding_since(peer, outage.retry_from);
        let is_blind = !self.detector.can_see(self.outbox.records.get(peer).detector);
        outage.cause = match finding {
            _ if lacks_descriptors() => Cause::LacksDescriptors,
            Finding::Dead | Finding::Vanished => return true,
            Finding::Unknown if !is_blind || now < outage.retry_from => return true,
            Finding::Rejected => Cause::Rejects,
            // Hosts ration their ICMP errors.
            Finding::Silent if outage.cause == Cause::Rejects => Cause::Rejects,
            _ => Cause::Reset,
        };
        let may_work = finding == Finding::Alive || (is_blind && outage.is_awaited(now));
        let is_hindered =
            outage.cause == Cause::LacksDescriptors || outage.their_cause(now).is_some();
        let has_failed_before = self.outbox.route(peer).ours.number > 0;
        if !may_work || is_hindered || (has_failed_before && !self.outbox.connect(peer).is_agreed) {
            self.tell(peer, Some(outage.cause));
        }
        if may_work && !is_hindered {
            outage.retry_from = now + RETRY_INTERVAL;
            log!(Debug, "connecting to {} again", self.outbox.roster.name(peer));
            let route = self.outbox.route(peer);
            match self.workers.newer(&route.ours) {
                Ok(ours) => self.reroute(peer, Route { ours, ..route }),
                Err(why) => {
                    log!(Warn, "cannot connect to {} again: {why}", self.outbox.roster.name(peer))
                }
            }
        }
        true
    }

    fn reroute(&mut self, peer: Peer, route: Route) {
        let mut numbers = [route.ours.number, route.theirs];
        numbers.rotate_left(usize::from(self.outbox.me < peer));
        self.transfers.restart(peer, mix(numbers[0].into(), numbers[1].into()) as u32);
        let [expected, theirs] = self.inbox.borrow().expected(peer);
        if let Some(connection) = self.outbox.connection(peer) {
            connection.acknowledge(theirs);
        }
        self.outbox.reroute(peer, route, expected);
        let hello = self.hello(peer, None);
        self.outbox.connect(peer).send((wire::HELLO, &hello, &[]), false);
    }

    fn hello(&self, peer: Peer, cause: Option<Cause>) -> Vec<u8> {
        let Route { ours, theirs, .. } = self.outbox.route(peer);
        let (from, cause) = (self.outbox.me.0, Cause::encode(cause));
        let hello = Hello { from, cause, senders: ours.number, receivers: theirs };
        [hello.as_bytes(), &ours.address].concat()
    }

    fn tell(&self, peer: Peer, cause: Option<Cause>) {
        self.detector.tell(self.outbox.records.get(peer).detector, &self.hello(peer, cause));
    }

    #[cold]
    pub(super) fn on_hello(&mut self, bytes: &[u8]) {
        let Ok((hello, address)) = Hello::read_from_prefix(bytes) else { return };
        let (peer, complaint) = (Peer(hello.from), Cause::decode(hello.cause));
        if self.inbox.borrow_mut().count_control(peer).is_none()
            || self.outbox.connection(peer).is_some_and(|it| it.is_given_up)
        {
            return;
        }
        let (route, now) = (self.outbox.route(peer), Instant::now());
        let (ours, theirs) = (route.ours.number, route.theirs);
        if hello.senders > theirs {
            self.reroute(
                peer,
                Route { theirs: hello.senders, address: Some(address.into()), ..route },
            );
            self.outages.entry(peer).or_insert(Outage::new(now)).complaint = None;
        }
        match complaint {
            _ if hello.senders < theirs => {}
            None => self.outbox.connect(peer).is_agreed |= hello.receivers == ours,
            Some(cause) => {
                match hello.receivers == ours {
                    true => self.outbox.connect(peer).endpoint.fail(UCS_ERR_CONNECTION_RESET),
                    false => self.tell(peer, None),
                }
                if self.outbox.has_failed(peer) {
                    let outage = self.outages.entry(peer).or_insert(Outage::new(now));
                    outage.complaint = Some((cause, now));
                    outage.next_look = outage.next_look.min(now + IDLE_INTERVAL);
                }
            }
        }
    }
}
