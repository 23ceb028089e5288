//! Ends operations that cannot complete, and tells the ranks that would wait for them.
//!
//! A failed operation leaves no step behind, so its buffers are never touched again.

use super::Engine;
use super::link::{Link, Peer};
use super::operation::{OpId, StepRef};
use super::wire::{CallId, Header, Purpose, Signature};
use crate::algos::Action;
use crate::error::{Error, ErrorKind};
use alloc::collections::{BTreeMap, VecDeque};
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

/// How many failed calls are remembered. Packets for older ones stay in the stash.
const MEMORY: usize = 1 << 16;

#[derive(Default)]
struct Record {
    /// This rank has given the call up, and drops its packets.
    abandoned: bool,
    /// The peers that have given it up, and their statuses.
    aborts: Vec<(Peer, ErrorKind)>,
}

#[derive(Default)]
pub(super) struct Failures {
    calls: BTreeMap<u64, Record>,
    oldest_first: VecDeque<CallId>,
}

impl Failures {
    pub fn is_empty(&self) -> bool {
        self.calls.is_empty()
    }

    pub fn is_abandoned(&self, call: CallId) -> bool {
        self.calls.get(&call.0).is_some_and(|record| record.abandoned)
    }

    fn abort_by(&self, peer: Peer, call: CallId) -> Option<ErrorKind> {
        let aborts = &self.calls.get(&call.0)?.aborts;
        aborts.iter().find(|abort| abort.0 == peer).map(|abort| abort.1)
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

impl<L: Link> Engine<L> {
    /// Ends a running operation with `error`.
    #[cold]
    pub fn fail(&mut self, op: OpId, error: Error) {
        self.fail_each([(op, error)]);
    }

    /// Ends many at the price of one. Those that are not running are passed over.
    #[cold]
    pub fn fail_each(&mut self, failed: impl IntoIterator<Item = (OpId, Error)>) {
        let mut notices = Vec::new();
        for (id, error) in failed {
            let Some(op) = self.slots[id.0 as usize].op.as_mut().filter(|op| op.is_running())
            else {
                continue;
            };
            op.busy_lanes = 0;
            let call = op.call;
            self.failures.record(call).abandoned = true;
            let status = error.kind() as i32 as u32;
            let notice = Header::data(call, Signature::default(), 0, 0, status).to(Purpose::Abort);
            notices.extend(self.partners(id).into_iter().map(|peer| (peer, notice)));
            self.complete(id, Err(error));
        }
        self.purge();
        for (peer, notice) in notices {
            self.notify(peer, notice);
        }
    }

    #[cold]
    pub fn fail_all(&mut self, error: &Error) {
        self.fail_each((0..self.slots.len() as u32).map(|id| (OpId(id), error.clone())));
    }

    /// A packet of `call` could not be kept: the call fails now, or as soon as it is started.
    #[cold]
    pub(super) fn lose(&mut self, call: CallId, error: &Error) {
        self.failures.record(call).abandoned = true;
        self.fail_all(error);
    }

    /// The peers that an operation exchanges messages with; no window has more than the first.
    fn partners(&self, id: OpId) -> Vec<Peer> {
        let op = self.operation(id);
        let mut peers: Vec<Peer> = (op.plan.first().steps().iter())
            .filter_map(|step| match step.action {
                Action::Send { to, .. } => Some(to),
                Action::Recv { from, .. } | Action::RecvReduce { from, .. } => Some(from),
                _ => None,
            })
            .map(|rank| op.team.members.peer(rank))
            .collect();
        peers.sort_unstable();
        peers.dedup();
        peers
    }

    /// Removes every trace of the operations that have stopped running.
    fn purge(&mut self) {
        let slots = &self.slots;
        let is_dead = |step: StepRef| {
            !slots[step.op.0 as usize].op.as_ref().is_some_and(|op| op.is_running())
        };
        for awaited in self.awaited.extract_if(|awaited| is_dead(awaited.step)) {
            self.channels[awaited.key.peer.index()].awaited -= 1;
        }
        for peer in &self.watched {
            self.channels[peer.index()]
                .queue
                .retain(|outgoing| !outgoing.step.is_some_and(is_dead));
        }
        self.link.revoke();
        for early in self.stash.take_all(|key| self.failures.is_abandoned(key.call)) {
            self.forget(early);
        }
    }

    /// Remembers a peer's abort. All that it sent for the call has come by now.
    pub(super) fn note_abort(&mut self, from: Peer, header: &Header) {
        let status = ErrorKind::from_code(header.rest as i32);
        self.failures.record(header.call).aborts.push((from, status));
        self.sweep_soon();
    }

    /// The steps that are waiting, each with the peer that it waits for.
    pub(super) fn waits(&self) -> impl Iterator<Item = (OpId, Peer)> {
        let receiving = self.awaited.iter().map(|awaited| (awaited.step.op, awaited.key.peer));
        let sending = self.watched.iter().flat_map(|&peer| {
            let queue = &self.channels[peer.index()].queue;
            queue.iter().filter_map(move |outgoing| Some((outgoing.step?.op, peer)))
        });
        receiving.chain(sending)
    }

    /// Fails the operations that wait for a peer which has given them up.
    pub(super) fn follow_aborts(&mut self) {
        let doomed: Vec<(OpId, Error)> = self
            .waits()
            .filter_map(|(op, peer)| {
                let kind = self.failures.abort_by(peer, self.operation(op).call)?;
                let rank = self.name_of(op, peer);
                Some((
                    op,
                    Error::new(kind, format_args!("{rank} gave this call up; its log says why")),
                ))
            })
            .collect();
        if !doomed.is_empty() {
            self.fail_each(doomed);
        }
    }

    /// A peer as the callers of an operation know it.
    pub(super) fn name_of(&self, op: OpId, peer: Peer) -> String {
        match self.operation(op).team.members.rank_of(peer) {
            Some(rank) => format!("rank {rank}"),
            None => format!("peer {peer}"),
        }
    }
}
