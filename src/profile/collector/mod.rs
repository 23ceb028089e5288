//! The collector's side: it takes in what the ranks send, and reports on it at the end.

mod analysis;
mod blame;
mod intake;
mod server;
mod summary;
#[cfg(test)]
mod tests;
mod timeline;
mod trace;
mod waiting;

use super::address::{Address, Reach};
use crate::config::log::{self, Level};
use crate::config::{Config, Settings, Summary};
use crate::threads;
use analysis::Analysis;
use server::Server;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::thread::JoinHandle;

/// What the wrapper of a job was asked for.
#[derive(Default)]
pub struct Outputs {
    /// Whether to log a summary even if the settings ask for none.
    pub summary: bool,
    /// Where to write a trace.
    pub trace: Option<PathBuf>,
}

/// A thread that listens to the ranks of a job.
pub struct Collector {
    address: Address,
    thread: JoinHandle<Analysis>,
    /// Dropping it tells the thread that the job has ended.
    go_on: mpsc::Sender<()>,
    summary: Summary,
    trace: Option<(PathBuf, File)>,
}

impl Outputs {
    /// Whether it asks for anything, or the settings ask for a summary that no other wrapper makes.
    pub fn is_wanted(&self) -> bool {
        let config = Config::read_unchecked(None, None);
        let Settings { summary, collector, .. } = config.settings();
        self.summary || self.trace.is_some() || (*summary != Summary::None && collector.is_empty())
    }
}

impl Collector {
    /// One for a job that this process is about to start.
    pub fn for_job(outputs: &Outputs, reach: Reach) -> io::Result<Self> {
        // It is for the ranks to complain of bad settings.
        let config = Config::read_unchecked(None, None);
        config.apply_logging();
        let settings = config.settings();
        let create = |path: &PathBuf| match File::create(path) {
            Ok(file) => Ok((path.clone(), file)),
            Err(why) => Err(unwritable(path, &why)),
        };
        let trace = outputs.trace.as_ref().map(create).transpose()?;
        let summary =
            settings.summary.max(if outputs.summary { Summary::Job } else { Summary::None });
        Self::start(settings, 0, reach, summary, trace)
    }

    /// One for a job that has no wrapper. At its end, it waits briefly for so many ranks.
    pub(super) fn within_rank(settings: &Settings, ranks: u32, reach: Reach) -> io::Result<Self> {
        Self::start(settings, ranks, reach, settings.summary, None)
    }

    fn start(
        settings: &Settings,
        awaited: u32,
        reach: Reach,
        summary: Summary,
        trace: Option<(PathBuf, File)>,
    ) -> io::Result<Self> {
        let (address, listeners) = Address::listen(reach, settings)?;
        let server = Server::new(address.clone(), listeners, Analysis::new(trace.is_some()))?;
        let (go_on, job) = mpsc::channel();
        let thread = threads::spawn("ucc-collector", move || server.run(&job, awaited))?;
        Ok(Self { address, thread, go_on, summary, trace })
    }

    pub(super) fn address(&self) -> String {
        self.address.to_string()
    }

    /// What the job must have in its environment.
    pub fn variables(&self) -> Vec<(&'static str, String)> {
        let summary = (self.summary == Summary::Job).then(|| ("UCC_SUMMARY", "y".into()));
        summary.into_iter().chain([("UCC_COLLECTOR", self.address())]).collect()
    }

    /// Takes what the ranks still have to say, for a few seconds at most, and reports.
    pub fn finish(self) -> io::Result<()> {
        drop(self.go_on);
        let analysis = self.thread.join().map_err(|_| io::Error::other("the collector failed"))?;
        let detail = self.summary.max(analysis.wanted);
        if detail != Summary::None {
            let has_ranks = detail == Summary::EachRank;
            log::write(
                Level::Info,
                format_args!("{}", summary::Text { analysis: &analysis, has_ranks }),
            );
        }
        let Some((path, file)) = self.trace else { return Ok(()) };
        trace::write(&analysis, file).map_err(|why| unwritable(&path, &why))
    }
}

fn unwritable(trace: &Path, why: &io::Error) -> io::Error {
    io::Error::other(format!("cannot write the trace to {}: {why}", trace.display()))
}
