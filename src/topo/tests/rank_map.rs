//! Rank maps, against worked vectors and against what their locations say pair by pair.

use super::layout;
use crate::topo::order::Order;
use crate::topo::{Level, Location, Position, Rank, RankMap};
use alloc::boxed::Box;
use alloc::format;
use alloc::vec::Vec;
use fastrand::Rng;

fn ring(map: &RankMap) -> Vec<u32> {
    (0..map.size()).map(|at| map.rank(Position(at)).0).collect()
}

fn on_hosts(hosts: &[u32]) -> Vec<Location> {
    hosts.iter().copied().map(Location::on_host).collect()
}

fn share(a: Location, b: Location, level: Level) -> bool {
    let same = [a.host == b.host, a.package == b.package, a.numa == b.numa, a.l3 == b.l3];
    same[..=level as usize].iter().all(|&same| same)
}

/// Checks every promise of `RankMap::new`, and returns the map.
fn checked(locations: &[Location], reorder: bool) -> RankMap {
    let map = RankMap::new(locations, reorder, false);
    let ring = ring(&map);
    let placed: Vec<_> = ring.iter().map(|&rank| locations[rank as usize]).collect();
    assert_eq!(ring.len(), locations.len());
    assert_eq!(map.is_in_rank_order(), ring.is_sorted());
    assert!(reorder || ring.is_sorted());
    for (at, &rank) in (0..).zip(&ring) {
        assert_eq!(map.position(Rank(rank)), Position(at), "{locations:?}");
    }
    for level in Level::ALL {
        let groups = map.groups(level);
        let runs: Vec<_> = placed.chunk_by(|&a, &b| share(a, b, level)).collect();
        let lens = || runs.iter().map(|run| run.len() as u32);
        assert_eq!(groups.count() as usize, runs.len());
        assert_eq!(Some(groups.largest()), lens().max());
        let mut start = 0;
        for (group, len) in (0..).zip(lens()) {
            assert_eq!((groups.run(group).first.0, groups.run(group).len), (start, len));
            assert!((start..start + len).all(|at| groups.group_of(Position(at)) == group));
            let (earlier, here) = placed.split_at(start as usize);
            assert!(!reorder || !earlier.iter().any(|&other| share(other, here[0], level)));
            assert!(level != Level::L3 || ring[start as usize..][..len as usize].is_sorted());
            start += len;
        }
    }
    map
}

#[test]
fn hosts_and_packages_become_contiguous() {
    assert_eq!(ring(&checked(&on_hosts(&[1, 2, 1, 2]), true)), [0, 2, 1, 3]);
    assert_eq!(ring(&checked(&on_hosts(&[2, 2, 1, 1]), true)), [0, 1, 2, 3]);
    let packages = [0, 1, 0, 1].map(|at| Location { package: Some(at), ..Location::on_host(0) });
    assert_eq!(ring(&checked(&packages, true)), [0, 2, 1, 3]);
}

#[test]
fn reordering_halves_the_links_between_two_alternating_hosts() {
    let hosts = |reorder| checked(&on_hosts(&[1, 2, 1, 2]), reorder).groups(Level::Host).count();
    assert_eq!((hosts(false), hosts(true)), (4, 2));
}

#[test]
fn a_team_is_ordered_by_its_own_members() {
    let job = layout("2x4");
    assert_eq!(ring(&checked(&[7, 0, 5, 2, 4].map(|peer| job[peer]), true)), [0, 2, 4, 1, 3]);
}

#[test]
fn one_unknown_host_is_one_node() {
    let map = RankMap::one_node(5, true);
    assert_eq!(RankMap::new(&on_hosts(&[9; 5]), true, true), map);
    assert!(map.is_in_rank_order() && Level::ALL.map(|it| map.groups(it).count()) == [1; 4]);
}

#[test]
fn any_locations_give_a_sound_map_that_is_then_kept() {
    let mut rng = Rng::with_seed(1);
    for _ in 0..2000 {
        let (hosts, parts) = (rng.u32(1..6), rng.u16(..4));
        let somewhere = |_| {
            let [package, numa, l3, core] = [(); 4].map(|()| rng.u16(..=parts).checked_sub(1));
            Location { host: rng.u32(..hosts), package, numa, l3, core }
        };
        let locations: Vec<_> = (0..hosts * 7 + u32::from(parts) - 6).map(somewhere).collect();
        checked(&locations, false);
        let grouped = ring(&checked(&locations, true));
        let backwards: Vec<_> = grouped.iter().rev().map(|&at| locations[at as usize]).collect();
        assert!(checked(&backwards, true).is_in_rank_order());
    }
}

#[test]
fn dealt_layouts_and_their_sub_teams_give_sound_maps() {
    let mut rng = Rng::with_seed(2);
    for _ in 0..2000 {
        let [hosts, each, last, packages, l3] = [5, 9, 9, 4, 7].map(|end| rng.u32(1..end));
        let placement = ["block", "cyclic", "random"][rng.usize(..3)];
        let spread = [":spread", ""][rng.usize(..2)];
        let spec = format!("{hosts}x{each},{last}:{placement}:packages={packages}:l3={l3}{spread}");
        let job = layout(&spec);
        checked(&job, true);
        checked(&job.into_iter().step_by(rng.usize(2..5)).collect::<Vec<_>>(), true);
    }
}

#[test]
fn regular_layouts_take_constant_memory() {
    for spec in [
        "1000x96",
        "1000x96:cyclic",
        "1000x96,40",
        "600x96,400x95:cyclic",
        "1000x96:packages=2:numa=4:l3=12:spread",
        "1000x96:cyclic:packages=2:numa=4:l3=12:spread",
        "1000x96,48:packages=2:numa=4:l3=12:spread",
    ] {
        let job = layout(spec);
        let map = RankMap::new(&job, true, false);
        assert!(map.heap_bytes() <= 48, "{spec}: {} bytes", map.heap_bytes());
        assert!(ring(&map).is_sorted_by_key(|&at| (job[at as usize].host, job[at as usize].core)));
    }
    assert_eq!(RankMap::new(&layout("100x96:random"), true, false).heap_bytes(), 9600 * 8);
}

impl RankMap {
    /// A team on one node that is walked in `order`, which lists each of its ranks once.
    pub fn in_order(order: Box<[Rank]>) -> Self {
        let mut node = Self::one_node(order.len() as u32, false);
        node.order = Order::new(order, &Level::ALL.map(|level| node.groups(level).clone()));
        node
    }

    fn heap_bytes(&self) -> usize {
        let order = match &self.order {
            Order::Listed { ranks, positions } => size_of_val(&**ranks) + size_of_val(&**positions),
            Order::Ranks | Order::Regular(_) => 0,
        };
        order
            + Level::ALL.map(|level| size_of_val(&*self.groups(level).later)).iter().sum::<usize>()
    }
}
