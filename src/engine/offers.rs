//! Messages that their receiver reads from the sender's own buffer: by a loan, with no copy at all,
//! or by a ticket, with one that the transport makes.
//!
//! The sender may fail meanwhile, and its client reuse the buffer. It revokes first, so a receiver
//! that finds no new revocation after reading has read the message.

use super::link::{Link, Loan, Packet, Peer, Ticket};
use super::matching::Awaited;
use super::operation::StepRef;
use super::protocol::Protocol;
use super::rounds::Outcome;
use super::send::Outgoing;
use super::window::Window;
use super::wire::{Header, Purpose};
use crate::algos::Action;
use crate::error::Result;

/// What became of an offer.
enum Reading {
    Done,
    /// The message was read, but perhaps too late.
    InDoubt,
    Declined,
}

impl<L: Link> Protocol<L> {
    /// Offers a message if its receiver does better to read it where it lies, and says so.
    #[inline(never)]
    pub fn offer_in_place(
        &mut self,
        window: &Window<'_>,
        at: StepRef,
        to: Peer,
        header: Header,
        message: &[u8],
    ) -> bool {
        let team = &window.op.team;
        if let Some(loan) = self.link.lend(to, message)
            && let Some(revocations) = self.link.revocations(team.members.peer(team.me))
        {
            self.offer(at, to, header, Some(&[&loan[..], &revocations.to_ne_bytes()].concat()));
            return true;
        }
        // A receiver that reduces reads straight from the transport, so pulling would save no copy.
        let ticket =
            self.link.ticket(to, message).filter(|_| !window.op.plan.shape().kind.reduces());
        ticket.map(|ticket| self.offer(at, to, header, Some(&ticket))).is_some()
    }

    /// Reads an offered message if it can, and otherwise asks for it.
    #[cold]
    pub fn answer(
        &mut self,
        window: &Window<'_>,
        awaited: Awaited,
        offer: &Packet,
    ) -> Result<Outcome> {
        let (from, at) = (awaited.key.peer, awaited.step);
        // SAFETY: the payload is readable until it is popped or forgotten, after this returns.
        let terms = unsafe { &*offer.payload };
        let reading = match terms.try_into() {
            Ok(ticket) => self.pull(window, awaited, ticket),
            Err(_) => self.borrow(window, awaited, terms)?,
        };
        if let Reading::Done = reading {
            // The step lasts until the answer is out, since a finished rank owes nothing.
            return Ok(
                self.send(from, Outgoing::signal(offer.header.to(Purpose::Pulled), Some(at), true))
            );
        }
        // A revocation may have been for another call, and a reduction cannot be done again. So a
        // receive in doubt asks too: the data comes if the send is still alive, and else an abort.
        self.send(from, Outgoing::signal(offer.header.to(Purpose::Ready), Some(at), false));
        self.expect(Awaited { only_proof: matches!(reading, Reading::InDoubt), ..awaited });
        Ok(Outcome::Waiting)
    }

    fn pull(&mut self, window: &Window<'_>, awaited: Awaited, ticket: &Ticket) -> Reading {
        let Action::Recv { into, .. } = window.steps[awaited.step.index as usize].action else {
            return Reading::Declined;
        };
        let into = core::ptr::slice_from_raw_parts_mut(window.address(into), into.len);
        // SAFETY: the span belongs to this receive, which has not ended.
        if unsafe { self.link.pull(awaited.key.peer, ticket, into) } {
            Reading::Done
        } else {
            Reading::Declined
        }
    }

    fn borrow(&mut self, window: &Window<'_>, awaited: Awaited, terms: &[u8]) -> Result<Reading> {
        let (from, index, len) = (awaited.key.peer, awaited.step.index, awaited.rest as usize);
        let Some((loan, count)) = terms.split_first_chunk::<{ size_of::<Loan>() }>() else {
            return Ok(Reading::Declined);
        };
        let stands =
            |link: &mut L| link.revocations(from).is_some_and(|now| now.to_ne_bytes() == count);
        let usable = window.takes_part(index, len, len) && stands(&mut self.link);
        let Some(data) = usable.then(|| self.link.borrow(from, loan, len)).flatten() else {
            return Ok(Reading::Declined);
        };
        // SAFETY: the link has mapped `len` bytes there, which belong to another rank.
        unsafe { window.absorb(self.cpu, index, core::ptr::slice_from_raw_parts(data, len), len) }?;
        Ok(if stands(&mut self.link) { Reading::Done } else { Reading::InDoubt })
    }
}
