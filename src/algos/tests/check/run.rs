//! Runs segments with no buffering at all, and judges what they leave behind.
//!
//! One order of execution stands for all: steps do not race, and every message has one match.

use super::memory::{Memory, Piece, interval};
use super::messages::{End, Waiting};
use super::spec::{self, Output};
use super::tape::Tape;
use super::terms::{Term, Terms};
use super::{Fault, Mistake, ranks, synchronises};
use crate::algos::{Action, Kind, Operand, Shape, Step};
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;

pub(super) struct World<'a> {
    shapes: &'a [Shape],
    hosts: &'a [u32],
    ranks: Vec<RankState>,
    terms: Terms,
    /// Steps that may begin, by their places, and ranks that may begin a round.
    ready: Vec<(Rank, u32)>,
    between_rounds: Vec<Rank>,
    /// The value that a step writes, and the two operands of a reduction.
    value: Vec<Piece>,
    left: Vec<Piece>,
    right: Vec<Piece>,
}

struct RankState {
    memory: Memory,
    /// The steps of the current round that have not ended.
    open: usize,
    next_round: Option<u32>,
    /// What this rank knew when the current round began, and the same with that round's news.
    heard: News,
    hearing: News,
}

/// What a rank can know from the messages that have reached it.
#[derive(Default)]
struct News {
    /// A bit for each rank that has begun a barrier, fanin or fanout.
    begun: Vec<u64>,
    /// The most messages between hosts that any of it has passed through, in this segment.
    hops: u32,
}

/// A step, and the place of the next.
type Located = (Step, u32);

impl<'a> World<'a> {
    pub fn new(shapes: &'a [Shape], hosts: &'a [u32]) -> Self {
        let state = |me: Rank| {
            let mut hearing = News::default();
            if synchronises(shapes[0].kind) {
                hearing.begun.resize(shapes.len().div_ceil(64), 0);
                hearing.begun[me.index() / 64] = 1 << (me.0 % 64);
            }
            let memory = Memory::new(me, &spec::duty(shapes, me));
            RankState { memory, open: 0, next_round: None, heard: News::default(), hearing }
        };
        Self {
            shapes,
            hosts,
            ranks: ranks(shapes.len()).map(state).collect(),
            terms: Terms::new(shapes.len()),
            ready: vec![],
            between_rounds: vec![],
            value: vec![],
            left: vec![],
            right: vec![],
        }
    }

    /// Runs one segment, and counts its steps over the network.
    pub fn run(&mut self, tapes: &[Tape]) -> Result<u32, Fault> {
        for (state, tape) in self.ranks.iter_mut().zip(tapes) {
            state.memory.replace_scratch(tape.scratch_len);
            (state.next_round, state.hearing.hops) = (Some(0), 0);
        }
        let mut waiting = Waiting::new(tapes.len());
        self.between_rounds.extend(ranks(tapes.len()));
        while let Some(rank) = self.between_rounds.pop() {
            self.begin_round(rank, &tapes[rank.index()]);
            while let Some((rank, place)) = self.ready.pop() {
                self.begin_step(tapes, &mut waiting, rank, place)?;
            }
        }
        waiting.check_empty(tapes)?;
        Ok(self.ranks.iter().map(|state| state.hearing.hops).max().unwrap_or(0))
    }

    fn begin_round(&mut self, rank: Rank, tape: &Tape) {
        let state = &mut self.ranks[rank.index()];
        let Some(first) = state.next_round.take() else {
            return state.memory.replace_scratch(0);
        };
        state.heard.begun.clone_from(&state.hearing.begun);
        state.heard.hops = state.hearing.hops;
        for (place, step) in tape.steps(first) {
            if step.begins_round && place > first {
                state.next_round = Some(place);
                break;
            }
            state.open += 1;
            if !step.chained {
                self.ready.push((rank, place));
            }
        }
    }

    fn begin_step(
        &mut self,
        tapes: &[Tape],
        waiting: &mut Waiting,
        rank: Rank,
        place: u32,
    ) -> Result<(), Fault> {
        let ours = (rank, tapes[rank.index()].step(place));
        let Some((end, len)) = End::of(&ours.1.0) else { return self.perform(tapes, ours) };
        let Some(opposite) = waiting.meet(rank, end, place) else { return Ok(()) };
        let theirs = (end.peer, tapes[end.peer.index()].step(opposite));
        if End::of(&theirs.1.0).is_some_and(|(_, their_len)| their_len != len) {
            return Err(Mistake::LengthsDiffer.at(rank, tapes[rank.index()].index_of(place)));
        }
        let (send, receive) = if end.sends { (ours, theirs) } else { (theirs, ours) };
        let (from, to) = (send.0.index(), receive.0.index());
        let [sender, receiver] = self.ranks.get_disjoint_mut([from, to]).expect("two ranks");
        for (known, news) in receiver.hearing.begun.iter_mut().zip(&sender.heard.begun) {
            *known |= news;
        }
        let hops = sender.heard.hops + u32::from(self.hosts[from] != self.hosts[to]);
        receiver.hearing.hops = receiver.hearing.hops.max(hops);
        self.perform(tapes, send)?;
        self.perform(tapes, receive)
    }

    /// Does a step, and lets those begin that waited for it.
    fn perform(
        &mut self,
        tapes: &[Tape],
        (rank, (step, next)): (Rank, Located),
    ) -> Result<(), Fault> {
        let tape = &tapes[rank.index()];
        self.apply(rank, step.action)
            .map_err(|mistake| mistake.at(rank, tape.index_of(next) - 1))?;
        if tape.is_chained(next) {
            self.ready.push((rank, next));
        }
        self.ranks[rank.index()].open -= 1;
        if self.ranks[rank.index()].open == 0 {
            self.between_rounds.push(rank);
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
        let unheard = |peer: Rank| state.hearing.begun[peer.index() / 64] >> (peer.0 % 64) & 1 == 0;
        if synchronises(shape.kind)
            && ranks(self.shapes.len())
                .any(|peer| spec::must_wait(shape, me, peer) && unheard(peer))
        {
            return Err(Mistake::LeavesEarly);
        }
        for Output { span, from, origin } in spec::duty(self.shapes, me).outputs {
            state.memory.read(span, &mut self.value).map_err(|_| Mistake::OutputMissing)?;
            let mut origin = interval(origin).start;
            for piece in &self.value {
                if piece.origin != origin || from.is_some_and(|by| piece.term != Term::input(by)) {
                    return Err(Mistake::WrongSource);
                }
                if let Some(ranks) = spec::prefix(shape.kind, me) {
                    self.terms.check_prefix(piece.term, shape.finish, ranks)?;
                } else if from.is_none() {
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
