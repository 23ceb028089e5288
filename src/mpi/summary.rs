//! Times and counts the calls for `UCC_SUMMARY`, whether they are served or not.

use crate::Reason;
use std::ffi::c_int;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, Once, PoisonError};
use std::time::Instant;
use ucc::native::{Setup, Summary, launcher_rank};

static SUMMARY: Mutex<Option<Summary>> = Mutex::new(None);
/// Relaxed: the mutex guards the summary itself.
static IS_KEPT: AtomicBool = AtomicBool::new(false);
static DECIDED: Once = Once::new();

/// Starts the summary of the world's rank `rank`, if it is to have one. Only the first call counts.
pub fn open(setup: &Setup, rank: u32) {
    DECIDED.call_once(|| {
        let summary = setup.has_summary(rank).then(|| Summary::of_mpi(rank));
        IS_KEPT.store(summary.is_some(), Relaxed);
        *SUMMARY.lock().unwrap_or_else(PoisonError::into_inner) = summary;
    });
}

/// With sessions or an unknown MPI, only the launcher can tell the rank.
#[cold]
pub fn open_without_mpi() {
    if !DECIDED.is_completed() {
        open(&Setup::read(None), launcher_rank().unwrap_or(0));
    }
}

/// Prints it. A program that never gets here prints it at exit.
pub fn close() {
    SUMMARY.lock().unwrap_or_else(PoisonError::into_inner).take();
}

#[inline(always)]
pub fn is_kept() -> bool {
    IS_KEPT.load(Relaxed)
}

/// The start of a call, if a summary is kept.
pub fn clock() -> Option<Instant> {
    is_kept().then(Instant::now)
}

#[cold]
pub fn count(name: &'static str, since: Instant, bytes: usize, failed: bool) {
    let time = since.elapsed();
    with_summary(|summary| summary.count(name, bytes, time, failed));
}

/// Has the MPI make a call.
pub fn leave(name: &'static str, why: Reason, mpi: impl FnOnce() -> c_int) -> c_int {
    open_without_mpi();
    let (since, status) = (clock(), mpi());
    if let Some(time) = since.map(|since| since.elapsed()) {
        with_summary(|summary| summary.leave(name, why, time));
    }
    status
}

fn with_summary(add: impl FnOnce(&Summary)) {
    SUMMARY.lock().unwrap_or_else(PoisonError::into_inner).as_ref().map(add);
}
