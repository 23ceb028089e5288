//! A non-blocking communicator. Only `join` and `launch` call the CUDA driver on the caller's thread.

use super::library::{NON_BLOCKING, UniqueId};
use super::sys::{Nccl, ncclComm_t, ncclUniqueId};
use super::work::NcclWork;
use crate::config::log::log;
use crate::cuda::CudaContext;
use crate::error::{Result, error};
use crate::threads::{lock, try_lock};
use crate::topo::Rank;
use crate::transport::finalizers::{Finalizers, NAP, PATIENCE};
use cudarc::driver::sys::CUstream;
use std::ptr::null_mut;
use std::sync::{Arc, Mutex};
use std::time::Instant;

/// Boxed, as NCCL's own thread may write it during set-up.
struct Handle(Box<ncclComm_t>);

// SAFETY: any thread may use a communicator, one at a time.
unsafe impl Send for Handle {}

pub(crate) struct NcclComm {
    nccl: &'static Nccl,
    /// `None` once it is being ended.
    handle: Mutex<Option<Handle>>,
    context: Arc<CudaContext>,
    /// The thread that ends it holds a clone.
    ending: Arc<()>,
    finalizers: Arc<Finalizers>,
}

impl NcclComm {
    /// Starts to connect to the other ranks. It [is ready](Self::is_ready) when it has.
    pub fn join(
        (nccl, id): (&'static Nccl, UniqueId),
        (me, size): (Rank, u32),
        context: Arc<CudaContext>,
        finalizers: Arc<Finalizers>,
    ) -> Result<Self> {
        let (mut handle, mut config) = (Handle(Box::new(null_mut())), NON_BLOCKING);
        let (at, id) = (&raw mut *handle.0, ncclUniqueId { internal: zerocopy::transmute!(id) });
        let comm = Self {
            nccl,
            handle: Mutex::new(Some(handle)),
            context,
            ending: Arc::default(),
            finalizers,
        };
        let started = comm.context.enter(|_| {
            // SAFETY: the GPU's context is current, and the config is copied.
            let result = crate::fenv::isolated(|| unsafe {
                nccl.ncclCommInitRankConfig(at, size as _, id, me.0 as _, &mut config)
            });
            nccl.has_ended("start", result)
        });
        started.inspect_err(|_| _ = comm.abort()).map(|_| comm)
    }

    /// Whether what was last asked of it, to do `what`, has taken effect. It never waits.
    pub fn is_ready(&self, what: &str) -> Result<bool> {
        let Some(handle) = try_lock(&self.handle) else { return Ok(false) };
        // SAFETY: the handle is live.
        unsafe { self.nccl.is_ready(what, *handle.as_ref().ok_or_else(aborted)?.0) }
    }

    /// The work is on the stream once the communicator is ready again.
    ///
    /// # Safety
    ///
    /// The communicator is ready. The stream is of its GPU, and so are the buffers, which stay valid
    /// until the stream has run the work.
    pub unsafe fn launch(&self, work: &NcclWork, stream: CUstream) -> Result<()> {
        self.context.enter(|_| {
            let handle = lock(&self.handle);
            // SAFETY: the caller's promise.
            unsafe { work.issue(self.nccl, *handle.as_ref().ok_or_else(aborted)?.0, stream) }
        })
    }

    /// Has its kernels give up. Call it until it says that this is under way.
    pub fn abort(&self) -> bool {
        try_lock(&self.handle).map(|mut handle| self.end(handle.take(), false)).is_some()
    }

    /// Whether no thread is still ending it. Until then, NCCL's own may yet launch.
    pub fn is_quiet(&self) -> bool {
        Arc::strong_count(&self.ending) == 1
    }

    fn end(&self, handle: Option<Handle>, cleanly: bool) {
        let Some(handle) = handle.filter(|it| !it.0.is_null()) else { return };
        let (nccl, context) = (self.nccl, self.context.clone());
        let ending = self.ending.clone();
        self.finalizers.spawn(move |finalizer| {
            let (Handle(handle), _ending) = &(handle, ending);
            // On a thread without a context, NCCL would create one on GPU 0.
            let Some(_current) = context.make_current() else { return };
            // SAFETY: the handle is live, and nothing else has it now.
            unsafe {
                match cleanly.then(|| finalize(nccl, **handle)) {
                    None => _ = nccl.ncclCommAbort(**handle),
                    Some(false) => finalizer.when_quiet(|| _ = nccl.ncclCommAbort(**handle)),
                    Some(true) => finalizer.when_quiet(|| _ = nccl.ncclCommDestroy(**handle)),
                }
            }
        });
    }
}

fn aborted() -> crate::error::Error {
    error!(Io, "NCCL's communicator was aborted after an earlier failure")
}

/// Says whether the communicator may be destroyed.
///
/// # Safety
///
/// `handle` is live and idle.
unsafe fn finalize(nccl: &Nccl, handle: ncclComm_t) -> bool {
    let deadline = Instant::now() + PATIENCE;
    // SAFETY: the caller's promise.
    unsafe {
        let mut ended = nccl.has_ended("finalize", nccl.ncclCommFinalize(handle));
        while ended == Ok(false) && Instant::now() < deadline {
            std::thread::sleep(NAP);
            ended = nccl.is_ready("finalize", handle);
        }
        if ended != Ok(true) {
            log!(Debug, "aborting an NCCL communicator that did not finalize: {ended:?}");
        }
        ended == Ok(true)
    }
}

impl Drop for NcclComm {
    fn drop(&mut self) {
        let is_sound = self.is_ready("end") == Ok(true);
        self.end(lock(&self.handle).take(), is_sound);
    }
}
