//! Facts about this process's machine that set-up needs.

use crate::config::log::host_name;
use crate::hash::digest;
use crate::topo::discover::affinity;
use std::fmt;

/// Equal for processes that can be expected to share memory: those of one user, kernel and network
/// namespace.
pub(super) fn identity() -> u64 {
    let boot = std::fs::read("/proc/sys/kernel/random/boot_id").ok();
    let network = std::fs::read_link("/proc/self/ns/net").ok();
    let name = boot.is_none().then(HostName::of_this_host);
    // SAFETY: the call has no requirements.
    digest((boot, name, network, unsafe { libc::geteuid() }))
}

/// The start of a host's name, padded with zeros.
#[derive(Clone, Copy, Hash)]
pub(super) struct HostName(pub [u64; 6]);

impl HostName {
    pub fn of_this_host() -> Self {
        let mut name = host_name().into_bytes();
        name.resize(size_of::<Self>(), 0);
        Self(std::array::from_fn(|word| u64::from_le_bytes(name.as_chunks().0[word])))
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.0.iter().flat_map(|word| word.to_le_bytes()).take_while(|&byte| byte != 0);
        f.write_str(&String::from_utf8_lossy(&bytes.collect::<Vec<_>>()))
    }
}

/// The processors that a rank may run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cpus {
    /// A hash of the set.
    pub set: u32,
    pub count: u32,
}

impl Cpus {
    pub fn of_this_thread() -> Self {
        let cpus = affinity();
        Self {
            set: digest(&cpus) as u32,
            count: if cpus.is_empty() { u32::MAX } else { cpus.len() as u32 },
        }
    }

    /// Whether some set of processors has more ranks than members.
    pub fn are_crowded(ranks: impl Iterator<Item = Self>) -> bool {
        let mut ranks: Vec<Self> = ranks.collect();
        ranks.sort_unstable();
        ranks.chunk_by(Self::eq).any(|sharers| sharers.len() > sharers[0].count as usize)
    }
}
