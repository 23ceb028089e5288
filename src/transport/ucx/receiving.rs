//! A station's messages from its peers, which wait in order until the engine reads them.

use super::channel::Incoming;
use super::credit::{Kind, Tag};
use super::parcel::{NOTHING, PAYLOAD, Parcel};
use super::station::Station;
use super::worker::{Arrival, Worker};
use crate::config::log::log;
use crate::engine::{Header, Packet, Peer};

impl Incoming {
    fn receive(worker: &Worker, arrival: Arrival, mut parcel: Parcel) -> Self {
        // SAFETY: the parcel is kept until the transfer has ended, or else is stranded.
        Self::Receiving(unsafe { worker.receive(arrival, parcel.bytes()) }, parcel)
    }
}

impl Station {
    /// Puts the dock's report behind a peer's packets. `None` says that the connection has broken.
    pub fn report(&mut self, peer: Peer, report: Option<Header>) {
        let channel = self.channel(peer);
        let Some(report) = report else {
            channel.broken = true;
            return;
        };
        // UCX may still have to tell the peer.
        channel.unconfirmed = true;
        channel.bare_headers += 1;
        channel.incoming.push_back(Incoming::Report(report));
    }

    pub fn accept(&mut self, arrival: Arrival) {
        let tag = Tag::from_bits(arrival.tag).filter(|tag| tag.from.index() < self.channels.len());
        let Some(tag) = tag else { return self.discard(arrival) };
        let len = arrival.len.wrapping_sub(Header::LEN);
        if self.channel(tag.from).deaf {
            return self.discard(arrival);
        }
        if tag.kind != Kind::Packet {
            self.discard(arrival);
            let channel = self.channel(tag.from);
            channel.credit.receive(tag, 0);
            if channel.greetings < 2 {
                channel.greetings += 1;
                self.lookout.expect_sockets();
            }
            return self.grant_if_owed(tag.from);
        }
        if len > PAYLOAD {
            log!(Error, "giving up the connection to peer {}: a packet has a bad length", tag.from);
            self.channel(tag.from).deaf = true;
            return self.discard(arrival);
        }
        let incoming = match self.pool.take(len) {
            Some(parcel) => Incoming::receive(&self.worker, arrival, parcel),
            None => Incoming::Deferred(arrival),
        };
        let channel = self.channel(tag.from);
        channel.credit.receive(tag, len);
        channel.bare_headers += usize::from(len == 0);
        channel.silent_since = None;
        channel.incoming.push_back(incoming);
    }

    pub fn discard(&self, arrival: Arrival) {
        // SAFETY: there is nothing to write to.
        drop(unsafe { self.worker.receive(arrival, NOTHING) });
    }

    pub fn peek(&mut self, from: Peer) -> Option<Packet> {
        let channel = self.channels[from.index()].as_mut()?;
        if let Incoming::Deferred(arrival) = channel.incoming.front()? {
            let parcel = self.pool.take_to_read(arrival.len - Header::LEN)?;
            if let Some(Incoming::Deferred(arrival)) = channel.incoming.pop_front() {
                channel.incoming.push_front(Incoming::receive(&self.worker, arrival, parcel));
            }
        }
        match channel.incoming.front_mut()? {
            Incoming::Receiving(transfer, parcel) => {
                let received = transfer.outcome()?;
                channel.deaf |= !received;
                // SAFETY: a receive that succeeded has filled its parcel.
                received.then(|| unsafe { parcel.packet() })
            }
            Incoming::Deferred(_) => None,
            Incoming::Report(header) => Some(Packet { header: *header, payload: NOTHING }),
        }
    }

    pub fn pop(&mut self, from: Peer) {
        let channel = self.channel(from);
        match channel.incoming.pop_front() {
            Some(Incoming::Receiving(_, parcel)) => {
                channel.credit.pop(parcel.payload_len());
                channel.bare_headers -= usize::from(parcel.payload_len() == 0);
                self.pool.recycle(parcel);
            }
            Some(Incoming::Report(_)) => channel.bare_headers -= 1,
            Some(Incoming::Deferred(_)) => unreachable!("only what was peeked at is popped"),
            None => return,
        }
        self.grant_if_owed(from);
    }

    pub fn is_knocking(&self, from: Peer) -> bool {
        let channel = self.channels[from.index()].as_ref();
        channel.is_some_and(|channel| channel.credit.pleaded || channel.bare_headers > 0)
    }
}
