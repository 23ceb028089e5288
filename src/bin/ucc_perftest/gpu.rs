//! This rank's GPU, through the CUDA driver. Only a run that asks for it loads that.

use std::ffi::{c_int, c_uint, c_void};
use std::hash::{DefaultHasher, Hasher};
use std::ptr::null_mut;
use std::sync::OnceLock;

use libloading::Library;

use crate::Result;
use crate::bootstrap::Bootstrap;

const STREAM_NON_BLOCKING: c_uint = 1;
const MEM_ATTACH_GLOBAL: c_uint = 1;

type Pointer = *mut c_void;

static DRIVER: OnceLock<Library> = OnceLock::new();

/// Calls the driver. The types must be those of `cuda.h`.
macro_rules! call {
    ($name:ident($($argument:expr => $type:ty),*)) => {{
        let (name, driver) = (stringify!($name), DRIVER.get().ok_or("CUDA is not loaded")?);
        match driver.get::<unsafe extern "C" fn($($type),*) -> c_uint>(name.as_bytes())?($($argument),*) {
            0 => Result::Ok(()),
            code => Err(format!("{name} failed with CUDA error {code}").into()),
        }
    }};
}

/// The number of this rank among those of its host.
pub fn local_rank(job: &Bootstrap) -> Result<usize> {
    let mut host = DefaultHasher::new();
    host.write(&std::fs::read("/proc/sys/kernel/hostname").unwrap_or_default());
    let hosts = job.allgather_words(host.finish())?;
    Ok(hosts[..job.rank].iter().filter(|&&other| other == hosts[job.rank]).count())
}

/// Makes a GPU current for good. The ranks of a host take its GPUs by turns.
pub fn select(local_rank: usize) -> Result<()> {
    // SAFETY: the driver is made to be loaded.
    let driver = unsafe { Library::new("libcuda.so.1") };
    let driver = driver.map_err(|why| format!("-m cuda and -T need a CUDA driver: {why}"))?;
    DRIVER.get_or_init(|| driver);
    let (mut count, mut device, mut context) = (0, 0, null_mut());
    // SAFETY: the calls write only the variables given.
    unsafe {
        call!(cuInit(0 => c_uint))?;
        call!(cuDeviceGetCount(&mut count => *mut c_int))?;
        let ordinal = (local_rank as c_int).checked_rem(count).ok_or("there is no GPU")?;
        call!(cuDeviceGet(&mut device => *mut c_int, ordinal => c_int))?;
        call!(cuDevicePrimaryCtxRetain(&mut context => *mut Pointer, device => c_int))?;
        call!(cuCtxSetCurrent(context => Pointer))
    }
}

pub fn allocate(bytes: usize, managed: bool) -> Result<Pointer> {
    let mut at = null_mut();
    // SAFETY: either call writes only the address.
    unsafe {
        match managed {
            true => {
                call!(cuMemAllocManaged(&mut at => *mut Pointer, bytes => usize, MEM_ATTACH_GLOBAL => c_uint))
            }
            false => call!(cuMemAlloc_v2(&mut at => *mut Pointer, bytes => usize)),
        }
    }?;
    Ok(at)
}

/// # Safety
/// `at` is from [`allocate`], and is not used again.
pub unsafe fn free(at: Pointer) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call!(cuMemFree_v2(at => Pointer)) }
}

/// The copy has ended when this returns.
///
/// # Safety
/// Both are that many bytes, on the host or the GPU.
pub unsafe fn copy(into: Pointer, from: Pointer, bytes: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe { call!(cuMemcpy(into => Pointer, from => Pointer, bytes => usize)) }?;
    Stream(null_mut()).wait()
}

/// It lasts as long as the process.
pub struct Stream(Pointer);

impl Stream {
    pub fn new() -> Result<Self> {
        let mut made = null_mut();
        // SAFETY: it writes only the handle.
        unsafe { call!(cuStreamCreate(&mut made => *mut Pointer, STREAM_NON_BLOCKING => c_uint)) }?;
        Ok(Self(made))
    }

    pub fn handle(&self) -> Pointer {
        self.0
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the stream is live.
        unsafe { call!(cuStreamSynchronize(self.0 => Pointer)) }
    }
}
