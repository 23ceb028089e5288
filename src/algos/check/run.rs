//! Runs windows with no buffering at all, and judges what they leave behind.
//!
//! One order of execution stands for all: steps do not race, and every message has one match.

use super::memory::{Memory, Piece, interval};
use super::messages::Messages;
use super::spec::{self, Output};
use super::terms::{Term, Terms};
use super::{Fault, Mistake, ranks, synchronises};
use crate::algos::{Action, Kind, Operand, Schedule, Shape, Step};
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;

pub(super) struct World<'a> {
    shapes: &'a [Shape],
    ranks: Vec<RankState>,
    terms: Terms,
    /// Steps that may begin.
    ready: Vec<(Rank, usize)>,
    /// The value that a step writes, and the two operands of a reduction.
    value: Vec<Piece>,
    left: Vec<Piece>,
    right: Vec<Piece>,
}

struct RankState {
    memory: Memory,
    outputs: Vec<Output>,
    /// Whether each step is a message that has begun and waits for its counterpart.
    waiting: Vec<bool>,
    /// The steps of the current round that have not ended.
    open: usize,
    next_round: usize,
    /// A bit for each rank that was known to have begun when the current round began.
    heard: Vec<u64>,
    /// The same, with the news of the current round.
    hearing: Vec<u64>,
}

impl<'a> World<'a> {
    pub fn new(shapes: &'a [Shape]) -> Self {
        let state = |me: Rank| {
            let duty = spec::duty(shapes, me);
            let mut hearing = vec![];
            if synchronises(shapes[0].kind) {
                hearing.resize(shapes.len().div_ceil(64), 0);
                hearing[me.index() / 64] = 1 << (me.0 % 64);
            }
            RankState {
                memory: Memory::new(me, &duty),
                outputs: duty.outputs,
                waiting: vec![],
                open: 0,
                next_round: 0,
                heard: vec![],
                hearing,
            }
        };
        Self {
            shapes,
            ranks: ranks(shapes.len()).map(state).collect(),
            terms: Terms::new(shapes.len()),
            ready: vec![],
            value: vec![],
            left: vec![],
            right: vec![],
        }
    }

    /// Runs one window.
    pub fn run(&mut self, schedules: &[Schedule], messages: &Messages) -> Result<(), Fault> {
        let steps = |rank: Rank| schedules[rank.index()].steps();
        for (rank, schedule) in ranks(schedules.len()).zip(schedules) {
            let state = &mut self.ranks[rank.index()];
            state.memory.begin_window(schedule.scratch_len());
            (state.waiting, state.next_round) = (vec![false; schedule.steps().len()], 0);
            self.begin_round(rank, schedule.steps());
        }
        while let Some((rank, index)) = self.ready.pop() {
            let (peer, sends) = match steps(rank)[index].action {
                Action::Send { to, .. } => (to, true),
                Action::Recv { from, .. } | Action::RecvReduce { from, .. } => (from, false),
                _ => {
                    self.perform(rank, index, steps(rank))?;
                    continue;
                }
            };
            let counterpart = messages.counterpart(rank, index);
            if !core::mem::take(&mut self.ranks[peer.index()].waiting[counterpart]) {
                self.ranks[rank.index()].waiting[index] = true;
                continue;
            }
            let (ours, theirs) = ((rank, index), (peer, counterpart));
            let ((from, send), (to, receive)) = if sends { (ours, theirs) } else { (theirs, ours) };
            for word in 0..self.ranks[from.index()].heard.len() {
                self.ranks[to.index()].hearing[word] |= self.ranks[from.index()].heard[word];
            }
            self.perform(from, send, steps(from))?;
            self.perform(to, receive, steps(to))?;
        }
        for (rank, state) in ranks(schedules.len()).zip(&self.ranks) {
            if let Some(step) = state.waiting.iter().position(|&waits| waits) {
                return Err(Mistake::Deadlock.at(rank, step));
            }
        }
        Ok(())
    }

    fn begin_round(&mut self, rank: Rank, steps: &[Step]) {
        let state = &mut self.ranks[rank.index()];
        state.heard.clone_from(&state.hearing);
        for (index, step) in steps.iter().enumerate().skip(state.next_round) {
            if step.begins_round && state.open > 0 {
                break;
            }
            state.open += 1;
            if !step.chained {
                self.ready.push((rank, index));
            }
        }
        state.next_round += state.open;
    }

    /// Does a step, and lets those begin that waited for it.
    fn perform(&mut self, rank: Rank, index: usize, steps: &[Step]) -> Result<(), Fault> {
        self.apply(rank, steps[index].action).map_err(|mistake| mistake.at(rank, index))?;
        if steps.get(index + 1).is_some_and(|next| next.chained) {
            self.ready.push((rank, index + 1));
        }
        self.ranks[rank.index()].open -= 1;
        if self.ranks[rank.index()].open == 0 {
            self.begin_round(rank, steps);
        }
        Ok(())
    }

    /// A send leaves its message in `self.value`, for the receive that is applied next.
    fn apply(&mut self, rank: Rank, action: Action) -> Result<(), Mistake> {
        let Self { terms, value, left, right, .. } = self;
        let memory = &mut self.ranks[rank.index()].memory;
        let element = self.shapes[rank.index()].element as i64;
        let into = match action {
            Action::Send { data, .. } => return memory.read(data, value),
            Action::Recv { into, .. } => into,
            Action::Copy { data, into } => memory.read(data, value).map(|()| into)?,
            Action::RecvReduce { with, into, .. } => {
                let (own, ours, theirs) = match with {
                    Operand::Left(own) => (own, &mut *left, &mut *right),
                    Operand::Right(own) => (own, &mut *right, &mut *left),
                };
                memory.read(own, ours)?;
                core::mem::swap(theirs, value);
                reduce(terms, left, right, element, value).map(|()| into)?
            }
            Action::Reduce { left: first, right: second, into } => {
                memory.read(first, left)?;
                memory.read(second, right)?;
                reduce(terms, left, right, element, value).map(|()| into)?
            }
            Action::Finish { data } => {
                memory.read(data, value)?;
                for piece in value.iter_mut() {
                    piece.term = terms.finish(whole_elements(*piece, element)?.term);
                }
                data
            }
        };
        memory.write(into, value)
    }

    /// Compares every rank's output with what the collective promises.
    pub fn judge(&mut self) -> Result<(), Fault> {
        ranks(self.shapes.len()).try_for_each(|me| self.judge_rank(me).map_err(|m| m.on(me)))
    }

    fn judge_rank(&mut self, me: Rank) -> Result<(), Mistake> {
        let (shape, state) = (&self.shapes[me.index()], &self.ranks[me.index()]);
        let unheard = |peer: Rank| state.hearing[peer.index() / 64] >> (peer.0 % 64) & 1 == 0;
        if synchronises(shape.kind)
            && ranks(self.shapes.len())
                .any(|peer| spec::must_wait(shape, me, peer) && unheard(peer))
        {
            return Err(Mistake::LeavesEarly);
        }
        for &Output { span, from, origin } in &state.outputs {
            state.memory.read(span, &mut self.value).map_err(|_| Mistake::OutputMissing)?;
            let mut origin = interval(origin).start;
            for piece in &self.value {
                if piece.origin != origin || from.is_some_and(|by| piece.term != Term::input(by)) {
                    return Err(Mistake::WrongSource);
                }
                if from.is_none() {
                    self.terms.check_result(piece.term, shape.finish)?;
                }
                origin += piece.len;
            }
            if shape.kind == Kind::Allreduce {
                self.ranks[0].memory.read(span, &mut self.left)?;
                if self.left != self.value {
                    return Err(Mistake::BitsDiffer);
                }
            }
        }
        Ok(())
    }
}

fn whole_elements(piece: Piece, element: i64) -> Result<Piece, Mistake> {
    let whole = piece.origin % element == 0 && piece.len % element == 0;
    if whole { Ok(piece) } else { Err(Mistake::CutsElement) }
}

/// Replaces `result` with the reduction of two values of one length.
fn reduce(
    terms: &mut Terms,
    left: &[Piece],
    right: &[Piece],
    element: i64,
    result: &mut Vec<Piece>,
) -> Result<(), Mistake> {
    result.clear();
    let (mut left, mut right) = (left.iter().copied(), right.iter().copied());
    let (mut next_left, mut next_right) = (left.next(), right.next());
    while let (Some(a), Some(b)) = (next_left, next_right) {
        if a.origin != b.origin {
            return Err(Mistake::MixesOffsets);
        }
        let len = a.len.min(b.len);
        let sum = Piece { term: terms.reduce(a.term, b.term), origin: a.origin, len };
        whole_elements(sum, element)?.append_to(result);
        let rest = |piece: Piece| (piece.len > len).then(|| piece.part(len, piece.len - len));
        next_left = rest(a).or_else(|| left.next());
        next_right = rest(b).or_else(|| right.next());
    }
    Ok(())
}
