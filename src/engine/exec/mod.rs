//! The executor: prepares tasks, starts them, acts on their events, and ends those that fail.
//!
//! Work is driven by events. Progress looks only at the peers that a step is waiting for, so its cost
//! depends neither on the size of the job nor on the number of outstanding tasks.

mod bound;
mod call;
mod check;
mod device_step;
mod diagnosis;
mod failing;
mod occurrences;
mod offload;
mod operands;
mod runner;
mod segment;
mod staging;
mod task;
mod team;
mod teams;

pub(crate) use call::{Call, Combine, Reduction};
pub(crate) use occurrences::Occurrences;
pub(crate) use offload::Relay;
pub(crate) use operands::Operands;
pub(crate) use staging::DeviceBuffers;
pub(crate) use task::{ENVELOPE, TaskId};
pub(crate) use team::{Members, Team};

use super::device::DeviceEvent;
use super::p2p::{Abort, Event, P2p, Status};
use super::recorder::{Entry, Position, Recorder, Slot};
use super::transport::{Peer, Transport};
use super::wire::CallId;
use crate::algos::{Plan, Planner};
use crate::error::Result;
use crate::reduce::Cpu;
use alloc::format;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use bound::Reached;
use check::Check;
use device_step::DeviceStep;
use runner::Runner;
use segment::Segment;
use task::{Owner, State, StepId, Task, Tasks};
use teams::Teams;

/// The turns that peers get in one progress call, if every turn moves something.
const TURNS: u32 = 64;
/// The fruitless progress calls between two calls of [`Executor::poll_all`].
const POLL_ALL_INTERVAL: u32 = 1024;
/// The peers that one [investigation](Executor::investigate) reads.
const INVESTIGATED: u32 = 512;

pub(crate) struct Executor<T> {
    /// First, so that the network lets go of the tasks' memory before that is dropped.
    pub(super) runner: Runner<T>,
    planner: Planner,
    tasks: Tasks,
    /// With the event after each one's last work on a device.
    draining: Vec<(TaskId, Option<DeviceEvent>)>,
    /// The aborts of the tasks that have failed since the last purge, if any has.
    unpurged: Option<Vec<(Peer, CallId, Abort)>>,
    /// What has been paid towards the next scan.
    savings: usize,
    teams: Teams,
    /// How many tasks are on streams.
    streams: usize,
    until_poll_all: u32,
    next_investigated: u32,
    /// Results of this many bytes would only flush the cache, and bypass it.
    pub non_temporal_from: usize,
    /// Whether all ranks compare their calls before each runs. All must set it alike.
    pub checks_calls: bool,
    /// Whether this rank is about to go, which peers then find out by themselves.
    pub is_closing: bool,
    has_used_streams: bool,
}

impl<T: Transport> Executor<T> {
    pub fn new(transport: T, peers: u32, planner: Planner, cpu: Cpu) -> Self {
        Self {
            runner: Runner::new(P2p::new(transport, peers, cpu)),
            planner,
            tasks: Tasks::default(),
            draining: Vec::new(),
            unpurged: None,
            savings: 0,
            teams: Teams::default(),
            streams: 0,
            until_poll_all: POLL_ALL_INTERVAL,
            next_investigated: 0,
            non_temporal_from: usize::MAX,
            checks_calls: false,
            is_closing: false,
            has_used_streams: false,
        }
    }

    /// Comes before the first run.
    pub fn record_with(&mut self, recorder: Recorder) {
        self.runner.recorder = recorder;
    }

    /// Says that no rank of this node shares its core. So a call may spend a moment on waiting, and
    /// an idle sender may do part of a receive.
    pub fn assume_own_cores(&mut self) {
        (self.runner.p2p.may_spin, self.runner.p2p.may_cooperate) = (true, true);
    }

    /// Says that calls may have to end on time, and so must not wait for a sender that is writing to
    /// their buffers: it might be stopped.
    pub fn expect_timeouts(&mut self) {
        self.runner.p2p.may_cooperate = false;
    }

    // Preparing

    /// Plans a call and takes its reduction. Only a success takes a place in the team's order.
    ///
    /// # Safety
    ///
    /// While the task runs or drains, the bytes that its shape describes are valid, the source and
    /// the destination overlap only as [`Shape`] allows, and nothing else writes to either.
    pub unsafe fn prepare(
        &mut self,
        team: &Rc<Team>,
        call: &mut Call,
        owner: u32,
    ) -> Result<TaskId> {
        let mut task = self.tasks.plan(&self.planner, team, call)?;
        task.non_temporal = task.plan.segments() > 1
            && task::result_len(&call.shape, team) >= self.non_temporal_from;
        task.check = Check::of(&self.planner, team, &call.shape, self.checks_calls);
        self.teams.add(team);
        (task.sequence, task.owner) = (team.sequence(call.tag), Owner::Caller(owner));
        (task.order, task.recorder_slot) = (team.order(call.tag), Slot::of(owner));
        Ok(self.tasks.insert(task))
    }

    /// Makes an idle task with no tag the team's next call, on other buffers.
    ///
    /// # Safety
    ///
    /// As for [`Self::prepare`].
    #[inline(always)]
    pub unsafe fn prepare_again(&mut self, id: TaskId, src: *const u8, dst: *mut u8) {
        let task = &mut self.tasks[id];
        let team = &*task.team;
        (task.sequence, task.order.number) = (team.sequence(None), team.order(None).number);
        (task.src, task.dst) = (src, dst);
    }

    /// Frees an idle task.
    pub fn release(&mut self, id: TaskId) {
        let team = &self.tasks[id].team;
        let destroyed = team.is_left.get().then(|| team.clone());
        self.tasks.remove(id);
        destroyed.inspect(|team| self.end_team_if_over(team.whole()));
    }

    // Starting

    /// Starts a run of an idle task, and does what can be done at once. It ends through
    /// [`Self::take_finished`].
    pub fn start(&mut self, id: TaskId) {
        self.reserve(id);
        self.start_reserved(id);
    }

    /// The same, but a run that succeeds at once says so here instead.
    #[inline(always)]
    #[must_use]
    pub fn start_or_succeed(&mut self, id: TaskId) -> bool {
        let task = &mut self.tasks[id];
        self.runner.name_run(task);
        let reached = self.runner.run_bound(task);
        match reached {
            Reached::End => self.runner.recorder.end(task.recorder_slot),
            Reached::Step(step) => self.start_from(id, step),
        }
        reached == Reached::End
    }

    /// Gives an idle task's next run its place among the team's calls, without starting it.
    pub fn reserve(&mut self, id: TaskId) {
        let task = &mut self.tasks[id];
        self.runner.name_run(task);
        task.state = State::Reserved;
    }

    pub fn start_reserved(&mut self, id: TaskId) {
        let task = &mut self.tasks[id];
        match self.runner.run_bound(task) {
            Reached::End => self.runner.finish(task),
            Reached::Step(step) => self.start_from(id, step),
        }
    }

    #[inline(never)]
    fn start_from(&mut self, id: TaskId, step: u32) {
        if let Err(error) = self.runner.start(&mut self.tasks[id], id, step) {
            self.fail_soon(id, error);
        }
        if !self.runner.p2p.events.is_empty() {
            self.turn(false);
        }
    }

    // Progress

    /// Does all that can be done without waiting, within a budget, and says whether that was anything.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        let moved = self.turn(self.runner.p2p.may_spin);
        if !moved {
            self.until_poll_all -= 1;
        } else if self.is_waiting() && !self.has_finished() {
            self.go_on();
        }
        if self.until_poll_all == 0 || self.runner.p2p.has_news {
            self.poll_all();
        }
        moved
    }

    /// Reads all that has arrived, as is due before any task is failed for lack of time.
    pub fn catch_up(&mut self) {
        (0..TURNS * TURNS).find(|_| !self.turn(false));
    }

    #[inline(never)]
    fn go_on(&mut self) {
        (1..TURNS).find(|_| !self.turn(false) || !self.is_waiting());
    }

    fn turn(&mut self, may_spin: bool) -> bool {
        let mut moved = self.runner.p2p.progress(may_spin);
        if !self.runner.device_waits.is_empty() || !self.draining.is_empty() {
            moved |= self.poll_devices();
        }
        self.handle_events();
        moved
    }

    #[inline(always)]
    fn handle_events(&mut self) {
        while let Some(event) = self.runner.p2p.events.pop() {
            let Event::Done(token) = event else {
                self.handle_rare(event);
                continue;
            };
            let id = StepId::from(token);
            let task = &mut self.tasks[id.task];
            if !task.is_running() {
                task.on_stream.iter_mut().for_each(|it| it.relayed.push(id.index));
            } else if task.device.is_some() {
                self.continue_on_device(id, |mut step| step.after(Status::Done));
            } else if let Err(error) = self.runner.resume(task, id) {
                self.fail_soon(id.task, error);
            }
        }
    }

    #[cold]
    #[inline(never)]
    fn handle_rare(&mut self, event: Event) {
        match event {
            Event::Done(_) => unreachable!("that is not rare"),
            Event::Rts(token, handle) => {
                self.continue_on_device(token.into(), |step| step.use_handle(*handle));
            }
            Event::Cts(token) => {
                self.continue_on_device(token.into(), |mut step| step.download(true))
            }
            Event::Mismatch(both) => {
                let (ours, theirs) = *both;
                let id = StepId::from(ours.token).task;
                self.fail_soon(id, diagnosis::mismatch(&self.tasks[id], ours, theirs));
            }
            Event::Lost if self.is_waiting() => {}
            Event::Lost => self.act_on_failures(),
            Event::Probe(probe) => self.end_failed(self.contradicted([*probe].into_iter())),
        }
    }

    /// Acts on a step of a task with device buffers, unless that has failed meanwhile. A step that
    /// touches only host memory has ended.
    #[cold]
    #[inline(never)]
    fn continue_on_device(
        &mut self,
        id: StepId,
        act: impl FnOnce(DeviceStep<'_, T>) -> Result<Status>,
    ) {
        let task = &mut self.tasks[id.task];
        if !task.is_running() {
            return;
        }
        let result = match self.runner.on_device(&Segment::of(task, id.slot), id, act) {
            None | Some(Ok(Status::Done)) => self.runner.resume(task, id),
            Some(status) => status.map(drop),
        };
        self.fail_each(result.err().map(|error| (id.task, error)));
    }

    /// Goes on from the device events that have passed, and says whether there were any.
    #[cold]
    fn poll_devices(&mut self) -> bool {
        let mut moved = false;
        // Steps that go on here may record more events, which wait for the next turn.
        for _ in 0..self.runner.device_waits.len() {
            let Some(&(id, event, then)) = self.runner.device_waits.front() else { break };
            let passed = self.tasks[id.task].has_passed(event);
            if passed == Ok(false) {
                break;
            }
            self.runner.device_waits.pop_front();
            self.continue_on_device(id, |step| passed.and_then(|_| step.resume(then)));
            moved = true;
        }
        self.poll_draining();
        moved
    }

    /// Reads the peers that want it although no step waits for them, and acts on all aborts.
    #[cold]
    pub fn poll_all(&mut self) {
        self.runner.p2p.poll_doorbells();
        self.handle_events();
        self.until_poll_all = POLL_ALL_INTERVAL;
        // If nothing waits, there may be no later call to pay for it.
        let is_due = self.runner.p2p.has_news && !self.is_waiting();
        if self.runner.p2p.failures.any && (is_due || self.can_afford_scan()) {
            self.act_on_failures();
        }
    }

    fn act_on_failures(&mut self) {
        self.runner.p2p.has_news = false;
        self.end_failed(self.hopeless());
        self.tell_deaths();
        self.teams.drop_late_aborts(&self.tasks, &mut self.runner.p2p);
    }

    /// Whether a peer has begun the team's next call with this tag, by sending to this rank.
    pub fn probe(&mut self, team: &Team, from: Peer, tag: u64) -> bool {
        self.runner.p2p.read_all(from);
        self.handle_events();
        self.runner.p2p.has_unexpected(from, team.next_tagged(tag))
    }

    /// After a long wait: finds the peers that are gone, and those that made another call. So many
    /// `ticks` of 250 ms have passed since the last time.
    #[cold]
    pub fn investigate(&mut self, ticks: u8) {
        let neighbours = self.probe_for_streams();
        self.runner.p2p.probe_peers(self.runner.p2p.awaited_peers(neighbours));
        for _ in 0..self.runner.p2p.peers().min(INVESTIGATED) {
            self.runner.p2p.read_all(Peer(self.next_investigated));
            self.next_investigated = (self.next_investigated + 1) % self.runner.p2p.peers();
        }
        self.runner.p2p.poll_doorbells();
        self.handle_events();
        self.end_failed(self.contradicted(self.runner.p2p.unexpected()));
        self.suspect_waiting_tasks(ticks);
        self.probe_for_checks(ticks);
        if self.runner.p2p.failures.any {
            self.act_on_failures();
            self.runner.p2p.failures.verdicts.clear();
        }
    }

    /// Has the transport prepare its verdicts, so that the next investigation finds them ready.
    pub fn watch_peers(&mut self) {
        let p2p = &mut self.runner.p2p;
        p2p.awaited_peers(Vec::new()).into_iter().for_each(|peer| p2p.transport.watch_peer(peer));
    }

    /// Progress for a thread that is not the client's. Only the transport moves unless `tasks_too`,
    /// or if a task needs a device or the client's code.
    pub fn progress_in_background(&mut self, tasks_too: bool) -> bool {
        let moved = self.runner.p2p.progress_transport();
        if !tasks_too || !self.is_plain() {
            return moved;
        }
        let moved = moved | self.turn(false);
        self.poll_all();
        moved
    }

    // Questions

    /// Whether progress has anything to do or to wait for.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.is_waiting() || self.has_finished()
    }

    /// Whether anything waits for a peer or a device.
    #[inline(always)]
    pub fn is_waiting(&self) -> bool {
        self.runner.p2p.is_busy()
            || !self.runner.device_waits.is_empty()
            || !self.draining.is_empty()
    }

    /// Whether progress would call neither a device nor the client.
    pub fn is_plain(&self) -> bool {
        let moves = |task: &Task| task.is_running() || task.state == State::Draining;
        self.tasks.iter().all(|(_, task)| task.is_plain() || !moves(task))
    }

    /// Whether peers may be sending aborts or farewells, which no call of this rank waits for.
    pub fn may_get_notices(&self) -> bool {
        self.runner.p2p.failures.any || self.has_used_streams
    }

    /// Whether an abort has found no room, so that a peer depends on this rank's progress.
    pub fn owes_aborts(&self) -> bool {
        self.runner.p2p.owes_aborts()
    }

    #[inline(always)]
    pub fn has_finished(&self) -> bool {
        !self.runner.finished.is_empty()
    }

    /// The owner and the result of a run that has ended, oldest first.
    #[inline(always)]
    pub fn take_finished(&mut self) -> Option<(u32, Result<()>)> {
        self.runner.finished.pop_front()
    }

    /// Takes the oldest result, if that is a success of `owner`.
    #[inline(always)]
    pub fn take_success(&mut self, owner: u32) -> bool {
        matches!(self.runner.finished.front(), Some(&(whose, Ok(()))) if whose == owner)
            && self.runner.finished.pop_front().is_some()
    }

    /// Whether a run has started, and has neither ended nor failed.
    pub fn is_running(&self, id: TaskId) -> bool {
        self.tasks[id].can_fail() && self.tasks[id].state != State::Reserved
    }

    /// The bytes of heap that a task holds.
    pub fn footprint(&self, id: TaskId) -> usize {
        let Task { slots, plan, bound, .. } = &self.tasks[id];
        let of_slots = slots.iter().map(|slot| slot.scratch.capacity() + slot.schedule.footprint());
        plan.footprint() + bound.footprint(plan) + of_slots.sum::<usize>()
    }

    /// The call and who makes it, for a log. `label` is the client's name for the team.
    pub fn describe(&self, id: TaskId, label: u64) -> String {
        let Task { signature, team, .. } = &self.tasks[id];
        format!("{signature} of team {label} on {}", team.name_of(team.own_peer()))
    }

    /// A task's last run as the flight recorder has it, and its position there while it is under way.
    pub fn recorded(&self, id: TaskId) -> (Position, Entry) {
        let Task { recorder_slot, call, order, signature, .. } = self.tasks[id];
        (self.runner.recorder.position(recorder_slot), Entry { call, order, signature })
    }

    pub fn team_of(&self, id: TaskId) -> &Rc<Team> {
        &self.tasks[id].team
    }

    /// The name of its current run, which is the same on all ranks.
    pub fn call_of(&self, id: TaskId) -> CallId {
        self.tasks[id].call
    }

    pub fn plan_of(&self, id: TaskId) -> &Plan {
        &self.tasks[id].plan
    }

    pub fn transport(&self) -> &T {
        &self.runner.p2p.transport
    }

    pub fn transport_mut(&mut self) -> &mut T {
        &mut self.runner.p2p.transport
    }
}
