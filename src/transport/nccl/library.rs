//! Opens `libnccl.so.2`, once and for good. A copy that the process has loaded already is shared.
//!
//! cudarc's loader never tries that name. Results and enums are integers, as NCCL may add to them.

use crate::error::{Result, ensure, error};
use cudarc::driver::sys::CUstream;
use libloading::Library;
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::OnceLock;

/// The version whose [`Config`] this is. Later ones take it too.
const OLDEST: c_int = 21700;
const IN_PROGRESS: c_int = 7;

pub(super) type Comm = *mut c_void;

/// `ncclUniqueId`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(crate) struct Id(pub [u8; 128]);

#[repr(C)]
pub(super) struct Config {
    size: usize,
    magic: c_uint,
    version: c_int,
    blocking: c_int,
    /// The cluster size, and the least and most blocks.
    tuning: [c_int; 3],
    net_name: *const c_char,
}

impl Config {
    pub const NON_BLOCKING: Self = Self {
        size: size_of::<Self>(),
        magic: 0xcafe_beef,
        version: OLDEST,
        blocking: 0,
        tuning: [c_int::MIN; 3],
        net_name: std::ptr::null(),
    };
}

macro_rules! calls {
    ($($name:ident($($argument:ident: $type:ty),*) -> $result:ty;)*) => {
        #[expect(non_snake_case, reason = "NVIDIA's names")]
        pub(crate) struct Nccl {
            $(pub(super) $name: unsafe extern "C" fn($($argument: $type),*) -> $result,)*
            _library: Library,
        }

        impl Nccl {
            fn open() -> Result<Self, libloading::Error> {
                // SAFETY: these are the signatures of nccl.h, and the library outlives them.
                unsafe {
                    let library = Library::new("libnccl.so.2")?;
                    Ok(Self { $($name: *library.get(stringify!($name).as_bytes())?,)* _library: library })
                }
            }
        }
    };
}

// c_tests/cuda/nccl_symbols reads these names.
calls! {
    ncclGetVersion(version: *mut c_int) -> c_int;
    ncclGetErrorString(result: c_int) -> *const c_char;
    ncclGetLastError(comm: Comm) -> *const c_char;
    ncclGetUniqueId(id: *mut Id) -> c_int;
    ncclCommInitRankConfig(comm: *mut Comm, ranks: c_int, id: Id, rank: c_int, config: *mut Config) -> c_int;
    ncclCommGetAsyncError(comm: Comm, state: *mut c_int) -> c_int;
    ncclCommFinalize(comm: Comm) -> c_int;
    ncclCommDestroy(comm: Comm) -> c_int;
    ncclCommAbort(comm: Comm) -> c_int;
    ncclGroupStart() -> c_int;
    ncclGroupEnd() -> c_int;
    ncclBroadcast(from: usize, to: usize, count: usize, of: c_int, root: c_int, comm: Comm, stream: CUstream) -> c_int;
    ncclReduce(from: usize, to: usize, count: usize, of: c_int, op: c_int, root: c_int, comm: Comm, stream: CUstream) -> c_int;
    ncclAllReduce(from: usize, to: usize, count: usize, of: c_int, op: c_int, comm: Comm, stream: CUstream) -> c_int;
    ncclAllGather(from: usize, to: usize, count: usize, of: c_int, comm: Comm, stream: CUstream) -> c_int;
    ncclReduceScatter(from: usize, to: usize, count: usize, of: c_int, op: c_int, comm: Comm, stream: CUstream) -> c_int;
    ncclSend(from: usize, count: usize, of: c_int, peer: c_int, comm: Comm, stream: CUstream) -> c_int;
    ncclRecv(to: usize, count: usize, of: c_int, peer: c_int, comm: Comm, stream: CUstream) -> c_int;
}

impl Nccl {
    pub fn load() -> Result<&'static Self> {
        static NCCL: OnceLock<Result<Nccl>> = OnceLock::new();
        let load = || {
            let blocks = std::env::var("NCCL_COMM_BLOCKING").is_ok_and(|value| value == "1");
            ensure!(!blocks, NotSupported, "NCCL_COMM_BLOCKING=1 would make progress wait");
            let nccl = Self::open().map_err(|why| error!(NotFound, "cannot load it: {why}"))?;
            let version = nccl.version();
            ensure!(version >= OLDEST, NotSupported, "its version {version} is before {OLDEST}");
            Ok(nccl)
        };
        NCCL.get_or_init(load).as_ref().map_err(Clone::clone)
    }

    pub fn version(&self) -> c_int {
        let mut version = 0;
        // SAFETY: it writes only the version.
        unsafe { (self.ncclGetVersion)(&mut version) };
        version
    }

    /// Names a new communicator. One rank makes it for all.
    pub fn new_id(&self) -> Result<Id> {
        let mut id = Id([0; 128]);
        // SAFETY: it writes only the id.
        self.has_ended("make an id", unsafe { (self.ncclGetUniqueId)(&mut id) }).map(|_| id)
    }

    /// Reads the result of an attempt to do `what`, which may still be going on.
    pub(super) fn has_ended(&self, what: &str, result: c_int) -> Result<bool> {
        if matches!(result, 0 | IN_PROGRESS) {
            return Ok(result == 0);
        }
        // SAFETY: both give a string for any argument, which is copied at once.
        let [why, detail] = unsafe {
            [(self.ncclGetErrorString)(result), (self.ncclGetLastError)(std::ptr::null_mut())]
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
    pub(super) unsafe fn is_ready(&self, what: &str, comm: Comm) -> Result<bool> {
        let mut state = 0;
        // SAFETY: the caller's promise.
        self.has_ended(what, unsafe { (self.ncclCommGetAsyncError)(comm, &mut state) })?;
        self.has_ended(what, state)
    }
}
