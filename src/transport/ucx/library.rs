//! Opens `libucp.so.0`, once and for good. A copy that the process has loaded already is shared.

use super::sys::{Ucp, ucs_status_t};
use crate::error::{Result, error};
use std::ffi::{CStr, c_char};
use std::sync::OnceLock;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::SeqCst;

/// Left to its defaults, UCX takes over signals and patches `munmap` as it is loaded.
const MANNERS: [&CStr; 3] = [c"UCX_HANDLE_ERRORS=none", c"UCX_DEBUG_SIGNO=0", c"UCX_MEM_EVENTS=no"];

unsafe extern "C" {
    static environ: AtomicPtr<*const c_char>;
}

pub(super) fn load() -> Result<&'static Ucp> {
    static UCP: OnceLock<Result<Ucp>> = OnceLock::new();
    // SAFETY: the bindings are those of UCX 1.13, whose ABI every later `libucp.so.0` keeps.
    let open = || unsafe { Ucp::new("libucp.so.0") };
    let ucp = UCP.get_or_init(|| {
        with_defaults(&MANNERS, open)
            .map_err(|why| error!(NotFound, "cannot load UCX 1.13 or later: {why}"))
    });
    ucp.as_ref().map_err(Clone::clone)
}

/// Runs `action` with the `NAME=value` entries that the environment lacks added to it.
///
/// `setenv` may free the array that another thread is reading. This swaps in a copy, and frees none.
fn with_defaults<T>(defaults: &[&'static CStr], action: impl FnOnce() -> T) -> T {
    let is_unset = |entry: &&&CStr| {
        entry.to_string_lossy().split('=').next().and_then(std::env::var_os).is_none()
    };
    let mut entries: Vec<_> = defaults.iter().filter(is_unset).map(|it| it.as_ptr()).collect();
    // SAFETY: `environ` is null or leads to a null-terminated array, and so does its replacement.
    // SeqCst: its readers are plain C, with no ordering to pair with.
    unsafe {
        let original = environ.load(SeqCst);
        if !original.is_null() {
            entries.extend((0..).map(|at| *original.add(at)).take_while(|it| !it.is_null()));
        }
        entries.push(std::ptr::null());
        let copy = entries.leak().as_mut_ptr();
        environ.store(copy, SeqCst);
        let result = action();
        // If somebody has set a variable meanwhile, their array stays.
        _ = environ.compare_exchange(copy, original, SeqCst, SeqCst);
        result
    }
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
