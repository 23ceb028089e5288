//! A ring cut into runs of neighbours: its hosts, say, or its caches.

#![forbid(unsafe_code)]

use super::{Position, Run};
use alloc::boxed::Box;
use alloc::vec::Vec;

/// Groups that cover a ring from position 0 on, numbered from 0. None is empty, and none wraps.
///
/// Memory grows with the number of times that the group size changes along the ring, and the time
/// of a look-up with its logarithm.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Groups {
    /// From group 0 on.
    first: Stretch,
    pub(super) later: Box<[Stretch]>,
    count: u32,
    largest: u32,
}

/// Groups of `len` positions each, up to the next stretch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stretch {
    group: u32,
    position: u32,
    len: u32,
}

impl Groups {
    /// Groups of these lengths, of which there is at least one.
    pub(super) fn new(mut lens: impl Iterator<Item = u32>) -> Self {
        let first = Stretch { group: 0, position: 0, len: lens.next().expect("a team has a rank") };
        let (mut later, mut count, mut largest, mut position) =
            (Vec::new(), 1, first.len, first.len);
        for len in lens {
            if len != later.last().unwrap_or(&first).len {
                later.push(Stretch { group: count, position, len });
            }
            position += len;
            count += 1;
            largest = largest.max(len);
        }
        Self { first, later: later.into(), count, largest }
    }

    pub fn count(&self) -> u32 {
        self.count
    }

    /// The number of positions in the largest group.
    pub fn largest(&self) -> u32 {
        self.largest
    }

    /// The positions of `group`.
    pub fn run(&self, group: u32) -> Run {
        debug_assert!(group < self.count);
        let from = self.last_stretch(|stretch| stretch.group <= group);
        Run { first: Position(from.position + (group - from.group) * from.len), len: from.len }
    }

    /// The group that holds position `at`.
    pub fn group_of(&self, at: Position) -> u32 {
        let from = self.last_stretch(|stretch| stretch.position <= at.0);
        from.group + (at.0 - from.position) / from.len
    }

    fn last_stretch(&self, has_begun: impl Fn(&Stretch) -> bool) -> &Stretch {
        self.later[..self.later.partition_point(has_begun)].last().unwrap_or(&self.first)
    }
}
