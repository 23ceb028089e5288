//! Facts about this process's machine that set-up needs.

use std::fmt;
use std::hash::{BuildHasher, DefaultHasher, Hash, Hasher, RandomState};

/// A hash that is equal in all processes that run this build.
pub(super) fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

/// Differs at every call and in every process, forked ones too.
pub(super) fn random() -> u64 {
    RandomState::new().hash_one((std::process::id(), std::time::Instant::now()))
}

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
        let mut name = [0u8; 256];
        // SAFETY: the buffer is as long as stated.
        unsafe { libc::gethostname(name.as_mut_ptr().cast(), name.len()) };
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
        let mut mask = [0u64; 128];
        // SAFETY: the mask is as long as stated. After a failure it stays empty.
        unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
        let count = mask.iter().map(|word| word.count_ones()).sum();
        Self { set: digest(mask) as u32, count: if count == 0 { u32::MAX } else { count } }
    }

    /// Whether some set of processors has more ranks than members.
    pub fn are_crowded(ranks: impl Iterator<Item = Self>) -> bool {
        let mut ranks: Vec<Self> = ranks.collect();
        ranks.sort_unstable();
        ranks.chunk_by(Self::eq).any(|sharers| sharers.len() > sharers[0].count as usize)
    }
}

/// The bytes of the first processor's second-level cache, and of its share of the third level.
pub(crate) fn cache_sizes() -> (usize, usize) {
    let read = |index: u32, what: &str| {
        std::fs::read_to_string(format!("/sys/devices/system/cpu/cpu0/cache/index{index}/{what}"))
            .ok()
    };
    let size =
        |index| Some(read(index, "size")?.trim().strip_suffix('K')?.parse::<usize>().ok()? << 10);
    let share = || {
        let sharers = read(3, "shared_cpu_map")?;
        let sharers: u32 =
            sharers.chars().filter_map(|c| c.to_digit(16)).map(u32::count_ones).sum();
        size(3)?.checked_div(sharers as usize)
    };
    (size(2).unwrap_or(512 << 10), share().unwrap_or(2 << 20))
}
