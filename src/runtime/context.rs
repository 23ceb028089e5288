//! A context: its domains, teams and requests behind one lock, and the progress call.
//!
//! The lock is never held across a call to the client, a custom reduction aside.

use super::domain::Domain;
use super::ee::Deferred;
use super::library::{Library, Threads};
use super::lock::{Guard, Lock};
use super::oob::{Alone, Oob, block_on};
use super::requests::Requests;
use super::summary::Summary;
use super::team::TeamRecord;
use super::watchdog::Watchdog;
use crate::config::log::Level;
use crate::config::{Config, Settings};
use crate::cuda::Gpus;
use crate::engine::{Call, Occurrences};
use crate::error::{Result, ensure};
use crate::hash::random;
use crate::reduce::Cpu;
use crate::transport::nccl::Retirees;
use slab::Slab;
use std::rc::Rc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};

/// An idle context looks for peers that are short of room once in this many progress calls.
const IDLE_INTERVAL: u32 = 4096;
/// After this many fruitless progress calls, the peer may well be waiting for our core.
const PATIENCE: u32 = 4096;

/// The domain that the context founded.
pub(super) const WORLD: usize = 0;

pub(crate) struct Context {
    pub(super) state: Lock<State>,
    /// Whether progress has work. Relaxed: the lock orders that work, and a poster sets this before
    /// its post returns.
    busy: AtomicBool,
    /// Relaxed: threads may lose each other's counts.
    idle_calls: AtomicU32,
    pub settings: Settings,
    pub summary: Option<Summary>,
    /// Whether posts are traced or summed up.
    pub(super) observes: bool,
    pub cpu: Cpu,
    /// Used only under the lock, and dropped before the GPUs.
    pub(super) retirees: Rc<Retirees>,
    /// Used only under the lock.
    pub gpus: Gpus,
    pub threaded: bool,
    /// Tells this context from all others, on any host.
    pub address: u64,
    /// What the client asked for, to be told back. It changes nothing.
    pub exclusive: bool,
    /// The addresses that the client registered in `mem_params`.
    pub segments: Vec<std::ops::Range<usize>>,
    process: u32,
}

pub(super) struct State {
    pub domains: Slab<Domain>,
    pub teams: Slab<TeamRecord>,
    /// How often teams of the same members and id have been created.
    pub foundings: Occurrences,
    pub requests: Requests,
    /// Where each call is decoded, so that its arrays are allocated once.
    pub call: Call,
    pub watchdog: Watchdog,
    /// Oldest first.
    pub deferred: Vec<Deferred>,
    fruitless_calls: u32,
}

impl State {
    pub fn release_domain(&mut self, domain: usize) {
        self.domains[domain].users -= 1;
        if self.domains[domain].users == 0 {
            self.domains.remove(domain);
        }
    }
}

impl Context {
    /// Waits for all ranks of `oob`. Without one, the context is a job of one.
    pub fn create(library: &Library, config: &Config, oob: Option<&dyn Oob>) -> Result<Box<Self>> {
        config.report_warnings();
        let settings = config.settings().clone();
        let mut domains = Slab::new();
        domains.insert(Domain {
            users: 1,
            ..block_on(Domain::connect(oob.unwrap_or(&Alone), &settings, oob.is_some()))?
        });
        let state = State {
            domains,
            teams: Slab::new(),
            foundings: Occurrences::default(),
            requests: Requests::default(),
            call: Call::default(),
            watchdog: Watchdog::new(settings.stall_after),
            deferred: Vec::new(),
            fruitless_calls: 0,
        };
        let rank = oob.map_or(0, Oob::rank);
        let summary = (rank < settings.summary_ranks).then(|| Summary::open(rank));
        let threaded = library.threads() == Threads::Multiple;
        Ok(Box::new(Self {
            state: Lock::new(state, threaded),
            busy: AtomicBool::new(false),
            idle_calls: AtomicU32::new(0),
            observes: summary.is_some() || settings.coll_trace >= Level::Debug,
            summary,
            settings,
            cpu: Cpu::detect(),
            retirees: Rc::default(),
            gpus: Gpus::default(),
            threaded,
            address: random(),
            exclusive: false,
            segments: Vec::new(),
            process: std::process::id(),
        }))
    }

    /// Whether this is a forked child's copy. It has neither the parent's shared memory nor its
    /// threads, and its connections are still the parent's, so its exit handlers must free nothing.
    pub fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Ends all that still lives in the context, which may then be dropped.
    pub fn close(&self) -> Result<()> {
        let state = self.state.lock()?;
        ensure!(
            !state.requests.in_callback(),
            InvalidParam,
            "a callback may not destroy its context"
        );
        let indices: Vec<_> = state.teams.iter().map(|(index, _)| index).collect();
        drop(state);
        for index in indices {
            // Ending one team's creation calls the client, which may destroy another.
            let team = self.state.lock()?.teams.get(index).map(|team| team.handle);
            // SAFETY: a team is in the table until it is destroyed, and goes with its context.
            team.map_or(Ok(()), |team| unsafe { super::Team::destroy(team) })?;
        }
        let mut state = self.state.lock()?;
        state.abandon_deferred();
        state.abandon_requests();
        self.gpus.open_gates();
        Ok(())
    }

    /// Whether a progress call may return at once. It takes no lock.
    #[inline(always)]
    pub fn may_rest(&self) -> bool {
        if self.busy.load(Relaxed) {
            return false;
        }
        let calls = self.idle_calls.load(Relaxed).wrapping_add(1);
        self.idle_calls.store(calls, Relaxed);
        !calls.is_multiple_of(IDLE_INTERVAL)
    }

    #[inline]
    pub fn progress(&self) {
        let Some(mut guard) = self.state.try_lock() else {
            // Another thread is at it, and may need this core to go on.
            return self.relax(true);
        };
        if !guard.deferred.is_empty() {
            let Some(relocked) = self.start_deferred(guard) else { return };
            guard = relocked;
        }
        let state = &mut *guard;
        if !self.busy.load(Relaxed) {
            state.domains.iter_mut().for_each(|(_, domain)| domain.engine.sweep());
            return self.unlock(guard);
        }
        state.watch();
        let (mut moved, mut settled, mut crowded) = (false, state.deferred.is_empty(), false);
        for (_, Domain { engine, crowded_here, .. }) in &mut state.domains {
            moved |= engine.progress() | engine.has_finished();
            settled &= !engine.is_busy();
            crowded |= *crowded_here;
        }
        if moved || settled {
            state.fruitless_calls = 0;
            return self.publish(guard);
        }
        state.fruitless_calls = state.fruitless_calls.saturating_add(1);
        let stalled = state.fruitless_calls > PATIENCE;
        drop(guard);
        self.relax(crowded || stalled);
    }

    fn relax(&self, core_is_wanted: bool) {
        if self.settings.yield_when_idle.unwrap_or(core_is_wanted) {
            std::thread::yield_now();
        }
    }

    /// Notes whether progress has work, and unlocks.
    #[inline(always)]
    pub(super) fn unlock(&self, state: Guard<'_, State>) {
        let waiting = state.domains.iter().any(|(_, domain)| domain.engine.is_busy());
        self.set_busy(waiting || !state.deferred.is_empty());
    }

    /// The caller holds the lock.
    #[inline(always)]
    pub(super) fn set_busy(&self, busy: bool) {
        self.busy.store(busy, Relaxed);
    }
}
