//! Where the bytes of a buffer with gaps lie, and copies between there and their packed form.

use crate::engine::{Strided, rows};
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::sync::Arc;

/// The elements whose parts are copied side by side: few enough to stay in the first cache.
const BATCH: usize = 64;

/// A map from a packed stream of bytes to addresses. Addresses wrap, so an offset may be negative.
/// Its memory follows the description that it was built from, and not the length of the stream.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// The bytes of the stream.
    size: usize,
    /// Where the first of them lies.
    start: usize,
    shape: Shape,
}

/// Inner layouts are never empty, and start relative to the outer one.
#[derive(Clone, Debug, Default)]
enum Shape {
    #[default]
    Run,
    /// Bytes of the stream that are nowhere in memory.
    Padding,
    Strided {
        count: usize,
        stride: usize,
        inner: Arc<Layout>,
    },
    /// With the place of each in the stream.
    Sequence(Arc<[(usize, Layout)]>),
}

/// Evenly spaced places, in memory and in the stream.
#[derive(Clone, Copy)]
pub(super) struct Rows {
    pub count: usize,
    memory: usize,
    memory_stride: usize,
    packed: usize,
    packed_stride: usize,
}

impl Layout {
    /// `size` bytes in a row, from address zero.
    #[inline]
    pub fn run(size: usize) -> Self {
        Self { size, start: 0, shape: Shape::Run }
    }

    /// `size` bytes that only the packed form has.
    pub fn padding(size: usize) -> Self {
        Self { size, start: 0, shape: Shape::Padding }
    }

    /// The same, `offset` bytes further on.
    #[inline]
    pub fn at(mut self, offset: isize) -> Self {
        self.start = self.start.wrapping_add_signed(offset);
        self
    }

    /// `count` of these, `stride` bytes apart. The caller has checked that their size fits.
    pub fn repeat(&self, count: usize, stride: isize) -> Self {
        let (size, start, stride) = (self.size * count, self.start, stride.cast_unsigned());
        let shape = match &self.shape {
            _ if size == 0 => return Self::default(),
            _ if count == 1 => return self.clone(),
            Shape::Run if stride == self.size => Shape::Run,
            Shape::Strided { count: rows, stride: step, inner }
                if stride == rows.wrapping_mul(*step) =>
            {
                Shape::Strided { count: rows * count, stride: *step, inner: inner.clone() }
            }
            _ => Shape::Strided { count, stride, inner: Self { start: 0, ..self.clone() }.into() },
        };
        Self { size, start, shape }
    }

    /// One part after another in the stream.
    pub fn sequence(parts: impl IntoIterator<Item = Self>) -> Self {
        let (mut size, mut joined) = (0, Vec::<(usize, Self)>::new());
        for part in parts.into_iter().filter(|part| part.size > 0) {
            let place = size;
            size += part.size;
            match joined.last_mut() {
                Some((_, last)) if part.is_run() && last.ends_at(part.start) => {
                    last.size += part.size;
                }
                _ => joined.push((place, part)),
            }
        }
        if joined.len() <= 1 {
            return joined.pop().unwrap_or_default().1;
        }
        let start = joined[0].1.start;
        joined.iter_mut().for_each(|(_, part)| part.start = part.start.wrapping_sub(start));
        Self { size, start, shape: Shape::Sequence(joined.into()) }
    }

    /// The bytes of the packed form.
    #[inline]
    pub fn size(&self) -> usize {
        self.size
    }

    /// The address of the first of them.
    #[inline]
    pub fn start(&self) -> usize {
        self.start
    }

    /// Whether they lie in memory as they do in the stream.
    #[inline]
    pub fn is_run(&self) -> bool {
        matches!(self.shape, Shape::Run)
    }

    fn ends_at(&self, address: usize) -> bool {
        self.is_run() && self.start.wrapping_add(self.size) == address
    }

    /// Copies `range` of the stream from memory to `into`.
    ///
    /// # Safety
    ///
    /// The layout's addresses are readable, and `into` has room for the range and lies apart.
    pub(super) unsafe fn pack(&self, range: Range<usize>, into: *mut u8) {
        // SAFETY: as the caller says.
        self.visit(
            range,
            into.expose_provenance(),
            #[inline(always)]
            |rows, len| unsafe {
                copy_rows(rows.in_stream(), rows.in_memory(), rows.count, len);
            },
        );
    }

    /// Copies `range` of the stream from `from` to memory.
    ///
    /// # Safety
    ///
    /// The layout's addresses are writable, and `from` holds the range and lies apart.
    pub(super) unsafe fn unpack(&self, range: Range<usize>, from: *const u8) {
        // SAFETY: as the caller says.
        self.visit(
            range,
            from.expose_provenance(),
            #[inline(always)]
            |rows, len| unsafe {
                copy_rows(rows.in_memory(), rows.in_stream(), rows.count, len);
            },
        );
    }

    /// Gives `each` all runs of `range`, in any order, as rows of one length. The range's packed
    /// form lies at the address `packed`.
    pub(super) fn visit(
        &self,
        range: Range<usize>,
        packed: usize,
        mut each: impl FnMut(Rows, usize),
    ) {
        assert!(range.end <= self.size);
        self.visit_range(Rows::one(0, packed.wrapping_sub(range.start)), range, &mut each);
    }

    /// `origin` is one row: what the start is relative to, and where the stream begins.
    fn visit_range(&self, origin: Rows, range: Range<usize>, each: &mut impl FnMut(Rows, usize)) {
        if range.len() == self.size {
            return self.visit_all(origin, each);
        }
        let first = origin.moved(self.start, 0);
        let within = |place: usize, size: usize| {
            range.start.max(place) - place..range.end.clamp(place, place + size) - place
        };
        match &self.shape {
            _ if range.is_empty() => {}
            Shape::Run => each(first.moved(range.start, range.start), range.len()),
            Shape::Padding => {}
            Shape::Strided { stride, inner, .. } => {
                let size = inner.size;
                let row = |index: usize| first.moved(index.wrapping_mul(*stride), index * size);
                let (head, tail) = (range.start / size, (range.end - 1) / size);
                inner.visit_range(row(head), within(head * size, size), each);
                if head < tail {
                    inner.visit_repeated(row(head + 1), tail - head - 1, *stride, each);
                    inner.visit_range(row(tail), within(tail * size, size), each);
                }
            }
            Shape::Sequence(parts) => {
                let holding = |byte| parts.partition_point(|(place, _)| *place <= byte) - 1;
                let (head, tail) = (holding(range.start), holding(range.end - 1));
                for (place, part) in parts[head..=tail].iter().step_by((tail - head).max(1)) {
                    part.visit_range(first.moved(0, *place), within(*place, part.size), each);
                }
                Self::visit_sequence(parts.get(head + 1..tail).unwrap_or_default(), first, each);
            }
        }
    }

    /// Visits a whole copy of the layout at each of `origins`.
    #[inline(always)]
    fn visit_all(&self, origins: Rows, each: &mut impl FnMut(Rows, usize)) {
        match self.shape {
            Shape::Run => each(origins.moved(self.start, 0), self.size),
            _ => self.visit_parts(origins.moved(self.start, 0), each),
        }
    }

    fn visit_parts(&self, firsts: Rows, each: &mut impl FnMut(Rows, usize)) {
        match &self.shape {
            Shape::Run | Shape::Padding => {}
            Shape::Sequence(parts) => Self::visit_sequence(parts, firsts, each),
            // The longer of the two loops goes inside.
            &Shape::Strided { count, stride, ref inner } if count < firsts.count => {
                let column =
                    |index: usize| firsts.moved(index.wrapping_mul(stride), index * inner.size);
                (0..count).for_each(|index| inner.visit_all(column(index), each));
            }
            Shape::Strided { count, stride, inner } => {
                firsts.each().for_each(|row| inner.visit_repeated(row, *count, *stride, each));
            }
        }
    }

    fn visit_sequence(parts: &[(usize, Self)], firsts: Rows, each: &mut impl FnMut(Rows, usize)) {
        // An indexed type has many parts and one row, and this gives it a loop that knows so.
        if let Rows { count: 1, memory, packed, .. } = firsts {
            for (place, part) in parts {
                part.visit_all(Rows::one(memory, packed.wrapping_add(*place)), each);
            }
        } else {
            for (place, part) in parts {
                part.visit_all(firsts.moved(0, *place), each);
            }
        }
    }

    fn visit_repeated(
        &self,
        first: Rows,
        count: usize,
        stride: usize,
        each: &mut impl FnMut(Rows, usize),
    ) {
        let all = Rows { memory_stride: stride, packed_stride: self.size, ..first };
        let batch = if self.is_run() { count.max(1) } else { BATCH };
        for done in (0..count).step_by(batch) {
            self.visit_all(Rows { count: batch.min(count - done), ..all.row(done) }, each);
        }
    }
}

impl Rows {
    fn one(memory: usize, packed: usize) -> Self {
        Self { count: 1, memory, memory_stride: 0, packed, packed_stride: 0 }
    }

    #[inline(always)]
    fn moved(self, memory: usize, packed: usize) -> Self {
        let (memory, packed) = (self.memory.wrapping_add(memory), self.packed.wrapping_add(packed));
        Self { memory, packed, ..self }
    }

    fn row(self, index: usize) -> Self {
        let moved = self.moved(index.wrapping_mul(self.memory_stride), index * self.packed_stride);
        Self { count: 1, ..moved }
    }

    fn each(self) -> impl Iterator<Item = Self> {
        (0..self.count).map(move |index| self.row(index))
    }

    pub fn in_memory(self) -> Strided {
        (self.memory, self.memory_stride)
    }

    pub fn in_stream(self) -> Strided {
        (self.packed, self.packed_stride)
    }
}

/// A call of `memcpy` for each row would take several times as long as a short row does.
///
/// # Safety
///
/// `count` rows of `len` bytes are readable at `from`, and writable at `into`, and lie apart.
#[inline(always)]
unsafe fn copy_rows(into: Strided, from: Strided, count: usize, len: usize) {
    let rows = rows(into, from, count)
        .map(|(into, from)| (with_exposed_provenance_mut(into), with_exposed_provenance(from)));
    // SAFETY: as the caller says, and each length is within its loop's range.
    unsafe {
        match len {
            0 => {}
            1 => copy_short::<1>(rows, len),
            2..4 => copy_short::<2>(rows, len),
            4..8 => copy_short::<4>(rows, len),
            8..16 => copy_short::<8>(rows, len),
            16..32 => copy_short::<16>(rows, len),
            32..64 => copy_short::<32>(rows, len),
            64..=128 => copy_short::<64>(rows, len),
            _ => {
                rows.for_each(|(into, from): (*mut u8, _)| into.copy_from_nonoverlapping(from, len))
            }
        }
    }
}

/// Copies each row as its first and its last `N` bytes.
///
/// # Safety
///
/// As for [`copy_rows`], and `len` is from `N` to twice that.
#[inline(always)]
unsafe fn copy_short<const N: usize>(rows: impl Iterator<Item = (*mut u8, *const u8)>, len: usize) {
    // SAFETY: as the caller says.
    let copy = |into: *mut u8, from: *const u8, at| unsafe {
        into.add(at).copy_from_nonoverlapping(from.add(at), N);
    };
    match len - N {
        0 => rows.for_each(|(into, from)| copy(into, from, 0)),
        last => {
            rows.for_each(|(into, from)| [0, last].into_iter().for_each(|at| copy(into, from, at)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use fastrand::Rng;

    /// A layout, and the offset of each byte of its stream by the definitions. No two are equal.
    fn draw(rng: &mut Rng, depth: u32) -> (Layout, Vec<Option<isize>>) {
        let span = |bytes: &[Option<isize>]| {
            let known = bytes.iter().flatten();
            known
                .clone()
                .min()
                .zip(known.max())
                .map_or((0, 0), |(low, high)| (*low, high - low + 1))
        };
        let moved = |bytes: &[Option<isize>], by: isize| {
            Vec::from_iter(bytes.iter().map(|byte| byte.map(|offset| offset + by)))
        };
        let gap = |rng: &mut Rng| if rng.bool() { 0 } else { rng.isize(1..20) };
        let (layout, bytes) = match if depth == 0 { rng.u8(..8).min(1) } else { rng.u8(1..6) } {
            0 => (Layout::padding(3), vec![None; 3]),
            1 => {
                let most = if rng.u8(..4) == 0 { 150 } else { 10 };
                let len = rng.isize(..=most).unsigned_abs() % most.unsigned_abs();
                (Layout::run(len), (0..len as isize).map(Some).collect())
            }
            2 | 3 => {
                let (inner, bytes) = draw(rng, depth - 1);
                let count = rng.usize(..if bytes.len() < 40 { 150 } else { 4 });
                let stride = (span(&bytes).1 + gap(rng)) * if rng.u8(..4) == 0 { -1 } else { 1 };
                let all = (0..count as isize).flat_map(|index| moved(&bytes, index * stride));
                (inner.repeat(count, stride), all.collect())
            }
            _ => {
                let (mut parts, mut end) = (Vec::new(), 0);
                for _ in 0..rng.u8(..5) {
                    let (part, bytes) = draw(rng, depth - 1);
                    let (low, len) = span(&bytes);
                    parts.push((part.at(end - low), moved(&bytes, end - low)));
                    end += len + gap(rng);
                }
                if rng.bool() {
                    rng.shuffle(&mut parts);
                }
                let (parts, bytes): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
                (Layout::sequence(parts), bytes.concat())
            }
        };
        let offset = rng.isize(-9..9);
        (layout.at(offset), moved(&bytes, offset))
    }

    #[test]
    fn any_range_is_packed_and_unpacked_as_the_definitions_say() {
        for seed in 0..3000 {
            let mut rng = Rng::with_seed(seed);
            let (layout, offsets) = draw(&mut rng, 4);
            assert_eq!(layout.size(), offsets.len(), "seed {seed}");
            let reach = offsets.iter().flatten().map(|it| it.unsigned_abs()).max().unwrap_or(0) + 9;
            let mut memory: Vec<u8> = (0..2 * reach).map(|_| rng.u8(..)).collect();
            let layout = layout.at((memory.as_mut_ptr().expose_provenance() + reach) as isize);
            let [one, other] = [(); 2].map(|()| rng.usize(..=offsets.len()));
            let range =
                if seed % 4 == 0 { 0..offsets.len() } else { one.min(other)..one.max(other) };
            let places =
                offsets[range.clone()].iter().map(|it| it.map(|at| reach.wrapping_add_signed(at)));

            let mut packed = vec![7; range.len() + 1];
            // SAFETY: the memory holds every offset, and the stream the range.
            unsafe { layout.pack(range.clone(), packed.as_mut_ptr()) };
            let expected = places.clone().map(|at| at.map_or(7, |at| memory[at])).chain([7]);
            assert!(expected.eq(packed.iter().copied()), "seed {seed}");

            packed.fill_with(|| rng.u8(..));
            let mut expected = memory.clone();
            places
                .zip(&packed)
                .for_each(|(at, &byte)| at.into_iter().for_each(|at| expected[at] = byte));
            // SAFETY: as above.
            unsafe { layout.unpack(range, packed.as_ptr()) };
            assert!(memory == expected, "seed {seed}");
        }
    }

    #[test]
    fn what_has_no_gaps_is_a_run_however_it_was_described() {
        let pair = Layout::sequence([Layout::run(4).at(-8), Layout::run(0), Layout::run(2).at(-4)]);
        let all = pair.repeat(1 << 40, 6);
        assert!(all.is_run() && all.size() == 6 << 40 && all.start().cast_signed() == -8);
        assert!(!pair.repeat(2, 8).is_run() && !pair.repeat(2, -6).is_run());
    }
}
