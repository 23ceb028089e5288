//! What a rank holds and does is bounded: its unexpected messages, and the work of a short call.

use super::executor;
use super::job::{Arithmetic, Job};
use super::network::{Conditions, Network, Port};
use super::world::{Process, World};
use crate::algos::{Kind, Machine};
use crate::engine::p2p::credit::{Budget, CAP, OVERHEAD};
use crate::engine::{Members, Peer, Team};
use crate::error::{ErrorKind, error};
use crate::hash::mix;
use crate::topo::{Rank, RankMap};
use alloc::rc::Rc;
use alloc::string::ToString;
use alloc::vec::Vec;

/// Each of `ranks` on one host has `calls` requests for the same collective.
fn world_of(ranks: u32, calls: usize, kind: Kind, count: usize) -> World {
    let network = Network::new(0, Conditions::PLAIN, &alloc::vec![0; ranks as usize]);
    let process = |me| {
        let port = Port::new(&network, Peer(me));
        let mut process = Process::new(executor(port, Machine::default(), Vec::new()));
        let map = RankMap::one_node(ranks, false);
        let team = Rc::new(Team::new(1, Rank(me), Members::first(ranks), map));
        let (ranks, arithmetic) = (ranks as usize, Arithmetic::Sum32);
        let job = |seed| Job { seed, kind, ranks, root: 0, count, arithmetic, tag: None };
        (0..calls).for_each(|number| process.add(number, job(number as u64), &team, 1));
        process
    };
    World { processes: (0..ranks).map(process).collect(), network }
}

/// The bytes of the eager messages that a process holds.
fn unexpected(process: &Process) -> u32 {
    let eager = process.executor.runner.p2p.unexpected().filter(|(_, header)| header.has_data());
    eager.map(|(_, header)| header.rest + OVERHEAD).sum()
}

/// The others of 4 ranks give three windows' worth, with so many calls outstanding, to a root that
/// only polls. Then it catches up.
fn run_ahead(bytes: usize, outstanding: usize) {
    let window = Budget::new(4).first_window;
    let calls = 3 * window as usize / (bytes + OVERHEAD as usize);
    let (mut world, mut started) = (world_of(4, calls, Kind::Gatherv, bytes), [0; 4]);
    let mut turn = |world: &mut World, peer: usize, most: usize| {
        let process = &mut world.processes[peer];
        while started[peer] < calls
            && started[peer].checked_sub(most).is_none_or(|at| process.requests[at].is_done())
        {
            process.start(started[peer]);
            started[peer] += 1;
        }
        world.progress(peer);
    };
    let turns = 2 * calls * bytes.div_ceil(Conditions::PLAIN.longest_packet);
    for _ in 0..turns {
        (1..4).for_each(|peer| turn(&mut world, peer, outstanding));
        world.processes[0].executor.investigate(1);
    }
    let held = unexpected(&world.processes[0]);
    assert!((window..=3 * window).contains(&held), "{held} bytes");

    for _ in 0..4 * turns {
        turn(&mut world, 0, 1);
        (1..4).for_each(|peer| turn(&mut world, peer, outstanding));
    }
    assert!(world.requests().all(|(_, request)| request.results == [Ok(())]));
    assert_eq!(unexpected(&world.processes[0]), 0);
}

#[test]
fn ranks_that_run_ahead_get_no_further_than_their_credit() {
    run_ahead(4000, 1);
    run_ahead(100 << 10, 1);
    run_ahead(4000, usize::MAX);
    run_ahead(100 << 10, usize::MAX);
}

#[test]
fn the_windows_of_any_number_of_peers_stay_under_the_cap() {
    for peers in [1, 2, 15, 16, 17, 1000, 1 << 24] {
        let Budget { first_window, reserve } = Budget::new(peers);
        assert!(u64::from(first_window) * u64::from(peers) + u64::from(reserve) <= CAP.into());
    }
}

/// Rank 1's message is there, so rank 0's call ends in its start, with nothing posted or queued.
fn assert_takes_fast_path(world: &mut World, call: usize) {
    world.processes[1].start(call);
    world.processes[0].start(call);
    let executor = &world.processes[0].executor;
    assert!(executor.has_finished() && !executor.is_waiting());
    assert_eq!(executor.runner.p2p.unexpected().count(), 0);
    (0..2).for_each(|peer| world.progress(peer));
    assert!(world.parts(call).all(|(_, request)| request.results == [Ok(())]));
}

#[test]
fn a_short_call_takes_the_fast_path_also_after_a_failure() {
    let mut world = world_of(2, 3, Kind::Allreduce, 2);
    assert_takes_fast_path(&mut world, 0);

    for peer in [1, 0] {
        world.processes[peer].start(1);
        world.processes[peer].fail(1, error!(TimedOut, "planted"));
    }
    for peer in 0..2 {
        world.processes[peer].executor.investigate(1);
        world.collect(peer);
    }
    assert!(world.parts(1).any(|(_, request)| request.results[0].is_err()));
    assert_takes_fast_path(&mut world, 2);
}

#[test]
fn more_failures_at_once_than_are_remembered_leave_no_step_behind() {
    const CALLS: usize = 70_000;
    let mut world = world_of(2, CALLS, Kind::Gather, 1);
    (0..CALLS).for_each(|call| world.processes[0].start(call));
    let executor = &mut world.processes[0].executor;
    let tasks = executor.describe_waits().into_keys();
    executor.fail_each(tasks.map(|task| (task, error!(TimedOut, "planted"))));
    assert_eq!(executor.runner.p2p.waiting().count(), 0);
}

#[test]
fn a_rank_that_is_far_behind_hears_of_every_failure() {
    const CALLS: usize = 70_000;
    let mut world = world_of(2, CALLS, Kind::Gather, 1);
    // Without credit, the other rank's send waits for the root.
    world.processes[1].executor.runner.p2p.set_budget(Budget { first_window: 0, reserve: 0 });
    for call in 0..CALLS {
        world.processes[0].start(call);
        world.processes[0].fail(call, error!(TimedOut, "planted"));
        world.processes[1].executor.poll_all();
    }
    world.processes[1].start(0);
    world.progress(1);
    let results = &world.processes[1].requests[0].results;
    assert_eq!(results[0].as_ref().map_err(|error| error.kind()), Err(ErrorKind::TimedOut));
}

/// Rank 0 gives each call up, but has sent its part, so rank 1 has ended the call before it hears.
#[test]
fn aborts_of_calls_that_have_ended_are_forgotten() {
    const CALLS: usize = 300;
    let mut world = world_of(2, CALLS, Kind::Allreduce, 1);
    for call in 0..CALLS {
        world.processes[0].start(call);
        world.processes[0].fail(call, error!(TimedOut, "planted"));
        world.processes[1].start(call);
        for peer in 0..2 {
            world.processes[peer].executor.investigate(1);
            world.collect(peer);
        }
        assert_eq!(world.processes[1].requests[call].results, [Ok(())]);
        assert!(world.processes[1].executor.runner.p2p.failures.aborted_calls() < 100);
    }
}

/// The root broadcasts on one team after another, which the other rank only destroys.
#[test]
fn messages_of_destroyed_teams_are_dropped_and_those_of_later_ones_are_kept() {
    const TEAMS: u64 = 600;
    let mut world = world_of(2, 0, Kind::Bcast, 0);
    let team = |key, me| {
        let map = RankMap::one_node(2, false);
        Rc::new(Team::new(mix(1, key), Rank(me), Members::first(2), map))
    };
    let job = |seed| {
        let (arithmetic, tag) = (Arithmetic::Sum32, (seed % 2 == 0).then_some(seed));
        Job { seed, kind: Kind::Bcast, ranks: 2, root: 0, count: 3000, arithmetic, tag }
    };
    for key in 0..=TEAMS {
        world.processes[0].add(key as usize, job(key), &team(key, 0), 1);
        world.processes[0].start(key as usize);
        world.progress(0);
        let executor = &mut world.processes[1].executor;
        executor.investigate(1);
        if key > 0 {
            executor.leave(&team(key, 1));
        }
        assert!(unexpected(&world.processes[1]) < 64 << 10);
    }
    assert!(world.processes[0].requests.iter().all(|request| request.results == [Ok(())]));
    world.processes[1].add(0, job(0), &team(0, 1), 1);
    world.processes[1].start(0);
    world.progress(1);
    assert_eq!(world.processes[1].requests[0].results, [Ok(())]);
}

/// Only rank 0 waits for the last rank. The others wait for their predecessors, on other teams.
#[test]
fn a_death_is_known_to_all_of_a_large_job() {
    const RANKS: u32 = 100;
    let (mut world, dead) = (world_of(RANKS, 0, Kind::Bcast, 0), RANKS - 1);
    world.leave(dead as usize);
    for me in 0..dead {
        let members = [(me + dead) % RANKS, me, dead].map(Peer);
        let members: Members = members.into_iter().take(if me == 0 { 2 } else { 3 }).collect();
        let (ranks, arithmetic) = (members.len(), Arithmetic::Sum32);
        let team = Team::new(mix(1, me.into()), Rank(1), members, RankMap::one_node(ranks, false));
        let job = Job {
            seed: 0,
            kind: Kind::Bcast,
            ranks: ranks as usize,
            root: 0,
            count: 1,
            arithmetic,
            tag: None,
        };
        world.processes[me as usize].add(me as usize, job, &Rc::new(team), 1);
        world.processes[me as usize].start(0);
    }
    world.processes[0].executor.investigate(1);
    for peer in (0..dead as usize).rev().cycle().take(4 * RANKS as usize) {
        world.processes[peer].executor.poll_all();
        world.collect(peer);
    }
    for (_, request) in world.requests() {
        assert!(request.results[0].as_ref().unwrap_err().to_string().contains("rank 99 has died"));
    }
}
