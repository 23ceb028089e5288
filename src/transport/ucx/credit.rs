//! Bounds the packets that a peer holds unread, and sends nothing that is not waited for.
//!
//! A message to a process that has exited makes its kernel reset the connection, and drop what it
//! had still to deliver. So credit rides on the tags of packets, and gets a message of its own only
//! when a sender that has run out asks for it. A sender starts with none: by the first grant, the
//! peer has made its endpoint, and UCX has sent the messages that this takes.

use crate::engine::Peer;

/// The weight that a peer may hold unread, give or take a packet.
const WINDOW: u32 = 4 << 20;
/// What holding a packet costs beyond its payload.
const OVERHEAD: u32 = 512;
/// Running totals of weight wrap at this many bits.
const TOTAL_BITS: u32 = 30;
const TOTAL_MASK: u32 = (1 << TOTAL_BITS) - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Packet,
    /// The sender has no credit left, and waits for a grant.
    Plea,
    Grant,
}

/// What every message says beside its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag {
    pub from: Peer,
    pub kind: Kind,
    /// The total weight that the sender has read of the receiver's packets.
    read: u32,
}

impl Tag {
    pub fn to_bits(self) -> u64 {
        u64::from(self.from.0) << 32 | (self.kind as u64) << TOTAL_BITS | u64::from(self.read)
    }

    pub fn from_bits(bits: u64) -> Option<Self> {
        let kind = [Kind::Packet, Kind::Plea, Kind::Grant];
        let kind = *kind.get((bits as u32 >> TOTAL_BITS) as usize)?;
        Some(Self { from: Peer((bits >> 32) as u32), kind, read: bits as u32 & TOTAL_MASK })
    }
}

/// The account with one peer, in both directions.
#[derive(Default)]
pub(super) struct Credit {
    sent: u32,
    /// How much of that the peer is known to have read.
    acknowledged: u32,
    ever_granted: bool,
    /// We wait for a grant.
    pub pleading: bool,
    held: u32,
    read: u32,
    /// The peer waits for a grant.
    pub pleaded: bool,
}

fn weight(payload_len: usize) -> u32 {
    payload_len as u32 + OVERHEAD
}

impl Credit {
    /// A notice has a reserve of its own, as a rank that has failed cannot send it later.
    pub fn allows(&self, is_notice: bool) -> bool {
        let unread = self.sent.wrapping_sub(self.acknowledged) & TOTAL_MASK;
        let is_open = self.ever_granted && !self.pleading;
        if is_notice { unread < 2 * WINDOW } else { unread < WINDOW && is_open }
    }

    pub fn owes_grant(&self) -> bool {
        self.pleaded && self.held <= WINDOW / 2
    }

    /// Accounts for a message from `me`, and gives its tag.
    pub fn send(&mut self, me: Peer, kind: Kind, payload_len: usize) -> Tag {
        match kind {
            Kind::Packet => self.sent = self.sent.wrapping_add(weight(payload_len)),
            Kind::Plea => self.pleading = true,
            Kind::Grant => self.pleaded = false,
        }
        Tag { from: me, kind, read: self.read & TOTAL_MASK }
    }

    pub fn receive(&mut self, tag: Tag, payload_len: usize) {
        self.acknowledged = tag.read;
        match tag.kind {
            Kind::Packet => self.held += weight(payload_len),
            Kind::Plea => self.pleaded = true,
            Kind::Grant => (self.pleading, self.ever_granted) = (false, true),
        }
    }

    pub fn pop(&mut self, payload_len: usize) {
        self.held -= weight(payload_len);
        self.read = self.read.wrapping_add(weight(payload_len));
    }
}

#[cfg(test)]
mod tests {
    use super::super::parcel::PAYLOAD;
    use super::*;
    use std::collections::VecDeque;

    /// A sender that never rests, a slow reader and a wire that delays, until the totals have wrapped.
    #[test]
    fn a_reader_holds_one_window_and_its_sender_never_starves() {
        let mut random = fastrand::Rng::with_seed(3);
        let (mut sender, mut reader) = (Credit::default(), Credit::default());
        let (mut out, mut back, mut held) = (VecDeque::new(), VecDeque::new(), VecDeque::new());
        let (mut delivered, mut grants) = (0, 0);
        for _ in 0..500_000 {
            match random.u8(..8) {
                0..3 if !sender.pleading => {
                    let kind = if sender.allows(false) { Kind::Packet } else { Kind::Plea };
                    let len = random.usize(..=PAYLOAD);
                    out.push_back((sender.send(Peer(u32::MAX), kind, len).to_bits(), len));
                }
                3..6 => out.pop_front().into_iter().for_each(|(bits, len)| {
                    let tag = Tag::from_bits(bits).unwrap();
                    assert_eq!(tag.from, Peer(u32::MAX));
                    reader.receive(tag, len);
                    held.extend((tag.kind == Kind::Packet).then_some(len));
                }),
                6 => held.pop_front().into_iter().for_each(|len| {
                    reader.pop(len);
                    delivered += len;
                }),
                _ => back.pop_front().into_iter().for_each(|tag| sender.receive(tag, 0)),
            }
            if reader.owes_grant() {
                back.push_back(reader.send(Peer(0), Kind::Grant, 0));
                grants += 1;
            }
            assert!(held.iter().sum::<usize>() <= WINDOW as usize + PAYLOAD);
        }
        assert!(delivered > 1 << 32, "only {delivered} bytes were delivered");
        assert!(grants <= delivered / (WINDOW as usize / 3), "{grants} grants");
    }
}
