//! A non-blocking communicator and its stream.
//!
//! Ending one may wait for the device or for other ranks, so a thread of its own does that.

use super::library::{NON_BLOCKING, UniqueId};
use super::sys::{Nccl, ncclComm_t, ncclUniqueId};
use super::work::NcclWork;
use crate::config::log::log;
use crate::cuda::{CudaContext, Stream};
use crate::engine::DeviceEvent;
use crate::error::Result;
use crate::topo::Rank;
use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long a clean end may wait for the other ranks, before it becomes an abort.
const FINALIZE_TIMEOUT: Duration = Duration::from_secs(2);

/// The threads that are ending communicators. The drop waits for them.
pub(crate) struct Finalizers {
    threads: RefCell<Vec<JoinHandle<()>>>,
    process: u32,
}

impl Default for Finalizers {
    fn default() -> Self {
        Self { threads: RefCell::default(), process: std::process::id() }
    }
}

impl Finalizers {
    /// A forked child has neither our threads nor NCCL's.
    fn are_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Drop for Finalizers {
    fn drop(&mut self) {
        let threads = self.threads.take();
        if self.are_inherited() {
            return std::mem::forget(threads);
        }
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

pub(crate) struct NcclComm {
    nccl: &'static Nccl,
    /// Null once it is being ended. Boxed, as NCCL's own thread may write it during set-up.
    handle: Box<ncclComm_t>,
    pub context: Rc<CudaContext>,
    stream: Stream,
    /// Whether all that was asked of it is known to have ended well.
    is_idle: bool,
    /// Follows the work, once that is on the stream.
    event: Option<DeviceEvent>,
    aborting: Option<JoinHandle<()>>,
    finalizers: Rc<Finalizers>,
}

impl NcclComm {
    pub fn new(nccl: &'static Nccl, context: Rc<CudaContext>, finalizers: Rc<Finalizers>) -> Self {
        let (handle, stream) = (Box::new(null_mut()), Stream::new(context.clone()));
        let (is_idle, event, aborting) = Default::default();
        Self { nccl, handle, context, stream, is_idle, event, aborting, finalizers }
    }

    /// Starts to connect to the other ranks.
    pub fn join(&mut self, id: UniqueId, me: Rank, size: u32) -> Result<()> {
        let (nccl, handle, mut config) = (self.nccl, &raw mut *self.handle, NON_BLOCKING);
        let id = ncclUniqueId { internal: zerocopy::transmute!(id) };
        self.stream.enqueue(|_, _| {
            // SAFETY: the GPU's context is current, and the config is copied.
            let result = crate::fenv::isolated(|| unsafe {
                nccl.ncclCommInitRankConfig(handle, size as _, id, me.0 as _, &mut config)
            });
            nccl.has_ended("start", result).map(drop)
        })
    }

    pub fn has_joined(&self) -> Result<bool> {
        // SAFETY: `join` has made the handle.
        unsafe { self.nccl.is_ready("start", *self.handle) }
    }

    /// # Safety
    ///
    /// The communicator has joined and has ended its earlier work. The buffers stay valid until
    /// [`Self::has_ended`] or [`Self::abort`] says so.
    pub unsafe fn launch(&mut self, work: &NcclWork) -> Result<()> {
        (self.is_idle, self.event) = (false, None);
        // SAFETY: the caller's promise, and the stream is of the communicator's GPU.
        self.stream.enqueue(|_, stream| unsafe { work.issue(self.nccl, *self.handle, stream) })
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        // SAFETY: the handle is live.
        let is_ready = |_: &_| unsafe { self.nccl.is_ready("run the call", *self.handle) };
        // Until NCCL is ready, its kernel may not be on the stream.
        if !self.context.enter(is_ready)? {
            return Ok(false);
        }
        let event = *self.event.get_or_insert_with(|| self.stream.record());
        // A kernel that gives up also ends, so the error is asked for again.
        self.is_idle = self.stream.has_passed(event)? && self.context.enter(is_ready)?;
        Ok(self.is_idle)
    }

    /// Ends its work by force. Call it until it says that no buffer can be touched any more.
    pub fn abort(&mut self) -> bool {
        self.start_abort();
        self.aborting.as_ref().is_none_or(JoinHandle::is_finished)
            && self.stream.is_idle() != Ok(false)
    }

    fn start_abort(&mut self) {
        if !self.handle.is_null() {
            self.aborting = self.end_in_thread(false);
        }
    }

    fn end_in_thread(&mut self, cleanly: bool) -> Option<JoinHandle<()>> {
        let (nccl, handle) = (self.nccl, std::mem::replace(&mut *self.handle, null_mut()));
        let (address, context) = (handle.expose_provenance(), self.context.to_ref());
        let end = move || {
            // On a thread without a context, NCCL would create one on GPU 0.
            let _current = context.enter();
            let handle = std::ptr::with_exposed_provenance_mut(address);
            // SAFETY: the handle is live, and nothing else has it now.
            unsafe {
                if !(cleanly && finalize(nccl, handle)) {
                    nccl.ncclCommAbort(handle);
                }
            }
        };
        crate::threads::spawn("ucc-nccl-end", end).inspect_err(|_| end()).ok()
    }
}

/// Says whether the communicator is gone.
///
/// # Safety
///
/// `handle` is live and idle.
unsafe fn finalize(nccl: &Nccl, handle: ncclComm_t) -> bool {
    let deadline = Instant::now() + FINALIZE_TIMEOUT;
    // SAFETY: the caller's promise.
    unsafe {
        let mut ended = nccl.has_ended("finalize", nccl.ncclCommFinalize(handle));
        while ended == Ok(false) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
            ended = nccl.is_ready("finalize", handle);
        }
        if ended != Ok(true) {
            log!(Debug, "aborting an NCCL communicator that did not finalize: {ended:?}");
            return false;
        }
        nccl.ncclCommDestroy(handle);
    }
    true
}

impl Drop for NcclComm {
    fn drop(&mut self) {
        if self.finalizers.are_inherited() || !self.context.is_alive() {
            return;
        }
        if self.is_idle && !self.handle.is_null() {
            let thread = self.end_in_thread(true);
            let mut threads = self.finalizers.threads.borrow_mut();
            threads.retain(|thread| !thread.is_finished());
            threads.extend(thread);
        }
        // NCCL must have let go of the stream before that is destroyed.
        self.start_abort();
        self.aborting.take().map(JoinHandle::join);
    }
}
