//! A shortcut for a brief operation that has the engine to itself.
//!
//! It takes its steps one after another, and each receive reads the head of its peer's mailbox, so
//! nothing is registered, matched or resumed. On anything else, be it another packet, another
//! operation or a long wait, the operation is handed to [the rounds](super::rounds) where it stands.

use super::Engine;
use super::link::{Link, Packet, Peer};
use super::operation::{OpId, StepRef};
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::window::Window;
use super::wire::Header;
use crate::algos::Action;
use crate::error::Result;

/// A sprint that waits at a receive. The protocol knows nothing of it, so whatever else is to act
/// on the protocol calls [`Engine::settle`] first.
#[derive(Clone, Copy)]
pub(super) struct Sprinter {
    pub op: OpId,
    index: u32,
    pub from: Peer,
}

/// What a receive finds at the head of a mailbox.
enum Head {
    Taken,
    Empty,
    Other,
}

impl<L: Link> Engine<L> {
    /// Runs the steps from `index` on, of an operation that counts as one busy lane.
    pub(super) fn sprint(&mut self, op: OpId, index: u32, lingers: bool) {
        if let Err(error) = self.try_sprint(StepRef { op, lane: 0, index }, lingers) {
            self.fail(op, error);
        }
    }

    #[inline(always)]
    fn try_sprint(&mut self, mut at: StepRef, lingers: bool) -> Result<()> {
        let (window, protocol) = (self.slots[at.op.index()].first_window(), &mut self.protocol);
        while let Some(step) = window.steps.get(at.index as usize) {
            match step.action {
                Action::Send { to, data } => {
                    if protocol.start_send(&window, step, at, to, data) == Outcome::Waiting {
                        return self.hand_over(at.op, at.index + 1, Outcome::Waiting);
                    }
                }
                Action::Recv { from, into } | Action::RecvReduce { from, into, .. } => {
                    let (from, due) = window.message(step, from, into.len);
                    if lingers {
                        protocol.link.linger(from);
                    }
                    match protocol.take_head(&window, at.index, from, &due)? {
                        Head::Taken => protocol.begin_round(),
                        Head::Empty => {
                            self.sprinter = Some(Sprinter { op: at.op, index: at.index, from });
                            return Ok(());
                        }
                        Head::Other => return self.hand_over(at.op, at.index, Outcome::Ended),
                    }
                }
                _ => {
                    window.work(protocol.cpu, at.index)?;
                    protocol.begin_round();
                }
            }
            at.index += 1;
        }
        self.close_lane(at.op);
        Ok(())
    }

    /// Progress while a sprint waits.
    #[inline(always)]
    pub(super) fn resume_sprint(&mut self, Sprinter { op, index, from }: Sprinter) -> bool {
        let polled = self.protocol.link.poll([from].into_iter());
        self.sprinter = None;
        self.sprint(op, index, self.lingers);
        let moved = polled || self.sprinter.as_ref().is_none_or(|now| now.index != index);
        self.count_to_sweep(moved);
        moved
    }

    /// Makes a waiting sprint an operation like any other.
    #[inline(always)]
    pub(super) fn settle(&mut self) {
        if let Some(Sprinter { op, index, .. }) = self.sprinter.take()
            && let Err(error) = self.hand_over(op, index, Outcome::Ended)
        {
            self.fail(op, error);
        }
    }

    /// All steps before `next` have ended, but for the last one, whose outcome is given.
    #[inline(never)]
    fn hand_over(&mut self, op: OpId, next: u32, last: Outcome) -> Result<()> {
        let slot = &mut self.slots[op.index()];
        slot.open_next(0);
        slot.lane(0).next_round = next;
        self.run_rounds(op, 0, last)
    }
}

impl<L: Link> Protocol<L> {
    /// Serves a receive if the peer's oldest packet is its whole message.
    #[inline(always)]
    fn take_head(
        &mut self,
        window: &Window<'_>,
        index: u32,
        from: Peer,
        due: &Header,
    ) -> Result<Head> {
        let Some(Packet { header, payload }) = self.link.peek(from) else {
            return Ok(if self.channel(from).stashed > 0 { Head::Other } else { Head::Empty });
        };
        if header != *due || payload.len() != due.rest as usize {
            return Ok(Head::Other);
        }
        // SAFETY: the payload is memory of the transport's, and as long as the message.
        unsafe { window.absorb(self.cpu, index, payload, payload.len()) }?;
        self.link.pop(from);
        Ok(Head::Taken)
    }
}
