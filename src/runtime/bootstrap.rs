//! What each rank tells all others in the first exchange of a domain's set-up.

use super::host::{self, Cpus, HostName};
use super::locations::Report;
use super::oob::{Oob, allgather};
use crate::config::Settings;
use crate::engine::{Peer, Process, Roster, WIRE_VERSION};
use crate::error::{Result, ensure, error};
use crate::hash::{digest, random};
use crate::topo::{Rank, discover};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use zerocopy::{FromBytes, Immutable, IntoBytes, transmute};

/// The length never changes, so that any two releases get far enough to compare versions.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct BootstrapRecord {
    version: u64,
    /// A hash of the settings that must be equal.
    settings: u64,
    pub host: u64,
    /// The name of its handle socket: random, above its rank.
    pub name: u64,
    pub cpus: Cpus,
    /// The bytes of its second-level cache.
    pub cache: u32,
    /// Whether it would vote on NCCL, and whether it has loaded ROCm or Level Zero.
    pub nccl: u16,
    pub foreign_gpus: u16,
    pub location: Report,
    pid: u32,
    /// What its launcher calls it, or `u32::MAX`.
    job_rank: u32,
    host_name: HostName,
}

type Words = [u64; 15];

impl BootstrapRecord {
    pub fn new(rank: u32, settings: &Settings, location: Report) -> Self {
        let transports = (settings.use_shm, settings.use_ucx);
        let nccl = (settings.nccl, settings.nccl_min_length, settings.nccl_shared_gpus);
        let calls = (&settings.rules, settings.fallback_policy(), settings.check_calls);
        Self {
            version: WIRE_VERSION.into(),
            settings: digest((calls, transports, nccl)),
            host: host::identity(),
            name: random() / Rank::LIMIT * Rank::LIMIT + u64::from(rank),
            cpus: Cpus::of_this_thread(),
            cache: discover::cache_sizes().0.try_into().unwrap_or(u32::MAX),
            nccl: super::device::is_candidate(settings).into(),
            foreign_gpus: super::foreign_gpus::are_loaded().into(),
            location,
            pid: std::process::id(),
            job_rank: host::launcher_rank().unwrap_or(u32::MAX),
            host_name: HostName::of_this_host(),
        }
    }

    /// Gives the records of all ranks, if they can work together.
    pub async fn exchange(self, oob: &dyn Oob) -> Result<Vec<Self>> {
        let mine: Words = transmute!(self);
        let words = allgather(oob, &mine).await?;
        let record = |&words: &Words| transmute!(words);
        let all: Vec<Self> = words.as_chunks().0.iter().map(record).collect();

        if let Some(rank) = all.iter().position(|other| other.version != self.version) {
            return Err(error!(InvalidParam, "rank {rank} runs another version of the library"));
        }
        let in_order = (0..).zip(&all).all(|(rank, other)| other.name % Rank::LIMIT == rank);
        ensure!(
            in_order && all[oob.rank() as usize].name == self.name,
            InvalidParam,
            "the OOB's results are not in rank order"
        );
        if let Some(rank) = all.iter().position(|other| other.settings != self.settings) {
            return Err(error!(
                InvalidParam,
                "{} has other settings for TLS, TUNE, TL_NCCL, ALLOW_SCATTER, MPICH_COLLECTIVES, CHECK_ASYMMETRIC_DT or CHECK_CALLS",
                roster(&all).name(Peer(rank as u32))
            ));
        }
        Ok(all)
    }
}

/// Ranks go by their launcher's numbers if those tell them apart, and otherwise by the OOB's.
pub(super) fn roster(records: &[BootstrapRecord]) -> Roster {
    let mut taken = HashSet::from([u32::MAX]);
    let are_numbered = records.iter().all(|record| taken.insert(record.job_rank));
    let mut hosts = HashMap::new();
    let process = |(peer, &BootstrapRecord { pid, job_rank, host_name, .. })| Process {
        rank: if are_numbered { job_rank } else { peer },
        pid,
        host: Rc::clone(hosts.entry(host_name).or_insert_with(|| host_name.to_string().into())),
    };
    (0..).zip(records).map(process).collect()
}
