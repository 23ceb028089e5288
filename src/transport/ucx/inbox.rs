//! What UCX's callbacks receive: each peer's packets, put in order, and the news of transfers.
//!
//! Nothing from the wire is trusted. A message that makes no sense is dropped.

use super::endpoint::Descriptor;
use super::pair::Held;
use super::sys::*;
use super::wire::{self, Control, Rts, Trailer};
use super::worker::Worker;
use crate::engine::{Header, Packet, PacketKind, Peer};
use crate::error::Result;
use crate::memory::try_reserve;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::ffi::c_void;
use std::ptr::{NonNull, slice_from_raw_parts};
use std::rc::Rc;
use zerocopy::FromBytes;

/// The most receive buffers that are kept: too few to starve a card, or to make UCX's pools grow.
const MOST_KEPT: usize = 64;
/// The most buffers for short payloads that are cached.
const MOST_CACHED: usize = 64;

enum Storage {
    Copy(Vec<u8>),
    Kept(#[expect(dead_code, reason = "held until it is dropped")] Descriptor),
}

struct Arrival {
    packet: Packet,
    storage: Storage,
}

impl Arrival {
    #[inline]
    fn copied(header: Header, payload: &[u8], mut buffer: Vec<u8>) -> Self {
        buffer.clear();
        buffer.extend_from_slice(payload);
        let payload = slice_from_raw_parts(buffer.as_ptr(), buffer.len());
        Self { packet: Packet { header, payload }, storage: Storage::Copy(buffer) }
    }
}

#[derive(Default)]
struct Queue {
    ready: VecDeque<Arrival>,
    /// The sequence number that comes next.
    expected: u32,
    /// Those that have overtaken it.
    out_of_order: BTreeMap<u32, Arrival>,
    /// The one that the peer has last said it expects of us.
    acknowledged: u32,
    /// Counts its control messages.
    controls: u32,
}

impl Queue {
    #[inline]
    fn acknowledge(&mut self, expected: u32) {
        if expected.wrapping_sub(self.acknowledged).cast_signed() > 0 {
            self.acknowledged = expected;
        }
    }
}

pub(super) enum Event {
    FirstPacket(Peer),
    Control(Control),
    Hello(Vec<u8>),
    /// With the message's length.
    Rts(Rts, usize, Held),
}

pub(super) struct Inbox {
    /// Made on first use.
    queues: Vec<Option<Box<Queue>>>,
    doorbells: BTreeSet<Peer>,
    pub events: VecDeque<Event>,
    kept: usize,
    cached: Vec<Vec<u8>>,
}

/// A worker whose callbacks fill an inbox.
pub(super) struct Listener {
    pub worker: Rc<Worker>,
    pub inbox: *const RefCell<Inbox>,
}

/// The callback for the active message `ID`.
unsafe extern "C" fn on_message<const ID: u32>(
    listener: *mut c_void,
    header: *const c_void,
    header_len: usize,
    data: *mut c_void,
    len: usize,
    params: *const ucp_am_recv_param_t,
) -> ucs_status_t {
    // SAFETY: the listener and its inbox live as long as the worker makes progress, and UCX vouches
    // for the rest.
    let (worker, mut inbox, flags) = unsafe {
        let Listener { worker, inbox } = &*listener.cast();
        (worker, (**inbox).borrow_mut(), (*params).recv_attr as u32)
    };
    let Some(data) = NonNull::new(data) else { return UCS_OK };
    let is_rendezvous = flags & UCP_AM_RECV_ATTR_FLAG_RNDV != 0;
    // SAFETY: the data of an eager message is readable during the callback.
    let bytes = || unsafe { std::slice::from_raw_parts(data.as_ptr().cast::<u8>(), len) };
    let mut status = UCS_OK;
    let keep = || {
        status = UCS_INPROGRESS;
        // SAFETY: this is called only where the flags allow it, and the inbox stores the result.
        unsafe { Descriptor::keep(worker.ucp, worker.handle, data) }
    };
    match ID {
        wire::SHORT_PACKET | wire::PACKET if !is_rendezvous => {
            // A short payload is copied, as it would tie up a whole receive buffer.
            let is_kept = ID == wire::PACKET && flags & UCP_AM_RECV_ATTR_FLAG_DATA != 0;
            inbox.on_packet(bytes(), is_kept.then_some(keep));
        }
        wire::CONTROL if !is_rendezvous => _ = inbox.on_control(bytes()),
        wire::HELLO if !is_rendezvous => inbox.events.push_back(Event::Hello(bytes().into())),
        wire::TRANSFER if header_len == size_of::<Rts>() => {
            // SAFETY: the header is that long, and any bytes are an RTS.
            let rts = unsafe { header.cast::<Rts>().read_unaligned() };
            let held = is_rendezvous.then(keep).map_or(Held::Eager, Held::Rendezvous);
            inbox.events.push_back(Event::Rts(rts, len, held));
        }
        _ => {}
    }
    status
}

impl Listener {
    /// # Safety
    ///
    /// The worker makes no progress once the result or the inbox has been dropped.
    pub unsafe fn start(worker: Rc<Worker>, inbox: *const RefCell<Inbox>) -> Result<Box<Self>> {
        let listener = Box::new(Self { worker, inbox });
        let (worker, arg) = (&listener.worker, (&raw const *listener).cast_mut().cast());
        let handlers: [(_, _, ucp_am_recv_callback_t); _] = [
            (wire::SHORT_PACKET, 0, Some(on_message::<{ wire::SHORT_PACKET }>)),
            (wire::PACKET, UCP_AM_FLAG_PERSISTENT_DATA, Some(on_message::<{ wire::PACKET }>)),
            (wire::CONTROL, 0, Some(on_message::<{ wire::CONTROL }>)),
            (wire::TRANSFER, 0, Some(on_message::<{ wire::TRANSFER }>)),
            (wire::HELLO, 0, Some(on_message::<{ wire::HELLO }>)),
        ];
        let fields = UCP_AM_HANDLER_PARAM_FIELD_ID
            | UCP_AM_HANDLER_PARAM_FIELD_FLAGS
            | UCP_AM_HANDLER_PARAM_FIELD_CB
            | UCP_AM_HANDLER_PARAM_FIELD_ARG;
        handlers.into_iter().try_for_each(|(id, flags, cb)| {
            let (field_mask, flags) = (fields.into(), flags | UCP_AM_FLAG_WHOLE_MSG);
            let params = ucp_am_handler_param_t { field_mask, id, flags, cb, arg };
            // SAFETY: the worker is live, and the caller vouches for the inbox.
            let status =
                unsafe { worker.ucp.ucp_worker_set_am_recv_handler(worker.handle, &params) };
            worker.ucp.check("take active messages", status)
        })?;
        Ok(listener)
    }
}

impl Inbox {
    pub fn new(peers: u32) -> Self {
        let (doorbells, events, kept, cached) = Default::default();
        let queues = (0..peers).map(|_| None).collect();
        Self { queues, doorbells, events, kept, cached }
    }

    /// Whether it holds nothing of UCX's.
    pub fn is_detached(&self) -> bool {
        self.kept == 0 && self.events.is_empty()
    }

    #[inline]
    fn queue(&mut self, peer: Peer) -> &mut Queue {
        self.queues[peer.index()].get_or_insert_default()
    }

    /// `keep` gives the descriptor that holds `bytes`, if it may be kept. `None` drops the packet.
    #[inline]
    fn on_packet(&mut self, bytes: &[u8], keep: Option<impl FnOnce() -> Descriptor>) -> Option<()> {
        let (payload, Trailer { header, from, sequence, expected }) =
            Trailer::read_from_suffix(bytes).ok()?;
        let (queue, from) =
            (self.queues.get_mut(from as usize)?.get_or_insert_default(), Peer(from));
        let lead = sequence.wrapping_sub(queue.expected).cast_signed();
        if lead < 0 || (lead > 0 && queue.out_of_order.contains_key(&sequence)) {
            return None;
        }
        queue.acknowledge(expected);
        // A copy of a longer payload spares UCX's buffers, but only if there is memory for it.
        let mut copy = Vec::new();
        let arrival = match keep {
            Some(keep) if self.kept < MOST_KEPT || !try_reserve(&mut copy, payload.len()) => {
                self.kept += 1;
                Arrival { packet: Packet { header, payload }, storage: Storage::Kept(keep()) }
            }
            Some(_) => Arrival::copied(header, payload, copy),
            None => Arrival::copied(header, payload, self.cached.pop().unwrap_or(copy)),
        };
        if lead > 0 {
            self.queue(from).out_of_order.insert(sequence, arrival);
            return Some(());
        } else if sequence == 0 {
            self.events.push_back(Event::FirstPacket(from));
        }
        let mut next = Some(arrival);
        while let Some(arrival) = next {
            if arrival.packet.header.is(PacketKind::Abort)
                || arrival.packet.header.is(PacketKind::Lost)
            {
                self.doorbells.insert(from);
            }
            let queue = self.queue(from);
            queue.ready.push_back(arrival);
            queue.expected = queue.expected.wrapping_add(1);
            next = if queue.out_of_order.is_empty() {
                None
            } else {
                queue.out_of_order.remove(&queue.expected)
            };
        }
        Some(())
    }

    /// `None` if there is no such peer.
    pub fn count_control(&mut self, from: Peer) -> Option<()> {
        let queue = self.queues.get_mut(from.index())?.get_or_insert_default();
        queue.controls = queue.controls.wrapping_add(1);
        Some(())
    }

    fn on_control(&mut self, bytes: &[u8]) -> Option<()> {
        let control = Control::read_from_bytes(bytes).ok()?;
        self.count_control(Peer(control.from))?;
        let queue = self.queue(Peer(control.from));
        if control.kind == Control::ANSWER {
            queue.acknowledge(control.value as u32);
        }
        self.events.push_back(Event::Control(control));
        Some(())
    }

    /// Adds a packet that has no place in the peer's order, and rings its doorbell.
    pub fn announce(&mut self, from: Peer, header: Header, payload: &[u8]) {
        let arrival = Arrival::copied(header, payload, self.cached.pop().unwrap_or_default());
        self.queue(from).ready.push_back(arrival);
        self.doorbells.insert(from);
    }

    pub fn take_doorbells(&mut self, rung: &mut Vec<Peer>) {
        rung.extend(std::iter::from_fn(|| self.doorbells.pop_first()));
    }

    #[inline]
    pub fn peek(&self, from: Peer) -> Option<Packet> {
        Some(self.queues[from.index()].as_ref()?.ready.front()?.packet)
    }

    #[inline]
    pub fn pop(&mut self, from: Peer) {
        match self.queue(from).ready.pop_front().map(|arrival| arrival.storage) {
            Some(Storage::Copy(it))
                if it.len() <= wire::SHORT && self.cached.len() < MOST_CACHED =>
            {
                self.cached.push(it);
            }
            Some(Storage::Kept(_)) => self.kept -= 1,
            Some(Storage::Copy(_)) | None => {}
        }
    }

    /// The numbers of the next packets that this rank and the peer expect of each other.
    #[inline]
    pub fn expected(&self, peer: Peer) -> [u32; 2] {
        self.queues[peer.index()].as_ref().map_or([0; 2], |it| [it.expected, it.acknowledged])
    }

    /// It changes with every message from the peer.
    pub fn heard_from(&self, peer: Peer) -> u32 {
        self.queues[peer.index()].as_ref().map_or(0, |it| it.expected.wrapping_add(it.controls))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use zerocopy::IntoBytes;

    #[test]
    fn packets_come_once_and_in_order_and_nonsense_is_dropped() {
        let mut inbox = Inbox::new(2);
        inbox.queue(Peer(1)).expected = u32::MAX;
        inbox.on_packet(&[0; size_of::<Trailer>() - 1], None::<fn() -> _>);
        for (from, sequence) in [(1, 1), (2, 0), (1, 1), (1, u32::MAX), (1, u32::MAX), (1, 0)] {
            let kind = if sequence == 1 { PacketKind::Abort } else { PacketKind::Eager };
            let trailer =
                Trailer { header: Header::default().with(kind), from, sequence, expected: 0 };
            assert!(inbox.doorbells.is_empty());
            inbox.on_packet(&[&[sequence as u8], trailer.as_bytes()].concat(), None::<fn() -> _>);
        }
        assert_eq!(inbox.doorbells, [Peer(1)].into());
        for wanted in [u8::MAX, 0, 1] {
            // SAFETY: the payload is readable until the packet is popped.
            assert_eq!(unsafe { &*inbox.peek(Peer(1)).unwrap().payload }, [wanted]);
            inbox.pop(Peer(1));
        }
        assert!(inbox.peek(Peer(0)).is_none() && inbox.peek(Peer(1)).is_none());
    }
}
