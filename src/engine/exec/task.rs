//! A prepared collective: its plan, its buffers, its state, and the segments that it has in flight.

use super::bound::BoundSteps;
use super::call::{Call, Reduction};
use super::check::Check;
use super::offload::OnStream;
use super::staging::DeviceBuffers;
use super::team::{Sequence, Team};
use crate::algos::{Kind, PIPELINE_DEPTH, Plan, Planner, Schedule, Shape, Step};
use crate::engine::aligned::AlignedBuffer;
use crate::engine::device::DeviceEvent;
use crate::engine::p2p::Token;
use crate::engine::recorder::{Order, Slot};
use crate::engine::transport::Peer;
use crate::engine::wire::{CallId, Signature};
use crate::error::{Error, Result};
use crate::topo::Rank;
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;
use core::mem::take;

/// The segment number of the barrier in which ranks compare their calls.
pub(super) const CHECK: u32 = u32::MAX;
/// The first of two segment numbers that agreements take in turn. No rank can be two ahead.
pub(super) const AGREEMENTS: u32 = CHECK - 2;
/// The segment number of an empty message that only shows a peer its sender's signature.
pub(crate) const ENVELOPE: u32 = AGREEMENTS - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TaskId(pub(super) u32);

/// A step of a segment in flight.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepId {
    pub task: TaskId,
    pub slot: u32,
    pub index: u32,
}

impl From<StepId> for Token {
    #[inline(always)]
    fn from(StepId { task, slot, index }: StepId) -> Self {
        Self(u64::from(task.0) << 32 | u64::from(index * PIPELINE_DEPTH as u32 + slot))
    }
}

impl From<Token> for StepId {
    #[inline(always)]
    fn from(Token(bits): Token) -> Self {
        let (step, depth) = (bits as u32, PIPELINE_DEPTH as u32);
        Self { task: TaskId((bits >> 32) as u32), slot: step % depth, index: step / depth }
    }
}

/// ```text
///            +--> Reserved --> Offloaded --------- served ---------+
///            |       |            |                                v
///   Idle ----+-------+------------+--> (Checking) --> Running --> Idle
///                    |                      |            |         ^
///                    +-------- fail --------+------------+--> Draining
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    Idle,
    /// It has its place among the team's calls, and waits for its owner to start it.
    Reserved,
    /// Its owner is having it served by other means, and must end that even after a failure.
    Offloaded,
    /// It is in a barrier whose messages bear its signature. Most tasks skip this.
    Checking,
    Running {
        next_segment: u32,
        busy_slots: u32,
    },
    /// It has failed, and waits for the network and the device to let go of its buffers.
    Draining,
}

#[derive(Clone, Copy)]
pub(super) enum Owner {
    /// The caller's name for the task, under which the end of each run is reported.
    Caller(u32),
    /// The offloaded task that this one works for.
    Task(TaskId),
}

/// A place in the pipeline, which runs one segment after another.
#[derive(Default)]
pub(super) struct PipelineSlot {
    pub segment: u32,
    /// The first step of the next round.
    pub next_round: u32,
    /// The chains of this round that have not ended.
    pub pending: u32,
    /// Written for every segment but the first, whose schedule is the plan's.
    pub schedule: Schedule,
    pub scratch: AlignedBuffer,
}

impl PipelineSlot {
    #[inline(always)]
    pub fn open(&mut self, segment: u32) {
        (self.segment, self.next_round) = (segment, 0);
    }
}

pub(super) struct Task {
    pub state: State,
    /// Why the run has failed, until its owner is told.
    pub error: Option<Error>,
    pub team: Rc<Team>,
    pub plan: Plan,
    pub bound: BoundSteps,
    /// What it does while [`State::Checking`].
    pub check: Option<Rc<Check>>,
    pub src: *const u8,
    pub dst: *mut u8,
    pub reduction: Reduction,
    pub device: Option<Box<DeviceBuffers>>,
    pub signature: Signature,
    pub sequence: Sequence,
    /// These two are for the flight recorder.
    pub order: Order,
    pub recorder_slot: Slot,
    /// The name of the current run.
    pub call: CallId,
    /// The last run that investigations have found waiting, and for how many ticks.
    pub suspected: (CallId, u8),
    /// What is added to the number of a segment on the wire.
    pub first_segment: u32,
    pub owner: Owner,
    pub slots: [PipelineSlot; PIPELINE_DEPTH],
    /// Whether the result is too large to be worth caching.
    pub non_temporal: bool,
    /// Whether each message says its own transfer's length.
    pub is_pairwise: bool,
    /// Whether ranks that its schedule does not name may wait for it.
    pub may_offload: bool,
    /// Whether its plan is the one for devices.
    pub has_device_plan: bool,
    /// Set while it is offloaded to a stream.
    pub on_stream: Option<Box<OnStream>>,
}

/// What all ranks must agree on, for a call that has been planned.
fn signature_of(call: &Call, plan: &Plan) -> Signature {
    let Shape { kind, root, bytes, .. } = call.shape;
    let bytes = if kind.is_pairwise() { 0 } else { bytes };
    Signature::new(kind, plan.algorithm_number(), root, bytes, call.reduction.arithmetic())
        .with_counts(call.shape.common_digest())
}

pub(super) fn fit_scratch(slots: &mut [PipelineSlot], plan: &Plan) -> Result<()> {
    let mut used = slots.iter_mut().take(plan.segments() as usize);
    used.try_for_each(|slot| slot.scratch.fit(plan.first().scratch_len()))
}

/// The bytes that a call leaves in this rank's destination, at most.
pub(super) fn result_len(shape: &Shape, team: &Team) -> usize {
    match shape.kind {
        Kind::Allgather | Kind::Alltoall | Kind::Gather => shape.bytes * team.size() as usize,
        Kind::Alltoallv | Kind::Gatherv => shape.dst_blocks.iter().map(|b| b.len).sum(),
        Kind::ReduceScatterv => shape.src_blocks[team.me.index()].len,
        _ => shape.bytes,
    }
}

impl Task {
    /// Whether it has steps that may wait for a peer or a device.
    #[inline(always)]
    pub fn is_running(&self) -> bool {
        matches!(self.state, State::Checking | State::Running { .. })
    }

    pub fn can_fail(&self) -> bool {
        self.state != State::Idle && self.error.is_none()
    }

    /// Whether it has started, and may hear from its peers.
    pub fn is_listening(&self) -> bool {
        self.is_running() || self.state == State::Offloaded
    }

    /// Its signature on a message to or from `other`. That of a pairwise call has the whole length
    /// of what passes between the two in that direction.
    #[inline(always)]
    pub fn signature_with(&self, other: Rank, sends: bool) -> Signature {
        let (mut signature, shape) = (self.signature, self.plan.shape());
        if self.is_pairwise {
            let from_src = sends && !(shape.in_place && shape.kind == Kind::Alltoallv);
            let blocks = if from_src { &shape.src_blocks } else { &shape.dst_blocks };
            signature.bytes = blocks.get(other.index()).map_or(shape.bytes, |it| it.len) as u64;
        }
        signature
    }

    /// Whether a run is a single segment, with no check before it.
    #[inline(always)]
    pub fn is_one_segment(&self) -> bool {
        self.plan.segments() == 1 && self.check.is_none()
    }

    /// Whether it involves neither a device nor the client's code.
    pub fn is_plain(&self) -> bool {
        self.device.is_none() && !matches!(self.reduction, Reduction::Custom(_))
    }

    /// Whether its device has come so far.
    pub fn has_passed(&self, event: DeviceEvent) -> Result<bool> {
        self.device.as_ref().map_or(Ok(true), |buffers| buffers.device.has_passed(event))
    }

    #[inline(always)]
    pub fn slot(&mut self, slot: u32) -> &mut PipelineSlot {
        &mut self.slots[slot as usize % PIPELINE_DEPTH]
    }

    /// By [`Buffer`](crate::algos::Buffer), for the steps in a slot. Integers, because a null base with
    /// absolute offsets is in no allocation.
    #[inline(always)]
    pub fn bases(&mut self, slot: u32) -> [usize; 3] {
        [self.src, self.dst, self.slot(slot).scratch.as_ptr()].map(|base| base.expose_provenance())
    }

    /// The steps of the segment that a slot is running.
    #[inline(always)]
    pub fn steps(&self, slot: u32) -> &[Step] {
        let slot = &self.slots[slot as usize % PIPELINE_DEPTH];
        match (slot.segment, &self.check) {
            (0, _) => self.plan.first().steps(),
            (CHECK, Some(check)) => check.schedule.steps(),
            _ => slot.schedule.steps(),
        }
    }

    /// Puts a segment in a slot, with its schedule.
    #[inline(never)]
    pub fn open(&mut self, slot: u32, segment: u32) {
        let slot = &mut self.slots[slot as usize % PIPELINE_DEPTH];
        slot.open(segment);
        if segment > 0 {
            self.plan.write(&self.team.map, self.team.me, segment, &mut slot.schedule);
            assert!(slot.schedule.scratch_len() <= slot.scratch.capacity());
        }
    }

    /// The peers that it exchanges messages with; no segment has more than the first.
    pub fn partners(&self) -> Vec<Peer> {
        let schedules = self.check.iter().map(|check| &check.schedule).chain([self.plan.first()]);
        let steps = schedules.flat_map(Schedule::steps);
        let messages = steps.filter_map(|step| step.action.message());
        let mut peers: Vec<Peer> = messages.map(|(rank, _)| self.team.members.peer(rank)).collect();
        peers.sort_unstable();
        peers.dedup();
        peers
    }
}

/// The tasks by their ids. The last few that were freed lend their memory to the next.
#[derive(Default)]
pub(super) struct Tasks {
    all: Vec<Option<Box<Task>>>,
    vacant: Vec<TaskId>,
    #[expect(clippy::vec_box, reason = "the boxes are reused too")]
    freed: Vec<Box<Task>>,
}

impl Tasks {
    const KEPT: usize = 8;

    /// Plans a call, and takes its reduction and its device. The task has no owner or sequence yet.
    pub fn plan(
        &mut self,
        planner: &Planner,
        team: &Rc<Team>,
        call: &mut Call,
    ) -> Result<Box<Task>> {
        call.shape.reduces_apart = matches!(call.reduction, Reduction::Custom(_));
        let mut freed = self.freed.pop();
        let spent = freed.as_mut().map(|task| &mut task.plan);
        let plan = planner.plan(&team.map, team.me, &call.shape, spent);
        let memory = freed.as_mut().map(|task| (take(&mut task.slots), take(&mut task.bound)));
        let (mut slots, mut bound) = memory.unwrap_or_default();
        bound.clear();
        fit_scratch(&mut slots, &plan)?;
        let task = Task {
            state: State::Idle,
            error: None,
            team: team.clone(),
            signature: signature_of(call, &plan),
            non_temporal: false,
            is_pairwise: call.shape.kind.is_pairwise(),
            may_offload: call.may_offload,
            has_device_plan: false,
            on_stream: None,
            plan,
            bound,
            check: None,
            src: call.src,
            dst: call.dst,
            reduction: take(&mut call.reduction),
            device: call.device.take(),
            sequence: Sequence::Ordered { next: CallId::default() },
            order: Order::default(),
            recorder_slot: Slot::default(),
            call: CallId::default(),
            suspected: Default::default(),
            first_segment: 0,
            owner: Owner::Caller(0),
            slots,
        };
        Ok(match freed {
            Some(mut freed) => {
                *freed = task;
                freed
            }
            None => Box::new(task),
        })
    }

    pub fn insert(&mut self, task: Box<Task>) -> TaskId {
        task.team.whole().tasks.update(|tasks| tasks + 1);
        let id = self.vacant.pop().unwrap_or_else(|| {
            self.all.push(None);
            TaskId(self.all.len() as u32 - 1)
        });
        self.all[id.0 as usize] = Some(task);
        id
    }

    pub fn remove(&mut self, id: TaskId) {
        let mut task = self.all[id.0 as usize].take().expect(LIVE);
        debug_assert!(task.state == State::Idle);
        self.vacant.push(id);
        task.team.whole().tasks.update(|tasks| tasks - 1);
        (task.reduction, task.device) = (Reduction::None, None);
        if self.freed.len() == Self::KEPT {
            self.freed.remove(0);
        }
        self.freed.push(task);
    }

    /// The entries that [`Self::iter`] looks at.
    pub fn len(&self) -> usize {
        self.all.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (TaskId, &Task)> {
        (0..).map(TaskId).zip(&self.all).filter_map(|(id, task)| Some((id, &**task.as_ref()?)))
    }
}

const LIVE: &str = "an id stands for a live task";

impl core::ops::Index<TaskId> for Tasks {
    type Output = Task;

    #[inline(always)]
    fn index(&self, id: TaskId) -> &Task {
        self.all[id.0 as usize].as_ref().expect(LIVE)
    }
}

impl core::ops::IndexMut<TaskId> for Tasks {
    #[inline(always)]
    fn index_mut(&mut self, id: TaskId) -> &mut Task {
        self.all[id.0 as usize].as_mut().expect(LIVE)
    }
}
