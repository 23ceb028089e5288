//! Makes a client's stream wait until a request has ended.
//!
//! Each wait is on a word of pinned memory, so waits are released in any order. A word only counts
//! up, so it can serve again before the stream has reached the earlier wait.
//!
//! While a wait is pending, a call that waits for the whole device would never return.

use super::driver::Driver;
use super::gpu::{Gpu, Gpus};
use super::kernel::KernelId;
use super::stream::CudaEvent;
use crate::config::log::log;
use crate::engine::{Device, Lease, Memory};
use crate::error::{Result, error};
use cudarc::driver::sys::CUresult::CUDA_ERROR_NOT_SUPPORTED;
use cudarc::driver::sys::CUstreamWaitValue_flags::CU_STREAM_WAIT_VALUE_GEQ;
use cudarc::driver::sys::{CUcontext, CUstream};
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

const WORDS_PER_LEASE: usize = 256;
/// How long a host function sleeps between looks at its word.
const POLL_INTERVAL: Duration = Duration::from_micros(20);

/// The pending waits of all contexts. Relaxed: a request's own is counted under the lock that it
/// starts under, and for the others it is a hint.
static PENDING: AtomicU32 = AtomicU32::new(0);

/// Whether any stream of the process waits for a request.
pub(crate) fn any_stream_waits() -> bool {
    PENDING.load(Relaxed) > 0
}

/// A stream of the client's.
#[derive(Clone, Copy)]
pub(crate) struct ClientStream {
    driver: &'static Driver,
    handle: CUstream,
    context: CUcontext,
}

impl ClientStream {
    /// # Safety
    ///
    /// `handle` is a default stream, or is live whenever a wait is put on it.
    pub unsafe fn new(handle: *mut c_void) -> Result<Self> {
        let driver = Driver::loaded().ok_or_else(|| error!(NotSupported, "CUDA is not loaded"))?;
        let (handle, mut context) = (handle.cast(), std::ptr::null_mut());
        // SAFETY: the caller vouches for the stream.
        unsafe { driver.cuStreamGetCtx(handle, &mut context) }.check()?;
        Ok(Self { driver, handle, context })
    }
}

/// It is released once its word has reached `value`. The word lasts as long as its [`Gpus`].
#[derive(Clone, Copy)]
pub(crate) struct StreamWait {
    word: *const AtomicU32,
    value: u32,
}

impl StreamWait {
    /// Lets the stream go on. This takes no lock and makes no call to the driver.
    pub fn release(self) {
        // Release: pairs with the stream's wait, and publishes a result in host memory.
        if self.word().swap(self.value, Release) != self.value {
            PENDING.fetch_sub(1, Relaxed);
        }
    }

    fn is_released(self) -> bool {
        // Acquire: pairs with the store in `release`.
        self.word().load(Acquire).wrapping_sub(self.value) as i32 >= 0
    }

    fn word<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the word is freed with its pool, which waits for all streams first.
        unsafe { &*self.word }
    }
}

#[derive(Default)]
pub(super) struct StreamWaits {
    /// The last use of each word.
    all: Vec<StreamWait>,
    /// Where the search for a released one starts.
    next: usize,
    leases: Vec<Lease>,
}

impl StreamWaits {
    fn grow(&mut self, gpu: &Gpu) -> Result<()> {
        let lease = gpu.lease(Memory::Pinned, WORDS_PER_LEASE * size_of::<u32>())?;
        let first = lease.at as *const AtomicU32;
        self.next = self.all.len();
        self.all.extend((0..WORDS_PER_LEASE).map(|at| {
            let wait = StreamWait { word: first.wrapping_add(at), value: 0 };
            // Relaxed: no stream knows of the word yet.
            wait.word().store(0, Relaxed);
            wait
        }));
        self.leases.push(lease);
        Ok(())
    }

    fn take(&mut self, gpu: &Gpu) -> Result<StreamWait> {
        let mut order = (self.next..self.all.len()).chain(0..self.next);
        match order.find(|&at| self.all[at].is_released()) {
            Some(at) => self.next = at,
            None => self.grow(gpu)?,
        }
        let wait = &mut self.all[self.next];
        wait.value = wait.value.wrapping_add(1);
        PENDING.fetch_add(1, Relaxed);
        Ok(*wait)
    }
}

impl Gpus {
    /// Does all that may wait for the device, before the first wait in a stream's context.
    pub fn prepare_waits(&self, stream: ClientStream) -> Result<()> {
        if std::env::var_os("CUDA_DEVICE_MAX_CONNECTIONS").is_some_and(|queues| queues == "1") {
            log!(
                Warn,
                "with CUDA_DEVICE_MAX_CONNECTIONS=1 a triggered post may wait for itself: set it to 32"
            );
        }
        self.prepared(stream).map(drop)
    }

    fn prepared(&self, stream: ClientStream) -> Result<Rc<Gpu>> {
        let gpu = self.in_context(stream.driver, stream.context);
        if gpu.waits.borrow().all.is_empty() {
            // No later request can load its own: an earlier one's wait may be pending by then.
            KernelId::all().try_for_each(|kernel| gpu.kernels()?.load(kernel).map(drop))?;
            // A first copy makes the private stream, and the first slab of each pool.
            let (from, into) = (gpu.lease(Memory::Pinned, 1)?, gpu.lease(Memory::Device, 1)?);
            // SAFETY: both leases are held until the copy has ended.
            unsafe { gpu.copy(into.at, from.at, 1) }?;
            gpu.drain()?;
            gpu.waits.borrow_mut().grow(&gpu)?;
        }
        Ok(gpu)
    }

    /// Ends the stream's work so far with an event, and puts a wait behind that.
    pub fn enqueue_wait(&self, stream: ClientStream) -> Result<(CudaEvent, StreamWait)> {
        let gpu = self.prepared(stream)?;
        let ready = CudaEvent::new(&gpu.context)?;
        // SAFETY: the stream is live, and the event was made in its context.
        unsafe { ready.record(stream.handle) }?;
        let wait = gpu.waits.borrow_mut().take(&gpu)?;
        gpu.context.enter(|_| enqueue(wait, stream)).inspect_err(|_| wait.release())?;
        Ok((ready, wait))
    }

    /// Releases the waits of requests that were abandoned, once our work has left their buffers.
    pub fn release_waits(&self) {
        let gpus = self.alive();
        let mut waits = Vec::from_iter(gpus.iter().flat_map(|gpu| gpu.waits.borrow().all.clone()));
        waits.retain(|wait| !wait.is_released());
        if !waits.is_empty() {
            // After an error, no more of that work will run.
            gpus.iter().for_each(|gpu| _ = gpu.drain());
            waits.into_iter().for_each(StreamWait::release);
        }
    }
}

impl Gpu {
    /// Waits for the private stream, which waits for nobody.
    pub(super) fn drain(&self) -> Result<()> {
        let event = self.record();
        while !self.has_passed(event)? {
            std::thread::yield_now();
        }
        Ok(())
    }
}

/// The stream's context is current.
fn enqueue(wait: StreamWait, ClientStream { driver, handle, .. }: ClientStream) -> Result<()> {
    unsafe extern "C" fn wait_on_host(wait: *mut c_void) {
        // SAFETY: this is the box from below, and the driver runs the function once.
        let wait = unsafe { Box::from_raw(wait.cast::<StreamWait>()) };
        while !wait.is_released() {
            std::thread::sleep(POLL_INTERVAL);
        }
    }
    let (word, condition) = (wait.word as u64, CU_STREAM_WAIT_VALUE_GEQ as _);
    // SAFETY: the stream is live, and the device reaches pinned memory at the host's address.
    let status = unsafe { driver.cuStreamWaitValue32_v2(handle, word, wait.value, condition) };
    if !status.is(CUDA_ERROR_NOT_SUPPORTED) {
        return status.check();
    }
    let boxed = Box::into_raw(Box::new(wait));
    // SAFETY: the function calls no CUDA, and owns the box unless it was refused.
    unsafe {
        let status = driver.cuLaunchHostFunc(handle, Some(wait_on_host), boxed.cast());
        status.check().inspect_err(|_| drop(Box::from_raw(boxed)))
    }
}
