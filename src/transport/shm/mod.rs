//! The transport within a node: a mailbox for each pair of ranks, and an outbox for each rank.
//!
//! The outbox is only faster. When other peers have filled it, a message goes through the cells of
//! its own mailbox, so no pair of ranks ever waits for a third.

mod arena;
mod door;
mod layout;
mod mailbox;
mod mapping;
mod outbox;
mod presence;
mod pull;
mod revocations;
mod segment;
mod stores;

pub(crate) use arena::Arena;
pub(crate) use door::Door;
pub(crate) use segment::Segment;

use crate::config::log::log;
use crate::engine::{Header, Link, Loan, Packet, Peer, Stamp, Ticket};
use crate::reduce::Cpu;
use arena::View;
use layout::Layout;
use mailbox::{Contents, INLINE, Receiver, Sender};
use outbox::{Outbox, SLOT, SLOTS};
use presence::Presence;
use pull::{Claim, Source};
use revocations::Revocations;
use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::ptr::NonNull;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use stores::Stores;

/// The slots that one peer may hold.
const QUOTA: u32 = SLOTS as u32 / 8;
/// The last free slots, which only go to peers that hold none.
const RESERVE: u32 = SLOTS as u32 / 4;
/// The shortest message for which a round trip is quicker than a copy into the outbox.
const LEND_FROM: usize = SLOT;
/// The part of a long message that goes in one cell.
const CELL_FRAGMENT: usize = INLINE / 32 * 32;

/// What a rank tells the whole node. Only it writes here.
#[repr(C)]
struct Board {
    revocations: Revocations,
    /// A pull of its has failed, so offers to it are wasted.
    cannot_pull: AtomicBool,
    /// Likewise, it has failed to map a peer's arena.
    cannot_borrow: AtomicBool,
    /// Its [`Presence`] can be asked about.
    announced: AtomicBool,
}

struct Neighbour {
    sender: Sender,
    receiver: Receiver,

    /// The slots of our outbox that it held at the last refresh, and those sent since.
    slots: u32,
    stores: Stores,
    arena: View,
}

impl Neighbour {
    /// Puts at most [`INLINE`] bytes in the next cell, which is free.
    #[inline(always)]
    fn stage_inline(&self, cpu: Cpu, data: &[u8]) -> Contents {
        // SAFETY: the cell is ours until it is pushed, and fits `data`.
        unsafe { cpu.copy(self.sender.payload(), data.as_ptr(), data.len()) };
        Contents { slot: None, len: data.len() }
    }

    fn refresh(&mut self, outbox: &mut Outbox) {
        self.sender.refresh(|slot| {
            self.slots -= 1;
            outbox.release(slot);
        });
    }
}

/// Peers are numbered within the node.
pub(crate) struct Shm {
    neighbours: Box<[Neighbour]>,
    outbox: Outbox,
    source: Source,
    cpu: Cpu,
    me: usize,
    layout: Layout,
    segment: Segment,
    /// Absent without `/proc`, and then nobody notices if this rank dies.
    presence: Option<Presence>,
}

impl Shm {
    /// Makes the segment for a node of `ranks`.
    pub fn create_segment(ranks: usize) -> io::Result<Segment> {
        Segment::create(Layout::new(ranks).len())
    }

    /// Maps the segment that another rank made.
    pub fn map_segment(file: OwnedFd, ranks: usize) -> io::Result<Segment> {
        Segment::map(file, Layout::new(ranks).len())
    }

    /// Takes place `me` of `ranks` in a segment made for that many.
    ///
    /// `secret` is random, and `pull_from` is the shortest message to be pulled, if that is set.
    pub fn new(
        segment: Segment,
        me: usize,
        ranks: usize,
        secret: u64,
        pull_from: Option<usize>,
    ) -> Self {
        let layout = Layout::new(ranks);
        // SAFETY: the segment began as zeros, it lives as long as `self`, and each place has one rank.
        let neighbour = |other| unsafe {
            Neighbour {
                sender: Sender::new(segment.at(layout.mailbox(me, other)), layout.cells),
                receiver: Receiver::new(segment.at(layout.mailbox(other, me)), layout.cells),

                slots: 0,
                stores: Stores::default(),
                arena: View::default(),
            }
        };
        let shm = Self {
            presence: Presence::announce(segment.as_fd(), me).ok(),
            neighbours: (0..ranks).map(neighbour).collect(),
            outbox: Outbox::new(
                NonNull::slice_from_raw_parts(segment.at(0), layout.len()),
                layout.outbox(me),
            ),
            source: Source::new(secret, pull_from),
            cpu: Cpu::detect(),
            me,
            layout,
            segment,
        };
        // Relaxed: the lock is the kernel's, and was taken before.
        shm.board(me).announced.store(shm.presence.is_some(), Relaxed);
        shm
    }

    fn board(&self, rank: usize) -> &Board {
        // SAFETY: the words are aligned, lie in the segment, and are only used as atomics.
        unsafe { self.segment.at(self.layout.board(rank)).cast().as_ref() }
    }

    /// Puts the start of a long message where the peer can read it. Its mailbox has room.
    fn stage(&mut self, to: Peer, data: &[u8], stamp: Option<Stamp>) -> Option<Contents> {
        let data = &data[..data.len().min(SLOT)];
        if self.neighbours[to.index()].slots >= QUOTA {
            self.neighbours[to.index()].refresh(&mut self.outbox);
        }
        if self.outbox.free_slots() <= RESERVE {
            let holders = self.neighbours.iter_mut().filter(|neighbour| neighbour.slots > 0);
            holders.for_each(|neighbour| neighbour.refresh(&mut self.outbox));
        }
        let neighbour = &mut self.neighbours[to.index()];
        if neighbour.slots >= QUOTA {
            return None;
        }
        let slot = match (self.outbox.share(data, stamp), self.outbox.free_slots()) {
            (Some(slot), _) => slot,
            (None, ..=RESERVE) if neighbour.slots > 0 => return None,
            (None, 0) => return Some(neighbour.stage_inline(self.cpu, &data[..CELL_FRAGMENT])),
            (None, _) => {
                let (is_warm, slot) = (self.outbox.has_warm(), self.outbox.take(data, stamp));
                let into = self.outbox.address(slot.place);
                // SAFETY: the slot is ours, has no readers yet, and fits `data`.
                unsafe {
                    match is_warm {
                        true => self.cpu.copy(into, data.as_ptr(), data.len()),
                        false => neighbour.stores.copy(self.cpu, into, data),
                    }
                };
                slot
            }
        };
        neighbour.slots += 1;
        Some(Contents { slot: Some(slot), len: data.len() })
    }

    /// Sends what may need the outbox, more room or a knock.
    fn send_with_care(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        stamp: Option<Stamp>,
    ) -> Option<usize> {
        // The last cell is kept for a notice, which a rank that has failed cannot send later.
        let needed = if header.is_notice() { 1 } else { 2 };
        let neighbour = &mut self.neighbours[to.index()];
        if neighbour.sender.room() < needed {
            neighbour.refresh(&mut self.outbox);
        }
        let contents = if neighbour.sender.room() < needed {
            None
        } else if data.len() <= INLINE {
            Some(neighbour.stage_inline(self.cpu, data))
        } else {
            self.stage(to, data, stamp)
        };
        let sender = &mut self.neighbours[to.index()].sender;
        if let Some(contents) = contents {
            sender.push(header, contents);
        }
        if contents.is_none() || header.is_notice() {
            sender.knock();
        }
        contents.map(|contents| contents.len)
    }
}

// SAFETY: a sender reuses neither a cell nor a slot before its packet is popped.
unsafe impl Link for Shm {
    #[inline(always)]
    fn send(
        &mut self,
        to: Peer,
        header: &Header,
        data: &[u8],
        stamp: Option<Stamp>,
    ) -> Option<usize> {
        let neighbour = &mut self.neighbours[to.index()];
        if data.len() > INLINE || neighbour.sender.room() < 2 || header.is_notice() {
            return self.send_with_care(to, &{ *header }, data, stamp);
        }
        let contents = neighbour.stage_inline(self.cpu, data);
        neighbour.sender.push(header, contents);
        // The next message is likely to be as long, and then finds its lines in our cache.
        stores::claim(neighbour.sender.payload(), data.len());
        Some(data.len())
    }

    #[inline(always)]
    fn peek(&mut self, from: Peer) -> Option<Packet> {
        let receiver = &self.neighbours[from.index()].receiver;
        let (&header, payload) = receiver.peek(|place| self.outbox.address(place).cast_const())?;
        Some(Packet { header, payload })
    }

    #[inline(always)]
    fn linger(&mut self, from: Peer) {
        self.neighbours[from.index()].receiver.linger();
    }

    #[inline(always)]
    fn pop(&mut self, from: Peer) {
        self.neighbours[from.index()].receiver.pop(|place| self.outbox.trade(place));
    }

    fn is_knocking(&mut self, from: Peer) -> bool {
        self.neighbours[from.index()].receiver.is_knocked()
    }

    fn has_left(&mut self, peer: Peer) -> bool {
        // Relaxed: it was set before the last exchange of the set-up.
        self.board(peer.index()).announced.load(Relaxed)
            && Presence::has_ended(self.segment.as_fd(), peer.index())
    }

    #[inline(always)]
    fn ticket(&mut self, to: Peer, data: &[u8]) -> Option<Ticket> {
        // Relaxed: a hint.
        (self.source.is_worth(data.len()) && !self.board(to.index()).cannot_pull.load(Relaxed))
            .then(|| {
                self.source.claim(data, self.board(self.me).revocations.for_offer()).to_ticket()
            })
    }

    unsafe fn pull(&mut self, from: Peer, ticket: &Ticket, into: *mut [u8]) -> bool {
        let claim = Claim::from_ticket(ticket);
        // SAFETY: the caller says that `into` is writable.
        let read = unsafe { claim.read(into) };
        let revoked = self.board(from.index()).revocations.after_reading() != claim.revocations;
        if !read && !revoked {
            // Relaxed: a hint.
            self.board(self.me).cannot_pull.store(true, Relaxed);
        }
        read && !revoked
    }

    #[inline(always)]
    fn lend(&mut self, to: Peer, data: &[u8]) -> Option<Loan> {
        // Relaxed: a hint.
        let wanted = |_: &Loan| !self.board(to.index()).cannot_borrow.load(Relaxed);
        if data.len() >= LEND_FROM {
            Arena::lend(data, self.source.pid).filter(wanted)
        } else {
            None
        }
    }

    fn borrow(&mut self, from: Peer, loan: &Loan, len: usize) -> Option<*const u8> {
        let found = self.neighbours[from.index()].arena.find(loan, len);
        let refuse = |why| {
            // Relaxed: a hint.
            if !self.board(self.me).cannot_borrow.swap(true, Relaxed) {
                log!(Info, "zero copy is off, as a peer's memory cannot be mapped: {why}");
            }
        };
        found.map_err(refuse).ok()
    }

    fn revocations(&mut self, of: Peer) -> Option<u64> {
        Some(self.board(of.index()).revocations.after_reading())
    }

    fn revoke(&mut self) {
        self.board(self.me).revocations.revoke();
    }
}
