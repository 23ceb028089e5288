//! What a rank keeps for each rank of its node: both mailboxes, and that one's part of the outbox.

use super::arena::ArenaViews;
use super::mailbox::{Contents, Receiver, Sender};
use super::non_temporal::StoreChooser;
use super::outbox::{Outbox, Slot};
use super::quota::Quota;
use super::segment::ShmSegment;
use crate::engine::{Generation, Header};
use crate::reduce::Cpu;

pub(super) struct Neighbour {
    pub sender: Sender,
    pub receiver: Receiver,
    /// The slots of our outbox that it held at the last refresh, and those sent since.
    pub slots: u32,
    pub quota: Quota,
    stores: StoreChooser,
    pub arena: ArenaViews<false>,
}

impl Neighbour {
    /// # Safety
    ///
    /// The segment began as zeros and outlives this, which is the only one of `me` for `other`.
    pub unsafe fn new(segment: &ShmSegment, me: usize, other: usize) -> Self {
        let layout = segment.layout;
        let mailbox = |from, to| segment.at(layout.mailbox(from, to));
        Self {
            // SAFETY: the caller's promise.
            sender: unsafe { Sender::new(mailbox(me, other), layout.cells) },
            // SAFETY: the caller's promise.
            receiver: unsafe { Receiver::new(mailbox(other, me), layout.cells) },
            slots: 0,
            quota: Quota::default(),
            stores: StoreChooser::default(),
            arena: ArenaViews::default(),
        }
    }

    #[inline(always)]
    pub fn has_quota(&self, len: usize) -> bool {
        self.quota.allows(self.slots, len)
    }

    /// Puts at most [`INLINE`](super::mailbox::INLINE) bytes in the next cell, which is free.
    #[inline(always)]
    pub fn stage_inline(&self, cpu: Cpu, data: &[u8]) -> Contents {
        // SAFETY: the cell is ours until it is pushed, and fits `data`.
        unsafe { cpu.copy(self.sender.payload(), data.as_ptr(), data.len()) };
        Contents { slot: None, len: data.len() }
    }

    /// Adds this peer to the readers of a slot with `len` bytes.
    pub fn stage_shared(&mut self, slot: Slot, len: usize) -> Contents {
        self.slots += 1;
        Contents { slot: Some(slot), len }
    }

    /// Puts at most [`SLOT`](super::outbox::SLOT) bytes in a slot. One must be free.
    #[inline(always)]
    pub fn stage_in_slot(
        &mut self,
        cpu: Cpu,
        outbox: &mut Outbox,
        data: &[u8],
        generation: Option<Generation>,
    ) -> Contents {
        let (is_warm, slot) = (outbox.has_warm(), outbox.take(data, generation));
        let into = outbox.address(slot.place);
        // SAFETY: the slot is ours, has no readers yet, and fits `data`.
        unsafe {
            match is_warm {
                true => cpu.copy(into, data.as_ptr(), data.len()),
                false => self.stores.copy(cpu, into, data),
            }
        };
        self.stage_shared(slot, data.len())
    }

    #[inline(always)]
    pub fn push(&mut self, header: &Header, contents: Contents) {
        self.sender.push(header, contents);
        self.quota.note_room();
    }

    pub fn refresh(&mut self, outbox: &mut Outbox) {
        if self.slots == 0 {
            return self.sender.refresh_room();
        }
        self.sender.refresh(|slot| {
            self.slots -= 1;
            outbox.release(slot);
        });
    }
}
