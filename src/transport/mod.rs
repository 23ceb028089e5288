//! Transports move bytes between peers, and know no collective's algorithm.

mod addresses;
mod detector;
mod finalizers;
mod mapping;
pub(crate) mod nccl;
mod router;
pub(crate) mod shm;
mod tagged;
mod ucx;
pub(crate) mod workspace;

pub(crate) use addresses::AddressTable;
pub(crate) use detector::{FailureDetector, interfaces};
pub(crate) use finalizers::Finalizers;
pub(crate) use mapping::Mapping;
pub(crate) use router::{Remote, Router};
pub(crate) use tagged::Tagged;
pub use tagged::{PointToPoint, Posted};
pub(crate) use ucx::{Link, Proposal, Ucx, chosen_devices};
