//! Which kind of memory each side of a call is in.
//!
//! A client that says HOST is believed. Otherwise the driver is asked, at every init: Open MPI always
//! says UNKNOWN, and an address can change its kind between calls. Only addresses in the program's
//! data, first heap or first stack are taken for host memory without asking.

use super::side::Side;
use crate::cuda::{self, Gpus, Location};
use crate::engine::Residence;
use crate::error::{Result, ensure, error};
use crate::ffi::abi::*;

/// Refuses a memory type, other than HOST and UNKNOWN, that cannot be served.
#[cold]
pub(super) fn admit(name: &str, memory: Raw<ucc_memory_type_t>) -> Result<()> {
    let known = memory.get();
    let known = known
        .ok_or_else(|| error!(InvalidParam, "{name}'s mem_type {memory:?} is no memory type"))?;
    let is_cuda = memory == UCC_MEMORY_TYPE_CUDA || memory == UCC_MEMORY_TYPE_CUDA_MANAGED;
    ensure!(is_cuda, NotSupported, "{name} is {known:?}, but only host and CUDA memory are served");
    ensure!(cuda::is_loaded(), NotSupported, "{name} is {known:?}, but CUDA is not loaded");
    Ok(())
}

/// The device side of a call, if it has one.
#[inline(never)]
pub(super) fn residence(
    src: Side<'_>,
    dst: Side<'_>,
    gpus: &Gpus,
) -> Result<Option<Box<Residence>>> {
    if !cuda::is_loaded() {
        return Ok(None);
    }
    match (src.location(), dst.location()) {
        (None, None) => Ok(None),
        (src, dst) => gpus.residence(src, dst).map(Some),
    }
}

impl Side<'_> {
    #[inline(always)]
    pub fn may_be_on_device(&self) -> bool {
        self.is_present()
            && self.types().1 != UCC_MEMORY_TYPE_HOST
            && !cuda::is_heap_or_stack(self.base() as usize)
    }

    /// `None` is host memory, where a client's functions also pack a type that has holes.
    pub fn location(self) -> Option<Location> {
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
