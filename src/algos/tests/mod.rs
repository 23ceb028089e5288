//! Tests of the algorithms, the checker and the planner, and the calls that they share.

mod caches;
mod check;
mod every_algorithm;
mod mistakes;
mod planning;
mod traffic;

use super::{Algorithm, Block, Kind, Machine, Rule, Shape};
use crate::topo::{Level, Location, Rank, RankMap};
use alloc::format;
use alloc::string::{String, ToString};
use alloc::vec;
use alloc::vec::Vec;
use check::{Fault, Job, Report};
use fastrand::Rng;

impl Rule {
    /// Forces an algorithm on every call of these kinds.
    pub fn force(kinds: u32, algorithm: &str) -> Self {
        let (bytes, team_sizes, algorithm) = (Vec::new(), Vec::new(), algorithm.into());
        Self { kinds, bytes, team_sizes, one_host: false, algorithm, forbid: false }
    }
}

impl Machine {
    /// With segments so short that a test's small calls have many.
    pub fn with_segments(segment: usize) -> Self {
        Self { segment, network_segments: [segment / 2, segment], ..Self::default() }
    }
}

fn force(algorithm: &str) -> Rule {
    Rule::force(u32::MAX, algorithm)
}

/// A call whose blocks or vector all have `bytes`, in a kind without lists of blocks.
fn plain(kind: Kind, bytes: usize) -> Shape {
    Shape { kind, bytes, element: if kind.reduces() { 4 } else { 1 }, ..Shape::default() }
}

/// Checks a call, and takes the hosts to be those that the map shows.
fn check_call(
    machine: &Machine,
    rules: &[Rule],
    map: &RankMap,
    shapes: &[Shape],
) -> Result<(&'static Algorithm, Report), Fault> {
    let host = |rank| map.groups(Level::Host).group_of(map.position(Rank(rank)));
    let hosts: Vec<_> = (0..map.size()).map(host).collect();
    Job { machine, rules, map, hosts: &hosts, shapes }.check()
}

fn place(layout: &str, reorder: bool) -> RankMap {
    RankMap::new(&Location::of_layout(layout).unwrap(), reorder, false)
}

/// `ranks` on hosts of equal or unequal sizes, dealt in any way, with or without levels.
fn some_layout(ranks: u32, rng: &mut Rng) -> String {
    let (most, even) = (rng.u32(1..=ranks).min(1 << rng.u32(..8)), rng.bool());
    let (mut hosts, mut left) = (vec![], ranks);
    while left > 0 {
        let size = if even { most } else { rng.u32(1..=most) }.min(left);
        hosts.push(size.to_string());
        left -= size;
    }
    let dealt = ["block", "cyclic", &format!("random={}", rng.u8(..))][rng.usize(..3)].to_string();
    let levels = ["", ":l3=5", ":packages=2:spread", ":packages=2:numa=4:l3=12"][rng.usize(..4)];
    format!("{}:{dealt}{levels}", hosts.join(","))
}

#[derive(Clone, Copy, Debug)]
enum InPlace {
    Nowhere,
    Everywhere,
    Somewhere,
}

#[derive(Clone, Copy, Debug)]
struct Call {
    kind: Kind,
    ranks: u32,
    root: Rank,
    in_place: InPlace,
    finish: bool,
    element: usize,
    /// The elements of the vector or of a block; uneven blocks have up to this many.
    count: usize,
}

impl Call {
    /// Every rank's shape.
    fn shapes(self, rng: &mut Rng) -> Vec<Shape> {
        use Kind::*;
        let Self { kind, root, finish, element, count, .. } = self;
        let ranks = self.ranks as usize;
        let lengths = |rng: &mut Rng| -> Vec<usize> {
            (0..ranks).map(|_| rng.usize(..=count) * element * rng.usize(..4).min(1)).collect()
        };
        let lens = lengths(rng);
        let mut sent: Vec<_> =
            (0..ranks).filter(|_| kind == Alltoallv).map(|_| lengths(rng)).collect();
        let in_place: Vec<_> = (0..ranks)
            .map(|_| match self.in_place {
                InPlace::Nowhere => false,
                InPlace::Everywhere => true,
                InPlace::Somewhere => rng.bool(),
            })
            .collect();
        // A rank in place sends each peer as much as it gets from it.
        for a in 0..sent.len() {
            for b in (0..a).filter(|&b| in_place[a] || in_place[b]) {
                sent[a][b] = sent[b][a];
            }
        }
        let shape = |me: usize| {
            let (in_place, bytes) = (in_place[me], count * element);
            let mut shape =
                Shape { kind, root, in_place, finish, element, bytes, ..Shape::default() };
            match kind {
                Barrier | Fanin | Fanout => shape.bytes = 0,
                Allgatherv => {
                    (shape.bytes, shape.dst_blocks) = (lens.iter().sum(), strew(&lens, rng))
                }
                ReduceScatterv => {
                    (shape.bytes, shape.src_blocks) = (lens.iter().sum(), pack(&lens))
                }
                Gatherv | Scatterv if me != root.index() => shape.bytes = lens[me],
                Gatherv => (shape.bytes, shape.dst_blocks) = (lens[me], strew(&lens, rng)),
                Scatterv => (shape.bytes, shape.src_blocks) = (lens[me], strew(&lens, rng)),
                Alltoallv => {
                    let received: Vec<_> = sent.iter().map(|lens| lens[me]).collect();
                    (shape.bytes, shape.dst_blocks) = (0, strew(&received, rng));
                    shape.src_blocks =
                        if in_place { shape.dst_blocks.clone() } else { strew(&sent[me], rng) };
                }
                _ => {}
            }
            shape
        };
        (0..ranks).map(shape).collect()
    }
}

fn pack(lens: &[usize]) -> Vec<Block> {
    let mut end = 0;
    let place = |&len| {
        end += len;
        Block { offset: end - len, len }
    };
    lens.iter().map(place).collect()
}

/// Blocks in any order and with gaps, from below the base so that offsets wrap.
fn strew(lens: &[usize], rng: &mut Rng) -> Vec<Block> {
    let mut order: Vec<_> = (0..lens.len()).collect();
    rng.shuffle(&mut order);
    let mut blocks = vec![Block::default(); lens.len()];
    let mut offset = rng.usize(..=lens.iter().sum::<usize>()).wrapping_neg();
    for rank in order {
        blocks[rank] = Block { offset, len: lens[rank] };
        offset = offset.wrapping_add(lens[rank] + rng.usize(..3));
    }
    blocks
}
