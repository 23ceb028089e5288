//! Walks a schedule: starts each round's steps, and the next round when they have ended.

use super::Engine;
use super::link::Link;
use super::operation::{CHECKS, LANES, OpId, StepRef};
use super::protocol::Protocol;
use super::window::Window;
use crate::algos::{Action, Step};
use crate::error::Result;

/// Whether a step ended as soon as it was started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Ended,
    Waiting,
}

impl<L: Link> Engine<L> {
    /// Sets the lanes to work on the windows of an operation, which counts as one busy lane so far.
    #[inline(always)]
    pub(super) fn open_lanes(&mut self, op: OpId) -> Result<()> {
        for lane in 0..LANES as u32 {
            // A lane that never has to wait takes all the windows, and leaves none to the next.
            let slot = &mut self.slots[op.index()];
            if !slot.open_next(lane) {
                break;
            }
            slot.op_mut().busy_lanes += 1;
            self.run_rounds(op, lane, Outcome::Ended)?;
        }
        self.close_lane(op);
        Ok(())
    }

    #[inline(always)]
    pub(super) fn close_lane(&mut self, id: OpId) {
        let op = self.slots[id.index()].op_mut();
        op.busy_lanes -= 1;
        if !op.is_running() {
            self.finished.push_back((op.owner, Ok(())));
        }
    }

    /// Goes on from a step that was waiting and has now ended.
    #[inline(always)]
    pub(super) fn resume(&mut self, at: StepRef) {
        if let Err(error) = self.try_resume(at) {
            self.fail(at.op, error);
        }
    }

    #[inline(always)]
    fn try_resume(&mut self, at: StepRef) -> Result<()> {
        let slot = &mut self.slots[at.op.index()];
        let (window, next) = (slot.window(at.lane), StepRef { index: at.index + 1, ..at });
        let steps = window.steps.len() as u32;
        if window.steps.get(next.index as usize).is_some_and(|step| step.chained)
            && self.protocol.run_chain(&window, next)? == Outcome::Waiting
        {
            return Ok(());
        }
        let lane = slot.lane(at.lane);
        lane.pending -= 1;
        if lane.pending > 0 || (lane.next_round == steps && !self.next_window(at.op, at.lane)?) {
            return Ok(());
        }
        self.run_rounds(at.op, at.lane, Outcome::Ended)
    }

    /// Moves a lane on from a window that has ended, and says whether it has another.
    #[inline(always)]
    fn next_window(&mut self, op: OpId, lane: u32) -> Result<bool> {
        let slot = &mut self.slots[op.index()];
        if slot.lane(lane).window >= CHECKS {
            return self.pass_check(op).map(|()| false);
        }
        let opened = slot.open_next(lane);
        if !opened {
            self.close_lane(op);
        }
        Ok(opened)
    }

    #[cold]
    fn pass_check(&mut self, id: OpId) -> Result<()> {
        let op = self.slots[id.index()].op_mut();
        if op.junction.is_none() {
            return self.open_lanes(id);
        }
        op.end_exchange();
        Ok(())
    }

    /// Runs the rounds and windows of a lane until a step has to wait, or none is left.
    /// `last` is the outcome of the step before the lane's next.
    pub(super) fn run_rounds(&mut self, op: OpId, lane: u32, last: Outcome) -> Result<()> {
        // Whether the chain that the next step may belong to has had to wait.
        let mut held = last == Outcome::Waiting;
        loop {
            let slot = &mut self.slots[op.index()];
            let (mut index, mut pending) = (slot.lane(lane).next_round, u32::from(held));
            let window = slot.window(lane);
            for step in &window.steps[index as usize..] {
                if step.begins_round {
                    if pending > 0 {
                        break;
                    }
                    self.protocol.begin_round();
                }
                if !(step.chained && held) {
                    let at = StepRef { op, lane, index };
                    held = self.protocol.start_step(&window, step, at)? == Outcome::Waiting;
                    pending += u32::from(held);
                }
                index += 1;
            }
            if pending > 0 {
                let lane = slot.lane(lane);
                (lane.next_round, lane.pending) = (index, pending);
                return Ok(());
            }
            if !self.next_window(op, lane)? {
                return Ok(());
            }
        }
    }
}

impl<L: Link> Protocol<L> {
    /// Runs a chain from step `at` on.
    fn run_chain(&mut self, window: &Window<'_>, mut at: StepRef) -> Result<Outcome> {
        self.begin_round();
        for step in window.steps[at.index as usize..].iter().take_while(|step| step.chained) {
            if self.start_step(window, step, at)? == Outcome::Waiting {
                return Ok(Outcome::Waiting);
            }
            at.index += 1;
        }
        Ok(Outcome::Ended)
    }

    #[inline(always)]
    fn start_step(&mut self, window: &Window<'_>, step: &Step, at: StepRef) -> Result<Outcome> {
        if window.needs_device(at) {
            return self.start_on_device(window, at);
        }
        match step.action {
            Action::Send { to, data } => Ok(self.start_send(window, step, at, to, data)),
            Action::Recv { from, into } | Action::RecvReduce { from, into, .. } => {
                let (peer, header) = window.message(step, from, into.len);
                self.start_receive(window, at, peer, &header)
            }
            _ => window.work(self.cpu, at.index).map(|()| Outcome::Ended),
        }
    }
}
