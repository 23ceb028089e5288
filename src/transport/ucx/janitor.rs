//! A thread that stands in for a rank which has stopped calling progress, and a flush at exit.
//!
//! UCX accepts no connection, confirms no flush and finishes no send by itself. While the rank
//! polls, the janitor only looks in now and then; once it stops, the janitor sleeps on UCX's events.

use super::station::Station;
use crate::error::{Result, error};
use crate::locks::{lock_within, try_lock};
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, Once, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// How long a rank must have been away for the janitor to take over.
const ABSENCE: Duration = Duration::from_millis(10);

pub(super) struct Shared {
    pub station: Station,
    /// The rank has been here since the janitor last looked.
    attended: bool,
    /// The janitor sleeps on the worker's events.
    on_watch: bool,
    dismissed: bool,
}

impl Shared {
    /// Tells the janitor that the rank is at work, and may take the event that it sleeps on.
    pub fn attend(&mut self) -> &mut Station {
        self.attended = true;
        if std::mem::take(&mut self.on_watch) {
            self.station.worker.signal();
        }
        &mut self.station
    }

    fn dismiss(&mut self) -> &mut Station {
        self.dismissed = true;
        self.attend()
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The stations to flush at exit, each with its process: a forked child leaves its parent's alone.
static STATIONS: Mutex<Vec<(u32, Weak<Mutex<Shared>>)>> = Mutex::new(Vec::new());

pub(super) struct Janitor {
    shared: Arc<Mutex<Shared>>,
    thread: Option<JoinHandle<()>>,
}

impl Janitor {
    /// Makes a station and looks after it. Neither our thread nor UCX's takes any signal.
    pub fn start(open: impl FnOnce() -> Result<Station>) -> Result<Self> {
        let _blocked = BlockedSignals::new();
        let shared = Shared { station: open()?, attended: true, on_watch: false, dismissed: false };
        let shared = Arc::new(Mutex::new(shared));
        let theirs = shared.clone();
        let thread = (thread::Builder::new().name("ucc-janitor".into()))
            .spawn(move || serve(&theirs))
            .map_err(|why| error!(NoResource, "cannot start a thread: {why}"))?;

        static HOOK: Once = Once::new();
        // SAFETY: the handler runs before this library, or UCX, which was loaded by now, is gone.
        HOOK.call_once(|| _ = unsafe { libc::atexit(flush_at_exit) });
        let mut stations = lock(&STATIONS);
        stations.retain(|(_, station)| station.strong_count() > 0);
        stations.push((std::process::id(), Arc::downgrade(&shared)));
        Ok(Self { shared, thread: Some(thread) })
    }

    pub fn lock(&self) -> MutexGuard<'_, Shared> {
        lock(&self.shared)
    }
}

impl Drop for Janitor {
    fn drop(&mut self) {
        self.lock().dismiss();
        if let Some(thread) = self.thread.take() {
            thread.thread().unpark();
            _ = thread.join();
        }
    }
}

fn serve(shared: &Mutex<Shared>) {
    loop {
        let Some(mut state) = try_lock(shared) else {
            thread::park_timeout(ABSENCE);
            continue;
        };
        state.on_watch = false;
        if state.dismissed {
            return;
        }
        let is_needed = !std::mem::take(&mut state.attended);
        if is_needed && state.station.poll() {
            continue;
        }
        match is_needed.then(|| state.station.arm()) {
            Some(Ok(true)) => {
                state.on_watch = true;
                let fd = state.station.worker.events;
                drop(state);
                // SAFETY: there is one entry. Whatever ends the wait, the loop looks again.
                unsafe {
                    libc::poll(&mut libc::pollfd { fd, events: libc::POLLIN, revents: 0 }, 1, -1)
                };
            }
            Some(Ok(false)) => {}
            // A worker that cannot be armed is looked in on, like one that the rank attends to.
            Some(Err(_)) | None => {
                drop(state);
                thread::park_timeout(ABSENCE);
            }
        }
    }
}

/// Delivers what a rank that exits without teardown has sent, and keeps the janitors out of UCX's
/// destructors. The stations stay usable for later exit handlers.
extern "C" fn flush_at_exit() {
    const PATIENCE_MS: u32 = 1000;
    let Some(stations) = lock_within(PATIENCE_MS, &STATIONS) else { return };
    let ours = stations.iter().filter(|(process, _)| *process == std::process::id());
    for shared in ours.filter_map(|(_, shared)| shared.upgrade()) {
        if let Some(mut state) = lock_within(PATIENCE_MS, &shared) {
            state.dismiss().flush();
        }
    }
}

/// While this lives, the threads that this one starts inherit a full signal mask.
struct BlockedSignals(MaybeUninit<libc::sigset_t>);

impl BlockedSignals {
    fn new() -> Self {
        let (mut all, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
        // SAFETY: both sets are writable, and the first call fills the one that the second reads.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_BLOCK, all.as_ptr(), before.as_mut_ptr());
        }
        Self(before)
    }
}

impl Drop for BlockedSignals {
    fn drop(&mut self) {
        // SAFETY: `new` filled the set.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, self.0.as_ptr(), std::ptr::null_mut()) };
    }
}
