//! The right to use NCCL on a GPU, which one call of the process has at a time.
//!
//! A call runs on NCCL only while it holds the lock on all its ranks. So any two calls that share a
//! GPU are launched in one order everywhere, and their kernels never wait for each other.

use crate::threads::lock;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// The UUIDs of the GPUs that are locked.
static LOCKED: Mutex<BTreeSet<u128>> = Mutex::new(BTreeSet::new());

pub(crate) struct GpuLock(u128);

impl GpuLock {
    /// Never waits: two ranks could each hold the lock for the call that the other waits with.
    pub fn try_lock(gpu: u128) -> Option<Self> {
        lock(&LOCKED).insert(gpu).then(|| Self(gpu))
    }
}

impl Drop for GpuLock {
    fn drop(&mut self) {
        lock(&LOCKED).remove(&self.0);
    }
}
