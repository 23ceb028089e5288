//! One rank's way through one call: its algorithm, its segments, and the first one's schedule.

use super::group::Group;
use super::segment::Segments;
use super::{Algorithm, Block, Candidate, Machine, Rule, Schedule, Shape, choose};
use crate::topo::{Level, Rank, RankMap};
use alloc::vec::Vec;

/// What plans are made from, besides a call. It is equal on all ranks.
#[derive(Clone)]
pub(crate) struct Planner {
    pub machine: Machine,
    pub rules: Vec<Rule>,
}

#[derive(Debug)]
pub(crate) struct Plan {
    shape: Shape,
    algorithm: &'static Algorithm,
    number: u8,
    radix: u32,
    segments: Segments,
    first: Schedule,
}

impl Planner {
    /// For the calls of a team whose ranks all have their buffers on GPUs.
    pub fn for_devices(&self, map: &RankMap, team_segment: usize) -> Self {
        let machine = self.machine.for_devices(map.groups(Level::Host).largest(), team_segment);
        Self { machine, rules: self.rules.clone() }
    }

    /// Plans a call. The new plan takes over the memory of `spent`, if there is one.
    pub fn plan(&self, map: &RankMap, me: Rank, shape: &Shape, spent: Option<&mut Plan>) -> Plan {
        let (Shape { mut src_blocks, mut dst_blocks, .. }, mut first) = spent
            .map(|spent| (core::mem::take(&mut spent.shape), core::mem::take(&mut spent.first)))
            .unwrap_or_default();
        src_blocks.clone_from(&shape.src_blocks);
        dst_blocks.clone_from(&shape.dst_blocks);
        let Candidate { algorithm, number, radix, mut segments, .. } =
            choose(&self.machine, &self.rules, map, shape);
        segments.write(algorithm, shape, Group::team(map, me).with_radix(radix), 0, &mut first);
        if first.steps().is_empty() {
            segments.count = 0;
        }
        Plan {
            shape: Shape { src_blocks, dst_blocks, ..*shape },
            algorithm,
            number,
            radix,
            segments,
            first,
        }
    }
}

impl Plan {
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn algorithm(&self) -> &'static Algorithm {
        self.algorithm
    }

    /// The algorithm's place among those of its collective.
    pub fn algorithm_number(&self) -> u8 {
        self.number
    }

    /// Zero if this rank has nothing to do. Ranks differ in this only in the pairwise kinds.
    pub fn segments(&self) -> u32 {
        self.segments.count
    }

    /// The schedule of segment 0. No later segment needs more scratch.
    pub fn first(&self) -> &Schedule {
        &self.first
    }

    /// Replaces `out` with the schedule of `segment`, for the map and rank that were planned for.
    ///
    /// It may have no steps: the last segment can hold nothing for this rank.
    pub fn write(&self, map: &RankMap, me: Rank, segment: u32, out: &mut Schedule) {
        let group = Group::team(map, me).with_radix(self.radix);
        self.segments.write(self.algorithm, &self.shape, group, segment, out);
    }

    /// The bytes of heap that the plan holds.
    pub fn footprint(&self) -> usize {
        let blocks = self.shape.src_blocks.capacity() + self.shape.dst_blocks.capacity();
        blocks * size_of::<Block>() + self.first.footprint()
    }
}
