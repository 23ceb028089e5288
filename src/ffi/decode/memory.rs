//! Which kind of memory each side of a call is in.
//!
//! A client that says HOST is believed. Otherwise the driver is asked, at every init: Open MPI always
//! says UNKNOWN, and an address can change its kind between calls. Only addresses in the program's
//! data, first heap or first stack are taken for host memory without asking.

use super::side::Side;
use crate::cuda::{self, DeviceLocation, Gpus};
use crate::engine::DeviceBuffers;
use crate::error::{Result, ensure, error};
use crate::ffi::abi::*;

/// Refuses a memory type, other than HOST and UNKNOWN, that cannot be served.
#[cold]
pub(super) fn check_type(name: &str, memory: Raw<ucc_memory_type_t>) -> Result<()> {
    let Some(known) = memory.get() else {
        return Err(error!(InvalidParam, "{name}'s mem_type {memory:?} is no memory type"));
    };
    let is_cuda = memory == UCC_MEMORY_TYPE_CUDA || memory == UCC_MEMORY_TYPE_CUDA_MANAGED;
    ensure!(is_cuda, NotSupported, "{name} is {known:?}, but only host and CUDA memory are served");
    ensure!(cuda::is_loaded(), NotSupported, "{name} is {known:?}, but CUDA is not loaded");
    Ok(())
}

/// Refuses memory of UNKNOWN type that neither the CPU nor CUDA can read. ROCm and Level Zero map a
/// device's memory so that the kernel does not copy from it.
#[cold]
pub(super) fn refuse_unreadable(side: Side<'_>) -> Result<()> {
    let is_unreadable = |address: usize| {
        let mut byte = 0u8;
        let into = libc::iovec { iov_base: (&raw mut byte).cast(), iov_len: 1 };
        let from = libc::iovec { iov_base: std::ptr::without_provenance_mut(address), iov_len: 1 };
        // SAFETY: the kernel checks `from`, and writes only `byte`.
        let read = unsafe { libc::process_vm_readv(libc::getpid(), &into, 1, &from, 1, 0) };
        read < 0 && std::io::Error::last_os_error().raw_os_error() == Some(libc::EFAULT)
    };
    let in_doubt = side.may_be_on_device() && !side.has_holes && side.location().is_none();
    ensure!(
        !in_doubt || !side.starts().any(is_unreadable),
        NotSupported,
        "{} is not host or CUDA memory; that of ROCm and Level Zero is not served",
        side.name
    );
    Ok(())
}

/// The device side of a call, if it has one.
#[inline(never)]
pub(super) fn device_buffers(
    src: Side<'_>,
    dst: Side<'_>,
    gpus: &Gpus,
) -> Result<Option<Box<DeviceBuffers>>> {
    if !cuda::is_loaded() {
        return Ok(None);
    }
    match (src.location(), dst.location()) {
        (None, None) => Ok(None),
        (src, dst) => gpus.device_buffers(src, dst).map(Some),
    }
}

impl Side<'_> {
    #[inline(always)]
    pub fn may_be_on_device(&self) -> bool {
        self.is_present()
            && self.types().1 != UCC_MEMORY_TYPE_HOST
            && !cuda::is_heap_or_stack(self.base() as usize)
    }

    /// Whether it would be in CUDA memory, had it any bytes. With no type and no address it is taken to
    /// be, as only a post on a CUDA stream asks.
    pub fn names_device(&self) -> bool {
        let is_named = || self.types().1 != UCC_MEMORY_TYPE_UNKNOWN;
        let is_blank = || self.base().is_null() && cuda::is_loaded();
        self.may_be_on_device()
            && self.starts().next().is_none()
            && (is_named() || is_blank() || cuda::locate(self.base() as usize).is_some())
    }

    pub fn is_declared_host(&self) -> bool {
        !self.is_present() || self.types().1 == UCC_MEMORY_TYPE_HOST
    }

    /// `None` is host memory, where a client's functions also pack a type that has holes.
    pub fn location(self) -> Option<DeviceLocation> {
        if !self.may_be_on_device() || self.has_holes {
            return None;
        }
        // With no base, each block is an allocation of its own.
        let asked = if self.base().is_null() { usize::MAX } else { 1 };
        self.starts().take(asked).find_map(cuda::locate)
    }

    /// As libucc prints it.
    pub fn memory_name(self) -> &'static str {
        self.location().map_or("Host", |at| if at.managed { "CudaManaged" } else { "Cuda" })
    }
}
