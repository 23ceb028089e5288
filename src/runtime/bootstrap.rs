//! What each rank tells all others in the first exchange of a domain's set-up.

use super::host::{self, Cpus, HostName, Site};
use super::locations::Report;
use super::node::Handles;
use super::oob::{Oob, allgather, share_failure};
use crate::config::Settings;
use crate::engine::{Peer, Process, Roster, WIRE_VERSION};
use crate::error::{Error, Result, ensure, error};
use crate::hash::{digest, random};
use crate::profile::Profile;
use crate::topo::{Rank, discover};
use std::collections::{HashMap, HashSet};
use std::rc::Rc;
use zerocopy::{FromBytes, FromZeros, Immutable, IntoBytes, transmute};

/// The length never changes, so that any two releases get far enough to compare versions.
#[derive(Clone, Copy, FromBytes, IntoBytes, Immutable)]
#[repr(C)]
pub(super) struct BootstrapRecord {
    version: u16,
    flags: u16,
    /// A hash of the settings that must be equal.
    settings: u32,
    pub cpus: Cpus,
    pub site: Site,
    pub location: Report,
    /// The bytes of its second-level cache.
    pub cache: u32,
    /// What its launcher calls it, or `u32::MAX`.
    job_rank: u32,
    host_name: HostName,
}

type Words = [u64; 15];

impl BootstrapRecord {
    /// It takes part only to say why it cannot, and the record holds only its names.
    const FAILED: u16 = 1;
    /// It would vote on NCCL.
    pub const NCCL: u16 = 2;
    /// It has loaded ROCm or Level Zero.
    pub const FOREIGN_GPUS: u16 = 4;
    /// It wants a summary or a trace.
    pub const PROFILE: u16 = 8;

    pub fn new(rank: u32, settings: &Settings, location: Report) -> (Self, Handles) {
        let transports = (settings.use_shm, settings.use_ucx);
        let nccl = (settings.nccl, settings.nccl_min_length, settings.nccl_shared_gpus);
        let calls = (&settings.rules, settings.fallback_policy(), settings.check_calls);
        let flags = [
            (Self::NCCL, super::device::is_candidate(settings)),
            (Self::FOREIGN_GPUS, super::foreign_gpus::are_loaded()),
            (Self::PROFILE, Profile::is_wanted(settings)),
        ];
        let names = Self::with_names(rank);
        let mut record = Self {
            flags: flags.iter().filter(|it| it.1).map(|it| it.0).sum(),
            settings: digest((calls, transports, nccl)) as u32,
            cpus: Cpus::of_this_thread(),
            site: Site::of_this_process(names.site.name),
            location,
            cache: discover::cache_sizes().0.try_into().unwrap_or(u32::MAX),
            ..names
        };
        // Last, as all else needs a descriptor for a moment.
        let handles = Handles::new(names.site.name);
        handles.file.iter().for_each(|file| record.site.segment_fd = file.number());
        (record, handles)
    }

    fn with_names(rank: u32) -> Self {
        let name = random() / Rank::LIMIT * Rank::LIMIT + u64::from(rank);
        Self {
            version: WIRE_VERSION as u16,
            site: Site { name, pid: std::process::id(), ..Site::new_zeroed() },
            job_rank: host::launcher_rank().unwrap_or(u32::MAX),
            host_name: HostName::of_this_host(),
            ..Self::new_zeroed()
        }
    }

    pub fn has(&self, flag: u16) -> bool {
        self.flags & flag != 0
    }

    /// Gives the records of all ranks, if they can work together.
    pub async fn exchange(self, oob: &dyn Oob) -> Result<Vec<Self>> {
        let all = self.gather(oob).await?;
        if let Some(culprit) = first_failed(&all) {
            return Err(share_failure(oob, culprit, None).await);
        }
        if let Some(rank) = all.iter().position(|other| other.settings != self.settings) {
            return Err(error!(
                InvalidParam,
                "{} has other settings for TLS, TUNE, TL_NCCL, ALLOW_SCATTER, MPICH_COLLECTIVES, CHECK_ASYMMETRIC_DT or CHECK_CALLS",
                roster(&all).name(Peer(rank as u32))
            ));
        }
        Ok(all)
    }

    async fn gather(self, oob: &dyn Oob) -> Result<Vec<Self>> {
        let mine: Words = transmute!(self);
        let words = allgather(oob, &mine).await?;
        let record = |&words: &Words| transmute!(words);
        let all: Vec<Self> = words.as_chunks().0.iter().map(record).collect();

        if let Some(rank) = all.iter().position(|other| other.version != self.version) {
            return Err(error!(InvalidParam, "rank {rank} runs another version of the library"));
        }
        let in_order = (0..).zip(&all).all(|(rank, other)| other.site.name % Rank::LIMIT == rank);
        ensure!(
            in_order && { all[oob.rank() as usize].site.name } == { self.site.name },
            InvalidParam,
            "the OOB's results are not in rank order"
        );
        Ok(all)
    }
}

fn first_failed(records: &[BootstrapRecord]) -> Option<usize> {
    records.iter().position(|record| record.has(BootstrapRecord::FAILED))
}

/// Takes the place of a domain's set-up on a rank that has failed already, and fails it on all.
pub(super) async fn refuse(oob: &dyn Oob, why: Error) -> Error {
    let mine = BootstrapRecord {
        flags: BootstrapRecord::FAILED,
        ..BootstrapRecord::with_names(oob.rank())
    };
    let Ok(all) = mine.gather(oob).await else { return why };
    let name = roster(&all).name(Peer(oob.rank()));
    drop(all);
    share_failure(oob, oob.rank() as usize, Some((name, why))).await
}

/// Ranks go by their launcher's numbers if those tell them apart, and otherwise by the OOB's.
pub(super) fn roster(records: &[BootstrapRecord]) -> Roster {
    let mut taken = HashSet::from([u32::MAX]);
    let are_numbered = records.iter().all(|record| taken.insert(record.job_rank));
    let mut hosts = HashMap::new();
    let process = |(peer, &BootstrapRecord { site, job_rank, host_name, .. })| Process {
        rank: if are_numbered { job_rank } else { peer },
        pid: site.pid,
        host: Rc::clone(hosts.entry(host_name).or_insert_with(|| host_name.to_string().into())),
    };
    (0..).zip(records).map(process).collect()
}
