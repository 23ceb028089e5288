//! A stream of the client's, on which collectives are enqueued.

use super::command::Command;
use super::driver::Driver;
use super::flag::Stop;
use super::gpu::{Gpu, Gpus};
use crate::error::{Result, error};
use crate::threads::lock;
use cudarc::driver::sys::CUstream;
use std::ffi::c_void;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard};

/// How many there are in the process. Relaxed: it guards no data.
static LIVE: AtomicU32 = AtomicU32::new(0);

/// Whether a stream of the client's may be waiting for one of our collectives, now or soon. Nothing
/// that such a collective needs may then wait for the whole device.
pub(crate) fn serves_streams() -> bool {
    LIVE.load(Relaxed) > 0
}

/// The collectives on the process's streams that have not ended. It goes up only under the lock.
/// Relaxed: it guards no data.
static UNDER_WAY: (AtomicU32, Mutex<()>) = (AtomicU32::new(0), Mutex::new(()));

/// A collective on a stream of the client's, from before its work is enqueued.
pub(crate) struct StreamWork(());

impl Default for StreamWork {
    fn default() -> Self {
        let _lock = lock(&UNDER_WAY.1);
        UNDER_WAY.0.fetch_add(1, Relaxed);
        Self(())
    }
}

impl StreamWork {
    /// Keeps any from starting while the result is held, unless one is under way. A call that waits
    /// for the device holds the driver's lock, and would block the post that such work may wait for.
    pub fn exclude() -> Option<MutexGuard<'static, ()>> {
        Some(lock(&UNDER_WAY.1)).filter(|_| UNDER_WAY.0.load(Relaxed) == 0)
    }
}

impl Drop for StreamWork {
    fn drop(&mut self) {
        UNDER_WAY.0.fetch_sub(1, Relaxed);
    }
}

/// Its execution engine holds it, and so does each collective on it.
pub(crate) struct ClientStream {
    pub gpu: Arc<Gpu>,
    pub handle: CUstream,
}

// SAFETY: any thread may use a stream.
unsafe impl Send for ClientStream {}
// SAFETY: as above.
unsafe impl Sync for ClientStream {}

impl ClientStream {
    /// The first for a GPU loads every kernel, which may wait for the device.
    ///
    /// # Safety
    ///
    /// `handle` is a default stream, or is live whenever it is asked or given anything.
    pub unsafe fn new(gpus: &Gpus, handle: *mut c_void) -> Result<Self> {
        let driver = Driver::loaded().ok_or_else(|| error!(NotSupported, "CUDA is not loaded"))?;
        let (handle, mut context) = (handle.cast(), std::ptr::null_mut());
        // SAFETY: the caller vouches for the stream.
        unsafe { driver.cuStreamGetCtx(handle, &mut context) }.check()?;
        let gpu = gpus.in_context(driver, context);
        gpu.load_kernels()?;
        if gpu.stop.get().is_none() {
            _ = gpu.stop.set(Stop::new(&gpu)?);
        }
        LIVE.fetch_add(1, Relaxed);
        Ok(Self { gpu, handle })
    }

    /// That of its GPU.
    pub fn stop(&self) -> &Stop {
        self.gpu.stop.get().expect("`new` has made it")
    }

    /// Whether its work goes into a graph.
    pub fn is_capturing(&self) -> Result<bool> {
        let mut status = 0u32;
        // SAFETY: the stream is live, and the call writes only the status.
        self.gpu.context.enter(|driver| unsafe {
            driver.cuStreamIsCapturing(self.handle, (&raw mut status).cast()).check()
        })?;
        Ok(status != 0)
    }

    /// # Safety
    ///
    /// The GPU can reach all that the commands name until it has run them.
    pub unsafe fn enqueue(&self, commands: &[Command]) -> Result<()> {
        // SAFETY: the caller's promise, and that made to `new`.
        unsafe { self.gpu.enqueue(self.handle, commands, Some(self.stop())) }
    }
}

impl Drop for ClientStream {
    fn drop(&mut self) {
        LIVE.fetch_sub(1, Relaxed);
    }
}
