//! Copies from a client's source that are made at each post, before the collective starts.

use super::Staging;
use crate::engine::AlignedBuffer;
use crate::error::Result;
use std::sync::Arc;

#[derive(Default)]
pub(crate) struct Copies {
    /// The source, the destination and the length of each.
    runs: Vec<(*const u8, *mut u8, usize)>,
    pub bounce: AlignedBuffer,
}

impl Copies {
    /// # Safety
    ///
    /// At each post, `len` bytes are readable at the address `from` and writable at `to`.
    pub unsafe fn push(&mut self, from: usize, to: *mut u8, len: usize) {
        self.runs.push((std::ptr::with_exposed_provenance(from), to, len));
    }
}

impl Staging for Copies {
    fn before(&self) -> Result<()> {
        for &(from, to, len) in &self.runs {
            // SAFETY: as `push` was promised.
            unsafe { to.copy_from(from, len) };
        }
        Ok(())
    }
}

/// It need not be `Sync`, as one run of the request uses it at a time.
pub(crate) fn shared(staging: impl Staging + 'static) -> Arc<dyn Staging> {
    Arc::new(staging)
}
