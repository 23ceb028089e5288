//! Who the peers are, as messages for people name them.

use super::transport::Peer;
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::string::String;
use core::fmt;

/// The process behind a peer. It displays as "rank 3 (node7, pid 4411)".
#[derive(Clone, Debug)]
pub(crate) struct Process {
    /// In the whole job, whichever team is concerned.
    pub rank: u32,
    pub pid: u32,
    /// The peers of a node share one string.
    pub host: Rc<String>,
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} ({}, pid {})", self.rank, self.host, self.pid)
    }
}

/// The process behind each peer. It is empty over a transport of the program's own.
#[derive(Clone, Debug, Default)]
pub(crate) struct Roster(Box<[Process]>);

impl Roster {
    pub fn get(&self, peer: Peer) -> Option<&Process> {
        self.0.get(peer.index())
    }

    pub fn name(&self, peer: Peer) -> String {
        self.get(peer).map_or_else(|| alloc::format!("rank {peer}"), |it| alloc::format!("{it}"))
    }

    /// The same processes, with the ranks that the client knows them by.
    pub fn with_ranks(&self, ranks: &[u32]) -> Self {
        self.0.iter().zip(ranks).map(|(it, &rank)| Process { rank, ..it.clone() }).collect()
    }
}

impl FromIterator<Process> for Roster {
    fn from_iter<I: IntoIterator<Item = Process>>(processes: I) -> Self {
        Self(processes.into_iter().collect())
    }
}
