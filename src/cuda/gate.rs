//! Holds a client's stream at a gate until a request has ended.
//!
//! Each gate is a word of pinned memory, so gates open in any order. A word only counts up, so it
//! can serve again before the stream has come by.
//!
//! While a gate is shut, a call that waits for the whole device would never return.

use super::driver::Driver;
use super::gpu::{Gpu, Gpus};
use super::kernel::Kernel;
use super::stream::Event;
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
/// How long a host function sleeps between looks at its gate.
const NAP: Duration = Duration::from_micros(20);

/// The shut gates of all contexts. Relaxed: a request's own gate is counted under the lock that it
/// starts under, and for the others it is a hint.
static SHUT: AtomicU32 = AtomicU32::new(0);

/// Whether any stream of the process waits for a request.
pub(crate) fn holds_a_stream() -> bool {
    SHUT.load(Relaxed) > 0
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
    /// `handle` is a default stream, or is live whenever a gate is shut on it.
    pub unsafe fn new(handle: *mut c_void) -> Result<Self> {
        let driver = Driver::loaded().ok_or_else(|| error!(NotSupported, "CUDA is not loaded"))?;
        let (handle, mut context) = (handle.cast(), std::ptr::null_mut());
        // SAFETY: the caller vouches for the stream.
        unsafe { driver.cuStreamGetCtx(handle, &mut context) }.check()?;
        Ok(Self { driver, handle, context })
    }
}

/// It is open once its word has reached `value`. The word lasts as long as its [`Gpus`].
#[derive(Clone, Copy)]
pub(crate) struct Gate {
    word: *const AtomicU32,
    value: u32,
}

impl Gate {
    /// Lets the stream go on. This takes no lock and makes no call to the driver.
    pub fn open(self) {
        // Release: pairs with the stream's wait, and publishes a result in host memory.
        if self.word().swap(self.value, Release) != self.value {
            SHUT.fetch_sub(1, Relaxed);
        }
    }

    fn is_open(self) -> bool {
        // Acquire: pairs with the store in `open`.
        self.word().load(Acquire).wrapping_sub(self.value) as i32 >= 0
    }

    fn word<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the word is freed with its pool, which waits for all streams first.
        unsafe { &*self.word }
    }
}

#[derive(Default)]
pub(super) struct Gates {
    /// The last use of each word.
    all: Vec<Gate>,
    /// Where the search for an open one starts.
    next: usize,
    leases: Vec<Lease>,
}

impl Gates {
    fn grow(&mut self, gpu: &Gpu) -> Result<()> {
        let lease = gpu.lease(Memory::Pinned, WORDS_PER_LEASE * size_of::<u32>())?;
        let first = lease.at as *const AtomicU32;
        self.next = self.all.len();
        self.all.extend((0..WORDS_PER_LEASE).map(|at| {
            let gate = Gate { word: first.wrapping_add(at), value: 0 };
            // Relaxed: no stream knows of the word yet.
            gate.word().store(0, Relaxed);
            gate
        }));
        self.leases.push(lease);
        Ok(())
    }

    fn shut_one(&mut self, gpu: &Gpu) -> Result<Gate> {
        let mut round = (self.next..self.all.len()).chain(0..self.next);
        match round.find(|&at| self.all[at].is_open()) {
            Some(at) => self.next = at,
            None => self.grow(gpu)?,
        }
        let gate = &mut self.all[self.next];
        gate.value = gate.value.wrapping_add(1);
        SHUT.fetch_add(1, Relaxed);
        Ok(*gate)
    }
}

impl Gpus {
    /// Does all that may wait for the device, before the first gate of a stream's context is shut.
    pub fn prepare_gates(&self, stream: ClientStream) -> Result<()> {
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
        if gpu.gates.borrow().all.is_empty() {
            // No later request can load its own: an earlier one's gate may be shut by then.
            Kernel::all().try_for_each(|kernel| gpu.kernels.borrow_mut().load(kernel).map(drop))?;
            // A first copy makes the private stream, and the first slab of each pool.
            let (from, into) = (gpu.lease(Memory::Pinned, 1)?, gpu.lease(Memory::Device, 1)?);
            // SAFETY: both leases are held until the copy has ended.
            unsafe { gpu.copy(into.at, from.at, 1) }?;
            gpu.drain()?;
            gpu.gates.borrow_mut().grow(&gpu)?;
        }
        Ok(gpu)
    }

    /// Ends the stream's work so far with an event, and puts a shut gate behind that.
    pub fn shut_gate(&self, stream: ClientStream) -> Result<(Event, Gate)> {
        let gpu = self.prepared(stream)?;
        let ready = Event::new(&gpu.context)?;
        // SAFETY: the stream is live, and the event was made in its context.
        unsafe { ready.record(stream.handle) }?;
        let gate = gpu.gates.borrow_mut().shut_one(&gpu)?;
        gpu.context.enter(|_| wait_at(gate, stream)).inspect_err(|_| gate.open())?;
        Ok((ready, gate))
    }

    /// Opens the gates of requests that were abandoned, once our work has left their buffers.
    pub fn open_gates(&self) {
        let gpus = self.alive();
        let shut = |gpu: &Gpu| {
            let gates = gpu.gates.borrow();
            gates.all.iter().copied().filter(|gate| !gate.is_open()).collect::<Vec<_>>()
        };
        let gates: Vec<Gate> = gpus.iter().flat_map(|gpu| shut(gpu)).collect();
        if !gates.is_empty() {
            // After an error, no more of that work will run.
            gpus.iter().for_each(|gpu| _ = gpu.drain());
            gates.into_iter().for_each(Gate::open);
        }
    }
}

impl Gpu {
    /// Waits for the private stream, which waits for nobody.
    pub(super) fn drain(&self) -> Result<()> {
        let fence = self.record();
        while !self.has_passed(fence)? {
            std::thread::yield_now();
        }
        Ok(())
    }
}

/// The stream's context is current.
fn wait_at(gate: Gate, ClientStream { driver, handle, .. }: ClientStream) -> Result<()> {
    unsafe extern "C" fn on_the_host(gate: *mut c_void) {
        // SAFETY: this is the box from below, and the driver runs the function once.
        let gate = unsafe { Box::from_raw(gate.cast::<Gate>()) };
        while !gate.is_open() {
            std::thread::sleep(NAP);
        }
    }
    let (word, condition) = (gate.word as u64, CU_STREAM_WAIT_VALUE_GEQ as _);
    // SAFETY: the stream is live, and the device reaches pinned memory at the host's address.
    let status = unsafe { driver.cuStreamWaitValue32_v2(handle, word, gate.value, condition) };
    if !status.is(CUDA_ERROR_NOT_SUPPORTED) {
        return status.check();
    }
    let boxed = Box::into_raw(Box::new(gate));
    // SAFETY: the function calls no CUDA, and owns the box unless it was refused.
    unsafe {
        let status = driver.cuLaunchHostFunc(handle, Some(on_the_host), boxed.cast());
        status.check().inspect_err(|_| drop(Box::from_raw(boxed)))
    }
}
