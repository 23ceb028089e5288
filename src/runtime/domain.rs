//! A set of contexts that have connected to each other, and the engine that runs between them.
//!
//! A context with an OOB creates one domain, which all its teams use at no further cost. A team
//! whose members share no domain creates one, which later teams of those contexts use too.

use super::bootstrap::{BootstrapRecord, refuse, roster};
use super::descriptors::{self, Reservation};
use super::flight::FlightRecorder;
use super::host::Cpus;
use super::locations::{Locations, Survey};
use super::oob::Oob;
use super::wiring::Wiring;
use crate::algos::{Machine, Planner};
use crate::config::Settings;
use crate::engine::{Executor, Members, Peer, Roster, TaskId, Team, Transport};
use crate::error::Result;
use crate::memory;
use crate::reduce::Cpu;
use crate::topo::{Level, Rank, discover};
use crate::transport::shm::Shm;
use crate::transport::{Link, Router, Ucx};
use std::collections::HashMap;
use std::rc::Rc;
use std::time::Instant;

/// What a segment, a UCX worker on many devices and a failure detector take, with some to spare.
const DESCRIPTORS: u64 = 64;
/// Over TCP, each of a pair's two endpoints may have a socket for either direction.
const SOCKETS_PER_PEER: u64 = 4;

pub(super) struct Domain {
    pub executor: Executor<Router>,
    pub me: Peer,
    pub size: u32,
    /// Equal on all its peers, and on no other domain.
    pub id: u64,
    /// Equal on all peers.
    pub locations: Locations,
    /// Whether ranks outnumber their cores on any host. Equal on all peers.
    pub oversubscribed: bool,
    /// Whether they do on this one.
    pub oversubscribed_here: bool,
    /// Whether its long calls vote on where their buffers are. Equal on all peers.
    pub votes: bool,
    /// Whether any peer has loaded ROCm or Level Zero.
    pub foreign_gpus: bool,
    /// The first peer that wants a profile.
    pub profiled_by: Option<Peer>,
    pub roster: Rc<Roster>,
    /// The peer behind the address of each context, if a team created it.
    pub contexts: HashMap<u64, Peer>,
    pub created: Instant,
    pub recorder: FlightRecorder,
    /// The teams and requests that need it, and its context if that created it.
    pub users: usize,
    #[expect(dead_code, reason = "it is only kept")]
    pub sockets: Option<Reservation>,
}

impl Domain {
    /// Connects the ranks of `oob`. All of them succeed, or all fail. `is_job` says that they
    /// are the ranks of a context, which a topology file can describe. `serve_ucx` is called once
    /// UCX has been opened, while a failure still reaches all.
    pub async fn connect(
        oob: &dyn Oob,
        settings: &Settings,
        is_job: bool,
        serve_ucx: impl FnMut() -> Result<()>,
    ) -> Result<Self> {
        let survey = |()| Survey::new(oob.rank(), oob.size(), settings, is_job);
        let room = admit_ranks(oob.size()).and_then(|()| descriptors::ensure_room(DESCRIPTORS));
        let survey = match room.and_then(survey) {
            Ok(survey) => survey,
            Err(why) => return Err(refuse(oob, why).await),
        };
        let (mine, handles) = BootstrapRecord::new(oob.rank(), settings, survey.report);
        let records = mine.exchange(oob).await?;
        let roster = Rc::new(roster(&records));
        let reports = records.iter().map(|record| record.location);
        survey.agree(reports.clone(), &roster)?;

        let sites = &records.iter().map(|record| record.site).collect::<Vec<_>>();
        let wiring = Wiring { oob, settings, sites, roster: &roster };
        let (mut router, nodes) = wiring.connect(handles, serve_ucx).await?;
        router.ucx().into_iter().for_each(|ucx| ucx.name_peers(&roster));
        let is_tcp = router.ucx().is_some_and(|ucx| ucx.link().is_tcp());
        let sockets = is_tcp.then(|| Reservation::new(SOCKETS_PER_PEER * u64::from(oob.size())));
        let oversubscribed_hosts = oversubscribed_hosts(&records);
        let oversubscribed_here = oversubscribed_hosts.contains(&{ mine.site.machine });
        let smallest_cache = records.iter().map(|record| record.cache).fold(mine.cache, u32::min);
        let mut machine = Machine::with_cache(smallest_cache as usize);
        if let Some(Link { latency_ns, overhead_ns, bytes_per_us }) = router.link() {
            machine = machine.with_network(latency_ns, overhead_ns, bytes_per_us);
        }
        if !settings.use_shm {
            machine = machine.without_shared_memory();
        }
        let planner = Planner { machine, rules: settings.rules.clone() };
        let mut executor = Executor::new(router, oob.size(), planner, Cpu::detect());
        let (own_cache, shared_cache) = discover::cache_sizes();
        // A longer result would not stay in the cache beside its source.
        executor.non_temporal_from = own_cache.max(shared_cache / 2);
        executor.checks_calls = settings.check_calls;
        if oversubscribed_here {
            executor.transport_mut().shm().into_iter().for_each(Shm::assume_shared_cores);
        } else {
            executor.assume_own_cores();
        }
        Ok(Self {
            executor,
            me: Peer(oob.rank()),
            size: oob.size(),
            id: records[0].site.name | 1,
            locations: survey.conclude(&nodes, reports),
            oversubscribed: !oversubscribed_hosts.is_empty(),
            oversubscribed_here,
            votes: records.iter().all(|record| record.has(BootstrapRecord::NCCL)),
            foreign_gpus: records.iter().any(|record| record.has(BootstrapRecord::FOREIGN_GPUS)),
            profiled_by: records
                .iter()
                .position(|record| record.has(BootstrapRecord::PROFILE))
                .map(|at| Peer(at as u32)),
            roster,
            contexts: HashMap::new(),
            created: Instant::now(),
            recorder: FlightRecorder::default(),
            users: 0,
            sockets,
        })
    }

    /// Has messages and the flight record name each peer by this rank.
    pub fn name_peers(&mut self, ranks: &[u32]) {
        let roster = Rc::new(self.roster.with_ranks(ranks));
        self.ucx().into_iter().for_each(|ucx| ucx.name_peers(&roster));
        self.roster = roster;
        self.record_roster();
    }

    pub fn ucx(&mut self) -> Option<&mut Ucx> {
        self.executor.transport_mut().ucx()
    }

    /// The transports between this rank and the others of `members`, as libucc's logs name them.
    pub fn transports(&self, members: &Members) -> &'static str {
        let others = members.iter().filter(|&peer| peer != self.me);
        let router = self.executor.transport();
        let mut near = others.map(|peer| router.is_near(peer));
        match (near.clone().any(|near| near), near.any(|near| !near)) {
            (_, false) => "TL_SHM",
            (false, true) if router.calls_client() => "TL_MPI",
            (true, true) if router.calls_client() => "TL_SHM, TL_MPI",
            (false, true) => "TL_UCP",
            (true, true) => "TL_SHM, TL_UCP",
        }
    }

    /// Whether a task takes long enough on the network to be worth the progress thread's wake-up.
    pub fn is_worth_overlapping(&mut self, task: TaskId) -> bool {
        const FROM: usize = 128 << 10;
        self.ucx().is_some() && {
            let (team, shape) = (self.executor.team_of(task), self.executor.plan_of(task).shape());
            team.map.groups(Level::Host).count() > 1
                && shape.longer_side(team.me, team.size()) >= FROM
        }
    }

    pub fn team(&self, key: u64, me: Rank, members: Members, parent: Option<Rc<Team>>) -> Rc<Team> {
        let map = self.locations.map(&members, self.oversubscribed);
        let mut team = Team::new(key, me, members, map);
        (team.roster, team.parent) = (self.roster.clone(), parent);
        Rc::new(team)
    }
}

/// Refuses a domain or a team of `size` ranks if there is no memory. Otherwise the reserve will hold
/// their exchanges and tables, and later the schedules of any call.
pub(super) fn admit_ranks(size: u32) -> Result<()> {
    const PER_RANK: usize = 2 << 10;
    memory::admit(size as usize * PER_RANK)
}

fn oversubscribed_hosts(records: &[BootstrapRecord]) -> Vec<u64> {
    let mut ranks: Vec<(u64, Cpus)> =
        records.iter().map(|record| (record.site.machine, record.cpus)).collect();
    ranks.sort_unstable();
    let hosts = ranks.chunk_by(|a, b| a.0 == b.0);
    let oversubscribed =
        hosts.filter(|host| Cpus::are_oversubscribed(host.iter().map(|rank| rank.1)));
    oversubscribed.map(|host| host[0].0).collect()
}
