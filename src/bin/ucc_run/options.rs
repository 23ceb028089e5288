//! The command line.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use lexopt::prelude::*;
use ucc::profile::Outputs;

pub const HELP: &str = "\
Usage: ucc_run -n N [options] PROGRAM [ARG...]
       ucc_run [--mpi] [--summary] [--trace FILE] LAUNCHER [ARG...]

Starts N ranks of PROGRAM on this host. Each has UCC_RUN_RANK and UCC_RUN_SIZE in its
environment and gets its OOB from uccx_run_oob(). Only rank 0 reads standard input.

  -n N               number of ranks, from 1 to 65536
  --bind auto|none   give each rank its own core, if there are enough (auto)
  --timeout SECONDS  end the job after this long, with status 124 (no limit)
  --grace SECONDS    time between SIGTERM and SIGKILL when a job is ended (2)
  --keep-going       let the other ranks run on when one fails
  --summary          report on the job's calls at its end, and on who was waited for
  --trace FILE       write a timeline of them that Perfetto opens
  -h, --help         show this text

The exit status is that of the first rank to fail, or 128 plus the signal that killed it.

With --mpi, it runs your own mpirun, mpiexec, oshrun or srun line instead, with the
MPI layer preloaded on every host to serve its collectives:

  ucc_run --mpi mpirun -n 64 --hostfile hosts ./program

With neither -n nor --mpi, it only reports on the job of another launcher:

  ucc_run --summary --trace job.json torchrun --nproc-per-node=8 train.py
";

const MAX_RANKS: u32 = 65536;

/// What the job gets in its environment, for its report.
pub type Variables = [(&'static str, String)];

/// What the command line asks for.
pub enum Task {
    Help,
    Ranks(Options),
    /// Run another launcher, and perhaps give its ranks the MPI layer.
    Wrap {
        launcher: Program,
        has_layer: bool,
    },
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
    pub report: Outputs,
}

impl Program {
    /// A command for it, without its arguments.
    pub fn command(&self, variables: &Variables) -> Command {
        let mut command = Command::new(&self.name);
        command.envs(variables.iter().cloned());
        command
    }
}

impl Task {
    pub fn parse() -> Result<Self, lexopt::Error> {
        let mut parser = lexopt::Parser::from_env();
        let (mut ranks, mut bind, mut timeout, mut grace) = (None, None, None, None);
        let (mut keep_going, mut has_layer, mut report) = (false, false, Outputs::default());
        let name = loop {
            match parser.next()?.ok_or("no program to run")? {
                Short('n') => ranks = Some(parser.value()?.parse_with(rank_count)?),
                Long("bind") => bind = Some(parser.value()?.parse_with(binding)?),
                Long("timeout") => timeout = Some(parser.value()?.parse_with(seconds)?),
                Long("grace") => grace = Some(parser.value()?.parse_with(seconds)?),
                Long("keep-going") => keep_going = true,
                Long("summary") => report.summary = true,
                Long("trace") => report.trace = Some(parser.value()?.into()),
                Long("mpi") => has_layer = true,
                Short('h') | Long("help") => return Ok(Self::Help),
                Value(name) => break name,
                other => return Err(other.unexpected()),
            }
        };
        let is_reported = report.summary || report.trace.is_some();
        let program = Program { name, args: parser.raw_args()?.collect(), report };
        let rules_ranks =
            ranks.is_some() || bind.is_some() || timeout.or(grace).is_some() || keep_going;
        if has_layer || (is_reported && !rules_ranks) {
            if rules_ranks {
                return Err(
                    "--mpi takes only --summary and --trace: give the launcher its own options"
                        .into(),
                );
            }
            return Ok(Self::Wrap { launcher: program, has_layer });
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
