//! Opens `libucp.so.0`, once and for good. A copy that the process has loaded already is shared.

use super::sys::{Ucp, ucs_status_t};
use crate::error::{Result, error};
use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Mutex, OnceLock};

/// Left to its defaults, UCX takes over signals and patches `munmap` as it is loaded.
const MANNERS: [&CStr; 3] = [c"UCX_HANDLE_ERRORS=none", c"UCX_DEBUG_SIGNO=0", c"UCX_MEM_EVENTS=no"];

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

pub(super) fn load() -> Result<&'static Ucp> {
    static UCP: OnceLock<Result<Ucp>> = OnceLock::new();
    let ucp = UCP.get_or_init(|| {
        // SAFETY: `environ` is such an array. The bindings are those of UCX 1.13, whose ABI every
        // later `libucp.so.0` keeps.
        unsafe { with_defaults(&environ, &MANNERS, || Ucp::new("libucp.so.0")) }
            .map_err(|why| error!(NotFound, "cannot load UCX 1.13 or later: {why}"))
    });
    ucp.as_ref().map_err(Clone::clone)
}

/// Runs `action` with the `NAME=value` entries that the environment lacks added to it.
///
/// UCX reads these as it is loaded, before its API could set them. `setenv` may free the array that
/// another thread is reading; this swaps in copies, and frees none.
///
/// # Safety
///
/// `environment` is always null or leads to a null-terminated array of strings.
unsafe fn with_defaults<T>(
    environment: &AtomicPtr<*const c_char>,
    defaults: &[&'static CStr],
    action: impl FnOnce() -> T,
) -> T {
    /// So that leak checkers see that they are kept on purpose.
    static COPIES: Mutex<Vec<AtomicPtr<*const c_char>>> = Mutex::new(Vec::new());
    let edit = |change: &dyn Fn(&mut Vec<*const c_char>)| {
        // SeqCst: the other users are plain C, with no ordering to pair with.
        _ = environment.fetch_update(SeqCst, SeqCst, |array| {
            // SAFETY: the array is read no further than its end.
            let entry = |at| (!array.is_null()).then(|| unsafe { *array.add(at) });
            let mut entries = (0..).map_while(entry).take_while(|it| !it.is_null()).collect();
            change(&mut entries);
            entries.push(std::ptr::null());
            let copy = entries.leak().as_mut_ptr();
            _ = COPIES.lock().map(|mut copies| copies.push(copy.into()));
            Some(copy)
        });
    };
    // SAFETY: every entry is a string.
    let name = |entry| unsafe { CStr::from_ptr(entry) }.to_bytes().split(|&it| it == b'=').next();
    let defaults = || defaults.iter().map(|entry| entry.as_ptr());
    edit(&|entries| {
        for default in defaults() {
            if entries.iter().all(|&entry| name(entry) != name(default)) {
                entries.push(default);
            }
        }
    });
    let result = action();
    // Not the old array: another thread may have set a variable meanwhile.
    edit(&|entries| entries.retain(|&entry| defaults().all(|default| default != entry)));
    result
}

impl Ucp {
    pub(super) fn version(&self) -> String {
        // SAFETY: the result is a static string.
        unsafe { CStr::from_ptr(self.ucp_get_version_string()) }.to_string_lossy().into()
    }

    /// Turns a failure to do `what` into an error.
    pub(super) fn check(&self, what: &str, status: ucs_status_t) -> Result<()> {
        if status >= 0 {
            return Ok(());
        }
        // SAFETY: any status has a string, which is copied at once.
        let why = unsafe { CStr::from_ptr(self.ucs_status_string(status)) }.to_string_lossy();
        Err(error!(NoResource, "UCX {} cannot {what}: {why}", self.version()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_come_and_go_and_what_others_set_stays() {
        let mut array = [c"A=1".as_ptr(), c"BB=2".as_ptr(), std::ptr::null()];
        let environment = AtomicPtr::new(array.as_mut_ptr());
        // SAFETY: each array ends in a null, and the entry that is replaced lies before it.
        unsafe {
            let read = || {
                let entries = (0..).map(|at| *environment.load(SeqCst).add(at));
                Vec::from_iter(entries.take_while(|it| !it.is_null()).map(|it| CStr::from_ptr(it)))
            };
            with_defaults(&environment, &[c"A=default", c"B=default"], || {
                assert_eq!(read(), [c"A=1", c"BB=2", c"B=default"]);
                // As `setenv` does for a name that exists.
                *environment.load(SeqCst).add(1) = c"BB=3".as_ptr();
            });
            assert_eq!(read(), [c"A=1", c"BB=3"]);
        }
    }
}
