//! The flight recorder: what a context is doing, in a file that `ucc_info --job` finds in `/proc`.
//!
//! The reader needs nothing of the rank, which may be stopped. Executors log each post and end. All
//! else is noted here, off the fast path: a team when it is made, and waits at the watchdog's tick.

pub(crate) mod record;

use super::context::{State, WORLD};
use super::domain::Domain;
use super::host::{HostName, launcher_rank};
use super::oob::Oob;
use super::requests::Prepared;
use crate::config::log::log;
use crate::engine::{self, Peer, Recorder};
use crate::error::Error;
use crate::profile::rank_set::Run;
use crate::topo::Rank;
use crate::transport::{Mapping, shm};
use record::{Endpoint, Failure, Header, Notes, Process, Sealed, Text, Wait};
use rustix::mm::ProtFlags;
use std::cell::{RefCell, RefMut};
use std::collections::BTreeSet;
use std::fs::File;
use std::path::Path;
use std::rc::Rc;
use std::time::Instant;
use zerocopy::FromZeros;

/// The domains of a context share one. It does nothing if there was no file to be had.
#[derive(Clone, Default)]
pub(super) struct FlightRecorder(Option<Rc<Shared>>);

struct Shared {
    /// The cell stands for the right to touch the notes.
    mapping: RefCell<Mapping>,
    _file: File,
}

impl FlightRecorder {
    /// Starts the record of a context that is about to connect.
    pub fn open(oob: &dyn Oob) -> Self {
        let shared = shm::memfd::create(record::FILE_NAME, record::FILE_LEN).and_then(|file| {
            let mapping = Mapping::new(&file, record::FILE_LEN, ProtFlags::READ | ProtFlags::WRITE);
            Ok(Rc::new(Shared { mapping: mapping?.into(), _file: file }))
        });
        let failed = |why: &_| log!(Debug, "ucc_info --job will not see this context: {why}");
        let recorder = Self(shared.inspect_err(failed).ok());
        if let Some(mut notes) = recorder.notes() {
            let (peer, host) = (oob.rank(), Text::new(&HostName::of_this_host().to_string()));
            let (pid, rank) = (std::process::id().into(), launcher_rank().unwrap_or(peer));
            let world = Endpoint { domain: 0, peers: oob.size(), peer };
            notes.header = Sealed::new(Header { world, me: Process { host, pid, rank, peer } });
        }
        recorder
    }

    /// Has a domain's calls and teams recorded from now on.
    pub fn attach(self, domain: &mut Domain) {
        if let Some(shared) = self.0.clone() {
            let log = shared.mapping.borrow().at(0).cast();
            // SAFETY: the file starts with the log, and executors run under their context's lock.
            domain.executor.record_with(unsafe { Recorder::new(log, shared) });
        }
        domain.recorder = self;
    }

    fn notes(&self) -> Option<RefMut<'_, Notes>> {
        let mapping = self.0.as_ref()?.mapping.borrow_mut();
        // SAFETY: the notes lie there, aligned. Any bytes are valid ones, and we hold the cell.
        Some(RefMut::map(mapping, |it| unsafe { it.at(record::NOTES_AT).cast().as_mut() }))
    }
}

impl Domain {
    /// Notes who the context is, and who shares its host. This is the domain that it created.
    pub fn record_roster(&self) {
        let Some(mut notes) = self.recorder.notes() else { return };
        let me = self.process(self.me);
        notes.header = Sealed::new(Header { world: self.endpoint(), me });
        let peers = (0..self.size).map(|peer| self.process(Peer(peer)));
        let is_seen = |it: &Process| Path::new(&format!("/proc/{}", it.pid)).exists();
        let neighbours = peers.filter(|it| it.host == me.host).filter(is_seen);
        notes.neighbours.iter_mut().zip(neighbours).for_each(|(at, it)| *at = Sealed::new(it));
    }

    pub fn record_team(&self, team: &engine::Team, label: u64) {
        let Some(mut notes) = self.recorder.notes() else { return };
        let free = notes.teams.iter_mut().find(|it| it.unchecked().is_live == 0);
        let Some(place) = free else { return };
        let job_rank = |peer| self.roster.get(peer).map_or(peer.0, |it| it.rank);
        let mut runs = Run::all(team.size(), |rank| job_rank(team.members.peer(Rank(rank))));
        *place = Sealed::new(record::Team {
            key: team.key,
            label,
            endpoint: self.endpoint(),
            job_rank: job_rank(self.me),
            size: team.size(),
            is_live: 1,
            members: std::array::from_fn(|_| runs.next().unwrap_or_default()),
        });
    }

    pub fn record_destruction(&self, team: &engine::Team) {
        let Some(mut notes) = self.recorder.notes() else { return };
        let mut written = notes.teams.iter_mut().take_while(|it| it.unchecked().size > 0);
        if let Some(place) = written.find(|it| it.unchecked().key == team.key) {
            *place = Sealed::new(record::Team { is_live: 0, ..place.unchecked() });
        }
    }

    pub fn record_failure(&self, request: &Prepared, error: &Error) {
        let Some(mut notes) = self.recorder.notes() else { return };
        let (_, entry) = self.executor.recorded(request.task);
        notes.failure =
            Sealed::new(Failure { call: entry.call, why: Text::new(&error.to_string()) });
    }

    fn endpoint(&self) -> Endpoint {
        Endpoint { domain: self.id, peers: self.size, peer: self.me.0 }
    }

    fn process(&self, peer: Peer) -> Process {
        let engine::Process { rank, pid, host } =
            self.roster.get(peer).expect("it lists all peers");
        Process { host: Text::new(host), pid: (*pid).into(), rank: *rank, peer: peer.0 }
    }
}

impl State {
    /// Notes that the client polls, and whom the oldest runs wait for. That allocates, so it is left
    /// out unless some run is slow.
    pub fn record_waits(&mut self, now: Instant, any_slow: bool) {
        let Self { domains, requests, .. } = self;
        let Some(mut notes) = domains.get(WORLD).and_then(|it| it.recorder.notes()) else { return };
        let seen = record::now();
        notes.polled = seen;
        if !any_slow {
            return;
        }
        let mut oldest = Vec::from_iter(requests.records().filter_map(|(_, it)| {
            let executor = &domains[it.domain].executor;
            let runs = it.wait.is_some() && executor.is_running(it.task);
            runs.then(|| (executor.recorded(it.task).0, &*it)).filter(|run| run.0 != 0)
        }));
        if oldest.len() > notes.waits.len() {
            oldest.select_nth_unstable_by_key(notes.waits.len(), |run| run.0);
            oldest.truncate(notes.waits.len());
        }
        for (key, domain) in domains.iter() {
            let runs = || (0..).zip(&oldest).filter(|(_, (_, run))| run.domain == key);
            let tasks = BTreeSet::from_iter(runs().map(|(_, (_, run))| run.task));
            let all = domain.executor.awaited(|task| tasks.contains(&task));
            for (place, &(position, &Prepared { task, wait, .. })) in runs() {
                let (_, entry) = domain.executor.recorded(task);
                let waited = wait.map(|wait| now - wait.since).unwrap_or_default();
                let from = all.partition_point(|it| it.0 < task);
                let peers = &all[from..all.partition_point(|it| it.0 <= task)];
                let awaited = std::array::from_fn(|at| {
                    peers.get(at).map_or(Process::new_zeroed(), |it| domain.process(it.1))
                });
                let (since, count) = (seen.saturating_sub(waited.as_millis() as u64), peers.len());
                let wait = Wait { position, entry, since, seen, count: count as u64, awaited };
                notes.waits[place] = Sealed::new(wait);
            }
        }
    }
}
