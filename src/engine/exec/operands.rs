//! One rank's part in a call, as plain data for those who serve it in the executor's place.

use crate::algos::{Block, Kind, Shape};
use crate::reduce::{Datatype, Op};
use crate::topo::Rank;
use alloc::vec::Vec;
use core::ops::Range;

#[derive(Clone, Debug)]
pub(crate) struct Operands {
    /// What all ranks call its run, once that is reserved.
    pub name: u64,
    pub shape: Shape,
    pub me: Rank,
    pub ranks: u32,
    /// The addresses of the source and of the destination.
    pub bases: [usize; 2],
    /// Whether each is on a GPU.
    pub on_device: [bool; 2],
    /// The runs of a source that overlaps its destination. `shape` describes a packed copy of them.
    pub gathered: Vec<Range<usize>>,
    /// Of a reduction of a predefined type.
    pub arithmetic: Option<(Datatype, Op)>,
}

impl Operands {
    /// The addresses that it uses in the source and in the destination. No run is empty.
    pub fn runs(&self) -> [Vec<Range<usize>>; 2] {
        let blocks = self.shape.runs(self.me, self.ranks);
        core::array::from_fn(|side| match side {
            0 if !self.gathered.is_empty() => self.gathered.clone(),
            _ => Vec::from_iter(blocks[side].iter().filter(|it| it.len > 0).map(|block| {
                let start = self.bases[side].wrapping_add(block.offset);
                start..start + block.len
            })),
        })
    }

    /// The start of each run that is on a GPU.
    pub fn device_addresses(&self) -> impl Iterator<Item = usize> {
        let sides = self.runs().into_iter().zip(self.on_device);
        sides.filter(|&(_, is_on_device)| is_on_device).flat_map(|it| it.0).map(|run| run.start)
    }

    /// Whether it touches no host memory.
    pub fn is_all_on_device(&self) -> bool {
        self.runs().iter().zip(self.on_device).all(|(runs, is)| is || runs.is_empty())
    }

    /// Whether the destination holds the input too.
    pub fn reads_destination(&self) -> bool {
        let Shape { kind, in_place, root, .. } = self.shape;
        let is_scatter = matches!(kind, Kind::Scatter | Kind::Scatterv);
        in_place && !is_scatter && (self.me == root || !kind.has_root())
    }

    /// Has the call use a copy of a side, whose runs lie side by side from `at` on.
    pub fn relocate(&mut self, side: usize, at: usize) {
        let sources_lie_here = side == usize::from(self.reads_destination());
        let Shape { src_blocks, dst_blocks, .. } = &mut self.shape;
        for blocks in [sources_lie_here.then_some(src_blocks), (side == 1).then_some(dst_blocks)] {
            let mut end = 0;
            for Block { offset, len } in blocks.into_iter().flatten() {
                (*offset, end) = (end, end + *len);
            }
        }
        self.bases[side] = at;
        if side == 0 {
            self.gathered.clear();
        }
    }

    /// Makes an alltoall in place one whose source overlaps its destination.
    pub fn set_apart(&mut self) {
        if self.shape.in_place && matches!(self.shape.kind, Kind::Alltoall | Kind::Alltoallv) {
            [_, self.gathered] = self.runs();
            self.shape.src_blocks.clone_from(&self.shape.dst_blocks);
            (self.shape.in_place, self.on_device[0]) = (false, self.on_device[1]);
        }
    }

    /// In a pairwise call: the bytes that go to `other` and that come from it, if any can.
    pub fn exchange_with(&self, other: Rank) -> [Option<usize>; 2] {
        let Shape { kind, root, bytes, in_place, src_blocks, dst_blocks, .. } = &self.shape;
        let block = |blocks: &[Block]| blocks.get(other.index()).map(|it| it.len);
        let own = (other == *root).then_some(*bytes);
        match kind {
            Kind::Gatherv => [own, block(dst_blocks)],
            Kind::Scatterv => [block(src_blocks), own],
            _ => [block(if *in_place { dst_blocks } else { src_blocks }), block(dst_blocks)],
        }
    }
}
