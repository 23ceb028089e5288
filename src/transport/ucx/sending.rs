//! A station's messages to its peers: packets as far as credit allows, and pleas and grants.

use super::channel::Sending;
use super::credit::Kind;
use super::parcel::{NOTHING, Parcel};
use super::station::Station;
use crate::engine::{Header, Peer, Purpose};

/// The sends to one peer that UCX may have under way: one is filled while the other leaves.
const DEPTH: usize = 2;

impl Station {
    pub fn send(&mut self, to: Peer, header: &Header, data: &[u8]) -> Option<usize> {
        if matches!(header.purpose(), Some(Purpose::Pause | Purpose::Resume)) {
            self.channel(to).postponed = Some(*header);
            return Some(0);
        }
        let (channel, is_notice) = (self.connected(to), header.is_notice());
        if channel.is_broken() {
            return is_notice.then_some(0);
        }
        if !channel.credit.allows(is_notice) {
            if !channel.credit.pleading {
                self.post(to, Kind::Plea, None);
            }
            return None;
        }
        if channel.outgoing.len() >= DEPTH && !is_notice {
            return None;
        }
        self.post_postponed(to)?;
        self.post_packet(to, header, data)
    }

    /// `None` if it stays postponed, for want of memory.
    fn post_postponed(&mut self, to: Peer) -> Option<()> {
        if let Some(notice) = self.channel(to).postponed {
            self.post_packet(to, &notice, &[])?;
            self.channel(to).postponed = None;
        }
        Some(())
    }

    /// Says how much of `data` there was memory for.
    fn post_packet(&mut self, to: Peer, header: &Header, data: &[u8]) -> Option<usize> {
        let parcel = self.pool.pack(header, data)?;
        let len = parcel.payload_len();
        self.post(to, Kind::Packet, Some(parcel));
        Some(len)
    }

    fn post(&mut self, to: Peer, kind: Kind, mut parcel: Option<Parcel>) {
        let me = self.me;
        let channel = self.connected(to);
        let tag = channel.credit.send(me, kind, parcel.as_ref().map_or(0, Parcel::payload_len));
        let Some(endpoint) = channel.working_endpoint() else { return };
        let bytes = parcel.as_mut().map_or(NOTHING, Parcel::bytes);
        // SAFETY: the parcel is kept until the transfer has ended, or else is stranded.
        let transfer = unsafe { endpoint.send(tag.to_bits(), bytes) };
        channel.outgoing.push_back(Sending(transfer, parcel));
        channel.unconfirmed = true;
    }

    pub fn has_sent(&mut self, to: Peer) -> bool {
        let channel = self.connected(to);
        channel.outgoing.is_empty() && !channel.broken
    }

    pub fn grant_if_owed(&mut self, to: Peer) {
        if self.channel(to).credit.owes_grant() && self.addresses.are_known() {
            _ = self.post_postponed(to);
            self.post(to, Kind::Grant, None);
        }
    }
}
