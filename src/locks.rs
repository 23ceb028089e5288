//! Taking a mutex where blocking will not do. Poison is ignored, as everywhere in the library.

use std::sync::{Mutex, MutexGuard, TryLockError};
use std::time::Duration;

pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Tries for about this many milliseconds. At exit a lock may never come free: its holder may be
/// this very thread, in a signal handler, or one that a fork left behind.
pub(crate) fn lock_within<T>(millis: u32, mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    let wait = || std::thread::sleep(Duration::from_millis(1));
    (0..millis).find_map(|_| try_lock(mutex).ok_or_else(wait).ok())
}
