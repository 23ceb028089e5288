//! What a rank has yet to send to its collector. It takes bounded memory, and never waits.
//!
//! Calls are sent one by one while the rank has credit. Without any, those that cannot be part of a
//! long wait are only counted. With a full buffer, all are.

use super::Place;
use super::allowance::Allowance;
use crate::hash::digest;
use crate::profile::clock;
use crate::profile::journal;
use crate::profile::rank_set::RankSet;
use crate::profile::wire::{
    Call, Counted, Item, Key, LONGEST_FRAME, Label, Note, OTHER_TEAMS, Outcome, Renumbered, Status,
    Sum, Team, Topic,
};
use hashbrown::HashTable;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;
use zerocopy::IntoBytes;

/// The teams that are described to the collector.
const TEAMS: usize = 4096;
/// The bytes of a team's name, or of a reason, that are kept.
const TEXT: usize = 256;
/// The kinds of counted call that are told apart in one frame.
const KEYS: usize = 1024;
/// The calls under way that a frame lists.
const LISTED: usize = 4096;
/// The reasons for refusals that are told apart. They may hold a call's numbers, and so never end.
const REASONS: usize = 32;

/// A call as it starts.
pub(crate) struct Post {
    /// Unlike that of any other call under way in this process.
    pub request: usize,
    pub name: &'static str,
    /// Equal on all its ranks.
    pub id: u64,
    /// Unlike that of any other live team in this process.
    pub team_key: u64,
    /// The client's number for the team, if it gave one.
    pub team_id: Option<u64>,
    pub bytes: usize,
    /// The rank of the job that all its data comes from.
    pub source: Option<u32>,
}

struct UnderWay {
    request: usize,
    call: Call,
    previous_start: u64,
}

struct LiveTeam {
    id: u64,
    last_start: u64,
}

/// The calls and the time that have not been sent, by reason.
type Reasons = BTreeMap<Box<str>, (u64, u64)>;

pub(super) struct Backlog {
    items: Vec<u8>,
    journal: Option<journal::Writer>,
    under_way: HashTable<UnderWay>,
    counted: HashMap<Key, Sum>,
    notes: BTreeMap<(Topic, &'static str), Reasons>,
    teams: BTreeMap<u64, LiveTeam>,
    described: HashSet<u64>,
    allowance: Allowance,
    credit: u64,
}

fn hash(request: usize) -> u64 {
    crate::hash::mix(0, request as u64)
}

impl Backlog {
    pub fn new(journal: Option<journal::Writer>, allowance: Allowance) -> Self {
        let (items, under_way, counted, notes, teams, described) = Default::default();
        let credit = allowance.burst;
        Self { items, journal, under_way, counted, notes, teams, described, allowance, credit }
    }

    pub fn post<M: Iterator<Item = u32>>(&mut self, post: Post, members: impl FnOnce() -> M) {
        let (&Post { request, team_key, .. }, start) = (&post, clock::now());
        if !self.teams.contains_key(&team_key) {
            let name = post.team_id.map(|id| format!("team {id}")).unwrap_or_default();
            self.name_team(team_key, &name, members());
        }
        let team = self.teams.get_mut(&team_key).expect("it was just named");
        let call = Call {
            name: Label::new(post.name),
            id: post.id,
            team: team.id,
            start,
            end: start,
            bytes: post.bytes as u64,
            source: post.source.unwrap_or(u32::MAX),
            outcome: Outcome::UNDER_WAY,
        };
        let previous_start = std::mem::replace(&mut team.last_start, start);
        let is_it = |it: &UnderWay| it.request == request;
        let entry = self.under_way.entry(hash(request), is_it, |it| hash(it.request));
        entry.insert(UnderWay { request, call, previous_start });
    }

    pub fn end(&mut self, request: usize, failed: bool) {
        let Ok(entry) = self.under_way.find_entry(hash(request), |it| it.request == request) else {
            return;
        };
        let (UnderWay { mut call, previous_start, .. }, _) = entry.remove();
        call.end = clock::now();
        call.outcome = if failed { Outcome::FAILED } else { Outcome::DONE };
        let is_notable = call.end - previous_start >= self.allowance.notable;
        if (is_notable || self.credit > 0) && self.items.len() < self.allowance.buffer {
            self.credit = self.credit.saturating_sub(1);
            return self.queue(&call, &[]);
        }
        let team = if self.counted.len() < KEYS { call.team } else { OTHER_TEAMS };
        let (sum, more) = (self.counted.entry(Key { team, ..call.key() }).or_default(), call.sum());
        sum.calls += more.calls;
        sum.failed += more.failed;
        sum.bytes += more.bytes;
        sum.time += more.time;
    }

    pub fn name_team(&mut self, key: u64, name: &str, members: impl Iterator<Item = u32>) {
        let (members, name) = (RankSet::from_iter(members), shortened(name));
        let id = digest((&members, name));
        self.teams.insert(key, LiveTeam { id, last_start: 0 });
        let has_room = self.described.len() < TEAMS && self.items.len() < LONGEST_FRAME / 2;
        if has_room && self.described.insert(id) {
            let tail = [members.0.as_bytes(), name.as_bytes()].concat();
            self.queue(&Team { id, runs: members.0.len() as u64 }, &tail);
        }
    }

    pub fn forget_team(&mut self, key: u64) {
        self.teams.remove(&key);
    }

    pub fn renumber(&mut self, Place { rank, size }: Place) {
        self.queue(&Renumbered { rank, size }, &[]);
    }

    pub fn note(&mut self, topic: Topic, what: &'static str, why: &str, time: Duration) {
        let (reasons, why) = (self.notes.entry((topic, what)).or_default(), shortened(why));
        let (calls, total) = match (reasons.len(), reasons.get_mut(why)) {
            (_, Some(known)) => known,
            (..REASONS, None) => reasons.entry(why.into()).or_default(),
            (_, None) => reasons.entry("for other reasons".into()).or_default(),
        };
        *calls += 1;
        *total += time.as_nanos() as u64;
    }

    fn queue(&mut self, item: &impl Item, tail: &[u8]) {
        let from = self.items.len();
        item.write(tail, &mut self.items);
        self.journal.iter_mut().for_each(|journal| journal.append(&self.items[from..]));
    }

    /// Adds all that is new to a frame, and ends that.
    pub fn drain(&mut self, frame: &mut Vec<u8>, round_trip: [u64; 3], is_last: bool) {
        let now = clock::now();
        frame.append(&mut self.items);
        self.counted.drain().for_each(|(key, sum)| Counted { key, sum }.write(&[], frame));
        for (&(topic, what), reasons) in &mut self.notes {
            for (why, unsent) in reasons.iter_mut().filter(|(_, (calls, _))| *calls > 0) {
                let (calls, time) = std::mem::take(unsent);
                Note { topic, calls, time }.write(format!("{what}: {why}").as_bytes(), frame);
            }
        }
        for UnderWay { call, .. } in self.under_way.iter().take(LISTED) {
            Call { end: now, ..*call }.write(&[], frame);
        }
        let journaled = self.journal.as_ref().map_or(0, journal::Writer::written);
        frame.extend(Status { now, round_trip, journaled, is_last: is_last.into() }.as_bytes());
        self.credit = self.allowance.burst.min(self.credit + self.allowance.credit);
    }
}

fn shortened(text: &str) -> &str {
    &text[..(0..=TEXT.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0)]
}
