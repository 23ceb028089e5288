//! One rank's buffers as intervals of symbolic values.

use super::Mistake;
use super::spec::Duty;
use super::terms::Term;
use crate::algos::{Buffer, Span};
use crate::topo::Rank;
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
    /// For each [`Buffer`], its defined bytes as (start, piece), in order.
    buffers: [Vec<(i64, Piece)>; 3],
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
        let mut memory = Self { buffers: Default::default(), writable, scratch_len: 0 };
        for &input in duty.inputs.iter().filter(|input| input.len > 0) {
            let (origin, len) = (interval(input).start, input.len as i64);
            memory.store(input, &[Piece { term: Term::input(me), origin, len }]);
        }
        memory
    }

    pub fn begin_window(&mut self, scratch_len: usize) {
        self.buffers[Buffer::Scratch as usize].clear();
        self.scratch_len = scratch_len as i64;
    }

    /// Replaces `value` with what `span` holds.
    pub fn read(&self, span: Span, value: &mut Vec<Piece>) -> Result<(), Mistake> {
        value.clear();
        let Range { start: mut at, end } = interval(span);
        let held = &self.buffers[span.buffer as usize];
        let mut held =
            held[held.partition_point(|(start, piece)| start + piece.len <= at)..].iter();
        while at < end {
            let next = held.next().filter(|(start, _)| *start <= at);
            let &(start, piece) = next.ok_or(Mistake::ReadsUndefined)?;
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
        let Range { start: mut at, end } = interval(span);
        let (first, last) = (self.cut(span.buffer, at), self.cut(span.buffer, end));
        let placed = value.iter().map(|&piece| {
            at += piece.len;
            (at - piece.len, piece)
        });
        self.buffers[span.buffer as usize].splice(first..last, placed);
    }

    /// Makes sure that no piece straddles `at`, and counts the pieces before it.
    fn cut(&mut self, buffer: Buffer, at: i64) -> usize {
        let held = &mut self.buffers[buffer as usize];
        let before = held.partition_point(|&(start, _)| start < at);
        if let Some((start, piece)) = held[..before].last_mut()
            && *start + piece.len > at
        {
            let rest = piece.part(at - *start, *start + piece.len - at);
            piece.len -= rest.len;
            held.insert(before, (at, rest));
        }
        before
    }
}
