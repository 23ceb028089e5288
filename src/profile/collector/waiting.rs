//! Splits each rank's time in a call: it *waits* until the last rank that it could have waited for
//! has started the call too, and *moves* data from then on.

use super::analysis::{Analysis, Process, ProcessId, Row};
use super::blame::{self, Waits};
use crate::profile::clock::{MILLISECOND, Offset};
use crate::profile::rank_set::RankSet;
use crate::profile::wire::{Call, Outcome};
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

/// The stalls that are reported: so many, of those that lasted so long.
const STALLS: usize = 5;
const STALL_TIME: u64 = 250 * MILLISECOND;

/// One rank's part in a call, by the collector's clock.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub process: ProcessId,
    pub call: Call,
    /// What was added to its times, and how far that may be off.
    pub offset: i64,
    error: u64,
}

/// The first stretch of a rank's time in a call.
#[derive(Clone, Copy)]
pub(super) struct Wait {
    pub time: u64,
    /// The rank that came late, and the one that is most to blame for that.
    pub late: ProcessId,
    pub cause: ProcessId,
}

/// A call that failed or never ended, as some of its ranks never did their part.
pub(super) struct Stall {
    pub call: Call,
    pub waiters: RankSet,
    pub time: u64,
    pub cause: ProcessId,
}

impl Part {
    pub fn new(process: ProcessId, mut call: Call, offset: Offset) -> Self {
        let (offset, error) = (offset.estimate(), offset.error());
        call.start = call.start.saturating_add_signed(offset);
        call.end = call.end.saturating_add_signed(offset).max(call.start);
        Self { process, call, offset, error }
    }

    fn is_broken(&self) -> bool {
        self.call.outcome != Outcome::DONE
    }

    fn time(&self) -> u64 {
        self.call.end - self.call.start
    }
}

/// The starts of a call's parts, against which each part is measured.
struct Arrivals<'a> {
    processes: &'a [Process],
    /// In the order of their starts.
    parts: &'a [Part],
    /// The part of the rank that all data comes from.
    source: Option<&'a Part>,
    /// The greatest error of a part's times, unless all are on one clock.
    worst_error: Option<u64>,
}

/// How long a rank waited in a call, for whom, and whose fault that is.
struct Verdict {
    time: u64,
    late: ProcessId,
    shares: Waits,
    /// Whether it was still in the call when the last rank came.
    has_met: bool,
}

impl<'a> Arrivals<'a> {
    fn new(processes: &'a [Process], parts: &'a [Part]) -> Self {
        let process = |part: &Part| &processes[part.process];
        let source = parts.iter().find(|part| process(part).rank == part.call.source);
        let spans_clocks = parts.iter().any(|part| process(part).clock != process(&parts[0]).clock);
        let worst_error = parts.iter().map(|part| part.error).max().filter(|_| spans_clocks);
        Self { processes, parts, source, worst_error }
    }

    /// Only what the clocks leave no doubt of counts as waiting.
    fn wait_of(&self, part: &Part, other: &Part) -> u64 {
        let [ours, theirs] = [part, other].map(|it| self.processes[it.process].clock);
        let doubt = if ours == theirs { 0 } else { part.error.saturating_add(other.error) };
        other.call.start.saturating_sub(doubt).min(part.call.end).saturating_sub(part.call.start)
    }

    fn judge(&self, part: &Part) -> Verdict {
        let doubt = self.worst_error.map_or(0, |worst| worst.saturating_add(part.error));
        let may_have_been_needed = |it: &Part| it.call.start <= part.call.end.saturating_add(doubt);
        let in_time = self.parts.partition_point(may_have_been_needed);
        let latest = &self.parts[in_time - 1];
        let time = self.wait_of(part, latest);
        // No rank of a broadcast can do without its root, and each can without most others.
        let root = self.source.filter(|root| self.wait_of(part, root) >= time.div_ceil(2));
        let late = root.unwrap_or(latest).process;
        let with_history = |process: ProcessId| (process, &self.processes[process].history);
        let shares = match time {
            0 => Waits::default(),
            _ => blame::share_out(time, with_history(part.process), with_history(late)),
        };
        Verdict { time, late, shares, has_met: in_time == self.parts.len() }
    }
}

impl Verdict {
    /// All of a part's time was spent waiting for a rank that never came.
    fn in_vain(part: &Part, absent: ProcessId) -> Self {
        let mut shares = Waits::default();
        shares.add(absent, part.time());
        Self { time: part.time(), late: absent, shares, has_met: false }
    }
}

/// `parts` are in the order of their starts. `absent` is to blame for those that are broken.
pub(super) fn analyse(analysis: &mut Analysis, parts: &[Part], absent: Option<ProcessId>) {
    let arrivals = Arrivals::new(&analysis.processes, parts);
    let verdicts = Vec::from_iter(parts.iter().map(|part| match absent {
        Some(absent) if part.is_broken() && absent != part.process => {
            Verdict::in_vain(part, absent)
        }
        _ => arrivals.judge(part),
    }));
    analysis.analysed += 1;
    for (part, Verdict { time, late, shares, has_met }) in parts.iter().zip(verdicts) {
        let Part { process, call, .. } = *part;
        analysis.tally(process, call.key(), Row { waiting: time.into(), ..call.sum().into() });
        for (cause, share) in shares.iter() {
            analysis.processes[cause].caused += u128::from(share);
            if cause == late {
                analysis.processes[cause].caused_in.add((call.name, call.team), share);
            }
        }
        let history = &mut analysis.processes[process].history;
        history.add(&shares);
        if has_met {
            history.meet(call.team, analysis.analysed);
        }
        let wait = shares.first().map(|cause| Wait { time, late, cause });
        analysis.timeline.iter_mut().for_each(|timeline| timeline.add(part, wait));
    }
}

/// Analyses calls that failed or never ended. A rank that never came to one may be stuck in another,
/// so the blame goes along that chain to a rank that is in none.
pub(super) fn analyse_broken(analysis: &mut Analysis, calls: &[&[Part]]) {
    let mut by_rank = HashMap::<u32, Vec<ProcessId>>::new();
    for (id, process) in analysis.processes.iter().enumerate() {
        by_rank.entry(process.rank).or_default().push(id);
    }
    let absent = Vec::from_iter(calls.iter().map(|parts| absentees(analysis, &by_rank, parts)));
    // The call in which each rank waited longest for one that never came.
    let mut stuck = HashMap::<ProcessId, (&Part, usize)>::new();
    for (index, parts) in calls.iter().enumerate().filter(|&(index, _)| !absent[index].is_empty()) {
        for part in parts.iter().filter(|part| part.is_broken()) {
            let longest = stuck.entry(part.process).or_insert((part, index));
            if part.time() > longest.0.time() {
                *longest = (part, index);
            }
        }
    }
    for (index, &parts) in calls.iter().enumerate() {
        let (mut seen, mut suspects) = (HashSet::from([index]), absent[index].clone());
        let mut cause = suspects.first().copied();
        while let Some(suspect) = suspects.pop() {
            match stuck.get(&suspect).filter(|(it, _)| it.call.end >= parts[0].call.start) {
                Some(&(_, other)) if seen.insert(other) => suspects.extend(&absent[other]),
                Some(_) => {}
                None => (cause, suspects) = (Some(suspect), Vec::new()),
            }
        }
        analyse(analysis, parts, cause);
        let waiters =
            || parts.iter().filter(|part| part.is_broken() && Some(part.process) != cause);
        let time = waiters().map(Part::time).max().unwrap_or(0);
        if let Some(cause) = cause.filter(|_| time >= STALL_TIME) {
            let waiters = waiters().map(|part| analysis.processes[part.process].rank).collect();
            analysis.stalls.push(Stall { call: parts[0].call, waiters, time, cause });
            analysis.stalls.sort_by_key(|stall| Reverse(stall.time));
            analysis.stalls.truncate(STALLS);
        }
    }
}

/// The members that report to this collector and have no part in a call. If there are none, those
/// that were stopped or killed within it, long before the others.
fn absentees(
    analysis: &Analysis,
    by_rank: &HashMap<u32, Vec<ProcessId>>,
    parts: &[Part],
) -> Vec<ProcessId> {
    let Some(team) = analysis.teams.get(&parts[0].call.team) else { return Vec::new() };
    let process = |id: ProcessId| &analysis.processes[id];
    let present: HashSet<u32> = parts.iter().map(|part| process(part.process).rank).collect();
    // A script may run several jobs, each with such a rank.
    let age =
        |id: &ProcessId| process(*id).first_heard.abs_diff(process(parts[0].process).first_heard);
    let absent = team.members.iter().filter(|rank| !present.contains(rank));
    let absent = absent.filter_map(|rank| by_rank.get(&rank)?.iter().copied().min_by_key(age));
    let absent =
        Vec::from_iter(absent.filter(|&id| !process(id).latest.contains(&parts[0].call.id)));
    if !absent.is_empty() {
        return absent;
    }
    let end = parts.iter().map(|part| part.call.end).max().unwrap_or(0);
    let fell_silent =
        |it: &&Part| it.call.outcome == Outcome::UNDER_WAY && end - it.call.end >= STALL_TIME;
    parts.iter().filter(fell_silent).map(|part| part.process).collect()
}
