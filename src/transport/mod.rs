//! Transports move packets between peers, and know no collective's algorithm.

mod detector;
mod mapping;
pub(crate) mod nccl;
mod router;
pub(crate) mod shm;
mod tagged;
mod ucx;

pub(crate) use router::{Remote, Router};
pub(crate) use tagged::Tagged;
pub use tagged::{PointToPoint, Posted};
pub(crate) use ucx::{Link, Ucx};
