//! A mutex that costs one flag while only one thread uses it, and refuses re-entry and forked children.

use crate::error::{Error, Result, error};
use crate::threads::try_lock;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// How many forks lie between the process that made the first lock and this one.
static FORKS: AtomicU32 = AtomicU32::new(0);

extern "C" fn count_fork() {
    FORKS.fetch_add(1, Relaxed);
}

// Relaxed throughout: the mutex orders all that matters. A thread can only read its own id from
// `holder` if it wrote it, `is_shared` is set before a second thread starts, and the counts are hints.
pub(super) struct Lock<T> {
    is_shared: AtomicBool,
    /// The mutex's guard, kept here so that ours is one word. Only the holder touches it.
    held: UnsafeCell<Option<MutexGuard<'static, ()>>>,
    mutex: Mutex<()>,
    /// Zero when free.
    holder: AtomicUsize,
    waiters: AtomicU32,
    visits: AtomicU32,
    forks: u32,
    value: UnsafeCell<T>,
}

pub(super) struct Guard<'a, T> {
    lock: &'a Lock<T>,
}

impl<T> Lock<T> {
    /// Unless it `is_shared`, the client promises that its calls never overlap.
    pub fn new(value: T, is_shared: bool) -> Self {
        static HOOK: Once = Once::new();
        // SAFETY: the handler is async-signal-safe, and is removed when this library is unloaded.
        HOOK.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count_fork)) });
        let (held, mutex, holder, waiters, visits) = Default::default();
        let (is_shared, forks, value) = (is_shared.into(), FORKS.load(Relaxed), value.into());
        Self { is_shared, held, mutex, holder, waiters, visits, forks, value }
    }

    /// Whether this is a forked child's copy, which can never be locked.
    #[inline(always)]
    pub fn is_inherited(&self) -> bool {
        self.forks != FORKS.load(Relaxed)
    }

    /// Fails if this thread holds the lock already.
    #[inline(always)]
    pub fn lock(&self) -> Result<Guard<'_, T>> {
        self.try_lock().map_or_else(|| self.wait(), Ok)
    }

    /// Gives way to waiting threads, which a thread that polls in a loop would otherwise starve.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        if self.is_shared.load(Relaxed) {
            self.visits.store(self.visits().wrapping_add(1), Relaxed);
            return self.try_lock_unseen();
        }
        (self.holder.load(Relaxed) == 0 && !self.is_inherited()).then(|| {
            self.holder.store(1, Relaxed);
            Guard { lock: self }
        })
    }

    /// As [`Self::try_lock`] on a shared lock, but it is no [visit](Self::visits).
    #[inline(never)]
    pub fn try_lock_unseen(&self) -> Option<Guard<'_, T>> {
        if self.waiters.load(Relaxed) > 0 || self.is_inherited() {
            return None;
        }
        try_lock(&self.mutex).map(|held| self.keep(held)).map(|()| Guard { lock: self })
    }

    /// Changes whenever a thread asks for a shared lock.
    pub fn visits(&self) -> u32 {
        self.visits.load(Relaxed)
    }

    #[cold]
    fn wait(&self) -> Result<Guard<'_, T>> {
        if self.is_inherited() {
            return Err(inherited());
        }
        if !self.is_shared.load(Relaxed) || self.holder.load(Relaxed) == thread_id() {
            return Err(error!(
                InvalidParam,
                "the context is in use: a reduction callback may not call into it, and overlapping \
                 calls from several threads need UCC_THREAD_MULTIPLE"
            ));
        }
        self.waiters.fetch_add(1, Relaxed);
        let held = self.mutex.lock().unwrap_or_else(PoisonError::into_inner);
        self.waiters.fetch_sub(1, Relaxed);
        self.keep(held);
        Ok(Guard { lock: self })
    }

    fn keep(&self, held: MutexGuard<'_, ()>) {
        self.holder.store(thread_id(), Relaxed);
        // SAFETY: this thread holds the mutex, and our guard, which borrows it, takes this out again.
        unsafe { self.held.get().cast::<Option<MutexGuard<'_, ()>>>().write(Some(held)) };
    }

    #[inline(never)]
    fn unlock(&self) {
        // SAFETY: this thread holds the mutex until what it takes out is dropped.
        drop(unsafe { self.held.get().replace(None) });
    }
}

impl<T> Guard<'_, T> {
    /// Makes the lock fit for a second thread, from now on.
    pub fn share(&mut self) {
        let lock = self.lock;
        if !lock.is_shared.swap(true, Relaxed) {
            lock.keep(lock.mutex.lock().unwrap_or_else(PoisonError::into_inner));
        }
    }
}

fn thread_id() -> usize {
    // SAFETY: the call has no requirements.
    unsafe { libc::pthread_self() as usize }
}

pub(super) fn inherited() -> Error {
    error!(
        InvalidParam,
        "the context belongs to this process's parent: a forked child needs its own"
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
        if self.lock.is_shared.load(Relaxed) {
            self.lock.unlock();
        }
    }
}
