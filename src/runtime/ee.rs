//! Execution engines, and the requests that wait for one.
//!
//! A triggered post takes the request's place in its team's order and starts its clock at once.
//! On a stream it [enqueues the run](super::device). Progress starts a thread's run, or one whose
//! client packs its data, when the engine has come that far. An engine refers to no team and no
//! context, so it may be destroyed before or after either.

use super::context::{Context, State};
use super::device::Gate;
use super::lock::Guard;
use super::request::Request;
use crate::cuda::ClientStream;
use crate::error::{Result, ensure, error};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::Instant;

pub(crate) enum Ee {
    Stream(Arc<ClientStream>),
    /// Its nth signal starts its nth request.
    Thread {
        signals: Arc<AtomicU64>,
        posts: AtomicU64,
    },
}

impl Ee {
    pub fn on_thread() -> Self {
        Self::Thread { signals: Arc::default(), posts: AtomicU64::new(0) }
    }

    /// Says that the input of one more request is ready.
    pub fn signal(&self) -> Result<()> {
        let Self::Thread { signals, .. } = self else {
            return Err(error!(NotSupported, "a stream takes no events: its own work triggers"));
        };
        // Release: pairs with the load in `has_fired`, and publishes that input.
        signals.fetch_add(1, Release);
        Ok(())
    }
}

enum Trigger {
    Gate(Arc<Gate>),
    Signal { signals: Arc<AtomicU64>, number: u64 },
}

impl Trigger {
    fn has_fired(&self) -> Result<bool> {
        match self {
            Self::Gate(gate) => gate.is_ready(),
            Self::Signal { signals, number } => {
                // Acquire: pairs with `signal`. The engine's last act is to set the top bit.
                let seen = signals.load(Acquire);
                let fired = seen & !DESTROYED > *number;
                ensure!(fired || seen & DESTROYED == 0, NoMessage, "its engine was destroyed");
                Ok(fired)
            }
        }
    }
}

const DESTROYED: u64 = 1 << 63;

impl Drop for Ee {
    fn drop(&mut self) {
        if let Self::Thread { signals, .. } = self {
            // Relaxed: it publishes nothing.
            signals.fetch_or(DESTROYED, Relaxed);
        }
    }
}

/// A request that was posted, and has not started.
pub(super) struct Deferred {
    index: u32,
    trigger: Trigger,
}

impl Deferred {
    pub fn behind(index: u32, gate: Arc<Gate>) -> Self {
        Self { index, trigger: Trigger::Gate(gate) }
    }
}

impl Request {
    /// Posts a run behind the work of `ee`, as [`Self::post_on_stream`] does.
    pub fn post_on(&self, ee: &Ee) -> Result<bool> {
        let (signals, posts) = match ee {
            Ee::Stream(stream) => return self.post_on_stream(stream),
            Ee::Thread { signals, posts } => (signals.clone(), posts),
        };
        let mut state = self.context().state.lock()?;
        self.reserve(&mut state)?;
        // Relaxed: only the count matters.
        let trigger = Trigger::Signal { signals, number: posts.fetch_add(1, Relaxed) };
        state.deferred.push(Deferred { index: self.index, trigger });
        Ok(true)
    }
}

impl Context {
    /// Starts the requests whose turn has come, and fails those that are out of time.
    #[cold]
    pub(super) fn start_deferred<'a>(
        &'a self,
        mut state: Guard<'a, State>,
    ) -> Option<Guard<'a, State>> {
        while let Some((Deferred { index, .. }, mut input)) = state.take_due() {
            let State { requests, watchdog, .. } = &mut *state;
            let record = requests.record(index).expect("a request in progress is held");
            // The watchdog has passed over its deadline, if that came while it waited.
            watchdog.arm(record);
            if let Some(staging) = record.staging.clone().filter(|_| input.is_ok()) {
                drop(state);
                input = staging.before();
                state = self.state.lock().ok()?;
            }
            state.start_reserved(self, index, input);
            // Another thread may have found nothing to do while the lock was free.
            self.set_busy(true);
        }
        Some(state)
    }
}

impl State {
    /// The oldest request that has waited long enough, and whether it may start.
    fn take_due(&mut self) -> Option<(Deferred, Result<()>)> {
        let now = Instant::now();
        let (at, input) = self.deferred.iter().enumerate().find_map(|(at, waiting)| {
            let record = self.requests.all[waiting.index as usize].record.as_ref()?;
            match waiting.trigger.has_fired() {
                Ok(false) => Some((at, Err(record.timed_out(now, "its engine")?))),
                fired => Some((at, fired.map(drop))),
            }
        })?;
        Some((self.deferred.remove(at), input))
    }

    /// Tells the peers that the requests still waiting never will start.
    pub(super) fn abandon_deferred(&mut self) {
        for Deferred { index, .. } in self.deferred.drain(..) {
            let record = self.requests.record(index).expect("a request in progress is held");
            let error = error!(NoMessage, "its context was destroyed");
            self.domains[record.domain].executor.fail(record.task, error);
        }
    }
}
