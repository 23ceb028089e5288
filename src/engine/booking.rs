//! Runs that take their place among a team's calls now, and start later.

use super::Engine;
use super::device::{Lease, Memory};
use super::link::Link;
use super::operation::{LANES, OpId};
use super::team::Identity;
use super::wire::CallId;
use crate::algos::Action;
use crate::error::{Error, Result};
use alloc::vec::Vec;

/// The name of a run that has yet to start.
pub(crate) struct Booking(CallId);

impl<L: Link> Engine<L> {
    /// Names the next run of an operation that is not running, as a start would.
    pub fn book(&mut self, id: OpId) -> Booking {
        let op = self.slots[id.index()].op_mut();
        Booking(op.team.next_call(&mut op.identity))
    }

    pub fn start_booked(&mut self, id: OpId, Booking(next): Booking) {
        let identity = &mut self.slots[id.index()].op_mut().identity;
        let usual = core::mem::replace(identity, Identity::Ordered { next });
        self.start(id);
        self.slots[id.index()].op_mut().identity = usual;
    }

    /// Ends a run without touching its buffers, and tells the ranks that would wait for it.
    pub fn fail_booked(&mut self, id: OpId, Booking(call): Booking, error: Error) {
        let op = self.slots[id.index()].op_mut();
        (op.call, op.busy_lanes) = (call, 1);
        self.fail(id, error);
    }

    /// Grows the device's pools to what a run takes if it is alone and stages every message.
    pub fn stock_pools(&self, id: OpId) -> Result<()> {
        let op = self.slots[id.index()].op();
        let Some(residence) = &op.residence else { return Ok(()) };
        let (schedule, lanes) = (op.plan.first(), LANES.min(op.plan.windows() as usize));
        let take = |memory, lengths: &mut dyn Iterator<Item = usize>| -> Result<Vec<Lease>> {
            let each_lane = lengths.flat_map(|len| core::iter::repeat_n(len, lanes));
            each_lane
                .filter(|&len| len > 0)
                .map(|len| residence.device.lease(memory, len))
                .collect()
        };
        take(Memory::Device, &mut [schedule.scratch_len()].into_iter())?;
        for round in schedule.steps().chunk_by(|_, next| !next.begins_round) {
            let mut messages = round.iter().filter_map(|step| match step.action {
                Action::Send { data, .. } => Some(data.len),
                Action::Recv { into, .. } | Action::RecvReduce { into, .. } => Some(into.len),
                _ => None,
            });
            take(Memory::Pinned, &mut messages)?;
        }
        Ok(())
    }
}
