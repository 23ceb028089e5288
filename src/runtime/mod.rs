//! Libraries, contexts, teams and requests: their lifetimes, their set-up and their progress.

mod bootstrap;
mod cache;
mod context;
mod domain;
mod ee;
mod ending;
mod foreign_gpus;
mod host;
pub(crate) mod launch;
pub mod launch_wire;
mod locations;
mod lock;
mod nccl;
mod nccl_offload;
mod offload;
mod oob;
pub(crate) mod overlap;
mod progress_thread;
mod refusal;
mod request;
mod requests;
mod seats;
pub(crate) mod staging;
mod summary;
mod team;
mod team_creation;
mod watchdog;
mod wiring;

pub(crate) use cache::{CacheKey, Extents, Fingerprint};
pub(crate) use context::Context;
pub(crate) use ee::Ee;
pub(crate) use oob::Oob;
pub(crate) use refusal::fail_on_team;
pub(crate) use request::{Callback, Options, Request, Staging};
pub(crate) use team::{ActiveSet, Membership, Team};
