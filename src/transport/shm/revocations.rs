//! How a rank takes back the buffers that it has offered, without waiting for their readers.
//!
//! A reader cannot be stopped, so it finds out afterwards whether what it read still counts.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU64, fence};

/// Written only by the rank that exports the handles.
#[repr(transparent)]
pub(super) struct Revocations(AtomicU64);

impl Revocations {
    /// The count that a handle bears.
    pub fn for_handle(&self) -> u64 {
        // Relaxed: read by its only writer.
        self.0.load(Relaxed)
    }

    /// After this the client may write to every buffer offered so far.
    pub fn revoke(&self) {
        self.0.fetch_add(1, Relaxed);
        // SeqCst: pairs with the fence in `after_reading`.
        fence(SeqCst);
    }

    /// Differs from the handle's count if the read saw anything written after a revocation.
    pub fn after_reading(&self) -> u64 {
        // SeqCst: pairs with the fence in `revoke`.
        fence(SeqCst);
        self.0.load(Relaxed)
    }
}
