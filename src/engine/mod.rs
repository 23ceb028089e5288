//! Runs schedules over a transport. It never blocks, reads no clock and calls no client but a
//! custom reduction.
//!
//! Work is driven by events: a progress call looks only at the peers that a step is waiting for,
//! so its cost depends neither on the size of the job nor on the number of outstanding requests.

mod call;
mod failure;
mod lines;
mod link;
mod matching;
mod operation;
mod receive;
mod rounds;
mod send;
mod stash;
mod team;
mod wire;

pub(crate) use call::{Call, Combine, Reduction};
pub(crate) use lines::Lines;
pub(crate) use link::{Link, Packet, Peer, Stamp, Ticket};
pub(crate) use operation::OpId;
pub(crate) use team::{Members, Occurrences, Team};
pub(crate) use wire::{Header, WIRE_VERSION, mix};

use crate::algos::{Plan, Planner};
use crate::error::{Result, error};
use crate::reduce::Cpu;
use alloc::collections::VecDeque;
use alloc::format;
use alloc::rc::Rc;
use alloc::string::String;
use alloc::vec::Vec;
use hashbrown::HashTable;
use operation::{LANES, Operation, Slot, StepRef, Window};

/// The fruitless progress calls between sweeps.
const SWEEP_INTERVAL: u32 = 1024;
/// The free slots that keep their scratch memory.
const WARM_SLOTS: usize = 8;

/// The state of the protocol with one peer.
#[derive(Default)]
struct Channel {
    queue: VecDeque<send::Outgoing>,
    /// The steps that wait for its packets.
    awaited: u32,
    /// The weight of its messages in the stash.
    stashed: usize,
    /// The weight sent to it since the last look for a pause.
    unchecked: usize,
    wants_look: bool,
    watched: bool,
    /// It has asked us to pause.
    paused: bool,
    /// We have asked it to.
    pausing: bool,
}

pub(crate) struct Engine<L> {
    link: L,
    cpu: Cpu,
    /// Results of this many bytes would only flush the cache, and bypass it.
    stream_from: usize,
    planner: Planner,
    slots: Vec<Slot>,
    free: Vec<OpId>,
    channels: Vec<Channel>,
    /// The peers whose channels have work.
    watched: Vec<Peer>,
    awaited: HashTable<matching::Awaited>,
    stash: stash::Stash,
    failures: failure::Failures,
    finished: VecDeque<(u32, Result<()>)>,
    /// Changes with every round.
    stamp: Stamp,
    until_sweep: u32,
}

impl<L: Link> Engine<L> {
    pub fn new(link: L, peers: u32, planner: Planner, cpu: Cpu, stream_from: usize) -> Self {
        Self {
            link,
            cpu,
            stream_from,
            planner,
            slots: Vec::new(),
            free: Vec::new(),
            channels: (0..peers).map(|_| Channel::default()).collect(),
            watched: Vec::new(),
            awaited: HashTable::new(),
            stash: stash::Stash::default(),
            failures: failure::Failures::default(),
            finished: VecDeque::new(),
            stamp: Stamp::MIN,
            until_sweep: SWEEP_INTERVAL,
        }
    }

    /// Plans a call and takes its reduction. Only a success takes a place in the team's order.
    ///
    /// # Safety
    ///
    /// While the operation runs, the bytes that its shape describes are valid, the source and the
    /// destination overlap only as [`Shape`](crate::algos::Shape) allows, and nothing else writes
    /// to either.
    #[inline]
    pub unsafe fn prepare(&mut self, team: &Rc<Team>, call: &mut Call, owner: u32) -> Result<OpId> {
        let plan = self.planner.plan(team.key, &team.map, team.me, &call.shape);
        if self.free.is_empty() {
            self.free.push(OpId(self.slots.len() as u32));
            self.slots.push(Slot::default());
        }
        let id = self.free[self.free.len() - 1];
        let slot = &mut self.slots[id.0 as usize];
        let scratch = plan.first().scratch_len();
        if scratch > 0 {
            for lane in slot.lanes.iter_mut().take(plan.windows() as usize) {
                lane.scratch.fit(scratch)?;
            }
        }
        self.free.pop();
        slot.op = Some(Operation {
            streams: plan.windows() > 1 && Operation::result_len(call, team) >= self.stream_from,
            signature: Operation::signature_of(call),
            identity: team.identify(call.tag),
            reduction: core::mem::take(&mut call.reduction),
            team: team.clone(),
            plan,
            src: call.src,
            dst: call.dst,
            call: wire::CallId::default(),
            owner,
            next_window: 0,
            busy_lanes: 0,
        });
        Ok(id)
    }

    /// Starts an operation that is not running. It ends through [`Self::take_finished`].
    #[inline]
    pub fn start(&mut self, id: OpId) {
        let op = self.slots[id.0 as usize].window(0).op;
        op.call = op.team.next_call(&mut op.identity);
        (op.next_window, op.busy_lanes) = (0, op.plan.windows().min(LANES as u32));
        let (call, lanes) = (op.call, op.busy_lanes);
        if lanes == 0 {
            return self.complete(id, Ok(()));
        }
        if !self.failures.is_empty() && self.failures.is_abandoned(call) {
            return self
                .fail(id, error!(NoMemory, "an early message of this call could not be kept"));
        }
        for lane in 0..lanes {
            // A lane that never has to wait takes all the windows, and leaves none to the next.
            let at = StepRef { op: id, lane, index: 0 };
            let mut window = self.window(at);
            if !window.open_next() {
                window.op.busy_lanes -= lanes - lane;
                if !window.op.is_running() {
                    self.complete(id, Ok(()));
                }
                return;
            }
            if let Err(error) = self.run_rounds(at) {
                return self.fail(id, error);
            }
        }
    }

    /// Does what can be done without waiting, and says whether that was anything.
    #[inline]
    pub fn progress(&mut self) -> bool {
        let (mut moved, mut at) = (false, 0);
        while let Some(&peer) = self.watched.get(at) {
            let look = core::mem::take(&mut self.channels[peer.index()].wants_look);
            moved |= self.drain(peer, false);
            if look {
                self.answer_knock(peer);
            }
            if !self.channels[peer.index()].queue.is_empty() {
                moved |= self.flush(peer);
            }
            let channel = &mut self.channels[peer.index()];
            if channel.awaited == 0 && channel.queue.is_empty() && !channel.wants_look {
                channel.watched = false;
                self.watched.swap_remove(at);
            } else {
                at += 1;
            }
        }
        self.until_sweep = self.until_sweep.saturating_sub(u32::from(!moved));
        if self.until_sweep == 0 {
            self.sweep();
        }
        moved
    }

    /// Reads the peers that want it although no step waits for them, and acts on their aborts.
    #[cold]
    pub fn sweep(&mut self) {
        for peer in 0..self.channels.len() as u32 {
            self.answer_knock(Peer(peer));
        }
        if !self.failures.is_empty() {
            self.follow_aborts();
        }
        self.until_sweep = SWEEP_INTERVAL;
    }

    fn sweep_soon(&mut self) {
        self.until_sweep = 0;
    }

    #[cold]
    fn answer_knock(&mut self, peer: Peer) {
        if self.link.is_knocking(peer) {
            self.drain(peer, true);
        }
    }

    /// Whether progress has anything to do or to wait for.
    pub fn is_busy(&self) -> bool {
        !self.watched.is_empty() || self.has_finished()
    }

    pub fn has_finished(&self) -> bool {
        !self.finished.is_empty()
    }

    /// The owner and the result of an operation that has ended, oldest first.
    #[inline]
    pub fn take_finished(&mut self) -> Option<(u32, Result<()>)> {
        self.finished.pop_front()
    }

    /// Frees an operation that is not running.
    #[inline]
    pub fn release(&mut self, id: OpId) {
        let slot = &mut self.slots[id.0 as usize];
        debug_assert!(slot.op.as_ref().is_some_and(|op| !op.is_running()));
        slot.op = None;
        self.free.push(id);
        if let Some(cold) = self.free.len().checked_sub(WARM_SLOTS + 1) {
            self.slots[self.free[cold].0 as usize].lanes = Default::default();
        }
    }

    /// The call and this rank's place in it, for a log.
    pub fn describe(&self, id: OpId) -> String {
        let Operation { signature, team, .. } = self.operation(id);
        format!("{signature} on rank {}", team.me)
    }

    pub fn is_running(&self, id: OpId) -> bool {
        self.operation(id).is_running()
    }

    pub fn plan_of(&self, id: OpId) -> &Plan {
        &self.operation(id).plan
    }

    fn operation(&self, id: OpId) -> &Operation {
        self.slots[id.0 as usize].op.as_ref().expect("an id stands for a live operation")
    }

    #[inline(always)]
    fn window(&mut self, at: StepRef) -> Window<'_> {
        self.slots[at.op.0 as usize].window(at.lane)
    }

    #[inline(always)]
    fn complete(&mut self, id: OpId, result: Result<()>) {
        self.finished.push_back((self.operation(id).owner, result));
    }

    #[inline(always)]
    fn watch(&mut self, peer: Peer) {
        if !core::mem::replace(&mut self.channels[peer.index()].watched, true) {
            self.watched.push(peer);
        }
    }
}
