//! Why a call gets its algorithm on some placement, and what then crosses the network.

use crate::algos::{Block, Candidate, Kind, Machine, Planner, Shape, Survey, candidates, choose};
use crate::config::{self, Settings};
use crate::error::{Result, ensure, error};
use crate::runtime::Extents;
use crate::topo::discover::cache_sizes;
use crate::topo::{Location, RankMap};
use std::collections::HashMap;

/// Counting runs all ranks' schedules, whose steps may be the square of this.
const MOST_COUNTED: usize = 1024;

/// A call with equal blocks, whose root is rank 0.
struct Question {
    kind: Kind,
    /// Of the vector, or of one block.
    bytes: usize,
    oversubscribed: bool,
}

impl Question {
    /// Reads `COLLECTIVE[:SIZE][:crowded]`.
    fn parse(text: &str) -> Result<Self> {
        let (rest, oversubscribed) =
            text.strip_suffix(":crowded").map_or((text, false), |it| (it, true));
        let (name, size) = rest.split_once(':').unwrap_or((rest, "8"));
        let kind = Kind::ALL.into_iter().find(|kind| kind.name().eq_ignore_ascii_case(name));
        let kind = kind.ok_or_else(|| {
            error!(InvalidParam, "'{name}' is none of {}", Kind::ALL.map(Kind::name).join(", "))
        })?;
        let bytes = config::length(size)?;
        let has_data = !matches!(kind, Kind::Barrier | Kind::Fanin | Kind::Fanout);
        Ok(Self { kind, bytes: if has_data { bytes } else { 0 }, oversubscribed })
    }

    fn shape(&self, me: usize, ranks: usize) -> Shape {
        let Self { kind, bytes: len, .. } = *self;
        let blocks = || (0..ranks).map(|rank| Block { offset: rank * len, len }).collect();
        let mut shape = Shape { kind, element: 1, bytes: len, ..Shape::default() };
        match kind {
            Kind::Allgatherv => (shape.bytes, shape.dst_blocks) = (ranks * len, blocks()),
            Kind::ReduceScatterv => (shape.bytes, shape.src_blocks) = (ranks * len, blocks()),
            Kind::Alltoallv => {
                (shape.bytes, shape.src_blocks, shape.dst_blocks) = (0, blocks(), blocks());
            }
            Kind::Gatherv if me == 0 => shape.dst_blocks = blocks(),
            Kind::Scatterv if me == 0 => shape.src_blocks = blocks(),
            _ => {}
        }
        shape
    }

    /// The bytes that must cross between hosts with these numbers of ranks; the root's is first.
    fn fewest(&self, sizes: &[u128]) -> u128 {
        use Kind::*;
        let (ranks, others) = (sizes.iter().sum::<u128>(), sizes.len() as u128 - 1);
        let blocks = match self.kind {
            Barrier | Fanin | Fanout => 0,
            Bcast | Reduce | Scan | Exscan => others,
            Allreduce => 2 * others,
            Allgather | Allgatherv | ReduceScatter | ReduceScatterv => ranks * others,
            Gather | Gatherv | Scatter | Scatterv => ranks - sizes[0],
            Alltoall | Alltoallv => sizes.iter().map(|size| size * (ranks - size)).sum(),
        };
        blocks * self.bytes as u128
    }
}

/// Each rank's host, numbered by first appearance, and how many ranks each host has.
fn number_hosts(locations: &[Location]) -> (Vec<u32>, Vec<u128>) {
    let (mut numbers, mut sizes) = (HashMap::new(), Vec::new());
    let number = |at: &Location| {
        let host = *numbers.entry(at.host).or_insert(sizes.len());
        sizes.resize(numbers.len(), 0);
        sizes[host] += 1;
        host as u32
    };
    (locations.iter().map(number).collect(), sizes)
}

fn row(candidate: &Candidate, chosen: bool) -> String {
    let (mark, name) = (if chosen { '*' } else { ' ' }, candidate.algorithm.name);
    let steps = candidate.network_steps.map_or("-".into(), |steps| steps.floor().to_string());
    let note = if candidate.allowed { "" } else { "  ruled out by TUNE" };
    match candidate.nanoseconds {
        Some(time) => {
            format!("{mark} {name:<15}{:>14.1}{steps:>15}{note}", time.floor() as f64 / 1e3)
        }
        None => format!("{mark} {name:<15}{:>14}{steps:>15}{note}", "by rule only"),
    }
}

pub(super) fn explain(call: &str, locations: &[Location], settings: &Settings) -> Result<String> {
    let (question, ranks) = (Question::parse(call)?, locations.len());
    let blocks = if question.kind.has_vector() { 1 } else { ranks };
    let fits = question.bytes.saturating_mul(blocks) <= Extents::LIMIT;
    ensure!(fits, InvalidParam, "'{call}' needs a buffer of more than 128 TiB");
    let (hosts, sizes) = number_hosts(locations);
    let map = &RankMap::new(locations, settings.ranks_reordering, question.oversubscribed);
    // As a context does, if every host of its job is like this one.
    let machine = &Machine::with_cache(cache_sizes().0);
    let (rules, shape) = (&settings.rules, question.shape(0, ranks));
    let Candidate { algorithm: chosen, radix, .. } = choose(machine, rules, map, &shape);

    let (name, bytes) = (question.kind.name(), question.bytes);
    let unit = if question.kind.has_vector() || bytes == 0 { "" } else { " per block" };
    let mut lines = vec![
        format!("{name} of {bytes} bytes{unit}; ranks: {ranks}, hosts: {}", sizes.len()),
        format!("  {:<15}{:>14}{:>15}", "algorithm", "modelled us", "network steps"),
    ];
    let rivals = candidates(machine, rules, map, &shape);
    lines
        .extend(rivals.map(|candidate| row(&candidate, std::ptr::eq(candidate.algorithm, chosen))));
    let radix = if chosen.has_any_radix() { format!(", at radix {radix}") } else { String::new() };
    lines.push(format!("{}: {}{radix}", chosen.name, chosen.about));

    let fewest = question.fewest(&sizes);
    if sizes.len() == 1 {
        lines.push("Nothing crosses the network.".into());
    } else if ranks > MOST_COUNTED || fewest > u128::from(u64::MAX) / (8 * ranks as u128) {
        lines.push(format!("At least {fewest} bytes must cross. The call is too large to count."));
    } else {
        let shapes: Vec<_> = (0..ranks).map(|me| question.shape(me, ranks)).collect();
        let planner = Planner { machine: *machine, rules: rules.to_vec() };
        let Survey { segments, messages, bytes, busiest_link, steps } =
            Survey::new(&planner, map, &hosts, &shapes);
        let ratio = if fewest == 0 { 1.0 } else { bytes as f64 / fewest as f64 };
        lines.extend([
            format!("  bytes between hosts  {bytes} ({ratio:.2} times the fewest, {fewest})"),
            format!("  on the busiest link  {busiest_link}"),
            format!("  messages             {messages}"),
            format!("  segments             {segments}"),
            format!("  steps in a segment   {steps}"),
        ]);
    }
    Ok(lines.join("\n") + "\n")
}
