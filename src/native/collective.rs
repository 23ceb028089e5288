//! A call in bytes, and how it becomes one of the engine's.

use super::Layout;
use crate::algos::{Block, Kind};
use crate::cuda::{self, DeviceLocation};
use crate::engine::{Call, Reduction};
use crate::error::Result;
use crate::reduce::{Cpu, Datatype, Op};
use crate::runtime::Fingerprint;
use crate::topo::Rank;

/// One rank's part in a collective. The fields mean what those of the engine's shape do, except
/// that a reduce-scatter in place leaves its result at the start, as MPI's does.
#[derive(Clone, Copy)]
pub struct Collective<'a> {
    /// Which collective.
    pub kind: Kind,
    /// Zero unless the kind has a root.
    pub root: u32,
    /// Whether the input lies in the destination.
    pub in_place: bool,
    /// The vector, or one block.
    pub bytes: usize,
    /// For the kinds that reduce.
    pub reduction: Option<(Datatype, Op)>,
    /// What this rank sends.
    pub src: Buffer<'a>,
    /// What it receives.
    pub dst: Buffer<'a>,
    /// A name under which the caller can [run it again](super::Group::run_again).
    pub key: Option<Key>,
}

/// Equal only for calls that are the same but for their bases and their blocks.
#[derive(Clone, Copy)]
pub struct Key([u64; 4]);

impl Key {
    /// From the caller's own `words` for the lengths, the datatypes and the operation.
    #[inline(always)]
    pub fn new(kind: Kind, in_place: bool, root: u32, [a, b, c]: [u64; 3]) -> Self {
        Self([kind as u64 | u64::from(in_place) << 8 | u64::from(root) << 32, a, b, c])
    }

    /// That of a call whose caller has none. No caller's is equal to it.
    fn of(call: &Collective<'_>) -> Self {
        let lengths = [call.bytes, call.src.len, call.dst.len].map(|len| len as u64);
        let (datatype, op) = call.reduction.map_or((0, 0), |(it, op)| (it as u64, op as u64));
        let mut key = Self::new(call.kind, call.in_place, call.root, lengths);
        key.0[0] |= 1 << 9 | datatype << 16 | op << 24;
        key
    }

    /// What the request cache knows a call by.
    #[inline(always)]
    pub(super) fn on(self, team: u64, bases: [usize; 2]) -> (Fingerprint, [*mut u8; 2]) {
        let Self([a, b, c, d]) = self;
        (Fingerprint([team, a, b, c, d]), bases.map(std::ptr::with_exposed_provenance_mut))
    }
}

/// The source or the destination of a call. A side that a rank lacks has no bytes.
#[derive(Clone, Copy, Default)]
pub struct Buffer<'a> {
    /// What offsets count from, unless there is a layout.
    pub base: usize,
    /// The bytes of all its blocks.
    pub len: usize,
    /// Each rank's block, for the kinds that list them.
    pub blocks: &'a [Block],
    /// Where the bytes lie, if they must be packed. Offsets are then those of the packed form.
    pub layout: Option<&'a Layout>,
}

impl Buffer<'_> {
    /// The address of one of its bytes.
    #[inline(always)]
    fn some_address(&self) -> Option<usize> {
        let block = self.blocks.iter().find(|block| block.len > 0);
        let direct = self.base.wrapping_add(block.map_or(0, |block| block.offset));
        (self.len > 0).then(|| self.layout.map_or(direct, Layout::start))
    }

    #[inline(always)]
    fn may_be_on_device(&self) -> bool {
        self.some_address().is_some_and(|address| !cuda::is_heap_or_stack(address))
    }

    /// `None` is host memory.
    pub(super) fn location(&self) -> Option<DeviceLocation> {
        self.some_address().filter(|_| self.may_be_on_device()).and_then(cuda::locate)
    }
}

impl Collective<'_> {
    /// The bytes of the source or of the destination, whichever are more.
    #[inline(always)]
    pub fn longer_side(&self) -> usize {
        self.src.len.max(self.dst.len)
    }

    #[inline(always)]
    pub(super) fn has_layout(&self) -> bool {
        self.src.layout.is_some() || self.dst.layout.is_some()
    }

    #[inline(always)]
    pub(super) fn is_on_device(&self) -> bool {
        (self.src.may_be_on_device() || self.dst.may_be_on_device())
            && cuda::is_loaded()
            && self.src.location().or(self.dst.location()).is_some()
    }

    /// Whether the engine would leave the result in this rank's block, and not at the start.
    #[inline(always)]
    pub(super) fn is_scattered_in_place(&self) -> bool {
        self.in_place && matches!(self.kind, Kind::ReduceScatter | Kind::ReduceScatterv)
    }

    /// The block of a reduce-scatter's input that rank `me` gets.
    pub(super) fn own_block(&self, me: Rank) -> Block {
        let equal = Block { offset: me.index() * self.bytes, len: self.bytes };
        self.src.blocks.get(me.index()).copied().unwrap_or(equal)
    }

    /// What a cached request must have had in common with it, but for its blocks, and its bases.
    pub(super) fn fingerprint(&self, team: u64) -> (Fingerprint, [*mut u8; 2]) {
        self.key.unwrap_or_else(|| Key::of(self)).on(team, [self.src.base, self.dst.base])
    }

    /// The blocks of both sides, as the request cache keeps them.
    #[inline(always)]
    pub(super) fn arrays(&self) -> impl Iterator<Item = (u64, i64)> {
        let blocks = self.src.blocks.iter().chain(self.dst.blocks);
        blocks.map(|block| (block.len as u64, block.offset as i64))
    }

    /// Overwrites `call` with this one, on host memory.
    pub(super) fn fill(&self, call: &mut Call, cpu: Cpu) -> Result<()> {
        let [src, dst] = self.fingerprint(0).1;
        (call.src, call.dst, call.device, call.reduction) = (src, dst, None, Reduction::None);
        (call.tag, call.may_stream) = (None, false);
        let shape = &mut call.shape;
        (shape.kind, shape.root, shape.in_place) = (self.kind, Rank(self.root), self.in_place);
        (shape.bytes, shape.finish) = (self.bytes, false);
        shape.element = self.reduction.map_or(1, |(datatype, _)| datatype.size());
        self.src.blocks.clone_into(&mut shape.src_blocks);
        self.dst.blocks.clone_into(&mut shape.dst_blocks);
        self.reduction.map_or(Ok(()), |(datatype, op)| call.reduce_with(cpu, datatype, op))
    }
}
