//! Matches sends with receives, by peer and ordinal as the engine does.

use super::tape::Tape;
use super::{Fault, Mistake, ranks};
use crate::algos::{Action, Schedule, Step};
use crate::hash::GOLDEN;
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;
use hashbrown::HashTable;

/// Half of what the 24 bits of a packet's ordinal hold.
const ORDINALS: u32 = 1 << 23;

/// One end of a message.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct End {
    pub peer: Rank,
    pub sends: bool,
    ordinal: u32,
}

impl End {
    /// The end that `step` is, and the message's length.
    pub fn of(step: &Step) -> Option<(Self, usize)> {
        let (peer, sends, span) = match step.action {
            Action::Send { to, data } => (to, true, data),
            Action::Recv { from, into } | Action::RecvReduce { from, into, .. } => {
                (from, false, into)
            }
            _ => return None,
        };
        Some((Self { peer, sends, ordinal: step.ordinal }, span.len))
    }

    /// The other end, if this one is that of `owner`.
    fn opposite(self, owner: Rank) -> Self {
        Self { peer: owner, sends: !self.sends, ..self }
    }

    fn hash(self) -> u64 {
        let key =
            u64::from(self.peer.0) << 24 | u64::from(self.ordinal) << 1 | u64::from(self.sends);
        let spread = key.wrapping_mul(GOLDEN);
        spread ^ spread >> 32
    }
}

/// Whether every message of a schedule is one that the engine can carry.
pub(super) fn check_limits(rank: Rank, schedule: &Schedule, ranks: usize) -> Result<(), Fault> {
    let is_bad = |(end, len): (End, usize)| {
        let too_much = end.ordinal >= ORDINALS || u32::try_from(len).is_err();
        end.peer == rank || end.peer.index() >= ranks || too_much
    };
    let bad = schedule.steps().iter().position(|step| End::of(step).is_some_and(is_bad));
    bad.map_or(Ok(()), |step| Err(Mistake::MalformedStep.at(rank, step)))
}

/// For each rank, the ends that have begun and wait for their opposites, with their places.
pub(super) struct Waiting(Vec<HashTable<(End, u32)>>);

impl Waiting {
    pub fn new(ranks: usize) -> Self {
        Self(vec![HashTable::new(); ranks])
    }

    /// The place of the opposite of `end`, if that waits. Otherwise `end` begins to wait.
    pub fn meet(&mut self, rank: Rank, end: End, place: u32) -> Option<u32> {
        let wanted = end.opposite(rank);
        match self.0[end.peer.index()].find_entry(wanted.hash(), |&(other, _)| other == wanted) {
            Ok(found) => Some(found.remove().0.1),
            Err(_) => {
                self.0[rank.index()].insert_unique(end.hash(), (end, place), |(end, _)| end.hash());
                None
            }
        }
    }

    /// Once no step can run, says why any end still waits.
    pub fn check_empty(&self, tapes: &[Tape]) -> Result<(), Fault> {
        let stuck = || {
            let all = ranks(self.0.len()).zip(&self.0);
            all.flat_map(|(rank, ends)| ends.iter().map(move |&(end, place)| (rank, place, end)))
        };
        let is_unmatched = |&(rank, _, end): &(Rank, u32, End)| {
            let mut ends = tapes[end.peer.index()].steps(0).filter_map(|(_, step)| End::of(&step));
            !ends.any(|(other, _)| other == end.opposite(rank))
        };
        let (mistake, culprit) = match stuck().find(is_unmatched) {
            None => (Mistake::Deadlock, stuck().min_by_key(|&(rank, place, _)| (rank, place))),
            found => (Mistake::Unmatched, found),
        };
        culprit.map_or(Ok(()), |(rank, place, _)| {
            Err(mistake.at(rank, tapes[rank.index()].index_of(place)))
        })
    }
}
