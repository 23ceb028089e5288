//! Both sides of the invitations by which an idle sender writes part of a message into its
//! receiver's buffer. [`Transport`](crate::engine::Transport) says what each call does.
//!
//! Nothing can stop a sender that has won the [handshake](super::handshake), so the buffer is in use
//! until it has finished or died.

use super::arena::{Arena, ArenaViews, map_pages};
use super::control_block::{ControlBlock, is_dead};
use super::handshake::Handshake;
use super::segment::ShmSegment;
use crate::config::log::log;
use crate::engine::{Completion, Cooperation, InvitationHandle, MappedHandle, Peer, TransferId};
use crate::fenv;
use std::io;
use std::ptr::{NonNull, slice_from_raw_parts};
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The looks at a sender that is still writing, before the receiver goes on with other work.
const LOOKS: u32 = 32;
/// The float mode of a copy.
const EXACT: u64 = u64::MAX;

/// What an [`InvitationHandle`] says.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Buffers {
    number: u64,
    into: MappedHandle,
    /// The receiver's operand, or `into` again.
    own: MappedHandle,
    /// How the receiver would round.
    float_mode: u64,
}

/// The 64ths of a message that its sender delivers. They follow which of the two finishes first:
/// across caches, a sender that reduces can be three times slower than its receiver.
#[derive(Clone, Copy)]
struct Share(u8);

impl Share {
    const HALF: Self = Self(32);

    /// Where it starts in a message of `len` bytes.
    fn start(self, len: usize) -> usize {
        len / 64 * usize::from(64 - self.0) / super::LINE * super::LINE
    }

    fn adapt(&mut self, sender_was_first: bool) {
        let next = if sender_was_first { self.0 + 1 } else { self.0 - 1 };
        self.0 = next.clamp(4, 48);
    }
}

/// What is kept for each rank of the node.
struct Partner {
    /// For what it sends to this rank, and for what it receives from it.
    incoming: NonNull<Handshake>,
    outgoing: NonNull<Handshake>,
    /// Of a copy, and of a reduction.
    shares: [Share; 2],
    arena: ArenaViews<true>,
}

impl Partner {
    fn incoming(&self) -> &Handshake {
        // SAFETY: it outlives this, and is atomic.
        unsafe { self.incoming.as_ref() }
    }

    fn outgoing(&self) -> &Handshake {
        // SAFETY: as above.
        unsafe { self.outgoing.as_ref() }
    }
}

/// An invitation whose sender is writing.
struct Accepted {
    sender: Peer,
    number: u64,
    id: TransferId,
    is_cancelled: bool,
}

pub(super) struct Invitations {
    partners: Box<[Partner]>,
    /// These two are of the newest to any peer, which is the one to be withdrawn.
    number: u64,
    reduces: bool,
    accepted: Vec<Accepted>,
    /// When to say that a sender holds up a call which has failed.
    warns_at: Option<Instant>,
}

impl Invitations {
    /// # Safety
    ///
    /// The segment outlives this, which is the only one for place `me`.
    pub unsafe fn new(segment: &ShmSegment, me: usize) -> Self {
        let handshake = |from, to| segment.at(segment.layout.handshake(from, to)).cast();
        let partner = |other| Partner {
            incoming: handshake(other, me),
            outgoing: handshake(me, other),
            shares: [Share::HALF; 2],
            arena: ArenaViews::default(),
        };
        let partners = (0..segment.layout.ranks).map(partner).collect();
        Self { partners, number: 0, reduces: false, accepted: Vec::new(), warns_at: None }
    }

    /// `pid` is this process's.
    pub fn invite(
        &mut self,
        sender: Peer,
        pid: u32,
        into: *mut u8,
        own: Option<*const u8>,
        len: usize,
    ) -> Option<(InvitationHandle, usize)> {
        let (partner, reduces) = (&self.partners[sender.index()], own.is_some());
        let start = partner.shares[usize::from(reduces)].start(len);
        let export = |all: *const u8| {
            Arena::export(slice_from_raw_parts(all.wrapping_add(start), len - start), pid)
        };
        let into = export(into)?;
        let (own, float_mode) = match own {
            Some(own) => (export(own)?, fenv::mode()?),
            None => (into, EXACT),
        };
        (self.number, self.reduces) = (self.number + 1, reduces);
        partner.incoming().open(self.number);
        Some((zerocopy::transmute!(Buffers { number: self.number, into, own, float_mode }), start))
    }

    pub fn withdraw(&mut self, sender: Peer, id: TransferId) -> Cooperation {
        let (partner, number) = (&mut self.partners[sender.index()], self.number);
        let is_written = partner.incoming().is_written(number);
        partner.shares[usize::from(self.reduces)].adapt(is_written);
        if !is_written && partner.incoming().take(number) {
            return Cooperation::Withdrawn;
        }
        for _ in 0..LOOKS {
            if partner.incoming().is_written(number) {
                return Cooperation::Done;
            }
            std::hint::spin_loop();
        }
        self.accepted.push(Accepted { sender, number, id, is_cancelled: false });
        Cooperation::Writing
    }

    /// Fails if the receiver's memory cannot be mapped.
    pub fn accept(
        &mut self,
        receiver: Peer,
        invitation: &InvitationHandle,
        len: usize,
        work: impl FnOnce(*mut u8, *const u8),
    ) -> io::Result<()> {
        let Buffers { number, into, own, float_mode } = zerocopy::transmute!(*invitation);
        let partner = &mut self.partners[receiver.index()];
        let rounds_alike = float_mode == EXACT || Some(float_mode) == fenv::mode();
        if !rounds_alike || !partner.outgoing().is_open(number) {
            return Ok(());
        }
        let mut attach = |handle| partner.arena.attach(handle, len);
        let (into, own) = match attach(&into).and_then(|into| Ok((into, attach(&own)?))) {
            // A receiver that has withdrawn it meanwhile may be gone, and its memory with it.
            Err(_) if !partner.outgoing().is_open(number) => return Ok(()),
            views => views?,
        };
        if partner.outgoing().take(number) {
            // SAFETY: the view has so many bytes, which the receiver now leaves alone.
            unsafe { map_pages(into, len) };
            work(into, own);
            partner.outgoing().set_written(number);
        }
        Ok(())
    }

    #[inline(always)]
    pub fn any_writes(&self) -> bool {
        !self.accepted.is_empty()
    }

    /// A sender that is writing for a call which has failed.
    fn holding_up(&self) -> Option<Peer> {
        self.accepted.iter().find(|it| it.is_cancelled).map(|it| it.sender)
    }

    pub fn cancel(&mut self, is_meant: impl Fn(TransferId) -> bool) {
        self.accepted.iter_mut().for_each(|it| it.is_cancelled |= is_meant(it.id));
        self.warns_at = self.holding_up().map(|_| Instant::now() + Duration::from_secs(1));
    }

    /// Reports those whose senders write no more, and says whether there were any.
    #[inline(never)]
    pub fn complete(&mut self, segment: &ShmSegment, completions: &mut Vec<Completion>) -> bool {
        let known = completions.len();
        let has_ended = |&mut Accepted { sender, number, is_cancelled, .. }: &mut _| {
            self.partners[sender.index()].incoming().is_written(number)
                || (is_cancelled && is_dead(segment, sender))
        };
        let ended = self.accepted.extract_if(.., has_ended);
        completions.extend(ended.map(|Accepted { id, .. }| Completion { id, result: Ok(()) }));
        if let Some(sender) = self.holding_up()
            && self.warns_at.take_if(|at| *at <= Instant::now()).is_some()
        {
            // Relaxed: it was set before the last exchange of the set-up.
            let pid = ControlBlock::of(segment, sender.index()).pid.load(Relaxed);
            log!(
                Warn,
                "a call has failed, but waits for pid {pid} to finish writing to its buffer; is that process stopped?"
            );
        }
        completions.len() > known
    }

    /// Waits for the senders that are writing, so that the client may reuse its buffers afterwards.
    pub fn close(&mut self, segment: &ShmSegment) {
        self.cancel(|_| true);
        while self.any_writes() {
            if !self.complete(segment, &mut Vec::new()) {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
    }
}
