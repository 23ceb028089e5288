//! A context: its domains, teams and requests behind one lock, and the progress call.
//!
//! The lock is never held across a call to the client, a custom reduction aside.

use super::bootstrap::refuse;
use super::domain::Domain;
use super::ee::Deferred;
use super::flight::FlightRecorder;
use super::lock::{Guard, Lock, inherited};
use super::offload::{Offload, Run};
use super::oob::{Alone, Oob, block_on};
use super::progress_thread::ProgressThread;
use super::requests::{Prepared, Requests};
use super::team::TeamEntry;
use super::wait_hook::WaitHook;
use super::watchdog::Watchdog;
use crate::config::log::{Level, log};
use crate::config::{Config, Settings};
use crate::cuda::Gpus;
use crate::engine::{Call, Occurrences};
use crate::error::{Error, Result, ensure};
use crate::fenv::Environment;
use crate::hash::random;
use crate::profile::Profile;
use crate::reduce::Cpu;
use crate::transport::{Finalizers, Ucx};
use slab::Slab;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, OnceLock};

/// An idle context looks for peers that are short of room once in this many progress calls.
const IDLE_INTERVAL: u32 = 4096;

/// The domain that the context created.
pub(super) const WORLD: usize = 0;

pub(crate) struct Context {
    /// First, so that it has ended when the rest is dropped.
    thread: OnceLock<ProgressThread>,
    pub(super) state: Lock<State>,
    /// Whether progress has work. Relaxed: the lock orders that work, and a poster sets this before
    /// its post returns.
    busy: AtomicBool,
    /// Relaxed: threads may lose each other's counts.
    idle_calls: AtomicU32,
    pub wait_hook: OnceLock<WaitHook>,
    pub settings: Settings,
    pub profile: Option<Profile>,
    /// Whether posts are logged or profiled.
    pub(super) observes: bool,
    pub cpu: Cpu,
    /// After the state, which gives them their work.
    pub(super) finalizers: Arc<Finalizers>,
    pub gpus: Gpus,
    pub threaded: bool,
    /// Tells this context from all others, on any host.
    pub address: u64,
    /// What the client asked for, to be told back. It changes nothing.
    pub exclusive: bool,
    /// The addresses that the client registered in `mem_params`.
    pub segments: Vec<Range<usize>>,
}

pub(super) struct State {
    pub domains: Slab<Domain>,
    pub teams: Slab<TeamEntry>,
    /// How often teams of the same members and id have been created.
    pub creations: Occurrences,
    pub requests: Requests,
    /// Where each call is decoded, so that its arrays are allocated once.
    pub call: Call,
    pub watchdog: Watchdog,
    /// Oldest first.
    pub deferred: Vec<Deferred>,
    pub offloads: Vec<Offload>,
    /// The triggered posts that are setting their runs up.
    pub posting: u32,
    /// The client's floating-point state, until the progress thread has taken it on.
    pub rounding: Option<Environment>,
    /// Whether a launcher ends the job when a rank has gone, and has yet to be given time for that.
    pub awaits_launcher: bool,
}

impl State {
    /// Gives a request's run its place among the team's calls, and starts its clock.
    pub fn reserve(&mut self, context: &Context, index: u32) -> Result<&Prepared> {
        if context.settings.coll_trace >= Level::Debug {
            self.trace("coll_post", index);
        }
        let record = self.requests.record(index)?;
        let domain = &mut self.domains[record.domain];
        if record.timeout.is_some() {
            self.watchdog.time(record);
            domain.executor.expect_timeouts();
        }
        domain.executor.reserve(record.task);
        context.profile_post(domain, &self.requests.all[index as usize]);
        self.requests.record(index).map(|record| &*record)
    }

    /// Starts the reserved run of a request, or fails it if its `input` could not be had.
    pub fn start_reserved(&mut self, context: &Context, index: u32, input: Result<()>) {
        let record = self.requests.record(index).expect("a request in progress is held");
        let (executor, run) =
            (&mut self.domains[record.domain].executor, Run::new(context, record));
        if let Err(error) = input {
            return executor.fail(record.task, error);
        } else if record.gate.is_some() {
            self.start_gated(run, index);
        } else if let Some(offload) =
            record.ways.as_ref().and_then(|it| it.offload(run, executor, self.offloads.len()))
        {
            self.offloads.push(offload);
        } else {
            return executor.start_reserved(record.task);
        }
        self.advance_offloads();
    }

    #[cold]
    pub fn advance_offloads(&mut self) {
        self.offloads
            .retain_mut(|offload| offload.advance(&mut self.domains[offload.domain].executor));
    }

    /// Whether progress has work that no executor knows of.
    #[inline(always)]
    pub fn has_own_work(&self) -> bool {
        !self.deferred.is_empty() || !self.offloads.is_empty() || self.posting > 0
    }

    /// Progress for a thread that may call neither the driver nor the client. It looks at the clock
    /// only if nothing that would needs either.
    pub fn advance_plain_offloads(&mut self) {
        self.offloads
            .retain_mut(|it| !it.is_plain || it.advance(&mut self.domains[it.domain].executor));
        if self.offloads.iter().all(|offload| offload.is_plain)
            && self.domains.iter().all(|(_, domain)| domain.executor.is_plain())
        {
            self.watch(true);
        }
    }

    /// A context that is closing keeps its domains, to wind them down together.
    pub fn release_domain(&mut self, index: usize) {
        let domain = &mut self.domains[index];
        domain.users -= 1;
        if domain.users == 0 && !domain.executor.is_closing {
            self.wind_down(|it| it == index);
            self.domains.remove(index);
        }
    }

    pub fn networks(&mut self) -> Vec<&mut Ucx> {
        self.domains.iter_mut().filter_map(|(_, domain)| domain.ucx()).collect()
    }

    /// Waits until all that the chosen domains have sent over the network has been delivered.
    pub fn flush(&mut self, is_chosen: impl Fn(usize) -> bool) {
        let all = self.domains.iter_mut().filter_map(|(index, it)| Some((index, it.ucx()?)));
        let (indices, mut networks): (Vec<_>, Vec<_>) = all.unzip();
        for index in indices {
            let (first, others) = networks.split_at_mut(1);
            if is_chosen(index) {
                first[0].flush(others);
            }
            networks.rotate_left(1);
        }
    }

    /// Comes last before the chosen domains are dropped.
    fn wind_down(&mut self, is_chosen: impl Fn(usize) -> bool) {
        self.flush(&is_chosen);
        let noticed = self
            .domains
            .iter_mut()
            .filter(|(index, it)| is_chosen(*index) && it.executor.may_get_notices());
        Ucx::linger(noticed.filter_map(|(_, it)| it.ucx()).collect());
    }
}

impl Context {
    /// Waits for all ranks of `oob`. Without one, the context is a job of one.
    pub fn create(
        threaded: bool,
        config: &Config,
        oob: Option<&dyn Oob>,
        exclusive: bool,
        segments: Vec<Range<usize>>,
    ) -> Result<Arc<Self>> {
        config.report_warnings();
        config.check().map_err(|why| Self::refuse(oob, why))?;
        let (is_job, oob) = (oob.is_some(), oob.unwrap_or(&Alone));
        let (settings, mut thread) = (config.settings().clone(), None);
        let start_thread = || ProgressThread::start().map(|started| thread = Some(started));
        let world = Domain::connect(oob, &settings, is_job, start_thread);
        let (mut domains, recorder) = (Slab::new(), FlightRecorder::open(oob));
        domains.insert(Domain { users: 1, ..block_on(world)? });
        recorder.attach(&mut domains[WORLD]);
        domains[WORLD].record_roster();
        let state = State {
            domains,
            teams: Slab::new(),
            creations: Occurrences::default(),
            requests: Requests::default(),
            call: Call::default(),
            watchdog: Watchdog::new(settings.stall_after),
            deferred: Vec::new(),
            offloads: Vec::new(),
            posting: 0,
            rounding: None,
            awaits_launcher: settings.abort_on_error,
        };
        let world = &state.domains[WORLD];
        let profile = block_on(super::profiling::join(oob, world, &settings))?;
        #[expect(clippy::arc_with_non_send_sync, reason = "it stays in place for its thread")]
        let context = Arc::new(Self {
            thread: OnceLock::new(),
            state: Lock::new(state, threaded),
            busy: AtomicBool::new(false),
            idle_calls: AtomicU32::new(0),
            wait_hook: OnceLock::new(),
            observes: profile.is_some() || settings.coll_trace >= Level::Debug,
            profile,
            settings,
            cpu: Cpu::detect(),
            finalizers: Arc::default(),
            gpus: Gpus::default(),
            threaded,
            address: random(),
            exclusive,
            segments,
        });
        if let Some(thread) = thread {
            context.adopt(thread, &mut context.state.lock()?);
        }
        Ok(context)
    }

    /// Takes the place of [`Self::create`] on a rank that has failed already, and fails it on all.
    pub fn refuse(oob: Option<&dyn Oob>, why: Error) -> Error {
        block_on(refuse(oob.unwrap_or(&Alone), why))
    }

    /// Whether this is a forked child's copy. It has neither the parent's shared memory nor its
    /// threads, and its connections are still the parent's, so its exit handlers must free nothing.
    pub fn is_inherited(&self) -> bool {
        self.state.is_inherited()
    }

    /// Ends all that still lives in the context, which may then be dropped.
    pub fn close(&self) -> Result<()> {
        let mut state = self.state.lock()?;
        ensure!(
            !state.requests.in_callback(),
            InvalidParam,
            "a callback may not destroy its context"
        );
        state.domains.iter_mut().for_each(|(_, domain)| domain.executor.is_closing = true);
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
        state.abandon_requests(self);
        state.wind_down(|_| true);
        Ok(())
    }

    /// Closes it, and lets go of its transports although it is not dropped.
    pub fn disconnect(&self) -> Result<()> {
        self.close()?;
        let mut state = self.state.lock()?;
        state.requests = Requests::default();
        state.domains.clear();
        self.profile.iter().for_each(Profile::close);
        Ok(())
    }

    /// Lets any thread [try](Self::try_progress) the lock from now on.
    pub fn share(&self) -> Result<()> {
        self.state.lock().map(|mut state| state.share())
    }

    /// Has the messages of later teams name each peer by this rank.
    pub fn name_peers(&self, ranks: &[u32]) -> Result<()> {
        let world = &mut self.state.lock()?.domains[WORLD];
        world.name_peers(ranks);
        self.profile.iter().for_each(|profile| profile.renumber(world.place()));
        Ok(())
    }

    /// Has the first loss of a peer wait for the launcher's signal.
    pub fn await_launcher(&self) -> Result<()> {
        self.state.lock().map(|mut state| state.awaits_launcher = true)
    }

    pub fn uses_network(&self) -> Result<bool> {
        Ok(self.state.lock()?.domains[WORLD].executor.transport().link().is_some())
    }

    pub fn has_foreign_gpus(&self) -> Result<bool> {
        Ok(self.state.lock()?.domains[WORLD].foreign_gpus)
    }

    /// Whether a progress call may return at once. It takes no lock.
    #[inline(always)]
    pub fn may_rest(&self) -> bool {
        if self.is_busy() {
            return false;
        }
        let calls = self.idle_calls.load(Relaxed).wrapping_add(1);
        self.idle_calls.store(calls, Relaxed);
        !calls.is_multiple_of(IDLE_INTERVAL)
    }

    /// Fails only in a forked child.
    #[inline]
    pub fn progress(&self) -> Result<()> {
        let guard = match self.state.try_lock() {
            None => self.wait_for_lock()?,
            guard => guard,
        };
        if let Some(guard) = guard {
            self.advance(guard);
        }
        Ok(())
    }

    /// Progress for a caller that holds a lock for which the holder of ours may be waiting.
    /// Says whether anything moved.
    pub fn try_progress(&self) -> bool {
        self.state.try_lock().is_some_and(|guard| self.advance(guard))
    }

    #[inline(always)]
    fn advance<'a>(&'a self, mut guard: Guard<'a, State>) -> bool {
        if !self.is_busy() {
            guard.domains.iter_mut().for_each(|(_, domain)| domain.executor.poll_all());
            self.publish(guard);
            return false;
        }
        if guard.has_own_work() {
            let Some(relocked) = self.start_deferred(guard) else { return false };
            guard = relocked;
            guard.advance_offloads();
        }
        let state = &mut *guard;
        let (mut moved, mut any_waits) = (false, state.has_own_work());
        for (_, Domain { executor, .. }) in &mut state.domains {
            moved |= executor.progress() | executor.has_finished();
            any_waits |= executor.is_waiting();
        }
        if state.watch(any_waits) || moved {
            self.publish(guard);
            return true;
        }
        let oversubscribed = state.domains.iter().any(|(_, domain)| domain.oversubscribed_here);
        self.unlock(guard);
        if self.is_busy() {
            self.wait_hook.get().inspect(|hook| hook.tick());
            self.relax(oversubscribed);
        }
        false
    }

    /// The progress thread soon gives the lock back. Another of the client's makes progress for us.
    #[cold]
    fn wait_for_lock(&self) -> Result<Option<Guard<'_, State>>> {
        if self.is_inherited() {
            return Err(inherited());
        } else if !self.threaded {
            return Ok(self.state.lock().ok());
        }
        // It may need this core to go on.
        self.relax(true);
        Ok(None)
    }

    fn relax(&self, core_is_wanted: bool) {
        if self.settings.yield_when_idle.unwrap_or(core_is_wanted) {
            std::thread::yield_now();
        }
    }

    /// Has the progress thread run what is under way, whenever the client is away. A context on the
    /// client's own network has no such thread.
    #[cold]
    pub(super) fn run_in_background(&self, state: &mut Guard<'_, State>) {
        if state.domains[WORLD].executor.transport().calls_client() {
            return;
        }
        state.rounding = Some(Environment::current());
        match self.thread(state) {
            Ok(thread) => thread.wake(),
            Err(why) => log!(Warn, "peers hear of a failure only while this rank polls: {why}"),
        }
    }

    /// The progress thread, which is started if there is none.
    pub(super) fn thread(&self, state: &mut Guard<'_, State>) -> Result<&ProgressThread> {
        self.thread.get().map_or_else(|| Ok(self.adopt(ProgressThread::start()?, state)), Ok)
    }

    fn adopt(&self, thread: ProgressThread, state: &mut Guard<'_, State>) -> &ProgressThread {
        state.share();
        thread.serve(self);
        self.thread.get_or_init(|| thread)
    }

    /// Notes whether progress has work, and unlocks.
    #[inline(always)]
    pub(super) fn unlock(&self, state: Guard<'_, State>) {
        let waiting = state.domains.iter().any(|(_, domain)| domain.executor.is_busy());
        self.set_busy(waiting || state.has_own_work());
    }

    #[inline(always)]
    pub(super) fn is_busy(&self) -> bool {
        self.busy.load(Relaxed)
    }

    /// The caller holds the lock.
    #[inline(always)]
    pub(super) fn set_busy(&self, busy: bool) {
        self.busy.store(busy, Relaxed);
    }
}
