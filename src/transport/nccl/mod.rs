//! NCCL, which serves whole calls on device memory.
//!
//! It has no tags, so the caller must see to it that all ranks launch the same work, and that they
//! hold their GPU's [`GpuLock`] meanwhile.

mod communicator;
mod gpu_lock;
mod library;
mod sys;
mod work;

pub(crate) use communicator::{Finalizers, NcclComm};
pub(crate) use gpu_lock::GpuLock;
pub(crate) use sys::Nccl;
pub(crate) use work::{NcclWork, can_compute};
