//! Long messages, from buffer to buffer by UCX's rendezvous, on a second endpoint to each peer.
//!
//! UCX lets go of a buffer whose peer has stopped only when its endpoint is closed by force. That
//! *reset* ends all transfers of the pair, so the sender posts the others again on the next
//! *incarnation* of the endpoint, under their old numbers. UCX may call a send done whose data a
//! reset then drops, so a send completes only with the receiver's FIN.
//!
//! ```text
//!  sender                                              receiver
//!    | RTS 7, RTS 8 ------------ incarnation 0 -----------> | (stopped)
//!    | cancel 7; after GRACE, close incarnation 0           |
//!    | 7 completes                                          |
//!    | RESET 1 ------------ endpoint for packets ---------> | after GRACE, close it too
//!    | RTS 8 ------------------- incarnation 1 -----------> | 8 starts again; the engine cancels 7
//!    | 8 completes <------- endpoint for packets ---- FIN 8 | 8 completes
//! ```
//!
//! A receiver resets in the same way, and so does a rank whose request has failed.

use super::endpoint::Endpoint;
use super::outbox::Outbox;
use super::pair::{Held, Pair};
use super::transfer::{GRACE, Key, Transfer};
use super::wire::{Control, Rts};
use crate::engine::{Buffer, Completion, Device, Header, Peer, TransferId};
use crate::error::error;
use std::any::Any;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Instant;

/// A peer that claims to be more resets ahead is talking nonsense.
const MOST_RESETS_AHEAD: u64 = 1 << 16;

#[derive(Default)]
pub(super) struct Transfers {
    posted: BTreeMap<Key, Transfer>,
    pairs: BTreeMap<Peer, Pair>,
    /// Endpoints that the peer has closed, and when to follow. Over TCP, that peer is likely to
    /// [crash](Endpoint::drain) unless we have read its socket empty by then.
    retired: Vec<(Instant, Endpoint)>,
    /// That of some posted transfer. UCX's progress works in whichever context is current.
    device: Option<Rc<dyn Device>>,
    pub completions: Vec<Completion>,
}

impl Transfers {
    #[inline]
    pub fn is_idle(&self) -> bool {
        self.posted.is_empty() && self.retired.is_empty()
    }

    /// Whether there is nothing to do until UCX has an event.
    pub fn are_waiting(&self) -> bool {
        self.completions.is_empty()
            && self.retired.is_empty()
            && self.posted.values().all(Transfer::is_waiting)
    }

    /// For any call that may make UCX work on posted buffers.
    #[inline]
    pub fn make_current(&self) -> Option<Box<dyn Any>> {
        self.device.as_ref()?.make_current()
    }

    /// # Safety
    ///
    /// The buffer stays readable until the completion, or until the worker is gone.
    pub unsafe fn post_send(
        &mut self,
        outbox: &mut Outbox,
        peer: Peer,
        header: Header,
        data: Buffer,
        id: TransferId,
    ) {
        let pair = self.pairs.entry(peer).or_default();
        let key = Key { peer, is_send: true, number: pair.next_send };
        pair.next_send += 1;
        let rts = Rts { number: key.number, incarnation: 0, from: outbox.me.0, header };
        // SAFETY: the caller's promise.
        self.post(outbox, key, unsafe { Transfer::new(id, key, Some(rts), data) });
    }

    /// False if no such message of that length is waiting.
    ///
    /// # Safety
    ///
    /// The buffer stays writable until the completion, or until the worker is gone.
    pub unsafe fn post_recv(
        &mut self,
        outbox: &mut Outbox,
        peer: Peer,
        number: u64,
        into: Buffer,
        id: TransferId,
    ) -> bool {
        let key = Key { peer, is_send: false, number };
        let len = self.pairs.get(&peer).and_then(|pair| pair.len_of(number));
        let is_waiting = len == Some(into.len) && !self.posted.contains_key(&key);
        if is_waiting {
            // SAFETY: the caller's promise, and the length has been checked.
            self.post(outbox, key, unsafe { Transfer::new(id, key, None, into) });
        }
        is_waiting
    }

    fn post(&mut self, outbox: &mut Outbox, key: Key, mut transfer: Transfer) {
        self.device = self.device.take().or_else(|| transfer.buffer.device.clone());
        transfer.try_start(self.pairs.entry(key.peer).or_default(), outbox);
        self.posted.insert(key, transfer);
    }

    pub fn discard(&mut self, outbox: &mut Outbox, from: Peer, number: u64) {
        if self.pairs.get_mut(&from).is_some_and(|pair| pair.finish(number)) {
            outbox.send_control(from, Control::FIN, number);
        }
    }

    pub fn cancel(&mut self, is_meant: impl Fn(TransferId) -> bool) {
        for transfer in self.posted.values_mut().filter(|it| is_meant(it.id)) {
            transfer.outcome.get_or_insert_with(|| Err(error!(Io, "the transfer was cancelled")));
        }
    }

    /// Starts the pair's transfers again, on the route with this name.
    pub fn restart(&mut self, peer: Peer, route: u32) {
        let endpoint = self.pairs.entry(peer).or_default().restart(route);
        self.retired.extend(endpoint.map(|endpoint| (Instant::now() + GRACE, endpoint)));
    }

    /// Advances all posted transfers.
    pub fn progress(&mut self, outbox: &mut Outbox) {
        let Self { posted, pairs, retired, device, completions } = self;
        retired.retain(|&(until, _)| Instant::now() < until);
        *device = None;
        posted.retain(|&Key { peer, is_send, number }, transfer| {
            let pair = pairs.entry(peer).or_default();
            let Some(result) = transfer.advance(pair, outbox) else {
                *device = device.take().or_else(|| transfer.buffer.device.clone());
                return true;
            };
            // After a failure the engine's abort ends the send, which a FIN would call a success.
            if !is_send && pair.finish(number) && result.is_ok() {
                outbox.send_control(peer, Control::FIN, number);
            }
            completions.push(Completion { id: transfer.id, result });
            false
        });
    }

    /// The receiver is done with a send.
    pub fn on_fin(&mut self, peer: Peer, number: u64) {
        if let Some(transfer) = self.posted.get_mut(&Key { peer, is_send: true, number }) {
            transfer.outcome.get_or_insert(Ok(()));
        }
    }

    /// Follows the peer to an incarnation.
    pub fn on_reset(&mut self, outbox: &mut Outbox, peer: Peer, incarnation: u64) -> &mut Pair {
        let pair = self.pairs.entry(peer).or_default();
        while (1..MOST_RESETS_AHEAD).contains(&incarnation.wrapping_sub(pair.incarnation)) {
            self.retired.push((Instant::now() + GRACE, pair.reset(outbox, peer)));
        }
        pair
    }

    /// Says whether the message is news to the engine.
    pub fn on_rts(&mut self, outbox: &mut Outbox, rts: &Rts, len: usize, held: Held) -> bool {
        let pair = self.on_reset(outbox, Peer(rts.from), rts.incarnation);
        if rts.incarnation != pair.incarnation {
            return false;
        }
        let is_new = pair.on_rts(rts.number, len, held);
        // Its FIN may have been lost with a route.
        if pair.is_rerouted && pair.len_of(rts.number).is_none() {
            outbox.send_control(Peer(rts.from), Control::FIN, rts.number);
        }
        is_new
    }

    /// Closes all endpoints. The transfers complete as UCX lets go.
    pub fn close(&mut self) {
        self.cancel(|_| true);
        self.pairs.clear();
        self.retired.clear();
    }
}
