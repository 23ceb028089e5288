//! A set of contexts that have connected to each other, and the engine that runs between them.
//!
//! A context with an OOB founds one domain, which all its teams use at no further cost. A team
//! whose members share no such domain founds its own.

use super::host::{self, Cpus};
use super::oob::{Oob, allgather};
use crate::algos::{Machine, Planner};
use crate::config::Settings;
use crate::engine::{Engine, Members, Peer, Team, WIRE_VERSION};
use crate::error::{Result, ensure, error};
use crate::reduce::Cpu;
use crate::topo::{Rank, RankMap};
use crate::transport::shm::{Door, Segment, Shm};
use std::io;
use std::os::fd::AsFd;
use std::rc::Rc;

pub(super) struct Domain {
    pub engine: Engine<Shm>,
    pub me: Peer,
    pub size: u32,
    /// Equal on all its peers, and on no other domain.
    pub id: u64,
    pub crowded: bool,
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
    /// Random, and the name of its door.
    name: u64,
    cpus: Cpus,
}

impl Card {
    const WORDS: usize = 8;

    fn to_words(self) -> [u64; Self::WORDS] {
        let cpus = u64::from(self.cpus.set) << 32 | u64::from(self.cpus.count);
        [self.version, self.settings, self.host, self.name, cpus, 0, 0, 0]
    }

    fn from_words(&[version, settings, host, name, cpus, ..]: &[u64; Self::WORDS]) -> Self {
        let cpus = Cpus { set: (cpus >> 32) as u32, count: cpus as u32 };
        Self { version, settings, host, name, cpus }
    }
}

impl Domain {
    /// Connects the ranks of `oob`. All of them succeed, or all fail.
    pub async fn connect(oob: &dyn Oob, settings: &Settings) -> Result<Self> {
        let (me, size) = (oob.rank() as usize, oob.size() as usize);
        let mine = Card {
            version: WIRE_VERSION.into(),
            settings: host::digest((&settings.rules, settings.plain_scatter, settings.use_shm)),
            host: host::identity(),
            name: host::random(),
            cpus: Cpus::of_this_thread(),
        };
        let door = Door::open(mine.name);
        let cards = allgather(oob, &mine.to_words()).await?;
        let cards: Vec<Card> = cards.as_chunks().0.iter().map(Card::from_words).collect();
        ensure!(
            cards[me].name == mine.name,
            InvalidParam,
            "the OOB's results are not in rank order"
        );
        let odd_one = |field: fn(&Card) -> u64| cards.iter().position(|c| field(c) != field(&mine));
        if let Some(rank) = odd_one(|card| card.version) {
            return Err(error!(InvalidParam, "rank {rank} runs another version of the library"));
        }
        if let Some(rank) = odd_one(|card| card.settings) {
            return Err(error!(
                InvalidParam,
                "rank {rank} has other TLS, TUNE or scatter settings"
            ));
        }
        if let Some(rank) = odd_one(|card| card.host) {
            return Err(error!(NotSupported, "rank {rank} is on another host"));
        }
        ensure!(settings.use_shm || size == 1, NotFound, "UCC_TLS leaves no transport: add shm");

        let founded = (me == 0).then(|| found_segment(&cards[1..], size));
        // Once this ends, the segment is at every door that it will ever reach.
        allgather(oob, &[0]).await?;
        let segment = founded.unwrap_or_else(|| Shm::map_segment(door?.collect()?, size));
        let attached = allgather(oob, &[segment.is_ok().into()]).await?;
        let segment = segment.map_err(|why| error!(NoResource, "no shared memory: {why}"))?;
        if let Some(rank) = attached.iter().position(|&attached| attached == 0) {
            return Err(error!(NoResource, "rank {rank} has no shared memory; its log says why"));
        }

        let link = Shm::new(segment, me, size, host::random(), settings.single_copy_from);
        let planner = Planner::new(Machine::default(), settings.rules.clone());
        Ok(Self {
            engine: Engine::new(link, oob.size(), planner, Cpu::detect(), host::cache_size()),
            me: Peer(oob.rank()),
            size: oob.size(),
            id: cards[0].name | 1,
            crowded: Cpus::are_crowded(cards.iter().map(|card| card.cpus)),
            users: 0,
        })
    }

    pub fn team(&self, key: u64, me: Rank, members: Members) -> Rc<Team> {
        let map = RankMap::one_node(members.len(), self.crowded);
        Rc::new(Team::new(key, me, members, map))
    }
}

/// Makes a node's segment and leaves it at the others' doors.
fn found_segment(others: &[Card], ranks: usize) -> io::Result<Segment> {
    let segment = Shm::create_segment(ranks)?;
    others.iter().try_for_each(|other| Door::deliver(other.name, segment.as_fd()))?;
    Ok(segment)
}
