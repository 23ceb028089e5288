//! What UCX's callbacks receive: each peer's packets, put in order, and the news of transfers.
//!
//! Nothing from the wire is trusted. A message that makes no sense is dropped.

use super::channel::Offer;
use super::endpoint::Descriptor;
use super::sys::*;
use super::wire::{self, Control, Rts, Trailer};
use super::worker::Worker;
use crate::engine::{AlignedBuffer, Header, Packet, PacketKind, Peer};
use crate::error::Result;
use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::ffi::c_void;
use std::ptr::{NonNull, slice_from_raw_parts};
use std::rc::Rc;
use zerocopy::FromBytes;

/// A shorter payload is copied, as it would tie up a whole receive buffer of UCX's.
const KEEP_FROM: usize = 1024;
/// The most receive buffers that are kept: a fraction of a card's receive queue.
const MOST_KEPT: usize = 512;
/// Copies lie in buffers of 2ⁿ bytes. This many of each size are cached.
const CACHED_COPIES: usize = 16;

enum Storage {
    Copy(AlignedBuffer),
    Kept(#[expect(dead_code, reason = "held until it is dropped")] Descriptor),
}

struct Arrival {
    packet: Packet,
    storage: Storage,
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<Arrival>,
    /// The sequence number that comes next.
    expected: u32,
    /// Those that have overtaken it.
    early: BTreeMap<u32, Arrival>,
    has_rung: bool,
    /// A packet was lost for want of memory, so none after it can be delivered.
    has_gap: bool,
}

pub(super) enum Event {
    Control(Control),
    /// With the message's length.
    Rts(Rts, usize, Offer),
}

pub(super) struct Inbox {
    ucp: &'static Ucp,
    worker: ucp_worker_h,
    /// Made on first use.
    queues: Vec<Option<Box<Queue>>>,
    doorbells: Vec<Peer>,
    pub events: VecDeque<Event>,
    kept: usize,
    cached: [Vec<AlignedBuffer>; usize::BITS as usize],
}

/// The callback for the active message `ID`.
unsafe extern "C" fn on_message<const ID: u32>(
    inbox: *mut c_void,
    header: *const c_void,
    header_len: usize,
    data: *mut c_void,
    len: usize,
    params: *const ucp_am_recv_param_t,
) -> ucs_status_t {
    // SAFETY: the inbox lives as long as the worker makes progress, and UCX vouches for the rest.
    let (mut inbox, flags) =
        unsafe { ((*inbox.cast::<RefCell<Inbox>>()).borrow_mut(), (*params).recv_attr as u32) };
    let Some(data) = NonNull::new(data) else { return UCS_OK };
    let is_rendezvous = flags & UCP_AM_RECV_ATTR_FLAG_RNDV != 0;
    // SAFETY: the data of an eager message is readable during the callback.
    let bytes = || unsafe { std::slice::from_raw_parts(data.as_ptr().cast::<u8>(), len) };
    match ID {
        wire::TRANSFER if header_len == size_of::<Rts>() => {
            // SAFETY: the header is that long, any bytes are an RTS, and a rendezvous may be kept.
            let (rts, offer) = unsafe {
                let keep = || Offer::Rendezvous(Descriptor::keep(inbox.ucp, inbox.worker, data));
                (header.cast::<Rts>().read_unaligned(), is_rendezvous.then(keep))
            };
            inbox.events.push_back(Event::Rts(rts, len, offer.unwrap_or(Offer::Eager)));
            if is_rendezvous { UCS_INPROGRESS } else { UCS_OK }
        }
        wire::CONTROL if !is_rendezvous => {
            inbox.events.extend(Control::read_from_bytes(bytes()).map(Event::Control));
            UCS_OK
        }
        wire::PACKET if !is_rendezvous => {
            let may_keep = flags & UCP_AM_RECV_ATTR_FLAG_DATA != 0;
            // SAFETY: that flag allows it, and the status is passed on.
            unsafe { inbox.on_packet(bytes(), may_keep.then_some(data)) }.unwrap_or(UCS_OK)
        }
        _ => UCS_OK,
    }
}

fn size_class(len: usize) -> usize {
    (len.max(64) - 1).ilog2() as usize + 1
}

impl Inbox {
    /// # Safety
    ///
    /// It is dropped before the worker, and the worker makes no progress afterwards.
    pub unsafe fn new(worker: &Worker, peers: u32) -> Result<Rc<RefCell<Self>>> {
        let inbox = Rc::new(RefCell::new(Self {
            ucp: worker.ucp,
            worker: worker.handle,
            queues: (0..peers).map(|_| None).collect(),
            doorbells: Vec::new(),
            events: VecDeque::new(),
            kept: 0,
            cached: std::array::from_fn(|_| Vec::new()),
        }));
        let arg = Rc::as_ptr(&inbox).cast_mut().cast();
        // SAFETY: the caller's promise.
        unsafe {
            worker.listen(wire::PACKET, Some(on_message::<{ wire::PACKET }>), arg)?;
            worker.listen(wire::CONTROL, Some(on_message::<{ wire::CONTROL }>), arg)?;
            worker.listen(wire::TRANSFER, Some(on_message::<{ wire::TRANSFER }>), arg)?;
        }
        Ok(inbox)
    }

    #[inline]
    fn queue(&mut self, peer: Peer) -> &mut Queue {
        self.queues[peer.index()].get_or_insert_default()
    }

    /// Gives the status for UCX, or `None` if the packet is dropped.
    ///
    /// # Safety
    ///
    /// `descriptor` may be [kept](Descriptor::keep), and holds `bytes`.
    #[inline]
    unsafe fn on_packet(
        &mut self,
        bytes: &[u8],
        descriptor: Option<NonNull<c_void>>,
    ) -> Option<ucs_status_t> {
        let (payload, Trailer { header, from, sequence }) =
            Trailer::read_from_suffix(bytes).ok()?;
        let expected = self.queues.get_mut(from as usize)?.get_or_insert_default().expected;
        let from = Peer(from);
        if sequence != expected {
            let is_old = sequence.wrapping_sub(expected).cast_signed() < 0;
            if is_old || self.queue(from).early.contains_key(&sequence) {
                return None;
            }
        }
        let (arrival, status) = match descriptor {
            Some(data) if payload.len() >= KEEP_FROM && self.kept < MOST_KEPT => {
                self.kept += 1;
                // SAFETY: the caller's promise. It is dropped by a later `pop`.
                let kept = unsafe { Descriptor::keep(self.ucp, self.worker, data) };
                let packet = Packet { header, payload };
                (Arrival { packet, storage: Storage::Kept(kept) }, UCS_INPROGRESS)
            }
            _ => (self.copy(from, header, payload)?, UCS_OK),
        };
        if sequence != expected {
            self.queue(from).early.insert(sequence, arrival);
            return Some(status);
        }
        let mut next = Some(arrival);
        while let Some(arrival) = next {
            if arrival.packet.header.is(PacketKind::Abort) {
                self.ring(from);
            }
            let queue = self.queue(from);
            queue.ready.push_back(arrival);
            queue.expected = queue.expected.wrapping_add(1);
            next = if queue.early.is_empty() { None } else { queue.early.remove(&queue.expected) };
        }
        Some(status)
    }

    #[inline]
    fn copy(&mut self, from: Peer, header: Header, payload: &[u8]) -> Option<Arrival> {
        let class = size_class(payload.len());
        let mut buffer = self.cached[class].pop().unwrap_or_default();
        if buffer.fit(1 << class).is_err() {
            self.queue(from).has_gap = true;
            return None;
        }
        let start = buffer.as_ptr();
        // SAFETY: the buffer is ours alone, and fits the payload.
        unsafe { start.copy_from_nonoverlapping(payload.as_ptr(), payload.len()) };
        let packet = Packet { header, payload: slice_from_raw_parts(start, payload.len()) };
        Some(Arrival { packet, storage: Storage::Copy(buffer) })
    }

    /// Adds a packet that has no place in the peer's order, and rings its doorbell.
    pub fn announce(&mut self, from: Peer, header: Header, payload: &[u8]) {
        let arrival = self.copy(from, header, payload);
        self.queue(from).ready.extend(arrival);
        self.ring(from);
    }

    fn ring(&mut self, peer: Peer) {
        if !std::mem::replace(&mut self.queue(peer).has_rung, true) {
            self.doorbells.push(peer);
        }
    }

    pub fn take_doorbells(&mut self, rung: &mut Vec<Peer>) {
        while let Some(peer) = self.doorbells.pop() {
            self.queue(peer).has_rung = false;
            rung.push(peer);
        }
    }

    #[inline]
    pub fn peek(&self, from: Peer) -> Option<Packet> {
        Some(self.queues[from.index()].as_ref()?.ready.front()?.packet)
    }

    #[inline]
    pub fn pop(&mut self, from: Peer) {
        let Some(Arrival { packet, storage }) = self.queue(from).ready.pop_front() else { return };
        let cached = &mut self.cached[size_class(packet.payload.len())];
        match storage {
            Storage::Copy(buffer) if cached.len() < CACHED_COPIES => cached.push(buffer),
            Storage::Copy(_) => {}
            Storage::Kept(_) => self.kept -= 1,
        }
    }

    /// It changes with every packet from the peer. `None` if no more of them can be delivered.
    pub fn packets_from(&mut self, peer: Peer) -> Option<u32> {
        let queue = self.queue(peer);
        (!queue.has_gap).then_some(queue.expected)
    }
}
