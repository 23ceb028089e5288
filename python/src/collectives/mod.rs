//! Collectives on raw addresses, for `ucc_rs.backend`, which answers for the memory behind them.
//!
//! No thread asks for the GIL while it holds a lock of ours, so any may wait for one with the GIL.

mod backoff;
mod bootstrap;
mod call;
mod job;
mod operation;
mod queue;
mod search;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use ucc::{Error, ErrorKind};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<job::Job>()?;
    module.add_class::<job::Group>()?;
    module.add_class::<job::Stream>()?;
    module.add_class::<operation::Operation>()
}

fn exception(error: Error) -> PyErr {
    match error.kind() {
        ErrorKind::InvalidParam => PyValueError::new_err(error.to_string()),
        _ => PyRuntimeError::new_err(error.to_string()),
    }
}

/// None for what is no positive, finite time, which is how PyTorch says "no timeout".
fn limit(seconds: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(seconds).ok().filter(|limit| !limit.is_zero())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
