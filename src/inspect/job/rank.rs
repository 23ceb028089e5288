//! A rank and its calls, as two samples of its records show them. Any bytes must do.

use super::process::{Sample, Status};
use crate::engine::{CallId, Entry, Order, Signature};
use crate::hash::GOLDEN;
use crate::runtime::flight::record::{self, Endpoint, Millis, Process, Team, Wait};
use std::collections::{BTreeMap, HashMap, HashSet};

/// A rank whose watchdog has not ticked for so long is taken not to call progress.
const SILENCE: Millis = 2000;

/// A domain's id, and a peer of it. Unlike a pid, it means the same in every container.
pub type Address = (u64, u32);

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Name {
    pub rank: u32,
    pub host: String,
    pub pid: u32,
}

impl From<&Process> for Name {
    fn from(it: &Process) -> Self {
        Self { rank: it.rank, host: it.host.to_string(), pid: it.pid as u32 }
    }
}

pub struct Rank {
    /// With its pid as this program sees it.
    pub name: Name,
    pub program: String,
    /// The letter that `ps` shows.
    pub state: char,
    pub job_size: u32,
    pub addresses: HashSet<Address>,
    /// The domains and keys of its teams.
    pub teams: HashSet<(u64, u64)>,
    pub is_connecting: bool,
    /// Whether it has posted or ended a call between the samples.
    pub moves: bool,
    pub polls: bool,
    /// The percentage of the looks between the samples that found it in a call.
    pub time_in_calls: u32,
    /// Newest first, for one context after another.
    pub calls: Vec<Call>,
    /// Whether those are all that it has ever made.
    pub has_all_calls: bool,
    /// Peers that were on its host, and whose pids mean the same to this program.
    pub neighbours: Vec<(Address, Name)>,
}

pub struct Call {
    /// With its domain's id. Equal on all its ranks.
    pub id: (u64, CallId),
    pub order: Order,
    pub signature: Signature,
    pub team: Option<Team>,
    pub stage: Stage,
    /// What the watchdog knew at its last tick, if it has seen the call.
    pub wait: Option<Wait>,
}

#[derive(PartialEq)]
pub enum Stage {
    /// Posted between the samples.
    Begun,
    /// Under way in both.
    Lasting,
    Ended,
    Failed(String),
}

/// Where a rank is, with respect to a call.
#[derive(Clone, Copy)]
pub enum Standing<'a> {
    Behind,
    In,
    Past(&'a Call),
    /// It has made too many other calls for its record to tell.
    Unknown,
}

impl Call {
    /// The ids of its domain and its team.
    pub fn team_id(&self) -> (u64, u64) {
        (self.id.0, self.order.team)
    }

    pub fn is_open(&self) -> bool {
        matches!(self.stage, Stage::Begun | Stage::Lasting)
    }

    /// How often a persistent request had run before. A tagged call does not tell.
    pub fn earlier_runs(&self) -> u64 {
        let Order { team, number } = self.order;
        let first = team.wrapping_add(number.wrapping_sub(1).wrapping_mul(GOLDEN));
        self.order.tag().map_or(self.id.1.0.wrapping_sub(first), |_| 0)
    }

    /// The peers that it waited for at the last tick, and whether those are known to be all.
    pub fn awaited(&self) -> (Vec<(Address, Name)>, bool) {
        let Some(Wait { count, awaited, .. }) = &self.wait else { return (Vec::new(), false) };
        let named = awaited.iter().take(*count as usize);
        let named = Vec::from_iter(named.map(|it| ((self.id.0, it.peer), it.into())));
        (named, (1..=awaited.len() as u64).contains(count))
    }
}

impl Rank {
    /// `after` is not empty.
    pub fn new(status: &Status, before: &[Sample], after: &[Sample], time_in_calls: u32) -> Self {
        let earlier = |now: &Sample| {
            before.iter().find(|it| it.header.world.domain == now.header.world.domain)
        };
        let mut contexts = Vec::from_iter(after.iter().map(|now| (earlier(now), now)));
        contexts.sort_by_key(|(_, now)| std::cmp::Reverse(now.log.head));
        // A context with no OOB learns its rank from its teams.
        let of_teams = after.iter().flat_map(Sample::teams).map(|it| (it.endpoint, it.job_rank));
        let of_contexts = after.iter().map(|it| (it.header.world, it.header.me.rank));
        let widest = of_teams.chain(of_contexts).max_by_key(|(it, _)| it.peers);
        let (Endpoint { peers: job_size, .. }, rank) = widest.expect("there is a context");
        let has_moved = |&(then, now): &(Option<&Sample>, &Sample)| {
            then.is_none_or(|then| {
                then.log.head != now.log.head || !then.log.under_way().eq(now.log.under_way())
            })
        };
        let has_polled = |&(then, now): &(Option<&Sample>, &Sample)| {
            then.is_some_and(|then| then.notes.polled != now.notes.polled)
                || record::now().saturating_sub(now.notes.polled) < SILENCE
        };
        let neighbours = after.iter().filter(|_| status.pid == status.own_pid).flat_map(|now| {
            let written = now.notes.neighbours.iter().filter_map(|it| it.get());
            written.map(|it| ((now.header.world.domain, it.peer), Name::from(&it)))
        });
        let teams = after.iter().flat_map(Sample::teams);
        let endpoints = after.iter().flat_map(Sample::endpoints);
        let calls = Vec::from_iter(contexts.iter().flat_map(|&(then, now)| calls_of(then, now)));
        let posts = after.iter().map(|it| it.log.posts()).fold(0, u64::saturating_add);
        Self {
            name: Name { rank, host: after[0].header.me.host.to_string(), pid: status.pid },
            program: status.program.clone(),
            state: status.state,
            job_size,
            addresses: endpoints.map(|it| (it.domain, it.peer)).collect(),
            teams: teams.map(|it| (it.endpoint.domain, it.key)).collect(),
            is_connecting: after.iter().any(|it| it.header.world.domain == 0),
            moves: contexts.iter().any(has_moved),
            polls: contexts.iter().any(has_polled),
            time_in_calls,
            has_all_calls: calls.len() as u64 == posts,
            calls,
            neighbours: neighbours.collect(),
        }
    }

    /// By a signal or by a debugger.
    pub fn is_stopped(&self) -> bool {
        matches!(self.state, 'T' | 't')
    }

    /// Whether it does its part in the calls that it is in.
    pub fn is_active(&self) -> bool {
        !self.is_stopped() && (self.polls || self.moves)
    }

    /// Newest first.
    pub fn lasting(&self) -> impl DoubleEndedIterator<Item = &Call> {
        self.calls.iter().filter(|call| call.stage == Stage::Lasting)
    }

    /// Some clients make a team only with its first call.
    pub fn is_member(&self, call: &Call) -> bool {
        self.teams.contains(&call.team_id())
            || (self.addresses.iter().any(|address| address.0 == call.id.0)
                && call.team.is_some_and(|team| team.lists(self.name.rank)))
    }

    pub fn standing(&self, call: &Call) -> Standing<'_> {
        if let Some(own) = self.calls.iter().find(|own| own.id == call.id) {
            return if own.is_open() { Standing::In } else { Standing::Past(own) };
        }
        // A persistent request may run again long after later ones, and so tells only of itself.
        let is_comparable = |own: &&Call| {
            own.team_id() == call.team_id()
                && own.order.tag().or(call.order.tag()).is_none()
                && (own.earlier_runs() == 0 || own.order.number == call.order.number)
        };
        let place = |it: &Call| (it.order.number, it.earlier_runs());
        let latest = self.calls.iter().filter(is_comparable).map(place).max();
        let is_behind = self.has_all_calls || latest.is_some_and(|latest| latest < place(call));
        if is_behind { Standing::Behind } else { Standing::Unknown }
    }
}

/// Those of the ring, and the older ones under way that the watchdog has noted.
fn calls_of(then: Option<&Sample>, now: &Sample) -> Vec<Call> {
    let open: HashSet<_> = now.log.under_way().collect();
    let mut waits = Vec::from_iter(now.notes.waits.iter().filter_map(|it| it.get()));
    waits.sort_by_key(|it| it.seen);
    let waits = waits.into_iter().filter(|it| open.contains(&it.position));
    let waits: HashMap<_, _> = waits.map(|it| (it.position, it)).collect();
    let mut entries: BTreeMap<_, _> = waits.values().map(|it| (it.position, it.entry)).collect();
    entries.extend(now.log.entries(now.head_after));

    let teams: HashMap<_, _> = now.teams().map(|it| (it.key, it)).collect();
    let failure = now.notes.failure.get();
    let call = |(position, Entry { call, order, signature })| {
        let team = teams.get(&order.team).copied();
        let stage = match failure.filter(|it| it.call == call) {
            Some(failure) => Stage::Failed(failure.why.to_string()),
            None if !open.contains(&position) => Stage::Ended,
            None if then.is_some_and(|then| position <= then.log.head) => Stage::Lasting,
            None => Stage::Begun,
        };
        let id = (team.map_or(now.header.world, |it| it.endpoint).domain, call);
        let wait = waits.get(&position).filter(|it| it.entry.call == call).copied();
        Call { id, order, signature, team, stage, wait }
    };
    entries.into_iter().rev().map(call).collect()
}
