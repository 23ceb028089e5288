//! The analysis of made-up jobs, whose times are exact.

use super::analysis::{Analysis, ProcessId};
use super::intake::Source;
use super::waiting::Part;
use super::{summary, trace};
use crate::hash::digest;
use crate::profile::clock::{MICROSECOND as US, MILLISECOND as MS, Offset};
use crate::profile::wire::{Call, Hello, Item, Label, Outcome, Status};
use std::collections::HashMap;
use tinyjson::JsonValue;
use zerocopy::{FromZeros, IntoBytes};

/// Ranks that compute, and make blocking calls that take 10 µs once the last has come.
struct Job {
    analysis: Analysis,
    now: Vec<u64>,
    calls: u64,
}

fn hello(rank: u32, size: u32) -> Hello {
    Hello { process: rank.into(), rank, size: size.into(), ..Hello::new_zeroed() }
}

impl Job {
    fn new(size: u32) -> Self {
        let mut analysis = Analysis::new(true);
        (0..size).for_each(|rank| _ = analysis.admit(&hello(rank, size), "node".into()));
        Self { analysis, now: vec![MS; size as usize], calls: 0 }
    }

    fn work(&mut self, rank: ProcessId, time: u64) {
        self.now[rank] += time;
    }

    fn next_call(&mut self, members: &[ProcessId]) -> Call {
        let team = digest(members);
        let ranks = members.iter().map(|&rank| rank as u32).collect();
        self.analysis.describe_team(team, String::new(), ranks);
        self.calls += 1;
        let (name, id, source) = (Label::new("allreduce"), digest(self.calls), u32::MAX);
        Call { name, id, team, source, outcome: Outcome::DONE, ..Call::new_zeroed() }
    }

    fn add(&mut self, rank: ProcessId, call: Call, end: u64) {
        let start = std::mem::replace(&mut self.now[rank], end);
        self.analysis.add(Part::new(rank, Call { start, end, ..call }, Offset::default()));
    }

    fn allreduce(&mut self, members: &[ProcessId]) {
        let end = members.iter().map(|&rank| self.now[rank]).max().unwrap() + 10 * US;
        let call = self.next_call(members);
        members.iter().for_each(|&rank| self.add(rank, call, end));
    }

    /// The first member is the root, and waits for nobody.
    fn bcast(&mut self, members: &[ProcessId]) {
        let call = Call { source: members[0] as u32, ..self.next_call(members) };
        let sent = self.now[members[0]];
        members.iter().for_each(|&rank| self.add(rank, call, self.now[rank].max(sent) + 10 * US));
    }

    /// The milliseconds of waiting that each rank is blamed for.
    fn blame(&mut self) -> Vec<u64> {
        self.analysis.conclude();
        self.analysis.processes.iter().map(|it| (it.caused as u64 + MS / 2) / MS).collect()
    }

    fn summary(&self) -> String {
        summary::Text { analysis: &self.analysis, has_ranks: true }.to_string()
    }
}

#[test]
fn lateness_that_is_passed_on_is_the_first_rank_s_fault() {
    let mut job = Job::new(4);
    for _ in 0..10 {
        job.work(3, 50 * MS);
        job.allreduce(&[2, 3]);
        job.allreduce(&[0, 1]);
        // By the time that the others wait for rank 2, its own wait is long over.
        (0..4).for_each(|rank| job.work(rank, 200 * MS));
        job.allreduce(&[0, 2]);
        job.allreduce(&[1, 3]);
    }
    assert_eq!(job.blame(), [0, 0, 0, 1500]);
}

#[test]
fn a_rank_that_waited_is_still_blamed_for_its_own_lateness() {
    let mut job = Job::new(3);
    job.work(2, 50 * MS);
    job.allreduce(&[1, 2]);
    job.work(1, 20 * MS);
    job.allreduce(&[0, 1]);
    assert_eq!(job.blame(), [0, 20, 100]);
}

#[test]
fn waits_before_the_last_meeting_excuse_nothing() {
    let mut job = Job::new(3);
    job.work(0, 30 * MS);
    job.work(2, 50 * MS);
    job.allreduce(&[0, 1, 2]);
    job.work(1, 40 * MS);
    job.allreduce(&[0, 1]);
    assert_eq!(job.blame(), [0, 40, 70]);
}

#[test]
fn many_small_waits_are_passed_on_too() {
    let mut job = Job::new(3);
    for _ in 0..1000 {
        job.work(2, MS);
        job.allreduce(&[1, 2]);
        job.allreduce(&[0]);
    }
    job.allreduce(&[0, 1]);
    assert_eq!(job.blame(), [0, 0, 2000]);
}

#[test]
fn a_broadcast_waits_for_its_root_and_a_pipeline_for_its_slow_stage() {
    let mut job = Job::new(4);
    job.work(0, 50 * MS);
    job.work(2, 50 * MS + US);
    job.work(3, 500 * MS);
    job.bcast(&[0, 1, 2, 3]);
    assert_eq!(job.blame(), [50, 0, 0, 0]);

    let mut job = Job::new(4);
    for _ in 0..10 {
        job.work(0, 50 * MS);
        (0..3).for_each(|stage| job.bcast(&[stage, stage + 1]));
    }
    assert_eq!(job.blame(), [1500, 0, 0, 0]);
}

#[test]
fn the_one_slow_rank_of_a_random_job_gets_the_blame() {
    for seed in 0..200 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(3..12);
        let (mut job, slow, mut ranks) =
            (Job::new(size as u32), random.usize(..size), Vec::from_iter(0..size));
        for _ in 0..60 {
            (0..size).for_each(|rank| job.work(rank, if rank == slow { 50 * MS } else { MS }));
            random.shuffle(&mut ranks);
            for team in ranks.chunks_mut(random.usize(2..=size)) {
                team.sort_unstable();
                job.allreduce(team);
            }
        }
        let blame = job.blame();
        assert!(blame[slow] * 10 >= blame.iter().sum::<u64>() * 9, "{seed}: {slow}, {blame:?}");
    }
}

#[test]
fn a_hang_is_followed_to_the_rank_that_is_in_no_call() {
    let mut job = Job::new(4);
    let inner = Call { outcome: Outcome::UNDER_WAY, ..job.next_call(&[2, 3]) };
    let outer = Call { outcome: Outcome::FAILED, ..job.next_call(&[0, 1, 2]) };
    [(0, outer), (1, outer), (2, inner)]
        .into_iter()
        .for_each(|(rank, call)| job.add(rank, call, 1001 * MS));
    assert_eq!(job.blame(), [0, 0, 0, 3000]);
    let words = "ranks 0-1 waited 1.000 s in allreduce on ranks 0-2 for rank 3 (node, pid 0)";
    assert!(job.summary().contains(words), "{}", job.summary());
}

#[test]
fn a_rank_that_had_left_a_call_before_it_hung_is_not_blamed() {
    let mut job = Job::new(3);
    let call = job.next_call(&[0, 1, 2]);
    job.add(2, call, 2 * MS);
    job.analysis.advance(std::iter::empty(), 200 * MS);
    assert_eq!(job.analysis.analysed, 1);
    job.work(0, 500 * MS);
    job.add(0, Call { outcome: Outcome::UNDER_WAY, ..call }, 1501 * MS);
    assert_eq!(job.blame(), [0, 1000, 0]);
}

#[test]
fn a_rank_that_is_stopped_within_a_call_is_blamed_for_the_hang() {
    let mut job = Job::new(3);
    let call = Call { outcome: Outcome::UNDER_WAY, ..job.next_call(&[0, 1, 2]) };
    [1001, 11, 1001].into_iter().enumerate().for_each(|(rank, end)| job.add(rank, call, end * MS));
    assert_eq!(job.blame(), [0, 2000, 0]);
    assert!(job.summary().contains("ranks 0, 2 waited 1.000 s"), "{}", job.summary());
}

#[test]
fn a_wait_is_found_although_the_clocks_put_the_last_start_after_its_end() {
    let mut job = Job::new(2);
    job.analysis.processes[1].clock = 1;
    let call = job.next_call(&[0, 1]);
    job.add(0, call, 51 * MS + 10 * US);
    // The clocks agree, but a slow way there makes it seem that they are 400 µs apart.
    let offset = Offset::of_round_trip([0, 900 * US, MS]);
    job.analysis.add(Part::new(1, Call { start: 51 * MS, end: 52 * MS, ..call }, offset));
    assert_eq!(job.blame(), [0, 50]);
}

#[test]
fn endless_teams_and_calls_take_bounded_room_and_all_count() {
    const CALLS: u64 = 600_000;
    let mut job = Job::new(1);
    let call = job.next_call(&[0]);
    for team in 1..=CALLS {
        job.analysis.describe_team(team, String::new(), [0].into_iter().collect());
        job.add(0, Call { id: team, team, ..call }, MS + team);
    }
    job.analysis.conclude();
    let Analysis { teams, rows, timeline: Some(timeline), .. } = &job.analysis else { panic!() };
    assert!(teams.len() <= 1 << 14 && rows.len() <= 1 << 14);
    assert_eq!(rows.values().map(|row| row.calls).sum::<u128>(), CALLS.into());
    assert_eq!((timeline.first.len() + timeline.last.len(), timeline.left_out), (400_000, 200_000));
    assert!(job.summary().lines().count() < 60);
}

#[test]
fn slices_nest_and_text_stays_text() {
    const NAME: &str = "\"}]\\\n\u{1b}[2J<b>é";
    let (mut job, mut random) = (Job::new(2), fastrand::Rng::with_seed(3));
    job.analysis.describe_team(digest([0usize, 1].as_slice()), NAME.into(), (0..2).collect());
    for round in 0..300 {
        let call = job.next_call(&[0, 1]);
        for rank in 0..2 {
            job.now[rank] = round * MS + random.u64(..MS);
            job.add(rank, call, (round + 1) * MS + random.u64(..5 * MS));
        }
    }
    job.analysis.conclude();
    assert!(job.summary().contains(r#""}]\\n\u{1b}[2J<b>é (ranks 0-1)"#), "{}", job.summary());

    let mut file = Vec::new();
    trace::write(&job.analysis, &mut file).unwrap();
    let file: JsonValue = String::from_utf8(file).unwrap().parse().unwrap();
    let text = |value: &JsonValue| value.get::<String>().unwrap().clone();
    let thousands = |value: &JsonValue| (value.get::<f64>().unwrap() * 1e3).round() as u64;
    // For each row, the end of its last call and how far the slices within that have come.
    let (mut rows, mut calls) = (HashMap::<u64, (u64, u64)>::new(), 0);
    let events: &Vec<_> = file["traceEvents"].get().unwrap();
    for slice in events.iter().filter(|it| text(&it["ph"]) == "X") {
        let (call_end, covered) = rows.entry(thousands(&slice["tid"])).or_default();
        let (start, length) = (thousands(&slice["ts"]), thousands(&slice["dur"]));
        if text(&slice["name"]) == "allreduce" {
            assert!(covered == call_end && start >= *call_end, "{slice:?}");
            assert_eq!(text(&slice["args"]["communicator"]), format!("{NAME} (ranks 0-1)"));
            (*call_end, *covered, calls) = (start + length, start, calls + 1);
        } else {
            assert_eq!(start, std::mem::replace(covered, start + length), "{slice:?}");
        }
    }
    assert!(calls == 600 && (4..=14).contains(&rows.len()), "{calls} calls in {rows:?}");
}

#[test]
fn no_frame_breaks_the_collector() {
    let (mut job, mut random) = (Job::new(2), fastrand::Rng::with_seed(5));
    let mut sources = [0, 1].map(|rank| {
        let hello = Hello { clock: rank.into(), ..hello(rank, 2) };
        Source::open(&hello, b"\xff", None, &mut job.analysis).unwrap()
    });
    let mut taken = 0;
    for _ in 0..20_000 {
        let mut frame = Vec::new();
        let call = Call { id: random.u64(..500), end: random.u64(..), ..job.next_call(&[0, 1]) };
        call.write(&[], &mut frame);
        let round_trip = [(); 3].map(|()| random.u64(..));
        frame.extend(Status { now: random.u64(..), round_trip, ..Status::new_zeroed() }.as_bytes());
        for _ in 0..random.u32(..4) {
            let at = random.usize(..frame.len());
            frame[at] = random.u8(..) >> random.u32(..8);
        }
        taken += sources[random.usize(..2)].take_frame(&frame, &mut job.analysis).map_or(0, |()| 1);
    }
    assert!((10_000..20_000).contains(&taken), "{taken}");
    sources.into_iter().for_each(|source| source.close(&mut job.analysis));
    job.analysis.conclude();
    assert!(job.summary().contains("\n  allreduce "), "{}", job.summary());
    trace::write(&job.analysis, std::io::sink()).unwrap();
}
