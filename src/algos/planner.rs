//! Remembers recent plans, since programs repeat their calls and planning outlasts a small one.

use super::{Machine, Plan, Rule, Shape};
use crate::hash::GOLDEN;
use crate::topo::{Rank, RankMap};
use alloc::boxed::Box;
use alloc::rc::Rc;
use alloc::vec::Vec;

const SET_BITS: u32 = 7;
const SETS: usize = 1 << SET_BITS;
/// The plans in a set. More calls than this that take turns in one set would be planned every time.
const WAYS: usize = 4;

/// The heap that remembered plans may hold, beyond the newest.
const BUDGET: usize = 2 << 20;

pub(crate) struct Planner {
    machine: Machine,
    rules: Vec<Rule>,
    /// In each set, the plan that was used last comes first.
    sets: Box<[[Option<Entry>; WAYS]; SETS]>,
    /// The footprints of all plans in `sets`.
    held: usize,
    /// The slot to empty next when `held` is over budget.
    hand: usize,
}

struct Entry {
    map_id: u64,
    plan: Rc<Plan>,
}

impl Planner {
    pub fn new(machine: Machine, rules: Vec<Rule>) -> Self {
        Self {
            machine,
            rules,
            sets: Box::new([const { [const { None }; WAYS] }; SETS]),
            held: 0,
            hand: 0,
        }
    }

    /// The plan for a call. `map_id` is a well-mixed number that stands for `map` and `me`.
    #[inline]
    pub fn plan(&mut self, map_id: u64, map: &RankMap, me: Rank, shape: &Shape) -> Rc<Plan> {
        let index = set_of(map_id, shape);
        let set = &mut self.sets[index];
        for way in 0..WAYS {
            if let Some(entry) = &set[way]
                && entry.map_id == map_id
                && entry.plan.shape() == shape
            {
                let plan = Rc::clone(&entry.plan);
                set[..=way].rotate_right(1);
                return plan;
            }
        }
        self.miss(index, map_id, map, me, shape)
    }

    #[cold]
    fn miss(&mut self, set: usize, id: u64, map: &RankMap, me: Rank, shape: &Shape) -> Rc<Plan> {
        let mut evicted = self.evict(set, WAYS - 1);
        let plan = match evicted.as_mut().and_then(Rc::get_mut) {
            Some(spent) => {
                *spent = Plan::new(&self.machine, &self.rules, map, me, shape, Some(spent));
                evicted.expect("it was just rewritten")
            }
            None => Rc::new(Plan::new(&self.machine, &self.rules, map, me, shape, None)),
        };
        while self.held > BUDGET {
            self.evict(self.hand / WAYS, self.hand % WAYS);
            self.hand = (self.hand + 1) % (WAYS * SETS);
        }
        self.held += plan.footprint();
        self.sets[set][WAYS - 1] = Some(Entry { map_id: id, plan: Rc::clone(&plan) });
        self.sets[set].rotate_right(1);
        plan
    }

    fn evict(&mut self, set: usize, way: usize) -> Option<Rc<Plan>> {
        let Entry { plan, .. } = self.sets[set][way].take()?;
        self.held -= plan.footprint();
        Some(plan)
    }
}

#[inline]
fn set_of(map_id: u64, shape: &Shape) -> usize {
    let call = (shape.element as u64) << 5 | (shape.kind as u64) << 1 | u64::from(shape.in_place);
    let hash = ((map_id ^ shape.bytes as u64).wrapping_mul(GOLDEN).rotate_left(32) ^ call)
        .wrapping_mul(GOLDEN)
        >> (64 - SET_BITS);
    // Block lists choose among four sets only, so counts that never repeat flush little else.
    let lists = [&shape.src_blocks, &shape.dst_blocks].into_iter().flatten().fold(0, |hash, b| {
        (hash ^ b.len as u64 ^ (b.offset as u64).rotate_left(32)).wrapping_mul(GOLDEN)
    }) >> 62;
    // Added rather than mixed, so that the roots of one call never share a set.
    ((hash + lists) as usize).wrapping_add(shape.root.index()) % SETS
}
