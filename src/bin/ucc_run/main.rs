//! `ucc_run`: starts the ranks of a job on this host, serves their OOB, and ends them together.
//!
//! It runs as two processes. The one that the user started only relays signals to its child, the
//! supervisor, which owns the ranks. So even a SIGKILL leaves someone to clean up.
//!
//! With `--mpi` it becomes another launcher instead: see [`wrap`]. But for a summary or a trace, the
//! supervisor stays to collect the ranks' calls, and [`watch`]es that launcher.

mod cores;
mod hub;
mod job;
mod options;
mod orphans;
mod signals;
mod spawn;
mod watch;
mod wrap;

use std::fmt::Display;
use std::io::{self, Write};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitCode, ExitStatus};

use options::{Program, Task, Variables};
use signals::Signals;
use ucc::profile::{Collector, Outputs, Reach};

/// The launcher itself failed. This and the next three are the statuses of `timeout(1)`.
const INTERNAL_FAILURE: u8 = 125;
const TIMED_OUT: u8 = 124;
const CANNOT_RUN: u8 = 126;
const NOT_FOUND: u8 = 127;
const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    let status = match Task::parse() {
        Ok(Task::Ranks(options)) => {
            supervise(&options.program.report, Reach::Namespaces, |variables, signals| {
                orphans::adopt()?;
                job::run(&options, variables, signals)
            })
        }
        Ok(Task::Wrap { launcher, has_layer }) => wrap(&launcher, has_layer),
        Ok(Task::Help) => Ok(io::stdout().write_all(options::HELP.as_bytes()).is_err().into()),
        Err(error) => {
            say(format_args!("{error} (see ucc_run --help)"));
            Ok(BAD_USAGE)
        }
    };
    ExitCode::from(status.unwrap_or_else(|error| {
        say(error);
        INTERNAL_FAILURE
    }))
}

fn wrap(launcher: &Program, has_layer: bool) -> io::Result<u8> {
    let command = |variables: &Variables| {
        if has_layer {
            return wrap::command(launcher, variables);
        }
        let mut command = launcher.command(variables);
        command.args(&launcher.args);
        Ok(command)
    };
    if launcher.report.is_wanted() {
        return supervise(&launcher.report, Reach::Network, |variables, signals| {
            watch::run(command(variables)?, signals)
        });
    }
    let mut command = command(&[])?;
    let error = command.exec();
    Ok(cannot_run(&command, &error))
}

fn cannot_run(launcher: &Command, error: &io::Error) -> u8 {
    say(format_args!("cannot run {}: {error}", launcher.get_program().display()));
    if error.kind() == io::ErrorKind::NotFound { NOT_FOUND } else { CANNOT_RUN }
}

/// Runs a `job` in the supervisor, and then makes the `report` on it.
fn supervise(
    report: &Outputs,
    reach: Reach,
    job: impl FnOnce(&Variables, &Signals) -> io::Result<u8>,
) -> io::Result<u8> {
    let signals = Signals::catch()?;
    let front = std::process::id();
    // SAFETY: this process has one thread, so the child may do anything.
    match check(unsafe { libc::fork() })? {
        0 => {
            signals::on_parent_death(front, signals::FRONT_DIED)?;
            let collector =
                report.is_wanted().then(|| Collector::for_job(report, reach)).transpose()?;
            let variables = collector.as_ref().map(Collector::variables).unwrap_or_default();
            let status = job(&variables, &signals);
            let is_reported =
                collector.is_none_or(|it| it.finish().inspect_err(|why| say(why)).is_ok());
            status.map(|status| if status == 0 && !is_reported { INTERNAL_FAILURE } else { status })
        }
        supervisor => relay(&signals, supervisor),
    }
}

/// Passes signals to the supervisor until it ends, and returns its status.
fn relay(signals: &Signals, supervisor: libc::pid_t) -> io::Result<u8> {
    let mut interrupted = false;
    loop {
        let signal = signals.next()?;
        interrupted |= signal.number == libc::SIGINT;
        if signal.number != libc::SIGCHLD {
            signal.pass_to(supervisor);
        } else if let Ok(Some((_, status))) = reap(supervisor) {
            if interrupted {
                // A shell leaves its loop or script only if the command died of the interrupt.
                signals::die_of(libc::SIGINT);
            }
            return Ok(shell_status(status));
        }
    }
}

/// Collects the child `pid` (or any, for -1) if it has ended. Fails if there is no such child.
fn reap(pid: libc::pid_t) -> io::Result<Option<(libc::pid_t, ExitStatus)>> {
    let mut status = 0;
    // SAFETY: `status` is writable.
    let ended = check(unsafe { libc::waitpid(pid, &mut status, libc::WNOHANG) })?;
    Ok((ended != 0).then(|| (ended, ExitStatus::from_raw(status))))
}

/// The exit code, or 128 plus the signal.
fn shell_status(status: ExitStatus) -> u8 {
    status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)) as u8
}

/// Turns a system call's -1 into its error.
fn check(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// One line on stderr, in one write so that the ranks' output cannot split it.
fn say(message: impl Display) {
    let _ = io::stderr().write_all(format!("ucc_run: {message}\n").as_bytes());
}
