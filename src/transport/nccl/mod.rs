//! NCCL, which serves whole calls on device memory.
//!
//! It has no tags, so the caller must see to it that all ranks launch the same work, and that they
//! hold their GPU's [`Turn`] meanwhile.

mod communicator;
mod library;
mod sys;
mod turn;
mod work;

pub(crate) use communicator::{Communicator, Retirees};
pub(crate) use library::Id;
pub(crate) use sys::Nccl;
pub(crate) use turn::Turn;
pub(crate) use work::{Work, can_compute};
