//! One call from its post to its end, and waiting for it.

use super::backoff::Backoff;
use super::job::Shared;
use super::search::Search;
use super::{limit, lock};
use pyo3::prelude::*;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use ucc::native::Submitted;

/// How long a wait goes without looking for signals, for which it needs the GIL.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

pub enum Stage {
    Searching(Search),
    Running(Submitted),
    /// A search has failed.
    Abandoned,
}

/// What a call's handle shares with the queue.
pub struct Flight {
    pub number: u64,
    pub group: u64,
    shared: &'static Shared,
    stage: Mutex<Stage>,
    /// The sender that a search has found.
    source: OnceLock<u32>,
    outcome: OnceLock<Result<(), String>>,
    held: Mutex<Held>,
}

#[derive(Default)]
struct Held {
    /// What keeps the buffers alive.
    owner: Option<Py<PyAny>>,
    callback: Option<Py<PyAny>>,
}

impl Flight {
    pub fn new(
        shared: &'static Shared,
        group: u64,
        stage: Stage,
        owner: Option<Py<PyAny>>,
    ) -> Arc<Self> {
        // Relaxed: the numbers need only differ.
        static NUMBERS: AtomicU64 = AtomicU64::new(0);
        Arc::new(Self {
            number: NUMBERS.fetch_add(1, Relaxed),
            group,
            shared,
            stage: Mutex::new(stage),
            source: OnceLock::new(),
            outcome: OnceLock::new(),
            held: Mutex::new(Held { owner, callback: None }),
        })
    }

    /// Whether it has ended, and the library has let go of its buffers.
    pub fn poll(&self) -> bool {
        let mut stage = lock(&self.stage);
        if let Stage::Searching(search) = &*stage {
            // SAFETY: `held` keeps the buffer until the call has ended.
            match unsafe { search.look() } {
                Ok(None) => {}
                Ok(Some((source, receive))) => {
                    (*stage, _) = (Stage::Running(receive), self.source.set(source))
                }
                Err(why) => (*stage, _) = (Stage::Abandoned, self.outcome.set(Err(why))),
            }
        }
        if let Stage::Running(call) = &mut *stage
            && let Some(result) = call.try_finish()
        {
            _ = self.outcome.set(result.map_err(|why| why.to_string()));
        }
        self.outcome.get().is_some()
    }

    pub fn give_up(&self, why: &str) {
        match &mut *lock(&self.stage) {
            Stage::Running(call) => call.give_up(why),
            stage => (*stage, _) = (Stage::Abandoned, self.outcome.set(Err(why.into()))),
        }
    }

    pub fn is_watched(&self) -> bool {
        lock(&self.held).callback.is_some()
    }

    /// Lets go of the buffers of a call that has ended, and gives its callback, once.
    pub fn release(&self, py: Python<'_>) -> Option<Py<PyAny>> {
        let Held { owner, callback } = std::mem::take(&mut *lock(&self.held));
        owner.into_iter().for_each(|owner| owner.drop_ref(py));
        callback
    }

    /// Makes progress for this long at most, and says whether the call has ended.
    fn advance(&self, backoff: &mut Backoff, time: Duration) -> bool {
        let since = Instant::now();
        while !self.poll() {
            if since.elapsed() > time {
                return false;
            }
            backoff.rest(self.shared.job.try_progress());
        }
        true
    }
}

/// A call that has been posted. It goes on whether or not this is kept.
#[pyclass(frozen, module = "ucc_rs._core")]
pub struct Operation(pub Arc<Flight>);

#[pymethods]
impl Operation {
    /// Whether it has ended.
    fn test(&self, py: Python<'_>) -> PyResult<bool> {
        let flight = &*self.0;
        flight.shared.check_process()?;
        let has_ended = flight.poll();
        // The thread makes every callback.
        if has_ended && !flight.is_watched() {
            flight.shared.queue.remove(flight);
            flight.release(py);
        }
        Ok(has_ended)
    }

    /// Makes progress until it has ended, or for so many seconds, and says whether it has.
    /// After a signal's exception, or if time runs out, it goes on in the background.
    fn wait(&self, py: Python<'_>, seconds: f64) -> PyResult<bool> {
        if self.test(py)? {
            return Ok(true);
        }
        let (flight, queue) = (&*self.0, &self.0.shared.queue);
        let (since, mut backoff) = (Instant::now(), Backoff::of_caller());
        let timeout = limit(seconds).unwrap_or(Duration::MAX);
        while let Some(left) = timeout.checked_sub(since.elapsed()) {
            let advance = || flight.advance(&mut backoff, left.min(SIGNAL_INTERVAL));
            if py.detach(|| queue.take_over(advance)) {
                break;
            }
            queue.hand_over(false);
            py.check_signals()?;
        }
        self.test(py)
    }

    /// Has the job's thread call `callback` once it has ended. If it has by now, says no instead.
    fn watch(&self, py: Python<'_>, callback: Py<PyAny>) -> PyResult<bool> {
        if self.test(py)? {
            return Ok(false);
        }
        let flight = &self.0;
        let earlier = lock(&flight.held).callback.replace(callback);
        drop(earlier);
        // The thread may have taken it out of the queue meanwhile.
        flight.shared.queue.add(flight.clone());
        flight.shared.queue.hand_over(true);
        Ok(true)
    }

    /// Why it has failed, if it has.
    #[getter]
    fn failure(&self) -> Option<&str> {
        self.0.outcome.get()?.as_ref().err().map(String::as_str)
    }

    /// The ranks that it waits for just now, in words.
    #[getter]
    fn awaited(&self) -> PyResult<Option<String>> {
        self.0.shared.check_process()?;
        Ok(match &*lock(&self.0.stage) {
            Stage::Searching(search) => Some(search.awaited().into()),
            Stage::Abandoned => None,
            Stage::Running(call) => call.awaited(),
        })
    }

    /// The rank whose message a receive from any rank has found.
    #[getter]
    fn source(&self) -> Option<u32> {
        self.0.source.get().copied()
    }
}
