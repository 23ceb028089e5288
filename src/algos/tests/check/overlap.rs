//! Finds bytes that are used twice at once: by two steps of a round, or by two segments.

use super::memory::interval;
use super::{Fault, Mistake};
use crate::algos::{Action, Buffer, Operand, Schedule, Span};
use crate::topo::Rank;
use alloc::vec::Vec;

#[derive(Clone, Copy)]
pub(super) struct Access {
    buffer: Buffer,
    start: i64,
    end: i64,
    writes: bool,
    /// The chain, by its first step, or the segment. Accesses of one strand are in order.
    strand: usize,
}

/// The spans that an action reads, and the one that it writes.
fn spans(action: Action) -> ([Option<Span>; 2], Option<Span>) {
    match action {
        Action::Send { data, .. } => ([Some(data), None], None),
        Action::Recv { into, .. } => ([None, None], Some(into)),
        Action::RecvReduce { with: Operand::Left(data) | Operand::Right(data), into, .. }
        | Action::Copy { data, into } => ([Some(data), None], Some(into)),
        Action::Reduce { left, right, into } => ([Some(left), Some(right)], Some(into)),
        Action::Finish { data } => ([None, None], Some(data)),
    }
}

/// Leaves out the source, which cannot race: any write to it is a mistake of its own.
fn note(action: Action, strand: usize, accesses: &mut Vec<Access>, with_scratch: bool) {
    let ([first, second], written) = spans(action);
    for (span, writes) in [(first, false), (second, false), (written, true)] {
        if let Some(span @ Span { buffer, len: 1.., .. }) = span
            && (buffer == Buffer::Dst || (buffer == Buffer::Scratch && with_scratch))
        {
            let bytes = interval(span);
            accesses.push(Access { buffer, start: bytes.start, end: bytes.end, writes, strand });
        }
    }
}

fn is_well_formed(action: Action) -> bool {
    let (read, Some(into)) = spans(action) else { return true };
    read.into_iter().flatten().all(|data| {
        let (a, b) = (interval(data), interval(into));
        let apart = data.buffer != into.buffer || a.end <= b.start || b.end <= a.start;
        data.len == into.len && (apart || a == b)
    })
}

pub(super) fn check_rounds(rank: Rank, schedule: &Schedule) -> Result<(), Fault> {
    let (steps, mut accesses, mut chain) = (schedule.steps(), Vec::new(), 0);
    for (index, step) in steps.iter().enumerate() {
        if !is_well_formed(step.action) {
            return Err(Mistake::MalformedStep.at(rank, index));
        }
        if !step.chained {
            chain = index;
        }
        note(step.action, chain, &mut accesses, true);
        if steps.get(index + 1).is_none_or(|next| next.begins_round) {
            if let Some(chain) = conflict(&mut accesses) {
                return Err(Mistake::Race.at(rank, chain));
            }
            accesses.clear();
        }
    }
    Ok(())
}

pub(super) fn note_segment(schedule: &Schedule, segment: u32, accesses: &mut Vec<Access>) {
    for step in schedule.steps() {
        note(step.action, segment as usize, accesses, false);
    }
}

/// A strand that shares bytes with another, where one of the two writes them.
pub(super) fn conflict(accesses: &mut [Access]) -> Option<usize> {
    accesses.sort_unstable_by_key(|access| (access.buffer, access.start));
    for accesses in accesses.chunk_by(|a, b| a.buffer == b.buffer) {
        let (mut uses, mut writes) = (Reach::NOWHERE, Reach::NOWHERE);
        for access in accesses {
            let rivals = if access.writes { &uses } else { &writes };
            if access.start < rivals.without(access.strand) {
                return Some(access.strand);
            }
            uses.extend(access);
            if access.writes {
                writes.extend(access);
            }
        }
    }
    None
}

/// How far the accesses so far reach: those of the leading strand, and those of all others.
struct Reach {
    leader: usize,
    lead: i64,
    others: i64,
}

impl Reach {
    const NOWHERE: Self = Self { leader: 0, lead: i64::MIN, others: i64::MIN };

    fn without(&self, strand: usize) -> i64 {
        if strand == self.leader { self.others } else { self.lead }
    }

    fn extend(&mut self, &Access { end, strand, .. }: &Access) {
        if end > self.lead {
            *self = Self { leader: strand, lead: end, others: self.without(strand) };
        } else if strand != self.leader {
            self.others = self.others.max(end);
        }
    }
}
