//! The command line.

use std::env;
use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use lexopt::prelude::*;

pub const HELP: &str = "\
Usage: ucc_run -n N [options] PROGRAM [ARG...]
       ucc_run --mpi [--summary] LAUNCHER [ARG...]

Starts N ranks of PROGRAM on this host. Each has UCC_RUN_RANK and UCC_RUN_SIZE in its
environment and gets its OOB from uccx_run_oob(). Only rank 0 reads standard input.

  -n N               number of ranks, from 1 to 65536
  --bind auto|none   give each rank its own core, if there are enough (auto)
  --timeout SECONDS  end the job after this long, with status 124 (no limit)
  --grace SECONDS    time between SIGTERM and SIGKILL when a job is ended (2)
  --keep-going       let the other ranks run on when one fails
  --summary          report the calls at the end, as UCC_SUMMARY=y does
  -h, --help         show this text

The exit status is that of the first rank to fail, or 128 plus the signal that killed it.

With --mpi, it runs your own mpirun, mpiexec, oshrun or srun line instead, with the
MPI layer preloaded on every host to serve its collectives:

  ucc_run --mpi mpirun -n 64 --hostfile hosts ./program
";

const MAX_RANKS: u32 = 65536;
const SUMMARY: &str = "UCC_SUMMARY";

/// What the command line asks for.
pub enum Task {
    Help,
    Ranks(Options),
    /// Run this launcher of MPI jobs.
    Wrap(Program),
}

pub struct Options {
    pub ranks: u32,
    pub bind: bool,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub keep_going: bool,
    pub program: Program,
}

pub struct Program {
    pub name: OsString,
    pub args: Vec<OsString>,
    summary: bool,
}

impl Program {
    /// A command for it, with its settings but without its arguments.
    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.name);
        let from_all = env::var_os(SUMMARY).is_some_and(|it| it.eq_ignore_ascii_case("all"));
        if self.summary && !from_all {
            command.env(SUMMARY, "y");
        }
        command
    }
}

impl Task {
    pub fn parse() -> Result<Self, lexopt::Error> {
        let mut parser = lexopt::Parser::from_env();
        let (mut ranks, mut bind, mut timeout, mut grace) = (None, None, None, None);
        let (mut keep_going, mut summary, mut wrap) = (false, false, false);
        let name = loop {
            match parser.next()?.ok_or("no program to run")? {
                Short('n') => ranks = Some(parser.value()?.parse_with(rank_count)?),
                Long("bind") => bind = Some(parser.value()?.parse_with(binding)?),
                Long("timeout") => timeout = Some(parser.value()?.parse_with(seconds)?),
                Long("grace") => grace = Some(parser.value()?.parse_with(seconds)?),
                Long("keep-going") => keep_going = true,
                Long("summary") => summary = true,
                Long("mpi") => wrap = true,
                Short('h') | Long("help") => return Ok(Self::Help),
                Value(name) => break name,
                other => return Err(other.unexpected()),
            }
        };
        let program = Program { name, args: parser.raw_args()?.collect(), summary };
        if wrap {
            if ranks.is_some() || bind.is_some() || timeout.or(grace).is_some() || keep_going {
                return Err("--mpi takes only --summary: give the launcher its own options".into());
            }
            return Ok(Self::Wrap(program));
        }
        Ok(Self::Ranks(Options {
            ranks: ranks.ok_or("-n N must come before the program, or --mpi before a launcher")?,
            bind: bind.unwrap_or(true),
            timeout,
            grace: grace.unwrap_or(Duration::from_secs(2)),
            keep_going,
            program,
        }))
    }
}

fn rank_count(text: &str) -> Result<u32, String> {
    let count = text.parse().ok().filter(|count| (1..=MAX_RANKS).contains(count));
    count.ok_or(format!("-n takes a number from 1 to {MAX_RANKS}"))
}

fn binding(text: &str) -> Result<bool, &'static str> {
    match text {
        "auto" => Ok(true),
        "none" => Ok(false),
        _ => Err("--bind takes auto or none"),
    }
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().filter(|&seconds: &f64| seconds > 0.0 && seconds <= 1e9);
    seconds.map(Duration::from_secs_f64).ok_or("expected seconds, above 0 and at most 1e9")
}
