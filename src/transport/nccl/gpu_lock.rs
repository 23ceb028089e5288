//! The right to use NCCL on a GPU, which one call of the process has at a time.
//!
//! A call runs on NCCL only while it holds the lock on all its ranks. So any two calls that share a
//! GPU are launched in one order everywhere, and their kernels never wait for each other.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The UUIDs of the GPUs that are locked.
fn locked() -> MutexGuard<'static, Vec<u128>> {
    static LOCKED: Mutex<Vec<u128>> = Mutex::new(Vec::new());
    LOCKED.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct GpuLock(u128);

impl GpuLock {
    /// Never waits: two ranks could each hold the lock for the call that the other waits with.
    pub fn try_lock(gpu: u128) -> Option<Self> {
        let mut locked = locked();
        (!locked.contains(&gpu)).then(|| {
            locked.push(gpu);
            Self(gpu)
        })
    }
}

impl Drop for GpuLock {
    fn drop(&mut self) {
        locked().retain(|&gpu| gpu != self.0);
    }
}
