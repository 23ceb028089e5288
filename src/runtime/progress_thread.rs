//! A thread that stands in for a client which has stopped calling progress, and the flush at exit.
//!
//! A context has one if it uses UCX, which accepts no connection and finishes no send by itself, or
//! once an abort has found no room, but never on the client's own network. While the client calls,
//! the thread only looks in now and then. Once it has stopped, the thread serves the network, and
//! sleeps on its events. If it was [woken](ProgressThread::wake) it also runs tasks, and serves
//! the streams of triggered posts. It never calls
//! the client or a device, and leaves the statuses and callbacks of what it has finished to the
//! client's next call.

use super::context::{Context, State};
use crate::error::{Result, error};
use crate::fenv::{self, Environment};
use crate::threads::{self, lock_within};
use crate::transport::Ucx;
use rustix::event::{EventfdFlags, PollFd, PollFlags, Timespec, eventfd, poll};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd, RawFd};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr};
use std::sync::{Arc, Mutex, Once};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// How long the client must have been away for the thread to take over: with tasks to run, and without.
const SHORT_NAP: Duration = Duration::from_millis(1);
const NAP: Duration = Duration::from_millis(10);
/// Events are not all that may need it: a client that only sends makes none.
const SLEEP: Duration = Duration::from_millis(200);

/// Relaxed throughout: the context's lock and the wake-up order all that matters.
struct Shared {
    /// Null until the thread is adopted. Release and Acquire, as that publishes the context.
    context: AtomicPtr<Context>,
    process: u32,
    wakeup: OwnedFd,
    runs_tasks: AtomicBool,
    stops: AtomicBool,
}

/// The contexts to flush at exit.
static ALL: Mutex<Vec<Arc<Shared>>> = Mutex::new(Vec::new());

/// It is dropped before its context, and not under that one's lock.
pub(super) struct ProgressThread {
    shared: Arc<Shared>,
    thread: Option<JoinHandle<()>>,
}

impl ProgressThread {
    /// It sleeps until it is given a context to [serve](Self::serve).
    pub fn start() -> Result<Self> {
        let failed = |why: std::io::Error| match why.kind() {
            std::io::ErrorKind::OutOfMemory => error!(NoMemory, "no memory for a thread"),
            _ => error!(NoResource, "cannot start a thread: {why}"),
        };
        let wakeup = eventfd(0, EventfdFlags::CLOEXEC | EventfdFlags::NONBLOCK);
        // In place of a closed standard output, it would be logged to.
        let wakeup = wakeup.and_then(|fd| rustix::io::fcntl_dupfd_cloexec(fd, 3));
        let shared = Arc::new(Shared {
            context: AtomicPtr::default(),
            process: std::process::id(),
            wakeup: wakeup.map_err(|why| failed(why.into()))?,
            runs_tasks: AtomicBool::new(false),
            stops: AtomicBool::new(false),
        });
        let theirs = shared.clone();
        let spawn = || threads::spawn("ucc-progress", move || theirs.serve());
        Ok(Self { thread: Some(fenv::isolated(spawn).map_err(failed)?), shared })
    }

    /// The context's lock is shared.
    pub fn serve(&self, context: &Context) {
        self.shared.context.store(std::ptr::from_ref(context).cast_mut(), Release);
        self.shared.signal();
        static HOOK: Once = Once::new();
        // SAFETY: the handler runs before this library, or UCX if that was loaded by now, is gone.
        HOOK.call_once(|| _ = unsafe { libc::atexit(flush_at_exit) });
        threads::lock(&ALL).push(self.shared.clone());
    }

    /// Has it run tasks whenever the client is away, until none is left.
    pub fn wake(&self) {
        if !self.shared.runs_tasks.swap(true, Relaxed) {
            self.shared.signal();
        }
    }
}

impl Drop for ProgressThread {
    fn drop(&mut self) {
        threads::lock(&ALL).retain(|other| !Arc::ptr_eq(other, &self.shared));
        self.shared.stops.store(true, Relaxed);
        self.shared.signal();
        self.thread.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn context(&self) -> &Context {
        // SAFETY: it is set by now, and reached only through its lock. The thread is joined, and
        // taken off the list, before the context goes.
        unsafe { &*self.context.load(Acquire) }
    }

    fn signal(&self) {
        _ = rustix::io::write(&self.wakeup, &1u64.to_ne_bytes());
    }

    fn serve(&self) {
        while self.context.load(Acquire).is_null() {
            if self.stops.load(Relaxed) {
                return;
            }
            self.wait(&[], SLEEP);
        }
        let (lock, mut visits, mut was_woken) = (&self.context().state, 0, false);
        let mut next_watch = Instant::now();
        loop {
            let is_away = std::mem::replace(&mut visits, lock.visits()) == visits;
            // A client that keeps posting keeps its naps short, and one that has stopped does not.
            let nap = if self.runs_tasks.load(Relaxed) || was_woken { SHORT_NAP } else { NAP };
            let state = if is_away { lock.try_lock_unseen() } else { None };
            // Asked under the lock, so that nothing follows the flush at exit.
            if self.stops.load(Relaxed) {
                return;
            }
            let now = Instant::now();
            let watches = is_away && now >= next_watch;
            next_watch = if watches || !is_away { now + SLEEP } else { next_watch };
            let (events, timeout) = match state {
                Some(mut state) => match self.work(&mut state, watches) {
                    Some(wait) => wait,
                    None => continue,
                },
                None => {
                    if !self.context().is_busy() {
                        self.rest();
                    }
                    (Vec::new(), nap)
                }
            };
            was_woken = self.wait(&events, timeout);
        }
    }

    /// Notes that no task is left, unless the client is posting one just now.
    fn rest(&self) {
        if self.runs_tasks.load(Relaxed)
            && let Some(_state) = self.context().state.try_lock_unseen()
        {
            self.runs_tasks.store(self.context().is_busy(), Relaxed);
        }
    }

    /// Makes progress. If nothing moved, gives the events to wait for, and for how long. If it
    /// `watches`, it probes the peers that calls wait for, so that a rank that polls rarely need not.
    fn work(&self, state: &mut State, watches: bool) -> Option<(Vec<RawFd>, Duration)> {
        let runs_tasks = self.runs_tasks.load(Relaxed);
        state.rounding.take().inspect(Environment::install);
        state.networks().into_iter().for_each(Ucx::disarm);
        state.networks().into_iter().for_each(Ucx::keep_up);
        state.domains.iter_mut().filter(|_| watches).for_each(|(_, it)| it.executor.watch_peers());
        let (mut moved, mut is_waiting) = (false, false);
        if runs_tasks && !state.offloads.is_empty() {
            state.advance_plain_offloads();
            is_waiting = state.offloads.iter().any(|offload| offload.is_plain);
        }
        for (_, domain) in &mut state.domains {
            moved |= domain.executor.progress_in_background(runs_tasks);
            is_waiting |= runs_tasks && domain.executor.is_waiting();
        }
        if moved {
            return None;
        }
        self.runs_tasks.store(is_waiting, Relaxed);
        let events: Option<Vec<Vec<RawFd>>> = state.networks().into_iter().map(Ucx::arm).collect();
        // Shared memory has no events.
        let timeout = if is_waiting { SHORT_NAP } else { events.as_ref().map_or(NAP, |_| SLEEP) };
        Some((events.unwrap_or_default().concat(), timeout))
    }

    /// Says whether it was signalled.
    fn wait(&self, events: &[RawFd], timeout: Duration) -> bool {
        // SAFETY: one that is closed meanwhile, with its domain, only ends the wait or is ignored.
        let events = events.iter().map(|&fd| unsafe { BorrowedFd::borrow_raw(fd) });
        let all = [self.wakeup.as_fd()].into_iter().chain(events);
        let mut all: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        _ = poll(&mut all, Timespec::try_from(timeout).ok().as_ref());
        !all[0].revents().is_empty() && rustix::io::read(&self.wakeup, &mut [0; 8]).is_ok()
    }
}

/// Delivers what a rank that exits without teardown has sent, and keeps the threads out of UCX's
/// destructors. The contexts stay usable for later exit handlers.
extern "C" fn flush_at_exit() {
    const PATIENCE_MS: u32 = 1000;
    let Some(all) = lock_within(PATIENCE_MS, || threads::try_lock(&ALL)) else { return };
    for shared in all.iter().filter(|shared| shared.process == std::process::id()) {
        shared.stops.store(true, Relaxed);
        if let Some(mut state) = lock_within(PATIENCE_MS, || shared.context().state.try_lock()) {
            state.flush(|_| true);
        }
    }
}
