//! What a station keeps for one peer.

use super::credit::Credit;
use super::parcel::{Parcel, Pool};
use super::worker::{Arrival, Endpoint, Transfer};
use crate::engine::Header;
use std::collections::VecDeque;
use std::time::Instant;

/// A message under way. Those about credit have no bytes.
pub(super) struct Sending(pub Transfer, pub Option<Parcel>);

pub(super) enum Incoming {
    Receiving(Transfer, Parcel),
    /// UCX keeps it, as there was no memory for a parcel.
    Deferred(Arrival),
    /// The dock's report, which takes no credit.
    Report(Header),
}

#[derive(Default)]
pub(super) struct Channel {
    pub endpoint: Option<Endpoint>,
    /// A message could not be sent, and no later one may be.
    pub broken: bool,
    /// The peer has refused a ping. What was sent before that still counts as sent.
    pub refused: bool,
    /// A packet could not be received, and no later one may be.
    pub deaf: bool,
    /// Since when it is known to be broken, and nothing has come.
    pub silent_since: Option<Instant>,
    pub outgoing: VecDeque<Sending>,
    /// Something was sent since the last flush.
    pub unconfirmed: bool,
    pub incoming: VecDeque<Incoming>,
    /// The incoming packets that are, or may be, notices.
    pub bare_headers: usize,
    pub credit: Credit,
    /// The pleas and grants that have come. The first of each may have brought a new connection.
    pub greetings: u8,
    /// A pause or its end. Nobody waits for these, so they go with the next message.
    pub postponed: Option<Header>,
}

impl Channel {
    pub fn is_broken(&self) -> bool {
        self.broken || self.refused || self.endpoint.as_ref().is_some_and(Endpoint::has_failed)
    }

    /// `None` if there is none yet, or it has broken.
    pub fn working_endpoint(&self) -> Option<&Endpoint> {
        self.endpoint.as_ref().filter(|_| !self.is_broken())
    }

    /// Forgets the sends that have ended.
    pub fn reap(&mut self, pool: &mut Pool) {
        while let Some(sent) = self.outgoing.front().and_then(|sending| sending.0.outcome()) {
            self.broken |= !sent;
            if let Some(Sending(_, Some(parcel))) = self.outgoing.pop_front() {
                pool.recycle(parcel);
            }
        }
    }
}
