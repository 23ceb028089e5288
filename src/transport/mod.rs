//! Transports move packets between peers, and know no collective's algorithm.

mod detector;
mod fabric;
mod mapping;
pub(crate) mod nccl;
pub(crate) mod shm;
mod ucx;

pub(crate) use fabric::Fabric;
pub(crate) use ucx::Ucx;
