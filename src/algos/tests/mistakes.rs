//! Plants mistakes of each class in good schedules, and expects the checker to name them.

use super::check::{Mistake, check};
use super::{check_call, force, plain};
use crate::algos::{Action, Buffer, Kind, Machine, Operand, Planner, Schedule, Shape, Span, Step};
use crate::topo::{Rank, RankMap};
use alloc::string::ToString;
use alloc::vec;
use alloc::vec::Vec;

/// A call of three ranks, with segments of 32 bytes.
struct Subject(Shape, &'static str);

/// One rank's schedule for one segment, open to sabotage.
struct Draft {
    rank: u32,
    segment: u32,
    steps: Vec<Step>,
    scratch: usize,
}

impl Subject {
    fn verdict(&self, mut plant: impl FnMut(&mut Draft)) -> Option<Mistake> {
        let Self(shape, algorithm) = self;
        let map = RankMap::one_node(3, false);
        let machine = Machine::with_segments(32);
        let planner = Planner { machine, rules: vec![force(algorithm)] };
        let plans = [0, 1, 2].map(|me| planner.plan(&map, Rank(me), shape, None));
        let write = |me: Rank, segment, out: &mut Schedule| {
            plans[me.index()].write(&map, me, segment, out);
            let (steps, scratch) = (out.steps().to_vec(), out.scratch_len());
            let mut draft = Draft { rank: me.0, segment, steps, scratch };
            plant(&mut draft);
            draft.write(out);
        };
        check(&vec![shape.clone(); 3], &[0; 3], plans[0].segments(), write)
            .err()
            .map(|fault| fault.mistake)
    }

    #[track_caller]
    fn all_ranks(&self, expected: Mistake, plant: impl FnMut(&mut Draft)) {
        assert_eq!(self.verdict(|_| {}), None);
        assert_eq!(self.verdict(plant), Some(expected));
    }

    #[track_caller]
    fn rank_1(&self, expected: Mistake, mut plant: impl FnMut(&mut Draft)) {
        self.all_ranks(expected, |draft| {
            if draft.rank == 1 {
                plant(draft);
            }
        });
    }
}

impl Draft {
    fn write(&self, out: &mut Schedule) {
        out.clear();
        out.scratch(self.scratch);
        for step in &self.steps {
            if step.begins_round {
                out.round();
            } else if step.chained {
                out.then();
            }
            out.push(step.action);
        }
        out.seal();
    }

    /// Adds a round of one step.
    fn append(&mut self, action: Action) {
        self.steps.push(Step { action, begins_round: true, chained: false, ..self.steps[0] });
    }
}

fn src(offset: usize, len: usize) -> Span {
    Span { buffer: Buffer::Src, offset, len }
}

fn dst(offset: usize, len: usize) -> Span {
    Span { buffer: Buffer::Dst, offset, len }
}

fn scratch(len: usize) -> Span {
    Span { len, ..Span::EMPTY }
}

fn copy(data: Span, into: Span) -> Action {
    Action::Copy { data, into }
}

/// Rank 1: send to 2, send to 0, copy, receive from 0, receive from 2.
fn allgather() -> Subject {
    Subject(plain(Kind::Allgather, 16), "direct")
}

/// Rank 1: send to 2, send to 0, reduce with 0, then reduce with 2.
fn allreduce() -> Subject {
    Subject(plain(Kind::Allreduce, 16), "direct")
}

#[test]
fn in_messages() {
    let send = |to, len| Action::Send { to: Rank(to), data: src(0, len) };
    allgather().rank_1(Mistake::Unmatched, |d| _ = d.steps.remove(0));
    allgather().rank_1(Mistake::Unmatched, |d| _ = d.steps.pop());
    allgather().rank_1(Mistake::Unmatched, |d| d.append(send(2, 16)));
    allgather().rank_1(Mistake::LengthsDiffer, |d| d.steps[0].action = send(2, 15));
    allgather().rank_1(Mistake::MalformedStep, |d| d.append(send(1, 16)));
    allgather().rank_1(Mistake::MalformedStep, |d| d.append(send(3, 16)));
    allgather().all_ranks(Mistake::Deadlock, |d| d.steps[3].begins_round = true);
    allreduce().all_ranks(Mistake::Deadlock, |d| d.steps[2].chained = true);
}

#[test]
fn in_prefixes() {
    // Rank 1: send to 2, then reduce with 0, or receive from it.
    let [scan, exscan] = [Kind::Scan, Kind::Exscan].map(|kind| Subject(plain(kind, 16), "direct"));
    let (from, own, into) = (Rank(0), src(0, 16), dst(0, 16));
    let reduce = |with| Action::RecvReduce { from, with, into };
    let wrong = Mistake::WrongContributions;
    scan.rank_1(wrong, |d| d.steps[1].action = reduce(Operand::Left(own)));
    scan.rank_1(wrong, |d| d.steps[1].action = Action::Recv { from, into });
    exscan.rank_1(wrong, |d| d.steps[1].action = reduce(Operand::Right(own)));
    exscan.all_ranks(Mistake::WritesOutside, |d| {
        if d.rank == 0 {
            d.append(copy(own, into));
        }
    });
}

#[test]
fn in_memory() {
    allgather().rank_1(Mistake::ReadsUndefined, |d| d.append(copy(src(1, 16), dst(16, 16))));
    allgather().rank_1(Mistake::ReadsUndefined, |d| {
        d.scratch = 16;
        d.append(copy(scratch(16), dst(16, 16)));
    });
    allgather()
        .rank_1(Mistake::ReadsUndefined, |d| d.steps[2].action = copy(dst(16, 8), dst(24, 8)));
    allgather().rank_1(Mistake::WritesOutside, |d| d.append(copy(dst(16, 16), src(0, 16))));
    allgather().rank_1(Mistake::WritesOutside, |d| d.append(copy(src(0, 2), dst(47, 2))));
    allgather().rank_1(Mistake::WritesOutside, |d| d.append(copy(src(0, 2), dst(usize::MAX, 2))));
    allgather().rank_1(Mistake::WritesOutside, |d| d.append(copy(src(0, 1), scratch(1))));
    allgather().rank_1(Mistake::MalformedStep, |d| d.append(copy(src(0, 8), dst(16, 16))));
    allgather().rank_1(Mistake::MalformedStep, |d| d.append(copy(dst(0, 8), dst(4, 8))));
    // In place, a reduce-scatter must leave the other ranks' shares alone.
    Subject(Shape { in_place: true, ..plain(Kind::ReduceScatter, 16) }, "ring")
        .rank_1(Mistake::WritesOutside, |d| d.append(copy(dst(16, 16), dst(0, 16))));
}

#[test]
fn in_order_of_steps() {
    allreduce().rank_1(Mistake::Race, |d| d.steps[3].chained = false);
    allgather().rank_1(Mistake::Race, |d| d.steps[2].action = copy(src(0, 16), dst(15, 16)));
    Subject(plain(Kind::Allgather, 16), "ring")
        .rank_1(Mistake::Race, |d| d.steps.iter_mut().for_each(|step| step.begins_round = false));
    // Signals that are passed on before they have arrived carry no news.
    Subject(plain(Kind::Barrier, 0), "binomial").all_ranks(Mistake::LeavesEarly, |d| {
        d.steps.iter_mut().for_each(|step| step.begins_round = false);
    });
    for kind in [Kind::Fanin, Kind::Fanout] {
        Subject(plain(kind, 0), "direct").all_ranks(Mistake::LeavesEarly, |d| match d.rank {
            0 => d.steps.retain(|step| {
                !matches!(
                    step.action,
                    Action::Send { to: Rank(2), .. } | Action::Recv { from: Rank(2), .. }
                )
            }),
            2 => d.steps.clear(),
            _ => {}
        });
    }
}

#[test]
fn in_copied_results() {
    allgather()
        .rank_1(Mistake::OutputMissing, |d| d.steps[2].action = copy(src(0, 15), dst(16, 15)));
    allgather().rank_1(Mistake::WrongSource, |d| d.append(copy(src(0, 16), dst(0, 16))));
    allgather().rank_1(Mistake::WrongSource, |d| d.append(copy(src(1, 1), dst(16, 1))));
}

#[test]
fn in_reductions() {
    let add = |right, into| Action::Reduce { left: into, right, into };
    let (own, sum) = (src(0, 16), dst(0, 16));
    allreduce().rank_1(Mistake::WrongContributions, |d| d.append(add(own, sum)));
    allreduce().rank_1(Mistake::WrongContributions, |d| {
        d.steps[2].action = Action::Recv { from: Rank(0), into: sum };
    });
    allreduce().rank_1(Mistake::BitsDiffer, |d| {
        d.steps[2].action =
            Action::RecvReduce { from: Rank(0), with: Operand::Left(own), into: sum };
    });
    allreduce().rank_1(Mistake::CutsElement, |d| d.append(add(src(0, 6), dst(0, 6))));
    allreduce().rank_1(Mistake::CutsElement, |d| d.append(add(src(2, 4), dst(2, 4))));
    allreduce().rank_1(Mistake::MixesOffsets, |d| d.append(add(src(4, 4), dst(0, 4))));
    allreduce().rank_1(Mistake::WrongSource, |d| d.append(copy(dst(0, 4), dst(4, 4))));
    allreduce().rank_1(Mistake::WrongFinish, |d| d.append(Action::Finish { data: sum }));
    let average = Subject(Shape { finish: true, ..allreduce().0 }, "direct");
    average.rank_1(Mistake::WrongFinish, |d| _ = d.steps.pop());
    average.rank_1(Mistake::WrongFinish, |d| d.append(Action::Finish { data: dst(4, 4) }));
}

#[test]
fn between_segments() {
    let two_segments = Subject(plain(Kind::Allgather, 40), "direct");
    two_segments.rank_1(Mistake::SegmentsOverlap, |d| d.append(copy(src(0, 1), dst(40, 1))));
    two_segments.rank_1(Mistake::ScratchGrows, |d| d.scratch = d.segment as usize);
    two_segments.rank_1(Mistake::ReadsUndefined, |d| {
        d.scratch = 1;
        match d.segment {
            0 => d.append(copy(src(39, 1), scratch(1))),
            _ => d.append(copy(scratch(1), dst(79, 1))),
        }
    });
}

#[test]
fn between_plans() {
    let shapes = [plain(Kind::Bcast, 8), plain(Kind::Bcast, 1 << 20)];
    let map = RankMap::one_node(2, false);
    let fault = check_call(&Machine::default(), &[], &map, &shapes).unwrap_err();
    assert_eq!(fault.mistake, Mistake::PlansDiffer);
    assert!(fault.to_string().starts_with("rank 1: its algorithm"), "{fault}");
}
