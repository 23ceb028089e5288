//! The transport between nodes, over UCX's active messages.
//!
//! A pair has two endpoints, each made on first use. Packets go through [`outbox`] and [`inbox`] on
//! the first. Long messages go through [`transfers`] on the second, which may be closed to cancel
//! one. If they fail, a [`repair`] replaces both. Only one thread at a time may call, and there is no flow control beyond the engine's.

mod bootstrap;
mod connection;
mod endpoint;
mod inbox;
mod library;
mod message;
mod outbox;
mod pair;
mod proposal;
mod repair;
mod sys;
mod transfer;
mod transfers;
mod trust;
mod wire;
mod worker;
mod workers;

pub(crate) use bootstrap::Link;
pub(crate) use proposal::Proposal;
pub(crate) use worker::chosen_devices;

use super::AddressTable;
use super::detector::{FailureDetector, Finding};
use crate::config::Settings;
use crate::config::log::log;
use crate::engine::{
    Buffer, Cause, Completion, Generation, Handle, Header, Packet, Peer, Roster, TransferId,
    Transport, Usage, Verdict,
};
use crate::error::{Result, ensure};
use crate::threads::with_signals_blocked;
use bootstrap::{Capabilities, Records};
use connection::Connection;
use endpoint::Endpoint;
use inbox::{Event, Inbox};
use outbox::Outbox;
use repair::Outage;
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::os::fd::RawFd;
use std::rc::Rc;
use std::time::{Duration, Instant};
use sys::UCS_ERR_UNREACHABLE;
use transfers::Transfers;
use wire::Control;
use worker::Worker;
use workers::Workers;

/// How often a peer is asked through UCX while probes of it are turned away, and while they get no
/// answer. That also gives UCX a reason to fail.
const QUERY_INTERVALS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(2)];
/// How often notes and failures are looked for.
const UPKEEP_INTERVAL: Duration = Duration::from_millis(20);
/// How often a flush asks whether its peers are still there.
const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// How long a flush waits for a peer that was last sent an abort. It may be why a call timed out.
const FLUSH_AFTER_ABORT: Duration = Duration::from_secs(5);
/// How long a flush waits for a host that probes have never reached: about as long as TCP does.
const FLUSH_UNANSWERED: Duration = Duration::from_secs(15 * 60);
/// How long UCX has to end its requests once their endpoints are closed.
const CLOSE: Duration = Duration::from_secs(1);
/// After so long without an event, no connection is taken to be half made.
const QUIET: Duration = Duration::from_millis(50);

/// Peers are numbered within the domain. The fields are dropped in this order.
pub(crate) struct Ucx {
    transfers: Transfers,
    outbox: Outbox,
    /// Shared with UCX's callbacks, so never borrowed while the worker makes progress.
    inbox: Rc<RefCell<Inbox>>,
    workers: Workers,
    detector: FailureDetector,
    /// How many of the peers in use have been greeted.
    greeted: usize,
    /// When each peer that was waited for was last known to be alive, or was asked.
    checked: HashMap<Peer, Instant>,
    outages: BTreeMap<Peer, Outage>,
    next_upkeep: Instant,
    capabilities: Capabilities,
    /// A thread may be asleep on the worker's events.
    is_armed: bool,
}

impl Ucx {
    /// Loads and starts UCX. Also gives this rank's bootstrap record.
    pub fn open(
        me: Peer,
        peers: u32,
        ranks_on_host: u32,
        settings: &Settings,
    ) -> Result<(Box<Self>, Vec<u8>)> {
        Self::open_on(None, me, peers, ranks_on_host, settings)
    }

    /// The same, on the devices of a [`Proposal`] if there are any.
    pub fn open_on(
        proposed: Option<&str>,
        me: Peer,
        peers: u32,
        ranks_on_host: u32,
        settings: &Settings,
    ) -> Result<(Box<Self>, Vec<u8>)> {
        let allowed = &worker::chosen_devices(settings).unwrap_or("all".into());
        let start = || Worker::new(peers, ranks_on_host, proposed.unwrap_or(allowed));
        let worker = Rc::new(with_signals_blocked(start)?);
        let version = worker.ucp.version();
        ensure!(
            settings.cuda_direct != Some(true) || worker.serves_cuda(),
            NotSupported,
            "UCC_CUDA_DIRECT is y, but UCX {version} serves no CUDA memory"
        );
        let (address, loopback) = (&worker.address, Endpoint::loopback(&worker));
        let capabilities =
            Capabilities::of(&worker, &loopback, ranks_on_host, settings.cuda_direct)?;
        // A proposal vouches only for RDMA, and TCP may not get through on the same cards.
        let (detector, ref listeners) = FailureDetector::for_settings(settings, peers)?;
        let record = bootstrap::record(capabilities, address, listeners);
        log!(Info, "this rank reaches other nodes through UCX {version}");
        let loopback = capabilities.is_tcp().then_some(loopback);
        let inbox = Rc::new(RefCell::new(Inbox::new(peers)));
        let ucx = Box::new(Self {
            // SAFETY: the order of the fields sees to it.
            workers: unsafe { Workers::new(worker.clone(), loopback, &inbox) }?,
            transfers: Transfers::default(),
            outbox: Outbox::new(worker.clone(), me, peers, settings.host_timeout),
            inbox,
            detector,
            greeted: 0,
            checked: HashMap::new(),
            outages: BTreeMap::new(),
            next_upkeep: Instant::now(),
            capabilities,
            is_armed: false,
        });
        Ok((ucx, record))
    }

    /// Takes the records of all peers. It comes before any other call.
    ///
    /// # Safety
    ///
    /// They are what `open` gave each peer.
    pub unsafe fn introduce(&mut self, records: AddressTable) {
        let (me, peers) = (self.outbox.me, self.outbox.peers().end);
        // SAFETY: the caller's promise.
        let records = unsafe { Records::new(records) };
        let all = || (1..=peers).map(|step| records.get(Peer((me.0 + step) % peers)));
        self.detector.greet(all().map(|record| record.detector));
        let capabilities = all().map(|record| record.capabilities);
        self.capabilities = capabilities.fold(self.capabilities, Capabilities::shared_with);
        (self.outbox.records, self.outbox.is_tcp) = (records, self.capabilities.is_tcp());
        if me.0 == 0 {
            log!(Debug, "between nodes: {}", self.capabilities);
        }
    }

    pub fn name_peers(&mut self, roster: &Rc<Roster>) {
        self.outbox.roster = roster.clone();
    }

    /// The same on all ranks.
    pub fn link(&self) -> Link {
        self.capabilities.link
    }

    /// The descriptors that become readable when progress is needed. `None` if it is needed now or at
    /// some time, or if the network has no events. Progress before [`Self::disarm`] makes one readable
    /// too, as each later packet would otherwise wake the sleeper within the kernel, for nothing.
    pub fn arm(&mut self) -> Option<Vec<RawFd>> {
        let _current = self.transfers.make_current();
        let may_sleep = self.capabilities.has_wakeup() && self.transfers.are_waiting();
        may_sleep.then(|| self.workers.arm())?.inspect(|_| self.is_armed = true)
    }

    pub fn disarm(&mut self) {
        self.is_armed = false;
    }

    #[inline]
    fn poll(&mut self) -> bool {
        let _current = self.transfers.make_current();
        if self.is_armed {
            self.disarm();
            self.outbox.worker.signal();
        }
        let moved = self.workers.progress();
        if !self.transfers.is_idle() || !self.inbox.borrow().events.is_empty() {
            while let Some(event) = self.next_event() {
                self.on_event(event);
            }
            self.transfers.progress(&mut self.outbox);
        }
        moved
    }

    fn next_event(&self) -> Option<Event> {
        self.inbox.borrow_mut().events.pop_front()
    }

    fn on_event(&mut self, event: Event) {
        let Self { transfers, outbox, inbox, .. } = self;
        match event {
            // Takes over the endpoint that UCX has made. An answer to a peer that has left by then
            // would otherwise try to connect anew, and have UCX log an error.
            Event::FirstPacket(from) => _ = outbox.connect(from),
            Event::Control(Control { from, kind, value }) => {
                let (from, [ours, theirs]) = (Peer(from), inbox.borrow().expected(Peer(from)));
                match kind {
                    Control::FIN => transfers.on_fin(from, value),
                    Control::RESET => _ = transfers.on_reset(outbox, from, value),
                    Control::QUERY => outbox.send_control(from, Control::ANSWER, ours.into()),
                    Control::ANSWER => outbox.connect(from).acknowledge(theirs),
                    _ => {}
                }
            }
            Event::Rts(rts, len, held) => {
                if outbox.peers().contains(&rts.from) && transfers.on_rts(outbox, &rts, len, held) {
                    let handle = Handle::Network(rts.number).encode();
                    inbox.borrow_mut().announce(Peer(rts.from), rts.header, &handle);
                }
            }
            Event::Hello(bytes) => self.on_hello(&bytes),
        }
    }

    /// Does all that goes by the clock, whether or not any call waits.
    pub fn keep_up(&mut self) {
        let now = Instant::now();
        if now < self.next_upkeep {
            return;
        }
        self.next_upkeep = now + UPKEEP_INTERVAL;
        let _current = self.transfers.make_current();
        for &peer in &self.outbox.in_use[self.greeted..] {
            self.detector.greet([self.outbox.records.get(peer).detector]);
        }
        self.greeted = self.outbox.in_use.len();
        self.detector.take_notes().iter().for_each(|note| self.on_hello(note));
        if self.outbox.worker.has_failures.take() {
            let peers = self.outbox.in_use.clone().into_iter();
            for peer in peers.filter(|&peer| self.outbox.has_failed(peer)) {
                self.outages.entry(peer).or_insert(Outage::new(now));
            }
        }
        let mut outages = std::mem::take(&mut self.outages);
        outages.retain(|&peer, outage| self.attend(peer, outage, now));
        self.outages = outages;
        self.outbox.close_remains();
        if self.transfers.is_idle() && self.inbox.borrow().is_detached() {
            // SAFETY: a route keeps its worker, and nothing else has any request or descriptor now.
            unsafe { self.workers.drop_unused() };
        }
    }

    fn poll_or_nap(&mut self) {
        if !self.poll() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    fn look(&mut self, peer: Peer, now: Instant) -> Finding {
        let heard = self.inbox.borrow().heard_from(peer);
        self.detector.look(peer, self.outbox.records.get(peer).detector, heard, now)
    }

    /// Looks after a peer that is waited for, and gives what the probes say of it.
    fn check_on(&mut self, peer: Peer, now: Instant) -> Finding {
        self.poll();
        if let Some(outage) = self.outages.get_mut(&peer) {
            outage.note_wait(self.detector.is_falling_silent(peer, now), now);
        }
        self.keep_up();
        let finding = self.look(peer, now);
        let checked = self.checked.entry(peer).or_insert(now);
        let is_due = now - *checked >= QUERY_INTERVALS[usize::from(!finding.is_answer())];
        let is_worth_asking = !finding.is_closed() || self.outbox.connection(peer).is_some();
        if finding == Finding::Alive {
            *checked = now;
        } else if is_due && is_worth_asking && self.outbox.is_flushed(peer) {
            *checked = now;
            self.outbox.send_control(peer, Control::QUERY, 0);
        }
        finding
    }

    fn take_verdict(&mut self, peer: Peer, now: Instant) -> Option<Verdict> {
        let (closed, connection) =
            (self.detector.has_closed(peer, now), self.outbox.connection(peer));
        match (closed, connection) {
            (_, Some(connection)) if connection.is_given_up => Some(Verdict::DEAD),
            (Some(Cause::Died), connection) => {
                connection.into_iter().for_each(Connection::give_up);
                Some(Verdict::DEAD)
            }
            // Only UCX can tell whether that is a firewall which it gets past.
            (Some(_), None) => {
                self.outbox.send_control(peer, Control::QUERY, 0);
                None
            }
            (Some(cause), Some(it)) if it.endpoint.has_failed() => Some(Verdict::Theirs(cause)),
            (_, connection) if self.detector.take_cut_off(peer) => {
                // TCP would take long to notice that the host is back.
                connection.inspect(|it| it.endpoint.fail(UCS_ERR_UNREACHABLE));
                Some(Verdict::Theirs(Cause::CutOff))
            }
            (_, Some(it))
                if it.endpoint.has_failed() && !self.detector.is_falling_silent(peer, now) =>
            {
                self.outages.get_mut(&peer)?.take_verdict(now)
            }
            _ => None,
        }
    }

    /// Waits until every peer has what was sent to it, or has gone. It keeps the `others` of its
    /// context going, as a peer may be flushing one of those instead.
    pub fn flush(&mut self, others: &mut [&mut Self]) {
        let (start, mut flushes) = (Instant::now(), Vec::new());
        for peer in self.outbox.in_use.clone() {
            let connection = self.outbox.connect(peer);
            if std::mem::take(&mut connection.needs_flush) {
                flushes.push((peer, connection.flush()));
            }
        }
        let mut probed = start;
        while !flushes.is_empty() {
            others.iter_mut().for_each(|other| _ = (other.poll(), other.keep_up()));
            self.poll_or_nap();
            let now = Instant::now();
            let probes = now - probed >= PROBE_INTERVAL;
            probed = if probes { now } else { probed };
            flushes.retain_mut(|&mut (peer, ref mut flush)| {
                let is_tcp = self.outbox.is_tcp;
                let connection = self.outbox.connect(peer);
                // UCX promises a flush only for remote memory accesses, so sends are asked too.
                if connection.is_given_up
                    || (connection.has_flushed(flush) && connection.is_flushed(is_tcp))
                {
                    return false;
                }
                !probes || self.is_worth_flushing(peer, now - start, now)
            });
        }
    }

    /// Lets the connections that peers are making be completed, as UCX 1.13 asserts if it is closed
    /// amid one. Only for a notice do they connect to a rank that waits for nothing.
    pub fn linger(mut all: Vec<&mut Self>) {
        let [start, mut last_event] = [Instant::now(); 2];
        while !all.is_empty() && last_event.elapsed() < QUIET && start.elapsed() < CLOSE {
            if all.iter_mut().fold(false, |any, ucx| any | ucx.poll()) {
                last_event = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(1));
        }
    }

    fn is_worth_flushing(&mut self, peer: Peer, waited: Duration, now: Instant) -> bool {
        let finding = self.check_on(peer, now);
        let is_blind = !self.detector.can_see(self.outbox.records.get(peer).detector);
        let connection = self.outbox.connect(peer);
        let (has_failed, has_aborted) = (connection.endpoint.has_failed(), connection.has_aborted);
        // A peer that has left is far likelier than a firewall, and need not be proven so.
        if finding == Finding::Dead || (has_failed && (is_blind || finding == Finding::Rejected)) {
            return false;
        }
        let gives_up = (has_aborted && waited > FLUSH_AFTER_ABORT)
            || (is_blind && waited > FLUSH_UNANSWERED)
            || self.take_verdict(peer, now).is_some();
        if gives_up {
            log!(Warn, "{} has not confirmed our last packets", self.outbox.roster.name(peer));
        }
        !gives_up
    }
}

impl Drop for Ucx {
    fn drop(&mut self) {
        self.flush(&mut []);
        // First, or peers would take the end of our endpoints for a reset.
        self.detector.close();
        let _current = self.transfers.make_current();
        self.transfers.close();
        let start = Instant::now();
        while !self.transfers.is_idle() && start.elapsed() < CLOSE {
            self.poll_or_nap();
        }
    }
}

// SAFETY: a payload lies in a buffer of its own, which only `pop` gives up. A transfer completes
// only after its last request has ended.
unsafe impl Transport for Ucx {
    #[inline]
    fn try_send(
        &mut self,
        to: Peer,
        header: &Header,
        payload: &[u8],
        _: Option<Generation>,
    ) -> Option<usize> {
        let expected = self.inbox.borrow().expected(to);
        self.outbox.send_packet(to, header, payload, expected)
    }

    #[inline]
    fn is_flushed(&mut self, to: Peer) -> bool {
        self.outbox.is_flushed(to)
    }

    #[inline]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        self.inbox.borrow().peek(from)
    }

    #[inline]
    fn pop(&mut self, from: Peer) {
        self.inbox.borrow_mut().pop(from);
    }

    fn progress(&mut self, _: impl Iterator<Item = Peer>, done: &mut Vec<Completion>) -> bool {
        let moved = self.poll();
        if self.transfers.completions.is_empty() {
            return moved;
        }
        done.append(&mut self.transfers.completions);
        true
    }

    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>) {
        self.poll();
        self.keep_up();
        self.inbox.borrow_mut().take_doorbells(rung);
    }

    fn is_connected(&mut self, peer: Peer) -> bool {
        self.outbox.connection(peer).is_some()
    }

    fn watch_peer(&mut self, peer: Peer) {
        self.check_on(peer, Instant::now());
    }

    fn verdict(&mut self, peer: Peer) -> Option<Verdict> {
        let now = Instant::now();
        self.check_on(peer, now);
        self.take_verdict(peer, now)
    }

    #[inline]
    fn prefers_transfer(&mut self, _: Peer, len: usize, usage: Usage) -> bool {
        len >= self.capabilities.transfer_threshold(usage)
    }

    unsafe fn post_send(&mut self, to: Peer, rts: &Header, data: Buffer, id: TransferId) {
        // SAFETY: the caller's promise.
        unsafe { self.transfers.post_send(&mut self.outbox, to, *rts, data, id) };
    }

    unsafe fn post_recv(&mut self, from: Peer, handle: u64, into: Buffer, id: TransferId) -> bool {
        // SAFETY: the caller's promise.
        unsafe { self.transfers.post_recv(&mut self.outbox, from, handle, into, id) }
    }

    fn discard(&mut self, from: Peer, handle: u64) {
        self.transfers.discard(&mut self.outbox, from, handle);
    }

    fn cancel(&mut self, id: TransferId) {
        self.transfers.cancel(|it| it == id);
    }
}
