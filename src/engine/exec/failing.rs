//! How tasks fail: what is taken back, who is told, and when the status may appear.
//!
//! Looking through all that is posted takes time in proportion to it. So where much is, failures
//! wait to share one such scan, and each progress call pays a constant part of it.

use super::Executor;
use super::diagnosis::Failure;
use super::task::{State, Task, TaskId};
use super::team::Team;
use crate::engine::fault::{Cause, Fault};
use crate::engine::p2p::{Abort, Origin};
use crate::engine::transport::{Peer, Transport};
use crate::error::Error;
use alloc::vec::Vec;
use core::mem::take;

/// The entries that a scan may look at in any case, and how many more each request for it adds.
const FREE_SCAN: usize = 512;
const INSTALMENT: usize = 16;
/// A death is told to so many next peers, and beyond them to those a power of two away.
const NEAR: u32 = 32;

/// Those who may wait for a task. When ranks disagree, their schedules say nothing of that.
fn audience(task: &Task, abort: &Abort, was_told: bool) -> Vec<Peer> {
    let is_unplanned = task.may_offload || task.on_stream.is_some();
    let all_will_hear = abort.fault.and_then(Fault::dead).is_some();
    match !all_will_hear && (is_unplanned || (abort.is_disagreement() && !was_told)) {
        true => task.team.members.iter().filter(|&peer| peer != abort.by).collect(),
        false => task.partners(),
    }
}

impl<T: Transport> Executor<T> {
    /// Ends a reserved or running task with `error`. Any other is left alone.
    #[cold]
    pub fn fail(&mut self, id: TaskId, error: Error) {
        self.fail_each([(id, error)]);
    }

    /// Ends many at the price of one.
    #[cold]
    pub fn fail_each(&mut self, failed: impl IntoIterator<Item = (TaskId, Error)>) {
        self.end_failed(failed.into_iter().map(|(task, error)| Failure {
            task,
            error,
            fault: None,
        }));
    }

    /// A failed task leaves no step behind, and those who might wait for it are told.
    pub(super) fn end_failed(&mut self, failed: impl IntoIterator<Item = Failure>) {
        failed.into_iter().for_each(|failure| self.give_up(failure));
        if self.unpurged.is_some() {
            self.purge();
            self.poll_draining();
        }
    }

    /// The same for a running task, as soon as a scan is paid for.
    #[cold]
    pub(super) fn fail_soon(&mut self, task: TaskId, error: Error) {
        if !self.tasks[task].is_running() {
            return self.fail(task, error);
        }
        self.give_up(Failure { task, error, fault: None });
        self.poll_draining();
    }

    pub(super) fn can_afford_scan(&mut self) -> bool {
        let p2p = &self.runner.p2p;
        let scans_tasks = self.streams > 0 || !p2p.failures.losses.is_empty();
        let cost = p2p.load() + if scans_tasks { self.tasks.len() } else { 0 };
        let can = cost <= FREE_SCAN + self.savings;
        self.savings = if can { 0 } else { self.savings + INSTALMENT };
        can
    }

    fn give_up(&mut self, Failure { task: id, error, fault }: Failure) {
        let (task, failures) = (&mut self.tasks[id], &mut self.runner.p2p.failures);
        if !task.can_fail() {
            return;
        }
        let (origin, signature) = (task.team.origin(task.sequence), task.signature);
        let abort =
            Abort { by: task.team.own_peer(), status: error.kind(), signature, origin, fault };
        let was_told = failures.abandon(origin.team, task.call).iter().any(Abort::is_disagreement);
        failures.any_fault |= fault.is_some();
        fault.and_then(Fault::dead).inspect(|&dead| failures.note_death(dead, true));
        let aborts = audience(task, &abort, was_told).into_iter().map(|to| (to, task.call, abort));
        self.unpurged.get_or_insert_default().extend(aborts);
        task.error = Some(error);
        if task.state != State::Offloaded {
            let buffers = task.device.as_ref().filter(|_| task.is_running());
            self.draining.push((id, buffers.map(|buffers| buffers.device.record())));
            task.state = State::Draining;
        }
    }

    fn purge(&mut self) {
        let aborts = self.unpurged.take().unwrap_or_default();
        self.runner.device_waits.retain(|(id, ..)| self.tasks[id.task].is_running());
        self.runner.p2p.purge();
        aborts
            .into_iter()
            .for_each(|(to, call, abort)| self.runner.p2p.send_abort(to, call, abort));
        self.tell_deaths();
    }

    /// Ends the failed tasks whose buffers nothing can touch any more.
    #[cold]
    pub(super) fn poll_draining(&mut self) {
        if self.unpurged.is_some() {
            if !self.can_afford_scan() {
                return;
            }
            self.purge();
        }
        for (id, event) in take(&mut self.draining) {
            let task = &mut self.tasks[id];
            let is_on_device = event.is_some_and(|event| task.has_passed(event) == Ok(false));
            if is_on_device || self.runner.p2p.holds_buffers(task.call) {
                self.draining.push((id, event));
            } else {
                self.runner.finish(task);
            }
        }
    }

    /// Every peer is to hear of a death, whatever team it waits in. In a large job they pass it on.
    pub(super) fn tell_deaths(&mut self) {
        let Some(me) = self.teams.any().map(Team::own_peer) else { return };
        let (peers, p2p) = (self.runner.p2p.peers(), &mut self.runner.p2p);
        for (dead, is_first_hand) in take(&mut p2p.failures.untold) {
            let news = Abort::of_fault(me, Fault::death_of(dead), Origin::default());
            let steps = (1..NEAR).chain((NEAR.ilog2()..u32::BITS).map(|bits| 1 << bits));
            for step in steps.take_while(|&step| step < peers && (is_first_hand || peers > NEAR)) {
                p2p.send_abort(Peer((me.0 + step) % peers), Abort::NO_CALL, news);
            }
        }
    }

    /// Ends a team once it has been destroyed and has no task left.
    ///
    /// After a failure, others may be in calls that this rank's client has not come to, and so they
    /// are told. Unless a peer is to blame, no connection is made for that.
    pub(super) fn end_team_if_over(&mut self, team: &Team) {
        if !team.is_left.get() || team.tasks.get() > 0 {
            return;
        }
        let (p2p, me) = (&mut self.runner.p2p, team.own_peer());
        let fault = Fault { cause: Cause::Left, culprit: me, witness: me };
        let news = Abort::of_fault(me, fault, team.whole_origin());
        let tells_all = p2p.failures.any_fault && team.size() <= NEAR;
        let tells_any = p2p.failures.any && !self.is_closing;
        for peer in team.members.iter().take_while(|_| tells_any) {
            if peer != me && (tells_all || p2p.is_at_hand(peer)) {
                p2p.send_abort(peer, team.all_calls(), news);
            }
        }
        self.teams.end(team.key, p2p);
    }
}
