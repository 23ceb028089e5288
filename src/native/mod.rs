//! The runtime as the MPI layer and the Python package use it: calls in bytes, which need no
//! decoding, on buffers of any layout. Not part of the crate's promised surface.

mod collective;
mod job;
mod layout;
mod packed;
mod packer;
mod pool;
mod submit;

pub use crate::algos::{Block, Kind};
pub use crate::hash::{mix, random};
pub use crate::memory::{Allocator, is_available, is_short};
pub use crate::runtime::{Oob, launcher_rank};
pub use crate::transport::{PointToPoint, Posted};
pub use collective::{Buffer, Collective, Key};
pub use job::{Group, Job, Pending, Setup};
pub use layout::Layout;
pub use submit::{Envelope, Stream, Submitted, Terms};

use crate::config::log::log;
use crate::error::{Error, ensure, error};
use crate::reduce::{Cpu, Datatype, Op, Reducer};
use crate::transport::shm::Arena;
use rustix::process::{Resource, getrlimit};
use std::fmt::Display;
use std::ops::Range;
use std::ptr::NonNull;

/// Memory that the node's other ranks read in place, as `uccx_mem_alloc` gives it. There is none under
/// a limit on the address space, as a peer that maps it would take what its program counts on.
pub fn allocate_shared(bytes: usize) -> Result<NonNull<u8>, Error> {
    ensure!(getrlimit(Resource::As).current.is_none(), NoResource, "the address space is limited");
    Arena::get()?.allocate(bytes)
}

/// Frees a result of [`allocate_shared`], which nothing uses any more.
pub fn free_shared(memory: NonNull<u8>) -> Result<(), Error> {
    Arena::get()?.free(memory)
}

/// The parts of a result of [`allocate_shared`] that may hold anything but zeros.
pub fn touched_parts(memory: NonNull<u8>, len: usize) -> impl Iterator<Item = Range<usize>> {
    Arena::get().into_iter().flat_map(move |arena| arena.touched(memory, len))
}

/// Whether the process has loaded CUDA's driver by now.
pub fn has_cuda() -> bool {
    crate::cuda::is_loaded()
}

/// Whether the operation means something for the datatype, and can be computed here.
pub fn can_reduce(datatype: Datatype, op: Op) -> bool {
    Reducer::new(Cpu::detect(), datatype, op).is_some()
}

/// The collective with this name in the log.
pub fn kind_named(name: &str) -> Option<Kind> {
    Kind::ALL.into_iter().find(|kind| kind.name() == name)
}

/// The datatype and the operation with these names in the log.
pub fn reduction_named(datatype: &str, op: &str) -> Option<(Datatype, Op)> {
    let datatype = Datatype::ALL.into_iter().find(|it| it.name() == datatype)?;
    Some((datatype, Op::ALL.into_iter().find(|it| it.name() == op)?))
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
