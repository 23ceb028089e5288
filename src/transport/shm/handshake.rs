//! Who delivers the end of a message that a receiver has invited its sender to.
//!
//! ```text
//!   receiver                           sender
//!   open = number  --- invitation -->
//!   does its own part                  takes the number out of `open`, if it is still there
//!   takes the number out of `open`     writes the end
//!   or else waits for  <-------------  written = number
//! ```
//!
//! Only one of them gets the number. Numbers grow from 1, and a sender serves them in order.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// Of one receiver with one sender.
#[repr(C, align(128))]
pub(super) struct Handshake {
    open: AtomicU64,
    written: AtomicU64,
}

impl Handshake {
    /// Replaces no other, as the receiver has tried to take the last one back.
    pub fn open(&self, number: u64) {
        // Release: pairs with `take`, so that the sender's writes follow all of ours to the buffer.
        self.open.store(number, Release);
    }

    pub fn is_open(&self, number: u64) -> bool {
        // Relaxed: a hint, after which the sender takes it.
        self.open.load(Relaxed) == number
    }

    /// Says whether the number was still there.
    pub fn take(&self, number: u64) -> bool {
        // Acquire: pairs with `open`.
        self.open.compare_exchange(number, 0, Acquire, Relaxed).is_ok()
    }

    pub fn set_written(&self, number: u64) {
        // Release: pairs with `is_written`, and publishes the sender's part.
        self.written.store(number, Release);
    }

    pub fn is_written(&self, number: u64) -> bool {
        // Acquire: pairs with `set_written`.
        self.written.load(Acquire) >= number
    }
}
