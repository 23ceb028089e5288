//! A prepared collective: its plan, its buffers, and the windows that it has in flight.

use super::call::{Call, Reduction};
use super::detour::Junction;
use super::device_memory::Residence;
use super::lines::Lines;
use super::team::{Identity, Team};
use super::window::Window;
use super::wire::{CallId, Signature};
use crate::algos::{Kind, Plan, Schedule};
use alloc::boxed::Box;
use alloc::rc::Rc;

pub(super) const LANES: usize = crate::algos::WINDOWS_IN_FLIGHT;

/// The windows from this one on run an operation's check, or the exchanges of its detour.
pub(super) const CHECKS: u32 = u32::MAX - 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct OpId(pub(super) u32);

impl OpId {
    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A step of a window in flight.
#[derive(Clone, Copy, Debug)]
pub(super) struct StepRef {
    pub op: OpId,
    pub lane: u32,
    pub index: u32,
}

/// Runs one window after another. Its memory outlives the operation, for the next to use.
#[derive(Default)]
pub(super) struct Lane {
    pub window: u32,
    /// The first step of the next round.
    pub next_round: u32,
    /// The chains of this round that have not ended.
    pub pending: u32,
    /// Written for every window but the first, whose schedule is the plan's.
    pub schedule: Schedule,
    pub scratch: Lines,
}

pub(super) struct Operation {
    pub team: Rc<Team>,
    pub plan: Rc<Plan>,
    /// A barrier to pass first. Its messages bear the call's signature, so all ranks compare theirs.
    pub check: Option<Rc<Plan>>,
    pub junction: Option<Box<Junction>>,
    pub src: *const u8,
    pub dst: *mut u8,
    pub reduction: Reduction,
    pub residence: Option<Box<Residence>>,
    pub signature: Signature,
    pub identity: Identity,
    pub call: CallId,
    /// The caller's name for this operation.
    pub owner: u32,
    pub next_window: u32,
    /// Not zero exactly while the operation runs.
    pub busy_lanes: u32,
    /// Whether the result is too large to be worth caching.
    pub streams: bool,
    /// Whether each message says its own transfer's length.
    pub is_pairwise: bool,
    /// Whether it is fit for a [sprint](super::sprint).
    pub may_sprint: bool,
}

impl Operation {
    #[inline(always)]
    pub fn signature_of(call: &Call) -> Signature {
        let reduction = match call.reduction {
            Reduction::Builtin(_, datatype, op) => Some((datatype, op)),
            _ => None,
        };
        // In these kinds each message says its own transfer's length instead.
        let bytes = if call.shape.kind.is_pairwise() { 0 } else { call.shape.bytes };
        Signature::new(call.shape.kind, call.shape.root, bytes, reduction)
    }

    /// The bytes that a call leaves in this rank's destination, at most.
    pub fn result_len(call: &Call, team: &Team) -> usize {
        let shape = &call.shape;
        match shape.kind {
            Kind::Allgather | Kind::Alltoall | Kind::Gather => shape.bytes * team.size() as usize,
            Kind::Alltoallv | Kind::Gatherv => shape.dst_blocks.iter().map(|b| b.len).sum(),
            Kind::ReduceScatterv => shape.src_blocks[team.me.index()].len,
            _ => shape.bytes,
        }
    }

    pub fn is_running(&self) -> bool {
        self.busy_lanes > 0
    }
}

/// A place for an operation.
#[derive(Default)]
pub(super) struct Slot {
    pub op: Option<Operation>,
    pub lanes: [Lane; LANES],
}

const LIVE: &str = "an id stands for a live operation";

impl Slot {
    #[inline(always)]
    pub fn op(&self) -> &Operation {
        self.op.as_ref().expect(LIVE)
    }

    #[inline(always)]
    pub fn op_mut(&mut self) -> &mut Operation {
        self.op.as_mut().expect(LIVE)
    }

    pub fn is_running(&self) -> bool {
        self.op.as_ref().is_some_and(Operation::is_running)
    }

    #[inline(always)]
    pub fn lane(&mut self, lane: u32) -> &mut Lane {
        &mut self.lanes[lane as usize % LANES]
    }

    /// The window that a lane is running.
    #[inline(always)]
    pub fn window(&mut self, lane: u32) -> Window<'_> {
        let (op, lane) = (self.op.as_ref().expect(LIVE), &mut self.lanes[lane as usize % LANES]);
        let schedule = match (lane.window, &op.check) {
            (0, _) => op.plan.first(),
            (CHECKS.., Some(check)) => check.first(),
            _ => &lane.schedule,
        };
        Window::new(op, lane.window, schedule.steps(), lane.scratch.as_ptr())
    }

    /// The first window, on the first lane, which need not have been opened.
    #[inline(always)]
    pub fn first_window(&mut self) -> Window<'_> {
        let op = self.op.as_ref().expect(LIVE);
        Window::new(op, 0, op.plan.first().steps(), self.lanes[0].scratch.as_ptr())
    }

    /// Gives a lane the operation's next window, if one is left.
    #[inline(always)]
    pub fn open_next(&mut self, lane: u32) -> bool {
        let (op, lane) = (self.op.as_mut().expect(LIVE), &mut self.lanes[lane as usize % LANES]);
        if op.next_window == op.plan.windows() {
            return false;
        }
        (lane.window, lane.next_round) = (op.next_window, 0);
        op.next_window += 1;
        if lane.window > 0 {
            op.plan.write(&op.team.map, op.team.me, lane.window, &mut lane.schedule);
            assert!(lane.schedule.scratch_len() <= lane.scratch.capacity());
        }
        true
    }
}
