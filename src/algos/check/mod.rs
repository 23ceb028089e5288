//! Proves a collective right by running all ranks' schedules on symbols instead of bytes.
//!
//! It trusts nothing in the planner: what a call must do is stated afresh in [`spec`]. It assumes
//! only that the ranks' shapes describe one legal call. Time and memory grow with the steps of all
//! ranks, not with the bytes.

mod fault;
mod memory;
mod messages;
mod overlap;
mod run;
mod spec;
mod terms;

pub(crate) use fault::{Fault, Mistake};
pub(crate) use messages::Link;

use super::{Algorithm, Kind, Machine, Plan, Rule, Schedule, Shape};
use crate::topo::{Rank, RankMap};
use alloc::vec;
use alloc::vec::Vec;
use messages::Messages;
use run::World;

/// What a correct call costs.
#[derive(Debug, Default)]
pub(crate) struct Report {
    pub windows: u32,
    /// The most rounds that a rank has in one window.
    pub rounds: usize,
    /// The most scratch that a rank needs for one window.
    pub scratch: usize,
    /// Over all windows, in order of sender and then receiver.
    pub links: Vec<Link>,
}

/// Plans the call in which rank r passes `shapes[r]`, and checks it.
pub(crate) fn check_call(
    machine: &Machine,
    rules: &[Rule],
    map: &RankMap,
    shapes: &[Shape],
) -> Result<(&'static Algorithm, Report), Fault> {
    let plans: Vec<_> = ranks(shapes.len())
        .map(|me| Plan::new(machine, rules, map, me, &shapes[me.index()], None))
        .collect();
    let algorithm = plans[0].algorithm();
    for (rank, plan) in ranks(plans.len()).zip(&plans) {
        let windows_agree = plan.windows() == plans[0].windows() || plan.shape().kind.is_pairwise();
        if !windows_agree || !core::ptr::eq(plan.algorithm(), algorithm) {
            return Err(Mistake::PlansDiffer.on(rank));
        }
    }
    let windows = plans.iter().map(Plan::windows).max().unwrap_or(0);
    let report = check(shapes, windows, |me, window, out| match window {
        0 => out.clone_from(plans[me.index()].first()),
        _ => plans[me.index()].write(map, me, window, out),
    })?;
    Ok((algorithm, report))
}

/// Checks the schedules that `write` makes for each rank and window.
pub(crate) fn check(
    shapes: &[Shape],
    windows: u32,
    mut write: impl FnMut(Rank, u32, &mut Schedule),
) -> Result<Report, Fault> {
    let mut world = World::new(shapes);
    let mut report = Report { windows, ..Report::default() };
    let mut schedules = vec![Schedule::default(); shapes.len()];
    let mut first_scratch = vec![0; shapes.len()];
    let mut touched = vec![Vec::new(); shapes.len()];
    for window in 0..windows {
        let in_window = |fault| Fault { window: Some(window), ..fault };
        for (rank, schedule) in ranks(shapes.len()).zip(&mut schedules) {
            write(rank, window, schedule);
            if window == 0 {
                first_scratch[rank.index()] = schedule.scratch_len();
            } else if schedule.scratch_len() > first_scratch[rank.index()] {
                return Err(in_window(Mistake::ScratchGrows.on(rank)));
            }
            overlap::check_rounds(rank, schedule).map_err(in_window)?;
            if windows > 1 {
                overlap::note_window(schedule, window, &mut touched[rank.index()]);
            }
            let rounds = schedule.steps().iter().filter(|step| step.begins_round).count();
            report.rounds = report.rounds.max(rounds);
            report.scratch = report.scratch.max(schedule.scratch_len());
        }
        let messages = Messages::pair(&schedules, &mut report.links).map_err(in_window)?;
        world.run(&schedules, &messages).map_err(in_window)?;
    }
    for (rank, touched) in ranks(shapes.len()).zip(&mut touched) {
        if overlap::conflict(touched).is_some() {
            return Err(Mistake::WindowsOverlap.on(rank));
        }
    }
    world.judge()?;
    Link::merge(&mut report.links);
    Ok(report)
}

fn ranks(count: usize) -> impl Iterator<Item = Rank> {
    (0..count as u32).map(Rank)
}

/// Whether the collective moves no data, and only makes ranks wait for each other.
fn synchronises(kind: Kind) -> bool {
    matches!(kind, Kind::Barrier | Kind::Fanin | Kind::Fanout)
}
