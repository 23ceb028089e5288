//! A function of the client's that runs while a context waits, such as an MPI's progress.

use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// It runs once in this many fruitless progress calls, so most short collectives never pay for it.
const INTERVAL: u32 = 64;

pub(crate) struct WaitHook {
    function: unsafe extern "C" fn(*mut c_void),
    argument: *mut c_void,
    /// Relaxed: threads may lose each other's counts.
    calls: AtomicU32,
}

impl WaitHook {
    /// # Safety
    /// `function` may be called with `argument` by any thread that makes progress.
    pub unsafe fn new(function: unsafe extern "C" fn(*mut c_void), argument: *mut c_void) -> Self {
        Self { function, argument, calls: AtomicU32::new(0) }
    }

    /// Counts a progress call that moved nothing. The caller holds no lock.
    pub(super) fn tick(&self) {
        let calls = self.calls.load(Relaxed).wrapping_add(1);
        self.calls.store(calls, Relaxed);
        if calls.is_multiple_of(INTERVAL) {
            // SAFETY: the caller of `new` vouched for it.
            unsafe { (self.function)(self.argument) };
        }
    }
}
