//! The memory through which messages go from one rank to another, in order.
//!
//! Both ends keep a copy of this state, and place the same lengths in the same order. So neither tells
//! the other an address, and two counters are all that passes between them.

use crate::cuda::Flag;
use std::collections::VecDeque;

/// Messages start at multiples of this, which also bounds how many a ring holds.
pub(super) const GRANULE: usize = 1 << 10;

pub(super) struct Ring {
    base: usize,
    capacity: usize,
    /// The words that count the messages written and those read.
    written: usize,
    read: usize,
    /// The bytes ever taken or skipped.
    head: usize,
    /// The start and the number of each message that no later one has been placed over.
    placed: VecDeque<(usize, u32)>,
    /// The numbers of the last message, of the last that was placed over, and of the last before this round.
    last: u32,
    replaced: u32,
    before_round: u32,
}

/// The place of one message.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    pub at: usize,
    /// It may be written once this is set.
    pub vacant: Flag,
    /// Whether that says more than it did for the slot before.
    pub is_news: bool,
    /// Whether it lies over a message of the same round.
    pub overflows: bool,
    pub written: Flag,
    pub read: Flag,
}

impl Ring {
    /// Both words are zero.
    pub fn new(base: usize, capacity: usize, written: usize, read: usize) -> Self {
        let (head, placed, last, replaced, before_round) = Default::default();
        Self { base, capacity, written, read, head, placed, last, replaced, before_round }
    }

    pub fn begin_round(&mut self) {
        self.before_round = self.last;
    }

    /// `None` if it is longer than the ring.
    pub fn place(&mut self, len: usize) -> Option<Slot> {
        let len = Some(len.next_multiple_of(GRANULE)).filter(|&len| len <= self.capacity)?;
        if self.head % self.capacity + len > self.capacity {
            self.head = self.head.next_multiple_of(self.capacity);
        }
        let (start, replaced_before) = (self.head, self.replaced);
        (self.head, self.last) = (start + len, self.last.wrapping_add(1));
        while let Some(&(_, number)) =
            self.placed.front().filter(|it| it.0 + self.capacity < self.head)
        {
            self.replaced = number;
            self.placed.pop_front();
        }
        self.placed.push_back((start, self.last));
        Some(self.slot(start, self.replaced != replaced_before))
    }

    /// Has the last message count twice, for a second reader.
    pub fn repeat(&mut self) -> Slot {
        self.last = self.last.wrapping_add(1);
        let (start, number) = self.placed.back_mut().expect("a message was placed");
        *number = self.last;
        let start = *start;
        self.slot(start, false)
    }

    fn slot(&self, start: usize, is_news: bool) -> Slot {
        let (written, read) = self.counts();
        Slot {
            at: self.base + start % self.capacity,
            vacant: Flag { value: self.replaced, ..read },
            is_news,
            overflows: self.replaced.wrapping_sub(self.before_round) as i32 > 0,
            written,
            read,
        }
    }

    /// What is set once all its messages have been written, and read.
    pub fn counts(&self) -> (Flag, Flag) {
        (Flag { word: self.written, value: self.last }, Flag { word: self.read, value: self.last })
    }
}
