//! Short calls on a node of many L3 caches, in a model of the cache lines that its mailboxes move.
//!
//! A sender's stores do not hold it up. A receiver fetches the line of a cell's flag, which has the
//! first bytes too. Only then does it learn of any further lines, in the cell or in the sender's
//! outbox, and it fetches several of those at once. It takes one message after another.

use super::{force, plain};
use crate::algos::{Action, Kind, Machine, Planner, Rule, Shape, Step, algorithms};
use crate::topo::{Level, Location, Rank, RankMap};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

const LINE: usize = 64;
/// The payload in a flag's line, and in a whole cell.
const WITH_FLAG: usize = 24;
const IN_CELL: usize = 472;
const LINES_AT_ONCE: usize = 8;

/// Nanoseconds for a line within an L3 cache, from another of the package, and from another package.
const TRANSFER_NS: [usize; 3] = [25, 100, 200];
const MESSAGE_NS: usize = 20;

/// The way by which a rank has come to where it is.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Path {
    nanoseconds: usize,
    /// Its messages, by how far they went, as in [`TRANSFER_NS`].
    messages: [usize; 3],
}

#[derive(Debug, Default)]
struct Outcome {
    critical: Path,
    /// All lines that move, by how far.
    lines: [usize; 3],
}

impl Outcome {
    /// The link between the packages takes a nanosecond for each line, which holds the path up.
    fn nanoseconds(&self) -> usize {
        self.critical.nanoseconds + self.lines[2]
    }
}

fn further_lines(len: usize) -> usize {
    if len > IN_CELL { len } else { len.saturating_sub(WITH_FLAG) }.div_ceil(LINE)
}

fn run(cores: &[Location], rules: &[Rule], shape: &Shape) -> Outcome {
    let map = RankMap::new(cores, true, false);
    let planner = Planner { machine: Machine::default(), rules: rules.to_vec() };
    let distance = |a: Rank, b: Rank| {
        let differ =
            |&level: &Level| cores[a.index()].down_to(level) != cores[b.index()].down_to(level);
        [Level::Package, Level::L3].into_iter().filter(differ).count()
    };
    let program = |me| {
        let plan = planner.plan(&map, Rank(me), shape, None);
        let mut steps = plan.first().steps().to_vec();
        // A round's sends never wait for its receives.
        for round in steps.chunk_by_mut(|_, next| !next.begins_round) {
            round.sort_by_key(|step| !step.action.is_send());
        }
        (steps.into_iter().peekable(), Path::default())
    };
    let mut ranks: Vec<_> = (0..map.size()).map(program).collect();
    let (mut sent, mut lines, mut has_moved) = (BTreeMap::new(), [0; 3], true);
    while core::mem::take(&mut has_moved) {
        for (me, (steps, path)) in (0..).map(Rank).zip(&mut ranks) {
            while let Some(&Step { action, ordinal, .. }) = steps.peek() {
                if let Action::Send { to, .. } = action {
                    path.nanoseconds += MESSAGE_NS;
                    sent.insert((me, to, ordinal), *path);
                } else if let Some((from, span)) = action.message() {
                    let Some(theirs) = sent.remove(&(from, me, ordinal)) else { break };
                    let (far, further) = (distance(from, me), further_lines(span.len));
                    *path = theirs.max(*path);
                    path.nanoseconds +=
                        MESSAGE_NS + TRANSFER_NS[far] * (1 + further.div_ceil(LINES_AT_ONCE));
                    path.messages[far] += 1;
                    lines[far] += 1 + further;
                }
                has_moved = steps.next().is_some();
            }
        }
    }
    assert!(sent.is_empty());
    Outcome { critical: ranks.into_iter().map(|(_, path)| path).max().unwrap(), lines }
}

/// Nodes of two packages with 8 cores to a cache, in order and dealt to the packages in turn.
const NODES: [&str; 2] = ["1x128:packages=2:l3=16", "1x192:packages=2:numa=8:l3=24:spread"];

fn call(kind: Kind, bytes: usize) -> Shape {
    let bytes = if kind == Kind::Barrier { 0 } else { bytes };
    Shape { root: Rank(if kind.has_root() { 37 } else { 0 }), ..plain(kind, bytes) }
}

#[test]
fn a_short_vector_leaves_each_cache_and_package_once() {
    use Kind::*;
    for (layout, bytes) in NODES.into_iter().flat_map(|it| [(it, 8), (it, 256)]) {
        let cores = Location::of_layout(layout).unwrap();
        let (caches, message) = (cores.len() / 8, 1 + further_lines(bytes));
        for kind in [Bcast, Reduce] {
            let Outcome { lines, critical } = run(&cores, &[], &call(kind, bytes));
            let fewest = [cores.len() - caches, caches - 2, 1].map(|messages| messages * message);
            assert_eq!((lines, critical.messages[2]), (fewest, 1), "{kind:?} on {layout}");
        }
        // Each cache hears from the other package itself, so that nothing waits for a way back.
        for kind in [Allreduce, Barrier] {
            let Outcome { lines, critical } = run(&cores, &[], &call(kind, bytes));
            assert!(lines[2] <= caches * message, "{kind:?} of {bytes} on {layout}: {lines:?}");
            assert_eq!(critical.messages[2], 1, "{kind:?} of {bytes} on {layout}");
        }
    }
}

#[test]
fn no_other_algorithm_is_much_quicker_for_a_short_call() {
    use Kind::*;
    for layout in NODES {
        let cores = Location::of_layout(layout).unwrap();
        for kind in
            [Barrier, Bcast, Reduce, Allreduce, Gather, Scatter, Allgather, ReduceScatter, Alltoall]
        {
            let time = |rules: &[Rule]| run(&cores, rules, &call(kind, 8)).nanoseconds();
            let (best, name) =
                algorithms(kind).map(|it| (time(&[force(it.name)]), it.name)).min().unwrap();
            let chosen = time(&[]);
            assert!(
                2 * chosen <= 3 * best,
                "{kind:?} on {layout}: {chosen} ns, and {best} by {name}"
            );
        }
    }
}
