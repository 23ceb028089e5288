//! What is kept for each peer in use: its frames, and the numbers of both ways' transfers.

use super::Posted;
use super::frame::{Envelope, FAREWELL, Frame, Frames};
use crate::engine::{CallId, Handle, Header, PacketKind, Peer};
use std::collections::{BTreeMap, VecDeque};
use std::time::Instant;

#[derive(Default)]
pub(super) struct Pair {
    /// The call of each packet that a step waits for, and whose send has not ended.
    pub unflushed: Vec<CallId>,
    /// The number of our next transfer.
    pub transfers: u64,
    /// The peer has posted a receive for each of our transfers with a lower number.
    pub claimed: u64,

    /// For the peer's next frame.
    pub receive: Option<(Posted, Frame)>,
    /// Whether that is due to be tested.
    pub is_watched: bool,
    pub inbox: VecDeque<Frame>,
    /// The lengths of the peer's transfers for which no receive has been posted, by number.
    pub offers: BTreeMap<u64, usize>,
    offered: u64,
    pub has_rung: bool,
    /// Counts its frames.
    pub heard: u32,

    /// Whether a frame has gone either way, so that farewells are due.
    pub has_talked: bool,
    pub is_told_farewell: bool,
    /// When its farewell came.
    pub left: Option<Instant>,
}

impl Pair {
    /// The envelope of the next frame to the peer.
    pub fn envelope(&mut self, header: Header, len: u32) -> Envelope {
        self.has_talked = true;
        let claimed = self.offers.first_key_value().map_or(self.offered, |(&number, _)| number);
        Envelope { header, len, claimed }
    }

    /// Takes the peer's next frame, and says whether it should be read even if nobody waits for it.
    pub fn accept(&mut self, frame: Frame, frames: &mut Frames) -> bool {
        let Envelope { header, len, claimed } = frame.envelope();
        (self.has_talked, self.claimed, self.heard) = (true, claimed, self.heard.wrapping_add(1));
        if header.is(PacketKind::Rts)
            && let Handle::Network(number) = Handle::decode(frame.payload())
        {
            self.offers.insert(number, header.rest as usize);
            self.offered = number + 1;
        }
        if len == FAREWELL {
            self.left = Some(Instant::now());
            frames.put(frame);
        } else {
            self.inbox.push_back(frame);
        }
        is_urgent(&header)
    }

    /// Whether what it has rung for is still unread.
    pub fn has_urgent(&self) -> bool {
        self.inbox.iter().any(|frame| is_urgent(&frame.envelope().header))
    }
}

fn is_urgent(header: &Header) -> bool {
    header.is(PacketKind::Rts) || header.is(PacketKind::Abort)
}

pub(super) struct Pairs {
    /// By peer, each made on first use.
    all: Box<[Option<Box<Pair>>]>,
    pub in_use: Vec<Peer>,
}

impl Pairs {
    pub fn new(peers: u32) -> Self {
        Self { all: (0..peers).map(|_| None).collect(), in_use: Vec::new() }
    }

    pub fn len(&self) -> u32 {
        self.all.len() as u32
    }

    pub fn get(&mut self, peer: Peer) -> &mut Pair {
        self.all[peer.index()].get_or_insert_with(|| {
            self.in_use.push(peer);
            Box::default()
        })
    }
}
