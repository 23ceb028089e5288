//! The transport within a node: a mailbox for each pair of ranks, and an outbox for each rank.
//!
//! The outbox is only faster. When other peers have filled it, a message goes through the cells of
//! its own mailbox, so no pair of ranks ever waits for a third.

mod arena;
mod cma;
mod control_block;
mod free_space;
mod handle_socket;
mod handshake;
mod invitations;
mod layout;
mod liveness_lock;
mod mailbox;
pub(crate) mod memfd;
mod neighbour;
mod non_temporal;
mod outbox;
mod prefetch;
mod quota;
mod revocations;
mod segment;
mod system_v;

pub(crate) use arena::Arena;
pub(crate) use cma::allow_peers_to_read;
pub(crate) use handle_socket::HandleSocket;
pub(crate) use memfd::FileId;
pub(crate) use segment::{SegmentFile, SegmentSize, ShmSegment};

use super::mapping::Mapping;
use crate::config::log::log;
use crate::engine::{CmaHandle, Epoch, FRAGMENT_ALIGN, Generation, Handle, Header, MappedHandle};
use crate::engine::{
    Completion, Cooperation, InvitationHandle, Packet, Peer, TransferId, Transport, Usage, Verdict,
};
use crate::reduce::Cpu;
use cma::CmaExporter;
use control_block::{ControlBlock, is_dead};
use invitations::Invitations;
use mailbox::{Contents, INLINE};
use neighbour::Neighbour;
use outbox::{Outbox, SLOT, SLOTS};
use quota::Quota;
use std::io;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// The last free slots, which only go to peers that hold none.
const RESERVE: u32 = SLOTS as u32 / 4;
/// The shortest message for which a round trip is quicker than a copy into the outbox.
const MAPPED_FROM: usize = 16 << 10;
/// The shortest that two cores finish sooner than one.
const COOPERATIVE_FROM: usize = 64 << 10;
/// Fragments in slots are whole cache lines.
const LINE: usize = 2 * FRAGMENT_ALIGN;
/// The part of a long message that goes in one cell.
const CELL_FRAGMENT: usize = INLINE / FRAGMENT_ALIGN * FRAGMENT_ALIGN;

/// How much of the `rest` of a message goes in the next slot. Its fragments are equally long, as the
/// reader of a short last one would write its next message to a slot that it has hardly read.
fn fragment_len(rest: usize) -> usize {
    rest.div_ceil(rest.div_ceil(SLOT)).next_multiple_of(LINE).min(rest)
}

/// Peers are numbered within the node.
pub(crate) struct Shm {
    neighbours: Box<[Neighbour]>,
    outbox: Box<Outbox>,
    cma: CmaExporter,
    invitations: Invitations,
    cpu: Cpu,
    me: usize,
    segment: ShmSegment,
    /// Absent without `/proc`, and then nobody notices if this rank dies.
    liveness_lock: Option<(Mapping, u32)>,
}

impl Shm {
    /// Takes place `me` in a segment.
    ///
    /// `secret` is random, and `cma_from` is the shortest message to go by CMA, if that is set.
    pub fn new(segment: ShmSegment, me: usize, secret: u64, cma_from: Option<usize>) -> Self {
        let layout = segment.layout;
        if layout.ranks > 1 && cma_from != Some(usize::MAX) {
            allow_peers_to_read();
        }
        // SAFETY: the segment began as zeros, it lives as long as `self`, and each place has one rank.
        let neighbour = |other| unsafe { Neighbour::new(&segment, me, other) };
        let shm = Self {
            liveness_lock: segment.hold_lock(me).ok(),
            neighbours: (0..layout.ranks).map(neighbour).collect(),
            outbox: Box::new(Outbox::new(
                NonNull::slice_from_raw_parts(segment.at(0), layout.len()),
                layout.outbox(me),
            )),
            cma: CmaExporter::new(secret, cma_from),
            // SAFETY: as for a neighbour.
            invitations: unsafe { Invitations::new(&segment, me) },
            cpu: Cpu::detect(),
            me,
            segment,
        };
        // Relaxed: the lock is the kernel's, and was taken before.
        shm.control(me).lock.store(shm.liveness_lock.as_ref().map_or(0, |it| it.1), Relaxed);
        // Relaxed: it is only for a log.
        shm.control(me).pid.store(shm.cma.pid, Relaxed);
        shm
    }

    pub fn assume_shared_cores(&mut self) {
        self.neighbours.iter_mut().for_each(|it| it.quota = Quota::on_shared_cores());
        self.outbox.trades = false;
    }

    pub fn segment(&self) -> &ShmSegment {
        &self.segment
    }

    pub fn ranks(&self) -> usize {
        self.neighbours.len()
    }

    fn control(&self, rank: usize) -> &ControlBlock {
        ControlBlock::of(&self.segment, rank)
    }

    #[cold]
    fn stop_attaching(&self, why: io::Error) {
        // Relaxed: a hint.
        if !self.control(self.me).cannot_attach.swap(true, Relaxed) {
            log!(Info, "zero copy is off, as a peer's memory cannot be mapped: {why}");
        }
    }

    /// Puts the start of a long message where the peer can read it. Its mailbox has room.
    fn stage(&mut self, to: Peer, data: &[u8], generation: Option<Generation>) -> Option<Contents> {
        let data = &data[..fragment_len(data.len())];
        if !self.neighbours[to.index()].has_quota(data.len()) {
            self.neighbours[to.index()].refresh(&mut self.outbox);
        }
        if self.outbox.free_slots() <= RESERVE {
            let holders = self.neighbours.iter_mut().filter(|neighbour| neighbour.slots > 0);
            holders.for_each(|neighbour| neighbour.refresh(&mut self.outbox));
        }
        let neighbour = &mut self.neighbours[to.index()];
        if !neighbour.has_quota(data.len()) {
            return None;
        }
        Some(match (self.outbox.share(data, generation), self.outbox.free_slots()) {
            (Some(slot), _) => neighbour.stage_shared(slot, data.len()),
            (None, ..=RESERVE) if neighbour.slots > 0 => return None,
            (None, 0) => neighbour.stage_inline(self.cpu, &data[..CELL_FRAGMENT]),
            (None, _) => neighbour.stage_in_slot(self.cpu, &mut self.outbox, data, generation),
        })
    }

    /// Sends a message that is too long for a cell, if a slot is at hand and holds it all.
    #[inline(never)]
    fn try_send_in_slot(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        generation: Option<Generation>,
    ) -> bool {
        if data.len() > SLOT || self.export(to, data, Usage::default()).is_some() {
            return false;
        }
        let Self { neighbours, outbox, cpu, .. } = self;
        let neighbour = &mut neighbours[to.index()];
        let has_slot = neighbour.has_quota(data.len()) && outbox.free_slots() > RESERVE;
        if has_slot {
            // A receiver that is waiting has the cell's line, which we get back during the copy.
            prefetch::prefetch_for_write(neighbour.sender.payload(), 0);
            let contents = match outbox.share(data, generation) {
                Some(slot) => neighbour.stage_shared(slot, data.len()),
                None => neighbour.stage_in_slot(*cpu, outbox, data, generation),
            };
            neighbour.push(header, contents);
        }
        has_slot
    }
}

impl Drop for Shm {
    fn drop(&mut self) {
        self.invitations.close(&self.segment);
    }
}

// SAFETY: a sender reuses neither a cell nor a slot before its packet is popped, and writes to a
// buffer only while it is the winner of a handshake.
unsafe impl Transport for Shm {
    fn try_send(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        generation: Option<Generation>,
    ) -> Option<usize> {
        // The last cell is kept for an abort, which may be this rank's last word.
        let is_abort = header.is_notice();
        let needed = if is_abort { 1 } else { 2 };
        let neighbour = &mut self.neighbours[to.index()];
        if neighbour.sender.room() < needed {
            neighbour.refresh(&mut self.outbox);
        }
        let contents = if neighbour.sender.room() < needed {
            None
        } else if data.len() <= INLINE {
            Some(neighbour.stage_inline(self.cpu, data))
        } else {
            self.stage(to, data, generation)
        };
        // A long message waits with its sender, until its receiver comes for it.
        let (neighbour, is_long) = (&mut self.neighbours[to.index()], data.len() > SLOT);
        match contents {
            Some(contents) => neighbour.push(header, contents),
            None if is_long => neighbour.quota.note_full(),
            None => {}
        }
        if (is_abort || (contents.is_none() && !is_long)) && neighbour.sender.ring() {
            // Release: pairs with `poll_doorbells`, which then sees which mailbox was rung.
            self.control(to.index()).doorbell.store(true, Release);
        }
        contents.map(|contents| contents.len)
    }

    #[inline(always)]
    fn try_send_whole(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        generation: Option<Generation>,
    ) -> bool {
        let neighbour = &mut self.neighbours[to.index()];
        if neighbour.sender.room() < 2 {
            return false;
        } else if data.len() > INLINE {
            // A copy, so that the way through a cell can keep the header in registers.
            return self.try_send_in_slot(to, &{ *header }, data, generation);
        }
        let contents = neighbour.stage_inline(self.cpu, data);
        neighbour.sender.push(header, contents);
        // The next message is likely to be as long, and then finds its lines in our cache.
        prefetch::prefetch_for_write(neighbour.sender.payload(), data.len());
        true
    }

    fn is_near(&self, _: Peer) -> bool {
        true
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        let receiver = &self.neighbours[from.index()].receiver;
        let (&header, payload) = receiver.peek(|place| self.outbox.address(place).cast_const())?;
        Some(Packet { header, payload })
    }

    #[inline(always)]
    fn spin(&mut self, from: Peer, len: usize) {
        self.neighbours[from.index()].receiver.spin(len);
    }

    #[inline(always)]
    fn pop(&mut self, from: Peer) {
        self.neighbours[from.index()].receiver.pop(|place| self.outbox.trade(place));
    }

    fn poll_doorbells(&mut self, rung: &mut Vec<Peer>) {
        let doorbell = &self.control(self.me).doorbell;
        // Acquire: pairs with `try_send`.
        if doorbell.load(Relaxed) && doorbell.swap(false, Acquire) {
            let neighbours = (0..).map(Peer).zip(&self.neighbours);
            rung.extend(neighbours.filter(|(_, it)| it.receiver.is_rung()).map(|(peer, _)| peer));
        }
    }

    fn verdict(&mut self, peer: Peer) -> Option<Verdict> {
        is_dead(&self.segment, peer).then_some(Verdict::DEAD)
    }

    #[inline(always)]
    fn export(&mut self, to: Peer, data: &[u8], usage: Usage) -> Option<Handle> {
        let (theirs, epoch) =
            (self.control(to.index()), || self.control(self.me).revocations.for_handle());
        // Relaxed: both flags are hints.
        if data.len() >= MAPPED_FROM
            && let Some(handle) = Arena::export(data, self.cma.pid)
            && !theirs.cannot_attach.load(Relaxed)
        {
            return Some(match usage.is_idle && data.len() >= COOPERATIVE_FROM {
                true => Handle::Cooperative(epoch(), handle),
                false => Handle::Mapped(epoch(), handle),
            });
        }
        // A receiver that reduces reads straight from the outbox, so CMA would save no copy.
        (!usage.is_reduced && self.cma.is_worth(data.len()) && !theirs.lacks_cma.load(Relaxed))
            .then(|| Handle::Cma(epoch(), self.cma.export(data)))
    }

    unsafe fn read(&mut self, _: Peer, handle: &CmaHandle, into: *mut [u8]) -> bool {
        // SAFETY: the caller says that `into` is writable.
        let read = unsafe { cma::read(handle, into) };
        if read.is_none() {
            // Relaxed: a hint.
            self.control(self.me).lacks_cma.store(true, Relaxed);
        }
        read == Some(true)
    }

    fn attach(&mut self, from: Peer, handle: &MappedHandle, len: usize) -> Option<*const u8> {
        let found = self.neighbours[from.index()].arena.attach(handle, len);
        found.map(<*mut u8>::cast_const).map_err(|why| self.stop_attaching(why)).ok()
    }

    unsafe fn invite(
        &mut self,
        sender: Peer,
        into: *mut u8,
        own: Option<*const u8>,
        len: usize,
    ) -> Option<(InvitationHandle, usize)> {
        // Relaxed: a hint. Without its lock, nobody could tell that it has died while writing.
        let theirs = self.control(sender.index());
        if theirs.cannot_attach.load(Relaxed) || theirs.lock.load(Relaxed) == 0 {
            return None;
        }
        self.invitations.invite(sender, self.cma.pid, into, own, len)
    }

    fn withdraw(&mut self, sender: Peer, id: TransferId) -> Cooperation {
        self.invitations.withdraw(sender, id)
    }

    fn accept(
        &mut self,
        receiver: Peer,
        invitation: &InvitationHandle,
        len: usize,
        work: impl FnOnce(*mut u8, *const u8),
    ) {
        let accepted = self.invitations.accept(receiver, invitation, len, work);
        accepted.unwrap_or_else(|why| self.stop_attaching(why));
    }

    #[inline(always)]
    fn progress(
        &mut self,
        _: impl Iterator<Item = Peer>,
        completions: &mut Vec<Completion>,
    ) -> bool {
        self.invitations.any_writes() && self.invitations.complete(&self.segment, completions)
    }

    fn cancel(&mut self, id: TransferId) {
        self.invitations.cancel(|it| it == id);
    }

    fn epoch(&mut self, of: Peer) -> Option<Epoch> {
        Some(self.control(of.index()).revocations.after_reading())
    }

    fn revoke(&mut self) {
        self.control(self.me).revocations.revoke();
    }
}
