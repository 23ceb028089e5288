//! What a rank tells its collector. Times are nanoseconds by the rank's own clock.
//!
//! ```text
//! rank                                                  collector
//!      <------------------------- its public name -----     so a stranger is told nothing
//!      ---- a frame with Hello ----------------------->
//!      <------------------------------- its clock -----
//!      ---- a frame of items, and then a Status ------>     again and again, one at a time
//!      <------------------------------- its clock -----
//! ```
//!
//! A frame and an item each start with their length. An item is a tag, a struct and a tail.

use crate::transport::shm::FileId;
use std::fmt;
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// The most that a collector takes in one frame.
pub(super) const LONGEST_FRAME: usize = 16 << 20;

/// The team of calls that are summed up together, once too many teams have been told apart.
pub(super) const OTHER_TEAMS: u64 = 0;

pub(super) trait Item: Sized + FromBytes + IntoBytes + Immutable {
    const TAG: u32;

    fn write(&self, tail: &[u8], into: &mut Vec<u8>) {
        let len = (size_of::<Self>() + tail.len()) as u32;
        for part in [[Self::TAG, len].as_bytes(), self.as_bytes(), tail] {
            into.extend_from_slice(part);
        }
    }
}

macro_rules! items {
    ($($(#[$doc:meta])* $tag:literal $name:ident $fields:tt)*) => {
        $(
            $(#[$doc])*
            #[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
            #[repr(C)]
            pub(super) struct $name $fields

            impl Item for $name {
                const TAG: u32 = $tag;
            }
        )*

        pub(super) enum Any {
            $($name($name),)*
        }

        /// Takes the first item off `bytes`, with its tail. `None` if that is no whole item.
        pub(super) fn read<'a>(bytes: &mut &'a [u8]) -> Option<(Any, &'a [u8])> {
            let ([tag, len], rest) = <[u32; 2]>::read_from_prefix(bytes).ok()?;
            let (body, rest) = rest.split_at_checked(len as usize)?;
            let (item, tail) = match tag {
                $($tag => $name::read_from_prefix(body).ok().map(|it| (Any::$name(it.0), it.1))?,)*
                _ => return None,
            };
            *bytes = rest;
            Some((item, tail))
        }
    };
}

items! {
    /// Its tail is the host's name.
    1 Hello {
        pub version: u32,
        /// The rank's `UCC_SUMMARY`, as a number.
        pub summary: u32,
        pub secret: u64,
        /// Tells the process from all others, and is the same if it connects again.
        pub process: u64,
        pub clock: u64,
        pub journal: FileId,
        pub pid: u32,
        pub rank: u32,
        pub size: u64,
    }
    /// The client has another number for this rank than it had in `Hello`.
    2 Renumbered {
        pub rank: u32,
        pub size: u32,
    }
    /// Its tail is so many runs of members, and the name. Teams that are alike in both share an id.
    3 Team {
        pub id: u64,
        pub runs: u64,
    }
    /// One rank's part in a call.
    4 Call {
        pub name: Label,
        /// Equal on all its ranks.
        pub id: u64,
        pub team: u64,
        pub start: u64,
        pub end: u64,
        pub bytes: u64,
        /// The rank that all its data comes from, or `u32::MAX`.
        pub source: u32,
        pub outcome: Outcome,
    }
    /// Calls that are not sent one by one.
    5 Counted {
        pub key: Key,
        pub sum: Sum,
    }
    /// Calls of a topic. Its tail says which, and why.
    6 Note {
        pub topic: Topic,
        pub calls: u64,
        pub time: u64,
    }
}

/// All calls that started before `now` have been sent: those under way, in this very frame.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Status {
    pub now: u64,
    /// When the previous frame was sent, the clock in its answer, and when that came.
    pub round_trip: [u64; 3],
    /// The bytes of the journal that have been sent.
    pub journaled: u64,
    /// Other than 0 in the rank's last frame.
    pub is_last: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct Outcome(u32);

impl Outcome {
    pub const UNDER_WAY: Self = Self(0);
    pub const DONE: Self = Self(1);
    pub const FAILED: Self = Self(2);
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct Topic(u64);

impl Topic {
    /// By the MPI layer, which measures the time within the MPI's functions.
    pub const SERVED: Self = Self(0);
    pub const LEFT: Self = Self(1);
    pub const REFUSED: Self = Self(2);
}

/// The name of a collective, padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct Label([u8; 24]);

impl Label {
    pub fn new(name: &str) -> Self {
        Self(std::array::from_fn(|at| name.as_bytes().get(at).copied().unwrap_or(0)))
    }
}

impl fmt::Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}

/// What calls are summed up by.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Key {
    pub name: Label,
    /// Their bytes, rounded up to a power of two unless there are none.
    pub size: u64,
    pub team: u64,
}

#[derive(Clone, Copy, Default, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct Sum {
    pub calls: u64,
    pub failed: u64,
    pub bytes: u64,
    pub time: u64,
}

impl Call {
    pub fn key(&self) -> Key {
        let size = self.bytes.checked_next_power_of_two().filter(|_| self.bytes > 0);
        Key { name: self.name, size: size.unwrap_or(self.bytes), team: self.team }
    }

    pub fn sum(&self) -> Sum {
        let failed = (self.outcome != Outcome::DONE).into();
        Sum { calls: 1, failed, bytes: self.bytes, time: self.end.saturating_sub(self.start) }
    }
}
