//! What one pair's transfers share: their endpoint, and the numbers of the messages.

use super::endpoint::{Descriptor, Endpoint, Request};
use super::outbox::Outbox;
use super::sys::UCS_INPROGRESS;
use crate::engine::Peer;
use std::collections::BTreeMap;
use std::ops::Range;

/// How UCX holds an announced message.
pub(super) enum Held {
    Rendezvous(Descriptor),
    /// It was sent without a rendezvous after all, and is lost.
    Eager,
}

struct Unfinished {
    len: usize,
    /// `None` after a reset, and while it is being received.
    held: Option<Held>,
}

#[derive(Default)]
pub(super) struct Pair {
    /// As in an RTS.
    pub incarnation: u64,
    pub is_rerouted: bool,
    /// Made on first use, with a flush that ends once it is connected.
    endpoint: Option<(Endpoint, Request)>,
    pub next_send: u64,
    /// All numbers below this have come, except those that were `skipped`.
    next_arrival: u64,
    skipped: Vec<Range<u64>>,
    /// By number, the messages that have been announced, but neither received nor discarded.
    unfinished: BTreeMap<u64, Unfinished>,
}

impl Pair {
    /// `None` while it connects. Until then a send is kept from UCX, and cancelled without a reset.
    pub fn connect(&mut self, outbox: &mut Outbox, peer: Peer) -> Option<&Endpoint> {
        let (endpoint, connected) = self.endpoint.get_or_insert_with(|| {
            let endpoint = outbox.further_endpoint(peer);
            let connected = endpoint.flush();
            (endpoint, connected)
        });
        (connected.status() != UCS_INPROGRESS).then_some(endpoint)
    }

    /// Begins the next incarnation, and gives the last one's endpoint. Both ranks make every
    /// endpoint, even one that is never used, so that UCX pairs the right ones.
    pub fn reset(&mut self, outbox: &mut Outbox, peer: Peer) -> Endpoint {
        self.incarnation += 1;
        self.unfinished.values_mut().for_each(|message| message.held = None);
        self.endpoint.take().map_or_else(|| outbox.further_endpoint(peer), |(endpoint, _)| endpoint)
    }

    /// Begins the first incarnation on the route with this name, and gives the last one's endpoint.
    pub fn restart(&mut self, route: u32) -> Option<Endpoint> {
        (self.incarnation, self.is_rerouted) = (u64::from(route) << 32, true);
        self.unfinished.values_mut().for_each(|message| message.held = None);
        self.endpoint.take().map(|(endpoint, _)| endpoint)
    }

    pub fn has_failed_to_connect(&self) -> bool {
        self.endpoint.as_ref().is_some_and(|(_, connected)| connected.status() < 0)
    }

    /// Takes an RTS, and says whether it is the first for its message.
    pub fn on_rts(&mut self, number: u64, len: usize, held: Held) -> bool {
        let is_new = self.is_new(number);
        if is_new {
            self.unfinished.insert(number, Unfinished { len, held: None });
        }
        if let Some(message) = self.unfinished.get_mut(&number).filter(|it| it.len == len) {
            message.held = Some(held);
        }
        is_new
    }

    fn is_new(&mut self, number: u64) -> bool {
        let after = number.saturating_add(1);
        let gaps = if number >= self.next_arrival {
            [std::mem::replace(&mut self.next_arrival, after)..number, 0..0]
        } else if let Some(at) = self.skipped.iter().position(|gap| gap.contains(&number)) {
            let gap = self.skipped.swap_remove(at);
            [gap.start..number, after..gap.end]
        } else {
            return false;
        };
        self.skipped.extend(gaps.into_iter().filter(|gap| !gap.is_empty()));
        true
    }

    pub fn len_of(&self, number: u64) -> Option<usize> {
        Some(self.unfinished.get(&number)?.len)
    }

    pub fn take_held(&mut self, number: u64) -> Option<Held> {
        self.unfinished.get_mut(&number)?.held.take()
    }

    /// Forgets a message, and says whether there was one.
    pub fn finish(&mut self, number: u64) -> bool {
        self.unfinished.remove(&number).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_message_is_announced_once_in_whatever_order_they_come() {
        let mut pair = Pair::default();
        let numbers = [0, 0, 5, 3, 3, 5, 1, 4, 2, 6, 1].into_iter();
        let new = numbers.filter(|&it| pair.on_rts(it, 9, Held::Eager) && pair.finish(it));
        assert_eq!(Vec::from_iter(new), [0, 5, 3, 1, 4, 2, 6]);
        assert!(pair.skipped.is_empty() && pair.unfinished.is_empty());
    }

    #[test]
    fn a_repeated_rts_of_another_length_is_not_held() {
        let mut pair = Pair::default();
        pair.on_rts(0, 9, Held::Eager);
        assert!(pair.take_held(0).is_some());
        pair.on_rts(0, 10, Held::Eager);
        assert!(pair.take_held(0).is_none() && pair.len_of(0) == Some(9));
    }
}
