//! `ucc_perftest`: times a collective over a range of sizes, and checks its results.

mod bootstrap;
mod buffer;
mod collective;
mod counts;
mod datatype;
mod gpu;
mod layout;
mod local;
mod mapping;
mod mpi;
mod operation;
mod options;
mod report;
mod tune;
mod tune_file;
mod tune_rules;
mod values;
mod world;

use std::io::{self, Write};
use std::process::ExitCode;

use bootstrap::Bootstrap;
use counts::Counts;
use operation::Operation;
use options::Options;
use report::Report;
use world::World;

/// An error is one line for the user.
type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const BAD_USAGE: u8 = 2;

fn main() -> ExitCode {
    // SAFETY: no handler is installed. A closed pipe now ends us as quietly as any filter.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_DFL) };
    let outcome = Bootstrap::join().and_then(|job| {
        let code = run(&job).map_err(|error| format!("rank {}: {error}", job.rank))?;
        job.leave().map(|()| code)
    });
    outcome.unwrap_or_else(|error| {
        complain(&*error);
        ExitCode::FAILURE
    })
}

fn run(job: &Bootstrap) -> Result<ExitCode> {
    let (options, cases) = match agree(job, read_command_line(job.size))? {
        Some(Some(benchmark)) => benchmark,
        Some(None) if job.rank > 0 => return Ok(ExitCode::SUCCESS),
        Some(None) => {
            io::stdout().write_all(options::HELP.as_bytes())?;
            return Ok(ExitCode::SUCCESS);
        }
        None => return Ok(ExitCode::from(BAD_USAGE)),
    };
    if let Some(path) = &options.tune {
        let Some(file) = agree(job, tune::prepare(job, path))? else {
            return Ok(ExitCode::from(BAD_USAGE));
        };
        return tune::run(job, &options, file).map(|()| ExitCode::SUCCESS);
    }
    if options.uses_gpu() && agree(job, gpu::select(gpu::local_rank(job)?))?.is_none() {
        return Ok(ExitCode::FAILURE);
    }
    let mut world = World::create(job)?;
    if options.triggered {
        world.trigger_on(gpu::Stream::new()?)?;
    }
    let mut report = Report::begin(&options, job)?;
    for counts in cases.iter().cycle().take(cases.len() * options.generator.repeats()) {
        let loops = options.loops(options.operation.widest(counts, job.size));
        let time = match options.operation {
            Operation::Collective(kind) => collective::time(&world, &options, kind, counts, loops)?,
            Operation::Local(kind) => local::time(&options, kind, counts.between(0, 0), loops)?,
        };
        // No row appears unless every rank got here, with a right result.
        let times = job.allgather_words(time.as_nanos() as u64)?;
        report.row(counts, times.iter().map(|&ns| ns as f64 / 1e3 / loops.timed as f64))?;
    }
    report.end()?;
    world.destroy()?;
    Ok(ExitCode::SUCCESS)
}

/// The options and the sizes to run, or `None` for help.
fn read_command_line(ranks: usize) -> Result<Option<(Options, Vec<Counts>)>> {
    let Some(options) = Options::parse(ranks)? else { return Ok(None) };
    let cases = counts::generate(&options, ranks)?;
    Ok(Some((options, cases)))
}

/// The value, if every rank has one. Otherwise the first rank without one says why.
fn agree<T>(job: &Bootstrap, outcome: Result<T>) -> Result<Option<T>> {
    let failures = job.allgather_words(outcome.is_err().into())?;
    let Some(first) = failures.iter().position(|&failed| failed != 0) else {
        return Ok(outcome.ok());
    };
    if let Some(error) = outcome.err().filter(|_| first == job.rank) {
        complain(&*error);
    }
    // The first rank to exit ends the job, so none may before the reason is out.
    job.allgather_words(0)?;
    Ok(None)
}

fn complain(error: &dyn std::error::Error) {
    let _ = io::stderr().write_all(format!("ucc_perftest: {error}\n").as_bytes());
}
