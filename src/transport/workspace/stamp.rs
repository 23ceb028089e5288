//! Keeps a stream from taking a message of a call that the sender made differently.
//!
//! With a call's first message to a rank, the sender writes a hash of the call into one word and its
//! complement into the next. The receiver waits for both to be *at least* its own, which holds only
//! if they are equal. Unlike a wait for equality, a failure can release that without knowing them.

use crate::cuda::Flag;

/// A sender gets at least this many calls ahead of a receiver.
const HALF: usize = 32;
/// Those of one direction between two ranks.
pub(super) const WORDS: usize = 2 * HALF * 2;
/// The greatest hash.
const MASK: u32 = (1 << 30) - 1;

/// Both ends keep a copy, as of a ring.
pub(super) struct Stamps {
    base: usize,
    used: usize,
    /// What is set once the receiver is done with each half.
    read: [Option<Flag>; 2],
}

impl Stamps {
    pub fn new(base: usize) -> Self {
        Self { base, used: 0, read: [None; 2] }
    }

    /// The next stamp, for the message whose end is `read`, and what must be set before it is written.
    pub fn place(&mut self, hash: u64, read: Flag) -> ([Flag; 2], Option<Flag>) {
        let (at, hash) = (self.used % (2 * HALF), hash as u32 & MASK);
        self.used += 1;
        let vacant = self.read[at / HALF].replace(read).filter(|_| at.is_multiple_of(HALF));
        ([self.flag(2 * at, hash), self.flag(2 * at + 1, MASK - hash)], vacant)
    }

    /// What lets every wait pass.
    pub fn releases(&self) -> impl Iterator<Item = Flag> {
        (0..WORDS).map(|word| self.flag(word, MASK))
    }

    fn flag(&self, word: usize, value: u32) -> Flag {
        Flag { word: self.base + word * size_of::<u32>(), value }
    }
}
