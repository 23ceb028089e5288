//! The sizes to run: a sweep, matrices from a file, or a random traffic matrix.
//!
//! Every rank generates the same list.

use std::collections::BTreeMap;
use std::f64::consts::TAU;
use std::fs::File;
use std::io::Read;
use std::iter::successors;

use crate::Result;
use crate::operation::Pattern;
use crate::options::{MAX_COUNT, MAX_NUMBER, Options, choose, number};
use crate::values::hash;

/// A pattern file is cut off here, in case it is endless.
const MAX_FILE_BYTES: u64 = 1 << 30;

/// The elements that go from one rank to another, in one row of the report.
pub enum Counts {
    Uniform(usize),
    /// Indexed by sender, then receiver.
    Matrix(Vec<Vec<usize>>),
}

impl Counts {
    pub fn between(&self, from: usize, to: usize) -> usize {
        match self {
            Self::Uniform(count) => *count,
            Self::Matrix(rows) => rows[from][to],
        }
    }

    /// The most that any rank sends or receives, with or without its block for itself.
    pub fn busiest(&self, ranks: usize, with_own: bool) -> usize {
        if let Self::Uniform(count) = self {
            return count * (ranks - usize::from(!with_own));
        }
        let traffic = |rank| {
            let peers = (0..ranks).filter(|&peer| with_own || peer != rank);
            let sent: usize = peers.clone().map(|to| self.between(rank, to)).sum();
            sent.max(peers.map(|from| self.between(from, rank)).sum())
        };
        (0..ranks).map(traffic).fold(0, usize::max)
    }
}

pub enum Generator {
    /// From `-b` to `-e`.
    Sweep,
    File {
        path: String,
        repeats: usize,
    },
    Traffic {
        traffic: Traffic,
        repeats: usize,
    },
}

/// Each rank sends each of its tokens to a group of other ranks, drawn with replacement.
pub struct Traffic {
    kind: Kind,
    token_kilobytes: usize,
    tokens: usize,
    group: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Even,
    /// Two ranks are twice as likely to be drawn.
    Biased,
    /// The size of the group varies.
    RandomGroup,
    /// So does that of the token.
    RandomGroupAndSize,
}

const KINDS: [(&str, Kind); 8] = [
    ("normal", Kind::Even),
    ("biased", Kind::Biased),
    ("random_tgt_group", Kind::RandomGroup),
    ("random_tgt_group_random_msg_size", Kind::RandomGroupAndSize),
    ("0", Kind::Even),
    ("1", Kind::Biased),
    ("2", Kind::RandomGroup),
    ("3", Kind::RandomGroupAndSize),
];

impl Generator {
    /// Reads `name:key=value@key=value`. The `exp` form is another way to give `-b` and `-e`.
    pub fn parse(spec: &str, options: &mut Options) -> Result<Self> {
        let (name, settings) = spec.split_once(':').unwrap_or((spec, ""));
        let mut settings: BTreeMap<_, _> = settings
            .split('@')
            .filter(|setting| !setting.is_empty())
            .map(|setting| setting.split_once('=').unwrap_or((setting, "")))
            .collect();
        let mut take = |key, default, range| match settings.remove(key) {
            Some(text) => number(&format!("--gen {key}"), text, range),
            None => Option::ok_or(default, format!("--gen {name}: needs {key}=").into()),
        };
        let generator = match name {
            "exp" => {
                options.first = take("min", None, 0..=MAX_COUNT)?;
                options.last = Some(take("max", Some(options.first), 0..=MAX_COUNT)?);
                Self::Sweep
            }
            "file" => Self::File {
                repeats: take("nrep", Some(1), 1..=MAX_NUMBER)?,
                path: settings.remove("name").ok_or("--gen file: needs name=")?.into(),
            },
            "matrix" => Self::Traffic {
                repeats: take("nrep", Some(1), 1..=MAX_NUMBER)?,
                traffic: Traffic {
                    token_kilobytes: take("token_size", Some(16), 0..=1 << 20)?,
                    tokens: take("num_tokens", Some(2048), 0..=1 << 20)?,
                    group: take("tgt_group_size", Some(8), 1..=1 << 10)?,
                    kind: choose("--gen kind", settings.remove("kind").unwrap_or("0"), &KINDS)?,
                },
            },
            _ => return Err(format!("--gen takes exp:, file: or matrix:, not {spec:?}").into()),
        };
        match settings.first_key_value() {
            Some((key, _)) => Err(format!("--gen {name}: has no setting {key:?}").into()),
            None => Ok(generator),
        }
    }

    /// How often to go through the list.
    pub fn repeats(&self) -> usize {
        match self {
            Self::Sweep => 1,
            Self::File { repeats, .. } | Self::Traffic { repeats, .. } => *repeats,
        }
    }
}

pub fn generate(options: &Options, ranks: usize) -> Result<Vec<Counts>> {
    let matrices = match &options.generator {
        Generator::Sweep => return Ok(sweep(options)),
        Generator::File { path, .. } => {
            read_file(path, ranks).map_err(|error| format!("{path}: {error}"))?
        }
        Generator::Traffic { traffic, .. } => vec![traffic.draw(options, ranks)],
    };
    for rows in &matrices {
        if rows.iter().flatten().any(|&count| count > MAX_COUNT) {
            return Err(format!("--gen gives a block of more than {MAX_COUNT} elements").into());
        }
        if options.in_place && (0..ranks).any(|a| (0..a).any(|b| rows[a][b] != rows[b][a])) {
            return Err("an alltoallv in place (-i) needs a symmetric matrix".into());
        }
    }
    Ok(matrices.into_iter().map(Counts::Matrix).collect())
}

fn sweep(options: &Options) -> Vec<Counts> {
    if options.operation.pattern() == Some(Pattern::Barrier) {
        return vec![Counts::Uniform(0)];
    }
    let last = options.last.unwrap_or(options.first.max(Options::default().first));
    successors(Some(options.first), |count| Some(count.checked_mul(options.factor)?.max(1)))
        .take_while(|&count| count <= last)
        .map(Counts::Uniform)
        .collect()
}

/// The `counts = { ... }` of each `[collective]` section. Other keys repeat what the command line
/// and the job already say.
fn read_file(path: &str, ranks: usize) -> Result<Vec<Vec<Vec<usize>>>> {
    let mut text = String::new();
    if File::open(path)?.take(MAX_FILE_BYTES).read_to_string(&mut text)? as u64 == MAX_FILE_BYTES {
        return Err(format!("the limit is {MAX_FILE_BYTES} bytes").into());
    }
    let lines: Vec<_> = text.lines().filter_map(|line| line.split(['#', ';']).next()).collect();
    let text = lines.join("\n");
    let matrix = |section: &str| {
        let braces = section.split_once("counts").and_then(|(_, rest)| rest.split_once('{'));
        let (list, _) =
            braces.and_then(|(_, rest)| rest.split_once('}')).ok_or("no counts = {...}")?;
        let words = list.split(|c: char| c == ',' || c.is_whitespace()).filter(|w| !w.is_empty());
        let counts: Vec<_> =
            words.map(|w| number("counts", w, 0..=MAX_COUNT)).collect::<Result<_>>()?;
        if counts.len() != ranks * ranks {
            let (found, needed) = (counts.len(), ranks * ranks);
            return Err(format!("{found} counts, where {ranks} ranks need {needed}").into());
        }
        Ok(counts.chunks(ranks).map(Vec::from).collect())
    };
    let matrices: Vec<_> = text.split("[collective]").skip(1).map(matrix).collect::<Result<_>>()?;
    if matrices.is_empty() { Err("no [collective] section".into()) } else { Ok(matrices) }
}

impl Traffic {
    fn draw(&self, options: &Options, ranks: usize) -> Vec<Vec<usize>> {
        let mut dice = Dice { seed: options.seed, throws: 0 };
        let favoured = [dice.below(ranks), dice.below(ranks)];
        let favoured = if self.kind == Kind::Biased { &favoured[..] } else { &[] };
        let row = |from: usize| {
            // A rank that is alone sends to itself.
            let candidates = (0..ranks).chain(favoured.iter().copied());
            let targets: Vec<_> = candidates.filter(|&to| to != from || ranks == 1).collect();
            let mut bytes = vec![0; ranks];
            for _ in 0..self.tokens {
                let group = match self.kind {
                    Kind::Even | Kind::Biased => self.group,
                    _ => dice.around(self.group).clamp(1, targets.len()),
                };
                for _ in 0..group {
                    let kilobytes = match self.kind {
                        Kind::RandomGroupAndSize => dice.around(self.token_kilobytes),
                        _ => self.token_kilobytes,
                    };
                    bytes[targets[dice.below(targets.len())]] += 1000 * kilobytes;
                }
            }
            bytes.into_iter().map(|bytes| bytes / options.datatype.size()).collect()
        };
        (0..ranks).map(row).collect()
    }
}

struct Dice {
    seed: u64,
    throws: u64,
}

impl Dice {
    fn below(&mut self, limit: usize) -> usize {
        self.throws += 1;
        hash(&[self.seed, self.throws]) as usize % limit
    }

    /// Normally distributed with deviation 1 (Box and Muller), rounded, and not negative.
    fn around(&mut self, mean: usize) -> usize {
        const STEPS: usize = 1 << 32;
        let [u, v] = [(); 2].map(|()| (self.below(STEPS) + 1) as f64 / STEPS as f64);
        (mean as f64 + (-2.0 * u.ln()).sqrt() * (TAU * v).cos()).round() as usize
    }
}
