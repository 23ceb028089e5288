//! Libraries, contexts, teams and requests: their lifetimes, their set-up and their progress.

mod context;
mod domain;
mod ee;
mod ending;
mod foreign_gpus;
mod founding;
mod host;
pub(crate) mod launch;
pub mod launch_wire;
mod library;
mod lock;
mod nccl;
mod nccl_vote;
mod oob;
mod places;
mod request;
mod requests;
mod seats;
mod spares;
mod summary;
mod team;
mod watchdog;
mod wiring;

pub(crate) use context::Context;
pub(crate) use ee::Ee;
pub(crate) use library::{Library, Threads};
pub(crate) use oob::Oob;
pub(crate) use request::{Callback, Options, Request, Staging};
pub(crate) use spares::{Extents, Fingerprint, Label};
pub(crate) use team::{ActiveSet, Place, Team};
