//! The one way out to C: errors and panics become a status and a log line.

use core::any::Any;
use core::panic::AssertUnwindSafe;
use core::ptr::NonNull;
use std::panic::catch_unwind;

use super::abi::*;
use crate::config::log::log;
use crate::error::{Error, ErrorKind, Result, error};

/// Runs the body of the exported function `name`.
#[inline(always)]
pub(super) fn guard(name: &'static str, body: impl FnOnce() -> Result<()>) -> ucc_status_t {
    guard_status(name, || body().map(|()| UCC_OK))
}

/// [`guard`], for a body that has more than one way to succeed.
#[inline(always)]
pub(super) fn guard_status(
    name: &'static str,
    body: impl FnOnce() -> Result<ucc_status_t>,
) -> ucc_status_t {
    // A panic may leave a handle half updated. That beats aborting the caller's whole job.
    match catch_unwind(AssertUnwindSafe(body)) {
        Ok(Ok(status)) => status,
        Ok(Err(error)) => report(name, error),
        Err(panic) => report_panic(name, panic),
    }
}

/// Refuses a NULL argument by its name.
#[inline(always)]
pub(super) fn non_null<T>(pointer: *const T, name: &'static str) -> Result<NonNull<T>> {
    NonNull::new(pointer.cast_mut()).ok_or_else(|| null_argument(name))
}

/// Frees what a handle points to, and refuses a NULL one by its name.
///
/// # Safety
/// `handle` is NULL, or comes from a `Box` and is not used again.
pub(super) unsafe fn free<T>(handle: *mut T, name: &'static str) -> Result<()> {
    // SAFETY: as the caller says.
    non_null(handle, name).map(|handle| drop(unsafe { Box::from_raw(handle.as_ptr()) }))
}

/// Refuses a `field` whose value is outside its enum, as being no `what`.
pub(super) fn enumerator<E: CEnum>(raw: Raw<E>, field: &str, what: &str) -> Result<E> {
    raw.get().ok_or_else(|| error!(InvalidParam, "{field} {raw:?} is no {what}"))
}

#[cold]
#[inline(never)]
fn null_argument(name: &str) -> Error {
    error!(InvalidParam, "{name} is NULL")
}

#[cold]
#[inline(never)]
fn report(name: &str, error: Error) -> ucc_status_t {
    log!(Error, "{name}: {error}");
    error.kind().into()
}

#[cold]
#[inline(never)]
fn report_panic(name: &str, panic: Box<dyn Any + Send>) -> ucc_status_t {
    let text = panic.downcast_ref::<String>().map(String::as_str);
    let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
    report(name, error!(NoMessage, "a bug in ucc-rs, please report it: {text}"))
}

impl From<ErrorKind> for ucc_status_t {
    fn from(kind: ErrorKind) -> Self {
        Self::from_int(kind as i32).unwrap_or(UCC_ERR_NO_MESSAGE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_become_statuses() {
        assert_eq!(guard("test", || Ok(())), UCC_OK);
        assert_eq!(guard_status("test", || Ok(UCC_INPROGRESS)), UCC_INPROGRESS);
        assert_eq!(guard("test", || Err(error!(TimedOut, "late"))), UCC_ERR_TIMED_OUT);
        assert_eq!(guard("test", || panic!("planted")), UCC_ERR_NO_MESSAGE);
    }

    #[test]
    fn null_is_refused_by_name() {
        let refusal = non_null(core::ptr::null::<u8>(), "team");
        assert_eq!(refusal, Err(error!(InvalidParam, "team is NULL")));
    }
}
