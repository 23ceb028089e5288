//! The bytes of one segment as an algorithm sees them: a vector, or a block for each position.

use super::group::{Group, Position, Run};
use super::{Block, Buffer, Span};

/// The operands of a reduction. In place, `input` and `output` are the same span.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Vector {
    pub input: Span,
    /// Empty on a rank that gets no result.
    pub output: Span,
    pub element: usize,
}

/// The part of every block that lies in one segment.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    pub segment: u32,
    pub len: usize,
}

impl Slice {
    /// The shortest segment that covers `len` bytes: segments are numbered in 32 bits.
    pub fn least_for(len: usize) -> usize {
        len.div_ceil(u32::MAX as usize)
    }

    /// Empty if the block ends before the segment begins.
    pub fn of(self, buffer: Buffer, block: Block) -> Span {
        let most = self.len.max(Self::least_for(block.len));
        let start = self.segment as usize * most;
        let len = block.len.saturating_sub(start).min(most);
        Span { buffer, offset: block.offset.wrapping_add(start), len }
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Blocks<'a> {
    group: Group<'a>,
    layout: Layout<'a>,
}

#[derive(Clone, Copy, Debug)]
enum Layout<'a> {
    /// Side by side in order of position. The first `longer` hold one element more than `len`.
    Packed { whole: Span, len: usize, longer: usize, element: usize },
    /// Equal, and evenly spaced in order of rank.
    Strided { first: Span, stride: usize },
    /// Anywhere, by rank.
    Listed { buffer: Buffer, blocks: &'a [Block], slice: Slice },
}

impl<'a> Blocks<'a> {
    /// `whole`, cut at elements as evenly as can be.
    pub fn split(group: Group<'a>, whole: Span, element: usize) -> Self {
        let (elements, parts) = (whole.len / element, group.len() as usize);
        let (len, longer) = (elements / parts * element, elements % parts);
        Self { group, layout: Layout::Packed { whole, len, longer, element } }
    }

    pub fn strided(group: Group<'a>, first: Span, stride: usize) -> Self {
        Self { group, layout: Layout::Strided { first, stride } }
    }

    pub fn listed(group: Group<'a>, buffer: Buffer, blocks: &'a [Block], slice: Slice) -> Self {
        Self { group, layout: Layout::Listed { buffer, blocks, slice } }
    }

    pub fn of(&self, at: Position) -> Span {
        match self.layout {
            Layout::Packed { whole, len, longer, element } => {
                let at = at.0 as usize;
                let extra = if at < longer { element } else { 0 };
                whole.part(at * len + at.min(longer) * element, len + extra)
            }
            Layout::Strided { first, stride } => {
                let offset = first.offset.wrapping_add(self.group.rank(at).index() * stride);
                Span { offset, ..first }
            }
            Layout::Listed { buffer, blocks, slice } => {
                slice.of(buffer, blocks[self.group.rank(at).index()])
            }
        }
    }

    pub fn mine(&self) -> Span {
        self.of(self.group.me())
    }

    pub fn lengths(&self) -> impl Iterator<Item = usize> {
        self.group.positions(self.group.all()).map(|at| self.of(at).len)
    }

    /// The bytes of the blocks of `run` together.
    pub fn len_of(&self, run: Run) -> usize {
        match self.layout {
            Layout::Strided { first: Span { len, .. }, .. }
            | Layout::Packed { len, longer: 0, .. } => len * run.len as usize,
            _ => self.group.positions(run).map(|at| self.of(at).len).sum(),
        }
    }

    /// Where each block of `run` lies in a `bundle` that begins with them all, side by side.
    pub fn slots(&self, run: Run, bundle: Span) -> impl Iterator<Item = (Position, Span)> {
        self.group.positions(run).scan(0, move |start, at| {
            let slot = bundle.part(*start, self.of(at).len);
            *start += slot.len;
            Some((at, slot))
        })
    }

    /// The blocks of `run` with their [`Self::slots`], and neighbours in memory joined.
    pub fn stretches(&self, run: Run, bundle: Span) -> impl Iterator<Item = (Span, Span)> {
        let mut pairs = self.slots(run, bundle).map(|(at, slot)| (self.of(at), slot)).peekable();
        core::iter::from_fn(move || {
            let (mut blocks, slot) = pairs.next()?;
            while let Some((next, _)) =
                pairs.next_if(|(next, _)| next.offset == blocks.offset.wrapping_add(blocks.len))
            {
                blocks.len += next.len;
            }
            Some((blocks, Span { len: blocks.len, ..slot }))
        })
    }

    /// The blocks of `run` as one span, if they lie side by side on every rank.
    pub fn joined(&self, run: Run) -> Option<Span> {
        let packed = matches!(self.layout, Layout::Packed { .. });
        if run.len == 0 || run.len > self.group.len() - run.first.0 || !(packed || run.len == 1) {
            return None;
        }
        let (first, last) = (self.of(run.first), self.of(Position(run.first.0 + run.len - 1)));
        Some(Span { len: last.offset.wrapping_sub(first.offset) + last.len, ..first })
    }

    /// The blocks of `run`: joined if they can be, else one by one. All ranks cut them alike.
    pub fn spans(&self, run: Run) -> impl Iterator<Item = Span> {
        let joined = self.joined(run);
        let apart = Run { len: if joined.is_some() { 0 } else { run.len }, ..run };
        joined.into_iter().chain(self.group.positions(apart).map(|at| self.of(at)))
    }

    /// Blocks that are cut like these, in memory that `reserve` supplies. Not for listed blocks.
    pub fn mirror(&self, reserve: impl FnOnce(usize) -> Span) -> Self {
        match self.layout {
            Layout::Packed { whole, element, .. } => {
                Self::split(self.group, reserve(whole.len), element)
            }
            Layout::Strided { first: Span { len, .. }, .. } => {
                let whole = reserve(len * self.group.len() as usize);
                Self::strided(self.group, whole.part(0, len), len)
            }
            Layout::Listed { .. } => unreachable!("no algorithm for listed blocks mirrors them"),
        }
    }
}
