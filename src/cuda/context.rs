//! A CUDA context of the client's, which it may destroy or reset while we still hold objects in it.

use super::driver::{Driver, DriverResult};
use super::pointer::DeviceLocation;
use crate::config::log::log;
use crate::error::{Result, ensure, error};
use cudarc::driver::sys::{CUcontext, CUdevice, CUstreamCaptureMode};
use std::ptr::null_mut;
use std::sync::{Arc, OnceLock};

pub(crate) struct CudaContext {
    pub driver: &'static Driver,
    pub handle: CUcontext,
    /// The address and id of an allocation that goes when the context does. A reset keeps the
    /// handle, and the driver may crash on a stream from before it.
    sentinel: OnceLock<(u64, u64)>,
}

// SAFETY: a context may be current on any number of threads.
unsafe impl Send for CudaContext {}
// SAFETY: as above.
unsafe impl Sync for CudaContext {}

impl CudaContext {
    pub fn new(driver: &'static Driver, handle: CUcontext) -> Self {
        Self { driver, handle, sentinel: OnceLock::new() }
    }

    /// The context to work in for some memory. It exists already.
    pub fn handle_for(driver: &Driver, location: DeviceLocation) -> Result<CUcontext> {
        let DeviceLocation { mut context, ordinal, .. } = location;
        if !context.is_null() {
            return Ok(context);
        }
        let mut device = 0;
        // SAFETY: it writes only the device.
        unsafe { driver.cuDeviceGet(&mut device, ordinal) }.check()?;
        match primary_context(driver, device)? {
            Some(primary) => context = primary,
            // SAFETY: it writes only the context.
            None => unsafe { driver.cuCtxGetCurrent(&mut context) }.check()?,
        }
        ensure!(
            !context.is_null(),
            NoResource,
            "a buffer is on GPU {ordinal}, which has no context"
        );
        Ok(context)
    }

    /// Its GPU's UUID, if it is the context that libraries on the CUDA runtime work in.
    pub fn primary_uuid(&self) -> Result<u128> {
        let (mut device, mut uuid) = (0, 0u128);
        // SAFETY: these write only the variables given, and a UUID is 16 bytes.
        let primary = self.enter(|driver| unsafe {
            driver.cuCtxGetDevice(&mut device).check()?;
            driver.cuDeviceGetUuid_v2((&raw mut uuid).cast(), device).check()?;
            primary_context(driver, device)
        })?;
        let is_primary = primary == Some(self.handle);
        ensure!(is_primary, NotSupported, "a buffer is outside the primary context");
        Ok(uuid)
    }

    pub fn is_alive(&self) -> bool {
        let is_there =
            |&(at, id)| self.driver.allocation_at(at).is_some_and(|found| found.id == id);
        self.sentinel.get().is_none_or(is_there)
    }

    /// Runs `calls` with this context current, and leaves the thread as it was.
    pub fn enter<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the client keeps the context of a buffer while a request uses that.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.handle) }.check()?;
        let result = self.allocate_sentinel().and_then(|()| calls(self.driver));
        // SAFETY: this undoes the push.
        let popped = unsafe { self.driver.cuCtxPopCurrent_v2(&mut null_mut()) }.check();
        result.and_then(|value| popped.map(|()| value))
    }

    /// The same for a call that would otherwise fail, and spoil a graph that the client is capturing.
    fn enter_relaxed(&self, call: impl FnOnce(&Driver) -> DriverResult) -> Result<()> {
        let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        self.enter(|driver| {
            // SAFETY: it writes only the mode.
            let mut swap =
                || unsafe { driver.cuThreadExchangeStreamCaptureMode(&mut mode) }.check();
            swap()?;
            call(driver).check().and(swap())
        })
    }

    /// The thread is in the context until the result is dropped. `None` if that is gone.
    pub fn make_current(&self) -> Option<ContextGuard> {
        self.is_alive().then_some(())?;
        // SAFETY: the context lives, as its sentinel does.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.handle) }.check().ok()?;
        Some(ContextGuard(self.driver))
    }

    /// Makes something in this context.
    ///
    /// # Safety
    ///
    /// `free` undoes `make`, and may be called when the result is dropped.
    pub(super) unsafe fn create<H: Copy + Default>(
        self: &Arc<Self>,
        make: impl FnOnce(&Driver, &mut H) -> DriverResult,
        free: unsafe fn(&Driver, H) -> DriverResult,
    ) -> Result<Owned<H>> {
        let mut handle = H::default();
        self.enter_relaxed(|driver| make(driver, &mut handle))?;
        Ok(Owned { context: self.clone(), handle, free })
    }

    /// Frees something of ours, unless it went with the context.
    fn clean_up(&self, call: impl FnOnce(&Driver) -> DriverResult) {
        if self.is_alive()
            && let Err(error) = self.enter_relaxed(call)
        {
            log!(Debug, "while cleaning up: {error}");
        }
    }

    fn allocate_sentinel(&self) -> Result<()> {
        if self.sentinel.get().is_none() {
            let mut at = 0;
            // SAFETY: the context is current.
            unsafe { self.driver.cuMemAlloc_v2(&mut at, 1) }.check()?;
            let made = self.driver.allocation_at(at);
            let made = made.ok_or_else(|| error!(NoResource, "CUDA has no unified addressing"))?;
            self.sentinel.get_or_init(|| (at, made.id));
        }
        Ok(())
    }
}

impl Drop for CudaContext {
    fn drop(&mut self) {
        if let Some(&(at, _)) = self.sentinel.get() {
            // SAFETY: the allocation is ours, and was never used.
            self.clean_up(|driver| unsafe { driver.cuMemFree_v2(at) });
        }
    }
}

/// `None` unless it is active.
fn primary_context(driver: &Driver, device: CUdevice) -> Result<Option<CUcontext>> {
    let (mut flags, mut active, mut context) = (0, 0, null_mut());
    // SAFETY: these write only the variables given. An active context has another holder, so the
    // release leaves it alive.
    unsafe {
        driver.cuDevicePrimaryCtxGetState(device, &mut flags, &mut active).check()?;
        if active != 0 {
            driver.cuDevicePrimaryCtxRetain(&mut context, device).check()?;
            driver.cuDevicePrimaryCtxRelease_v2(device).check()?;
        }
    }
    Ok((active != 0).then_some(context))
}

/// An allocation, mapping, module, stream or event of ours, which is freed when this is dropped.
pub(crate) struct Owned<H: Copy> {
    pub context: Arc<CudaContext>,
    pub handle: H,
    free: unsafe fn(&Driver, H) -> DriverResult,
}

// SAFETY: the driver's objects belong to a context, and to no thread.
unsafe impl<H: Copy> Send for Owned<H> {}
// SAFETY: as above, and this only hands out the handle.
unsafe impl<H: Copy> Sync for Owned<H> {}

impl<H: Copy> Drop for Owned<H> {
    fn drop(&mut self) {
        // SAFETY: the promise made to `create`.
        self.context.clean_up(|driver| unsafe { (self.free)(driver, self.handle) });
    }
}

pub(crate) struct ContextGuard(&'static Driver);

impl Drop for ContextGuard {
    fn drop(&mut self) {
        // SAFETY: this undoes the push.
        _ = unsafe { self.0.cuCtxPopCurrent_v2(&mut null_mut()) };
    }
}
