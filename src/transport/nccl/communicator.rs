//! A non-blocking communicator and its stream.
//!
//! Ending one may wait for the device or for other ranks, so a thread of its own does that.

use super::library::{Comm, Config, Id, Nccl};
use super::work::Work;
use crate::config::log::log;
use crate::cuda::{Context, Stream};
use crate::engine::{Fence, Home};
use crate::error::Result;
use crate::topo::Rank;
use std::cell::RefCell;
use std::ptr::null_mut;
use std::rc::Rc;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

/// How long a clean end may wait for the other ranks, before it becomes an abort.
const PATIENCE: Duration = Duration::from_secs(2);

/// The threads that are ending communicators. The drop waits for them.
pub(crate) struct Retirees {
    threads: RefCell<Vec<JoinHandle<()>>>,
    process: u32,
}

impl Default for Retirees {
    fn default() -> Self {
        Self { threads: RefCell::default(), process: std::process::id() }
    }
}

impl Retirees {
    /// A forked child has neither our threads nor NCCL's.
    fn are_inherited(&self) -> bool {
        self.process != std::process::id()
    }
}

impl Drop for Retirees {
    fn drop(&mut self) {
        let threads = self.threads.take();
        if self.are_inherited() {
            return std::mem::forget(threads);
        }
        threads.into_iter().for_each(|thread| _ = thread.join());
    }
}

pub(crate) struct Communicator {
    nccl: &'static Nccl,
    /// Null once it is being ended. Boxed, as NCCL's own thread may write it during set-up.
    handle: Box<Comm>,
    pub context: Rc<Context>,
    stream: Stream,
    /// Whether all that was asked of it is known to have ended well.
    at_rest: bool,
    /// Follows the work, once that is on the stream.
    fence: Option<Fence>,
    aborting: Option<JoinHandle<()>>,
    retirees: Rc<Retirees>,
}

impl Communicator {
    pub fn new(nccl: &'static Nccl, context: Rc<Context>, retirees: Rc<Retirees>) -> Self {
        let (handle, stream) = (Box::new(null_mut()), Stream::new(context.clone()));
        Self {
            nccl,
            handle,
            context,
            stream,
            at_rest: false,
            fence: None,
            aborting: None,
            retirees,
        }
    }

    /// Starts to meet the other ranks.
    pub fn join(&mut self, id: Id, me: Rank, size: u32) -> Result<()> {
        let (nccl, handle, mut config) = (self.nccl, &raw mut *self.handle, Config::NON_BLOCKING);
        self.stream.with_handle(|_| {
            // SAFETY: the GPU's context is current, and the config is copied.
            let result = crate::fenv::isolated(|| unsafe {
                (nccl.ncclCommInitRankConfig)(handle, size as _, id, me.0 as _, &mut config)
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
    pub unsafe fn launch(&mut self, work: &Work) -> Result<()> {
        (self.at_rest, self.fence) = (false, None);
        // SAFETY: the caller's promise, and the stream is of the communicator's GPU.
        self.stream.with_handle(|stream| unsafe { work.issue(self.nccl, *self.handle, stream) })
    }

    pub fn has_ended(&mut self) -> Result<bool> {
        // SAFETY: the handle is live.
        let is_ready = |_: &_| unsafe { self.nccl.is_ready("run the call", *self.handle) };
        // Until NCCL is ready, its kernel may not be on the stream.
        if !self.context.enter(is_ready)? {
            return Ok(false);
        }
        let fence = *self.fence.get_or_insert_with(|| self.stream.fence());
        // A kernel that gives up also ends, so the error is asked for again.
        self.at_rest = self.stream.has_passed(fence)? && self.context.enter(is_ready)?;
        Ok(self.at_rest)
    }

    /// Ends its work by force. Call it until it says that no buffer can be touched any more.
    pub fn abort(&mut self) -> bool {
        self.start_abort();
        self.aborting.as_ref().is_none_or(JoinHandle::is_finished)
            && self.stream.is_idle() != Ok(false)
    }

    fn start_abort(&mut self) {
        if !self.handle.is_null() {
            self.aborting = self.retire(false);
        }
    }

    fn retire(&mut self, cleanly: bool) -> Option<JoinHandle<()>> {
        let (nccl, handle) = (self.nccl, std::mem::replace(&mut *self.handle, null_mut()));
        let (address, key) = (handle.expose_provenance(), self.context.key());
        let end = move || {
            // On a thread without a context, NCCL would create one on GPU 0.
            let _visit = key.enter();
            let handle = std::ptr::with_exposed_provenance_mut(address);
            // SAFETY: the handle is live, and nothing else has it now.
            unsafe {
                if !(cleanly && finalize(nccl, handle)) {
                    (nccl.ncclCommAbort)(handle);
                }
            }
        };
        thread::Builder::new().name("ucc-nccl-end".into()).spawn(end).inspect_err(|_| end()).ok()
    }
}

/// Says whether the communicator is gone.
///
/// # Safety
///
/// `handle` is live and at rest.
unsafe fn finalize(nccl: &Nccl, handle: Comm) -> bool {
    let deadline = Instant::now() + PATIENCE;
    // SAFETY: the caller's promise.
    unsafe {
        let mut ended = nccl.has_ended("finalize", (nccl.ncclCommFinalize)(handle));
        while ended == Ok(false) && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
            ended = nccl.is_ready("finalize", handle);
        }
        if ended != Ok(true) {
            log!(Debug, "aborting an NCCL communicator that did not finalize: {ended:?}");
            return false;
        }
        (nccl.ncclCommDestroy)(handle);
    }
    true
}

impl Drop for Communicator {
    fn drop(&mut self) {
        if self.retirees.are_inherited() || !self.context.is_alive() {
            return;
        }
        if self.at_rest && !self.handle.is_null() {
            let thread = self.retire(true);
            let mut threads = self.retirees.threads.borrow_mut();
            threads.retain(|thread| !thread.is_finished());
            threads.extend(thread);
        }
        // NCCL must have let go of the stream before that is destroyed.
        self.start_abort();
        self.aborting.take().map(JoinHandle::join);
    }
}
