//! A mutex that costs one flag when the client has one thread, and refuses re-entry.

use crate::error::{Error, Result, error};
use crate::locks::try_lock;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, PoisonError};

// Relaxed throughout: the mutex orders all that matters. A thread can only read its own id from
// `holder` if it wrote it, and `waiters` is a hint.
pub(super) struct Lock<T> {
    mutex: Option<Mutex<()>>,
    /// Zero when free.
    holder: AtomicUsize,
    waiters: AtomicU32,
    value: UnsafeCell<T>,
}

pub(super) struct Guard<'a, T> {
    lock: &'a Lock<T>,
    _held: Option<MutexGuard<'a, ()>>,
}

impl<T> Lock<T> {
    /// Unless `threaded`, the client promises that its calls never overlap.
    pub fn new(value: T, threaded: bool) -> Self {
        let (mutex, value) = (threaded.then(Mutex::default), UnsafeCell::new(value));
        Self { mutex, holder: AtomicUsize::new(0), waiters: AtomicU32::new(0), value }
    }

    /// Fails if this thread holds the lock already.
    #[inline(always)]
    pub fn lock(&self) -> Result<Guard<'_, T>> {
        match &self.mutex {
            None => self.try_lock().ok_or_else(reentered),
            Some(mutex) => self.lock_shared(mutex),
        }
    }

    /// Gives way to waiting threads, which a thread that polls in a loop would otherwise starve.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        match &self.mutex {
            None => (self.holder.load(Relaxed) == 0).then(|| self.guard(1, None)),
            Some(mutex) => self.try_shared(mutex),
        }
    }

    fn try_shared<'a>(&'a self, mutex: &'a Mutex<()>) -> Option<Guard<'a, T>> {
        if self.waiters.load(Relaxed) > 0 {
            return None;
        }
        try_lock(mutex).map(|held| self.guard(thread_id(), Some(held)))
    }

    fn lock_shared<'a>(&'a self, mutex: &'a Mutex<()>) -> Result<Guard<'a, T>> {
        if let Some(guard) = self.try_shared(mutex) {
            return Ok(guard);
        }
        if self.holder.load(Relaxed) == thread_id() {
            return Err(reentered());
        }
        self.waiters.fetch_add(1, Relaxed);
        let held = mutex.lock().unwrap_or_else(PoisonError::into_inner);
        self.waiters.fetch_sub(1, Relaxed);
        Ok(self.guard(thread_id(), Some(held)))
    }

    #[inline(always)]
    fn guard<'a>(&'a self, holder: usize, held: Option<MutexGuard<'a, ()>>) -> Guard<'a, T> {
        self.holder.store(holder, Relaxed);
        Guard { lock: self, _held: held }
    }
}

fn thread_id() -> usize {
    // SAFETY: the call has no requirements.
    unsafe { libc::pthread_self() as usize }
}

#[cold]
fn reentered() -> Error {
    error!(
        InvalidParam,
        "the context is in use: a reduction callback may not call into it, and overlapping calls \
         from several threads need UCC_THREAD_MULTIPLE"
    )
}

impl<T> Deref for Guard<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: there is one guard at a time.
        unsafe { &*self.lock.value.get() }
    }
}

impl<T> DerefMut for Guard<'_, T> {
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: there is one guard at a time.
        unsafe { &mut *self.lock.value.get() }
    }
}

impl<T> Drop for Guard<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        self.lock.holder.store(0, Relaxed);
    }
}
