//! Random jobs on random teams, at random paces, with and without faults.
//!
//! `UCC_CHAOS=SEED` replays one case, and `UCC_CHAOS=SEED,SECONDS` goes on from it for that long.

use super::job::{Arithmetic, Job};
use super::network::{Conditions, Network, Port, Route};
use super::world::{Process, Request, World};
use super::{executor, std};
use crate::algos::{Kind, Machine, Rule, algorithms};
use crate::engine::p2p::credit::Budget;
use crate::engine::{Peer, Team};
use crate::error::{ErrorKind, error};
use crate::topo::{Location, Rank, RankMap};
use alloc::collections::BTreeSet;
use alloc::rc::Rc;
use alloc::string::ToString;
use alloc::vec::Vec;
use fastrand::Rng;
use std::time::Instant;

const CASES: u64 = 1000;

/// A process has this many jobs under way at most, and finishes them before it begins the next.
const BATCH: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    None,
    Timeouts,
    Death,
    /// Connections lose data, and living peers are out of reach.
    Outages,
    /// One rank makes another call than the rest, in the job with this number.
    Disagreement(usize),
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn some_world(rng: &mut Rng, segment: usize) -> (World, Vec<u32>) {
    let (peers, host_count) = (pick(rng, &[1, 2, 2, 3, 3, 4, 5, 6, 8, 11]), rng.u32(1..=3));
    let hosts: Vec<u32> = (0..peers).map(|_| rng.u32(..host_count)).collect();
    let conditions = Conditions {
        room: pick(rng, &[1, 2, 3, 63]),
        longest_packet: pick(rng, &[segment / 3, segment, 1 << 20]),
        ragged: rng.bool(),
        handle_from: pick(rng, &[1, segment / 2, usize::MAX]),
        transfer_from: pick(rng, &[1, segment / 2, usize::MAX]),
        transfers_device_memory: rng.bool(),
        failed_reads: pick(rng, &[0.0, 0.3, 1.0]),
    };
    let force =
        |kind: Kind| Rule::force(kind.bit(), &rng.usize(..=algorithms(kind).count()).to_string());
    let rules = Kind::ALL.map(force);
    let machine = Machine { long: 2 * segment, ..Machine::with_segments(segment) };
    let (network, checks_calls) = (Network::new(rng.u64(..), conditions, &hosts), rng.u8(..3) == 0);
    let (first_window, reserve) = (pick(rng, &[0, 300, 2000, 1 << 20]), pick(rng, &[0, 5000]));
    let has_gpus = rng.u8(..3) == 0;
    let process = |peer| {
        let mut executor = executor(Port::new(&network, Peer(peer)), machine, rules.to_vec());
        executor.checks_calls = checks_calls;
        executor.assume_own_cores();
        executor.runner.p2p.set_budget(Budget { first_window, reserve });
        let mut process = Process::new(executor);
        process.gpu = has_gpus.then(|| network.borrow().gpus[peer as usize].clone());
        process
    };
    (World { processes: (0..peers).map(process).collect(), network }, hosts)
}

/// Each member's view of one team.
fn some_team(rng: &mut Rng, hosts: &[u32]) -> Vec<Rc<Team>> {
    let mut peers: Vec<_> = (0..hosts.len() as u32).map(Peer).collect();
    if rng.bool() {
        rng.shuffle(&mut peers);
        peers.truncate(rng.usize(1..=hosts.len()));
    }
    let locate = |peer: &Peer| Location {
        l3: Some(peer.0 as u16 % 2),
        ..Location::on_host(hosts[peer.index()])
    };
    let locations: Vec<_> = peers.iter().map(locate).collect();
    let (key, map) = (rng.u64(..), RankMap::new(&locations, rng.bool(), rng.bool()));
    let view = |me| Rc::new(Team::new(key, Rank(me), peers.iter().copied().collect(), map.clone()));
    (0..peers.len() as u32).map(view).collect()
}

fn some_job(rng: &mut Rng, ranks: usize, segment: usize, number: usize) -> Job {
    let (kind, odd) = (pick(rng, &Kind::ALL), Arithmetic::Custom(pick(rng, &[1, 3, 12, 67])));
    let arithmetic =
        pick(rng, &[Arithmetic::Sum32, Arithmetic::Average32, Arithmetic::Maxloc, odd]);
    let most = pick(rng, &[0, 3, 9, segment, 3 * segment, segment * ranks]);
    let count = rng.usize(..=if kind.reduces() { most.div_ceil(4) } else { most });
    // The jobs of a batch start in any order, so they need different tags.
    let tag = rng.bool().then_some((number % BATCH) as u64);
    Job { seed: rng.u64(..), kind, ranks, root: rng.usize(..ranks), count, arithmetic, tag }
}

fn altered(rng: &mut Rng, job: Job) -> Job {
    match rng.u8(..4) {
        0 => Job { kind: pick(rng, &Kind::ALL), ..job },
        1 => Job { root: rng.usize(..job.ranks), ..job },
        2 if job.arithmetic == Arithmetic::Sum32 => {
            Job { arithmetic: Arithmetic::Average32, ..job }
        }
        _ => Job { count: pick(rng, &[0, job.count + 1, 2 * job.count]), ..job },
    }
}

struct Case {
    rng: Rng,
    world: World,
    fault: Fault,
    /// How likely each process is to take its turn.
    paces: Vec<f32>,
    /// Whether processes investigate at any time, or only once all else has stopped.
    suspicious: bool,
    /// Whether those that have finished stay, so that nobody can take them for dead.
    all_stay: bool,
}

impl Case {
    fn new(seed: u64, fault: fn(&mut Rng) -> Fault) -> Self {
        let mut rng = Rng::with_seed(seed);
        let (segment, fault) = (pick(&mut rng, &[64, 100, 512]), fault(&mut rng));
        let (mut world, hosts) = some_world(&mut rng, segment);
        let teams: Vec<_> = (0..rng.u8(1..=3)).map(|_| some_team(&mut rng, &hosts)).collect();
        for number in 0..rng.usize(BATCH..=3 * BATCH) {
            let views = &teams[rng.usize(..teams.len())];
            let job = some_job(&mut rng, views.len(), segment, number);
            let (runs, odd_one) = (pick(&mut rng, &[1, 1, 3]), rng.usize(..views.len()));
            for team in views {
                let differs = fault == Fault::Disagreement(number) && team.me.index() == odd_one;
                let job = if differs { altered(&mut rng, job) } else { job };
                world.processes[team.members.peer(team.me).index()].add(number, job, team, runs);
            }
        }
        let paces = hosts.iter().map(|_| pick(&mut rng, &[1.0, 1.0, 0.5, 0.05])).collect();
        let all_stay = fault == Fault::Outages || (fault != Fault::None && rng.bool());
        Self { suspicious: rng.bool(), all_stay, rng, world, fault, paces }
    }

    /// Starts one of the runs that a process could start now, and says whether there was any.
    fn post(&mut self, peer: usize) -> bool {
        let requests = &self.world.processes[peer].requests;
        let batch = requests.iter().find(|it| !it.is_done()).map(|it| it.number / BATCH);
        let is_due = |it: &Request| Some(it.number / BATCH) == batch && it.can_start();
        let due: Vec<_> = (0..requests.len()).filter(|&at| is_due(&requests[at])).collect();
        let Some(index) = self.rng.choice(due) else { return false };
        self.world.processes[peer].start(index);
        self.world.progress(peer);
        true
    }

    /// Whether a process still calls progress. Only a failure may leave it something to send.
    fn is_active(&self, peer: usize) -> bool {
        let process = &self.world.processes[peer];
        let owes = self.fault != Fault::None && !process.gone && process.executor.is_busy();
        process.is_waiting() || owes
    }

    fn take_turn(&mut self, peer: usize) {
        let chance = self.rng.u32(..1000);
        if chance >= 800 {
            self.post(peer);
        }
        let (active, process) = (self.is_active(peer), &mut self.world.processes[peer]);
        let running = |at: &usize| process.requests[*at].is_running();
        match chance {
            _ if process.requests.iter().all(Request::is_done)
                && chance < 100
                && !self.all_stay =>
            {
                return self.world.leave(peer);
            }
            _ if !active => return,
            0..3 if self.fault == Fault::Death => return self.world.leave(peer),
            0..10 if self.fault == Fault::Timeouts => {
                let running: Vec<_> = (0..process.requests.len()).filter(running).collect();
                if let Some(index) = self.rng.choice(running) {
                    process.fail(index, error!(TimedOut, "at random"));
                }
            }
            0..20 if self.fault == Fault::Outages => {
                let other = Peer(self.rng.u32(..self.paces.len() as u32));
                self.world.network.borrow_mut().disturb(Peer(peer as u32), other);
            }
            20..50 if self.suspicious => process.executor.investigate(1),
            50..70 => process.executor.poll_all(),
            _ => _ = process.executor.progress(),
        }
        self.world.collect(peer);
    }

    /// Grows whenever anything happens.
    fn events(&self) -> u64 {
        let runs = self.world.requests().map(|(_, it)| it.started + it.results.len());
        self.world.network.borrow().events + runs.sum::<usize>() as u64
    }

    /// Lets every process do all that a long wait would make it do, and says whether that helped.
    fn wait_long(&mut self) -> bool {
        let before = self.events();
        self.world.network.borrow_mut().advance(1.0);
        for peer in 0..self.paces.len() {
            if !self.world.processes[peer].gone && !self.post(peer) && self.is_active(peer) {
                let executor = &mut self.world.processes[peer].executor;
                if self.fault == Fault::None {
                    executor.poll_all()
                } else {
                    executor.investigate(1)
                }
                self.world.progress(peer);
            }
        }
        self.events() > before
    }

    /// Ranks that disagree may wait for each other in vain, if their messages never meet.
    fn time_out_unnoticed_disagreement(&mut self) -> bool {
        let Fault::Disagreement(number) = self.fault else { return false };
        let parts = || self.world.parts(number);
        let Some((peer, stuck)) =
            parts().filter(|it| it.1.is_running()).min_by_key(|it| it.1.started)
        else {
            return false;
        };
        let noticed = parts().any(|(peer, it)| {
            let error = it.results.get(stuck.started - 1).and_then(|result| result.as_ref().err());
            !self.world.processes[peer].gone
                && error.is_some_and(|error| error.kind() == ErrorKind::InvalidParam)
        });
        if noticed || self.world.processes[peer].executor.checks_calls {
            return false;
        }
        let process = &mut self.world.processes[peer];
        let index = process.requests.iter().position(|it| it.number == number).unwrap();
        process.fail(index, error!(TimedOut, "in vain"));
        self.world.collect(peer);
        true
    }

    fn run(&mut self) {
        let speed = pick(&mut self.rng, &[1.0, 0.3, 0.05]);
        loop {
            let before = self.events();
            for _ in 0..8 * self.paces.len() {
                let peer = self.rng.usize(..self.paces.len());
                if !self.world.processes[peer].gone && self.rng.f32() < self.paces[peer] {
                    self.take_turn(peer);
                    self.world.network.borrow_mut().advance(speed);
                }
            }
            if self.events() == before
                && !self.wait_long()
                && !self.wait_long()
                && !self.time_out_unnoticed_disagreement()
            {
                return;
            }
        }
    }

    fn judge(&self) {
        self.world.assert_untouched();
        for (peer, request) in self.world.requests() {
            let (process, job) = (&self.world.processes[peer], request.job);
            let waits = process.executor.describe_waits();
            assert!(process.gone || request.is_done(), "{peer} hangs in {job:?}: {waits:?}");
            for error in request.results.iter().filter_map(|result| result.as_ref().err()) {
                let has_gone = |peer: Peer| self.world.processes[peer.index()].gone;
                let lacks_a_member = request.team.members.iter().any(has_gone);
                assert!(lacks_a_member || !error.to_string().contains("died"), "{peer}: {error}");
                // A process that leaves after a failure may take its last word with it.
                let excused = match self.fault {
                    Fault::None => false,
                    _ if error.kind() == ErrorKind::Io && lacks_a_member => true,
                    Fault::Outages => error.kind() == ErrorKind::Io,
                    Fault::Timeouts => error.kind() == ErrorKind::TimedOut,
                    Fault::Death => false,
                    Fault::Disagreement(number) => number == request.number,
                };
                assert!(excused, "{peer} failed in {job:?}: {error}");
            }
        }
        let leaves_nothing = matches!(self.fault, Fault::None | Fault::Outages);
        for process in self.world.processes.iter().filter(|_| leaves_nothing) {
            assert!(process.executor.runner.p2p.failures.losses.is_empty());
            assert_eq!(
                process.executor.runner.p2p.unexpected().count(),
                0,
                "messages were left over"
            );
        }
    }
}

/// Says how to replay the case that a panic ends.
struct Replay(u64);

impl Drop for Replay {
    fn drop(&mut self) {
        if std::thread::panicking() {
            std::eprintln!("to replay this case, set UCC_CHAOS={}", self.0);
        }
    }
}

/// Runs the cases, which must take all these `routes` unless they are replayed.
fn explore(routes: &[Route], fault: fn(&mut Rng) -> Fault) {
    let setting = std::env::var("UCC_CHAOS").ok();
    let numbers = setting.iter().flat_map(|text| text.split(','));
    let numbers: Vec<u64> = numbers.map(|it| it.parse().expect("UCC_CHAOS=SEED,SECONDS")).collect();
    let (seeds, seconds) = match numbers[..] {
        [] => (0..=CASES, u64::MAX),
        [seed] => (seed..=seed, u64::MAX),
        [seed, seconds, ..] => (seed..=u64::MAX, seconds),
    };
    let (began, mut missed) = (Instant::now(), BTreeSet::from_iter(routes));
    for seed in seeds.take_while(|_| began.elapsed().as_secs() < seconds) {
        let _replay = Replay(seed);
        let mut case = Case::new(seed, fault);
        case.run();
        case.judge();
        missed.retain(|route| !case.world.network.borrow().routes.contains(route));
    }
    assert!(missed.is_empty() || setting.is_some(), "no case took {missed:?}");
}

#[test]
fn every_rank_gets_the_right_answer() {
    use Route::*;
    let routes =
        [Eager, Credit, Cts, Cma, Mapped, Cooperative, Ipc, Kernel, Transfer, DeviceTransfer];
    explore(&routes, |_| Fault::None);
}

#[test]
fn timeouts_end_only_their_own_calls() {
    explore(&[Route::Cancelled, Route::Discarded], |_| Fault::Timeouts);
}

#[test]
fn survivors_of_a_death_all_end() {
    explore(&[Route::Cancelled], |_| Fault::Death);
}

#[test]
fn outages_end_calls_without_wrong_data_and_nobody_is_called_dead() {
    explore(&[Route::Lost, Route::Unreachable], |_| Fault::Outages);
}

#[test]
fn ranks_that_disagree_get_no_wrong_data() {
    explore(&[Route::Discarded], |rng| Fault::Disagreement(rng.usize(..BATCH)));
}
