//! All that is known of a job. Its memory follows the job's size, and not its length.

use super::blame::History;
use super::intake::Source;
use super::timeline::Timeline;
use super::waiting::{Part, Stall};
use super::{blame, waiting};
use crate::config::Summary;
use crate::engine;
use crate::profile::clock::{self, Offset, SECOND};
use crate::profile::rank_set::RankSet;
use crate::profile::wire::{Hello, Key, Label, Note, OTHER_TEAMS, Outcome, Sum, Topic};
use crate::topo::Rank;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::mem::take;
use std::{fmt, ops};

/// What is told apart. Further teams, keys and notes of a rank are summed up together, and further
/// processes are refused.
const TEAMS: usize = 1 << 14;
const KEYS: usize = 1 << 16;
const NOTES: usize = 1 << 10;
const PROCESSES: usize = 1 << 18;
/// The parts of calls that may wait for those of other ranks.
const PENDING: usize = 1 << 19;
/// The last calls of a rank that it is still known to have made, once they have been analysed.
const LATEST: usize = 64;
/// How long the analysis waits for a rank that has fallen silent, or has yet to connect.
const PATIENCE: u64 = 3 * SECOND;

/// An index into [`Analysis::processes`].
pub(super) type ProcessId = usize;

/// Calls and their time, in sums that do not overflow.
#[derive(Clone, Copy, Default)]
pub(super) struct Row {
    pub calls: u128,
    pub failed: u128,
    pub bytes: u128,
    pub time: u128,
    pub waiting: u128,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Ending {
    Orderly,
    /// It died, and its journal had the calls that it had not sent.
    Abrupt,
    /// It died, or lost its connection.
    CutOff,
    StillRunning,
}

pub(super) struct Process {
    pub rank: u32,
    pub host: String,
    pub pid: u32,
    pub clock: u64,
    pub first_heard: u64,
    pub last_heard: u64,
    pub ending: Ending,
    pub rows: BTreeMap<Label, Row>,
    pub notes: BTreeMap<(Topic, String), Row>,
    /// How long others have waited because of it.
    pub caused: u128,
    /// Where they did so most.
    pub caused_in: blame::Largest<(Label, u64)>,
    pub history: History,
    /// The ids of its last calls. It may have left one, such as a reduce, before others came to it.
    pub latest: VecDeque<u64>,
}

pub(super) struct Team {
    pub name: String,
    pub members: RankSet,
}

#[derive(Default)]
pub(super) struct Analysis {
    /// The most that any rank's settings ask for.
    pub wanted: Summary,
    pub job_size: u32,
    pub processes: Vec<Process>,
    by_identity: HashMap<u64, ProcessId>,
    pub teams: HashMap<u64, Team>,
    pub rows: HashMap<Key, Row>,
    /// The calls whose waiting is not known, as they were only counted.
    pub counted: Row,
    pub own_clock: u64,
    pub clocks: HashMap<u64, Offset>,
    /// The calls that other ranks may still report on.
    pending: Vec<Part>,
    /// Those that failed or never ended. Whom they waited for is judged as late as possible.
    broken: Vec<Part>,
    /// The calls that have been analysed.
    pub analysed: u64,
    /// The longest waits for ranks that never came.
    pub stalls: Vec<Stall>,
    pub timeline: Option<Timeline>,
    pub lacks_descriptors: bool,
}

impl Analysis {
    pub fn new(keeps_timeline: bool) -> Self {
        let (own_clock, timeline) = (clock::identity(), keeps_timeline.then(Timeline::default));
        let clocks = HashMap::from([(own_clock, Offset::default())]);
        Self { own_clock, clocks, timeline, ..Self::default() }
    }

    // Taking in

    pub fn admit(&mut self, hello: &Hello, host: String) -> Option<ProcessId> {
        if let Some(&known) = self.by_identity.get(&hello.process) {
            return Some(known);
        }
        let (id, now) = (Some(self.processes.len()).filter(|&id| id < PROCESSES)?, clock::now());
        self.by_identity.insert(hello.process, id);
        self.processes.push(Process {
            rank: hello.rank,
            host,
            pid: hello.pid,
            clock: hello.clock,
            first_heard: now,
            last_heard: now,
            ending: Ending::StillRunning,
            rows: BTreeMap::new(),
            notes: BTreeMap::new(),
            caused: 0,
            caused_in: blame::Largest::default(),
            history: History::default(),
            latest: VecDeque::new(),
        });
        self.renumber(id, hello.rank, hello.size as u32);
        Some(id)
    }

    pub fn renumber(&mut self, process: ProcessId, rank: u32, size: u32) {
        self.processes[process].rank = rank;
        self.job_size = self.job_size.max(size.min(Rank::LIMIT as u32));
    }

    pub fn describe_team(&mut self, id: u64, name: String, members: RankSet) {
        if self.teams.len() < TEAMS && members.len() <= Rank::LIMIT {
            self.teams.entry(id).or_insert(Team { name, members });
        }
    }

    pub fn add(&mut self, part: Part) {
        let process = &mut self.processes[part.process];
        process.first_heard = process.first_heard.min(part.call.start);
        process.last_heard = process.last_heard.max(part.call.end);
        process.latest.truncate(LATEST - 1);
        process.latest.push_front(part.call.id);
        self.pending.push(part);
        if self.pending.len() >= PENDING {
            self.analyse(|_| true);
        }
    }

    pub fn count(&mut self, process: ProcessId, key: Key, sum: Sum) {
        self.counted += sum.into();
        self.tally(process, key, sum.into());
    }

    pub fn note(&mut self, process: ProcessId, note: &Note, text: String) {
        let row = Row { calls: note.calls.into(), time: note.time.into(), ..Row::default() };
        let (notes, key) = (&mut self.processes[process].notes, (note.topic, text));
        let has_room = notes.len() < NOTES || notes.contains_key(&key);
        *notes.entry(if has_room { key } else { (note.topic, "others".into()) }).or_default() +=
            row;
    }

    /// A process was alive at a time, and had only counted so many calls since it was last heard.
    pub fn heard(&mut self, process: ProcessId, at: u64, counted: u64) {
        self.processes[process].last_heard = self.processes[process].last_heard.max(at);
        if let Some(timeline) = self.timeline.as_mut().filter(|_| counted > 0) {
            timeline.add_counted(process, at, counted);
        }
    }

    pub fn tally(&mut self, process: ProcessId, key: Key, row: Row) {
        let has_room = self.rows.len() < KEYS || self.rows.contains_key(&key);
        let is_apart = has_room && self.teams.contains_key(&key.team);
        let team = if is_apart { key.team } else { OTHER_TEAMS };
        *self.rows.entry(Key { team, ..key }).or_default() += row;
        *self.processes[process].rows.entry(key.name).or_default() += row;
    }

    // Analysing

    /// Analyses the calls of which nothing more will be heard that matters. A rank whose part is
    /// still to come started that after the others had ended theirs, so none waited for it.
    pub fn advance<'a>(&mut self, sources: impl Iterator<Item = &'a Source>, now: u64) {
        let is_recent = |time: u64| time.saturating_add(PATIENCE) > now;
        let is_starting = self.processes.first().is_some_and(|it| is_recent(it.first_heard));
        if is_starting && self.processes.len() < self.job_size as usize {
            return;
        }
        let (mut horizon, mut under_way) = (now, HashSet::new());
        for source in sources {
            horizon =
                horizon.min(Some(source.known_until).filter(|&it| is_recent(it)).unwrap_or(now));
            under_way.extend(source.under_way.iter().map(|call| call.id));
        }
        self.analyse(|parts| {
            parts.iter().all(|it| it.call.end < horizon) && !under_way.contains(&parts[0].call.id)
        });
    }

    pub fn conclude(&mut self) {
        self.analyse(|_| true);
        self.analyse_broken();
    }

    fn analyse(&mut self, is_due: impl Fn(&[Part]) -> bool) {
        let (mut parts, mut due) = (take(&mut self.pending), Vec::new());
        for call in calls(&mut parts) {
            if !is_due(call) {
                self.pending.extend(call);
            } else if call.iter().any(|part| part.call.outcome != Outcome::DONE) {
                self.broken.extend(call);
            } else {
                due.push(call);
            }
        }
        // A rank's own waits have ended before it can be the last to come to another call.
        due.sort_by_key(|call| call[call.len() - 1].call.start);
        due.into_iter().for_each(|call| waiting::analyse(self, call, None));
        if self.broken.len() >= PENDING / 8 {
            self.analyse_broken();
        }
    }

    fn analyse_broken(&mut self) {
        let mut parts = take(&mut self.broken);
        waiting::analyse_broken(self, &Vec::from_iter(calls(&mut parts)));
    }

    // Words

    /// As "rows (ranks 2-3)".
    pub fn team_name(&self, id: u64) -> String {
        match self.teams.get(&id) {
            None => "other communicators".into(),
            Some(Team { name, members }) if name.is_empty() => members.to_string(),
            Some(Team { name, members }) => format!("{name} ({members})"),
        }
    }

    /// From the first rank's start to the last sign of any.
    pub fn span(&self) -> ops::Range<u64> {
        let start = self.processes.iter().map(|it| it.first_heard).min().unwrap_or(0);
        start..self.processes.iter().map(|it| it.last_heard).max().unwrap_or(0)
    }

    /// Sentences on whose calls are missing, in whole or in part.
    pub fn gaps(&self) -> Vec<String> {
        let heard: HashSet<u32> = self.processes.iter().map(|it| it.rank).collect();
        let silent = RankSet::from_iter((0..self.job_size).filter(|rank| !heard.contains(rank)));
        let why = match self.lacks_descriptors {
            true => "the collector had too few descriptors; raise `ulimit -n`",
            false => "nothing reached the collector",
        };
        let mut gaps =
            Vec::from_iter((silent.len() > 0).then(|| format!("no data from {silent:#}: {why}")));
        for (ending, words) in [
            (Ending::Abrupt, "ended early, with all finished calls known"),
            (Ending::CutOff, "ended early or cut off, so the last moments are missing"),
            (Ending::StillRunning, "still running or stopped, so any later calls are missing"),
        ] {
            let ranks = self.processes.iter().filter(|it| it.ending == ending).map(|it| it.rank);
            let ranks = RankSet::from_iter(ranks);
            gaps.extend((ranks.len() > 0).then(|| format!("{ranks:#}: {words}")));
        }
        gaps
    }
}

/// The parts of each call, in the order of their starts.
fn calls(parts: &mut [Part]) -> impl Iterator<Item = &[Part]> {
    parts.sort_unstable_by_key(|part| (part.call.id, part.call.start));
    parts.chunk_by(|a, b| a.call.id == b.call.id)
}

impl fmt::Display for Process {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        engine::Process { rank: self.rank, pid: self.pid, host: self.host.clone().into() }.fmt(f)
    }
}

impl From<Sum> for Row {
    fn from(Sum { calls, failed, bytes, time }: Sum) -> Self {
        let [calls, failed, bytes, time] = [calls, failed, bytes, time].map(u128::from);
        Self { calls, failed, bytes, time, waiting: 0 }
    }
}

impl ops::AddAssign for Row {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.failed += other.failed;
        self.bytes += other.bytes;
        self.time += other.time;
        self.waiting += other.waiting;
    }
}
