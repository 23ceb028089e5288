//! Messages from and to device memory. Each end chooses by its own memory alone.
//!
//! A long message within a node is offered with a pass, and a receiver that can read it there copies
//! or reduces in place. One between nodes may be `device_direct`'s. Any other goes through pinned
//! memory, as the packets of a host message.

use super::device::{Memory, Pass};
use super::device_memory::{DeviceStep, Spot, Transit};
use super::device_steps::Then;
use super::link::{Link, Packet, Peer};
use super::matching::Awaited;
use super::operation::StepRef;
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::send::Outgoing;
use super::window::Window;
use super::wire::{Header, Purpose};
use crate::algos::Action;
use crate::error::{Result, ensure};

/// Shorter messages are staged, so that their senders neither wait nor have their memory mapped.
const OFFER_FROM: usize = 16 << 10;
/// Kernels are fastest on operands that are equally far past a multiple of this.
pub(super) const VECTOR: usize = 16;

/// A receive that is reading its sender's memory.
#[derive(Clone, Copy)]
pub(super) struct Pull {
    awaited: Awaited,
    /// The sender's count of revocations when it made the offer.
    revocations: u64,
}

impl DeviceStep<'_> {
    /// The peer of a send or receive, and the header of the message's first packet.
    pub fn message(self) -> (Peer, Header) {
        let (Action::Send { to: other, .. }
        | Action::Recv { from: other, .. }
        | Action::RecvReduce { from: other, .. }) = self.action()
        else {
            unreachable!("the step has a message")
        };
        self.window.message(&self.window.steps[self.at.index as usize], other, self.span().len)
    }

    /// The pinned memory in which a receive joins its packets.
    fn landing(self) -> Result<Spot> {
        let transit = *self.transit();
        match transit {
            Transit::Staged(staged) => Ok(staged),
            Transit::Nowhere | Transit::Berthed(_) => {
                let skew = self.locate(self.span())?.at % VECTOR;
                let staged = self.pin(self.span().len, self.kernel().map_or(0, |_| skew))?;
                *self.transit() = Transit::Staged(staged);
                Ok(staged)
            }
        }
    }
}

impl<L: Link> Protocol<L> {
    pub fn send_from_device(&mut self, step: DeviceStep<'_>) -> Result<Outcome> {
        let ((to, header), span, team) = (step.message(), step.span(), &step.window.op.team);
        if span.len >= OFFER_FROM
            && step.is_settled(span)
            && self.link.revocations(to).is_some()
            && let Some(revocations) = self.link.revocations(team.members.peer(team.me))
            && let Some(pass) = step.device.export(step.locate(span)?.at)
        {
            let ticket = [&pass[..], &revocations.to_ne_bytes()].concat();
            return Ok(self.offer(step.at, to, header, Some(&ticket)));
        }
        if span.len >= OFFER_FROM
            && let Some(offered) = self.offer_direct(step)?
        {
            return Ok(offered);
        }
        self.stage(step.window, step.at, false)
    }

    /// Sends by way of pinned memory. The receiver may have `asked` for that, in answer to an offer.
    #[cold]
    pub fn stage(&mut self, window: &Window<'_>, at: StepRef, asked: bool) -> Result<Outcome> {
        let step = DeviceStep::new(window, at);
        if let Transit::Staged(data) = *step.transit() {
            return Ok(self.send_staged(step, data, asked));
        }
        let data = step.download(step.locate(step.span())?, step.span().len)?;
        *step.transit() = Transit::Staged(data);
        Ok(self.after_fence(step, Then::Send { data, asked }))
    }

    pub fn send_staged(&mut self, step: DeviceStep<'_>, data: Spot, asked: bool) -> Outcome {
        let (to, header) = step.message();
        match asked {
            true => self.send(to, Outgoing::data(header, data.as_ptr(), step.at)),
            false => self.send_copy(step.at, to, header, data.as_ptr()),
        }
    }

    /// Takes a packet whose header is the one that its receive expects.
    #[cold]
    pub fn deliver_to_device(
        &mut self,
        window: &Window<'_>,
        awaited: Awaited,
        packet: &Packet,
    ) -> Result<Outcome> {
        let step = DeviceStep::new(window, awaited.step);
        // SAFETY: the payload is readable until it is popped or forgotten, after this returns.
        let payload = unsafe { &*packet.payload };
        if packet.header.is(Purpose::Offer) {
            return match self.open(step, awaited, payload) {
                Some((message, pull)) => self.perform(step, message, Some(pull)),
                None => Ok((self.accept_direct(step, awaited, payload))
                    .unwrap_or_else(|| self.ask(step, awaited))),
            };
        }
        let (len, rest) = (payload.len(), awaited.rest as usize);
        let landing = (!awaited.only_proof).then(|| step.landing()).transpose()?;
        ensure!(len <= rest, Io, "a message overran its length");
        if let Some(staged) = landing {
            // SAFETY: the pinned memory fits the message, of which the payload is the next part.
            unsafe {
                self.cpu.copy(staged.as_ptr().add(step.span().len - rest), payload.as_ptr(), len)
            };
        }
        if len < rest {
            self.expect(Awaited { rest: (rest - len) as u32, ..awaited });
            return Ok(Outcome::Waiting);
        }
        landing.map_or(Ok(Outcome::Ended), |staged| self.perform(step, staged, None))
    }

    /// The sender's own memory, if the ticket leads there. Once revoked, that may have been freed.
    fn open(
        &mut self,
        step: DeviceStep<'_>,
        awaited: Awaited,
        ticket: &[u8],
    ) -> Option<(Spot, Pull)> {
        let (pass, count): (&Pass, _) = ticket.split_first_chunk()?;
        let revocations =
            self.link.revocations(awaited.key.peer).filter(|now| now.to_ne_bytes() == count)?;
        let at = step.hold(step.device.import(pass, step.span().len)?);
        Some((Spot { at, memory: Some(Memory::Device) }, Pull { awaited, revocations }))
    }

    /// Ends a receive whose pull has run.
    ///
    /// If the sender has revoked since, it may have been for another call, and a reduction in place
    /// cannot be done again. So the receive asks for the data, only to drop it: it comes if the send
    /// has outlived the pull, and an abort comes otherwise.
    pub fn acknowledge(&mut self, step: DeviceStep<'_>, pull: Pull) -> Outcome {
        let (from, header) = step.message();
        if self.link.revocations(from) == Some(pull.revocations) {
            return self
                .send(from, Outgoing::signal(header.to(Purpose::Pulled), Some(step.at), true));
        }
        self.ask(step, Awaited { only_proof: true, ..pull.awaited })
    }

    fn ask(&mut self, step: DeviceStep<'_>, awaited: Awaited) -> Outcome {
        let (from, header) = step.message();
        self.send(from, Outgoing::signal(header.to(Purpose::Ready), Some(step.at), false));
        self.expect(awaited);
        Outcome::Waiting
    }
}
