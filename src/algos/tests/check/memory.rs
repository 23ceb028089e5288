//! One rank's buffers as intervals of symbolic values.

use super::Mistake;
use super::spec::Duty;
use super::terms::Term;
use crate::algos::{Buffer, Span};
use crate::topo::Rank;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;

/// A span's bytes. Offsets wrap, so those just below zero are read as negative.
pub(super) fn interval(span: Span) -> Range<i64> {
    let start = span.offset as isize as i64;
    start..start + span.len as i64
}

/// `len` bytes of `term`, made from the bytes at `origin` in the inputs that it names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub term: Term,
    pub origin: i64,
    pub len: i64,
}

impl Piece {
    pub fn part(self, start: i64, len: i64) -> Self {
        Self { origin: self.origin + start, len, ..self }
    }

    /// Appends this piece to `value`, so that equal values are equal lists.
    pub fn append_to(self, value: &mut Vec<Self>) {
        match value.last_mut() {
            Some(last) if last.term == self.term && last.origin + last.len == self.origin => {
                last.len += self.len;
            }
            _ => value.push(self),
        }
    }
}

pub(super) struct Memory {
    /// For each [`Buffer`], its defined bytes, by where each piece ends.
    buffers: [BTreeMap<i64, Piece>; 3],
    /// The output, in order, with neighbours merged.
    writable: Vec<Range<i64>>,
    scratch_len: i64,
}

impl Memory {
    pub fn new(me: Rank, duty: &Duty) -> Self {
        let mut writable: Vec<_> = duty.outputs.iter().map(|out| interval(out.span)).collect();
        writable.sort_unstable_by_key(|bytes| bytes.start);
        writable.dedup_by(|next, last| {
            let joins = next.start <= last.end;
            if joins {
                last.end = last.end.max(next.end);
            }
            joins
        });
        writable.shrink_to_fit();
        let mut inputs: Vec<_> = duty.inputs.iter().copied().filter(|span| span.len > 0).collect();
        inputs.dedup_by(|next, last| {
            let joins = next.offset == last.offset.wrapping_add(last.len);
            last.len += if joins { next.len } else { 0 };
            joins
        });
        let mut memory = Self { buffers: Default::default(), writable, scratch_len: 0 };
        for input in inputs {
            let (origin, len) = (interval(input).start, input.len as i64);
            memory.store(input, &[Piece { term: Term::input(me), origin, len }]);
        }
        memory
    }

    pub fn replace_scratch(&mut self, scratch_len: usize) {
        self.buffers[Buffer::Scratch as usize].clear();
        self.scratch_len = scratch_len as i64;
    }

    /// Replaces `value` with what `span` holds.
    pub fn read(&self, span: Span, value: &mut Vec<Piece>) -> Result<(), Mistake> {
        value.clear();
        let Range { start: mut at, end } = interval(span);
        let mut held = self.buffers[span.buffer as usize].range(at + 1..);
        while at < end {
            let next = held.next().map(|(end, &piece)| (end - piece.len, piece));
            let (start, piece) =
                next.filter(|&(start, _)| start <= at).ok_or(Mistake::ReadsUndefined)?;
            let len = end.min(start + piece.len) - at;
            piece.part(at - start, len).append_to(value);
            at += len;
        }
        Ok(())
    }

    pub fn write(&mut self, span: Span, value: &[Piece]) -> Result<(), Mistake> {
        let Range { start, end } = interval(span);
        let allowed = match span.buffer {
            _ if span.len == 0 => return Ok(()),
            Buffer::Src => false,
            Buffer::Scratch => start >= 0 && end <= self.scratch_len,
            Buffer::Dst => {
                let after = self.writable.partition_point(|bytes| bytes.start <= start);
                self.writable[..after].last().is_some_and(|bytes| end <= bytes.end)
            }
        };
        if !allowed {
            return Err(Mistake::WritesOutside);
        }
        self.store(span, value);
        Ok(())
    }

    fn store(&mut self, span: Span, value: &[Piece]) {
        let Range { start, end } = interval(span);
        let held = &mut self.buffers[span.buffer as usize];
        while let Some((&stop, &old)) = held.range(start + 1..).next()
            && stop - old.len < end
        {
            let begin = stop - old.len;
            if begin < start {
                held.insert(start, old.part(0, start - begin));
            }
            if stop > end {
                held.insert(stop, old.part(end - begin, stop - end));
                break;
            }
            held.remove(&stop);
        }
        let mut at = start;
        for &piece in value {
            at += piece.len;
            held.insert(at, piece);
        }
    }
}
