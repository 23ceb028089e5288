//! A schedule in about a tenth of its memory, so that those of thousands of ranks fit at once.

use crate::algos::{Action, Buffer, Operand, Schedule, Span, Step};
use crate::topo::Rank;
use alloc::vec::Vec;

/// Steps as numbers of seven bits to a byte. A step is known by its place, where its bytes begin.
#[derive(Clone, Default)]
pub(super) struct Tape {
    bytes: Vec<u8>,
    pub scratch_len: usize,
}

const BEGINS_ROUND: u8 = 1 << 3;
const CHAINED: u8 = 1 << 4;

impl Tape {
    pub fn new(schedule: &Schedule) -> Self {
        let mut tape = Self { bytes: Vec::new(), scratch_len: schedule.scratch_len() };
        schedule.steps().iter().for_each(|step| tape.record(step));
        tape.bytes.shrink_to_fit();
        tape
    }

    fn record(&mut self, step: &Step) {
        let (code, peer, spans): (u8, _, &[Span]) = match step.action {
            Action::Send { to, data } => (0, Some(to), &[data]),
            Action::Recv { from, into } => (1, Some(from), &[into]),
            Action::RecvReduce { from, with: Operand::Left(own), into } => {
                (2, Some(from), &[own, into])
            }
            Action::RecvReduce { from, with: Operand::Right(own), into } => {
                (3, Some(from), &[own, into])
            }
            Action::Copy { data, into } => (4, None, &[data, into]),
            Action::Reduce { left, right, into } => (5, None, &[left, right, into]),
            Action::Finish { data } => (6, None, &[data]),
        };
        let flags = u8::from(step.begins_round) * BEGINS_ROUND + u8::from(step.chained) * CHAINED;
        self.bytes.push(code | flags);
        if let Some(peer) = peer {
            self.number(step.ordinal as usize);
            self.number(peer.index());
        }
        for span in spans {
            // Offsets wrap, so those just below zero are written as their distance from it.
            let below = (span.offset as isize) < 0;
            self.bytes.push(span.buffer as u8 * 2 + u8::from(below));
            self.number(if below { !span.offset } else { span.offset });
            self.number(span.len);
        }
    }

    fn number(&mut self, mut number: usize) {
        while number >= 0x80 {
            self.bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        self.bytes.push(number as u8);
    }

    /// The step at `place`, and the place of the next.
    pub fn step(&self, place: u32) -> (Step, u32) {
        let r = &mut Reader(&self.bytes[place as usize..]);
        let head = r.byte();
        let code = head % BEGINS_ROUND;
        let (ordinal, peer) =
            if code < 4 { (r.number() as u32, r.number() as u32) } else { (0, 0) };
        let from = Rank(peer);
        let action = match code {
            0 => Action::Send { to: Rank(peer), data: r.span() },
            1 => Action::Recv { from, into: r.span() },
            2 => Action::RecvReduce { from, with: Operand::Left(r.span()), into: r.span() },
            3 => Action::RecvReduce { from, with: Operand::Right(r.span()), into: r.span() },
            4 => Action::Copy { data: r.span(), into: r.span() },
            5 => Action::Reduce { left: r.span(), right: r.span(), into: r.span() },
            _ => Action::Finish { data: r.span() },
        };
        let (begins_round, chained) = (head & BEGINS_ROUND != 0, head & CHAINED != 0);
        let step =
            Step { action, ordinal, begins_round, chained, sharing: crate::algos::Sharing::None };
        (step, (self.bytes.len() - r.0.len()) as u32)
    }

    /// Whether there is a step at `place` that waits for the one before it.
    pub fn is_chained(&self, place: u32) -> bool {
        self.bytes.get(place as usize).is_some_and(|head| head & CHAINED != 0)
    }

    /// The steps from `place` on, each with its place.
    pub fn steps(&self, mut place: u32) -> impl Iterator<Item = (u32, Step)> {
        core::iter::from_fn(move || {
            let (step, next) = ((place as usize) < self.bytes.len()).then(|| self.step(place))?;
            Some((core::mem::replace(&mut place, next), step))
        })
    }

    /// The number in its schedule of the step at `place`.
    pub fn index_of(&self, place: u32) -> usize {
        self.steps(0).take_while(|&(at, _)| at < place).count()
    }
}

struct Reader<'a>(&'a [u8]);

impl Reader<'_> {
    fn byte(&mut self) -> u8 {
        *self.0.split_off_first().expect("a tape holds whole steps")
    }

    fn number(&mut self) -> usize {
        let (mut number, mut shift) = (0, 0);
        loop {
            let byte = self.byte();
            number |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return number;
            }
            shift += 7;
        }
    }

    fn span(&mut self) -> Span {
        let (head, distance, len) = (self.byte(), self.number(), self.number());
        let buffer = [Buffer::Src, Buffer::Dst, Buffer::Scratch][usize::from(head / 2)];
        Span { buffer, offset: if head % 2 == 1 { !distance } else { distance }, len }
    }
}
