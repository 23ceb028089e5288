//! Loads `libnccl.so.2`, and reads the results of its calls.

use super::sys::*;
use crate::dylib;
use crate::error::{Result, ensure, error};
use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

/// The version that the bindings are of.
const OLDEST: c_int = (NCCL_MAJOR * 10000 + NCCL_MINOR * 100) as c_int;

/// `NCCL_CONFIG_INITIALIZER`, a macro that bindgen cannot read, with `blocking` off.
pub(super) const NON_BLOCKING: ncclConfig_t = ncclConfig_t {
    size: size_of::<ncclConfig_t>(),
    magic: 0xcafe_beef,
    version: OLDEST as _,
    blocking: 0,
    cgaClusterSize: c_int::MIN,
    minCTAs: c_int::MIN,
    maxCTAs: c_int::MIN,
    netName: std::ptr::null(),
};

/// The words of an `ncclUniqueId`.
pub(crate) type UniqueId = [u64; 16];

impl Nccl {
    pub fn load() -> Result<&'static Self> {
        static NCCL: OnceLock<Result<Nccl>> = OnceLock::new();
        let load = || {
            let blocks = std::env::var("NCCL_COMM_BLOCKING").is_ok_and(|value| value == "1");
            ensure!(!blocks, NotSupported, "NCCL_COMM_BLOCKING=1 would make progress wait");
            // SAFETY: every later `libnccl.so.2` keeps the signatures of the bindings.
            let nccl = dylib::load("libnccl.so.2").and_then(|it| unsafe { Self::from_library(it) });
            let nccl = nccl.map_err(|why| error!(NotFound, "cannot load it: {why}"))?;
            let version = nccl.version();
            ensure!(version >= OLDEST, NotSupported, "its version {version} is before {OLDEST}");
            Ok(nccl)
        };
        NCCL.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub fn version(&self) -> c_int {
        let mut version = 0;
        // SAFETY: it writes only the version.
        unsafe { self.ncclGetVersion(&mut version) };
        version
    }

    /// Names a new communicator. One rank makes it for all.
    pub fn new_id(&self) -> Result<UniqueId> {
        let mut id = ncclUniqueId::default();
        // SAFETY: it writes only the id.
        self.has_ended("make an id", unsafe { self.ncclGetUniqueId(&mut id) })?;
        Ok(zerocopy::transmute!(id.internal))
    }

    /// Reads the result of an attempt to do `what`, which may still be going on.
    pub(super) fn has_ended(&self, what: &str, result: ncclResult_t) -> Result<bool> {
        if result == ncclSuccess || result == ncclInProgress {
            return Ok(result == ncclSuccess);
        }
        // SAFETY: both give a string for any argument, which is copied at once.
        let [why, detail] = unsafe {
            [self.ncclGetErrorString(result), self.ncclGetLastError(std::ptr::null_mut())]
                .map(|text| CStr::from_ptr(text).to_string_lossy())
        };
        let joint = if detail.is_empty() { "" } else { ": " };
        Err(error!(Io, "NCCL cannot {what}: {why}{joint}{}", detail.trim_end()))
    }

    /// Whether the last call on a communicator has taken effect.
    ///
    /// # Safety
    ///
    /// `comm` is live.
    pub(super) unsafe fn is_ready(&self, what: &str, comm: ncclComm_t) -> Result<bool> {
        let mut state = 0;
        // SAFETY: the caller's promise.
        self.has_ended(what, unsafe { self.ncclCommGetAsyncError(comm, &mut state) })?;
        self.has_ended(what, state)
    }
}
