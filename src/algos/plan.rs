//! One rank's way through one call: its algorithm, its windows, and the first one's schedule.

use super::group::Group;
use super::window::Windows;
use super::{Algorithm, Block, Machine, Offer, Rule, Schedule, Shape, choose};
use crate::topo::{Rank, RankMap};

/// The bytes of a call whose copies take no longer than a few waits.
const BRIEF: usize = 32 << 10;

#[derive(Debug)]
pub(crate) struct Plan {
    shape: Shape,
    algorithm: &'static Algorithm,
    windows: Windows,
    first: Schedule,
    brief: bool,
}

impl Plan {
    /// Plans a call. The new plan takes over the memory of `spent`, if there is one.
    pub(super) fn new(
        machine: &Machine,
        rules: &[Rule],
        map: &RankMap,
        me: Rank,
        shape: &Shape,
        spent: Option<&mut Self>,
    ) -> Self {
        let (Shape { mut src_blocks, mut dst_blocks, .. }, mut first) = spent
            .map(|spent| (core::mem::take(&mut spent.shape), core::mem::take(&mut spent.first)))
            .unwrap_or_default();
        src_blocks.clone_from(&shape.src_blocks);
        dst_blocks.clone_from(&shape.dst_blocks);
        let Offer { algorithm, mut windows, .. } = choose(machine, rules, map, shape);
        windows.write(algorithm, shape, Group::team(map, me), 0, &mut first);
        if first.steps().is_empty() {
            windows.count = 0;
        }
        let brief =
            windows.count == 1 && shape.longer_side(me, map.size()) <= BRIEF && first.sends_lead();
        Self { shape: Shape { src_blocks, dst_blocks, ..*shape }, algorithm, windows, first, brief }
    }

    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    pub fn algorithm(&self) -> &'static Algorithm {
        self.algorithm
    }

    /// Zero if this rank has nothing to do. Ranks differ in this only in the pairwise kinds.
    pub fn windows(&self) -> u32 {
        self.windows.count
    }

    /// Whether it is one window, which loses nothing if its steps are taken one after another.
    pub fn is_brief(&self) -> bool {
        self.brief
    }

    /// The schedule of window 0. No later window needs more scratch.
    pub fn first(&self) -> &Schedule {
        &self.first
    }

    /// Replaces `out` with the schedule of `window`, for the map and rank that were planned for.
    ///
    /// It may have no steps: the last window can hold nothing for this rank.
    pub fn write(&self, map: &RankMap, me: Rank, window: u32, out: &mut Schedule) {
        self.windows.write(self.algorithm, &self.shape, Group::team(map, me), window, out);
    }

    /// The bytes of heap that the plan holds.
    pub fn footprint(&self) -> usize {
        let blocks = self.shape.src_blocks.capacity() + self.shape.dst_blocks.capacity();
        blocks * size_of::<Block>() + self.first.footprint()
    }
}
