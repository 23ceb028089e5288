//! Takes one rank's plan through SMPI's sends and receives, by the rules of `engine/exec/runner.rs`
//! for rounds, chains and segments in flight.

use crate::algos::{Action, Buffer, Operand, PIPELINE_DEPTH, Plan, Schedule, Span};
use crate::call::Buffers;
use crate::smpi::*;
use crate::topo::{Rank, RankMap};
use std::ptr::{null, null_mut};

/// A tag is a segment's number, and so many bits for the message's ordinal.
const ORDINAL_BITS: u32 = 12;

#[derive(Default)]
struct Slot {
    segment: u32,
    schedule: Schedule,
    scratch: Vec<u32>,
    next_round: usize,
    /// The chains of the current round that have not ended.
    pending: usize,
}

/// A step whose message is under way.
struct Waiting {
    slot: usize,
    index: usize,
    /// Where a message arrives that is to be reduced.
    arrival: Vec<u32>,
}

pub struct Runner<'a> {
    plan: &'a Plan,
    map: &'a RankMap,
    me: Rank,
    /// `None` if only the time is wanted.
    buffers: Option<Buffers>,
    slots: [Slot; PIPELINE_DEPTH],
    next_segment: u32,
    requests: Vec<Handle>,
    waiting: Vec<Waiting>,
}

impl<'a> Runner<'a> {
    /// # Safety
    ///
    /// The buffers are those of the plan's call, whose reduction is a sum of `u32`. Without any,
    /// SMPI has been told to move no bytes.
    pub unsafe fn run(plan: &'a Plan, map: &'a RankMap, me: Rank, buffers: Option<Buffers>) {
        let (slots, requests, waiting) = Default::default();
        let mut runner = Self { plan, map, me, buffers, slots, next_segment: 0, requests, waiting };
        (0..PIPELINE_DEPTH).for_each(|slot| runner.run_rounds(slot));
        while !runner.requests.is_empty() {
            runner.resume_one();
        }
    }

    /// Runs a slot's rounds and segments until a step has to wait, or none is left.
    fn run_rounds(&mut self, slot: usize) {
        while self.slots[slot].pending == 0 {
            let Slot { schedule, next_round: first, .. } = &self.slots[slot];
            let steps = &schedule.steps()[*first..];
            let Some(round) = steps.chunk_by(|_, next| !next.begins_round).next() else {
                if self.next_segment == self.plan.segments() {
                    return;
                }
                self.open(slot);
                continue;
            };
            let heads = (*first..).zip(round).filter(|(_, step)| !step.chained);
            let heads: Vec<_> = heads.map(|(index, _)| index).collect();
            self.slots[slot].next_round += round.len();
            self.slots[slot].pending = heads.len();
            heads.into_iter().for_each(|index| self.start(slot, index));
        }
    }

    fn open(&mut self, slot: usize) {
        let slot = &mut self.slots[slot];
        (slot.segment, slot.next_round) = (self.next_segment, 0);
        self.next_segment += 1;
        self.plan.write(self.map, self.me, slot.segment, &mut slot.schedule);
        if self.buffers.is_some() {
            slot.scratch.resize(slot.schedule.scratch_len().div_ceil(4), 0);
        }
    }

    /// Runs a chain from step `index` on, until a step has to wait or the chain ends.
    fn start(&mut self, slot: usize, mut index: usize) {
        loop {
            match self.slots[slot].schedule.steps()[index].action {
                Action::Copy { data, into } => {
                    let (data, to) = (self.address(slot, data), self.address(slot, into));
                    // SAFETY: both spans are in the buffers.
                    self.buffers.inspect(|_| unsafe { data.copy_to(to, into.len) });
                }
                Action::Reduce { left, right, into } => {
                    let right = self.address(slot, right);
                    self.add(slot, left, right, into);
                }
                Action::Finish { .. } => unreachable!("a sum needs no finish"),
                _ => return self.post(slot, index),
            }
            if !self.goes_on(slot, index) {
                return;
            }
            index += 1;
        }
    }

    /// Whether a step is chained to one that has ended. If not, their chain has ended.
    fn goes_on(&mut self, slot: usize, index: usize) -> bool {
        let slot = &mut self.slots[slot];
        let goes_on = slot.schedule.steps().get(index + 1).is_some_and(|step| step.chained);
        slot.pending -= usize::from(!goes_on);
        goes_on
    }

    fn post(&mut self, slot: usize, index: usize) {
        let step = self.slots[slot].schedule.steps()[index];
        let (Rank(peer), span) = step.action.message().expect("a send or a receive");
        assert!(step.ordinal < 1 << ORDINAL_BITS);
        let tag = self.slots[slot].segment << ORDINAL_BITS | step.ordinal;
        let (mut address, mut arrival) = (self.address(slot, span), Vec::new());
        if matches!(step.action, Action::RecvReduce { .. }) && self.buffers.is_some() {
            arrival = vec![0; span.len / 4];
            address = arrival.as_mut_ptr().cast();
        }
        let (len, of, mut request) = (span.len as i32, &raw const smpi_MPI_BYTE, null());
        // SAFETY: that many bytes are there until the request ends, or SMPI touches none.
        unsafe {
            match step.action.is_send() {
                true => MPI_Isend(address, len, of, peer, tag, MPI_COMM_WORLD, &mut request),
                false => MPI_Irecv(address, len, of, peer, tag, MPI_COMM_WORLD, &mut request),
            }
        }
        self.requests.push(request);
        self.waiting.push(Waiting { slot, index, arrival });
    }

    /// Waits for any message, and goes on from its step.
    fn resume_one(&mut self) {
        let (count, mut ended) = (self.requests.len() as i32, 0);
        // SAFETY: all these requests are active.
        unsafe { MPI_Waitany(count, self.requests.as_mut_ptr(), &mut ended, null_mut()) };
        self.requests.remove(ended as usize);
        let Waiting { slot, index, arrival } = self.waiting.remove(ended as usize);
        if let Action::RecvReduce { with: Operand::Left(own) | Operand::Right(own), into, .. } =
            self.slots[slot].schedule.steps()[index].action
        {
            self.add(slot, own, arrival.as_ptr().cast(), into);
        }
        if self.goes_on(slot, index) {
            self.start(slot, index + 1);
        }
        self.run_rounds(slot);
    }

    fn add(&mut self, slot: usize, own: Span, other: *const u8, into: Span) {
        let [own, sums] = [own, into].map(|span| self.address(slot, span).cast::<u32>());
        for at in (0..into.len / 4).take_while(|_| self.buffers.is_some()) {
            // SAFETY: all three have that many elements.
            unsafe { *sums.add(at) = (*own.add(at)).wrapping_add(*other.cast::<u32>().add(at)) };
        }
    }

    fn address(&mut self, slot: usize, span: Span) -> *mut u8 {
        let base = match (self.buffers, span.buffer) {
            (Some([src, _]), Buffer::Src) => src,
            (Some([_, dst]), Buffer::Dst) => dst,
            _ => self.slots[slot].scratch.as_mut_ptr().cast(),
        };
        base.wrapping_add(span.offset)
    }
}
