//! The life of a request: init, post, the end of each run, finalize.
//!
//! The status word is the request's state. A client may free the request as soon as it reads a
//! final status, so storing that is the last thing done with it.

use super::context::{Context, State, WORLD};
use super::domain::Domain;
use super::lock::Guard;
use super::nccl;
use super::requests::{Record, Requests};
use super::spares::{Fingerprint, Label};
use super::team::{ActiveSet, Team};
use crate::config::log::Level;
use crate::engine::Call;
use crate::error::{Result, ensure, error};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::sync::atomic::Ordering::{Acquire, Relaxed};
use std::time::Duration;

pub(super) const OK: i32 = 0;
const IN_PROGRESS: i32 = 1;
pub(super) const INITIALIZED: i32 = 2;

/// How often an urgent post polls: for some microseconds. A call that ends within them spares an MPI
/// the turns of its own, far slower loop.
const URGENT_POLLS: u32 = 64;
/// The same where a poll that finds nothing gives up the core.
const CROWDED_POLLS: u32 = 16;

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
    fn after(&self) -> Result<()>;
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
}

impl Request {
    /// Makes a request of the call that `decode` fills in. If that also fills in the label, the
    /// request may be kept as a spare.
    ///
    /// # Safety
    ///
    /// The call's buffers are as [`Engine::prepare`](crate::engine::Engine::prepare) needs them.
    #[inline(always)]
    pub unsafe fn init(
        team: &Team,
        options: &Options,
        decode: impl FnOnce(&mut Call, &mut Label) -> Result<Option<Arc<dyn Staging>>>,
    ) -> Result<NonNull<Self>> {
        let context = team.context();
        let State { domains, teams, requests, call, .. } = &mut *context.state.lock()?;
        let index = requests.vacancy(context);
        let entry = &mut requests.all[index as usize];
        entry.label.clear();
        let staging = decode(call, &mut entry.label)?;
        let joined = teams[team.index].joined()?;
        let (domain, team_label) = (joined.domain, joined.label);
        let votes = domains[domain].votes;
        let may_vote = (votes || call.residence.is_some()) && options.active_set.is_none();
        let detour = if may_vote { nccl::detour(context, joined, votes, call) } else { None };
        let group = joined.group(options.active_set, &domains[domain]);
        // SAFETY: the caller vouches for the buffers.
        let op = unsafe { domains[domain].engine.prepare(group, call, index) }?;
        if let Some(detour) = detour {
            domains[domain].engine.divert(op, detour);
            entry.label.clear();
        }
        requests.free.pop();
        domains[domain].users += 1;
        // A spare must not keep a team's own domain alive.
        if domain != WORLD || !domains[domain].engine.is_small(op) {
            entry.label.clear();
        }
        let Options { persistent, urgent, timeout, callback, .. } = *options;
        entry.record = Some(Record {
            domain,
            op,
            team_label,
            persistent,
            urgent,
            timeout,
            wait: None,
            callback,
            staging,
            gate: None,
        });
        Ok(entry.hand_out())
    }

    /// Does what [`Self::init`] would, if there is a spare for the call.
    ///
    /// # Safety
    ///
    /// As for `init`.
    #[inline(always)]
    pub unsafe fn init_from_spare(
        context: &Context,
        options: &Options,
        (print, bases): (Fingerprint, [*mut u8; 2]),
        arrays_hold: impl FnOnce(&[(u64, i64)]) -> bool,
    ) -> Option<NonNull<Self>> {
        let State { domains, requests, .. } = &mut *context.state.try_lock()?;
        let place = requests.spares.place(print.hash())?;
        let entry = &mut requests.all[(*place)? as usize];
        let record = entry.record.as_mut()?;
        if !entry.label.suits(print, bases, arrays_hold) {
            return None;
        }
        *place = None;
        // SAFETY: the caller vouches for the buffers, which lie apart and have the same shape.
        unsafe { domains[WORLD].engine.prepare_again(record.op, bases[0], bases[1]) };
        (record.urgent, record.timeout, record.callback) =
            (options.urgent, options.timeout, options.callback);
        Some(entry.hand_out())
    }

    pub(super) fn context<'a>(&self) -> &'a Context {
        // SAFETY: the context owns its requests.
        unsafe { self.context.as_ref() }
    }

    /// Whether the last run has ended, and how.
    pub(super) fn outcome(&self) -> Option<i32> {
        // Acquire: pairs with the store in `publish`.
        Some(self.status.load(Acquire)).filter(|&status| status <= OK)
    }

    #[inline(always)]
    pub(super) fn may_run(&self, record: &Record) -> Result<()> {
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
        self.mark_in_progress();
        let Record { domain, op, urgent, .. } = *record;
        if record.staging.is_some() || record.timeout.is_some() || context.observes {
            let Some(relocked) = self.lead_in(state)? else { return Ok(()) };
            state = relocked;
        }
        let Domain { engine, crowded_here, .. } = &mut state.domains[domain];
        engine.start(op);
        if urgent && *crowded_here {
            self.wait_in_crowd(state, domain);
            return Ok(());
        }
        for _ in 0..if urgent { URGENT_POLLS } else { 0 } {
            if engine.has_finished() {
                break;
            }
            engine.progress();
        }
        context.after_post(state, domain);
        Ok(())
    }

    /// Ends an urgent post among more ranks than cores, by progress calls that yield. An MPI's own
    /// loop would yield once more at each turn, and even after the last.
    #[inline(never)]
    fn wait_in_crowd<'a>(&'a self, mut state: Guard<'a, State>, domain: usize) {
        let context = self.context();
        // A callback may free the request, and must not run inside another.
        let has_callback = state.requests.record(self.index).is_ok_and(|it| it.callback.is_some());
        let polls = if has_callback || state.requests.in_callback() { 0 } else { CROWDED_POLLS };
        context.after_post(state, domain);
        for _ in (0..polls).take_while(|_| self.outcome().is_none()) {
            context.progress();
        }
    }

    /// What a post does before its run starts, for the few that need anything. Gives the lock back,
    /// unless the run has failed already.
    #[cold]
    fn lead_in<'a>(&self, mut state: Guard<'a, State>) -> Result<Option<Guard<'a, State>>> {
        let context = self.context();
        let record = state.requests.record(self.index)?;
        let (domain, op) = (record.domain, record.op);
        if let Some(staging) = record.staging.clone() {
            drop(state);
            let staged = staging.before();
            state = context.state.lock()?;
            if let Err(error) = staged {
                // The peers wait for this run, so it fails like any other.
                let engine = &mut state.domains[domain].engine;
                let booking = engine.book(op);
                engine.fail_booked(op, booking, error);
                context.after_post(state, domain);
                return Ok(None);
            }
        }
        if context.settings.coll_trace >= Level::Debug {
            state.trace("coll_post", self.index);
        }
        let State { watchdog, requests, .. } = &mut *state;
        watchdog.time(requests.record(self.index)?, context);
        Ok(Some(state))
    }

    #[inline(always)]
    pub fn finalize(&self) -> Result<()> {
        let context = self.context();
        let state = &mut *context.state.lock()?;
        state.requests.record(self.index)?;
        // Acquire: pairs with the store in `publish`.
        ensure!(
            self.status.load(Acquire) != IN_PROGRESS,
            InvalidParam,
            "the request is in progress"
        );
        if context.settings.coll_trace >= Level::Debug {
            state.trace("coll_finalize", self.index);
        }
        let Requests { all, spares, .. } = &mut state.requests;
        let entry = &mut all[self.index as usize];
        entry.held = false;
        let spent = match entry.label.hash() {
            Some(hash) => spares.put(hash, self.index),
            None => Some(self.index),
        };
        if let Some(index) = spent {
            state.free_request(index);
        }
        Ok(())
    }

    /// Ends a run at once, and frees the request.
    pub(super) fn cancel(&self) -> Result<()> {
        let mut state = self.context().state.lock()?;
        let &mut Record { domain, op, .. } = state.requests.record(self.index)?;
        let engine = &mut state.domains[domain].engine;
        if engine.is_running(op) {
            engine.fail(op, error!(NoMessage, "the call was abandoned"));
        }
        self.context().publish(state);
        self.finalize()
    }

    /// The name of the algorithm that serves the request.
    pub fn algorithm(&self) -> Result<&'static str> {
        let mut state = self.context().state.lock()?;
        let &mut Record { domain, op, .. } = state.requests.record(self.index)?;
        Ok(state.domains[domain].engine.plan_of(op).algorithm().name)
    }
}
