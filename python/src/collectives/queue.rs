//! The calls under way, which keep their memory alive, and the loop of the background thread.
//!
//! A caller that waits makes progress itself, and the thread stands back meanwhile. After a post
//! the thread only naps, so that a run of short calls makes no system call to wake it.

use super::backoff::{Backoff, LONGEST_NAP};
use super::lock;
use super::operation::Flight;
use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use ucc::native;

/// How long an ended call may keep its memory while others run. Freeing it takes the GIL, for which
/// the thread may have to wait some milliseconds.
const RETENTION: Duration = Duration::from_millis(50);

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    wakeup: Condvar,
}

#[derive(Default)]
struct State {
    flights: BTreeMap<u64, Arc<Flight>>,
    /// The callers that are making progress.
    waiters: u32,
    /// Whether a call was left to the thread since it last found none.
    was_used: bool,
    is_asleep: bool,
    is_closed: bool,
}

impl Queue {
    pub fn add(&self, flight: Arc<Flight>) {
        lock(&self.state).flights.insert(flight.number, flight);
    }

    pub fn remove(&self, flight: &Flight) {
        lock(&self.state).flights.remove(&flight.number);
    }

    pub fn flights(&self) -> Vec<Arc<Flight>> {
        lock(&self.state).flights.values().cloned().collect()
    }

    /// Has the thread take over: at once, or else within a nap.
    pub fn hand_over(&self, at_once: bool) {
        let mut state = lock(&self.state);
        state.was_used = true;
        if std::mem::take(&mut state.is_asleep) || at_once {
            drop(state);
            self.wakeup.notify_one();
        }
    }

    /// Has the thread stand back while the caller makes progress in `wait`.
    pub fn take_over<T>(&self, wait: impl FnOnce() -> T) -> T {
        lock(&self.state).waiters += 1;
        let result = wait();
        lock(&self.state).waiters -= 1;
        result
    }

    /// Follows the end of all calls.
    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.wakeup.notify_one();
    }

    /// Advances the calls until some that have ended need the GIL. Gives none once it is closed.
    pub fn serve(&self, job: &native::Job) -> Vec<Arc<Flight>> {
        let (mut ended, mut since) = (Vec::new(), None);
        let mut backoff = Backoff::in_background();
        loop {
            let mut state = lock(&self.state);
            state.flights.retain(|_, flight| {
                ended.extend(flight.poll().then(|| flight.clone()));
                !ended.last().is_some_and(|last| Arc::ptr_eq(last, flight))
            });
            let is_idle = state.flights.is_empty();
            if !ended.is_empty() {
                let is_overdue = since.get_or_insert_with(Instant::now).elapsed() > RETENTION;
                if is_idle || is_overdue || ended.iter().any(|flight| flight.is_watched()) {
                    return ended;
                }
            }
            if is_idle && state.is_closed {
                return ended;
            } else if is_idle && !std::mem::take(&mut state.was_used) {
                state.is_asleep = true;
                drop(self.wakeup.wait(state));
            } else if is_idle || state.waiters > 0 {
                self.nap(state, LONGEST_NAP);
            } else {
                drop(state);
                if let Some(nap) = backoff.after(job.try_progress()) {
                    self.nap(lock(&self.state), nap);
                }
                continue;
            }
            backoff = Backoff::in_background();
        }
    }

    fn nap(&self, state: MutexGuard<'_, State>, time: Duration) {
        drop(self.wakeup.wait_timeout(state, time).unwrap_or_else(PoisonError::into_inner));
    }
}
