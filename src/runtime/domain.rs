//! A set of contexts that have connected to each other, and the engine that runs between them.
//!
//! A context with an OOB founds one domain, which all its teams use at no further cost. A team
//! whose members share no such domain founds its own.

use super::host::{self, Cpus, HostName};
use super::oob::{Oob, allgather};
use super::places::{Places, Report, Survey};
use super::wiring::{self, Site};
use crate::algos::{Machine, Planner};
use crate::config::Settings;
use crate::engine::{Executor, Members, Peer, TaskId, Team, WIRE_VERSION};
use crate::error::{Result, ensure, error};
use crate::hash::{digest, random};
use crate::reduce::Cpu;
use crate::topo::{Level, Rank, discover};
use crate::transport::shm::HandleSocket;
use crate::transport::{Link, Router};
use std::collections::HashMap;
use std::rc::Rc;

pub(super) struct Domain {
    pub executor: Executor<Router>,
    pub me: Peer,
    pub size: u32,
    /// Equal on all its peers, and on no other domain.
    pub id: u64,
    /// Equal on all peers.
    pub places: Places,
    /// Whether ranks outnumber their cores on any host. Equal on all peers.
    pub crowded: bool,
    /// Whether they do on this one.
    pub crowded_here: bool,
    /// Whether its long calls vote on NCCL. Equal on all peers.
    pub votes: bool,
    /// Whether any peer has loaded ROCm or Level Zero.
    pub foreign_gpus: bool,
    /// The teams and requests that need it, and its context if that founded it.
    pub users: usize,
}

/// What a peer says in the first exchange. The length never changes, so that any two releases get
/// far enough to compare versions.
#[derive(Clone, Copy)]
struct Card {
    version: u64,
    /// A hash of the settings that must be equal.
    settings: u64,
    host: u64,
    /// The name of its handle socket: random, above its rank.
    name: u64,
    cpus: Cpus,
    /// The bytes of its second-level cache.
    cache: u64,
    host_name: HostName,
    place: Report,
    nccl: bool,
    foreign_gpus: bool,
}

impl Card {
    const WORDS: usize = 15;

    fn to_words(self) -> [u64; Self::WORDS] {
        let Cpus([cpus, quota]) = self.cpus;
        let [a, b, c, d, e, f] = self.host_name.0;
        let Report { location, view } = self.place;
        let Self { version, settings, host, name, cache, nccl, .. } = self;
        let cache = cache << 2 | u64::from(nccl) | u64::from(self.foreign_gpus) << 1;
        [version, settings, host, name, cpus, cache, location, view, quota, a, b, c, d, e, f]
    }

    fn from_words(words: &[u64; Self::WORDS]) -> Self {
        let [version, settings, host, name, cpus, cache, location, view, quota, host_name @ ..] =
            *words;
        let (cpus, place) = (Cpus([cpus, quota]), Report { location, view });
        let (cache, nccl, foreign_gpus) = (cache >> 2, cache & 1 != 0, cache & 2 != 0);
        let host_name = HostName(host_name);
        Self { version, settings, host, name, cpus, cache, place, nccl, foreign_gpus, host_name }
    }
}

impl Domain {
    /// Connects the ranks of `oob`. All of them succeed, or all fail. `is_job` says that they
    /// are the ranks of a context, which a topology file can describe.
    pub async fn connect(oob: &dyn Oob, settings: &Settings, is_job: bool) -> Result<Self> {
        let me = oob.rank() as usize;
        let transports = (settings.use_shm, settings.use_ucx);
        let nccl = (settings.nccl, settings.nccl_min_length, settings.nccl_shared_gpus);
        let survey = Survey::new(oob.rank(), oob.size(), settings, is_job);
        let (own_cache, shared_cache) = discover::cache_sizes();
        let mine = Card {
            version: WIRE_VERSION.into(),
            settings: digest((
                &settings.rules,
                settings.fallback_policy(),
                settings.check_calls,
                transports,
                nccl,
            )),
            host: host::identity(),
            name: random() / Rank::LIMIT * Rank::LIMIT + u64::from(oob.rank()),
            cpus: Cpus::of_this_thread(),
            cache: own_cache as u64,
            host_name: HostName::of_this_host(),
            place: survey.report,
            nccl: super::nccl::is_candidate(settings),
            foreign_gpus: super::foreign_gpus::are_loaded(),
        };
        let socket = HandleSocket::bind(mine.name);
        let cards = allgather(oob, &mine.to_words()).await?;
        let cards: Vec<Card> = cards.as_chunks().0.iter().map(Card::from_words).collect();

        let odd_one = |field: fn(&Card) -> u64| cards.iter().position(|c| field(c) != field(&mine));
        if let Some(rank) = odd_one(|card| card.version) {
            return Err(error!(InvalidParam, "rank {rank} runs another version of the library"));
        }
        let in_order = (0..).zip(&cards).all(|(rank, card)| card.name % Rank::LIMIT == rank);
        ensure!(
            in_order && cards[me].name == mine.name,
            InvalidParam,
            "the OOB's results are not in rank order"
        );
        if let Some(rank) = odd_one(|card| card.settings) {
            return Err(error!(
                InvalidParam,
                "rank {rank} has other settings for TLS, TUNE, TL_NCCL, ALLOW_SCATTER, MPICH_COLLECTIVES, CHECK_ASYMMETRIC_DT or CHECK_CALLS"
            ));
        }
        let reports = cards.iter().map(|card| card.place);
        survey.agree(reports.clone())?;

        let sites: Vec<_> =
            cards.iter().map(|it| Site { host: it.host, socket: it.name }).collect();
        let (mut router, nodes) = wiring::connect(oob, settings, &sites, socket).await?;
        let crowded_hosts = crowded_hosts(&cards);
        let crowded_here = crowded_hosts.contains(&mine.host);
        let smallest_cache = cards.iter().map(|card| card.cache).fold(mine.cache, u64::min);
        let mut machine = Machine::with_cache(smallest_cache as usize);
        if let Some(Link { latency_ns, overhead_ns, bytes_per_us }) =
            router.ucx().map(|it| it.link())
        {
            machine = machine.with_network(latency_ns, overhead_ns, bytes_per_us);
        }
        let planner = Planner { machine, rules: settings.rules.clone() };
        let mut executor = Executor::new(router, oob.size(), planner, Cpu::detect());
        // A longer result would not stay in the cache beside its source.
        executor.non_temporal_from = own_cache.max(shared_cache / 2);
        executor.checks_calls = settings.check_calls;
        executor.may_spin = !crowded_here;
        executor.hosts = host_names(&cards, &nodes);
        Ok(Self {
            executor,
            me: Peer(oob.rank()),
            size: oob.size(),
            id: cards[0].name | 1,
            places: survey.conclude(&nodes, reports),
            crowded: !crowded_hosts.is_empty(),
            crowded_here,
            votes: cards.iter().all(|card| card.nccl),
            foreign_gpus: cards.iter().any(|card| card.foreign_gpus),
            users: 0,
        })
    }

    /// The transports between this rank and the others of `members`, as libucc's logs name them.
    pub fn transports(&self, members: &Members) -> &'static str {
        let others = members.iter().filter(|&peer| peer != self.me);
        let mut remote = others.map(|peer| self.executor.router().is_remote(peer));
        match (remote.clone().any(|remote| !remote), remote.any(|remote| remote)) {
            (_, false) => "TL_SHM",
            (false, true) => "TL_UCP",
            (true, true) => "TL_SHM, TL_UCP",
        }
    }

    /// Whether a task takes long enough on the network to be worth the progress thread's wake-up.
    pub fn is_worth_overlapping(&mut self, task: TaskId) -> bool {
        const FROM: usize = 128 << 10;
        let Self { executor, .. } = self;
        executor.transport().ucx().is_some() && {
            let (team, shape) = (executor.team_of(task), executor.plan_of(task).shape());
            team.map.groups(Level::Host).count() > 1
                && shape.longer_side(team.me, team.size()) >= FROM
        }
    }

    pub fn team(&self, key: u64, me: Rank, members: Members) -> Rc<Team> {
        let map = self.places.map(&members, self.crowded);
        Rc::new(Team::new(key, me, members, map))
    }
}

/// The name of each peer's host. The peers of a node share one string.
fn host_names(cards: &[Card], nodes: &[u32]) -> Box<[Rc<String>]> {
    let mut names = HashMap::new();
    let name = |(card, node): (&Card, &u32)| {
        Rc::clone(names.entry(*node).or_insert_with(|| Rc::new(card.host_name.to_string())))
    };
    cards.iter().zip(nodes).map(name).collect()
}

fn crowded_hosts(cards: &[Card]) -> Vec<u64> {
    let mut ranks: Vec<(u64, Cpus)> = cards.iter().map(|card| (card.host, card.cpus)).collect();
    ranks.sort_unstable();
    let hosts = ranks.chunk_by(|a, b| a.0 == b.0);
    let crowded = hosts.filter(|host| Cpus::are_crowded(host.iter().map(|rank| rank.1)));
    crowded.map(|host| host[0].0).collect()
}
