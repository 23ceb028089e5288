//! What an algorithm writes on: a schedule whose peers are positions in a group.
//!
//! Steps over no bytes and copies onto themselves are dropped here, so that no algorithm needs a
//! case for empty blocks or for working in place.

use super::group::{Group, Position};
use super::{Operand, Schedule, Span};

pub(crate) struct Script<'a> {
    schedule: &'a mut Schedule,
    group: Group<'a>,
}

impl<'a> Script<'a> {
    pub fn new(schedule: &'a mut Schedule, group: Group<'a>) -> Self {
        Self { schedule, group }
    }

    pub fn group(&self) -> Group<'a> {
        self.group
    }

    /// Continues the same schedule in another group, which is how algorithms compose.
    pub fn among<'b>(&'b mut self, group: Group<'b>) -> Script<'b> {
        Script::new(self.schedule, group)
    }

    pub fn scratch(&mut self, len: usize) -> Span {
        self.schedule.scratch(len)
    }

    pub fn round(&mut self) -> &mut Self {
        self.schedule.round();
        self
    }

    pub fn then(&mut self) -> &mut Self {
        self.schedule.then();
        self
    }

    /// Sends a message that says only that this rank has come so far.
    pub fn signal(&mut self, to: Position) -> &mut Self {
        self.schedule.send(self.group.rank(to), Span::EMPTY);
        self
    }

    /// Receives a [`Self::signal`].
    pub fn wait(&mut self, from: Position) -> &mut Self {
        self.schedule.recv(self.group.rank(from), Span::EMPTY);
        self
    }

    pub fn send(&mut self, to: Position, data: Span) -> &mut Self {
        if data.len > 0 {
            self.schedule.send(self.group.rank(to), data);
        }
        self
    }

    pub fn recv(&mut self, from: Position, into: Span) -> &mut Self {
        if into.len > 0 {
            self.schedule.recv(self.group.rank(from), into);
        }
        self
    }

    pub fn recv_reduce(&mut self, from: Position, with: Operand, into: Span) -> &mut Self {
        if into.len > 0 {
            self.schedule.recv_reduce(self.group.rank(from), with, into);
        }
        self
    }

    /// Reduces `own` and a message from each of `peers` into `into`, in that order.
    pub fn accumulate(&mut self, own: Span, peers: impl Iterator<Item = Position>, into: Span) {
        for (index, peer) in peers.enumerate() {
            match index {
                0 => self.recv_reduce(peer, Operand::Left(own), into),
                _ => self.then().recv_reduce(peer, Operand::Left(into), into),
            };
        }
    }

    /// Copies what fits: a caller's two counts for its own block may disagree.
    pub fn copy(&mut self, data: Span, into: Span) -> &mut Self {
        let len = data.len.min(into.len);
        let (data, into) = (data.part(0, len), into.part(0, len));
        if len > 0 && data != into {
            self.schedule.copy(data, into);
        }
        self
    }

    pub fn reduce(&mut self, left: Span, right: Span, into: Span) -> &mut Self {
        if into.len > 0 {
            self.schedule.reduce(left, right, into);
        }
        self
    }
}
