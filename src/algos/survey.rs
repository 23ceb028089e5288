//! Counts what a call sends between hosts, from the schedules of all its ranks.
//!
//! It assumes equal blocks. Then all segments but the last are alike, and only two are looked at.

use super::{Action, Planner, Schedule, Shape, Step};
use crate::topo::{Rank, RankMap};
use alloc::collections::BTreeMap;
use alloc::vec;
use alloc::vec::Vec;

#[derive(Debug, Default)]
pub(crate) struct Survey {
    pub segments: u32,
    pub messages: u64,
    pub bytes: u64,
    /// The most bytes in one direction of one host's link.
    pub busiest_link: u64,
    /// The longest chain of messages in a segment, in which each waits for the one before.
    pub steps: u32,
}

impl Survey {
    /// `hosts` numbers each rank's host from 0, which a map in rank order cannot tell.
    pub fn new(planner: &Planner, map: &RankMap, hosts: &[u32], shapes: &[Shape]) -> Self {
        let (mut survey, mut last) = (Self::default(), Schedule::default());
        let mut links = vec![[0; 2]; hosts.len()];
        let mut programs = Vec::new();
        for (me, shape) in (0..).map(Rank).zip(shapes) {
            let plan = planner.plan(map, me, shape, None);
            let earlier = plan.segments().saturating_sub(1);
            plan.write(map, me, earlier, &mut last);
            for (schedule, times) in [(plan.first(), u64::from(earlier)), (&last, 1)] {
                for step in schedule.steps() {
                    if let Action::Send { to, data } = step.action
                        && let [here, there] = [me, to].map(|rank| hosts[rank.index()] as usize)
                        && here != there
                    {
                        survey.messages += times;
                        links[here][0] += times * data.len as u64;
                        links[there][1] += times * data.len as u64;
                    }
                }
            }
            survey.segments = survey.segments.max(plan.segments());
            programs.push(program(plan.first()));
        }
        Self {
            bytes: links.iter().map(|[sent, _]| sent).sum(),
            busiest_link: links.into_iter().flatten().max().unwrap_or(0),
            steps: longest_chain(hosts, programs),
            ..survey
        }
    }
}

/// A message by its peer and ordinal. All ranks' whole steps would take too much memory.
#[derive(Clone, Copy)]
struct Message {
    is_send: bool,
    peer: Rank,
    ordinal: u32,
}

/// A schedule's messages, in an order in which each send depends on the receives before it.
fn program(schedule: &Schedule) -> Vec<Message> {
    let message = |&Step { action, ordinal, .. }: &Step| {
        action.message().map(|(peer, _)| Message { is_send: action.is_send(), peer, ordinal })
    };
    let mut program = Vec::new();
    for round in schedule.steps().chunk_by(|_, next| !next.begins_round) {
        let start = program.len();
        program.extend(round.iter().filter_map(message));
        program[start..].sort_by_key(|message| !message.is_send);
    }
    program
}

/// Runs the programs with Lamport clocks, which tick only as a message crosses between hosts.
fn longest_chain(hosts: &[u32], programs: Vec<Vec<Message>>) -> u32 {
    let mut ranks: Vec<_> = programs.iter().map(|program| (&program[..], 0)).collect();
    let (mut in_flight, mut has_moved) = (BTreeMap::new(), true);
    while core::mem::take(&mut has_moved) {
        for (me, (program, clock)) in (0..).map(Rank).zip(&mut ranks) {
            while let &[Message { is_send, peer, ordinal }, ref rest @ ..] = *program {
                if is_send {
                    let crosses = hosts[me.index()] != hosts[peer.index()];
                    in_flight.insert((me, peer, ordinal), *clock + u32::from(crosses));
                } else {
                    let Some(arrival) = in_flight.remove(&(peer, me, ordinal)) else { break };
                    *clock = arrival.max(*clock);
                }
                (*program, has_moved) = (rest, true);
            }
        }
    }
    ranks.into_iter().map(|(_, clock)| clock).max().unwrap_or(0)
}
