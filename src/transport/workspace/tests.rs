//! Runs compiled calls on simulated streams, which take turns at random on host memory.

use super::capacities;
use super::compile::{Compiler, Link, Links, Relayed};
use super::ring::Ring;
use super::stamp::{self, Stamps};
use crate::algos::{DEVICE_SEGMENT, Kind, Machine, Planner, Rule, Shape, algorithms};
use crate::cuda::{Command, Kernel, Move, OPERANDS};
use crate::engine::Operands;
use crate::engine::tests::job::{Arithmetic, Job};
use crate::reduce::{Datatype, Op};
use crate::topo::{Level, Location, Rank, RankMap};
use fastrand::Rng;
use std::collections::VecDeque;
use std::ptr::with_exposed_provenance_mut as pointer;

/// Zeroed memory that stays in place.
#[derive(Default)]
struct Heap(Vec<Vec<u64>>);

impl Heap {
    fn take(&mut self, bytes: usize) -> usize {
        self.0.push(vec![0; bytes.div_ceil(8)]);
        self.0.last_mut().unwrap().as_mut_ptr().expose_provenance()
    }

    /// A ring, as each of its ends sees it.
    fn ring(&mut self, capacity: usize) -> [Ring; 2] {
        let (base, written, read) = (self.take(capacity), self.take(4), self.take(4));
        [(); 2].map(|()| Ring::new(base, capacity, written, read))
    }
}

/// Every rank's links, as long as a workspace makes them.
fn links(heap: &mut Heap, map: &RankMap, machine: &Machine, is_mapped: bool) -> Vec<Links> {
    let node_of = |rank| map.groups(Level::Host).group_of(map.position(rank));
    let mut all = Vec::from_iter((0..map.size()).map(|_| {
        let [[outbound, _], [inbound, _]] = [(); 2].map(|()| heap.ring(capacities(machine, 1).1));
        Links { network: Some(Link { outbound, inbound }), ..Links::default() }
    }));
    for (a, b) in (0..map.size()).flat_map(|a| (0..a).map(move |b| (Rank(a), Rank(b)))) {
        if is_mapped && node_of(a) == node_of(b) {
            let node = map.groups(Level::Host).run(node_of(a)).len as usize;
            let [[a_out, b_in], [b_out, a_in]] =
                [(); 2].map(|()| heap.ring(capacities(machine, node).0));
            all[a.index()].direct.insert(b, Link { outbound: a_out, inbound: a_in });
            all[b.index()].direct.insert(a, Link { outbound: b_out, inbound: b_in });
            for (from, to) in [(a, b), (b, a)] {
                let base = heap.take(stamp::WORDS * size_of::<u32>());
                all[from.index()].stamps.insert((to, true), Stamps::new(base));
                all[to.index()].stamps.insert((from, false), Stamps::new(base));
            }
        }
    }
    all
}

/// A rank's stream, and its progress. Messages are numbered by their call.
#[derive(Default)]
struct Process {
    stream: VecDeque<Command>,
    /// Receives and sends that have not been passed on, and whether each has ended.
    relays: [VecDeque<(usize, Relayed, bool)>; 2],
}

fn copy(&Move { into, from, bytes }: &Move) {
    // SAFETY: the test owns all memory, and a copy that overlaps itself is caught.
    unsafe { pointer::<u8>(into).copy_from_nonoverlapping(pointer(from), bytes) }
}

fn add(into: usize, inputs: &[usize], bytes: usize, divisor: u32) {
    assert!(inputs.len() <= OPERANDS);
    for at in (0..bytes).step_by(4) {
        // SAFETY: as above.
        unsafe {
            let words = inputs.iter().map(|input| pointer::<u32>(input + at).read_unaligned());
            pointer::<u32>(into + at).write_unaligned(words.fold(0, u32::wrapping_add) / divisor);
        }
    }
}

impl Process {
    fn run_command(&mut self, rng: &mut Rng) -> bool {
        match self.stream.front_mut() {
            None => return false,
            // SAFETY: as above.
            Some(Command::Wait(flag)) if !unsafe { flag.is_set() } => return false,
            Some(Command::Wait(_)) => {}
            // SAFETY: as above.
            Some(Command::Set(flag)) => unsafe { flag.set() },
            Some(Command::Copy(run)) => copy(run),
            Some(Command::Launch(Kernel::Copy(runs))) => {
                assert!(runs.len() <= OPERANDS);
                rng.shuffle(runs);
                runs.iter().for_each(copy);
            }
            Some(Command::Launch(Kernel::Reduce { into, inputs, bytes, .. })) => {
                add(*into, inputs, *bytes, 1)
            }
            Some(Command::Launch(Kernel::Finish { data, bytes, ranks, .. })) => {
                add(*data, &[*data], *bytes, *ranks)
            }
        }
        self.stream.pop_front().is_some()
    }

    /// The relays of a direction that have started and not ended.
    fn started(&self, sends: bool) -> impl Iterator<Item = (usize, &(usize, Relayed, bool))> {
        // SAFETY: as above.
        let has_started = |it: &Relayed| unsafe { it.flags.unwrap().0.is_set() };
        let all = self.relays[usize::from(sends)].iter().enumerate();
        all.take_while(move |(_, it)| has_started(&it.1)).filter(|(_, it)| !it.2)
    }
}

/// Moves one of a rank's messages whose receive has started too, as a rendezvous would.
fn relay(processes: &mut [Process], me: usize) -> bool {
    let met = processes[me].started(true).find_map(
        |(sent, &(call, Relayed { message: ours, .. }, _))| {
            let name = (call, Rank(me as u32), ours.segment, ours.ordinal);
            let mut receives = processes[ours.other.index()].started(false);
            let (received, (_, Relayed { message: theirs, .. }, _)) =
                receives.find(|(_, (call, it, _))| {
                    (*call, it.message.other, it.message.segment, it.message.ordinal) == name
                })?;
            assert_eq!(ours.len, theirs.len);
            copy(&Move { into: theirs.at, from: ours.at, bytes: ours.len });
            Some([(me, 1, sent), (ours.other.index(), 0, received)])
        },
    );
    for &(rank, way, at) in met.iter().flatten() {
        let queue = &mut processes[rank].relays[way];
        queue[at].2 = true;
        while let Some((_, ended, true)) = queue.front() {
            // SAFETY: as above.
            unsafe { ended.flags.unwrap().1.set() };
            queue.pop_front();
        }
    }
    met.is_some()
}

/// Has the call work on packed copies of its buffers, and gives the downloads and the uploads.
fn relocate(heap: &mut Heap, call: &mut Operands) -> [Vec<Command>; 2] {
    let [mut downloads, mut uploads] = [vec![], vec![]];
    for (side, runs) in call.runs().into_iter().enumerate() {
        let mut at = heap.take(runs.iter().map(|run| run.len()).sum());
        call.relocate(side, at);
        for run in runs {
            let (download, bytes) = (side == 0 || call.reads_destination(), run.len());
            downloads.extend(download.then_some(Command::Copy(Move {
                into: at,
                from: run.start,
                bytes,
            })));
            uploads.extend((side == 1).then_some(Command::Copy(Move {
                into: run.start,
                from: at,
                bytes,
            })));
            at += bytes;
        }
    }
    [downloads, uploads]
}

fn simulate(seed: u64) {
    let (mut rng, mut heap) = (Rng::with_seed(seed), Heap::default());
    let (ranks, hosts) =
        (rng.choice([1, 2, 2, 3, 3, 4, 4, 5, 6, 7, 8, 8, 11, 18]).unwrap(), rng.u32(1..=3));
    // No block is cut below 1 KiB, so a large team needs longer segments.
    let segment = if ranks > 8 { 1 << 20 } else { 128 << 10 };
    let locations = Vec::from_iter((0..ranks).map(|_| Location::on_host(rng.u32(..hosts))));
    let map = RankMap::new(&locations, rng.bool(), rng.bool());
    let force =
        |kind: Kind| Rule::force(kind.bit(), &rng.usize(..=algorithms(kind).count()).to_string());
    let planner = Planner { machine: Machine::default(), rules: Kind::ALL.map(force).into() };
    let planner = planner.for_devices(&map, segment);
    let mut links = links(&mut heap, &map, &planner.machine, rng.u8(..5) > 0);
    let mut processes = Vec::from_iter((0..ranks).map(|_| Process::default()));

    let mut memories = Vec::new();
    for number in 0..3 {
        let kind = *rng
            .choice(
                Kind::ALL
                    .iter()
                    .filter(|it| !matches!(it, Kind::Barrier | Kind::Fanin | Kind::Fanout))
                    .collect::<Vec<_>>(),
            )
            .unwrap();
        let whole = if kind.has_vector() { 3 * segment } else { 3 * segment / ranks };
        let most = rng.choice([3, whole / 20, whole]).unwrap() / if kind.reduces() { 4 } else { 1 };
        let (count, root) = (rng.usize(..=most + 1), rng.usize(..ranks));
        let arithmetic = rng.choice([Arithmetic::Sum32, Arithmetic::Average32]).unwrap();
        let job = Job { seed: rng.u64(..), kind, ranks, root, count, arithmetic, tag: None };
        for (me, process) in processes.iter_mut().enumerate() {
            let layout = job.layout(me);
            let mut memory = job.before(me, &layout, 0);
            let call = job.call(me, &layout, memory.as_mut_ptr());
            let mut call = Operands {
                bases: [call.src, call.dst].map(|base| base.expose_provenance()),
                arithmetic: call.reduction.arithmetic(),
                ..operands(call.shape, me, ranks)
            };
            let [before, after] =
                if rng.u8(..4) == 0 { relocate(&mut heap, &mut call) } else { Default::default() };
            let plan = planner.plan(&map, call.me, &call.shape, None);
            let compiler =
                Compiler::new(&mut links[me], &call, heap.take(plan.first().scratch_len()));
            let (commands, relayed) = (compiler.compile(&plan, &map)).unwrap_or_else(|why| {
                panic!("seed {seed}, {}, {job:?}: {why}", plan.algorithm().name)
            });
            process.stream.extend([before, commands, after].concat());
            for it in relayed.into_iter().filter(|it| it.flags.is_some()) {
                process.relays[usize::from(it.message.sends)].push_back((number, it, false));
            }
            memories.push((job, me, memory, plan.algorithm().name));
        }
    }

    let (mut order, paces) =
        (Vec::from_iter(0..ranks), Vec::from_iter((0..ranks).map(|_| 1 << rng.u8(..8))));
    let mut moved = true;
    while std::mem::take(&mut moved) {
        rng.shuffle(&mut order);
        for &me in &order {
            moved |= (0..paces[me]).take_while(|_| processes[me].run_command(&mut rng)).count() > 0;
            moved |= relay(&mut processes, me);
        }
    }
    let names = Vec::from_iter(memories.iter().step_by(ranks).map(|it| (it.0.kind, it.3)));
    let has_ended = |it: &Process| it.stream.is_empty() && it.relays.iter().all(VecDeque::is_empty);
    assert!(processes.iter().all(has_ended), "seed {seed} hangs: {names:?}");
    for (job, me, memory, algorithm) in memories {
        assert_eq!(
            job.mistake(me, 0, &memory, true),
            None,
            "seed {seed}, rank {me}, {algorithm}, {job:?}"
        );
    }
}

fn operands(shape: Shape, me: usize, ranks: usize) -> Operands {
    let (me, ranks, arithmetic) =
        (Rank(me as u32), ranks as u32, Some((Datatype::Uint32, Op::Sum)));
    Operands {
        name: 0,
        shape,
        me,
        ranks,
        bases: [1 << 44, 2 << 44],
        on_device: [true; 2],
        gathered: vec![],
        arithmetic,
    }
}

#[test]
fn every_algorithm_ends_with_the_right_data() {
    (0..250).for_each(simulate);
}

/// The launches and the relayed sends of rank 0 in an allreduce.
fn counts(layout: &str, bytes: usize) -> (usize, usize) {
    let map = RankMap::new(&Location::of_layout(layout).unwrap(), true, false);
    let planner =
        Planner { machine: Machine::default(), rules: vec![] }.for_devices(&map, DEVICE_SEGMENT);
    let shape =
        Shape { kind: Kind::Allreduce, in_place: true, element: 4, bytes, ..Shape::default() };
    let (call, mut heap) = (operands(shape, 0, map.size() as usize), Heap::default());
    let (plan, mut links) = (
        planner.plan(&map, call.me, &call.shape, None),
        links(&mut heap, &map, &planner.machine, true),
    );
    let (commands, relayed) =
        Compiler::new(&mut links[0], &call, 3 << 44).compile(&plan, &map).unwrap();
    let launches = commands.iter().filter(|it| matches!(it, Command::Launch(_))).count();
    (launches, relayed.iter().filter(|it| it.message.sends && it.message.len > 0).count())
}

#[test]
fn an_allreduce_takes_few_launches_and_messages() {
    assert_eq!([8, 1 << 20, 256 << 20].map(|bytes| counts("8", bytes)), [(3, 0), (4, 0), (64, 0)]);
    assert!(counts("1,1", 64 << 20).1 <= 8);
    assert!(counts("8,8", 64 << 20).1 <= 8);
}
