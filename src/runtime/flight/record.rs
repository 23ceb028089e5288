//! What a context's flight record holds. `ucc_info --job` reads it, and may catch it half written.

use crate::engine::{CallId, CallLog, Entry, Position, WIRE_VERSION};
use crate::hash::mix;
use crate::profile::rank_set::Run;
use std::fmt;
use std::time::{SystemTime, UNIX_EPOCH};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

/// That of the `memfd`.
pub(crate) const FILE_NAME: &str = "flight-record-of-ucc";
/// The file is a [`CallLog`], and then [`Notes`].
pub(crate) const NOTES_AT: usize = size_of::<CallLog>();
pub(crate) const FILE_LEN: usize = NOTES_AT + size_of::<Notes>();

/// The time of day, on the clock that a host's processes share.
pub(crate) type Millis = u64;

pub(crate) fn now() -> Millis {
    SystemTime::now().duration_since(UNIX_EPOCH).map_or(0, |time| time.as_millis() as u64)
}

/// All that is written off the fast path. What does not fit is left out, and pages that are never
/// written take no memory.
#[derive(FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
pub(crate) struct Notes {
    /// The watchdog's last tick, for which the client must call progress.
    pub polled: Millis,
    pub header: Sealed<Header>,
    pub failure: Sealed<Failure>,
    /// The oldest runs at that tick, in no order. Any entries after them are from earlier ticks.
    pub waits: [Sealed<Wait>; 64],
    /// A team that has been destroyed stays until another takes its place.
    pub teams: [Sealed<Team>; 1024],
    /// The context's peers whose processes this one could see at the start.
    pub neighbours: [Sealed<Process>; 1024],
}

/// A value with a checksum, which fails if it is unwritten, torn, damaged or of another release.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed)]
pub(crate) struct Sealed<T>(T, u64);

impl<T: Copy + IntoBytes + Immutable> Sealed<T> {
    pub fn new(value: T) -> Self {
        const { assert!(size_of::<T>().is_multiple_of(size_of::<u64>())) };
        let words = value.as_bytes().as_chunks().0.iter().copied().map(u64::from_ne_bytes);
        Self(value, words.fold(mix(WIRE_VERSION.into(), FILE_LEN as u64), mix))
    }

    /// For its writer, to whom an unwritten one is all zeros.
    pub(super) fn unchecked(self) -> T {
        self.0
    }

    pub fn get(self) -> Option<T> {
        (Self::new(self.0).1 == self.1).then_some(self.0)
    }
}

/// A context's part in a domain.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Endpoint {
    /// The domain's id, or zero while it connects.
    pub domain: u64,
    pub peers: u32,
    pub peer: u32,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Process {
    pub host: Text<40>,
    /// In its own PID namespace.
    pub pid: u64,
    /// In the job.
    pub rank: u32,
    pub peer: u32,
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Header {
    pub world: Endpoint,
    pub me: Process,
}

/// A team, or an active set, which has its team's label.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Team {
    pub key: u64,
    pub label: u64,
    pub endpoint: Endpoint,
    /// This process's rank in the job, as the team's domain knows it.
    pub job_rank: u32,
    pub size: u32,
    pub is_live: u32,
    /// The job ranks of the first members, in order. Unused runs are empty.
    pub members: [Run; 7],
}

impl Team {
    pub fn lists(&self, job_rank: u32) -> bool {
        self.members.iter().any(|run| run.contains(job_rank))
    }
}

#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Wait {
    pub position: Position,
    pub entry: Entry,
    pub since: Millis,
    pub seen: Millis,
    /// The peers that it waits for. A run on a stream may know of none.
    pub count: u64,
    pub awaited: [Process; 8],
}

/// The last run that has failed.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(crate) struct Failure {
    pub call: CallId,
    pub why: Text<240>,
}

/// The start of a text, padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(crate) struct Text<const N: usize>([u8; N]);

impl<const N: usize> Text<N> {
    pub fn new(text: &str) -> Self {
        Self(std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0)))
    }
}

/// It cannot break a line, or command a terminal.
impl<const N: usize> fmt::Display for Text<N> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", String::from_utf8_lossy(&self.0).trim_end_matches('\0').escape_debug())
    }
}
