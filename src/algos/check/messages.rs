//! Pairs every send of a window with its receive, by peer and ordinal as the engine does.

use super::{Fault, Mistake, ranks};
use crate::algos::{Action, Schedule};
use crate::topo::Rank;
use alloc::vec;
use alloc::vec::Vec;

/// The traffic from one rank to another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Link {
    pub from: Rank,
    pub to: Rank,
    pub messages: u64,
    pub bytes: u64,
}

impl Link {
    /// Leaves one link for each pair of ranks, in order.
    pub(super) fn merge(links: &mut Vec<Self>) {
        links.sort_by_key(|link| (link.from, link.to));
        links.dedup_by(|next, last| {
            let same = (next.from, next.to) == (last.from, last.to);
            if same {
                last.messages += next.messages;
                last.bytes += next.bytes;
            }
            same
        });
    }
}

/// For each rank and step that is a message, the index of the peer's step.
pub(super) struct Messages(Vec<Vec<u32>>);

/// One end of a message.
#[derive(Clone, Copy)]
struct End {
    peer: Rank,
    ordinal: u32,
    step: u32,
    len: usize,
}

impl Messages {
    pub fn pair(schedules: &[Schedule], links: &mut Vec<Link>) -> Result<Self, Fault> {
        let mut counterparts: Vec<_> = schedules.iter().map(|s| vec![0; s.steps().len()]).collect();
        // Senders come in order, so each takes from the front of its receiver's sorted list.
        let mut receives: Vec<_> =
            schedules.iter().map(|s| ends(s, false).into_iter().peekable()).collect();
        for (from, schedule) in ranks(schedules.len()).zip(schedules) {
            for End { peer: to, ordinal, step, len } in ends(schedule, true) {
                let fault = |mistake: Mistake| mistake.at(from, step as usize);
                if to == from || to.index() >= schedules.len() || u32::try_from(len).is_err() {
                    return Err(fault(Mistake::MalformedStep));
                }
                let receives = &mut receives[to.index()];
                if let Some(stale) = receives.next_if(|end| end.peer < from) {
                    return Err(Mistake::Unmatched.at(to, stale.step as usize));
                }
                let receive = receives.next_if(|end| (end.peer, end.ordinal) == (from, ordinal));
                let receive = receive.ok_or(fault(Mistake::Unmatched))?;
                if receive.len != len {
                    return Err(fault(Mistake::LengthsDiffer));
                }
                counterparts[from.index()][step as usize] = receive.step;
                counterparts[to.index()][receive.step as usize] = step;
                links.push(Link { from, to, messages: 1, bytes: len as u64 });
            }
        }
        for (rank, mut left) in ranks(schedules.len()).zip(receives) {
            if let Some(receive) = left.next() {
                return Err(Mistake::Unmatched.at(rank, receive.step as usize));
            }
        }
        Ok(Self(counterparts))
    }

    pub fn counterpart(&self, rank: Rank, step: usize) -> usize {
        self.0[rank.index()][step] as usize
    }
}

fn ends(schedule: &Schedule, sends: bool) -> Vec<End> {
    let mut ends = Vec::with_capacity(schedule.steps().len());
    for (step, index) in schedule.steps().iter().zip(0..) {
        let (peer, span) = match step.action {
            Action::Send { to, data } if sends => (to, data),
            Action::Recv { from, into } | Action::RecvReduce { from, into, .. } if !sends => {
                (from, into)
            }
            _ => continue,
        };
        ends.push(End { peer, ordinal: step.ordinal, step: index, len: span.len });
    }
    // A stable sort merges the two runs of a rotated order in linear time.
    ends.sort_by_key(|end| (end.peer, end.ordinal));
    ends
}
