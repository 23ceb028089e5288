//! The calls that this rank or its peers have given up, and what is known of the peers' fates.

use crate::engine::fault::{Cause, Fault, Verdict};
use crate::engine::transport::Peer;
use crate::engine::wire::{CallId, Header, PacketKind, Signature};
use crate::error::{Error, ErrorKind};
use alloc::collections::{BTreeMap, BTreeSet, VecDeque};
use alloc::vec::Vec;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// How many failed calls of a team a rank remembers. Late messages of older ones stay unexpected.
const MEMORY: usize = 1 << 16;
/// How many farewells it remembers. Only the last of a peer that has since gone can matter.
const FAREWELLS: usize = 1 << 12;

/// Where a call stands, so that another rank can tell whether it is past it.
#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(in crate::engine) struct Origin {
    /// The keys of the client's team, and of that or its active set.
    pub team: u64,
    pub group: u64,
    /// One more than its tag, or zero.
    pub tag: u64,
    /// It is among so many first inits, or so many first calls with that tag.
    pub count: u64,
}

/// A rank's word that it has given up a call, or has left a team. One for no call only tells of a death.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Abort {
    pub by: Peer,
    pub status: ErrorKind,
    /// The call as that rank made it.
    pub signature: Signature,
    pub origin: Origin,
    pub fault: Option<Fault>,
}

/// The payload of an abort.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Details {
    origin: Origin,
    cause: u64,
    culprit: u32,
    witness: u32,
}

impl Abort {
    pub const NO_CALL: CallId = CallId(u64::MAX);

    pub fn of_fault(by: Peer, fault: Fault, origin: Origin) -> Self {
        Self {
            by,
            status: ErrorKind::Io,
            signature: Signature::default(),
            origin,
            fault: Some(fault),
        }
    }

    pub(super) fn encode(self, call: CallId) -> (Header, Vec<u8>) {
        let cause = Cause::encode(self.fault.map(|fault| fault.cause)).into();
        let [culprit, witness] = self.fault.map_or([0; 2], |it| [it.culprit.0, it.witness.0]);
        let has_left =
            self.fault.is_some_and(|it| (it.cause, it.culprit) == (Cause::Left, self.by));
        let header = Header::new(call, self.signature, has_left.into(), 0, self.status as u32);
        let details = Details { origin: self.origin, cause, culprit, witness };
        (header.with(PacketKind::Abort), details.as_bytes().into())
    }

    pub(super) fn decode(by: Peer, header: &Header, payload: &[u8], peers: u32) -> Option<Self> {
        let Details { origin, cause, culprit, witness } = Details::read_from_bytes(payload).ok()?;
        let cause = Cause::decode(cause as u32).filter(|_| culprit.max(witness) < peers);
        let fault =
            cause.map(|cause| Fault { cause, culprit: Peer(culprit), witness: Peer(witness) });
        let status = ErrorKind::from_code(header.rest as i32);
        Some(Self { by, status, signature: header.signature, origin, fault })
    }

    pub fn is_disagreement(&self) -> bool {
        self.status == ErrorKind::InvalidParam
    }
}

/// Why a message cannot be had.
#[derive(Clone)]
pub(in crate::engine) enum Loss {
    /// It was to or from this peer.
    Here(Peer, Error),
    /// With the connection from this peer.
    OnTheWay(Peer),
}

#[derive(Default)]
pub(in crate::engine) struct Failures {
    /// The calls that this rank has given up, whose packets it drops, and those of each team.
    abandoned: BTreeSet<u64>,
    oldest_first: BTreeMap<u64, VecDeque<CallId>>,
    /// Those that are forgotten once they have been purged.
    expired: Vec<CallId>,
    /// The calls that lack a message, until they have failed for that. Their packets are dropped too.
    pub losses: BTreeMap<u64, Loss>,
    /// Kept while the call may still be made here, however far behind this rank is.
    aborts: BTreeMap<u64, Vec<Abort>>,
    /// Who has left which team, after how many calls on streams.
    farewells: VecDeque<(Peer, CallId, u32)>,
    /// The peers whose death has failed a call on some rank.
    pub dead: BTreeSet<Peer>,
    /// Those that others have yet to hear of, and whether this rank has found that out itself.
    pub untold: Vec<(Peer, bool)>,
    /// The living peers that the transport does not reach, during an investigation.
    pub verdicts: BTreeMap<Peer, Verdict>,
    /// Whether any call has ever failed for a [`Fault`].
    pub any_fault: bool,
    /// Whether anything has ever failed, or any peer has died.
    pub any: bool,
}

impl Failures {
    pub fn is_abandoned(&self, call: CallId) -> bool {
        self.abandoned.contains(&call.0) || self.losses.contains_key(&call.0)
    }

    /// Gives the aborts that have come for the call.
    pub fn abandon(&mut self, team: u64, call: CallId) -> Vec<Abort> {
        self.any = true;
        self.losses.remove(&call.0);
        if self.abandoned.insert(call.0) {
            let of_team = self.oldest_first.entry(team).or_default();
            self.expired.extend((of_team.len() == MEMORY).then(|| of_team.pop_front()).flatten());
            of_team.push_back(call);
        }
        self.aborts.remove(&call.0).unwrap_or_default()
    }

    pub(super) fn lose(&mut self, call: CallId, loss: Loss) {
        self.any = true;
        if !self.is_abandoned(call) {
            self.losses.insert(call.0, loss);
        }
    }

    /// Comes only after all abandoned calls have been purged.
    pub(super) fn forget_expired(&mut self) {
        core::mem::take(&mut self.expired)
            .iter()
            .for_each(|call| _ = self.abandoned.remove(&call.0));
    }

    /// Forgets the failed calls of a team that has ended.
    pub fn forget_team(&mut self, team: u64) {
        let calls = self.oldest_first.remove(&team).into_iter().flatten();
        calls.for_each(|call| _ = self.abandoned.remove(&call.0));
    }

    pub fn aborts(&self, call: CallId) -> &[Abort] {
        self.aborts.get(&call.0).map_or(&[], Vec::as_slice)
    }

    pub fn has_aborted(&self, peer: Peer, call: CallId) -> bool {
        self.aborts(call).iter().any(|abort| abort.by == peer)
    }

    /// How many calls have any.
    pub fn aborted_calls(&self) -> usize {
        self.aborts.len()
    }

    pub fn retain_aborts(&mut self, may_come: impl Fn(CallId, Origin) -> bool) {
        self.aborts
            .retain(|&call, aborts| aborts.iter().all(|it| may_come(CallId(call), it.origin)));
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
        abort.fault.and_then(Fault::dead).inspect(|&dead| self.note_death(dead, false));
        if call != Abort::NO_CALL && !self.abandoned.contains(&call.0) {
            self.aborts.entry(call.0).or_default().push(abort);
        }
    }

    pub fn note_death(&mut self, peer: Peer, is_first_hand: bool) {
        self.any_fault = true;
        self.untold.extend(self.dead.insert(peer).then_some((peer, is_first_hand)));
    }
}
