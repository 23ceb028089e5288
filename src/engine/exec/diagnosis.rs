//! Why waiting tasks will never end, and whom they wait for.

use super::Executor;
use super::task::{Owner, State, StepId, Task, TaskId};
use crate::engine::fault::{Cause, Fault, Verdict};
use crate::engine::p2p::{Abort, Loss, Message};
use crate::engine::transport::{Peer, Transport};
use crate::engine::wire::{Header, PacketKind, Signature};
use crate::error::{Error, ErrorKind, error};
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec::Vec;

/// A verdict on a living peer spares a run that is younger, in ticks, as its cause may have gone before
/// that began. To find that out and to connect again takes a transport up to 1.5 s.
const JUDGED_FROM: u8 = 7;
/// A check of this age is shown to the peers, and again whenever its age doubles.
const PROBED_FROM: u8 = 4;

/// Why a task must end.
pub(super) struct Failure {
    pub task: TaskId,
    pub error: Error,
    pub fault: Option<Fault>,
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

impl<T: Transport> Executor<T> {
    fn waits(&self) -> impl Iterator<Item = (TaskId, Peer)> {
        self.runner.p2p.waiting().map(|(token, peer)| (StepId::from(token).task, peer))
    }

    /// The tasks that lack a message, that wait for a peer that is out of reach or has given up, or
    /// that wait at all in a team with a dead member or in a call that ranks disagree on.
    /// A stream does not tell whom it waits for, so any rank's abort ends its call.
    pub(super) fn hopeless(&self) -> Vec<Failure> {
        let failures = &self.runner.p2p.failures;
        let on_streams = self.on_streams().filter_map(|(id, task)| {
            let aborted = failures.aborts(task.call).first().map(|abort| abort.by);
            Some((id, aborted.or(task.team.dead_member(&failures.dead))?))
        });
        let waits = self.waits().chain(on_streams).chain(self.watches());
        let judged = waits.filter_map(|(task, peer)| self.judge(task, peer));
        self.bereft().chain(judged).chain(self.deserted()).collect()
    }

    /// Ages each run that waits.
    pub(super) fn suspect_waiting_tasks(&mut self, ticks: u8) {
        for id in BTreeSet::from_iter(self.waits().map(|(id, _)| id)) {
            let Task { call, suspected: (run, age), .. } = &mut self.tasks[id];
            (*run, *age) = (*call, if run == call { age.saturating_add(ticks) } else { 1 });
        }
    }

    /// Shows a check that has long waited to the peers that are missing from it. One whose counts
    /// call for no check may be waiting too, with nothing sent.
    pub(super) fn probe_for_checks(&mut self, ticks: u8) {
        let is_due = |task: &Task| {
            let age = task.suspected.1;
            let has_doubled = age.checked_ilog2() > age.saturating_sub(ticks).checked_ilog2();
            task.state == State::Checking && age >= PROBED_FROM && has_doubled
        };
        let waits = self.waits().filter(|&(id, _)| is_due(&self.tasks[id]));
        for (peer, id) in BTreeMap::from_iter(waits.map(|(id, peer)| (peer, id))) {
            self.send_probe(id, peer);
        }
    }

    pub(super) fn send_probe(&mut self, id: TaskId, to: Peer) {
        let Task { call, signature, .. } = self.tasks[id];
        if !self.runner.p2p.is_dead(to) {
            let probe = Header::new(call, signature, 0, 0, 0).with(PacketKind::Probe);
            self.runner.p2p.transport.try_send(to, &probe, &[], None);
        }
    }

    fn blame(&self, task: TaskId, fault: Fault) -> Failure {
        Failure { task, error: fault.to_error(&self.tasks[task].team.roster), fault: Some(fault) }
    }

    fn judge(&self, id: TaskId, peer: Peer) -> Option<Failure> {
        let (Task { call, team, signature: ours, .. }, p2p) = (&self.tasks[id], &self.runner.p2p);
        let mut aborts = p2p.failures.aborts(*call).iter();
        let error = match aborts.find(|abort| abort.by == peer || abort.is_disagreement()) {
            Some(&Abort { fault: Some(fault), .. }) => return Some(self.blame(id, fault)),
            Some(&Abort { by, signature, .. }) if ours.contradicts(signature) => {
                disagreement(*ours, &team.name_of(by), signature)
            }
            Some(&Abort { by, status, .. }) => {
                let rank = team.name_of(by);
                Error::new(status, format_args!("{rank} gave this call up; its log says why"))
            }
            None => {
                let dead =
                    team.dead_member(&p2p.failures.dead).or(p2p.is_dead(peer).then_some(peer));
                let is_old = self.tasks[id].suspected.1 >= JUDGED_FROM;
                let verdict = || {
                    Some(
                        p2p.failures
                            .verdicts
                            .get(&peer)
                            .filter(|_| is_old)?
                            .between(team.own_peer(), peer),
                    )
                };
                return Some(self.blame(id, dead.map(Fault::death_of).or_else(verdict)?));
            }
        };
        Some(Failure { task: id, error, fault: None })
    }

    /// The tasks that have lost a message.
    fn bereft(&self) -> impl Iterator<Item = Failure> {
        let losses = &self.runner.p2p.failures.losses;
        let tasks = self.tasks.iter().take_while(|_| !losses.is_empty());
        tasks.filter(|(_, task)| task.is_listening()).filter_map(|(id, task)| {
            Some(match losses.get(&{ task.call }.0)?.clone() {
                Loss::Here(peer, why) => self.explain_loss(id, peer, why),
                Loss::OnTheWay(witness) => {
                    let culprit = task.team.own_peer();
                    self.blame(id, Fault { cause: Cause::Reset, culprit, witness })
                }
            })
        })
    }

    /// A transport may end its transfers with a peer as it gives its verdict, which then says more.
    fn explain_loss(&self, id: TaskId, peer: Peer, why: Error) -> Failure {
        let (team, p2p) = (&self.tasks[id].team, &self.runner.p2p);
        let death = p2p.is_dead(peer).then_some(Verdict::DEAD);
        match death.or(p2p.failures.verdicts.get(&peer).copied()) {
            Some(verdict) if why.kind() == ErrorKind::Io => {
                self.blame(id, verdict.between(team.own_peer(), peer))
            }
            _ => {
                let words = format_args!("{why}, in an exchange with {}", team.name_of(peer));
                Failure { task: id, error: Error::new(why.kind(), words), fault: None }
            }
        }
    }

    /// Those that wait for a packet from a peer that has destroyed the team. A send may still be
    /// ending when its receiver does that.
    fn deserted(&self) -> impl Iterator<Item = Failure> {
        self.runner.p2p.posted().filter_map(|(token, peer)| {
            let id = StepId::from(token).task;
            let departures =
                self.runner.p2p.failures.aborts(self.tasks[id].team.whole().all_calls());
            Some(self.blame(id, departures.iter().find(|abort| abort.by == peer)?.fault?))
        })
    }

    /// The tasks that one of these packets, which no receive has met, describes as another call.
    pub(super) fn contradicted(&self, sent: impl Iterator<Item = (Peer, Header)>) -> Vec<Failure> {
        let running = self.tasks.iter().filter(|(_, task)| task.is_listening());
        let running: BTreeMap<u64, TaskId> = running.map(|(id, task)| (task.call.0, id)).collect();
        let check = |(from, Header { call, signature: theirs, .. })| {
            let &id = running.get(&call.0)?;
            let Task { signature, team, .. } = &self.tasks[id];
            let rank = signature.contradicts(theirs).then(|| team.name_of(from))?;
            Some(Failure { task: id, error: disagreement(*signature, &rank, theirs), fault: None })
        };
        sent.filter_map(check).collect()
    }

    /// Each `wanted` task of the caller's with each peer that it waits for, in order.
    pub fn awaited(&self, wanted: impl Fn(TaskId) -> bool) -> Vec<(TaskId, Peer)> {
        let for_owner = |(id, peer): (TaskId, Peer)| match self.tasks[id].owner {
            Owner::Task(offloaded) => (offloaded, peer),
            Owner::Caller(_) => (id, peer),
        };
        let waits = self.waits().map(for_owner).filter(|&(id, _)| wanted(id));
        Vec::from_iter(waits.collect::<BTreeSet<_>>())
    }

    /// Whom each waiting task waits for, in words.
    pub fn describe_waits(&self) -> BTreeMap<TaskId, String> {
        const NAMED: usize = 8;
        let waits = self.awaited(|_| true);
        let describe = |waits: &[(TaskId, Peer)]| {
            let name = |&(task, peer): &(TaskId, Peer)| self.tasks[task].team.name_of(peer);
            let mut names = Vec::from_iter(waits.iter().take(NAMED).map(name));
            names.extend((waits.len() > NAMED).then(|| format!("{} more", waits.len() - NAMED)));
            (waits[0].0, names.join(", "))
        };
        let unknown = self.on_streams().map(|(id, _)| (id, "its stream, or that of a peer".into()));
        unknown.chain(waits.chunk_by(|a, b| a.0 == b.0).map(describe)).collect()
    }
}
