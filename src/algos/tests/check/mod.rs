//! Proves a collective right by running all ranks' schedules on symbols instead of bytes.
//!
//! It trusts nothing in the planner: what a call must do is stated afresh in [`spec`]. It assumes
//! only that the ranks' shapes describe one legal call. Time and memory grow with the steps of all
//! ranks, not with the bytes.

mod fault;
mod memory;
mod messages;
mod overlap;
mod report;
mod run;
mod spec;
mod tape;
mod terms;

pub(crate) use fault::{Fault, Mistake};
pub(crate) use report::Report;

use crate::algos::group::Group;
use crate::algos::{Algorithm, Candidate, Kind, Machine, Planner, Rule, Schedule, Shape, choose};
use crate::topo::{Rank, RankMap};
use alloc::vec;
use alloc::vec::Vec;
use run::World;
use tape::Tape;

/// One call, as all ranks make it.
#[derive(Clone, Copy)]
pub(crate) struct Job<'a> {
    pub machine: &'a Machine,
    pub rules: &'a [Rule],
    pub map: &'a RankMap,
    /// Each rank's host, numbered from 0. A map in rank order cannot tell it.
    pub hosts: &'a [u32],
    pub shapes: &'a [Shape],
}

impl Job<'_> {
    /// Plans the call on every rank, and checks it.
    pub fn check(self) -> Result<(&'static Algorithm, Report), Fault> {
        let (algorithm, segments) = self.agree()?;
        let write = |me, segment, out: &mut Schedule| self.write(me, segment, out);
        Ok((algorithm, check(self.shapes, self.hosts, segments, write)?))
    }

    /// The algorithm of all ranks, and the most segments of any.
    fn agree(self) -> Result<(&'static Algorithm, u32), Fault> {
        let Self { machine, rules, map, shapes, .. } = self;
        let planner = Planner { machine: *machine, rules: rules.to_vec() };
        let mut plan = planner.plan(map, Rank(0), &shapes[0], None);
        let (algorithm, mut segments) = (plan.algorithm(), plan.segments());
        for (rank, shape) in ranks(shapes.len()).zip(shapes).skip(1) {
            plan = planner.plan(map, rank, shape, Some(&mut plan));
            let segments_agree = plan.segments() == segments || shape.kind.is_pairwise();
            if !segments_agree || !core::ptr::eq(plan.algorithm(), algorithm) {
                return Err(Mistake::PlansDiffer.on(rank));
            }
            segments = segments.max(plan.segments());
        }
        Ok((algorithm, segments))
    }

    /// As [`Plan::write`]. All ranks' plans at once would take too much memory.
    fn write(self, me: Rank, segment: u32, out: &mut Schedule) {
        let shape = &self.shapes[me.index()];
        let Candidate { algorithm, radix, segments, .. } =
            choose(self.machine, self.rules, self.map, shape);
        segments.write(algorithm, shape, Group::team(self.map, me).with_radix(radix), segment, out);
    }
}

/// Checks the schedules that `write` makes for each rank and segment.
pub(crate) fn check(
    shapes: &[Shape],
    hosts: &[u32],
    segments: u32,
    mut write: impl FnMut(Rank, u32, &mut Schedule),
) -> Result<Report, Fault> {
    let mut world = World::new(shapes, hosts);
    let (mut report, mut schedule) = (Report::new(hosts, segments), Schedule::default());
    let mut tapes = vec![Tape::default(); shapes.len()];
    let mut first_scratch = vec![0; shapes.len()];
    let mut touched = vec![Vec::new(); shapes.len()];
    for segment in 0..segments {
        let in_segment = |fault| Fault { segment: Some(segment), ..fault };
        for (rank, tape) in ranks(shapes.len()).zip(&mut tapes) {
            write(rank, segment, &mut schedule);
            if segment == 0 {
                first_scratch[rank.index()] = schedule.scratch_len();
            } else if schedule.scratch_len() > first_scratch[rank.index()] {
                return Err(in_segment(Mistake::ScratchGrows.on(rank)));
            }
            overlap::check_rounds(rank, &schedule).map_err(in_segment)?;
            messages::check_limits(rank, &schedule, shapes.len()).map_err(in_segment)?;
            if segments > 1 {
                overlap::note_segment(&schedule, segment, &mut touched[rank.index()]);
            }
            report.add(hosts, rank, &schedule);
            *tape = Tape::new(&schedule);
        }
        report.network_steps = report.network_steps.max(world.run(&tapes).map_err(in_segment)?);
    }
    for (rank, touched) in ranks(shapes.len()).zip(&mut touched) {
        if overlap::conflict(touched).is_some() {
            return Err(Mistake::SegmentsOverlap.on(rank));
        }
    }
    world.judge()?;
    Ok(report)
}

fn ranks(count: usize) -> impl Iterator<Item = Rank> {
    (0..count as u32).map(Rank)
}

/// Whether the collective moves no data, and only makes ranks wait for each other.
fn synchronises(kind: Kind) -> bool {
    matches!(kind, Kind::Barrier | Kind::Fanin | Kind::Fanout)
}
