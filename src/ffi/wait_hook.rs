//! Lets another library make progress while a context waits.

use core::ffi::c_void;

use super::*;
use crate::error::error;
use crate::runtime::WaitHook;

/// Has `ucc_context_progress` call `hook(argument)` now and then while a collective waits and
/// nothing moves. It runs on the caller's thread, with no lock held. A context takes one hook.
///
/// # Safety
/// `context` is live, and `hook` may be called until it is destroyed, but does not destroy it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_context_set_wait_hook(
    context: ucc_context_h,
    hook: Option<unsafe extern "C" fn(argument: *mut c_void)>,
    argument: *mut c_void,
) -> ucc_status_t {
    guard("uccx_context_set_wait_hook", || {
        let hook = hook.ok_or_else(|| error!(InvalidParam, "`hook` is NULL"))?;
        // SAFETY: the caller vouches for all three.
        let (context, hook) = unsafe { (object(context)?, WaitHook::new(hook, argument)) };
        context.wait_hook.set(hook).map_err(|_| error!(InvalidParam, "the context has a hook"))
    })
}
