//! The transport between nodes, over UCX's active messages.
//!
//! A pair has two endpoints, each made on first use. Packets go through [`outbox`] and [`inbox`] on
//! the first. Long messages go through [`transfers`] on the second, which may be closed to cancel
//! one. Only one thread at a time may call, and there is no flow control beyond the engine's.

mod bootstrap;
mod endpoint;
mod inbox;
mod library;
mod message;
mod outbox;
mod pair;
mod proposal;
mod sys;
mod transfer;
mod transfers;
mod wire;
mod worker;

pub(crate) use bootstrap::Link;
pub(crate) use proposal::Proposal;
pub(crate) use worker::chosen_devices;

use super::AddressTable;
use super::detector::{FailureDetector, Liveness};
use crate::config::Settings;
use crate::config::log::log;
use crate::engine::{
    Buffer, Completion, Generation, Header, Packet, Peer, TransferId, Transport, Usage,
};
use crate::error::{Result, ensure};
use crate::threads::with_signals_blocked;
use bootstrap::{Capabilities, Records};
use inbox::Inbox;
use outbox::Outbox;
use std::cell::RefCell;
use std::collections::HashMap;
use std::os::fd::RawFd;
use std::rc::Rc;
use std::time::{Duration, Instant};
use sys::UCS_INPROGRESS;
use transfers::Transfers;
use wire::Control;
use worker::Worker;

/// How long a peer that has gone must be silent, as its host may still be sending for it.
const SILENCE: Duration = Duration::from_secs(1);
/// How often UCX is given a reason to fail, while the failure detector has no answer.
const PING_INTERVAL: Duration = Duration::from_secs(2);
/// How often a flush asks whether its peers are still there.
const PROBE_INTERVAL: Duration = Duration::from_millis(20);
/// How long a flush waits for a peer that was last sent an abort. It may be why a call timed out.
const FLUSH_AFTER_ABORT: Duration = Duration::from_secs(5);
/// How long a flush waits for a host that gives no sign of life: about as long as TCP does.
const FLUSH_UNANSWERED: Duration = Duration::from_secs(15 * 60);
/// How long UCX has to end its requests once their endpoints are closed.
const CLOSE: Duration = Duration::from_secs(1);

/// What has been seen of a peer that was waited for.
struct Suspect {
    /// When it was last known to be alive, or was pinged.
    checked: Instant,
    /// Once it has gone: the packets that had come by some moment.
    silent_since: Option<(u32, Instant)>,
}

/// Peers are numbered within the domain. The fields are dropped in this order.
pub(crate) struct Ucx {
    transfers: Transfers,
    outbox: Outbox,
    /// Shared with UCX's callbacks, so never borrowed while the worker makes progress.
    inbox: Rc<RefCell<Inbox>>,
    worker: Rc<Worker>,
    /// Peers take this rank for dead once it is dropped.
    detector: FailureDetector,
    suspects: HashMap<Peer, Suspect>,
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
        let cuda = settings.cuda_direct != Some(false) && worker.serves_cuda();
        ensure!(
            cuda || settings.cuda_direct != Some(true),
            NotSupported,
            "UCC_CUDA_DIRECT is y, but UCX {version} serves no CUDA memory"
        );
        let address = &worker.address()?;
        let capabilities = Capabilities::of(&worker, address, ranks_on_host, cuda)?;
        // A proposal vouches only for RDMA, and TCP may not get through on the same cards.
        let (detector, ref listeners) = FailureDetector::open(allowed)?;
        let record = bootstrap::record(capabilities, address, listeners);
        log!(Info, "peer {me} reaches other nodes through UCX {version}");
        let ucx = Box::new(Self {
            transfers: Transfers::default(),
            outbox: Outbox::new(worker.clone(), me, peers),
            inbox: Rc::new(RefCell::new(Inbox::new(peers))),
            worker,
            detector,
            suspects: HashMap::new(),
            capabilities,
            is_armed: false,
        });
        // SAFETY: the order of the fields sees to it.
        unsafe { Inbox::listen(&ucx.inbox, &ucx.worker) }?;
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

    /// The same on all ranks.
    pub fn link(&self) -> Link {
        self.capabilities.link
    }

    /// A descriptor that becomes readable when progress is needed. `None` if it is needed now or at
    /// some time, or if the network has no events. Progress before [`Self::disarm`] makes it readable
    /// too, as each later packet would otherwise wake the sleeper within the kernel, for nothing.
    pub fn arm(&mut self) -> Option<RawFd> {
        let _current = self.transfers.make_current();
        let may_sleep = self.capabilities.has_wakeup() && self.transfers.are_waiting();
        may_sleep.then(|| self.worker.arm())?.inspect(|_| self.is_armed = true)
    }

    pub fn disarm(&mut self) {
        self.is_armed = false;
    }

    #[inline]
    fn poll(&mut self) -> bool {
        let _current = self.transfers.make_current();
        if self.is_armed {
            self.disarm();
            self.worker.signal();
        }
        let moved = self.worker.progress();
        if !self.transfers.is_idle() || !self.inbox.borrow().events.is_empty() {
            self.transfers.progress(&mut self.outbox, &self.inbox);
        }
        moved
    }

    fn poll_or_nap(&mut self) {
        if !self.poll() {
            std::thread::sleep(Duration::from_micros(100));
        }
    }

    fn probe(&mut self, peer: Peer) -> Liveness {
        self.detector.probe(peer, self.outbox.records.get(peer).detector)
    }

    /// Waits until every peer has what was sent to it, or has gone. It keeps the `others` of its
    /// context going, as a peer may be flushing one of those instead.
    pub fn flush(&mut self, others: &mut [&mut Self]) {
        let start = Instant::now();
        let mut flushes = Vec::new();
        for peer in self.outbox.peers().map(Peer) {
            if let Some(connection) = self.outbox.connection(peer)
                && std::mem::take(&mut connection.needs_flush)
            {
                flushes.push((peer, connection.endpoint.flush(), connection.has_aborted, start));
            }
        }
        let mut probed = start;
        while !flushes.is_empty() {
            others.iter_mut().for_each(|other| _ = other.poll());
            self.poll_or_nap();
            let now = Instant::now();
            let probes = now - probed >= PROBE_INTERVAL;
            probed = if probes { now } else { probed };
            flushes.retain_mut(|&mut (peer, ref flush, has_aborted, ref mut last_alive)| {
                // UCX promises a flush only for remote memory accesses, so sends are asked too.
                let is_done = flush.status() != UCS_INPROGRESS && self.outbox.is_flushed(peer);
                if is_done || self.outbox.has_failed(peer) {
                    return false;
                }
                match probes.then(|| self.probe(peer)) {
                    Some(Liveness::Dead) => return false,
                    Some(Liveness::Alive) => *last_alive = now,
                    Some(Liveness::Unknown) | None => {}
                }
                let gives_up = (has_aborted && now - start > FLUSH_AFTER_ABORT)
                    || now - *last_alive > FLUSH_UNANSWERED;
                if gives_up {
                    log!(Warn, "peer {peer} has not confirmed our last packets");
                }
                !gives_up
            });
        }
    }
}

impl Drop for Ucx {
    fn drop(&mut self) {
        self.flush(&mut []);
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
        self.outbox.send_packet(to, header, payload)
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
        self.inbox.borrow_mut().take_doorbells(rung);
    }

    fn is_dead(&mut self, peer: Peer) -> bool {
        self.poll();
        let (now, liveness) = (Instant::now(), self.probe(peer));
        let packets = self.inbox.borrow_mut().packets_from(peer);
        let suspect =
            (self.suspects.entry(peer)).or_insert(Suspect { checked: now, silent_since: None });
        if liveness == Liveness::Dead || self.outbox.has_failed(peer) {
            suspect.silent_since.get_or_insert((packets, now));
        }
        match &mut suspect.silent_since {
            Some((seen, since)) if *seen == packets && now - *since < SILENCE => {}
            Some((seen, _)) if *seen == packets => {
                self.outbox.give_up(peer);
                return true;
            }
            Some(silent_since) => *silent_since = (packets, now),
            None if liveness == Liveness::Alive => suspect.checked = now,
            None if now - suspect.checked >= PING_INTERVAL && self.outbox.is_flushed(peer) => {
                suspect.checked = now;
                self.outbox.send_control(peer, Control::PING, 0);
            }
            None => {}
        }
        false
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
