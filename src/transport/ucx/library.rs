//! Opens `libucp.so.0`, once and for good. A copy that the process has loaded already is shared.

use super::sys::*;
use crate::dylib;
use crate::error::{Result, error};
use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::ptr::{null, null_mut};
use std::sync::Mutex;

pub(super) fn load() -> Result<&'static Ucp> {
    // A failure is not kept, as it may be for want of a descriptor or of memory.
    static UCP: Mutex<Option<&Ucp>> = Mutex::new(None);
    let mut loaded = crate::threads::lock(&UCP);
    let load = || {
        // A Python wheel brings its own along, with a name such as `libucp-1a2b3c4d.so.0`.
        let name = dylib::starting_with("libucp-").unwrap_or("libucp.so.0".into());
        keeping_signal_handlers(|| dylib::load(name))
            // SAFETY: the bindings are those of UCX 1.13, whose ABI every later version keeps.
            .and_then(|library| unsafe { Ucp::from_library(library) })
            .map_err(|why| error!(NotFound, "cannot load UCX 1.13 or later: {why}"))
            .map(|ucp| &*Box::leak(Box::new(ucp)))
    };
    loaded.map_or_else(load, Ok).inspect(|&ucp| *loaded = Some(ucp))
}

/// As it is loaded, UCX takes the signals of faults and SIGHUP, and sets an alternate stack.
fn keeping_signal_handlers<T>(load: impl FnOnce() -> T) -> T {
    // SAFETY: zeros are valid for both structs, and what is set is what was there before.
    unsafe {
        let action_of = |signal| {
            let mut action: libc::sigaction = std::mem::zeroed();
            libc::sigaction(signal, null(), &mut action);
            action
        };
        let actions = Vec::from_iter((1..libc::SIGRTMIN()).map(|it| (it, action_of(it))));
        let mut stack = std::mem::zeroed();
        libc::sigaltstack(null(), &mut stack);
        let loaded = load();
        for (signal, action) in actions {
            if action_of(signal).sa_sigaction != action.sa_sigaction {
                libc::sigaction(signal, &action, null_mut());
            }
        }
        libc::sigaltstack(&stack, null_mut());
        loaded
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

    /// Whether UCX learns when memory is unmapped, without which it caches no registration.
    pub(super) fn has_memory_events(&self) -> bool {
        extern "C" fn ignore(_: ucm_event_type_t, _: *mut ucm_event_t, _: *mut c_void) {}
        let (event, handler) = (UCM_EVENT_VM_UNMAPPED as c_int, Some(ignore as _));
        // SAFETY: the handler does nothing.
        unsafe {
            let status = self.ucm_set_event_handler(event, 0, handler, null_mut());
            self.ucm_unset_event_handler(event, handler, null_mut());
            status == UCS_OK
        }
    }

    /// Hides UCX's warning about settings for transports that it has not opened. Which those are
    /// cannot be known before the settings are made.
    pub(super) fn ignoring_unused_settings<T>(&self, action: impl FnOnce() -> T) -> T {
        unsafe extern "C" fn filter(
            _file: *const c_char,
            _line: c_uint,
            _function: *const c_char,
            _: ucs_log_level_t,
            _: *const ucs_log_component_config_t,
            format: *const c_char,
            _: *mut __va_list_tag,
        ) -> ucs_log_func_rc_t {
            // SAFETY: a message's format is a string.
            match unsafe { CStr::from_ptr(format) }.to_bytes().starts_with(b"invalid configuration")
            {
                true => UCS_LOG_FUNC_RC_STOP,
                false => UCS_LOG_FUNC_RC_CONTINUE,
            }
        }
        static HANDLERS: Mutex<()> = Mutex::new(());
        let _ours = HANDLERS.lock();
        // SAFETY: the handler only reads its arguments.
        unsafe { self.ucs_log_push_handler(Some(filter)) };
        let result = action();
        // SAFETY: it is the handler that was pushed last.
        unsafe { self.ucs_log_pop_handler() };
        result
    }
}
