//! Who holds up each call that lasts, and where those chains of waits end.
//!
//! A rank that is in a call and polls only passes a wait on. So the *blockers* of a call are the
//! awaited ranks that are not in it, or that are in it and do nothing.

use super::process::Status;
use super::rank::{Address, Call, Name, Rank, Stage, Standing};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Clone, Copy)]
pub enum Blocker<'a> {
    Here(&'a Rank, Standing<'a>),
    Gone,
    /// On this host, but with no record that can be found.
    Unseen,
    Remote,
}

/// Calls in which the same ranks wait for the same others.
pub struct Stall<'a> {
    /// The oldest of them.
    pub call: &'a Call,
    pub more_calls: usize,
    pub waiters: Vec<&'a Rank>,
    pub blockers: BTreeMap<Name, Blocker<'a>>,
}

/// The ranks that gave a call each of its signatures.
pub type Disagreement<'a> = Vec<(&'a Call, Vec<&'a Rank>)>;

pub struct Diagnosis<'a> {
    /// In the order of the chains, so that those nearest a cause come last.
    pub stalls: Vec<Stall<'a>>,
    pub disagreements: Vec<Disagreement<'a>>,
    /// The ranks that wait for each other in cycles.
    pub cycle: BTreeSet<&'a Name>,
    pub gone: Vec<&'a Name>,
}

struct Job<'a> {
    ranks: &'a [Rank],
    by_address: HashMap<Address, &'a Rank>,
    gone: BTreeMap<Address, &'a Name>,
}

/// Each rank's part in one call.
type Parts<'a> = Vec<(&'a Rank, &'a Call)>;

pub fn diagnose(ranks: &[Rank]) -> Diagnosis<'_> {
    let job = Job::new(ranks);
    let (mut calls, mut indices) = (Vec::<Parts<'_>>::new(), HashMap::new());
    for (rank, call) in ranks.iter().flat_map(|it| it.calls.iter().rev().map(move |c| (it, c))) {
        let index = *indices.entry(call.id).or_insert(calls.len());
        calls.resize_with(calls.len().max(index + 1), Vec::new);
        calls[index].push((rank, call));
    }
    let (mut stalls, mut disagreements) = (Vec::<Stall<'_>>::new(), Vec::new());
    for parts in &calls {
        let disagreement = disagreement(parts);
        let is_news = |it: &Stall<'_>| disagreement.is_none() || !it.blockers.is_empty();
        if let Some(stall) = job.stall(parts).filter(is_news) {
            match stalls.iter_mut().find(|other| other.stands_for(&stall)) {
                Some(other) => other.more_calls += 1,
                None => stalls.push(stall),
            }
        }
        disagreements.extend(disagreement);
    }
    let cycle = order_by_chains(&mut stalls);
    let gone: BTreeSet<_> = job.gone.into_values().collect();
    Diagnosis { stalls, disagreements, cycle, gone: gone.into_iter().collect() }
}

impl<'a> Job<'a> {
    fn new(ranks: &'a [Rank]) -> Self {
        let addresses = |rank: &'a Rank| rank.addresses.iter().map(move |&it| (it, rank));
        let by_address: HashMap<_, _> = ranks.iter().flat_map(addresses).collect();
        let neighbours = ranks.iter().flat_map(|rank| &rank.neighbours);
        let missing = neighbours.filter(|(address, _)| !by_address.contains_key(address));
        let mut gone: BTreeMap<_, _> = missing.map(|(address, name)| (*address, name)).collect();
        gone.retain(|_, name| Status::of(name.pid).is_none());
        Self { ranks, by_address, gone }
    }

    fn stall(&self, parts: &Parts<'a>) -> Option<Stall<'a>> {
        let lasts = |&&(_, call): &&(&Rank, &Call)| call.stage == Stage::Lasting;
        let lasting = Vec::from_iter(parts.iter().filter(lasts).copied());
        let &(_, call) = lasting.first()?;
        let is_watched = lasting.iter().any(|(rank, _)| rank.is_active());
        // With nobody polling, what was last known of the waits holds only for a rank that is behind.
        let holds_up = |rank: &Rank, standing, is_awaited: bool| match standing {
            Standing::Behind => true,
            Standing::In => is_watched && !rank.is_active(),
            Standing::Past(_) | Standing::Unknown => is_awaited,
        };
        let (mut blockers, mut has_all) = (BTreeMap::new(), true);
        for &(waiter, part) in &lasting {
            let (awaited, is_whole) = part.awaited();
            has_all &= is_whole;
            for (address, name) in awaited {
                if let Some(&rank) = self.by_address.get(&address) {
                    let standing = rank.standing(call);
                    if holds_up(rank, standing, waiter.is_active()) {
                        blockers.insert(rank.name.clone(), Blocker::Here(rank, standing));
                    }
                } else if self.gone.contains_key(&address) {
                    blockers.insert(name, Blocker::Gone);
                } else if waiter.is_active() {
                    let is_local = name.host == waiter.name.host;
                    blockers.insert(name, if is_local { Blocker::Unseen } else { Blocker::Remote });
                    has_all = false;
                }
            }
        }
        // The chain may lead back here, by ways that this host does not see.
        if !has_all {
            for rank in self.ranks.iter().filter(|rank| rank.is_member(call)) {
                let standing = rank.standing(call);
                if holds_up(rank, standing, false) {
                    blockers.insert(rank.name.clone(), Blocker::Here(rank, standing));
                }
            }
            let is_member = |name: &Name| call.team.is_some_and(|team| team.lists(name.rank));
            let gone = self.gone.iter().filter(|(at, name)| at.0 == call.id.0 && is_member(name));
            blockers.extend(gone.map(|(_, &name)| (name.clone(), Blocker::Gone)));
        }
        let waiters = lasting.iter().map(|&(rank, _)| rank);
        let waiters = Vec::from_iter(waiters.filter(|rank| !blockers.contains_key(&rank.name)));
        let stall = Stall { call, more_calls: 0, waiters, blockers };
        (is_watched || !stall.blockers.is_empty()).then_some(stall)
    }
}

impl<'a> Stall<'a> {
    /// A team's later calls, of whose waits nothing is known, are taken to wait for the same ranks.
    fn stands_for(&self, later: &Self) -> bool {
        let names = |it: &Self| Vec::from_iter(it.waiters.iter().map(|&rank| &rank.name));
        let follows = later.blockers.is_empty() && later.call.team_id() == self.call.team_id();
        (follows || self.blockers.keys().eq(later.blockers.keys())) && names(self) == names(later)
    }

    /// The blockers that may be late only because they wait in another call.
    fn links(&self) -> impl Iterator<Item = &'a Name> {
        self.blockers.values().filter_map(|blocker| match *blocker {
            Blocker::Here(rank, Standing::Behind | Standing::Unknown) => {
                (!rank.moves && (rank.polls || rank.is_stopped())).then_some(&rank.name)
            }
            _ => None,
        })
    }
}

fn disagreement<'a>(parts: &Parts<'a>) -> Option<Disagreement<'a>> {
    let mut sides = Disagreement::new();
    // A call that only the watchdog has described may bear the mark of its stream.
    for &(rank, call) in parts.iter().filter(|(_, it)| it.signature != it.signature.on_stream()) {
        match sides.iter_mut().find(|(other, _)| !other.signature.contradicts(call.signature)) {
            Some((_, ranks)) => ranks.push(rank),
            None => sides.push((call, vec![rank])),
        }
    }
    (sides.len() > 1).then_some(sides)
}

/// Sorts the stalls so that each comes before those that it waits for, and gives the ranks on cycles.
fn order_by_chains<'a>(stalls: &mut [Stall<'a>]) -> BTreeSet<&'a Name> {
    let mut waits = BTreeMap::<&Name, BTreeSet<&Name>>::new();
    for stall in &*stalls {
        for &waiter in &stall.waiters {
            waits.entry(&waiter.name).or_default().extend(stall.links());
        }
    }
    let reach = |from: &'a Name| {
        let (mut reached, mut next) = (BTreeSet::new(), vec![from]);
        while let Some(rank) = next.pop() {
            next.extend(waits.get(rank).into_iter().flatten().filter(|&&it| reached.insert(it)));
        }
        (from, reached)
    };
    let reaches: BTreeMap<_, _> = waits.keys().copied().map(reach).collect();
    let depth = |stall: &Stall<'_>| {
        stall.links().map(|link| reaches.get(link).map_or(0, |further| 1 + further.len())).max()
    };
    stalls.sort_by_cached_key(|stall| Reverse(depth(stall)));
    reaches.into_iter().filter(|(rank, reached)| reached.contains(rank)).map(|it| it.0).collect()
}
