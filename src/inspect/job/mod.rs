//! `ucc_info --job`: reads the flight records of a host's ranks, and says who holds up whom.
//!
//! | Module | Job |
//! |---|---|
//! | [`process`] | Finds the records in `/proc`, and copies them |
//! | [`rank`] | What two copies, a moment apart, say of a rank |
//! | [`diagnosis`] | Follows the waits from rank to rank |
//! | [`report`], [`words`] | Put all that into few lines |

mod diagnosis;
mod process;
mod rank;
mod report;
#[cfg(test)]
mod tests;
mod words;

use crate::error::{Result, ensure, error};
use crate::runtime::flight::record::Endpoint;
use process::{Process, Sample};
use rank::Rank;
use std::collections::HashSet;
use std::time::Duration;

/// The glances between the two samples of a job, and the pause before each. A rank that polls has two
/// ticks of its watchdog meanwhile.
const GLANCES: u32 = 25;
const PAUSE: Duration = Duration::from_millis(24);

/// A report on each job of this user, or on those with a rank that is or descends from `pid`.
pub fn jobs(pid: Option<u32>, in_full: bool) -> Result<String> {
    let all = Process::all().map_err(|why| error!(NoResource, "cannot read /proc: {why}"))?;
    let is_wanted = |process: &Process| pid.is_none_or(|pid| process.descends_from(pid));
    let (mut jobs, mut unreadable) = (Jobs::default(), Vec::new());
    for process in all {
        match process.sample() {
            Some(samples) => jobs.add(process, samples),
            None => unreadable.extend(is_wanted(&process).then_some(process.pid)),
        }
    }
    jobs.0.retain(|job| job.ranks.iter().any(|rank| is_wanted(&rank.process)));
    let whose = pid.map_or("on this host".into(), |pid| format!("under pid {pid}"));
    let has_any = !jobs.0.is_empty() || !unreadable.is_empty();
    ensure!(has_any, NotFound, "no process of this user {whose} has a ucc-rs context");
    for _ in 0..GLANCES {
        std::thread::sleep(PAUSE);
        let ranks = jobs.0.iter_mut().flat_map(|job| &mut job.ranks);
        ranks.for_each(|rank| rank.seen_in_calls += u32::from(rank.process.is_in_call()));
    }
    let reports = jobs.0.into_iter().filter_map(|job| {
        let mut ranks = Vec::from_iter(job.ranks.into_iter().filter_map(Watched::conclude));
        ranks.sort_by_key(|it| (it.name.rank, it.name.pid));
        (!ranks.is_empty()).then(|| report::write(&ranks, in_full))
    });
    let mut reports = Vec::from_iter(reports);
    if !unreadable.is_empty() {
        let pids = words::numbers("pid", unreadable);
        reports
            .push(format!("Unreadable, as damaged or of another release: the record of {pids}\n"));
    }
    ensure!(!reports.is_empty(), NotFound, "the job has just ended");
    Ok(reports.join("\n"))
}

/// What the ranks of one job share.
#[derive(PartialEq, Eq, Hash)]
enum Tie {
    Domain(u64),
    /// Contexts that are still connecting have only a parent and a size in common.
    Siblings(u32, u32),
}

struct Job {
    ties: HashSet<Tie>,
    ranks: Vec<Watched>,
}

struct Watched {
    process: Process,
    before: Vec<Sample>,
    /// At so many glances.
    seen_in_calls: u32,
}

impl Watched {
    /// Takes the second sample, unless the rank has ended.
    fn conclude(self) -> Option<Rank> {
        let after = self.process.sample().filter(|after| !after.is_empty())?;
        let time_in_calls = 100 * self.seen_in_calls / GLANCES;
        Some(Rank::new(&self.process.status()?, &self.before, &after, time_in_calls))
    }
}

#[derive(Default)]
struct Jobs(Vec<Job>);

impl Jobs {
    /// Joins the jobs that this process is in.
    fn add(&mut self, process: Process, samples: Vec<Sample>) {
        let tie = |it: Endpoint| match it.domain {
            0 => Tie::Siblings(process.parent, it.peers),
            domain => Tie::Domain(domain),
        };
        let ties: HashSet<_> = samples.iter().flat_map(Sample::endpoints).map(tie).collect();
        let joined = Vec::from_iter(self.0.extract_if(.., |job| !job.ties.is_disjoint(&ties)));
        let mut job =
            Job { ties, ranks: vec![Watched { process, before: samples, seen_in_calls: 0 }] };
        for other in joined {
            job.ties.extend(other.ties);
            job.ranks.extend(other.ranks);
        }
        self.0.push(job);
    }
}
