//! How a receiver lets an idle sender write part of a message into its buffer.
//!
//! ```text
//!   receiver                          sender
//!   open = ticket  --- the packet -->
//!   does its own part                 takes the ticket out of `open`, if it is still there
//!   takes the ticket out of `open`    does the other part
//!   or else waits for  <------------  filled = ticket
//! ```
//!
//! Only one of them gets the ticket. A sender that has it is writing, and nothing can stop it, so
//! the buffer is in use until it has finished or died.

use super::arena::{Arena, ArenaViews, map_pages};
use super::segment::ShmSegment;
use crate::engine::{Completion, Help, InvitationHandle, MappedHandle, Peer, TransferId};
use crate::fenv;
use std::ptr::{NonNull, slice_from_raw_parts};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// A sender's share of a message is counted in so many parts.
const PARTS: u8 = 64;
/// The looks at a sender that is still writing, before the receiver goes on with other work.
const LOOKS: u32 = 32;
/// The float mode of a copy.
const EXACT: u64 = u64::MAX;

/// What an [`InvitationHandle`] says.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Invited {
    ticket: u64,
    into: MappedHandle,
    /// The receiver's operand, or `into` again.
    own: MappedHandle,
    /// How the receiver would round.
    float_mode: u64,
}

/// Those of one receiver for one sender. They count from 1.
#[repr(C, align(128))]
pub(super) struct Tickets {
    open: AtomicU64,
    filled: AtomicU64,
}

impl Tickets {
    /// Replaces no other, as the receiver has tried to take the last one back.
    fn open(&self, ticket: u64) {
        // Release: pairs with `take`, so that the sender's writes follow all of ours to the buffer.
        self.open.store(ticket, Release);
    }

    /// Says whether the ticket was still there.
    fn take(&self, ticket: u64) -> bool {
        // Acquire: pairs with `open`.
        self.open.compare_exchange(ticket, 0, Acquire, Relaxed).is_ok()
    }

    fn fill(&self, ticket: u64) {
        // Release: pairs with `is_filled`, and publishes the sender's part.
        self.filled.store(ticket, Release);
    }

    /// A sender fills the tickets that it takes in their order.
    fn is_filled(&self, ticket: u64) -> bool {
        // Acquire: pairs with `fill`.
        self.filled.load(Acquire) >= ticket
    }
}

/// What is kept for each rank of the node.
struct Pair {
    /// For what it sends to this rank, and for what it receives from it.
    incoming: NonNull<Tickets>,
    outgoing: NonNull<Tickets>,
    /// Its share of a copy, and of a reduction. Each follows which of the two finishes first: across
    /// caches, a sender that reduces can be three times slower than its receiver.
    shares: [u8; 2],
    arena: ArenaViews<true>,
}

impl Pair {
    fn incoming(&self) -> &Tickets {
        // SAFETY: they outlive this, and are atomic.
        unsafe { self.incoming.as_ref() }
    }

    fn outgoing(&self) -> &Tickets {
        // SAFETY: as above.
        unsafe { self.outgoing.as_ref() }
    }
}

/// An invitation whose sender is writing.
struct Pending {
    sender: Peer,
    ticket: u64,
    id: TransferId,
    is_cancelled: bool,
}

pub(super) struct Invitations {
    pairs: Box<[Pair]>,
    /// The ticket of the last one to any peer, and whether that was to reduce.
    last: (u64, bool),
    pending: Vec<Pending>,
}

impl Invitations {
    /// # Safety
    ///
    /// The segment outlives this, which is the only one for place `me`.
    pub unsafe fn new(segment: &ShmSegment, me: usize) -> Self {
        let tickets = |from, to| segment.at(segment.layout.tickets(from, to)).cast();
        let pair = |other| Pair {
            incoming: tickets(other, me),
            outgoing: tickets(me, other),
            shares: [PARTS / 2; 2],
            arena: ArenaViews::default(),
        };
        let pairs = (0..segment.layout.ranks).map(pair).collect();
        Self { pairs, last: (0, false), pending: Vec::new() }
    }

    /// As [`Transport::invite`](crate::engine::Transport::invite). `pid` is this process's.
    pub fn invite(
        &mut self,
        sender: Peer,
        pid: u32,
        into: *mut u8,
        own: Option<*const u8>,
        len: usize,
    ) -> Option<(InvitationHandle, usize)> {
        let (pair, ticket) = (&self.pairs[sender.index()], self.last.0 + 1);
        let kept = PARTS - pair.shares[usize::from(own.is_some())];
        let start = len / usize::from(PARTS) * usize::from(kept) / super::LINE * super::LINE;
        let export = |all: *const u8| {
            Arena::export(slice_from_raw_parts(all.wrapping_add(start), len - start), pid)
        };
        let into = export(into)?;
        let (operand, float_mode) = match own {
            Some(own) => (export(own)?, fenv::mode()?),
            None => (into, EXACT),
        };
        self.last = (ticket, own.is_some());
        pair.incoming().open(ticket);
        Some((zerocopy::transmute!(Invited { ticket, into, own: operand, float_mode }), start))
    }

    pub fn withdraw(&mut self, sender: Peer, id: TransferId) -> Help {
        let (pair, (ticket, reduces)) = (&mut self.pairs[sender.index()], self.last);
        let tickets = pair.incoming();
        let was_first = tickets.is_filled(ticket);
        let mut looks = (0..LOOKS).inspect(|_| std::hint::spin_loop());
        let help = if !was_first && tickets.take(ticket) {
            Help::None
        } else if was_first || looks.any(|_| tickets.is_filled(ticket)) {
            Help::Done
        } else {
            self.pending.push(Pending { sender, ticket, id, is_cancelled: false });
            Help::Writing
        };
        let share = &mut pair.shares[usize::from(reduces)];
        *share = if was_first { *share + 1 } else { *share - 1 }.clamp(PARTS / 16, PARTS / 4 * 3);
        help
    }

    pub fn accept(
        &mut self,
        receiver: Peer,
        invitation: &InvitationHandle,
        len: usize,
        work: impl FnOnce(*mut u8, *const u8),
    ) {
        let Invited { ticket, into, own, float_mode } = zerocopy::transmute!(*invitation);
        let pair = &mut self.pairs[receiver.index()];
        if (float_mode == EXACT || Some(float_mode) == fenv::mode())
            && let (Ok(into), Ok(own)) =
                (pair.arena.attach(&into, len), pair.arena.attach(&own, len))
            && pair.outgoing().take(ticket)
        {
            // SAFETY: the view has so many bytes, which the receiver now leaves alone.
            unsafe { map_pages(into, len) };
            work(into, own);
            pair.outgoing().fill(ticket);
        }
    }

    #[inline(always)]
    pub fn are_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    pub fn cancel(&mut self, is_meant: impl Fn(TransferId) -> bool) {
        self.pending.iter_mut().for_each(|it| it.is_cancelled |= is_meant(it.id));
    }

    /// Reports those whose senders write no more, and says whether there were any.
    #[inline(never)]
    pub fn complete(
        &mut self,
        is_dead: impl Fn(Peer) -> bool,
        completions: &mut Vec<Completion>,
    ) -> bool {
        let known = completions.len();
        let ended =
            self.pending.extract_if(.., |&mut Pending { sender, ticket, is_cancelled, .. }| {
                self.pairs[sender.index()].incoming().is_filled(ticket)
                    || (is_cancelled && is_dead(sender))
            });
        completions.extend(ended.map(|Pending { id, .. }| Completion { id, result: Ok(()) }));
        completions.len() > known
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::atomic::AtomicU32;

    #[test]
    fn each_ticket_is_served_once_and_its_work_is_seen() {
        const ROUNDS: u64 = 20_000;
        let tickets = Tickets { open: AtomicU64::new(0), filled: AtomicU64::new(0) };
        let (newest, served) = (AtomicU64::new(0), AtomicU32::new(0));
        let serve = || served.store(served.load(Relaxed) + 1, Relaxed);
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while let ticket @ 0..=ROUNDS = newest.load(Acquire) {
                    if ticket > 0 && tickets.take(ticket) {
                        serve();
                        tickets.fill(ticket);
                    }
                }
            });
            let mut rng = fastrand::Rng::with_seed(1);
            let is_served_once = |ticket| {
                tickets.open(ticket);
                newest.store(ticket, Release);
                (0..rng.u8(..16)).for_each(|_| std::hint::spin_loop());
                let is_in_time = tickets.take(ticket);
                if is_in_time {
                    serve();
                }
                while !is_in_time && !tickets.is_filled(ticket) {
                    std::thread::yield_now();
                }
                u64::from(served.load(Relaxed)) == ticket
            };
            let are_all = (1..=ROUNDS).all(is_served_once);
            newest.store(u64::MAX, Release);
            assert!(are_all);
        });
    }
}
