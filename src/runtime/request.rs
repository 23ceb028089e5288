//! The life of a request: init, post, the end of each run, finalize.
//!
//! The status word is the request's state. A client may free the request as soon as it reads a
//! final status, so storing that is the last thing done with it.

use super::cache::{CacheKey, Fingerprint};
use super::context::{Context, State, WORLD};
use super::device::Ways;
use super::domain::Domain;
use super::lock::Guard;
use super::requests::{Prepared, Requests};
use super::team::{ActiveSet, Team};
use crate::config::log::Level;
use crate::engine::Call;
use crate::error::{Result, ensure, error};
use crate::memory;
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Duration;

pub(super) const OK: i32 = 0;
const IN_PROGRESS: i32 = 1;
pub(super) const INITIALIZED: i32 = 2;

/// How often an urgent post polls: for some microseconds. A call that ends within them spares an MPI
/// the turns of its own, far slower loop.
pub(super) const URGENT_POLLS: u32 = 64;
/// The same where a poll that finds nothing gives up the core.
const OVERSUBSCRIBED_POLLS: u32 = 16;

/// The bytes of schedule and scratch that a cached request may hold.
const CACHED_BYTES: usize = 64 << 10;

/// What the client holds. Its context keeps it, so a stale handle is refused until an init reuses it.
#[repr(C)]
pub(crate) struct Request {
    pub(super) status: AtomicI32,
    pub(super) index: u32,
    pub(super) context: NonNull<Context>,
}

/// Moves data between the client's buffers and those that the collective runs on.
pub(crate) trait Staging {
    fn before(&self) -> Result<()>;

    fn after(&self) -> Result<()> {
        Ok(())
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Callback {
    pub function: unsafe extern "C" fn(data: *mut c_void, status: i32),
    pub data: *mut c_void,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Options {
    pub persistent: bool,
    /// The client will do nothing but wait for it.
    pub urgent: bool,
    pub timeout: Option<Duration>,
    pub callback: Option<Callback>,
    pub active_set: Option<ActiveSet>,
    /// Peers learn of a failure through it, so it is made even if the heap is exhausted.
    pub is_vital: bool,
}

impl Request {
    /// Makes a request of the call that `decode` fills in. If that also fills in the label, the
    /// request may be cached.
    ///
    /// # Safety
    ///
    /// The call's buffers are as [`Executor::prepare`](crate::engine::Executor::prepare) needs them.
    #[inline(always)]
    pub unsafe fn init(
        team: &Team,
        options: &Options,
        decode: impl FnOnce(&mut Call, &mut CacheKey) -> Result<Option<Arc<dyn Staging>>>,
    ) -> Result<NonNull<Self>> {
        let context = team.context();
        let State { domains, teams, requests, call, .. } = &mut *context.state.lock()?;
        if !options.is_vital {
            requests.admit()?;
        }
        let index = requests.vacancy(context);
        let entry = &mut requests.all[index as usize];
        entry.label.clear();
        let staging = decode(call, &mut entry.label)?;
        let joined = teams[team.index].joined()?;
        let (domain, team_label) = (joined.domain, joined.label);
        let votes = domains[domain].votes;
        let ways = (votes || call.device.is_some() || call.may_stream)
            .then(|| Ways::of(context, (team.id(joined), joined), options.active_set, votes, call))
            .flatten();
        call.may_offload = ways.as_ref().is_some_and(Ways::votes);
        let group = joined.group(options.active_set, &domains[domain]);
        // SAFETY: the caller vouches for the buffers.
        let task = unsafe { domains[domain].executor.prepare(group, call, index) }?;
        let overlaps = domains[domain].is_worth_overlapping(task);
        requests.free.pop();
        domains[domain].users += 1;
        // A cached request must not keep a team's own domain alive.
        if domain != WORLD
            || ways.is_some()
            || domains[domain].executor.footprint(task) > CACHED_BYTES
        {
            entry.label.clear();
        }
        let Options { persistent, urgent, timeout, callback, .. } = *options;
        entry.record = Some(Prepared {
            domain,
            task,
            team_label,
            persistent,
            urgent,
            timeout,
            wait: None,
            callback,
            is_special: staging.is_some() || ways.is_some() || overlaps || context.observes,
            staging,
            ways,
            overlaps,
            gate: None,
            failure: None,
        });
        Ok(entry.hand_out())
    }

    /// Does what [`Self::init`] would, if a request for the call is cached.
    ///
    /// # Safety
    ///
    /// As for `init`.
    #[inline(always)]
    pub unsafe fn init_from_cache(
        context: &Context,
        options: &Options,
        (print, bases): (Fingerprint, [*mut u8; 2]),
        arrays_hold: impl FnOnce(&[(u64, i64)]) -> bool,
    ) -> Option<NonNull<Self>> {
        let State { domains, requests, .. } = &mut *context.state.try_lock()?;
        let place = requests.cache.place(print.hash())?;
        let entry = &mut requests.all[(*place)? as usize];
        let record = entry.record.as_mut()?;
        if !entry.label.suits(print, bases, arrays_hold) {
            return None;
        }
        *place = None;
        // SAFETY: the caller vouches for the buffers, which lie apart and have the same shape.
        unsafe { domains[WORLD].executor.prepare_again(record.task, bases[0], bases[1]) };
        (record.urgent, record.timeout, record.callback) =
            (options.urgent, options.timeout, options.callback);
        Some(entry.hand_out())
    }

    pub(super) fn context<'a>(&self) -> &'a Context {
        // SAFETY: the context owns its requests.
        unsafe { self.context.as_ref() }
    }

    /// Whether the last run has ended, and how.
    pub fn outcome(&self) -> Option<i32> {
        // Acquire: pairs with the store in `publish`.
        Some(self.status.load(Acquire)).filter(|&status| status <= OK)
    }

    #[inline(always)]
    pub(super) fn may_run(&self, record: &Prepared) -> Result<()> {
        // Acquire: pairs with the store in `publish`, which may be made without the lock.
        match self.status.load(Acquire) {
            INITIALIZED => {}
            OK => ensure!(record.persistent, InvalidParam, "only a persistent request runs again"),
            IN_PROGRESS => return Err(error!(InvalidParam, "the request is in progress")),
            _ => return Err(error!(InvalidParam, "the request has failed: finalize it")),
        }
        Ok(())
    }

    /// The caller holds the lock.
    #[inline(always)]
    pub(super) fn mark_in_progress(&self) {
        // Relaxed: it publishes nothing.
        self.status.store(IN_PROGRESS, Relaxed);
    }

    /// Starts a run. After an error no callback is due.
    #[inline(always)]
    pub fn post(&self) -> Result<()> {
        let context = self.context();
        let mut state = context.state.lock()?;
        let record = state.requests.record(self.index)?;
        self.may_run(record)?;
        let Prepared { domain, task, .. } = *record;
        if memory::is_short_or(record.is_special)
            || record.timeout.is_some()
            || record.callback.is_some()
        {
            return self.start_with_care(state).map(|state| self.go_on(state));
        }
        if state.domains[domain].executor.start_or_succeed(task) {
            // Release: pairs with the client's read, and publishes the result.
            self.status.store(OK, Release);
        } else {
            self.mark_in_progress();
            self.go_on(state);
        }
        Ok(())
    }

    /// Ends the post of a run that has started.
    #[inline(never)]
    fn go_on(&self, mut state: Guard<'_, State>) {
        let (context, in_callback) = (self.context(), state.requests.in_callback());
        let record = state.requests.record(self.index).expect("a request in progress is held");
        let Prepared { domain, urgent, .. } = *record;
        let Domain { executor, oversubscribed_here, .. } = &mut state.domains[domain];
        for _ in 0..if urgent && !*oversubscribed_here { URGENT_POLLS } else { 0 } {
            if executor.has_finished() {
                break;
            }
            executor.progress();
        }
        // Inside a callback, publishing is left to the call which runs that, so that callbacks that
        // post do not nest without bound.
        if executor.has_finished() && !in_callback {
            context.publish(state);
        } else if urgent && *oversubscribed_here && !in_callback {
            self.wait_oversubscribed(state);
        } else {
            context.set_busy(true);
        }
    }

    /// Ends an urgent post among more ranks than cores, by progress calls that yield. An MPI's own
    /// loop would yield once more at each turn, and even after the last.
    #[inline(never)]
    fn wait_oversubscribed(&self, mut state: Guard<'_, State>) {
        let context = self.context();
        // A callback may free the request.
        let has_callback = state.requests.record(self.index).is_ok_and(|it| it.callback.is_some());
        let polls = if has_callback { 0 } else { OVERSUBSCRIBED_POLLS };
        context.unlock(state);
        for _ in (0..polls).take_while(|_| self.outcome().is_none()) {
            _ = context.progress();
        }
    }

    /// Starts the run of one of the few requests that need more than their executor.
    #[cold]
    fn start_with_care<'a>(&self, mut state: Guard<'a, State>) -> Result<Guard<'a, State>> {
        let (context, mut input) = (self.context(), Ok(()));
        if let Err(why) = memory::admit_awaited() {
            if context.settings.abort_on_error {
                state.log_failure(self.index, &why);
                context.abort_if_asked(&why);
            }
            return Err(why);
        }
        self.mark_in_progress();
        if let Some(staging) = state.requests.record(self.index)?.staging.clone() {
            drop(state);
            // The peers wait for this run, so it fails like any other.
            input = staging.before();
            state = context.state.lock()?;
        }
        let record = state.reserve(context, self.index)?;
        let is_left_alone = record.overlaps && !record.urgent;
        if is_left_alone {
            context.set_busy(true);
            context.run_in_background(&mut state);
        }
        state.start_reserved(context, self.index, input);
        Ok(state)
    }

    #[inline(always)]
    pub fn finalize(&self) -> Result<()> {
        self.finalize_in(&mut *self.context().state.lock()?)
    }

    #[inline(always)]
    pub(super) fn finalize_in(&self, state: &mut State) -> Result<()> {
        let (context, index) = (self.context(), self.index);
        state.requests.record(index)?;
        // Acquire: pairs with the store in `publish`.
        ensure!(
            self.status.load(Acquire) != IN_PROGRESS,
            InvalidParam,
            "the request is in progress"
        );
        if context.settings.coll_trace >= Level::Debug {
            state.trace("coll_finalize", index);
        }
        let Requests { all, cache, .. } = &mut state.requests;
        let entry = &mut all[index as usize];
        entry.held = false;
        let spent = match entry.label.hash() {
            Some(hash) => cache.put(hash, index),
            None => Some(index),
        };
        if let Some(index) = spent {
            state.free_request(index);
        }
        Ok(())
    }

    /// Ends a run at once, and frees the request.
    pub(super) fn cancel(&self) -> Result<()> {
        self.give_up(error!(NoMessage, "the call was abandoned"))?;
        self.finalize()
    }

    /// The name of the algorithm that serves the request.
    pub fn algorithm(&self) -> Result<&'static str> {
        let mut state = self.context().state.lock()?;
        let &mut Prepared { domain, task, .. } = state.requests.record(self.index)?;
        Ok(state.domains[domain].executor.plan_of(task).algorithm().name)
    }
}
