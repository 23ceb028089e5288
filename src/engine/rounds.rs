//! Walks a schedule: starts each round's steps, and the next round when they have ended.

use super::Engine;
use super::link::Link;
use super::operation::StepRef;
use crate::algos::Action;
use crate::error::Result;

/// Whether a step ended as soon as it was started.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Outcome {
    Ended,
    Waiting,
}

impl<L: Link> Engine<L> {
    /// Goes on from a step that was waiting and has now ended.
    pub(super) fn resume(&mut self, at: StepRef) {
        let result = self.run_chain(at, true).and_then(|outcome| {
            let lane = self.window(at).lane;
            lane.pending -= u32::from(outcome == Outcome::Ended);
            if lane.pending == 0 { self.run_rounds(at) } else { Ok(()) }
        });
        if let Err(error) = result {
            self.fail(at.op, error);
        }
    }

    /// Runs the rounds and windows of the lane of `at` until a step has to wait, or none is left.
    pub(super) fn run_rounds(&mut self, mut at: StepRef) -> Result<()> {
        loop {
            let mut window = self.window(at);
            let first = window.lane.next_round;
            let Some((_, later)) = window.steps()[first as usize..].split_first() else {
                if window.open_next() {
                    continue;
                }
                window.op.busy_lanes -= 1;
                if !window.op.is_running() {
                    self.complete(at.op, Ok(()));
                }
                return Ok(());
            };
            let end = first + 1 + later.iter().take_while(|step| !step.begins_round).count() as u32;
            window.lane.next_round = end;
            self.stamp = self.stamp.saturating_add(1);

            let mut pending = 0;
            for index in first..end {
                at.index = index;
                if !self.window(at).steps()[index as usize].chained {
                    pending += u32::from(self.run_chain(at, false)? == Outcome::Waiting);
                }
            }
            if pending > 0 {
                self.window(at).lane.pending = pending;
                return Ok(());
            }
        }
    }

    /// Runs step `at`, unless it has `ended`, and then the steps chained to it.
    #[inline(always)]
    fn run_chain(&mut self, mut at: StepRef, mut ended: bool) -> Result<Outcome> {
        loop {
            if !ended && self.start_step(at)? == Outcome::Waiting {
                return Ok(Outcome::Waiting);
            }
            (at.index, ended) = (at.index + 1, false);
            if !self.window(at).steps().get(at.index as usize).is_some_and(|step| step.chained) {
                return Ok(Outcome::Ended);
            }
        }
    }

    #[inline(always)]
    fn start_step(&mut self, at: StepRef) -> Result<Outcome> {
        let cpu = self.cpu;
        let mut window = self.window(at);
        let step = window.steps()[at.index as usize];
        match step.action {
            Action::Send { to, data } => {
                let (peer, header) = window.message(&step, to, data.len);
                let (address, reduces) =
                    (window.address(data), window.op.plan.shape().kind.reduces());
                let stamp = step.shared.then_some(self.stamp);
                return Ok(self.start_send(at, peer, header, address, stamp, !reduces));
            }
            Action::Recv { from, into } | Action::RecvReduce { from, into, .. } => {
                let (peer, header) = window.message(&step, from, into.len);
                return self.start_receive(at, peer, &header);
            }
            Action::Copy { data, into } => {
                let data = window.address(data);
                // SAFETY: the spans of one action are equally long, and the same or disjoint.
                unsafe { window.copy(cpu, at.index, into, data) };
            }
            Action::Reduce { left, right, into } => {
                let (left, right) = (window.address(left), window.address(right));
                // SAFETY: as for a copy.
                unsafe { window.reduce(at.index, into, left, right) }?;
            }
            Action::Finish { data } => window.finish(data),
        }
        Ok(Outcome::Ended)
    }
}
