//! The calls that this rank or its peers have given up, and the teams that peers have left.

use crate::engine::transport::Peer;
use crate::engine::wire::{CallId, Header, PacketKind, Signature};
use crate::error::ErrorKind;
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;

/// How many of its own failed calls a rank remembers. Late messages of older ones stay unexpected.
const MEMORY: usize = 1 << 16;
/// How many farewells it remembers. Only the last of a peer that has since gone can matter.
const FAREWELLS: usize = 1 << 12;

/// A rank's word that it has given up a call, or all calls of a team.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Abort {
    pub by: Peer,
    pub status: ErrorKind,
    /// The call as that rank made it.
    pub signature: Signature,
    /// The peer whose death is to blame.
    pub dead: Option<Peer>,
}

impl Abort {
    pub fn to_header(self, call: CallId) -> Header {
        let (blame, status) = (self.dead.map_or(0, |dead| dead.0 + 1), self.status as i32 as u32);
        Header::new(call, self.signature, blame, 0, status).with(PacketKind::Abort)
    }

    pub(super) fn from_header(by: Peer, header: &Header, peers: u32) -> Self {
        let dead = header.segment.checked_sub(1).filter(|&dead| dead < peers).map(Peer);
        let status = ErrorKind::from_code(header.rest as i32);
        Self { by, status, signature: header.signature, dead }
    }

    pub fn is_disagreement(&self) -> bool {
        self.status == ErrorKind::InvalidParam
    }
}

#[derive(Default)]
pub(in crate::engine) struct Failures {
    /// The calls that this rank has given up, whose packets it drops.
    abandoned: BTreeSet<u64>,
    oldest_first: VecDeque<CallId>,
    /// Kept until the call fails here too, however far behind this rank is.
    aborts: BTreeMap<u64, Vec<Abort>>,
    /// Who has left which team, after how many calls on streams.
    farewells: VecDeque<(Peer, CallId, u32)>,
    /// Whether anything has ever failed, or any peer has died.
    pub any: bool,
}

impl Failures {
    pub fn is_abandoned(&self, call: CallId) -> bool {
        self.abandoned.contains(&call.0)
    }

    /// Says whether that is news.
    pub fn abandon(&mut self, call: CallId) -> bool {
        self.any = true;
        let is_news = self.abandoned.insert(call.0);
        self.oldest_first.extend(is_news.then_some(call));
        is_news
    }

    /// Comes only after all abandoned calls have been purged.
    pub(super) fn forget_oldest(&mut self) {
        let excess = self.oldest_first.len().saturating_sub(MEMORY);
        self.oldest_first.drain(..excess).for_each(|call| _ = self.abandoned.remove(&call.0));
    }

    pub fn aborts(&self, call: CallId) -> &[Abort] {
        self.aborts.get(&call.0).map_or(&[], Vec::as_slice)
    }

    pub fn has_aborted(&self, peer: Peer, call: CallId) -> bool {
        self.aborts(call).iter().any(|abort| abort.by == peer)
    }

    pub fn take_aborts(&mut self, call: CallId) -> Vec<Abort> {
        self.aborts.remove(&call.0).unwrap_or_default()
    }

    pub(super) fn note_farewell(&mut self, peer: Peer, team: CallId, calls: u32) {
        self.farewells.truncate(FAREWELLS - 1);
        self.farewells.push_front((peer, team, calls));
    }

    /// Whether a peer has left a team in good order, after at least so many calls on streams.
    pub fn has_left_after(&self, peer: Peer, team: CallId, calls: u32) -> bool {
        let mut said = self.farewells.iter().filter(|it| (it.0, it.1) == (peer, team));
        said.any(|&(.., done)| done.wrapping_sub(calls) as i32 >= 0)
    }

    pub(super) fn note(&mut self, call: CallId, abort: Abort) {
        self.any = true;
        // One for a whole team also ends calls that this rank has yet to start.
        if abort.dead.is_some() || !self.is_abandoned(call) {
            self.aborts.entry(call.0).or_default().push(abort);
        }
    }
}
