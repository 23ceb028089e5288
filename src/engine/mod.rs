//! Runs schedules over a transport. It never blocks, reads no clock and calls no client but a
//! custom reduction.
//!
//! Work is driven by events: a progress call looks only at the peers that a step is waiting for,
//! so its cost depends neither on the size of the job nor on the number of outstanding requests.

#[cfg(feature = "std")]
mod booking;
mod call;
mod detour;
mod device;
mod device_direct;
mod device_memory;
mod device_messages;
mod device_steps;
mod failure;
mod lines;
mod link;
mod matching;
mod offers;
mod operation;
mod protocol;
mod receive;
mod rounds;
mod send;
mod sprint;
mod stash;
mod team;
#[cfg(test)]
mod tests;
mod watch;
mod window;
mod wire;

#[cfg(feature = "std")]
pub(crate) use booking::Booking;
pub(crate) use call::{Call, Combine, Reduction};
#[cfg(feature = "std")]
pub(crate) use detour::{Council, Detour, Trip, Way};
#[cfg(feature = "std")]
pub(crate) use device::{Device, Fence, Home, Lease, Memory, Pass};
#[cfg(feature = "std")]
pub(crate) use device_direct::{Cargo, Direct};
#[cfg(feature = "std")]
pub(crate) use device_memory::Residence;
pub(crate) use lines::Lines;
pub(crate) use link::{Link, Loan, Packet, Peer, Stamp, Ticket};
pub(crate) use operation::OpId;
pub(crate) use team::{Members, Occurrences, Team};
pub(crate) use wire::{Header, Purpose, WIRE_VERSION};

use crate::algos::{Plan, Planner, Shape};
use crate::error::{Result, error};
use crate::reduce::Cpu;
use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use operation::{CHECKS, Operation, Slot};
use protocol::Protocol;
use rounds::Outcome;
use sprint::Sprinter;

/// The free slots that keep their scratch memory.
const WARM_SLOTS: usize = 8;
/// The bytes of schedule and scratch that a small operation holds.
const SMALL: usize = 64 << 10;

pub(crate) struct Engine<L> {
    protocol: Protocol<L>,
    planner: Planner,
    slots: Vec<Slot>,
    free: Vec<OpId>,
    finished: VecDeque<(u32, Result<()>)>,
    sprinter: Option<Sprinter>,
    /// The operations that are on a detour.
    trips: Vec<OpId>,
    /// Results of this many bytes would only flush the cache, and bypass it.
    stream_from: usize,
    /// Whether all ranks compare their calls before each runs. All must set it alike.
    pub checks_calls: bool,
    /// Whether a progress call may spend a moment on waiting, as nobody else needs this core.
    pub lingers: bool,
    /// The host of each peer, for messages. It may be empty.
    pub hosts: Box<[Rc<String>]>,
}

impl<L: Link> Engine<L> {
    pub fn new(link: L, peers: u32, planner: Planner, cpu: Cpu, stream_from: usize) -> Self {
        Self {
            protocol: Protocol::new(link, peers, cpu),
            planner,
            slots: Vec::new(),
            free: Vec::new(),
            finished: VecDeque::new(),
            sprinter: None,
            trips: Vec::new(),
            stream_from,
            checks_calls: false,
            lingers: false,
            hosts: Box::default(),
        }
    }

    /// Plans a call and takes its reduction. Only a success takes a place in the team's order.
    ///
    /// # Safety
    ///
    /// While the operation runs, the bytes that its shape describes are valid, the source and the
    /// destination overlap only as [`Shape`] allows, and nothing else writes to either.
    #[inline(always)]
    pub unsafe fn prepare(&mut self, team: &Rc<Team>, call: &mut Call, owner: u32) -> Result<OpId> {
        let plan = self.planner.plan(team.key, &team.map, team.me, &call.shape);
        let check = self.checks_calls.then(|| self.barrier(team));
        let id = self.free.pop().unwrap_or_else(|| self.add_slot());
        let (slot, scratch) = (&mut self.slots[id.index()], plan.first().scratch_len());
        if scratch > 0 {
            let mut lanes = slot.lanes.iter_mut().take(plan.windows() as usize);
            lanes
                .try_for_each(|lane| lane.scratch.fit(scratch))
                .inspect_err(|_| self.free.push(id))?;
        }
        let op = Operation {
            streams: plan.windows() > 1 && Operation::result_len(call, team) >= self.stream_from,
            may_sprint: L::KEEPS_PACKETS && plan.is_brief() && check.is_none() && call.is_plain(),
            is_pairwise: call.shape.kind.is_pairwise(),
            signature: Operation::signature_of(call),
            identity: team.identify(call.tag),
            reduction: core::mem::take(&mut call.reduction),
            residence: call.residence.take(),
            team: team.clone(),
            plan,
            check,
            junction: None,
            src: call.src,
            dst: call.dst,
            call: wire::CallId::default(),
            owner,
            next_window: 0,
            busy_lanes: 0,
        };
        // A free slot is empty, and saying so spares the code that would drop its operation.
        core::mem::forget(slot.op.replace(op));
        Ok(id)
    }

    /// Whether an operation holds so little memory that it is cheap to keep.
    pub fn is_small(&self, id: OpId) -> bool {
        let (slot, plan) = (&self.slots[id.index()], self.plan_of(id));
        let scratch: usize = slot.lanes.iter().map(|lane| lane.scratch.capacity()).sum();
        plan.windows() <= 1 && scratch + plan.footprint() <= SMALL
    }

    /// Makes an untagged operation that is not running the team's next call, on other buffers.
    ///
    /// # Safety
    ///
    /// As for [`Self::prepare`].
    #[inline(always)]
    pub unsafe fn prepare_again(&mut self, id: OpId, src: *const u8, dst: *mut u8) {
        let op = self.slots[id.index()].op_mut();
        (op.src, op.dst, op.identity) = (src, dst, op.team.identify(None));
    }

    #[cold]
    fn barrier(&mut self, team: &Team) -> Rc<Plan> {
        self.planner.plan(team.key, &team.map, team.me, &Shape { element: 1, ..Shape::default() })
    }

    #[cold]
    fn add_slot(&mut self) -> OpId {
        self.slots.push(Slot::default());
        OpId(self.slots.len() as u32 - 1)
    }

    /// Starts an operation that is not running, and does what can be done at once. It ends through
    /// [`Self::take_finished`].
    #[inline(always)]
    pub fn start(&mut self, id: OpId) {
        let op = self.slots[id.index()].op_mut();
        op.call = op.team.next_call(&mut op.identity);
        (op.next_window, op.busy_lanes) = (0, 1);
        if op.may_sprint && self.is_calm() {
            self.protocol.begin_round();
            self.sprint(id, 0, false);
            return;
        }
        self.start_rounds(id);
    }

    #[inline(never)]
    fn start_rounds(&mut self, id: OpId) {
        self.settle();
        let plain =
            self.slots[id.index()].op().check.is_none() && self.protocol.failures.is_empty();
        if let Err(error) = if plain { self.open_lanes(id) } else { self.start_with_care(id) } {
            self.fail(id, error);
        }
        self.attend();
    }

    #[cold]
    fn start_with_care(&mut self, id: OpId) -> Result<()> {
        let slot = &mut self.slots[id.index()];
        if self.protocol.failures.is_abandoned(slot.op().call) {
            return Err(error!(NoMemory, "an early message of this call could not be kept"));
        }
        if slot.op().check.is_none() {
            return self.open_lanes(id);
        }
        if slot.op().junction.is_some() {
            self.begin_trip(id);
            return Ok(());
        }
        (slot.lanes[0].window, slot.lanes[0].next_round) = (CHECKS, 0);
        self.run_rounds(id, 0, Outcome::Ended)
    }

    /// Does what can be done without waiting, and says whether that was anything.
    #[inline(always)]
    pub fn progress(&mut self) -> bool {
        match self.sprinter {
            Some(sprinter) => self.resume_sprint(sprinter),
            None => self.attend(),
        }
    }

    #[inline(never)]
    fn attend(&mut self) -> bool {
        let wanted = self.protocol.watched.iter().copied();
        let (mut moved, mut at) = (self.protocol.link.poll(wanted), 0);
        while let Some(&peer) = self.protocol.watched.get(at) {
            moved |= self.drain(peer, false);
            if !self.protocol.channel(peer).queue.is_empty() {
                moved |= self.flush(peer);
            }
            let channel = self.protocol.channel(peer);
            if channel.awaited == 0 && channel.queue.is_empty() {
                channel.watched = false;
                self.protocol.watched.swap_remove(at);
            } else {
                at += 1;
            }
        }
        if !self.protocol.fenced.is_empty() {
            moved |= self.poll_fences();
        }
        if !self.trips.is_empty() {
            moved |= self.poll_trips();
        }
        while let Some(peer) = self.protocol.to_look_at.pop() {
            self.answer_knock(peer);
        }
        self.count_to_sweep(moved);
        moved
    }

    #[inline(always)]
    fn count_to_sweep(&mut self, moved: bool) {
        match self.protocol.until_sweep {
            0 => self.sweep(),
            _ => self.protocol.until_sweep -= u32::from(!moved),
        }
    }

    pub fn link(&self) -> &L {
        &self.protocol.link
    }

    /// Whether progress has anything to do or to wait for.
    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.sprinter.is_some() || !self.is_clear() || self.has_finished()
    }

    /// Whether nothing waits for a peer, a device or a detour, unless it sprints.
    #[inline(always)]
    fn is_clear(&self) -> bool {
        self.protocol.watched.is_empty() && self.protocol.fenced.is_empty() && self.trips.is_empty()
    }

    /// Whether an operation may sprint.
    #[inline(always)]
    fn is_calm(&self) -> bool {
        let Protocol { to_look_at, failures, .. } = &self.protocol;
        self.sprinter.is_none() && self.is_clear() && to_look_at.is_empty() && failures.is_empty()
    }

    #[inline(always)]
    pub fn has_finished(&self) -> bool {
        !self.finished.is_empty()
    }

    /// The owner and the result of an operation that has ended, oldest first.
    #[inline(always)]
    pub fn take_finished(&mut self) -> Option<(u32, Result<()>)> {
        self.finished.pop_front()
    }

    /// Frees an operation that is not running.
    #[inline(always)]
    pub fn release(&mut self, id: OpId) {
        let slot = &mut self.slots[id.index()];
        debug_assert!(slot.op.is_some() && !slot.is_running());
        slot.op = None;
        self.free.push(id);
        if let Some(cold) = self.free.len().checked_sub(WARM_SLOTS + 1) {
            self.slots[self.free[cold].index()].lanes = Default::default();
        }
    }

    /// The call and this rank's place in it, for a log.
    pub fn describe(&self, id: OpId) -> String {
        let Operation { signature, team, .. } = self.slots[id.index()].op();
        format!("{signature} on rank {}", team.me)
    }

    pub fn is_running(&self, id: OpId) -> bool {
        self.slots[id.index()].is_running()
    }

    pub fn team_of(&self, id: OpId) -> &Team {
        &self.slots[id.index()].op().team
    }

    pub fn plan_of(&self, id: OpId) -> &Plan {
        &self.slots[id.index()].op().plan
    }
}
