//! Times collectives in SimGrid, for `bench/simulate.py`: ours, or those of the MPI's selector.
//!
//! The arguments are `ours` or `mpi`, a layout, the figures of [`Link`], and calls such as `bcast:8`.
//! Each call gets a line: the call, then its microseconds or why it has none, then our algorithm.
//!
//! All ranks run this in one thread, and share its statics. The whole simulation is forked for each
//! call, so that none is affected by another's messages, or by its crash.

extern crate alloc;

// The planner is no part of the library's interface, so its sources are compiled in here.
#[allow(dead_code, unused_imports)]
#[path = "../../../src"]
mod library {
    pub mod algos;
    pub mod error;
    pub mod hash;
    pub mod topo;
    pub mod reduce {
        mod named;
        pub(crate) use named::named_enum;
    }
}
use library::{algos, error, hash, reduce, topo};

mod call;
mod runner;
mod smpi;

use algos::{Kind, Machine, Planner, Rule};
use call::{Buffers, Call};
use runner::Runner;
use smpi::*;
use std::ffi::{CStr, c_char, c_int};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use topo::{Location, Rank, RankMap};

/// Simulated seconds from one phase to the next, by which all ranks have long been idle.
const PHASE: f64 = 100.0;
/// The exit code of a fork that has printed its line.
const REPORTED: c_int = 42;
const SIGXCPU: c_int = 24;

/// A network between two hosts on one switch, in nanoseconds and bytes.
struct Link {
    latency: u32,
    bytes_per_us: u32,
    /// What a message takes of a core, within a host and between hosts. The planner is not told.
    overheads: [u32; 2],
}

struct Race {
    /// `None` for the MPI.
    planner: Option<Planner>,
    map: RankMap,
    calls: Vec<String>,
}

impl Race {
    fn new(args: &[&str]) -> Self {
        let [contender, layout, link, calls @ ..] = args else { panic!("too few arguments") };
        let link: Vec<u32> = link.split(',').map(|it| it.parse().expect("a number")).collect();
        let link = Link { latency: link[0], bytes_per_us: link[1], overheads: [link[2], link[3]] };
        let [within, between] = link.overheads.map(|ns| f64::from(ns) * 1e-9);
        hooks_set_overheads(within, between);
        // The overhead is guessed as `transport/ucx` guesses it for RDMA.
        let machine =
            Machine::default().with_network(link.latency, link.latency / 4, link.bytes_per_us);
        // `ours@NAME` forces an algorithm.
        let rules = contender.split('@').skip(1).map(|name| {
            let (bytes, team_sizes, algorithm) = (Vec::new(), Vec::new(), name.into());
            Rule { kinds: u32::MAX, bytes, team_sizes, one_host: false, algorithm, forbid: false }
        });
        Self {
            planner: (*contender != "mpi").then(|| Planner { machine, rules: rules.collect() }),
            map: RankMap::new(&Location::of_layout(layout).expect("a layout"), true, false),
            calls: calls.iter().map(|&call| call.into()).collect(),
        }
    }

    /// Returns once for each call, in a process of its own.
    fn fork_for_each(&self) -> &str {
        for call in &self.calls {
            // SAFETY: the simulator has one thread.
            match unsafe { fork() } {
                0 => return call,
                pid => assert!(pid > 0, "cannot fork"),
            }
            let mut status = 0;
            wait(&mut status);
            if status != REPORTED << 8 {
                println!("{call} {}", if status & 0x7f == SIGXCPU { "slow" } else { "crash" });
            }
        }
        _exit(0)
    }

    /// Makes the call, and names our algorithm.
    ///
    /// # Safety
    ///
    /// The buffers are as long as [`Call::counts`] says.
    unsafe fn run(&self, call: Call, me: Rank, [src, dst]: Buffers) -> &'static str {
        let Some(planner) = &self.planner else {
            // SAFETY: the caller's promise.
            unsafe { call.by_mpi([src, dst]) };
            return "";
        };
        let plan = planner.plan(&self.map, me, &call.shape(), None);
        let buffers = [if call.kind == Kind::Bcast { dst } else { src }, dst];
        // SAFETY: the caller's promise, and an unchecked call moves no bytes.
        unsafe { Runner::run(&plan, &self.map, me, call.is_checked().then_some(buffers)) };
        plan.algorithm().name
    }
}

static RACE: OnceLock<Race> = OnceLock::new();
static CALL: OnceLock<&str> = OnceLock::new();
/// What all ranks pass as their buffers if no bytes move.
static UNTOUCHED: LazyLock<[usize; 2]> = LazyLock::new(|| {
    let call = Call::parse(CALL.wait(), RACE.wait().map.size());
    call.counts(0).map(|count| vec![0_u32; count].leak().as_mut_ptr().expose_provenance())
});
static RETURNS: AtomicU32 = AtomicU32::new(0);
static IS_WRONG: AtomicBool = AtomicBool::new(false);

/// # Safety
///
/// The arguments are those of `main`, on a rank of SMPI.
#[unsafe(no_mangle)]
unsafe extern "C" fn race(argc: c_int, argv: *const *const c_char) -> ! {
    let mut me = 0;
    // SAFETY: the caller's promise.
    let args: Vec<_> = unsafe {
        MPI_Init(null_mut(), null_mut());
        MPI_Comm_rank(MPI_COMM_WORLD, &mut me);
        (1..argc as usize).map(|at| CStr::from_ptr(*argv.add(at)).to_str().unwrap()).collect()
    };
    let race = RACE.get_or_init(|| Race::new(&args));
    if race.planner.is_none() {
        // SAFETY: it is a communicator.
        unsafe { hooks_find_hosts(MPI_COMM_WORLD) };
    }
    sg_actor_sleep_until(PHASE);
    hooks_end_warm_up();
    let (text, ranks) = (CALL.get_or_init(|| race.fork_for_each()), race.map.size());
    let call = Call::parse(text, ranks);
    if !call.is_checked() {
        // SAFETY: that is smpirun's name for its job.
        unsafe { smpi_replay_init(c"smpirun".as_ptr(), me, 0.0) };
    }
    let mut start = PHASE;
    loop {
        let set_ups = hooks_set_ups();
        let mut data = call.is_checked().then(|| call.fill(me));
        let buffers = match &mut data {
            Some(data) => data.each_mut().map(|buffer| buffer.as_mut_ptr().cast()),
            None => UNTOUCHED.map(std::ptr::with_exposed_provenance_mut),
        };
        start += PHASE;
        sg_actor_sleep_until(start);
        // SAFETY: the buffers were made for this call, and rank 0's are the longest.
        let algorithm = unsafe { race.run(call, Rank(me), buffers) };
        IS_WRONG.fetch_or(data.is_some_and(|[_, dst]| !call.is_right(me, &dst)), Relaxed);
        let is_last = (RETURNS.fetch_add(1, Relaxed) + 1).is_multiple_of(ranks);
        if is_last && hooks_set_ups() == set_ups {
            match IS_WRONG.load(Relaxed) {
                true => println!("{text} wrong"),
                false => println!("{text} {:.3} {algorithm}", (simgrid_get_clock() - start) * 1e6),
            }
            _exit(REPORTED);
        }
        sg_actor_sleep_until(start + PHASE / 2.0);
    }
}
