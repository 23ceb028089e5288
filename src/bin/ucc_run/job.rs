//! The supervisor: runs the ranks until all have ended, and decides the job's status.

use std::collections::BTreeMap;
use std::io;
use std::os::fd::AsRawFd;
use std::process::ExitStatus;
use std::time::Instant;

use libc::pid_t;

use crate::hub::Hub;
use crate::options::{Options, Variables};
use crate::signals::{self, Signal, Signals};
use crate::spawn::Spawner;
use crate::{CANNOT_RUN, NOT_FOUND, TIMED_OUT, check, orphans, reap, say, shell_status};

struct Job<'a> {
    options: &'a Options,
    hub: Hub,
    /// The rank of each process that has not been reaped.
    running: BTreeMap<pid_t, usize>,
    phase: Phase,
    /// The first thing that went wrong.
    failure: Option<u8>,
}

#[derive(Clone, Copy)]
enum Phase {
    Running { timeout_at: Option<Instant> },
    Ending { kill_at: Instant },
    Killed,
}

/// Returns the job's exit status, once none of its processes is left.
pub fn run(options: &Options, variables: &Variables, signals: &Signals) -> io::Result<u8> {
    let phase = Phase::Running { timeout_at: options.timeout.map(|limit| Instant::now() + limit) };
    let mut job =
        Job { options, hub: Hub::default(), running: BTreeMap::new(), phase, failure: None };
    let outcome = job.start(variables).and_then(|()| job.supervise(signals));
    orphans::end_all(match job.phase {
        Phase::Running { .. } => Instant::now() + options.grace,
        Phase::Ending { kill_at } => kill_at,
        Phase::Killed => Instant::now(),
    });
    outcome.map(|()| job.failure.unwrap_or(0))
}

impl Job<'_> {
    fn start(&mut self, variables: &Variables) -> io::Result<()> {
        let spawner = Spawner::new(self.options, variables)?;
        for rank in 0..self.options.ranks {
            match spawner.spawn(rank) {
                Ok((pid, channel)) => {
                    self.running.insert(pid, rank as usize);
                    self.hub.add(channel);
                }
                Err(error) => {
                    let program = self.options.program.name.display();
                    say(format_args!("cannot start {program} as rank {rank}: {error}"));
                    let missing = error.kind() == io::ErrorKind::NotFound;
                    self.failure = Some(if missing { NOT_FOUND } else { CANNOT_RUN });
                    self.kill();
                    break;
                }
            }
        }
        Ok(())
    }

    fn supervise(&mut self, signals: &Signals) -> io::Result<()> {
        while !self.running.is_empty() {
            let signal = libc::pollfd { fd: signals.as_raw_fd(), events: libc::POLLIN, revents: 0 };
            let mut polled: Vec<_> = [signal].into_iter().chain(self.hub.interests()).collect();
            poll(&mut polled, self.deadline().into_iter().chain(self.hub.deadline()).min())?;
            if polled[0].revents != 0 {
                self.on_signal(&signals.next()?);
            }
            if self.deadline().is_some_and(|deadline| deadline <= Instant::now()) {
                self.on_deadline();
            }
            self.hub.serve(&polled[1..]);
        }
        Ok(())
    }

    fn deadline(&self) -> Option<Instant> {
        match self.phase {
            Phase::Running { timeout_at } => timeout_at,
            Phase::Ending { kill_at } => Some(kill_at),
            Phase::Killed => None,
        }
    }

    fn on_deadline(&mut self) {
        let Some(ranks) = self.name_running() else { return };
        if let (Phase::Running { .. }, Some(limit)) = (self.phase, self.options.timeout) {
            say(format_args!("timed out after {limit:?} with {ranks} still running"));
            self.failure.get_or_insert(TIMED_OUT);
            self.terminate();
        } else {
            say(format_args!("killing {ranks}, still running after {:?}", self.options.grace));
            self.kill();
        }
    }

    fn on_signal(&mut self, signal: &Signal) {
        match signal.number {
            libc::SIGCHLD => {
                // The sender ended first, so it is the cause if others have failed since.
                for wanted in [signal.sender, -1] {
                    while let Ok(Some((pid, status))) = reap(wanted) {
                        self.on_exit(pid, status);
                    }
                }
            }
            signals::FRONT_DIED => self.kill(),
            number => {
                self.running.keys().for_each(|&pid| signal.pass_to(pid));
                if !matches!(number, libc::SIGUSR1 | libc::SIGUSR2) {
                    self.failure.get_or_insert(128 + number as u8);
                    self.start_grace();
                }
            }
        }
    }

    fn on_exit(&mut self, pid: pid_t, status: ExitStatus) {
        let Some(rank) = self.running.remove(&pid) else { return };
        self.hub.remove(rank);
        if status.success() || !matches!(self.phase, Phase::Running { .. }) {
            return;
        }
        self.failure.get_or_insert(shell_status(status));
        if self.options.keep_going || self.running.is_empty() {
            say(format_args!("rank {rank} failed with {status}"));
        } else {
            say(format_args!("rank {rank} failed with {status}; ending the job"));
            self.terminate();
        }
    }

    fn terminate(&mut self) {
        self.running.keys().for_each(|&pid| signals::send(pid, libc::SIGTERM));
        self.start_grace();
    }

    fn start_grace(&mut self) {
        if let Phase::Running { .. } = self.phase {
            self.phase = Phase::Ending { kill_at: Instant::now() + self.options.grace };
        }
    }

    fn kill(&mut self) {
        self.running.keys().for_each(|&pid| signals::send(pid, libc::SIGKILL));
        self.phase = Phase::Killed;
    }

    /// "rank 3", or "ranks 0, 1, ..." cut short; `None` if all have ended.
    fn name_running(&self) -> Option<String> {
        const NAMED: usize = 8;
        let mut ranks: Vec<_> = self.running.values().collect();
        ranks.sort();
        let names: Vec<_> = ranks.iter().take(NAMED).map(|rank| rank.to_string()).collect();
        let names = names.join(", ");
        match ranks.len() {
            0 => None,
            1 => Some(format!("rank {names}")),
            2..=NAMED => Some(format!("ranks {names}")),
            count => Some(format!("ranks {names} and {} more", count - NAMED)),
        }
    }
}

/// Sleeps until a descriptor stirs or the deadline passes.
fn poll(fds: &mut [libc::pollfd], deadline: Option<Instant>) -> io::Result<()> {
    let milliseconds = deadline.map_or(-1, |deadline| {
        let left = deadline.saturating_duration_since(Instant::now());
        left.as_micros().div_ceil(1000).try_into().unwrap_or(libc::c_int::MAX)
    });
    // SAFETY: `fds` is writable and has the length given.
    match check(unsafe { libc::poll(fds.as_mut_ptr(), fds.len() as libc::nfds_t, milliseconds) }) {
        Err(error) if error.kind() != io::ErrorKind::Interrupted => Err(error),
        _ => Ok(()),
    }
}
