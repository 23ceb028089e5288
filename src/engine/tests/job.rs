//! A collective call of a whole team, and what each rank's memory must hold before and after it.
//!
//! The answers follow from who gives what to whom, and owe nothing to schedules.

use crate::algos::{Block, Kind, Kind::*, Shape};
use crate::engine::{Call, Combine, Reduction};
use crate::error::Result;
use crate::hash::mix;
use crate::reduce::{Cpu, Datatype, Op};
use crate::topo::Rank;
use alloc::rc::Rc;
use alloc::vec::Vec;
use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arithmetic {
    Sum32,
    Average32,
    /// Of pairs of `i64`, for which no device has a kernel.
    Maxloc,
    /// A client's reduction: each byte of an element of this size has its own kind of sum.
    Custom(usize),
}

struct Custom(usize);

impl Custom {
    fn add(at: usize, a: u8, b: u8) -> u8 {
        if at == 0 { a ^ b } else { a.wrapping_add(b) }
    }
}

impl Combine for Custom {
    unsafe fn combine(&self, into: *mut u8, a: *const u8, b: *const u8, len: usize) -> Result<()> {
        assert!(len.is_multiple_of(self.0), "a callback was given part of an element");
        for at in 0..len {
            // SAFETY: all three hold `len` bytes.
            unsafe { *into.add(at) = Self::add(at % self.0, *a.add(at), *b.add(at)) };
        }
        Ok(())
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Job {
    /// Decides the data, uneven counts, the layout, and who is in place.
    pub seed: u64,
    pub kind: Kind,
    pub ranks: usize,
    pub root: usize,
    /// The elements of the vector or of a block. Uneven blocks have up to three times as many.
    pub count: usize,
    pub arithmetic: Arithmetic,
    pub tag: Option<u64>,
}

/// Where one rank's input and output lie in its memory, which has gaps around them.
pub struct Layout {
    pub len: usize,
    in_place: bool,
    /// By receiver if each gets its own, and else just one.
    inputs: Vec<Block>,
    /// By giver if each has its own place, and else just one.
    outputs: Vec<Block>,
}

impl Job {
    fn draw(&self, words: [usize; 3]) -> u64 {
        words.into_iter().fold(self.seed, |hash, word| mix(hash, word as u64))
    }

    pub fn is_uneven(&self) -> bool {
        matches!(self.kind, Allgatherv | Alltoallv | Gatherv | ReduceScatterv | Scatterv)
    }

    fn deals(&self) -> bool {
        matches!(
            self.kind,
            Alltoall | Alltoallv | ReduceScatter | ReduceScatterv | Scatter | Scatterv
        )
    }

    fn collects(&self) -> bool {
        matches!(self.kind, Allgather | Allgatherv | Alltoall | Alltoallv | Gather | Gatherv)
    }

    /// Whether `rank` has a part in what others end with, if only by having begun.
    pub fn gives(&self, rank: usize) -> bool {
        rank == self.root || !matches!(self.kind, Bcast | Fanout | Scatter | Scatterv)
    }

    pub fn gets(&self, rank: usize) -> bool {
        match self.kind {
            Bcast => rank != self.root,
            Fanin | Gather | Gatherv | Reduce => rank == self.root,
            _ => true,
        }
    }

    fn is_in_place(&self, rank: usize) -> bool {
        self.gives(rank) && self.gets(rank) && self.draw([0, 0, rank]).is_multiple_of(3)
    }

    fn element(&self) -> usize {
        match self.arithmetic {
            _ if !self.kind.reduces() => 1,
            Arithmetic::Custom(size) => size,
            Arithmetic::Maxloc => 16,
            _ => 4,
        }
    }

    fn len(&self, from: usize, to: usize) -> usize {
        let pair = match self.kind {
            Barrier | Fanin | Fanout => return 0,
            Allgatherv | Gatherv => [1, from, 0],
            ReduceScatterv | Scatterv => [1, 0, to],
            Alltoallv if self.is_in_place(from) || self.is_in_place(to) => {
                [1, from.min(to), from.max(to)]
            }
            Alltoallv => [1, from, to],
            _ => return self.count * self.element(),
        };
        self.count * (self.draw(pair) % 4) as usize * self.element()
    }

    fn data(&self, run: usize, from: usize, to: usize) -> Vec<u8> {
        let mut data = alloc::vec![0; self.len(from, to)];
        Rng::with_seed(self.draw([2 + run, from, to * usize::from(self.deals())])).fill(&mut data);
        data
    }

    fn reduced(&self, run: usize, to: usize) -> Vec<u8> {
        let givers = match self.kind {
            Scan => to + 1,
            Exscan => to,
            _ => self.ranks,
        };
        let parts: Vec<_> = (0..givers).map(|from| self.data(run, from, to)).collect();
        let len = parts[0].len();
        if let Arithmetic::Custom(size) = self.arithmetic {
            let byte = |at| parts.iter().fold(0, |sum, part| Custom::add(at % size, sum, part[at]));
            return (0..len).map(byte).collect();
        }
        if self.arithmetic == Arithmetic::Maxloc {
            let value = |pair: &[u8; 16]| i64::from_ne_bytes(pair.as_chunks().0[0]);
            let best = |at| parts.iter().map(|part| part.as_chunks().0[at]).max_by_key(value);
            return (0..len / 16).filter_map(best).flatten().collect();
        }
        let divisor = if self.arithmetic == Arithmetic::Average32 { self.ranks as u32 } else { 1 };
        let word = |at: usize| {
            let words = parts.iter().map(|part| u32::from_ne_bytes(part.as_chunks().0[at]));
            words.fold(0, u32::wrapping_add) / divisor
        };
        (0..len / 4).flat_map(|at| word(at).to_ne_bytes()).collect()
    }

    pub fn layout(&self, me: usize) -> Layout {
        let (mut rng, mut end) = (Rng::with_seed(self.draw([0, 1, me])), 0);
        let mut place = |has: bool, many: bool, len: &dyn Fn(usize) -> usize| {
            let mut order: Vec<_> =
                (0..if many { self.ranks } else { 1 }).filter(|_| has).collect();
            let strewn = self.is_uneven() && !self.kind.reduces();
            if strewn {
                rng.shuffle(&mut order);
            }
            let mut blocks = alloc::vec![Block::default(); order.len()];
            end += rng.usize(1..40);
            for at in order {
                blocks[at] = Block { offset: end, len: len(at) };
                end += len(at) + if strewn { rng.usize(..3) } else { 0 };
            }
            blocks
        };
        let mut inputs = place(self.gives(me), self.deals(), &|to| self.len(me, to));
        let mut outputs = place(self.gets(me), self.collects(), &|from| self.len(from, me));
        let in_place = self.is_in_place(me);
        match (self.deals(), self.collects()) {
            _ if !in_place => {}
            (true, false) => outputs = alloc::vec![inputs[me]],
            (false, true) => inputs = alloc::vec![outputs[me]],
            _ => inputs.clone_from(&outputs),
        }
        Layout { len: end + 40, in_place, inputs, outputs }
    }

    /// The call of rank `me`, whose memory begins at `base`.
    pub fn call(&self, me: usize, layout: &Layout, base: *mut u8) -> Call {
        let Layout { in_place, inputs, outputs, .. } = layout;
        let start = |blocks: &[Block]| blocks.first().map_or(0, |block| block.offset);
        let address = |blocks: &[Block]| base.wrapping_add(start(blocks));
        let listed = |blocks: &[Block], many: bool| {
            let from_start = |block: &Block| Block {
                offset: block.offset.wrapping_sub(start(blocks)),
                ..*block
            };
            blocks.iter().filter(|_| many && self.is_uneven()).map(from_start).collect()
        };
        let shape = Shape {
            kind: self.kind,
            root: Rank(if self.kind.has_root() { self.root as u32 } else { 0 }),
            in_place: *in_place,
            finish: false,
            reduces_apart: false,
            element: self.element(),
            bytes: match self.kind {
                Alltoallv => 0,
                Allgatherv | ReduceScatterv => (0..self.ranks).map(|at| self.len(at, at)).sum(),
                _ => self.len(me, me),
            },
            src_blocks: listed(inputs, self.deals()),
            dst_blocks: listed(outputs, self.collects()),
        };
        let null = core::ptr::null_mut();
        let (src, dst) = match self.kind {
            _ if !in_place => (address(inputs), address(outputs)),
            Scatter | Scatterv => (address(inputs), null),
            ReduceScatter | ReduceScatterv => (null, address(inputs)),
            _ => (null, address(outputs)),
        };
        let mut call = Call { shape, src, dst, tag: self.tag, ..Call::default() };
        match self.arithmetic {
            _ if !self.kind.reduces() => {}
            Arithmetic::Custom(size) => call.reduction = Reduction::Custom(Rc::new(Custom(size))),
            Arithmetic::Sum32 => {
                call.reduce_with(Cpu::PORTABLE, Datatype::Uint32, Op::Sum).unwrap()
            }
            Arithmetic::Maxloc => {
                call.reduce_with(Cpu::PORTABLE, Datatype::Int64Int64, Op::Maxloc).unwrap()
            }
            _ => call.reduce_with(Cpu::PORTABLE, Datatype::Uint32, Op::Avg).unwrap(),
        }
        call
    }

    /// The memory of rank `me` before a run.
    pub fn before(&self, me: usize, layout: &Layout, run: usize) -> Vec<u8> {
        let mut memory = alloc::vec![0x55; layout.len];
        for (to, block) in layout.inputs.iter().enumerate() {
            memory[block.offset..][..block.len].copy_from_slice(&self.data(run, me, to));
        }
        memory
    }

    /// The first byte that is wrong after a run. One that failed may leave anything in its output.
    pub fn mistake(&self, me: usize, run: usize, memory: &[u8], succeeded: bool) -> Option<usize> {
        let layout = self.layout(me);
        let mut right = self.before(me, &layout, run);
        let mut put = |block: &Block, data: &[u8]| {
            right[block.offset..][..block.len].copy_from_slice(&data[..block.len]);
        };
        if layout.in_place && matches!(self.kind, ReduceScatter | ReduceScatterv) {
            layout.inputs.iter().for_each(|block| put(block, &memory[block.offset..]));
        }
        let is_written = (self.kind, me) != (Exscan, 0);
        for (from, block) in layout.outputs.iter().enumerate().filter(|_| is_written) {
            match self.collects() {
                _ if !succeeded => put(block, &memory[block.offset..]),
                _ if self.kind.reduces() => put(block, &self.reduced(run, me)),
                true => put(block, &self.data(run, from, me)),
                false => put(block, &self.data(run, self.root, me)),
            }
        }
        (right != memory).then(|| right.iter().zip(memory).take_while(|(a, b)| a == b).count())
    }
}
