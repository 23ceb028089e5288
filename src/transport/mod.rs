//! Transports move packets between peers, and know no collective's algorithm.

mod detector;
mod mapping;
pub(crate) mod nccl;
mod router;
pub(crate) mod shm;
mod ucx;

pub(crate) use router::Router;
pub(crate) use ucx::{Link, Ucx};
