//! One call from its post to its end, and waiting for it.

use super::backoff::Backoff;
use super::call::Side;
use super::job::{Members, Shared};
use super::{limit, lock};
use pyo3::prelude::*;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use ucc::native::{Buffer, Collective, Envelope, Kind, Submitted, Terms};

/// How long a wait goes without looking for signals, for which it needs the GIL.
const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// A receive from any rank, until a message has come.
pub struct Search {
    pub members: Members,
    pub dst: Side,
    pub tag: u32,
    pub timeout: Option<Duration>,
    pub since: Instant,
}

pub enum Stage {
    Searching(Search),
    Running(Submitted),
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
        if let (Stage::Searching(search), None) = (&*stage, self.outcome.get()) {
            match self.look(search) {
                Ok(None) => {}
                Ok(Some(receive)) => *stage = Stage::Running(receive),
                Err(why) => _ = self.outcome.set(Err(why)),
            }
        }
        if let Stage::Running(call) = &mut *stage
            && let Some(result) = call.try_finish()
        {
            _ = self.outcome.set(result.map_err(|why| why.to_string()));
        }
        self.outcome.get().is_some()
    }

    /// Starts the receive, if some rank has sent a message with the tag.
    fn look(&self, search: &Search) -> Result<Option<Submitted>, String> {
        let &Search { members: Members { me, size, .. }, tag, timeout, .. } = search;
        let groups = self.shared.groups();
        let group = groups.get(&self.group).ok_or("its process group was destroyed")?;
        // No two searches may find the same message.
        let mut first = lock(&self.shared.next_source);
        for peer in (0..size).map(|step| (*first + step) % size).filter(|&peer| peer != me) {
            let envelope = Envelope { peer, tag };
            if !group.probe(envelope).map_err(|why| why.to_string())? {
                continue;
            }
            (*first, _) = (peer + 1, self.source.set(peer));
            let (src, dst) = (Buffer::default(), search.dst.buffer());
            let call = Collective {
                kind: Kind::Bcast,
                root: peer,
                in_place: false,
                bytes: dst.len,
                reduction: None,
                src,
                dst,
                key: None,
            };
            let terms = Terms { timeout, envelope: Some(envelope), ..Terms::default() };
            // SAFETY: `held` keeps the buffer until the call has ended.
            return unsafe { group.submit(&call, terms) }.map(Some).map_err(|why| why.to_string());
        }
        match timeout.filter(|&timeout| search.since.elapsed() > timeout) {
            Some(timeout) => Err(format!("timed out after {timeout:?}, waiting for any rank")),
            None => Ok(None),
        }
    }

    pub fn give_up(&self, why: &str) {
        match &*lock(&self.stage) {
            Stage::Searching(_) => _ = self.outcome.set(Err(why.into())),
            Stage::Running(call) => call.give_up(why),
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
            Stage::Searching(_) => Some("any rank".into()),
            Stage::Running(call) => call.awaited(),
        })
    }

    /// The rank whose message a receive from any rank has found.
    #[getter]
    fn source(&self) -> Option<u32> {
        self.0.source.get().copied()
    }
}
