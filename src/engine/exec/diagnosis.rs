//! Why waiting tasks will never end, whom they wait for, and who must hear of a failure.

use super::Executor;
use super::task::{Owner, StepId, Task, TaskId};
use crate::engine::p2p::{Abort, Failures, Message};
use crate::engine::transport::{Peer, Transport};
use crate::engine::wire::{Header, Signature};
use crate::error::{Error, ErrorKind, error};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

/// Why a task must end.
pub(super) struct Failure {
    pub task: TaskId,
    pub error: Error,
    /// The peer whose death is to blame.
    pub dead: Option<Peer>,
}

fn disagreement(ours: Signature, rank: &str, theirs: Signature) -> Error {
    if ours.differs_only_in_counts(theirs) {
        return error!(
            InvalidParam,
            "ranks disagree on the counts: this rank called {ours}, but {rank} has others for {theirs}"
        );
    }
    let (ours, theirs) = match (ours.to_string(), theirs.to_string()) {
        (one, other) if one == other => (format!("{ours:#}"), format!("{theirs:#}")),
        different => different,
    };
    error!(InvalidParam, "ranks disagree: this rank called {ours}, but {rank} called {theirs}")
}

/// The error of a receive that has met a packet with another header.
pub(super) fn mismatch(
    task: &Task,
    Message { peer, header, .. }: Message,
    theirs: Header,
) -> Error {
    let (rank, due, sent) = (task.team.name_of(peer), header.rest, theirs.rest);
    if header.signature != theirs.signature {
        return disagreement(header.signature, &rank, theirs.signature);
    }
    error!(
        InvalidParam,
        "ranks disagree on the counts: {rank} sent {sent} bytes where {due} were due"
    )
}

/// Notes that a run has failed, and gives the aborts to send.
///
/// They go to its partners. When ranks disagree, they go to the whole team, for their schedules say
/// nothing of who waits for whom. When a dead peer is to blame, the whole team is told to expect
/// nothing more: this rank's client may never start the calls that others are in already.
pub(super) fn give_up(
    task: &Task,
    failures: &mut Failures,
    status: ErrorKind,
    dead: Option<Peer>,
) -> impl Iterator<Item = (Peer, Header)> {
    failures.abandon(task.call);
    let was_told = failures.take_aborts(task.call).iter().any(Abort::is_disagreement);
    let (team, by) = (&task.team, task.team.members.peer(task.team.me));
    let abort = Abort { by, status, signature: task.signature, dead };
    let is_unplanned = task.may_offload || task.on_stream.is_some();
    let concerns_all = is_unplanned || (abort.is_disagreement() && !was_told);
    let others = team.members.iter().filter(|&peer| peer != by && Some(peer) != dead);
    let tells_team = dead.is_some() && failures.abandon(team.all_calls());
    let of_team = Vec::from_iter(others.clone().filter(|_| tells_team));
    // Partners hear of the call itself in any case, as that voids its rendezvous.
    let of_call = if concerns_all && dead.is_none() { others.collect() } else { task.partners() };
    let to =
        |peers: Vec<Peer>, call| peers.into_iter().map(move |peer| (peer, abort.to_header(call)));
    to(of_team, team.all_calls()).chain(to(of_call, task.call))
}

impl<T: Transport> Executor<T> {
    fn waits(&self) -> impl Iterator<Item = (TaskId, Peer)> {
        self.runner.p2p.waiting().map(|(token, peer)| (StepId::from(token).task, peer))
    }

    /// The tasks that wait for a peer that has died or given up, or in a call that ranks disagree on.
    /// A stream does not tell whom it waits for, so any rank's abort ends its call.
    pub(super) fn hopeless(&self) -> Vec<Failure> {
        let on_streams = self.tasks.iter().filter(|(_, task)| task.on_stream.is_some());
        let aborted = on_streams.filter_map(|(id, task)| {
            let aborts = |call| self.runner.p2p.failures.aborts(call).first();
            Some((id, aborts(task.call).or(aborts(task.team.all_calls()))?.by))
        });
        let waits = self.waits().chain(aborted).chain(self.watches());
        waits.filter_map(|(task, peer)| self.judge(task, peer)).collect()
    }

    fn judge(&self, id: TaskId, peer: Peer) -> Option<Failure> {
        let (task, failures) = (&self.tasks[id], &self.runner.p2p.failures);
        let mut aborts =
            failures.aborts(task.call).iter().chain(failures.aborts(task.team.all_calls()));
        let abort = aborts.find(|abort| abort.by == peer || abort.is_disagreement());
        let dead = abort.map_or(self.runner.p2p.is_dead(peer).then_some(peer), |abort| abort.dead);
        let error = match (dead, abort) {
            (Some(dead), _) => {
                error!(Io, "{} has died, or left before doing its part", task.team.name_of(dead))
            }
            (None, Some(&Abort { by, signature, .. })) if task.signature.contradicts(signature) => {
                disagreement(task.signature, &task.team.name_of(by), signature)
            }
            (None, abort) => {
                let (status, rank) = (abort?.status, task.team.name_of(abort?.by));
                Error::new(status, format_args!("{rank} gave this call up; its log says why"))
            }
        };
        Some(Failure { task: id, error, dead })
    }

    /// The tasks that one of these packets, which no receive has met, describes as another call.
    pub(super) fn contradicted(&self, sent: impl Iterator<Item = (Peer, Header)>) -> Vec<Failure> {
        let running = self.tasks.iter().filter(|(_, task)| task.is_listening());
        let running: BTreeMap<u64, TaskId> = running.map(|(id, task)| (task.call.0, id)).collect();
        let check = |(from, Header { call, signature: theirs, .. })| {
            let &id = running.get(&call.0)?;
            let Task { signature, team, .. } = &self.tasks[id];
            let rank = signature.contradicts(theirs).then(|| team.name_of(from))?;
            Some(Failure { task: id, error: disagreement(*signature, &rank, theirs), dead: None })
        };
        sent.filter_map(check).collect()
    }

    /// Each waiting task of the caller's with each peer that it waits for, in order.
    pub fn awaited(&self) -> Vec<(TaskId, Peer)> {
        let for_owner = |(id, peer): (TaskId, Peer)| match self.tasks[id].owner {
            Owner::Task(offloaded) => (offloaded, peer),
            Owner::Caller(_) => (id, peer),
        };
        Vec::from_iter(self.waits().map(for_owner).collect::<BTreeSet<_>>())
    }

    /// Whom each waiting task waits for, in words.
    pub fn describe_waits(&self) -> BTreeMap<TaskId, String> {
        const NAMED: usize = 8;
        let waits = self.awaited();
        let describe = |waits: &[(TaskId, Peer)]| {
            let name = |&(task, peer): &(TaskId, Peer)| self.tasks[task].team.name_of(peer);
            let mut names = Vec::from_iter(waits.iter().take(NAMED).map(name));
            names.extend((waits.len() > NAMED).then(|| format!("{} more", waits.len() - NAMED)));
            (waits[0].0, names.join(", "))
        };
        let on_streams = self.tasks.iter().filter(|(_, task)| task.on_stream.is_some());
        let unknown = on_streams.map(|(id, _)| (id, "its stream, or that of a peer".into()));
        unknown.chain(waits.chunk_by(|a, b| a.0 == b.0).map(describe)).collect()
    }
}
