//! Ends operations that cannot complete, and tells the ranks that would wait for them.
//!
//! A failed operation leaves no step behind, so its buffers are never touched again. Its partners
//! are told to give up that call. When ranks disagree, the whole team is, for their schedules say
//! nothing of who waits for whom. When a dead peer is to blame, the whole team is told to expect
//! nothing more: this rank's client may never start the calls that others are in already.

use super::Engine;
use super::link::{Link, Peer};
use super::matching::Key;
use super::operation::{OpId, Operation, StepRef};
use super::protocol::Protocol;
use super::wire::{CallId, Header, Purpose, Signature};
use crate::algos::Action;
use crate::error::{Error, ErrorKind, error};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::vec::Vec;

/// How many failed calls are remembered. Packets for older ones stay in the stash.
const MEMORY: usize = 1 << 16;

/// A peer's word that it has given up.
#[derive(Clone, Copy)]
pub(super) struct Abort {
    pub by: Peer,
    pub status: ErrorKind,
    /// The call as the peer made it.
    pub signature: Signature,
    pub dead: Option<Peer>,
}

impl Abort {
    fn is_disagreement(&self) -> bool {
        self.status == ErrorKind::InvalidParam
    }
}

#[derive(Default)]
struct Record {
    /// This rank has given the call up, and drops its packets.
    abandoned: bool,
    aborts: Vec<Abort>,
}

/// By call, or for all calls of a team.
#[derive(Default)]
pub(super) struct Failures {
    calls: BTreeMap<u64, Record>,
    oldest_first: VecDeque<CallId>,
    pub any_peer_left: bool,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty() && !self.any_peer_left
    }

    pub fn is_abandoned(&self, call: CallId) -> bool {
        self.calls.get(&call.0).is_some_and(|record| record.abandoned)
    }

    /// The abort that makes it useless for an operation to wait for `peer`.
    pub fn abort_for(&self, peer: Peer, op: &Operation) -> Option<Abort> {
        let mut aborts = self.aborts(op.call).iter().chain(self.aborts(op.team.all_calls()));
        aborts.find(|abort| abort.by == peer || abort.is_disagreement()).copied()
    }

    fn aborts(&self, call: CallId) -> &[Abort] {
        self.calls.get(&call.0).map_or(&[], |record| &record.aborts)
    }

    /// Says whether that is news.
    fn abandon(&mut self, call: CallId) -> bool {
        !core::mem::replace(&mut self.record(call).abandoned, true)
    }

    fn record(&mut self, call: CallId) -> &mut Record {
        if !self.calls.contains_key(&call.0) {
            if self.oldest_first.len() == MEMORY {
                self.oldest_first.pop_front().map(|oldest| self.calls.remove(&oldest.0));
            }
            self.oldest_first.push_back(call);
        }
        self.calls.entry(call.0).or_default()
    }
}

/// Why an operation must end.
pub(super) struct Verdict {
    pub op: OpId,
    pub error: Error,
    pub dead: Option<Peer>,
}

pub(super) fn disagreement(ours: Signature, rank: &str, theirs: Signature) -> Error {
    error!(InvalidParam, "ranks disagree: this rank called {ours}, but {rank} called {theirs}")
}

impl<L: Link> Engine<L> {
    /// Ends a running operation with `error`.
    #[cold]
    pub fn fail(&mut self, op: OpId, error: Error) {
        self.fail_each([(op, error)]);
    }

    /// Ends many at the price of one. Those that are not running are passed over.
    #[cold]
    pub fn fail_each(&mut self, failed: impl IntoIterator<Item = (OpId, Error)>) {
        self.condemn(
            failed.into_iter().map(|(op, error)| Verdict { op, error, dead: None }).collect(),
        );
    }

    /// A packet of `call` is lost: the call fails now, or as soon as it is started.
    #[cold]
    pub(super) fn lose(&mut self, call: CallId, error: Error) {
        self.protocol.failures.abandon(call);
        let running = self.running().find(|(_, op)| op.call == call);
        self.fail_each(running.map(|(id, _)| (id, error)));
    }

    pub(super) fn running(&self) -> impl Iterator<Item = (OpId, &Operation)> {
        let slots = (0..).map(OpId).zip(&self.slots);
        slots.filter(|(_, slot)| slot.is_running()).map(|(id, slot)| (id, slot.op()))
    }

    pub(super) fn condemn(&mut self, verdicts: Vec<Verdict>) {
        // Settling would run more of its steps, and its buffers may be gone.
        self.sprinter.take_if(|sprinter| verdicts.iter().any(|verdict| verdict.op == sprinter.op));
        self.settle();
        let (mut notices, mut any) = (Vec::new(), false);
        for Verdict { op: id, error, dead } in verdicts {
            let slot = &mut self.slots[id.index()];
            if !slot.is_running() {
                continue;
            }
            let (op, failures) = (slot.op_mut(), &mut self.protocol.failures);
            op.busy_lanes = 0;
            failures.abandon(op.call);
            let (blame, status) = (dead.map_or(0, |dead| dead.0 + 1), error.kind() as i32 as u32);
            let notice =
                |call| Header::data(call, op.signature, blame, 0, status).to(Purpose::Abort);
            let (team, me) = (op.team.all_calls(), op.team.members.peer(op.team.me));
            let everyone = op.team.clone();
            let others = everyone.members.iter().filter(|&peer| peer != me && Some(peer) != dead);
            let was_told = failures.aborts(op.call).iter().any(Abort::is_disagreement);
            // Each exchange of a detour may have other partners.
            let on_detour = op.junction.is_some() && dead.is_none();
            if (error.kind() == ErrorKind::InvalidParam && !was_told) || on_detour {
                notices.extend(others.map(|peer| (peer, notice(op.call))));
            } else if dead.is_none() {
                notices.extend(partners(op).into_iter().map(|peer| (peer, notice(op.call))));
            } else if failures.abandon(team) {
                notices.extend(others.map(|peer| (peer, notice(team))));
            }
            any = true;
            if op.call_off_trip(&error) {
                continue;
            }
            match &op.residence {
                None => self.finished.push_back((op.owner, Err(error))),
                Some(residence) => self.protocol.report_when_quiet(id, residence, error),
            }
        }
        if any {
            let slots = &self.slots;
            self.protocol.purge(|step| !slots[step.op.index()].is_running());
        }
        notices.into_iter().for_each(|(peer, notice)| self.protocol.notify(peer, notice));
    }
}

/// The peers that an operation exchanges messages with; no window has more than the first.
fn partners(op: &Operation) -> Vec<Peer> {
    let steps = op.check.iter().chain([&op.plan]).flat_map(|plan| plan.first().steps());
    let ranks = steps.filter_map(|step| match step.action {
        Action::Send { to, .. } => Some(to),
        Action::Recv { from, .. } | Action::RecvReduce { from, .. } => Some(from),
        _ => None,
    });
    let mut peers: Vec<Peer> = ranks.map(|rank| op.team.members.peer(rank)).collect();
    peers.sort_unstable();
    peers.dedup();
    peers
}

impl<L: Link> Protocol<L> {
    /// Removes every trace of the steps that have failed.
    fn purge(&mut self, has_failed: impl Fn(StepRef) -> bool) {
        let stale: Vec<Key> =
            self.all_awaited().filter(|a| has_failed(a.step)).map(|a| a.key).collect();
        for key in stale {
            self.stop_expecting(&key);
        }
        for peer in &self.watched {
            self.channels[peer.index()].queue.retain(|out| !out.step.is_some_and(&has_failed));
        }
        self.link.revoke();
        for early in self.stash.take_all(|key| self.failures.is_abandoned(key.call)) {
            self.forget(early);
        }
    }

    /// Remembers a peer's abort. All that it sent before has come by now.
    pub fn note_abort(&mut self, by: Peer, header: &Header) {
        let status = ErrorKind::from_code(header.rest as i32);
        let dead =
            header.window.checked_sub(1).map(Peer).filter(|p| p.index() < self.channels.len());
        let abort = Abort { by, status, signature: header.signature, dead };
        self.failures.record(header.call).aborts.push(abort);
        self.sweep_soon();
    }
}
