//! Threads that end what may wait for the device or for other ranks as it goes.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

/// How long a clean end may wait for the other ranks.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

/// Those of a context. The drop waits for them.
pub(crate) struct Finalizers {
    threads: Mutex<Vec<JoinHandle<()>>>,
    /// Relaxed: it publishes nothing.
    are_awaited: Arc<AtomicBool>,
    process: u32,
}

impl Default for Finalizers {
    fn default() -> Self {
        let (threads, are_awaited) = Default::default();
        Self { threads, are_awaited, process: std::process::id() }
    }
}

impl Finalizers {
    /// Runs `end` on a thread of its own. It is given a way to ask whether the context waits for it.
    /// In a forked child, or if there is no thread to be had, it is leaked.
    pub(super) fn spawn(&self, end: impl FnOnce(&dyn Fn() -> bool) + Send + 'static) {
        let (end, are_awaited) = (std::mem::ManuallyDrop::new(end), self.are_awaited.clone());
        if self.process == std::process::id() {
            let end =
                move || std::mem::ManuallyDrop::into_inner(end)(&|| are_awaited.load(Relaxed));
            let mut threads = crate::threads::lock(&self.threads);
            threads.retain(|thread| !thread.is_finished());
            threads.extend(crate::threads::spawn("ucc-finalize", end));
        }
    }
}

impl Drop for Finalizers {
    fn drop(&mut self) {
        self.are_awaited.store(true, Relaxed);
        let threads = std::mem::take(&mut *crate::threads::lock(&self.threads));
        if self.process != std::process::id() {
            return std::mem::forget(threads);
        }
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
