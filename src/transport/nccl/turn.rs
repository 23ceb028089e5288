//! The right to use NCCL on a GPU, which one call of the process has at a time.
//!
//! A call runs on NCCL only while it has the turn on all its ranks. So any two calls that share a
//! GPU are launched in one order everywhere, and their kernels never wait for each other.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// The UUIDs of the GPUs whose turn is taken.
fn taken() -> MutexGuard<'static, Vec<u128>> {
    static TAKEN: Mutex<Vec<u128>> = Mutex::new(Vec::new());
    TAKEN.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) struct Turn(u128);

impl Turn {
    /// Never waits: two ranks could each have the turn for the call that the other waits with.
    pub fn take(gpu: u128) -> Option<Self> {
        let mut taken = taken();
        (!taken.contains(&gpu)).then(|| {
            taken.push(gpu);
            Self(gpu)
        })
    }
}

impl Drop for Turn {
    fn drop(&mut self) {
        taken().retain(|&gpu| gpu != self.0);
    }
}
