//! Threads that end what may wait for the device or for other ranks as it goes.

use crate::cuda::StreamWork;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

/// How long a clean end may wait for the other ranks.
pub(super) const PATIENCE: Duration = Duration::from_secs(2);

/// How long a finalizer sleeps between looks at what it waits for.
pub(super) const NAP: Duration = Duration::from_millis(2);

/// A finalizer's view of its context. Relaxed: the flag publishes nothing.
#[derive(Clone, Default)]
pub(super) struct Finalizer(Arc<AtomicBool>);

impl Finalizer {
    /// Whether the context is being destroyed, and waits for it.
    pub fn is_awaited(&self) -> bool {
        self.0.load(Relaxed)
    }

    /// Makes calls that may wait for the device, once no stream waits for a collective. A context
    /// that is being destroyed does not wait for that.
    pub fn when_quiet(&self, free: impl FnOnce()) {
        let mut excluded = StreamWork::exclude();
        while excluded.is_none() && !self.is_awaited() {
            std::thread::sleep(NAP);
            excluded = StreamWork::exclude();
        }
        free();
    }
}

/// Those of a context. The drop waits for them.
pub(crate) struct Finalizers {
    threads: Mutex<Vec<JoinHandle<()>>>,
    view: Finalizer,
    process: u32,
}

impl Default for Finalizers {
    fn default() -> Self {
        let (threads, view) = Default::default();
        Self { threads, view, process: std::process::id() }
    }
}

impl Finalizers {
    /// Runs `end` on a thread of its own. In a forked child, or with no thread to be had, it is leaked.
    pub(super) fn spawn(&self, end: impl FnOnce(&Finalizer) + Send + 'static) {
        let (end, view) = (std::mem::ManuallyDrop::new(end), self.view.clone());
        if self.process == std::process::id() {
            let end = move || std::mem::ManuallyDrop::into_inner(end)(&view);
            let mut threads = crate::threads::lock(&self.threads);
            threads.retain(|thread| !thread.is_finished());
            threads.extend(crate::threads::spawn("ucc-finalize", end));
        }
    }
}

impl Drop for Finalizers {
    fn drop(&mut self) {
        self.view.0.store(true, Relaxed);
        let threads = std::mem::take(&mut *crate::threads::lock(&self.threads));
        if self.process != std::process::id() {
            return std::mem::forget(threads);
        }
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}
