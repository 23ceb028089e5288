//! What a rank holds for a peer that runs ahead of it stays within the budget.

use super::engine;
use super::job::{Arithmetic, Job};
use super::network::{Network, Port, Weather};
use super::world::{Process, World};
use crate::algos::{Kind, Machine};
use crate::engine::matching::Key;
use crate::engine::stash::Stash;
use crate::engine::wire::{CallId, Header, Signature};
use crate::engine::{Members, Peer, Team};
use crate::topo::{Rank, RankMap};
use alloc::rc::Rc;
use alloc::vec::Vec;

/// Rank 0 broadcasts three budgets' worth, with so many calls outstanding, while rank 1 only polls.
fn run_ahead(bytes: usize, outstanding: usize) {
    let (room, longest_packet, pull_from) = (8, 16 << 10, usize::MAX);
    let weather = Weather { room, longest_packet, ragged: false, pull_from, failed_pulls: 0.0 };
    let network = Network::new(0, weather, &[0, 0]);
    let calls = 3 * Stash::BUDGET / (bytes + Stash::OVERHEAD);
    let process = |me| {
        let port = Port::new(&network, Peer(me));
        let mut process = Process::new(engine(port, Machine::default(), Vec::new()));
        let team = Rc::new(Team::new(1, Rank(me), Members::first(2), RankMap::one_node(2, false)));
        let (kind, arithmetic) = (Kind::Bcast, Arithmetic::Sum32);
        let job = |seed| Job { seed, kind, ranks: 2, root: 0, count: bytes, arithmetic, tag: None };
        (0..calls).for_each(|number| process.add(number, job(number as u64), &team, 1));
        process
    };
    let mut world = World { processes: [0, 1].map(process).into(), network };

    let mut started = [0; 2];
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
    for _ in 0..calls * bytes.div_ceil(longest_packet) {
        turn(&mut world, 0, outstanding);
        world.processes[1].engine.sweep();
    }
    // An offer weighs something too, but there is only one for each window under way.
    let offers = 2 * outstanding.min(calls) * Stash::OVERHEAD;
    let stashed = world.processes[1].engine.protocol.channels[0].stashed;
    assert!((Stash::BUDGET..Stash::BUDGET * 3 / 2 + offers).contains(&stashed), "{stashed} bytes");

    for _ in 0..4 * calls * bytes.div_ceil(longest_packet) {
        turn(&mut world, 1, 1);
        turn(&mut world, 0, outstanding);
    }
    assert!(world.requests().all(|(_, request)| request.results == [Ok(())]));
    world.processes[0].engine.sweep();
    assert!(!world.processes[0].engine.protocol.channels[1].paused);
}

#[test]
fn a_root_that_runs_ahead_is_paused_and_resumed() {
    run_ahead(400, 1);
    run_ahead(300 << 10, 1);
}

#[test]
fn a_pause_also_holds_back_what_is_queued() {
    run_ahead(2000, usize::MAX);
    run_ahead(100 << 10, usize::MAX);
}

#[test]
fn a_short_early_message_does_not_hold_a_long_buffer() {
    let mut stash = Stash::default();
    let mut add_and_take = |len: usize| {
        let header = Header::data(CallId(1), Signature::default(), 0, 0, len as u32);
        let key = Key::message(Peer(0), &header);
        stash.add(key, &header, &alloc::vec![0; len]).unwrap();
        let mut early = stash.take_whole(&key).unwrap();
        let address = early.payload().addr();
        stash.recycle(early);
        address
    };
    let [long, short, long_again] = [1 << 20, 8, 1 << 20].map(&mut add_and_take);
    assert!(short != long && long_again == long);
}

#[test]
fn a_packet_longer_than_its_message_leaves_nothing_in_the_stash() {
    let (mut stash, header) =
        (Stash::default(), Header::data(CallId(1), Signature::default(), 0, 0, 8));
    let key = Key::message(Peer(0), &header);
    assert!(stash.add(key, &header, &[0; 9]).is_err());
    assert!(!stash.contains(&key));
}
