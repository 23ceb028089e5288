//! One job's report: what its ranks are in, and the conclusion. Its length does not grow with the job.

use super::diagnosis::{Blocker, Diagnosis, Disagreement, Stall, diagnose};
use super::rank::{Call, Name, Rank, Stage, Standing};
use super::words::{self, Namer, plural};
use crate::runtime::flight::record;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// How many are shown, unless all are asked for.
#[derive(Clone, Copy)]
struct Limits {
    groups: usize,
    calls: usize,
    stalls: usize,
    /// In one sentence: the kinds of blocker, or the sides of a disagreement.
    clauses: usize,
}

const BRIEF: Limits = Limits { groups: 8, calls: 4, stalls: 8, clauses: 3 };
const ALL: usize = usize::MAX;
const FULL: Limits = Limits { groups: ALL, calls: ALL, stalls: ALL, clauses: ALL };

struct Report<'a> {
    ranks: &'a [Rank],
    diagnosis: Diagnosis<'a>,
    namer: Namer,
    limits: Limits,
}

/// The ranks are in order, and there is at least one.
pub fn write(ranks: &[Rank], in_full: bool) -> String {
    let job_size = ranks.iter().map(|rank| rank.job_size).fold(0, u32::max);
    let mut calls = ranks.iter().flat_map(|rank| &rank.calls);
    let teams: BTreeSet<_> = calls.clone().map(Call::team_id).collect();
    let has_one_team =
        teams.len() == 1 && calls.all(|call| call.team.is_some_and(|it| it.size == job_size));
    let (namer, limits) = (Namer { job_size, has_one_team }, if in_full { FULL } else { BRIEF });
    let report = Report { ranks, diagnosis: diagnose(ranks), namer, limits };
    let table = if in_full { report.each_rank() } else { report.groups() };
    let indented =
        |lines: Vec<String>| String::from_iter(lines.iter().map(|it| format!("  {it}\n")));
    format!("{}\n{}Conclusion:\n{}", report.title(), indented(table), indented(report.conclusion()))
}

/// Items with equal keys, in the order of each key's first.
fn grouped<K: PartialEq, T>(items: impl Iterator<Item = (K, T)>) -> Vec<(K, Vec<T>)> {
    let mut groups = Vec::<(K, Vec<T>)>::new();
    for (key, item) in items {
        match groups.iter_mut().find(|group| group.0 == key) {
            Some(group) => group.1.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

fn names<'a>(ranks: &[&'a Rank]) -> Vec<&'a Name> {
    ranks.iter().map(|rank| &rank.name).collect()
}

impl Report<'_> {
    fn title(&self) -> String {
        let programs = grouped(self.ranks.iter().map(|rank| (rank.program.clone(), ())));
        let programs = words::some(programs.into_iter().map(|it| it.0).collect(), 3, ", ");
        let (size, here) = (self.namer.job_size, self.ranks.iter().map(|rank| &rank.name));
        let (ranks, hosts) = (words::ranks(here.clone()), words::hosts(here));
        format!("{programs}: a job of {size}, with {ranks} here on {hosts}")
    }

    /// What a rank is doing, to follow "is". `call` is the one to tell of, in words.
    fn activity(rank: &Rank, call: Option<String>) -> String {
        let outside =
            if rank.is_connecting { "creating its context" } else { "outside any collective" };
        match (call, rank.state) {
            (Some(call), _) if rank.is_stopped() => format!("stopped in {call}"),
            (None, _) if rank.is_stopped() => format!("stopped {outside}"),
            (Some(call), _) if rank.is_active() => format!("in {call}"),
            (Some(call), _) => format!("in {call} without calling progress"),
            (None, _) if rank.moves => "making calls".into(),
            (None, _) if rank.is_connecting => outside.into(),
            (None, 'R') => format!("running {outside}"),
            (None, 'D') => format!("blocked in the kernel, {outside}"),
            (None, _) => format!("asleep {outside}"),
        }
    }

    // The table

    fn state(&self, rank: &Rank) -> String {
        let call = rank.lasting().next().map(|call| match rank.lasting().count() - 1 {
            0 => self.namer.in_full(call),
            more => format!("{} and {more} earlier", self.namer.in_full(call)),
        });
        Self::activity(rank, call)
    }

    fn heading(ranks: &[&Rank], state: &str) -> String {
        let pids = words::numbers("pid", ranks.iter().map(|rank| rank.name.pid));
        let waits = ranks.iter().flat_map(|rank| rank.lasting()).filter_map(|call| call.wait);
        let waited = waits.map(|it| record::now().saturating_sub(it.since)).max();
        let waited = waited.map(|time| format!(", for {}", words::duration(time)));
        format!("{} ({pids}): {state}{}", words::ranks(names(ranks)), waited.unwrap_or_default())
    }

    /// Ranks in the same state share their lines. Those at the ends of the chains are never left out.
    fn groups(&self) -> Vec<String> {
        let mut groups = grouped(self.ranks.iter().map(|rank| (self.state(rank), rank)));
        let nearness = |ranks: &[&Rank]| {
            let blames = |it: &Stall<'_>| it.blockers.contains_key(&ranks[0].name);
            self.diagnosis.stalls.iter().rposition(blames)
        };
        groups.sort_by_cached_key(|(_, ranks)| std::cmp::Reverse(nearness(ranks)));
        let left_out = groups.split_off(self.limits.groups.min(groups.len()));
        groups.sort_by_key(|(_, ranks)| &ranks[0].name);
        let mut lines = Vec::new();
        for (state, ranks) in groups {
            lines.push(Self::heading(&ranks, &state));
            let history = self.history(ranks[0]);
            let is_common = ranks.iter().all(|rank| self.history(rank) == history);
            let whose = (!is_common).then(|| format!(", on rank {}", ranks[0].name.rank));
            if !history.is_empty() {
                lines.push(format!("    before{}: {history}", whose.unwrap_or_default()));
            }
        }
        if !left_out.is_empty() {
            let ranks = left_out.iter().flat_map(|(_, ranks)| names(ranks));
            lines.push(format!("{}: see --all", words::ranks(ranks)));
        }
        lines
    }

    fn history(&self, rank: &Rank) -> String {
        let past = rank.calls.iter().filter(|call| !call.is_open()).take(self.limits.calls);
        let has_failed = |call: &Call| matches!(call.stage, Stage::Failed(_));
        let describe = |calls: &[&Call]| {
            self.namer.calls(calls) + if has_failed(calls[0]) { ", which failed" } else { "" }
        };
        let past = Vec::from_iter(past);
        let alike = past.chunk_by(|a, b| (a.team_id(), &a.stage) == (b.team_id(), &b.stage));
        Vec::from_iter(alike.map(describe)).join("; ")
    }

    fn each_rank(&self) -> Vec<String> {
        let describe = |call: &Call| {
            let (awaited, _) = call.awaited();
            let awaited = Vec::from_iter(awaited.iter().map(|(_, name)| name));
            let stage = match &call.stage {
                Stage::Ended => String::new(),
                Stage::Failed(why) => format!(" failed: {why}"),
                _ if awaited.is_empty() => " is under way".into(),
                _ => format!(" waits for {}", words::processes(&awaited)),
            };
            format!("    {}{stage}", self.namer.in_full(call))
        };
        let lines = |rank| {
            let heading = Self::heading(&[rank], &self.state(rank));
            [heading].into_iter().chain(rank.calls.iter().map(describe))
        };
        self.ranks.iter().flat_map(lines).collect()
    }

    // The conclusion

    fn conclusion(&self) -> Vec<String> {
        let Diagnosis { stalls, disagreements, cycle, .. } = &self.diagnosis;
        let (far, near) = stalls.split_at(stalls.len().saturating_sub(self.limits.stalls));
        let mut lines = Vec::new();
        if !far.is_empty() {
            let waiters = far.iter().flat_map(|stall| names(&stall.waiters));
            lines.push(format!("--all shows the further waits of {}", words::ranks(waiters)));
        }
        lines.extend(near.iter().map(|stall| self.stall(stall)));
        if !cycle.is_empty() {
            lines.push(format!(
                "{} wait for each other in a cycle, as when calls are made in different orders",
                words::ranks(cycle.iter().copied())
            ));
        }
        lines
            .extend(disagreements.iter().take(self.limits.clauses).map(|it| self.disagreement(it)));
        lines.extend(self.unblamed());
        lines.extend(self.next_hosts());
        if lines.is_empty() {
            let verdict = match self.ranks.iter().any(|rank| rank.moves) {
                true => "the job is moving: no call here has lasted while it was watched",
                false => "no rank here is in a collective, so none waits in ucc-rs",
            };
            lines.push(verdict.into());
            lines.extend(self.laggards());
        }
        lines
    }

    /// In a job that moves, ranks spend their time in collectives if they wait for some that do not.
    fn laggards(&self) -> Option<String> {
        let share = |percents: RangeInclusive<u32>| {
            let ranks = self.ranks.iter().filter(|rank| percents.contains(&rank.time_in_calls));
            let sum: u32 = ranks.clone().map(|rank| rank.time_in_calls).sum();
            let names = Vec::from_iter(ranks.map(|rank| &rank.name));
            Some((sum.checked_div(names.len() as u32)?, names))
        };
        let ((most, waiters), (least, late)) = (share(60..=100)?, share(0..=20)?);
        Some(format!(
            "{} spent {most}% of that time in collectives, probably waiting for {}, with {least}%",
            words::ranks(waiters),
            words::processes(&late)
        ))
    }

    fn stall(&self, Stall { call, more_calls, waiters, blockers }: &Stall<'_>) -> String {
        let (who, count) = (words::ranks(names(waiters)), waiters.len());
        let mut call = self.namer.call(call);
        if *more_calls > 0 {
            call += &format!(" and {more_calls} more {}", plural(*more_calls, "call", "calls"));
        }
        if blockers.is_empty() {
            return format!(
                "{who} {} in {call}, which no rank here holds up: it is long, or waits for a link, \
                 a GPU or another host",
                plural(count, "is", "are")
            );
        }
        let groups = grouped(blockers.iter().map(|(name, blocker)| (self.blame(blocker), name)));
        let clause = |(blame, names): (String, Vec<&Name>)| {
            let verb = plural(names.len(), "is", "are");
            format!("for {}, which {verb} {blame}", words::processes(&names))
        };
        let clauses =
            words::some(groups.into_iter().map(clause).collect(), self.limits.clauses, "; ");
        format!("{who} {} in {call} {clauses}", plural(count, "waits", "wait"))
    }

    /// To follow "which is".
    fn blame(&self, blocker: &Blocker<'_>) -> String {
        match *blocker {
            Blocker::Gone => "gone".into(),
            Blocker::Remote => "on another host".into(),
            Blocker::Unseen => {
                "out of sight: ended, with no context, or in another container".into()
            }
            Blocker::Here(rank, Standing::In) => Self::activity(rank, Some("that call".into())),
            Blocker::Here(_, Standing::Past(Call { stage: Stage::Failed(why), .. })) => {
                format!("out of that call after a failure: {why}")
            }
            Blocker::Here(_, Standing::Past(_)) => {
                "past that call, with messages on the way".into()
            }
            Blocker::Here(rank, _) if rank.moves && !rank.is_stopped() => {
                "making other calls".into()
            }
            Blocker::Here(rank, _) => {
                let call = rank.lasting().next().map(|call| self.namer.call(call));
                let still = if call.is_some() && !rank.is_stopped() { "still " } else { "" };
                format!("{still}{}", Self::activity(rank, call))
            }
        }
    }

    fn disagreement(&self, sides: &Disagreement<'_>) -> String {
        let [one, other] = [0, 1].map(|side| sides[side].0.signature);
        let on = if one.differs_only_in_counts(other) { "the counts of call" } else { "call" };
        let looks_alike = one.to_string() == other.to_string();
        let clause = |(call, ranks): &(&Call, Vec<&Rank>)| match looks_alike {
            true => format!("{} called {:#}", words::ranks(names(ranks)), call.signature),
            false => format!("{} called {}", words::ranks(names(ranks)), call.signature),
        };
        let clauses = words::some(sides.iter().map(clause).collect(), self.limits.clauses, "; ");
        let (place, team) = (words::place(sides[0].0), self.namer.of_team(sides[0].0));
        format!("ranks disagree on {on} {place}{team}: {clauses}")
    }

    /// The ranks that will hold a call up, or that other hosts may be waiting for.
    fn unblamed(&self) -> Vec<String> {
        let Diagnosis { stalls, gone, .. } = &self.diagnosis;
        let states = self.ranks.iter().filter_map(|rank| {
            let state = match rank.lasting().next() {
                _ if rank.is_stopped() => "stopped",
                Some(_) if !rank.is_active() => "in a call without calling progress",
                None if rank.is_connecting => "creating a context, which waits for all ranks",
                _ => return None,
            };
            Some((state, &rank.name))
        });
        let all = states.chain(gone.iter().map(|&name| ("gone", name)));
        let unblamed =
            all.filter(|(_, name)| stalls.iter().all(|it| !it.blockers.contains_key(name)));
        let line = |(state, names): (&str, Vec<&Name>)| {
            format!("{} {} {state}", words::processes(&names), plural(names.len(), "is", "are"))
        };
        grouped(unblamed).into_iter().map(line).collect()
    }

    fn next_hosts(&self) -> Vec<String> {
        let blockers = self.diagnosis.stalls.iter().rev().flat_map(|stall| &stall.blockers);
        let remote = blockers.filter(|(_, blocker)| matches!(blocker, Blocker::Remote));
        let hosts = grouped(remote.map(|(name, _)| (&name.host, name.pid)));
        let line =
            |(host, pids): (_, Vec<u32>)| format!("ask next on {host}: ucc_info --job {}", pids[0]);
        hosts.into_iter().take(self.limits.clauses).map(line).collect()
    }
}
