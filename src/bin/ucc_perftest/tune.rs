//! `--tune`: races each collective's algorithms against the default choice, on one host.
//!
//! A contender is a context of its own, in which a rule forces one algorithm.

use std::io::{self, IsTerminal, Write};
use std::iter::successors;
use std::path::Path;

use crate::Result;
use crate::bootstrap::Bootstrap;
use crate::collective;
use crate::counts::{Counts, Generator};
use crate::operation::{Collective, OPERATIONS, Operation, Pattern};
use crate::options::{Loops, Options};
use crate::tune_file::TuneFile;
use crate::tune_rules::{Cell, Rule, rules};
use crate::world::World;

pub const DEFAULT_FILE: &str = "ucc-tuned.conf";

/// Each heat has new contexts, as where a context's memory lies can favour it throughout.
const HEATS: usize = 2;
/// The turns of each contender, at each size of a heat.
const TURNS: usize = 4;
const SHORTEST: usize = 8;
/// Of the vector, or of all blocks together.
const LONGEST: usize = 2 << 20;
const FACTOR: usize = 4;

/// Fills in the defaults that differ when tuning, and refuses what cannot be tuned.
pub fn settle(options: &mut Options) -> Result<()> {
    if options.tune.is_none() {
        return if options.has("--threshold") {
            Err("--threshold needs --tune".into())
        } else {
            Ok(())
        };
    }
    if options.operation.pattern().is_none() || !matches!(options.generator, Generator::Sweep) {
        return Err("--tune is for collectives, with counts from -b to -e".into());
    }
    if !options.has("-b") && !options.has("--gen") {
        options.first =
            SHORTEST.div_ceil(options.datatype.size()).min(options.last.unwrap_or(SHORTEST));
    }
    if !options.has("-f") {
        options.factor = FACTOR;
    }
    if !["-r", "-S", "-p"].into_iter().any(|flag| options.has(flag)) {
        options.root_shift = 1;
    }
    Ok(())
}

/// The file that rank 0 is to write. Whatever would prevent that shows now, not after the races.
pub fn prepare(job: &Bootstrap, path: &Path) -> Result<Option<TuneFile>> {
    if job.size < 2 {
        return Err("--tune needs two ranks or more: use ucc_run -n N ucc_perftest --tune".into());
    }
    (job.rank == 0).then(|| TuneFile::open(path)).transpose()
}

pub fn run(job: &Bootstrap, options: &Options, mut file: Option<TuneFile>) -> Result<()> {
    let races: Vec<_> = OPERATIONS
        .into_iter()
        .filter(|&(_, operation)| !options.has("-c") || operation == options.operation)
        .filter_map(|(name, operation)| Race::new(job, options, name, operation))
        .collect();
    let steps = races.iter().map(|race| HEATS * race.counts.len()).sum();
    let mut progress = Progress::new(job, steps);
    for race in races {
        let rules = race.run(&mut progress)?;
        progress.report(race.name, &rules)?;
        if let Some(file) = &mut file {
            file.replace(job.size, race.name, &rules);
        }
    }
    if let Some(file) = file {
        let path = file.save()?;
        writeln!(io::stdout(), "To use these rules: export UCC_CONFIG_FILE={}", path.display())?;
    }
    Ok(())
}

/// One collective's algorithms, at each of its sizes.
struct Race<'a> {
    job: &'a Bootstrap,
    options: &'a Options,
    name: &'static str,
    kind: Collective,
    algorithms: Vec<&'static str>,
    counts: Vec<usize>,
}

impl<'a> Race<'a> {
    /// `None` where there is no choice to make.
    fn new(
        job: &'a Bootstrap,
        options: &'a Options,
        name: &'static str,
        operation: Operation,
    ) -> Option<Self> {
        let Operation::Collective(kind) = operation else { return None };
        let algorithms = ucc::inspect::algorithms_on_one_host(name);
        let mut race = Self { job, options, name, kind, algorithms, counts: vec![0] };
        if kind.pattern != Pattern::Barrier {
            let last = options.last.unwrap_or(LONGEST / race.bytes(1)).max(options.first);
            let next = |&count: &usize| {
                (count < last).then(|| count.saturating_mul(options.factor).clamp(1, last))
            };
            race.counts = successors(Some(options.first), next).collect();
        }
        (race.algorithms.len() > 1).then_some(race)
    }

    /// The length of the vector, or of all blocks.
    fn bytes(&self, count: usize) -> usize {
        let elements =
            Operation::Collective(self.kind).widest(&Counts::Uniform(count), self.job.size);
        elements * self.options.datatype.size()
    }

    fn run(&self, progress: &mut Progress) -> Result<Vec<Rule>> {
        // Only some ranks know these collectives' lengths, so rules see none.
        let sizeless = self.kind.vector
            && matches!(self.kind.pattern, Pattern::Alltoall | Pattern::Gather | Pattern::Scatter);
        let cell = |&count| Cell {
            bytes: if sizeless { 0 } else { self.bytes(count) },
            turns: Vec::new(),
        };
        let mut cells: Vec<_> = self.counts.iter().map(cell).collect();
        for _ in 0..HEATS {
            let forced = self.algorithms.iter().map(|name| format!("{}:@{name}", self.name));
            let contenders = [String::new()].into_iter().chain(forced);
            let contenders = contenders.map(|rules| World::with_rules(self.job, Some(&rules)));
            let contenders = contenders.collect::<Result<Vec<_>>>()?;
            for (cell, &count) in cells.iter_mut().zip(&self.counts) {
                progress.step(self.name)?;
                cell.turns.extend(self.heat(&contenders, count)?);
            }
            contenders.into_iter().try_for_each(World::destroy)?;
        }
        Ok(rules(&self.algorithms, &cells, self.options.threshold as f64 / 100.0))
    }

    /// For each turn, each contender's time on its slowest rank.
    fn heat(&self, contenders: &[World], count: usize) -> Result<Vec<Vec<f64>>> {
        let (counts, loops) = (Counts::Uniform(count), self.loops(count));
        let mut times = vec![0; TURNS * contenders.len()];
        for (turn, times) in times.chunks_mut(contenders.len()).enumerate() {
            // No contender always goes first.
            for at in (0..contenders.len()).map(|at| (at + turn) % contenders.len()) {
                let time =
                    collective::time(&contenders[at], self.options, self.kind, &counts, loops);
                let name = at.checked_sub(1).map_or("default", |at| self.algorithms[at]);
                let time = time
                    .map_err(|error| format!("{} by {name}, count {count}: {error}", self.name))?;
                times[at] = time.as_nanos() as u64;
            }
        }
        let all =
            self.job.allgather(&Vec::from_iter(times.iter().flat_map(|it| it.to_le_bytes())))?;
        let all = all.as_chunks().0.iter().copied().map(u64::from_le_bytes);
        let slowest = |at| all.clone().skip(at).step_by(times.len()).fold(1, u64::max) as f64;
        let slowest: Vec<_> = (0..times.len()).map(slowest).collect();
        Ok(slowest.chunks(contenders.len()).map(Vec::from).collect())
    }

    /// Turns are short, so that the machine changes little between one contender and the next.
    fn loops(&self, count: usize) -> Loops {
        let fitting = (LONGEST / self.bytes(count).max(1)).min(400 / self.job.size).max(4);
        let timed = if self.options.has("-n") { self.options.small.timed } else { fitting };
        let warmup = if self.options.has("-w") { self.options.small.warmup } else { timed / 4 };
        Loops { warmup, timed }
    }
}

/// What rank 0 shows: a line for each result, and on a terminal a bar below them.
struct Progress {
    speaks: bool,
    has_bar: bool,
    done: usize,
    steps: usize,
}

impl Progress {
    const WIDTH: usize = 40;
    const ERASE_LINE: &str = "\r\x1b[K";

    fn new(job: &Bootstrap, steps: usize) -> Self {
        let speaks = job.rank == 0;
        Self { speaks, has_bar: speaks && io::stderr().is_terminal(), done: 0, steps }
    }

    fn step(&mut self, collective: &str) -> io::Result<()> {
        let (bar, width) = ("#".repeat(Self::WIDTH * self.done / self.steps), Self::WIDTH);
        let percent = 100 * self.done / self.steps;
        self.done += 1;
        self.draw(&format!("[{bar:-<width$}] {percent:3}% {collective}"))
    }

    fn report(&self, collective: &str, rules: &[Rule]) -> io::Result<()> {
        self.draw("")?;
        let mut lines: Vec<_> = rules.iter().map(Rule::to_string).collect();
        if lines.is_empty() {
            lines.push("the default stands".into());
        }
        let mut lines = lines.iter().filter(|_| self.speaks);
        lines.try_for_each(|line| writeln!(io::stdout(), "{collective:16}{line}"))
    }

    fn draw(&self, text: &str) -> io::Result<()> {
        if self.has_bar {
            io::stderr().write_all(format!("{}{text}", Self::ERASE_LINE).as_bytes())?;
        }
        Ok(())
    }
}
