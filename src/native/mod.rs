//! The runtime as the MPI layer uses it: calls in bytes, which need no decoding, on buffers of any
//! layout. Not part of the crate's promised surface.

mod collective;
mod job;
mod layout;
mod packed;
mod packer;
mod pool;

pub use crate::algos::{Block, Kind};
pub use crate::hash::{mix, random};
pub use crate::runtime::{Oob, Summary};
pub use crate::transport::{PointToPoint, Posted};
pub use collective::{Buffer, Collective, Key};
pub use job::{Group, Job, Pending, Setup};
pub use layout::Layout;

use crate::config::log::log;
use crate::error::{Error, error};
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use crate::transport::shm::Arena;
use std::fmt::Display;
use std::ptr::NonNull;

/// Memory that the node's other ranks read in place, as `uccx_mem_alloc` gives it.
pub fn allocate_shared(bytes: usize) -> Result<NonNull<u8>, Error> {
    Arena::get()?.allocate(bytes)
}

/// Frees a result of [`allocate_shared`], which nothing uses any more.
pub fn free_shared(memory: NonNull<u8>) -> Result<(), Error> {
    Arena::get()?.free(memory)
}

/// Whether the process has loaded CUDA's driver by now.
pub fn has_cuda() -> bool {
    crate::cuda::is_loaded()
}

/// Whether the operation means something for the datatype, and can be computed here.
pub fn can_reduce(datatype: Datatype, op: Op) -> bool {
    Reducer::new(Cpu::detect(), datatype, op).is_some()
}

/// The error of an [`Oob`].
pub fn io_error(message: impl Display) -> Error {
    error!(Io, "{message}")
}

/// Writes an error to the log.
#[track_caller]
pub fn log_error(message: impl Display) {
    log!(Error, "{message}");
}
