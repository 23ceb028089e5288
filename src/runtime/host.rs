//! Facts about this process's machine that set-up needs.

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
    let mut name = [0u8; 256];
    // SAFETY: the name's buffer is as long as stated, and `geteuid` cannot fail.
    let user = unsafe {
        if boot.is_none() {
            libc::gethostname(name.as_mut_ptr().cast(), name.len());
        }
        libc::geteuid()
    };
    digest((boot, name, network, user))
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

/// The bytes of the largest cache that this processor uses.
pub(super) fn cache_size() -> usize {
    let size_of_cache = |index| {
        let path = format!("/sys/devices/system/cpu/cpu0/cache/index{index}/size");
        std::fs::read_to_string(path).ok()?.trim().strip_suffix('K')?.parse::<usize>().ok()
    };
    (2..4).rev().find_map(size_of_cache).map_or(8 << 20, |kib| kib << 10)
}
