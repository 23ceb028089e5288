//! Walks a task's schedule: starts the steps of each round, and the next round when they have ended.

use super::bound::{BoundSteps, Reached};
use super::device_step::{DeviceStep, DeviceWaits};
use super::segment::Segment;
use super::task::{CHECK, Owner, State, StepId, Task, TaskId};
use crate::algos::{PIPELINE_DEPTH, Step};
use crate::engine::p2p::{P2p, Status};
use crate::engine::recorder::Recorder;
use crate::engine::transport::{Generation, Transport};
use crate::error::{Result, ensure};
use alloc::collections::VecDeque;

/// What all tasks share. An error of any call here is one that the task must be failed with.
pub(in crate::engine) struct Runner<T> {
    pub p2p: P2p<T>,
    pub(super) device_waits: DeviceWaits,
    /// The owner and the result of each run that has ended, oldest first.
    pub(super) finished: VecDeque<(u32, Result<()>)>,
    pub(super) recorder: Recorder,
    /// That of the last sends which share their data.
    generation: Generation,
}

impl<T: Transport> Runner<T> {
    pub(super) fn new(p2p: P2p<T>) -> Self {
        let (device_waits, finished, recorder) = Default::default();
        Self { p2p, device_waits, finished, recorder, generation: Generation::MIN }
    }

    /// Names a task's next run, which gives it its place among the team's calls.
    #[inline(always)]
    pub(super) fn name_run(&mut self, task: &mut Task) {
        task.call = task.team.next_call(&mut task.sequence);
        self.recorder.post(task.recorder_slot, task.call, &task.order, &task.signature);
    }

    /// Runs the bound steps of a run that has its name. If they reach its end, as in most short calls,
    /// nothing else knows of it. Otherwise it must be [started](Self::start) from their step.
    #[inline(always)]
    pub(super) fn run_bound(&mut self, task: &mut Task) -> Reached {
        if self.p2p.failures.any {
            return Reached::Step(0);
        }
        BoundSteps::run(task, &mut self.p2p, &mut self.generation)
    }

    pub(super) fn start(&mut self, task: &mut Task, id: TaskId, from: u32) -> Result<()> {
        if !task.is_one_segment() || self.p2p.failures.any {
            debug_assert!(from == 0);
            return self.start_with_care(task, id);
        }
        task.state = State::Running { next_segment: 1, busy_slots: 1 };
        task.slots[0].open(0);
        task.slots[0].next_round = from;
        self.run(task, id, 0)
    }

    #[inline(never)]
    fn start_with_care(&mut self, task: &mut Task, id: TaskId) -> Result<()> {
        task.state = State::Checking;
        let failures = &self.p2p.failures;
        if failures.any {
            let was_aborted = |call| !failures.aborts(call).is_empty();
            self.p2p.has_news |= was_aborted(task.call)
                || was_aborted(task.team.whole().all_calls())
                || task.team.dead_member(&failures.dead).is_some();
            // It lacks a message, and only waits to be failed for that.
            if failures.losses.contains_key(&{ task.call }.0) {
                self.p2p.report_loss();
                return Ok(());
            }
            ensure!(!failures.is_abandoned(task.call), NoMessage, "it has been given up before");
        }
        if task.check.is_none() {
            return self.open_slots(task, id);
        }
        task.slots[0].open(CHECK);
        self.run(task, id, 0)
    }

    /// Sets the slots to work on the segments.
    #[inline(never)]
    fn open_slots(&mut self, task: &mut Task, id: TaskId) -> Result<()> {
        let busy_slots = task.plan.segments().clamp(1, PIPELINE_DEPTH as u32);
        task.state = State::Running { next_segment: 0, busy_slots };
        // A slot that never has to wait takes all the segments, and leaves none to the next.
        for slot in 0..busy_slots {
            if self.next_segment(task, id, slot)? {
                self.run(task, id, slot)?;
            }
        }
        Ok(())
    }

    /// Gives a slot the next segment, and says whether there was one.
    #[inline(always)]
    fn next_segment(&mut self, task: &mut Task, id: TaskId, slot: u32) -> Result<bool> {
        match &mut task.state {
            State::Running { next_segment, .. } if *next_segment < task.plan.segments() => {
                let segment = core::mem::replace(next_segment, *next_segment + 1);
                task.open(slot, segment);
                return Ok(true);
            }
            State::Running { busy_slots: 1, .. } => self.finish(task),
            State::Running { busy_slots, .. } => *busy_slots -= 1,
            _ => self.open_slots(task, id)?,
        }
        Ok(false)
    }

    /// Runs the rounds and segments of a slot until a step has to wait, or none is left.
    #[inline(always)]
    fn run(&mut self, task: &mut Task, id: TaskId, slot: u32) -> Result<()> {
        while self.run_rounds(task, id, slot)? == Status::Done
            && self.next_segment(task, id, slot)?
        {}
        Ok(())
    }

    /// Runs the rounds of a slot's segment until a step has to wait.
    #[inline(never)]
    fn run_rounds(&mut self, task: &mut Task, id: TaskId, slot: u32) -> Result<Status> {
        let (mut index, mut pending) = (task.slot(slot).next_round, 0);
        let segment = Segment::of(task, slot);
        // Whether the chain that the next step may belong to has had to wait.
        let mut is_held = false;
        for step in &segment.steps[index as usize..] {
            if step.begins_round && pending > 0 {
                break;
            }
            if !(step.chained && is_held) {
                let id = StepId { task: id, slot, index };
                is_held = self.start_step(&segment, id, step)? == Status::Pending;
                pending += u32::from(is_held);
            }
            index += 1;
        }
        let slot = task.slot(slot);
        (slot.next_round, slot.pending) = (index, pending);
        Ok(if pending > 0 { Status::Pending } else { Status::Done })
    }

    /// Goes on from a step that was waiting and has now ended.
    #[inline(always)]
    pub(super) fn resume(&mut self, task: &mut Task, id: StepId) -> Result<()> {
        let steps = task.steps(id.slot);
        let (len, next) = (steps.len() as u32, steps.get(id.index as usize + 1));
        if next.is_some_and(|step| step.chained) && self.run_chain(task, id)? == Status::Pending {
            return Ok(());
        }
        let slot = task.slot(id.slot);
        slot.pending -= 1;
        if slot.pending > 0
            || (slot.next_round == len && !self.next_segment(task, id.task, id.slot)?)
        {
            return Ok(());
        }
        self.run(task, id.task, id.slot)
    }

    /// Runs the steps that are chained to one that has ended.
    #[inline(never)]
    fn run_chain(&mut self, task: &mut Task, mut id: StepId) -> Result<Status> {
        let segment = Segment::of(task, id.slot);
        for step in segment.steps[id.index as usize + 1..].iter().take_while(|step| step.chained) {
            id.index += 1;
            if self.start_step(&segment, id, step)? == Status::Pending {
                return Ok(Status::Pending);
            }
        }
        Ok(Status::Done)
    }

    #[inline(always)]
    fn start_step(&mut self, segment: &Segment<'_>, id: StepId, step: &Step) -> Result<Status> {
        if segment.task.device.is_some()
            && let Some(status) = self.on_device(segment, id, |step| step.start())
        {
            return status;
        }
        segment.start(&mut self.p2p, id, step, &mut self.generation)
    }

    /// Acts on a step of a task with device buffers. `None` if the step touches only host memory.
    #[cold]
    #[inline(never)]
    pub(super) fn on_device(
        &mut self,
        segment: &Segment<'_>,
        id: StepId,
        act: impl FnOnce(DeviceStep<'_, T>) -> Result<Status>,
    ) -> Option<Result<Status>> {
        DeviceStep::new(segment, id, &mut self.p2p, &mut self.device_waits).map(act)
    }

    #[inline(never)]
    pub(super) fn finish(&mut self, task: &mut Task) {
        task.state = State::Idle;
        if let Owner::Caller(owner) = task.owner {
            self.recorder.end(task.recorder_slot);
            self.finished.push_back((owner, task.error.take().map_or(Ok(()), Err)));
        }
    }
}
