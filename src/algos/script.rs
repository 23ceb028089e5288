//! What an algorithm writes on: a schedule whose peers are positions in a group.
//!
//! Steps over no bytes and copies onto themselves are dropped here, so that no algorithm needs a
//! case for empty blocks or for working in place.

use super::blocks::Blocks;
use super::group::{Group, Position, Run};
use super::{Action, Operand, Schedule, Span};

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

    /// The bytes that a reduction cannot split.
    pub fn element(&self) -> usize {
        self.schedule.element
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
        self.schedule.push(Action::Send { to: self.group.rank(to), data: Span::EMPTY });
        self
    }

    /// Receives a [`Self::signal`].
    pub fn wait(&mut self, from: Position) -> &mut Self {
        self.schedule.push(Action::Recv { from: self.group.rank(from), into: Span::EMPTY });
        self
    }

    fn push_if(&mut self, is_needed: bool, action: Action) -> &mut Self {
        if is_needed {
            self.schedule.push(action);
        }
        self
    }

    pub fn send(&mut self, to: Position, data: Span) -> &mut Self {
        self.push_if(data.len > 0, Action::Send { to: self.group.rank(to), data })
    }

    pub fn recv(&mut self, from: Position, into: Span) -> &mut Self {
        self.push_if(into.len > 0, Action::Recv { from: self.group.rank(from), into })
    }

    pub fn recv_reduce(&mut self, from: Position, with: Operand, into: Span) -> &mut Self {
        self.push_if(into.len > 0, Action::RecvReduce { from: self.group.rank(from), with, into })
    }

    pub fn reduce(&mut self, left: Span, right: Span, into: Span) -> &mut Self {
        self.push_if(into.len > 0, Action::Reduce { left, right, into })
    }

    /// Reduces `own` and a message from each of `peers` into `into`, in that order.
    pub fn accumulate(&mut self, own: Span, peers: impl Iterator<Item = Position>, into: Span) {
        // An empty sum must not leave a chain open for the next step to join.
        for (index, peer) in peers.enumerate().take_while(|_| into.len > 0) {
            match index {
                0 => self.recv_reduce(peer, Operand::Left(own), into),
                _ => self.then().recv_reduce(peer, Operand::Left(into), into),
            };
        }
    }

    /// Reduces the vectors of two or more `members` into `into`, in their order whichever of them
    /// this rank is, so that all get the same bits. Its own is `own`, which is not `into`.
    pub fn reduce_in_order(
        &mut self,
        own: Span,
        mut members: impl Iterator<Item = Position>,
        into: Span,
    ) {
        let me = self.group.me();
        let [first, second] = [(); 2].map(|()| members.next().expect("there are two"));
        match (first == me, second == me) {
            (true, _) => self.recv_reduce(second, Operand::Left(own), into),
            (_, true) => self.recv_reduce(first, Operand::Right(own), into),
            _ => self.recv(first, into).then().recv_reduce(second, Operand::Left(into), into),
        };
        for member in members {
            match member == me {
                true => self.then().reduce(into, own, into),
                false => self.then().recv_reduce(member, Operand::Left(into), into),
            };
        }
    }

    /// Copies as much as both spans hold.
    pub fn copy(&mut self, data: Span, into: Span) -> &mut Self {
        let len = data.len.min(into.len);
        let (data, into) = (data.part(0, len), into.part(0, len));
        self.push_if(len > 0 && data != into, Action::Copy { data, into })
    }

    /// Copies the blocks of `run` into `bundle`, side by side.
    pub fn pack(&mut self, all: &Blocks, run: Run, bundle: Span) {
        for (blocks, slot) in all.stretches(run, bundle) {
            self.copy(blocks, slot);
        }
    }

    pub fn unpack(&mut self, bundle: Span, all: &Blocks, run: Run) {
        for (blocks, slot) in all.stretches(run, bundle) {
            self.copy(slot, blocks);
        }
    }

    /// Sends the equal blocks of `run` to its first position, as one message.
    pub fn send_blocks(&mut self, all: &Blocks, run: Run) {
        let bundle = all.joined(run).unwrap_or_else(|| {
            let bundle = self.scratch(all.len_of(run));
            for (at, slot) in all.slots(run, bundle) {
                self.copy(all.of(at), slot).then();
            }
            bundle
        });
        self.send(run.first, bundle);
    }

    /// Receives the equal blocks of `run` from its first position, as one message.
    pub fn recv_blocks(&mut self, all: &Blocks, run: Run) {
        if let Some(into) = all.joined(run) {
            self.recv(run.first, into);
            return;
        }
        let bundle = self.scratch(all.len_of(run));
        self.recv(run.first, bundle);
        for (at, slot) in all.slots(run, bundle) {
            self.then().copy(slot, all.of(at));
        }
    }
}
