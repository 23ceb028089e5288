//! The right to enqueue a plain post whole on a GPU, which one call of the process has at a time.
//!
//! A call is enqueued only while it holds the lock on all its ranks. So any two calls that share a
//! GPU are enqueued in one order everywhere, and their streams never wait for each other.

use crate::threads::lock;
use std::collections::BTreeSet;
use std::sync::Mutex;

/// The CUDA contexts that are locked.
static LOCKED: Mutex<BTreeSet<usize>> = Mutex::new(BTreeSet::new());

pub(super) struct GpuLock(usize);

impl GpuLock {
    /// Never waits: two ranks could each hold the lock for the call that the other waits with.
    pub fn try_lock(context: usize) -> Option<Self> {
        lock(&LOCKED).insert(context).then(|| Self(context))
    }
}

impl Drop for GpuLock {
    fn drop(&mut self) {
        lock(&LOCKED).remove(&self.0);
    }
}
