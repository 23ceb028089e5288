//! The end of a run: its log line, its status and its callback.

use super::context::{Context, State};
use super::device::Gate;
use super::lock::Guard;
use super::request::{Callback, OK, Request, Staging};
use super::requests::Entry;
use crate::config::log::log;
use crate::error::{Error, ErrorKind, Result};
use crate::profile::Profile;
use std::sync::Arc;
use std::sync::atomic::Ordering::Release;
use std::time::{Duration, Instant};

impl Context {
    /// Publishes the runs that have ended, and unlocks.
    #[inline(always)]
    pub(super) fn publish<'a>(&'a self, mut state: Guard<'a, State>) {
        while let Some((index, result)) = state.take_ending() {
            if result.is_err() || self.profile.is_some() {
                self.report(&mut state, index, &result);
            }
            let Entry { handle, record: Some(record), .. } =
                &mut state.requests.all[index as usize]
            else {
                unreachable!("a request in progress cannot be finalized")
            };
            record.wait = None;
            if record.callback.is_none() && record.staging.is_none() && record.gate.is_none() {
                // Release: pairs with the client's read, and publishes the result.
                handle.status.store(code(&result), Release);
                continue;
            }
            let (handle, callback, staging, gate) =
                (handle.clone(), record.callback, record.staging.clone(), record.gate.take());

            state.requests.callbacks += 1;
            self.unlock(state);
            end_unlocked(&handle, result, staging, gate, callback);
            let Ok(relocked) = self.state.lock() else { return };
            state = relocked;
            state.requests.callbacks -= 1;
        }
        self.unlock(state);
    }

    #[cold]
    fn report(&self, state: &mut Guard<'_, State>, index: u32, result: &Result<()>) {
        self.profile_end(&state.requests.all[index as usize], result);
        if let Err(error) = result {
            state.log_failure(index, error);
            let State { requests, domains, .. } = &mut **state;
            if let Some(record) = &mut requests.all[index as usize].record {
                record.failure = Some(error.clone());
                domains[record.domain].record_failure(record, error);
            }
            if error.kind() == ErrorKind::Io && std::mem::take(&mut state.awaits_launcher) {
                state.serve_peers_for(self.settings.grace);
            }
            self.abort_if_asked(error);
            // A finished rank owes nothing, and its client may never poll again.
            if state.owes_aborts() {
                self.run_in_background(state);
            }
        }
    }

    /// Follows the log line of a failure that the other ranks do not share.
    #[cold]
    pub fn abort_if_asked(&self, error: &Error) {
        if self.settings.abort_on_error {
            log!(
                Error,
                "ending this process, as its MPI would go on with wrong data; see UCC_ABORT_ON_ERROR"
            );
            Profile::close_all();
            if error.kind() == ErrorKind::Io {
                // SAFETY: it has no requirements. A bystander's core dump would show nothing.
                unsafe { libc::_exit(libc::EXIT_FAILURE) }
            }
            std::process::abort();
        }
    }
}

fn end_unlocked(
    request: &Request,
    result: Result<()>,
    staging: Option<Arc<dyn Staging>>,
    gate: Option<Arc<Gate>>,
    callback: Option<Callback>,
) {
    let report = |error: &Error| {
        if let Ok(state) = request.context().state.lock() {
            state.log_failure(request.index, error);
        }
    };
    let unstage = |staging: Arc<dyn Staging>| staging.after().inspect_err(report);
    let result = result.and_then(|()| staging.map_or(Ok(()), unstage));
    gate.inspect(|gate| gate.open(&result));
    let status = code(&result);
    // Release: pairs with the client's read, and publishes the result.
    request.status.store(status, Release);
    if let Some(Callback { function, data }) = callback {
        // SAFETY: the client gave this pair for this purpose.
        unsafe { function(data, status) };
    }
}

fn code(result: &Result<()>) -> i32 {
    result.as_ref().map_or_else(|error| error.kind() as i32, |()| OK)
}

impl State {
    #[inline(always)]
    pub fn take_ending(&mut self) -> Option<(u32, Result<()>)> {
        self.domains.iter_mut().find_map(|(_, domain)| domain.executor.take_finished())
    }

    pub fn owes_aborts(&self) -> bool {
        self.domains.iter().any(|(_, domain)| domain.executor.owes_aborts())
    }

    /// Passes time, in which peers get to hear of this rank's failures.
    fn serve_peers_for(&mut self, time: Option<Duration>) {
        let start = Instant::now();
        while time.is_none_or(|time| start.elapsed() < time) {
            self.domains.iter_mut().for_each(|(_, domain)| _ = domain.executor.progress());
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    pub fn log_failure(&self, index: u32, error: &Error) {
        log!(Error, "{} failed: {error}", self.describe(index));
    }
}
