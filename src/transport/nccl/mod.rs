//! NCCL, which serves whole calls on device memory.
//!
//! It has no tags, so the caller must see to it that all ranks launch the same work in the same order.

mod communicator;
mod library;
mod sys;
mod work;

pub(crate) use communicator::NcclComm;
pub(crate) use sys::Nccl;
pub(crate) use work::NcclWork;
