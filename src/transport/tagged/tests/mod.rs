//! Whole engines over a simulated MPI, which is as slow and as disorderly as the standard allows.

mod simulation;

use super::frame::LONGEST_PAYLOAD;
use super::*;
use crate::algos::{Kind, Machine, Planner};
use crate::engine::tests::job::{Arithmetic, Job};
use crate::engine::{Executor, Members, TaskId, Team};
use crate::error::{ErrorKind, Result};
use crate::reduce::Cpu;
use crate::topo::{Rank, RankMap};
use crate::transport::{Remote, Router};
use fastrand::Rng;
use simulation::{Fabric, Port};
use std::cell::RefCell;
use std::rc::Rc;

const TRANSFER_FROM: usize = PACKETS * LONGEST_PAYLOAD + 1;
/// What a client writes all over a buffer once the call has ended.
const REUSED: u8 = 0xee;

struct Run {
    job: Job,
    task: TaskId,
    memory: Vec<u8>,
    result: Option<Result<()>>,
}

struct Process {
    executor: Executor<Router>,
    team: Rc<Team>,
    runs: Vec<Run>,
}

impl Process {
    fn start(&mut self, job: Job) {
        let (me, owner) = (self.team.me.index(), self.runs.len() as u32);
        let layout = job.layout(me);
        let mut memory = job.before(me, &layout, 0);
        let mut call = job.call(me, &layout, memory.as_mut_ptr());
        // SAFETY: the memory outlives the executor, and is left alone during the run.
        let task = unsafe { self.executor.prepare(&self.team, &mut call, owner) }.unwrap();
        self.runs.push(Run { job, task, memory, result: None });
        self.executor.start(task);
    }

    fn progress(&mut self) {
        self.executor.progress();
        while let Some((owner, result)) = self.executor.take_finished() {
            let run = &mut self.runs[owner as usize];
            let mistake = run.job.mistake(self.team.me.index(), 0, &run.memory, result.is_ok());
            assert_eq!(mistake, None, "a wrong byte after {result:?}: {:?}", run.job);
            run.memory.fill(REUSED);
            run.result = Some(result);
            self.executor.release(run.task);
        }
    }

    fn is_waiting(&self) -> bool {
        self.runs.iter().any(|run| run.result.is_none())
    }

    fn tagged(&mut self) -> &mut Tagged {
        self.executor.transport_mut().tagged().unwrap()
    }
}

struct World {
    processes: Vec<Process>,
    fabric: Rc<RefCell<Fabric>>,
    rng: Rng,
}

impl World {
    fn new(seed: u64, ranks: u32, largest_tag: u32) -> Self {
        let fabric = Fabric::new(seed, ranks, largest_tag);
        let process = |me| {
            let tagged = Tagged::new(Box::new(Port::new(&fabric, me)), Peer(me), ranks);
            let router = Router::new(None, Remote::Tagged(tagged), (0..ranks).map(|_| None));
            let machine = Machine::with_segments(4 * TRANSFER_FROM).without_shared_memory();
            let planner = Planner { machine, rules: Vec::new() };
            let map = RankMap::one_node(ranks, false);
            Process {
                executor: Executor::new(router, ranks, planner, Cpu::detect()),
                team: Rc::new(Team::new(1, Rank(me), Members::first(ranks), map)),
                runs: Vec::new(),
            }
        };
        Self { processes: (0..ranks).map(process).collect(), fabric, rng: Rng::with_seed(seed) }
    }

    fn job(&mut self, kind: Kind, count: usize) -> Job {
        let (seed, ranks) = (self.rng.u64(..), self.processes.len());
        Job { seed, kind, ranks, root: 0, count, arithmetic: Arithmetic::Sum32, tag: None }
    }

    fn start_all(&mut self, job: Job) {
        self.processes.iter_mut().for_each(|process| process.start(job));
    }

    fn finish(&mut self) {
        for turn in 1..1_000_000 {
            if !self.processes.iter().any(Process::is_waiting) {
                return;
            }
            let process = self.rng.choice(&mut self.processes).unwrap();
            process.progress();
            if turn % 5000 == 0 {
                process.executor.investigate(1);
            }
        }
        panic!("the calls hang");
    }

    fn errors(&self) -> Vec<ErrorKind> {
        let runs = self.processes.iter().flat_map(|process| &process.runs);
        runs.filter_map(|run| Some(run.result.as_ref()?.as_ref().err()?.kind())).collect()
    }

    /// All leave together, and nothing may remain of them.
    fn close(mut self) {
        let mut all_have_left = || {
            let ranks = self.processes.iter_mut();
            ranks.map(|it| it.tagged().take_leave()).filter(|has_left| !has_left).count() == 0
        };
        assert!((0..100_000).any(|_| all_have_left()), "leaving hangs");
        let runs = Vec::from_iter(self.processes.into_iter().flat_map(|process| process.runs));
        assert!(runs.iter().all(|run| run.memory.iter().all(|&byte| byte == REUSED)));
        let fabric = self.fabric.borrow();
        assert_eq!((fabric.requests(), fabric.unreceived(), fabric.freed), (0, 0, 0));
    }
}

#[test]
fn every_collective_is_right_at_every_length() {
    let mut transfers = 0;
    for seed in 0..12 {
        let mut world = World::new(seed, 2 + seed as u32 % 4, [1, 3, 32767][seed as usize % 3]);
        for kinds in Kind::ALL.chunks(3) {
            for &kind in kinds {
                let counts = [0, 1, 300, LONGEST_PAYLOAD, LONGEST_PAYLOAD + 1, TRANSFER_FROM];
                let count = world.rng.choice(counts).unwrap() / if kind.reduces() { 2 } else { 1 };
                let job = Job { root: seed as usize % 2, ..world.job(kind, count) };
                world.start_all(job);
            }
            world.finish();
        }
        assert_eq!(world.errors(), []);
        transfers += world.fabric.borrow().transfers;
        world.close();
    }
    assert!(transfers > 100, "only {transfers} transfers");
}

#[test]
fn a_short_message_is_one_of_the_network_and_a_long_one_two() {
    for (bytes, messages) in [(1, 1), (LONGEST_PAYLOAD, 1), (TRANSFER_FROM, 2)] {
        let mut world = World::new(0, 2, 32767);
        let job = world.job(Kind::Bcast, bytes);
        world.start_all(job);
        world.finish();
        assert_eq!(world.fabric.borrow().messages, messages, "{bytes} bytes");
        world.close();
    }
}

/// The network buffers all of the root's sends, whose receives are then posted in reverse.
#[test]
fn a_tag_is_not_used_again_while_its_last_message_may_be_unreceived() {
    let mut world = World::new(1, 2, 2);
    world.fabric.borrow_mut().eager_up_to = usize::MAX;
    for round in 1..=3 {
        let tagged = |tag| Job { tag: Some(tag), ..world.job(Kind::Bcast, 2 * TRANSFER_FROM) };
        let jobs = Vec::from_iter((0..5).map(tagged));
        for &job in &jobs {
            world.processes[0].start(job);
            world.finish();
        }
        for &job in jobs.iter().rev() {
            world.processes[1].start(job);
            world.finish();
        }
        let barrier = world.job(Kind::Barrier, 0);
        world.start_all(barrier);
        world.finish();
        assert_eq!(world.fabric.borrow().transfers, 2 * round);
    }
    assert_eq!(world.errors(), []);
    world.close();
}

/// Rank 1 has ended the second call, and would start the first only after hearing from rank 0.
#[test]
fn a_call_does_not_wait_for_the_packets_of_one_that_its_peer_has_not_started() {
    let mut world = World::new(5, 2, 32767);
    world.fabric.borrow_mut().eager_up_to = 1000;
    let [late, prompt] =
        [(1, 5000), (2, 8)].map(|(tag, len)| Job { tag: Some(tag), ..world.job(Kind::Bcast, len) });
    world.processes[0].start(prompt);
    (0..3).for_each(|_| world.processes[0].start(late));
    world.processes[1].start(prompt);
    (0..100).for_each(|_| world.processes[1].progress());
    (0..100).for_each(|_| world.processes[0].progress());
    assert!(world.processes.iter().all(|it| it.runs[0].result == Some(Ok(()))));
    assert!(world.processes[0].runs[3].result.is_none());

    (0..3).for_each(|_| world.processes[1].start(late));
    world.finish();
    assert_eq!(world.errors(), []);
    world.close();
}

#[test]
fn thousands_of_calls_may_be_outstanding() {
    let mut world = World::new(2, 3, 32767);
    let jobs = Vec::from_iter((0..1500).map(|_| world.job(Kind::Allreduce, 2)));
    for process in 0..3 {
        jobs.iter().for_each(|&job| world.processes[process].start(job));
    }
    world.finish();
    assert_eq!(world.errors(), []);
    assert!(world.fabric.borrow().most_tested <= 2 * TESTED);
    world.close();
}

#[test]
fn a_mismatch_fails_a_call_whose_transfers_are_posted_and_no_other() {
    for seed in 0..20 {
        let mut world = World::new(seed, 3, 32767);
        let [before, wrong, after] = [(); 3].map(|()| world.job(Kind::Allgather, TRANSFER_FROM));
        world.start_all(before);
        for (rank, process) in world.processes.iter_mut().enumerate() {
            process.start(Job { count: wrong.count + 64 * usize::from(rank == 1), ..wrong });
        }
        assert!(world.fabric.borrow().transfers >= 6);
        world.start_all(after);
        world.finish();
        assert_eq!(world.errors(), [ErrorKind::InvalidParam; 3]);
        assert!(world.processes.iter().all(|it| matches!(it.runs[1].result, Some(Err(_)))));
        world.close();
    }
}

#[test]
fn an_error_of_the_network_fails_the_call() {
    for count in [1, TRANSFER_FROM] {
        let mut world = World::new(3, 2, 32767);
        world.fabric.borrow_mut().refuses_sends = true;
        let job = world.job(Kind::Allgather, count);
        world.start_all(job);
        world.finish();
        assert_eq!(world.errors(), [ErrorKind::Io; 2]);
    }
}

#[test]
fn nobody_hangs_on_a_peer_that_has_left() {
    let mut world = World::new(4, 2, 32767);
    world.fabric.borrow_mut().eager_up_to = LONGEST_PAYLOAD;
    let [first, second] = [1, TRANSFER_FROM].map(|count| world.job(Kind::Allgather, count));
    world.start_all(first);
    world.finish();
    world.processes.pop();

    let (stayer, start) = (&mut world.processes[0], Instant::now());
    stayer.start(second);
    while stayer.is_waiting() {
        assert!(start.elapsed() < 30 * PATIENCE, "the call hangs");
        std::thread::sleep(Duration::from_millis(10));
        stayer.executor.investigate(1);
        stayer.progress();
    }
    assert_eq!(world.errors(), [ErrorKind::Io]);
    world.processes.clear();
    assert_eq!(world.fabric.borrow().requests(), 0);
}
