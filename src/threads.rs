//! Starting threads, and taking mutexes. Poison is ignored, as everywhere in the library.

use crate::{dylib, memory};
use std::io;
use std::mem::MaybeUninit;
use std::sync::{Mutex, MutexGuard, PoisonError, TryLockError};
use std::thread::{Builder, JoinHandle};
use std::time::Duration;

pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(crate) fn try_lock<T>(mutex: &Mutex<T>) -> Option<MutexGuard<'_, T>> {
    match mutex.try_lock() {
        Ok(guard) => Some(guard),
        Err(TryLockError::Poisoned(poisoned)) => Some(poisoned.into_inner()),
        Err(TryLockError::WouldBlock) => None,
    }
}

/// Tries for about this many milliseconds. At exit a lock may never come free: its holder may be
/// this very thread, in a signal handler, or one that a fork left behind.
pub(crate) fn lock_within<G>(millis: u32, try_lock: impl Fn() -> Option<G>) -> Option<G> {
    let wait = || std::thread::sleep(Duration::from_millis(1));
    (0..millis).find_map(|_| try_lock().ok_or_else(wait).ok())
}

/// Starts a thread of the library's own. It takes no signal, and has room for its work however much
/// thread-local data the program has, which the C library takes out of every stack.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    const STACK: usize = 2 << 20;
    // What the standard library keeps for a thread comes from `malloc`, whatever our allocator is.
    memory::works().then_some(()).ok_or(io::ErrorKind::OutOfMemory)?;
    let builder = Builder::new().name(name.into()).stack_size(STACK + thread_local_bytes());
    with_signals_blocked(|| builder.spawn(work))
}

/// The threads that `action` starts inherit a full signal mask.
pub(crate) fn with_signals_blocked<T>(action: impl FnOnce() -> T) -> T {
    let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    // SAFETY: both sets are writable, and each is filled before it is read.
    unsafe {
        libc::sigfillset(all.as_mut_ptr());
        libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        let result = action();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), std::ptr::null_mut());
        result
    }
}

/// That of the program and of all its libraries.
fn thread_local_bytes() -> usize {
    let mut sum = 0;
    dylib::find_map(|object| {
        // SAFETY: the loader vouches for the object's headers.
        let headers =
            unsafe { std::slice::from_raw_parts(object.dlpi_phdr, object.dlpi_phnum.into()) };
        let local = headers.iter().filter(|header| header.p_type == libc::PT_TLS);
        sum += local.map(|header| (header.p_memsz + header.p_align) as usize).sum::<usize>();
        None::<()>
    });
    sum
}
