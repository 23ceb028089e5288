//! Turns a call's schedules into commands for a stream.
//!
//! A send is a copy into the receiver's ring, and a receive a copy or a reduction out of one's own.
//! Neighbouring steps share a launch: copies up to 8 at a time, and reductions into one span as one
//! of up to 8 inputs. All other ranks share two rings of pinned memory, whose far end is this rank's
//! own progress: it *relays* each message over the network.

use super::ring::{Ring, Slot};
use super::stamp::Stamps;
use crate::algos::{Action, Operand, Plan, Schedule, Shape, Sharing, Span, Step};
use crate::cuda::{Command, Flag, Kernel, Move, OPERANDS};
use crate::engine::{ENVELOPE, Operands, Relay};
use crate::error::{Result, error};
use crate::hash::digest;
use crate::topo::{Rank, RankMap};
use std::collections::{BTreeMap, BTreeSet};

/// The two directions between this rank and another, or the network.
pub(super) struct Link {
    pub outbound: Ring,
    pub inbound: Ring,
}

#[derive(Default)]
pub(super) struct Links {
    /// To the ranks whose memory this one has mapped.
    pub direct: BTreeMap<Rank, Link>,
    pub network: Option<Link>,
    /// Of the direct ones, by the other rank and whether this one sends.
    pub stamps: BTreeMap<(Rank, bool), Stamps>,
    /// The calls so far.
    pub calls: u32,
}

/// A message that progress moves. Those of one direction start in order.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Relayed {
    pub message: Relay,
    /// What it starts after, and what is set once it and all before it have ended.
    pub flags: Option<(Flag, Flag)>,
}

/// One launch, with what the stream waits for before it and sets after it.
#[derive(Default)]
struct Batch {
    waits: Vec<Flag>,
    /// For stamps. They follow the others.
    later_waits: Vec<Flag>,
    kernel: Option<Kernel>,
    sets: Vec<Flag>,
    has_sends: bool,
}

pub(super) struct Compiler<'a> {
    links: &'a mut Links,
    call: &'a Operands,
    /// By [`Buffer`](crate::algos::Buffer).
    bases: [usize; 3],
    /// The digest of the blocks that all ranks know.
    blocks: u64,
    segment: u32,
    /// Whether the round has receives.
    receives: bool,
    batch: Batch,
    /// Whether the network's ring has the data of the sends that share theirs with this one.
    has_shared: bool,
    /// The direct peers that it sends to, and receives from.
    partners: BTreeSet<(Rank, bool)>,
    commands: Vec<Command>,
    relayed: Vec<Relayed>,
}

impl<'a> Compiler<'a> {
    pub fn new(links: &'a mut Links, call: &'a Operands, scratch: usize) -> Self {
        let (bases, (batch, partners, commands, relayed)) =
            ([call.bases[0], call.bases[1], scratch], Default::default());
        Self {
            links,
            call,
            bases,
            blocks: call.shape.common_digest(),
            segment: 0,
            receives: false,
            batch,
            has_shared: false,
            partners,
            commands,
            relayed,
        }
    }

    pub fn compile(mut self, plan: &Plan, map: &RankMap) -> Result<(Vec<Command>, Vec<Relayed>)> {
        let mut schedule = Schedule::default();
        for segment in 0..plan.segments() {
            self.segment = segment;
            plan.write(map, self.call.me, segment, &mut schedule);
            let mut rounds = schedule.steps().chunk_by(|_, next| !next.begins_round);
            rounds.try_for_each(|round| self.round(round))?;
        }
        self.flush();
        self.add_envelopes();
        self.links.calls = self.links.calls.wrapping_add(1);
        Ok((self.commands, self.relayed))
    }

    /// A wrong stamp only holds the stream. So partners also show each other their signatures, by
    /// which progress finds out and says why.
    fn add_envelopes(&mut self) {
        if self.call.shape.kind.is_pairwise() {
            let ways = |&other| {
                let lengths = self.call.exchange_with(other).into_iter().zip([true, false]);
                lengths.filter_map(move |(len, sends)| len.map(|_| (other, sends)))
            };
            self.partners = self.links.direct.keys().flat_map(ways).collect();
        } else if !self.call.shape.common_blocks().is_empty() {
            let ways = |&other| [(other, true), (other, false)];
            self.partners = self.links.direct.keys().flat_map(ways).collect();
        }
        self.relayed.extend(self.partners.iter().map(|&(other, sends)| Relayed {
            message: Relay { other, sends, segment: ENVELOPE, ordinal: 0, at: 0, len: 0 },
            flags: None,
        }));
    }

    fn address(&self, span: Span) -> usize {
        self.bases[span.buffer as usize].wrapping_add(span.offset)
    }

    fn round(&mut self, steps: &[Step]) -> Result<()> {
        self.flush();
        for link in self.links.direct.values_mut().chain(&mut self.links.network) {
            link.outbound.begin_round();
            link.inbound.begin_round();
        }
        self.receives =
            steps.iter().any(|it| it.action.message().is_some() && !it.action.is_send());
        steps.iter().try_for_each(|step| self.step(step))
    }

    fn step(&mut self, step: &Step) -> Result<()> {
        self.has_shared &= step.sharing == Sharing::Later;
        match step.action {
            Action::Send { to, data } => self.send(step, to, data)?,
            Action::Recv { from, into } => self.receive(step, from, into, None)?,
            Action::RecvReduce { from, with, into } => {
                self.receive(step, from, into, Some(with))?
            }
            Action::Copy { data, into } => {
                self.copy(self.address(into), self.address(data), into.len)
            }
            Action::Reduce { left, right, into } => {
                self.reduce(into, [left, right].map(|span| self.address(span)));
            }
            Action::Finish { data } => {
                let (datatype, _) = self.call.arithmetic.expect("an average has a type");
                let (bytes, ranks) = (data.len, self.call.ranks);
                self.start(Kernel::Finish { datatype, data: self.address(data), bytes, ranks });
            }
        }
        Ok(())
    }

    fn send(&mut self, step: &Step, to: Rank, data: Span) -> Result<()> {
        let is_copied = self.has_shared && !self.links.direct.contains_key(&to);
        let slot = self.place(step, (to, true), data.len, is_copied)?;
        match slot.overflows {
            // Two ranks could each wait for the other to get to its receives.
            true if self.receives => return Err(self.too_long()),
            true => self.flush(),
            false => {}
        }
        if !is_copied {
            self.copy(slot.at, self.address(data), data.len);
        }
        self.has_shared |= !self.links.direct.contains_key(&to);
        self.batch.has_sends = true;
        self.stamp((to, true), slot);
        self.surround(slot.is_news.then_some(slot.vacant), slot.written);
        Ok(())
    }

    fn receive(
        &mut self,
        step: &Step,
        from: Rank,
        into: Span,
        with: Option<Operand>,
    ) -> Result<()> {
        let slot = self.place(step, (from, false), into.len, false)?;
        // What it is to wait for may depend on what the batch has yet to set.
        if self.batch.has_sends || slot.overflows {
            self.flush();
        }
        match with {
            None => self.copy(self.address(into), slot.at, into.len),
            Some(Operand::Left(own)) => self.reduce(into, [self.address(own), slot.at]),
            Some(Operand::Right(own)) => self.reduce(into, [slot.at, self.address(own)]),
        }
        self.stamp((from, false), slot);
        self.surround(Some(slot.written), slot.read);
        Ok(())
    }

    /// Writes or awaits a stamp, if this is the call's first message of a direct way.
    fn stamp(&mut self, way @ (other, sends): (Rank, bool), slot: Slot) {
        let Some(stamps) = self.links.stamps.get_mut(&way) else { return };
        if !self.partners.insert(way) {
            return;
        }
        let Shape { kind, root, mut bytes, .. } = self.call.shape;
        if kind.is_pairwise() {
            bytes = self.call.exchange_with(other)[usize::from(!sends)].unwrap_or(0);
        }
        let arithmetic = self.call.arithmetic.map(|(datatype, op)| (datatype as u8, op as u8));
        let hash = digest((self.call.name, kind as u8, root.0, bytes, self.blocks, arithmetic));
        let (words, vacant) = stamps.place(hash, slot.read);
        if sends {
            self.batch.later_waits.extend(vacant);
            self.batch.sets.extend(words);
        } else {
            self.batch.later_waits.extend(words);
        }
    }

    /// Finds the slot of a step's message, and has it relayed if it must be.
    fn place(&mut self, step: &Step, way: (Rank, bool), len: usize, repeats: bool) -> Result<Slot> {
        let ((other, sends), Links { direct, network, .. }) = (way, &mut *self.links);
        let is_direct = direct.contains_key(&other);
        let link = direct.get_mut(&other).or(network.as_mut()).expect("every rank has a link");
        let ring = if sends { &mut link.outbound } else { &mut link.inbound };
        let slot = if repeats { Some(ring.repeat()) } else { ring.place(len) };
        let slot = slot.ok_or_else(|| self.too_long())?;
        if !is_direct {
            let (segment, ordinal) = (self.segment, step.ordinal);
            let flags = if sends { (slot.written, slot.read) } else { (slot.vacant, slot.written) };
            let message = Relay { other, sends, segment, ordinal, at: slot.at, len };
            self.relayed.push(Relayed { message, flags: Some(flags) });
        }
        Ok(slot)
    }

    fn too_long(&self) -> crate::error::Error {
        let kind = self.call.shape.kind;
        error!(NoResource, "a round of this {} does not fit the GPU's workspace", kind.name())
    }

    fn copy(&mut self, into: usize, from: usize, bytes: usize) {
        let new = Move { into, from, bytes };
        let disturbs = |a: &Move, b: &Move| overlap((a.into, a.bytes), (b.from, b.bytes));
        let depends = |old: &Move| {
            disturbs(old, &new)
                || disturbs(&new, old)
                || overlap((old.into, old.bytes), (into, bytes))
        };
        match &mut self.batch.kernel {
            _ if into == from => {}
            Some(Kernel::Copy(runs)) if runs.len() < OPERANDS && !runs.iter().any(depends) => {
                runs.push(new);
            }
            _ => self.start(Kernel::Copy(vec![new])),
        }
    }

    fn reduce(&mut self, span: Span, [left, right]: [usize; 2]) {
        let (into, bytes) = (self.address(span), span.len);
        let how = self.call.arithmetic.expect("only a reduction has such steps");
        // The last kernel's inputs, if it writes the left operand and nothing else.
        let so_far = match &self.batch.kernel {
            _ if left != into || overlap((into, bytes), (right, bytes)) => None,
            Some(Kernel::Copy(runs)) => match runs[..] {
                [only] if (only.into, only.bytes) == (into, bytes) => Some(vec![only.from]),
                _ => None,
            },
            Some(Kernel::Reduce { into: last, inputs, bytes: len, .. }) => {
                ((*last, *len) == (into, bytes) && inputs.len() < OPERANDS).then(|| inputs.clone())
            }
            _ => None,
        };
        match so_far {
            Some(mut inputs) => {
                inputs.push(right);
                self.batch.kernel = Some(Kernel::Reduce { how, into, inputs, bytes });
            }
            None => self.start(Kernel::Reduce { how, into, inputs: vec![left, right], bytes }),
        }
    }

    fn start(&mut self, kernel: Kernel) {
        self.flush();
        self.batch.kernel = Some(kernel);
    }

    /// Adds to the batch that has a step's work. Of two flags on one word, the later says all.
    fn surround(&mut self, wait: Option<Flag>, set: Flag) {
        for (flags, new) in [(&mut self.batch.waits, wait), (&mut self.batch.sets, Some(set))] {
            flags.retain(|old| new.is_none_or(|new| new.word != old.word));
            flags.extend(new);
        }
    }

    fn flush(&mut self) {
        let Batch { waits, later_waits, kernel, sets, .. } = std::mem::take(&mut self.batch);
        self.commands.extend(waits.into_iter().chain(later_waits).map(Command::Wait));
        self.commands.extend(kernel.map(Command::Launch));
        self.commands.extend(sets.into_iter().map(Command::Set));
    }
}

/// Of two starts and lengths.
fn overlap(a: (usize, usize), b: (usize, usize)) -> bool {
    a.0 < b.0 + b.1 && b.0 < a.0 + a.1
}
