//! The fast part of the flight recorder: a ring of the last calls, and which of them are under way.
//!
//! It is always on, so a call costs it a few stores and no branch. The runtime puts it where another
//! process can read it, with no help from this one. Nothing here ever depends on that reader.

use super::wire::{CallId, Signature};
use alloc::rc::Rc;
use alloc::vec;
use core::any::Any;
use core::ptr::NonNull;
use core::sync::atomic::AtomicU64;
use core::sync::atomic::Ordering::Release;
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

const RING: usize = 64;
/// Requests whose indices are this far apart share a slot, so that one may hide the other.
const SLOTS: usize = 512;
const LINE: u64 = size_of::<Line>() as u64;

/// A call's place in its team.
#[derive(Clone, Copy, Debug, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Order {
    /// The team's key.
    pub team: u64,
    /// In the init order, from 1, or else its tag with [`Self::TAGGED`].
    pub number: u64,
}

impl Order {
    pub const TAGGED: u64 = 1 << 63;

    pub fn tag(self) -> Option<u64> {
        (self.number & Self::TAGGED != 0).then_some(self.number & !Self::TAGGED)
    }
}

/// One run of a call.
#[derive(Clone, Copy, Debug, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Entry {
    pub call: CallId,
    pub order: Order,
    pub signature: Signature,
}

/// An entry with a cache line of its own.
#[derive(FromBytes, IntoBytes, Immutable)]
#[repr(C)]
struct Line(Entry, [u64; 3]);

/// Counts the runs that were posted up to and including one, in bytes of the ring.
pub(crate) type Position = u64;

#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct CallLog {
    /// That of the newest entry. It comes first, so a reader gets it before the entries.
    pub head: Position,
    padding: [u64; 7],
    ring: [Line; RING],
    /// The position of each request's run while that is under way, and otherwise zero.
    open: [Position; SLOTS],
}

impl CallLog {
    pub fn posts(&self) -> u64 {
        self.head / LINE
    }

    /// The entries of a copy, newest first, but for those that the writer may have touched
    /// meanwhile. `head_after` was read after the copy.
    pub fn entries(&self, head_after: Position) -> impl Iterator<Item = (Position, Entry)> {
        let touched = (head_after / LINE).saturating_sub(RING as u64 - 1);
        let posts = (touched + 1..=self.posts()).rev().take(RING);
        posts.map(|post| (post * LINE, self.ring[post as usize % RING].0))
    }

    pub fn under_way(&self) -> impl Iterator<Item = Position> {
        self.open.iter().copied().filter(|position| (1..=self.head).contains(position))
    }
}

/// A request's index in [`CallLog::open`].
#[derive(Clone, Copy, Default)]
pub(super) struct Slot(u32);

impl Slot {
    pub fn of(request: u32) -> Self {
        Self(request % SLOTS as u32)
    }
}

/// Writes to a [`CallLog`].
pub(crate) struct Recorder {
    log: NonNull<CallLog>,
    _memory: Rc<dyn Any>,
}

/// One that nobody reads.
impl Default for Recorder {
    fn default() -> Self {
        let mut words = vec![0u64; size_of::<CallLog>() / size_of::<u64>()];
        Self { log: NonNull::from(words.as_mut_slice()).cast(), _memory: Rc::new(words) }
    }
}

impl Recorder {
    /// # Safety
    ///
    /// The log is valid while `memory` lives. In this process only recorders touch it, by turns.
    pub unsafe fn new(log: NonNull<CallLog>, memory: Rc<dyn Any>) -> Self {
        Self { log, _memory: memory }
    }

    /// It takes an entry's parts, as a whole one would be put together on the stack.
    #[inline(always)]
    pub(super) fn post(&mut self, slot: Slot, call: CallId, order: &Order, signature: &Signature) {
        let log = self.log.as_ptr();
        // SAFETY: the log is valid, and the offset is that of a line of its ring.
        unsafe {
            let position = (*log).head.wrapping_add(LINE);
            let offset = position & (LINE * (RING as u64 - 1));
            let entry = (&raw mut (*log).ring).byte_add(offset as usize).cast::<Entry>();
            (*entry).call = call;
            (&raw mut (*entry).order).copy_from_nonoverlapping(order, 1);
            (&raw mut (*entry).signature).copy_from_nonoverlapping(signature, 1);
            self.word_of(slot).write(position);
            // Release: a process that is stopped here shows no head whose entry is missing.
            AtomicU64::from_ptr(&raw mut (*log).head).store(position, Release);
        }
    }

    #[inline(always)]
    pub(super) fn end(&mut self, slot: Slot) {
        // SAFETY: the word lies in the log.
        unsafe { self.word_of(slot).write(0) };
    }

    /// That of a run under way.
    pub(super) fn position(&self, slot: Slot) -> Position {
        // SAFETY: the word lies in the log.
        unsafe { self.word_of(slot).read() }
    }

    #[inline(always)]
    fn word_of(&self, slot: Slot) -> *mut Position {
        // SAFETY: the log is valid, and a slot is below `SLOTS`.
        unsafe { (&raw mut (*self.log.as_ptr()).open).cast::<Position>().add(slot.0 as usize) }
    }
}
