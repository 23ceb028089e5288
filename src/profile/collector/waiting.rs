//! Splits each rank's time in a call: it *waits* until the last rank that it could have waited for
//! has started the call too, and *moves* data from then on.

use super::analysis::{Analysis, ProcessId, Row};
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

/// A call that failed or never ended, as some of its ranks never came.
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

/// `parts` are in the order of their starts. `absent` is to blame for those that are broken.
pub(super) fn analyse(analysis: &mut Analysis, parts: &[Part], absent: Option<ProcessId>) {
    let (last, processes) = (&parts[parts.len() - 1], &analysis.processes);
    let doubt = |a: &Part, b: &Part| match processes[a.process].clock == processes[b.process].clock
    {
        true => 0,
        false => a.error.saturating_add(b.error),
    };
    let source = parts.iter().find(|part| processes[part.process].rank == last.call.source);
    let least_sure = parts.iter().max_by_key(|part| part.error).unwrap_or(last);
    let is_on_one_clock = parts.iter().all(|part| doubt(part, least_sure) == 0);

    let judge = |part: &Part| {
        if let Some(absent) = absent.filter(|_| part.is_broken()) {
            let mut shares = Waits::default();
            shares.add(absent, part.time());
            return (part.time(), absent, shares, false);
        }
        // Only what the clocks leave no doubt of counts as waiting.
        let wait_for = |other: &Part| {
            let until = other.call.start.saturating_sub(doubt(part, other)).min(part.call.end);
            until.saturating_sub(part.call.start)
        };
        let slack = if is_on_one_clock { 0 } else { part.error.saturating_add(least_sure.error) };
        let in_time =
            parts.partition_point(|it| it.call.start <= part.call.end.saturating_add(slack));
        let latest = &parts[in_time - 1];
        let time = wait_for(latest);
        // No rank of a broadcast can do without its root, and each can without most others.
        let late =
            source.filter(|root| wait_for(root) >= time.div_ceil(2)).unwrap_or(latest).process;
        let with_history = |process: ProcessId| (process, &processes[process].history);
        let shares = match time {
            0 => Waits::default(),
            _ => blame::share_out(time, with_history(part.process), with_history(late)),
        };
        (time, late, shares, in_time == parts.len())
    };

    let judged = Vec::from_iter(parts.iter().map(judge));
    analysis.analysed += 1;
    for (part, (time, late, shares, has_met)) in parts.iter().zip(judged) {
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
        let waiters = || parts.iter().filter(|part| part.is_broken());
        let time = waiters().map(Part::time).max().unwrap_or(0);
        if let Some(cause) = cause.filter(|_| time >= STALL_TIME) {
            let waiters = waiters().map(|part| analysis.processes[part.process].rank).collect();
            analysis.stalls.push(Stall { call: parts[0].call, waiters, time, cause });
            analysis.stalls.sort_by_key(|stall| Reverse(stall.time));
            analysis.stalls.truncate(STALLS);
        }
    }
}

/// The members that report to this collector, and have no part in a call.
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
    absent.filter_map(|rank| by_rank.get(&rank)?.iter().copied().min_by_key(age)).collect()
}
