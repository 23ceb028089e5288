//! What the default choice sends between hosts, against bounds that are worked out here.

use super::check::{Job, Report};
use super::{force, pack, plain};
use crate::algos::{Kind, Machine, Planner, Rule, Shape, Survey};
use crate::topo::{Location, Rank, RankMap};
use alloc::vec;
use alloc::vec::Vec;

const MIB: u64 = 1 << 20;
const ROOT: usize = 3;

/// Block, cyclic, random and uneven; one rank to a host; nodes with levels; many hosts.
const LAYOUTS: [&str; 8] = [
    "2x4",
    "2x4:cyclic",
    "3x3:cyclic",
    "4x3:random=1",
    "5,1,3,2:random=2",
    "6x1",
    "2x20:l3=4",
    "19x2:cyclic",
];

struct TeamSize {
    map: RankMap,
    hosts: Vec<u32>,
}

impl TeamSize {
    fn new(layout: &str, oversubscribed: bool) -> Self {
        let locations = Location::of_layout(layout).unwrap();
        let hosts = locations.iter().map(|at| at.host).collect();
        Self { map: RankMap::new(&locations, true, oversubscribed), hosts }
    }

    fn host_count(&self) -> u32 {
        self.hosts.iter().max().unwrap() + 1
    }

    fn with_job<T>(&self, kind: Kind, n: u64, rules: &[Rule], run: impl Fn(Job) -> T) -> T {
        let root = Rank(if kind.has_root() { ROOT as u32 } else { 0 });
        let mut shape = Shape { root, ..plain(kind, n as usize) };
        let (blocks, all) =
            (pack(&vec![n as usize; self.hosts.len()]), shape.bytes * self.hosts.len());
        match kind {
            Kind::Allgatherv => (shape.bytes, shape.dst_blocks) = (all, blocks),
            Kind::ReduceScatterv => (shape.bytes, shape.src_blocks) = (all, blocks),
            Kind::Barrier | Kind::Fanin | Kind::Fanout => shape.bytes = 0,
            _ => {}
        }
        let (machine, shapes) = (&Machine::default(), &vec![shape; self.hosts.len()]);
        run(Job { machine, rules, map: &self.map, hosts: &self.hosts, shapes })
    }

    /// Proves the call, and counts what it sends.
    fn check(&self, kind: Kind, n: u64) -> Report {
        self.with_job(kind, n, &[], |job| job.check().unwrap().1)
    }

    fn survey(&self, kind: Kind, n: u64) -> Survey {
        let planner = Planner { machine: Machine::default(), rules: vec![] };
        self.with_job(kind, n, &[], |job| Survey::new(&planner, job.map, job.hosts, job.shapes))
    }

    /// Each collective with data, and the vectors or blocks that must cross.
    fn fewest(&self) -> [(Kind, u64); 10] {
        use Kind::*;
        let (ranks, others) = (self.hosts.len(), u64::from(self.host_count() - 1));
        let remote =
            |of: usize| self.hosts.iter().filter(|&&it| it != self.hosts[of]).count() as u64;
        let everywhere = ranks as u64 * others;
        [
            (Bcast, others),
            (Reduce, others),
            (Allreduce, 2 * others),
            (Allgather, everywhere),
            (Allgatherv, everywhere),
            (ReduceScatter, everywhere),
            (ReduceScatterv, everywhere),
            (Gather, remote(ROOT)),
            (Scatter, remote(ROOT)),
            (Alltoall, (0..ranks).map(remote).sum()),
        ]
    }
}

#[test]
fn long_messages_move_the_fewest_bytes() {
    for (layout, oversubscribed) in LAYOUTS.into_iter().flat_map(|it| [(it, false), (it, true)]) {
        let team = TeamSize::new(layout, oversubscribed);
        for (kind, fewest) in team.fewest() {
            assert_eq!(team.check(kind, MIB).crossed, fewest * MIB, "{kind:?} on {layout}");
        }
    }
    let team = TeamSize::new("50x4,7x3:random=3", false);
    for (kind, fewest) in team.fewest() {
        assert_eq!(team.survey(kind, MIB).bytes, fewest * MIB, "{kind:?}");
    }
}

#[test]
fn long_messages_load_all_links_and_ranks_alike() {
    use Kind::*;
    // 3 hosts of 3 ranks: the busiest link's load in thirds of the message, and the ranks that send.
    let (team, bytes) = (TeamSize::new("3x3:cyclic", true), 4 * MIB);
    for (kind, thirds, senders) in [
        (Bcast, 3, 6),
        (Reduce, 3, 6),
        (Allreduce, 4, 9),
        (Allgather, 18, 9),
        (ReduceScatter, 18, 9),
    ] {
        let report = team.check(kind, bytes);
        assert!(report.busiest_link().abs_diff(thirds * bytes / 3) < 64, "{kind:?}: {report:?}");
        let share = report.crossed / senders;
        let fair = report.sent_across.iter().filter(|sent| sent.abs_diff(share) < 64).count();
        assert_eq!(fair as u64, senders, "{kind:?}: {report:?}");
        assert!(report.segments > 2, "{kind:?} has no segments to overlap");
    }
}

#[test]
fn short_messages_take_logarithmic_steps() {
    for layout in LAYOUTS.into_iter().chain(["64x2", "40x3,25x1:random=4"]) {
        for team in [TeamSize::new(layout, false), TeamSize::new(layout, true)] {
            // Doubling takes one step more than this where the hosts are not a power of two.
            let most = team.host_count().next_power_of_two().ilog2() + 1;
            let signals = [Kind::Barrier, Kind::Fanin, Kind::Fanout];
            for kind in team.fewest().map(|(kind, _)| kind).into_iter().chain(signals) {
                let steps = team.check(kind, 8).network_steps;
                assert!((1..=most).contains(&steps), "{kind:?} on {layout}: {steps} steps");
            }
        }
    }
}

#[test]
fn scans_take_few_steps_or_the_fewest_bytes() {
    for kind in [Kind::Scan, Kind::Exscan] {
        // With `spread`, a host's ranks are consecutive although the map reorders them.
        for layout in ["2x4", "3x8:packages=2:spread", "5,1,3,2", "6x1", "19x4"] {
            let team = TeamSize::new(layout, false);
            let (hosts, steps) = (team.host_count(), team.check(kind, 8).network_steps);
            let most = hosts.next_power_of_two().ilog2() + 1;
            assert!(steps <= most, "{kind:?} on {layout}: {steps} steps");
            let crossed = team.check(kind, 16 * MIB).crossed;
            assert_eq!(crossed, u64::from(hosts - 1) * 16 * MIB, "{kind:?} on {layout}");
        }
        let steps = TeamSize::new("4x16:cyclic", false).check(kind, 8).network_steps;
        assert!(steps <= 7, "{kind:?}: {steps} steps for 64 ranks that are dealt in turn");
    }
}

#[test]
fn short_messages_are_bundled_per_host() {
    let team = TeamSize::new("2x4:cyclic", true);
    for kind in [Kind::Allreduce, Kind::Barrier] {
        let report = team.check(kind, 8);
        assert_eq!((report.network_steps, report.crossings), (1, 2), "{kind:?}");
    }
    assert_eq!(team.check(Kind::Alltoall, 8).crossings, 8);
    assert_eq!(TeamSize::new("8x16", false).check(Kind::Alltoall, 8).crossings, 128 * 7);
}

/// Each 16 hosts are on a switch, of which the planner knows nothing.
#[test]
fn the_longest_messages_stay_among_neighbours() {
    use Kind::*;
    let locations = Location::of_layout("256x1").unwrap();
    let switches = (0..256).map(|host| host / 16).collect();
    let team = TeamSize { map: RankMap::new(&locations, true, false), hosts: switches };
    // A switch must pass a vector, or the other hosts' blocks. Long messages to far hosts make that 8 times.
    for (kind, n, least) in
        [(Allreduce, MIB, MIB), (Bcast, MIB, MIB), (Reduce, MIB, MIB), (Allgather, 1024, 240 << 10)]
    {
        let busiest = team.survey(kind, n).busiest_link;
        assert!(busiest <= 5 * least, "{kind:?}: {busiest} bytes");
    }
}

#[test]
fn large_nodes_poll_by_levels() {
    for hosts in [1, 2] {
        let team =
            TeamSize::new(&alloc::format!("{hosts}x128:packages=2:numa=4:l3=16:spread"), false);
        for kind in [Kind::Allreduce, Kind::Barrier, Kind::Bcast, Kind::Reduce] {
            for n in [8, MIB] {
                // A cache's 7 other ranks, and at most one rank of each of the 15 other caches.
                assert!(team.check(kind, n).polled <= 7 + 15, "{kind:?} of {n} on {hosts}");
            }
        }
    }
}

#[test]
fn the_reordered_ring_crosses_once_per_host() {
    let team = TeamSize::new("2x4:cyclic", false);
    for kind in [Kind::Allgather, Kind::Allgatherv, Kind::ReduceScatter, Kind::ReduceScatterv] {
        let report = team.with_job(kind, MIB, &[force("ring")], |job| job.check().unwrap().1);
        assert_eq!(report.crossed, 2 * 7 * MIB, "{kind:?}");
    }
}

#[test]
fn a_survey_counts_as_the_checker_does() {
    for layout in LAYOUTS {
        let team = TeamSize::new(layout, false);
        let kinds = team.fewest().map(|(kind, _)| kind).into_iter().chain([Kind::Barrier]);
        for (kind, n) in kinds.flat_map(|kind| [0, 8, MIB + 12].map(|n| (kind, n))) {
            let (report, survey) = (team.check(kind, n), team.survey(kind, n));
            let checked = (report.crossed, report.crossings, report.busiest_link());
            assert_eq!(
                (checked, report.network_steps, report.segments),
                (
                    (survey.bytes, survey.messages, survey.busiest_link),
                    survey.steps,
                    survey.segments
                ),
                "{kind:?} of {n} on {layout}"
            );
        }
    }
}
