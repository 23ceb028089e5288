//! The empty messages by which ranks compare a call before it runs.
//!
//! Each bears the call's signature, so a barrier of them ends only if all ranks agree.

use super::team::Team;
use crate::algos::{Action, Kind, Planner, Schedule, Shape, Span};
use crate::topo::Rank;
use alloc::rc::Rc;
use core::ops::Range;

#[derive(Debug, Default)]
pub(super) struct Check {
    pub schedule: Schedule,
    /// The steps whose signatures give the length of a pair's block.
    pub by_pair: Range<u32>,
}

impl Check {
    /// Unless ranks compare `every_call`, only one whose own messages would not do needs a check.
    /// An empty block is never sent, so ranks that disagree on which are empty might never meet.
    #[inline(always)]
    pub fn of(planner: &Planner, team: &Team, shape: &Shape, every_call: bool) -> Option<Rc<Self>> {
        let has_empty_block = shape.common_blocks().iter().any(|block| block.len == 0);
        (every_call || has_empty_block).then(|| Self::new(planner, team, shape))
    }

    fn new(planner: &Planner, team: &Team, shape: &Shape) -> Rc<Self> {
        let barrier = team.barrier.get_or_init(|| {
            let shape = Shape { element: 1, ..Shape::default() };
            let schedule = planner.plan(&team.map, team.me, &shape, None).first().clone();
            Rc::new(Self { schedule, by_pair: 0..0 })
        });
        if !shape.kind.is_pairwise() {
            return barrier.clone();
        }
        // After the first barrier ranks agree on who talks to whom, and the second tells all.
        let mut check = Self::default();
        check.schedule.append(&barrier.schedule);
        check.compare_pairs(team, shape);
        check.schedule.append(&barrier.schedule);
        check.schedule.seal();
        Rc::new(check)
    }

    fn compare_pairs(&mut self, team: &Team, shape: &Shape) {
        let has_block = |from, to| match shape.kind {
            Kind::Gatherv => to == shape.root,
            Kind::Scatterv => from == shape.root,
            _ => true,
        };
        let others = (0..team.size()).map(Rank).filter(|&rank| rank != team.me);
        self.by_pair.start = self.schedule.round().steps().len() as u32;
        for to in others.clone().filter(|&to| has_block(team.me, to)) {
            self.schedule.push(Action::Send { to, data: Span::EMPTY });
        }
        for from in others.filter(|&from| has_block(from, team.me)) {
            self.schedule.push(Action::Recv { from, into: Span::EMPTY });
        }
        self.by_pair.end = self.schedule.steps().len() as u32;
    }
}
