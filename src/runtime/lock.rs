//! A mutex that costs one flag while only one thread uses it, and refuses re-entry and forked children.

use crate::error::{Error, Result, error};
use crate::threads::try_lock;
use std::cell::UnsafeCell;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::sync::{Mutex, MutexGuard, Once, PoisonError};

/// One more than the forks that lie between the process that made the first lock and this one.
static PROCESS: AtomicU32 = AtomicU32::new(1);

/// The states of a lock but one: while it is free and has one thread, its state is its process.
const TAKEN: u32 = 0;
const SHARED: u32 = u32::MAX;

extern "C" fn count_fork() {
    PROCESS.fetch_add(1, Relaxed);
}

// Relaxed throughout: the mutex orders all that matters. A thread can only read its own id from
// `holder` if it wrote it, it is `SHARED` before a second thread starts, and the counts are hints.
pub(super) struct Lock<T> {
    state: AtomicU32,
    /// The mutex's guard, kept here so that ours is one word. Only the holder touches it.
    held: UnsafeCell<Option<MutexGuard<'static, ()>>>,
    mutex: Mutex<()>,
    /// Of the mutex, or zero.
    holder: AtomicUsize,
    waiters: AtomicU32,
    visits: AtomicU32,
    process: u32,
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
        let process = PROCESS.load(Relaxed);
        let state = AtomicU32::new(if is_shared { SHARED } else { process });
        Self { state, held, mutex, holder, waiters, visits, process, value: value.into() }
    }

    /// Whether this is a forked child's copy, which can never be locked.
    #[inline(always)]
    pub fn is_inherited(&self) -> bool {
        self.process != PROCESS.load(Relaxed)
    }

    /// Fails if this thread holds the lock already.
    #[inline(always)]
    pub fn lock(&self) -> Result<Guard<'_, T>> {
        self.try_lock().map_or_else(|| self.wait(), Ok)
    }

    /// Gives way to waiting threads, which a thread that polls in a loop would otherwise starve.
    #[inline(always)]
    pub fn try_lock(&self) -> Option<Guard<'_, T>> {
        if self.state.load(Relaxed) != PROCESS.load(Relaxed) {
            return self.visit();
        }
        self.state.store(TAKEN, Relaxed);
        Some(Guard { lock: self })
    }

    #[inline(never)]
    fn visit(&self) -> Option<Guard<'_, T>> {
        self.visits.store(self.visits().wrapping_add(1), Relaxed);
        (self.state.load(Relaxed) == SHARED).then(|| self.try_lock_unseen())?
    }

    /// As [`Self::try_lock`] on a shared lock, but it is no [visit](Self::visits).
    #[inline]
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
        if self.state.load(Relaxed) != SHARED || self.holder.load(Relaxed) == thread_id() {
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
        self.holder.store(0, Relaxed);
        // SAFETY: this thread holds the mutex until what it takes out is dropped.
        drop(unsafe { self.held.get().replace(None) });
    }
}

impl<T> Guard<'_, T> {
    /// Makes the lock fit for a second thread, from now on.
    pub fn share(&mut self) {
        let lock = self.lock;
        if lock.state.swap(SHARED, Relaxed) != SHARED {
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
        match self.lock.state.load(Relaxed) {
            TAKEN => self.lock.state.store(self.lock.process, Relaxed),
            _ => self.lock.unlock(),
        }
    }
}
