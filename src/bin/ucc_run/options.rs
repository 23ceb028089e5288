//! The command line.

use std::ffi::OsString;
use std::time::Duration;

use lexopt::prelude::*;

pub const HELP: &str = "\
Usage: ucc_run -n N [options] PROGRAM [ARG...]

Starts N ranks of PROGRAM on this host. Each has UCC_RUN_RANK and UCC_RUN_SIZE in its
environment and gets its OOB from uccx_run_oob(). Only rank 0 reads standard input.

  -n N               number of ranks, from 1 to 65536
  --bind auto|none   give each rank its own core, if there are enough (auto)
  --timeout SECONDS  end the job after this long, with status 124 (no limit)
  --grace SECONDS    time between SIGTERM and SIGKILL when a job is ended (2)
  --keep-going       let the other ranks run on when one fails
  -h, --help         show this text

The exit status is that of the first rank to fail, or 128 plus the signal that killed it.
";

const MAX_RANKS: u32 = 65536;

pub struct Options {
    pub ranks: u32,
    pub bind: bool,
    pub timeout: Option<Duration>,
    pub grace: Duration,
    pub keep_going: bool,
    pub program: OsString,
    pub args: Vec<OsString>,
}

impl Options {
    /// The options of this process, or `None` if it was asked for help.
    pub fn parse() -> Result<Option<Self>, lexopt::Error> {
        let mut parser = lexopt::Parser::from_env();
        let (mut ranks, mut timeout, mut grace) = (None, None, Duration::from_secs(2));
        let (mut bind, mut keep_going) = (true, false);
        let program = loop {
            match parser.next()?.ok_or("no program to run")? {
                Short('n') => ranks = Some(parser.value()?.parse_with(rank_count)?),
                Long("bind") => bind = parser.value()?.parse_with(binding)?,
                Long("timeout") => timeout = Some(parser.value()?.parse_with(seconds)?),
                Long("grace") => grace = parser.value()?.parse_with(seconds)?,
                Long("keep-going") => keep_going = true,
                Short('h') | Long("help") => return Ok(None),
                Value(program) => break program,
                other => return Err(other.unexpected()),
            }
        };
        let ranks = ranks.ok_or("-n N must come before the program")?;
        let args = parser.raw_args()?.collect();
        Ok(Some(Self { ranks, bind, timeout, grace, keep_going, program, args }))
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
