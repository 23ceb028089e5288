//! Facts about this process's machine that set-up needs.

use crate::config::log::host_name;
use crate::hash::digest;
use crate::topo::Quota;
use crate::topo::discover::affinity;
use std::os::unix::fs::MetadataExt;
use std::{fmt, fs};
use zerocopy::{FromBytes, Immutable, IntoBytes};

/// Where a rank can be found.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C, packed(4))]
pub(super) struct Site {
    /// Equal for the processes of one user and kernel.
    pub machine: u64,
    /// That of its handle socket and its segment file: random, above its rank.
    pub name: u64,
    /// Its namespaces, or zero if it cannot tell.
    pub network: u32,
    pub ipc: u32,
    pub pid: u32,
    pub segment_fd: u32,
    /// A hash of its PID and user namespaces. Where it differs, `/proc` is unlikely to be of use.
    pub sandbox: u16,
    /// The bytes that its network addresses are likely to fit.
    pub address_len: u16,
}

impl Site {
    pub fn of_this_process(name: u64) -> Self {
        let boot = fs::read("/proc/sys/kernel/random/boot_id").ok();
        let host_name = boot.is_none().then(host_name);
        let namespace =
            |kind| fs::metadata(format!("/proc/self/ns/{kind}")).map_or(0, |it| it.ino() as u32);
        Self {
            machine: digest((boot, host_name, rustix::process::geteuid())),
            name,
            network: namespace("net"),
            ipc: namespace("ipc"),
            pid: std::process::id(),
            segment_fd: u32::MAX,
            sandbox: digest((namespace("pid"), namespace("user"))) as u16,
            address_len: address_len(),
        }
    }
}

/// A generous guess from the number of devices. UCX would tell only once it has been started.
fn address_len() -> u16 {
    // A host of many containers has many interfaces, but few with an address.
    let count = |folder| fs::read_dir(folder).map_or(0, |entries| entries.take(16).count() as u16);
    256 + 48 * count("/sys/class/net") + 224 * count("/sys/class/infiniband")
}

/// This process's rank in its job. Launchers that are started by others come first.
pub fn launcher_rank() -> Option<u32> {
    ["UCC_RUN_RANK", "RANK", "PMIX_RANK", "PMI_RANK", "OMPI_COMM_WORLD_RANK", "SLURM_PROCID"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok()?.parse().ok())
}

/// A host's name for messages, padded with zeros.
#[derive(Clone, Copy, PartialEq, Eq, Hash, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct HostName([u8; 40]);

impl HostName {
    pub fn of_this_host() -> Self {
        Self::new(&host_name())
    }

    /// One that is too long loses its domain, and then its middle: pods differ in how their names end.
    fn new(name: &str) -> Self {
        const LEN: usize = size_of::<HostName>();
        let label = name.split_once('.').map_or(name, |(label, _)| label).as_bytes();
        let name = if name.len() <= LEN {
            name.into()
        } else if label.len() <= LEN {
            label.into()
        } else {
            [&label[..LEN / 2 - 3], b"...", &label[label.len() - LEN / 2..]].concat()
        };
        Self(std::array::from_fn(|at| name.get(at).copied().unwrap_or(0)))
    }
}

impl fmt::Display for HostName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(String::from_utf8_lossy(&self.0).trim_end_matches('\0'))
    }
}

/// The processors that a rank may run on, and those that its cgroup's quota pays for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, FromBytes, IntoBytes, Immutable)]
#[repr(transparent)]
pub(super) struct Cpus(pub [Pool; 2]);

/// A hash that is equal for the ranks of a host which share some processors, above their number.
type Pool = u64;

impl Cpus {
    pub fn of_this_thread() -> Self {
        let pool = |id: u64, cpus: Option<u64>| {
            id << 32 | u64::from(cpus.and_then(|it| it.try_into().ok()).unwrap_or(u32::MAX))
        };
        let (allowed, quota) = (affinity(), Quota::of_this_process());
        Self([
            pool(digest(&allowed), Some(allowed.len() as u64).filter(|&cpus| cpus > 0)),
            pool(digest(quota.map(|it| it.cgroup)), quota.map(|it| it.cpus)),
        ])
    }

    /// Whether some pool has more ranks than processors.
    pub fn are_oversubscribed(ranks: impl Iterator<Item = Self>) -> bool {
        let mut pools: Vec<(usize, Pool)> = ranks.flat_map(|it| (0..).zip(it.0)).collect();
        pools.sort_unstable();
        pools.chunk_by(PartialEq::eq).any(|sharers| sharers.len() > sharers[0].1 as u32 as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_host_name_keeps_what_tells_it_from_others() {
        let shown = |name| HostName::new(name).to_string();
        let (pod, short) = (
            "language-model-pretraining-sweep-2-large-batch-restart-worker-17",
            "language-model-pr...ch-restart-worker-17",
        );
        assert_eq!(shown("node7.example.org"), "node7.example.org");
        assert_eq!(
            shown("a-rather-long-job-name-worker-17.jobs.svc.cluster.local"),
            "a-rather-long-job-name-worker-17"
        );
        assert_eq!(shown(&pod[..40]), pod[..40]);
        assert_eq!(shown(pod), short);
    }

    #[test]
    fn only_ranks_that_share_a_quota_count_against_it() {
        let bound = |core: u64, cgroup: u64| Cpus([core << 32 | 1, cgroup << 32 | 1]);
        assert!(Cpus::are_oversubscribed([bound(0, 7), bound(1, 7)].into_iter()));
        assert!(!Cpus::are_oversubscribed([bound(0, 1), bound(1, 0)].into_iter()));
    }
}
