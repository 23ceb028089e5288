//! The command line, with libucc's flags and defaults.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use lexopt::prelude::*;
use ucc::ffi::*;

use crate::Result;
use crate::buffer::{MEMORIES, Memory};
use crate::counts::Generator;
use crate::datatype::{DATATYPES, Datatype, FLOAT32};
use crate::mapping::{MAPS, Map};
use crate::operation::{ALLREDUCE, ALLTOALLV, Local, OPERATIONS, Operation};
use crate::tune;

pub const HELP: &str = "\
Usage: [ucc_run -n N] ucc_perftest [options]

Times an operation at a range of sizes, and checks its results. Defaults are in brackets.

  -c NAME     allgather[v], allreduce, alltoall[v], barrier, bcast, gather[v], reduce,
              reduce_scatter[v], scatter[v]; or, on each rank alone, memcpy, reducedt,
              reducedt_strided (allreduce)
  -b COUNT    first count of elements per rank; k, m and g are powers of 1024 (128)
  -e COUNT    last count (128, or -b if that is more)
  -f FACTOR   from one count to the next (2)
  -d TYPE     [u]int8 to [u]int128, [b]float16, float32 to float128, and
              float32_complex to float128_complex (float32)
  -o OP       sum, prod, min, max, avg (sum)
  -m MEMORY   host, shared (from uccx_mem_alloc), cuda, cuda-mng (host)
  -n NUMBER   timed iterations (1000, and 200 from 65536 elements up)
  -w NUMBER   warm-up iterations (100, and 20 from 65536 elements up)
  -i          in place
  -p          persistent: time only post and wait
  -T          triggered: post on a CUDA stream, and wait for that too
  -F          add bus bandwidth columns
  -r RANK     root (0)
  -S NUMBER   move the root on by this many ranks each iteration (0)
  -N NUMBER   source vectors of a local operation (1 for memcpy, else 2)
  -M MAP      register buffers with ucc_mem_map: none, local, global (none)
  --gen SPEC  where counts come from; the last two are for alltoallv
                exp:min=COUNT[@max=COUNT]
                file:name=PATH[@nrep=N]
                matrix:[kind=K][@nrep=N][@token_size=KB][@num_tokens=N][@tgt_group_size=N]
  --seed N    seed of the matrix and of the data (0)
  --tune [FILE]
              race the algorithms of every collective, or of -c, and write rules for
              UCC_CONFIG_FILE (ucc-tuned.conf); -b, -e and -f then span 8 bytes to 2 MiB
  --threshold PERCENT
              the speed, against the default's, that earns a rule (110)
  -h, --help  show this text
";

pub const OPS: [(&str, ucc_reduction_op_t); 5] = [
    ("sum", UCC_OP_SUM),
    ("prod", UCC_OP_PROD),
    ("min", UCC_OP_MIN),
    ("max", UCC_OP_MAX),
    ("avg", UCC_OP_AVG),
];

/// From this many elements up, a size gets fewer iterations.
const LARGE: usize = 65536;

/// Limits that keep all arithmetic on sizes far from overflow.
pub const MAX_COUNT: usize = 1 << 40;
pub const MAX_NUMBER: usize = u32::MAX as usize;
const MAX_VECTORS: usize = 65536;

#[derive(Clone, Copy)]
pub struct Loops {
    pub warmup: usize,
    pub timed: usize,
}

pub struct Options {
    pub operation: Operation,
    pub datatype: Datatype,
    pub op: ucc_reduction_op_t,
    pub first: usize,
    pub last: Option<usize>,
    pub factor: usize,
    pub generator: Generator,
    pub seed: u64,
    pub small: Loops,
    pub large: Loops,
    pub memory: Memory,
    pub triggered: bool,
    pub in_place: bool,
    pub persistent: bool,
    pub bandwidth: bool,
    pub root: usize,
    pub root_shift: usize,
    pub vectors: usize,
    pub map: Map,
    pub tune: Option<PathBuf>,
    pub threshold: usize,
    given: Vec<String>,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            operation: ALLREDUCE,
            datatype: FLOAT32,
            op: UCC_OP_SUM,
            first: 128,
            last: None,
            factor: 2,
            generator: Generator::Sweep,
            seed: 0,
            small: Loops { warmup: 100, timed: 1000 },
            large: Loops { warmup: 20, timed: 200 },
            memory: Memory::Host,
            triggered: false,
            in_place: false,
            persistent: false,
            bandwidth: false,
            root: 0,
            root_shift: 0,
            vectors: 0,
            map: Map::None,
            tune: None,
            threshold: 110,
            given: Vec::new(),
        }
    }
}

impl Options {
    /// The options of this process, or `None` if it was asked for help.
    pub fn parse(ranks: usize) -> Result<Option<Self>> {
        let mut options = Self::default();
        let mut parser = lexopt::Parser::from_env();
        while let Some(argument) = parser.next()? {
            let flag = match argument {
                Short(letter) => format!("-{letter}"),
                Long(name) => format!("--{name}"),
                Value(_) => return Err(argument.unexpected().into()),
            };
            if flag == "-h" || flag == "--help" {
                return Ok(None);
            }
            if flag == "--tune" {
                let file = parser.values().ok().and_then(|mut values| values.next());
                options.tune = Some(file.unwrap_or(tune::DEFAULT_FILE.into()).into());
            } else {
                options.set(&flag, || Ok(parser.value()?.string()?), ranks)?;
            }
            options.given.push(flag);
        }
        tune::settle(&mut options)?;
        options.settle()?;
        Ok(Some(options))
    }

    /// Whether the command line has this flag.
    pub fn has(&self, flag: &str) -> bool {
        self.given.iter().any(|given| given == flag)
    }

    pub fn uses_gpu(&self) -> bool {
        self.triggered || self.memory.is_on_gpu()
    }

    /// The iterations for a size whose longest buffer has `elements`.
    pub fn loops(&self, elements: usize) -> Loops {
        if elements < LARGE { self.small } else { self.large }
    }

    fn set(
        &mut self,
        flag: &str,
        value: impl FnOnce() -> Result<String>,
        ranks: usize,
    ) -> Result<()> {
        match flag {
            "-c" => self.operation = choose(flag, &value()?, &OPERATIONS)?,
            "-d" => self.datatype = choose(flag, &value()?, &DATATYPES)?,
            "-o" => self.op = choose(flag, &value()?, &OPS)?,
            "-M" => self.map = choose(flag, &value()?, &MAPS)?,
            "-b" => self.first = number(flag, &value()?, 0..=MAX_COUNT)?,
            "-e" => self.last = Some(number(flag, &value()?, 0..=MAX_COUNT)?),
            "-f" => self.factor = number(flag, &value()?, 2..=MAX_NUMBER)?,
            "-r" => self.root = number(flag, &value()?, 0..=ranks - 1)?,
            "-S" => self.root_shift = number(flag, &value()?, 0..=MAX_NUMBER)?,
            "-N" => self.vectors = number(flag, &value()?, 1..=MAX_VECTORS)?,
            "-n" => {
                self.small.timed = number(flag, &value()?, 1..=MAX_NUMBER)?;
                self.large.timed = self.small.timed;
            }
            "-w" => {
                self.small.warmup = number(flag, &value()?, 0..=MAX_NUMBER)?;
                self.large.warmup = self.small.warmup;
            }
            "-i" => self.in_place = true,
            "-p" => self.persistent = true,
            "-F" => self.bandwidth = true,
            "-T" => self.triggered = true,
            "-m" => self.memory = choose(flag, &value()?, &MEMORIES)?,
            "--gen" => self.generator = Generator::parse(&value()?, self)?,
            "--threshold" => self.threshold = number(flag, &value()?, 0..=MAX_NUMBER)?,
            "--seed" => self.seed = number(flag, &value()?, 0..=usize::MAX)? as u64,
            _ => return Err(format!("unknown option {flag} (see ucc_perftest -h)").into()),
        }
        Ok(())
    }

    /// Fills in what depends on other flags, and refuses flags that contradict each other.
    fn settle(&mut self) -> Result<()> {
        let copies = self.operation == Operation::Local(Local::Copy);
        if self.vectors == 0 {
            self.vectors = if copies { 1 } else { 2 };
        }
        let orders = self.operation.reduces() && matches!(self.op, UCC_OP_MIN | UCC_OP_MAX);
        let problem = if self.last.is_some_and(|last| last < self.first) {
            "the last count (-e) is below the first (-b)"
        } else if orders && self.datatype.complex {
            "complex numbers have no min or max"
        } else if self.tune.is_some() && self.uses_gpu() {
            "--tune is for plain posts on host memory"
        } else if self.triggered && self.operation.pattern().is_none() {
            "only a collective can be triggered (-T)"
        } else if self.persistent && self.root_shift != 0 {
            "a persistent collective (-p) cannot shift its root (-S)"
        } else if self.operation.pattern().is_none() && !copies && self.vectors < 2 {
            "a local reduction needs at least two vectors (-N)"
        } else if !matches!(self.generator, Generator::Sweep) && self.operation != ALLTOALLV {
            "--gen file: and --gen matrix: need -c alltoallv"
        } else {
            return Ok(());
        };
        Err(problem.into())
    }
}

/// The entry of `table` called `name`.
pub fn choose<T: Copy>(what: &str, name: &str, table: &[(&str, T)]) -> Result<T> {
    let found = table.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
    found.map(|&(_, value)| value).ok_or_else(|| {
        let names: Vec<_> = table.iter().map(|&(name, _)| name).collect();
        format!("{what} takes one of {}, not {name:?}", names.join(", ")).into()
    })
}

pub fn name_of<T: PartialEq>(value: T, table: &[(&'static str, T)]) -> &'static str {
    table.iter().find(|(_, known)| *known == value).map_or("?", |(name, _)| name)
}

/// A whole number, which may end in k, m or g, and then b.
pub fn number(what: &str, text: &str, range: RangeInclusive<usize>) -> Result<usize> {
    let (digits, unit) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len()));
    let scale = match unit.to_ascii_lowercase().as_str() {
        "" | "b" => Some(1),
        "k" | "kb" => Some(1 << 10),
        "m" | "mb" => Some(1 << 20),
        "g" | "gb" => Some(1 << 30),
        _ => None,
    };
    let number = digits.parse().ok().zip(scale).and_then(|(n, scale)| usize::checked_mul(n, scale));
    number.filter(|number| range.contains(number)).ok_or_else(|| {
        format!("{what} takes a number from {} to {}, not {text:?}", range.start(), range.end())
            .into()
    })
}
