//! What is kept for each peer in use: its frames in order, and the numbers of both ways' transfers.

use super::frame::{Envelope, Frame, Frames};
use crate::engine::{Handle, Header, PacketKind, Peer};
use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

#[derive(Default)]
pub(super) struct Pair {
    sent: u64,
    /// The packets that a step waits for, and whose sends have not ended.
    pub unflushed: u32,
    /// The number of our next transfer.
    pub transfers: u64,
    /// The peer has posted a receive for each of our transfers with a lower number.
    pub claimed: u64,

    received: u64,
    /// The frames whose receives have ended ahead of an earlier one's.
    early: BTreeMap<u64, Frame>,
    pub inbox: VecDeque<Frame>,
    /// The lengths of the peer's transfers for which no receive has been posted, by number.
    pub offers: BTreeMap<u64, usize>,
    offered: u64,

    pub has_rung: bool,
    pub is_told_farewell: bool,
    /// When its farewell came.
    pub left: Option<Instant>,
}

impl Pair {
    /// The envelope of the next frame to the peer.
    pub fn envelope(&mut self, me: Peer, header: Header, len: usize) -> Envelope {
        let claimed = self.offers.first_key_value().map_or(self.offered, |(&number, _)| number);
        let sequence = self.sent;
        self.sent += 1;
        Envelope { header, from: me.0, sequence, claimed, len: len as u32, is_farewell: 0 }
    }

    /// Takes a frame of the peer's, and says whether it should be read even if nobody waits for it.
    pub fn accept(&mut self, frame: Frame, frames: &mut Frames) -> bool {
        let sequence = frame.envelope().sequence;
        if sequence != self.received {
            self.early.insert(sequence, frame);
            return false;
        }
        let (mut next, mut rings) = (Some(frame), false);
        while let Some(frame) = next {
            let Envelope { header, claimed, is_farewell, .. } = frame.envelope();
            (self.received, self.claimed) = (self.received + 1, claimed);
            if header.is(PacketKind::Rts)
                && let Handle::Network(number) = Handle::decode(frame.payload())
            {
                self.offers.insert(number, header.rest as usize);
                self.offered = number + 1;
            }
            rings |= is_urgent(&header);
            if is_farewell == 0 {
                self.inbox.push_back(frame);
            } else {
                self.left = Some(Instant::now());
                frames.put(frame);
            }
            next = self.early.remove(&self.received);
        }
        rings
    }

    /// Whether what it has rung for is still unread.
    pub fn has_urgent(&self) -> bool {
        self.inbox.iter().any(|frame| is_urgent(&frame.envelope().header))
    }
}

fn is_urgent(header: &Header) -> bool {
    header.is(PacketKind::Rts) || header.is(PacketKind::Abort)
}

/// By peer, each made on first use.
pub(super) struct Pairs(Box<[Option<Box<Pair>>]>);

impl Pairs {
    pub fn new(peers: u32) -> Self {
        Self((0..peers).map(|_| None).collect())
    }

    pub fn len(&self) -> u32 {
        self.0.len() as u32
    }

    pub fn get(&mut self, peer: Peer) -> &mut Pair {
        self.0[peer.index()].get_or_insert_default()
    }

    pub fn find(&mut self, peer: Peer) -> Option<&mut Pair> {
        self.0[peer.index()].as_deref_mut()
    }
}
