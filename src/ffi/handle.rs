//! What each handle of the C API points to.

use super::*;
use crate::config::Config;
use crate::error::Result;
use crate::runtime::{Context, Request, Team};

/// A type whose pointers are handles.
pub(super) trait Opaque {
    type Object;
    /// What an error calls a NULL one.
    const NAME: &str;
}

macro_rules! handles {
    ($($opaque:ty => $object:ty, $name:literal;)+) => {$(
        impl Opaque for $opaque {
            type Object = $object;
            const NAME: &str = $name;
        }
    )+};
}

handles! {
    ucc_lib_config => Config, "config";
    ucc_context_config => Config, "config";
    ucc_lib_info => library::Library, "the library";
    ucc_context => Context, "the context";
    ucc_team => Team, "the team";
    ucc_coll_req_t => Request, "the request";
    ucc_ee => ee::Engine, "the engine";
}

/// # Safety
/// `handle` is NULL, or live and unchanged for `'a`. A request's memory lives as long as its context.
#[inline(always)]
pub(super) unsafe fn object<'a, H: Opaque>(handle: *mut H) -> Result<&'a H::Object> {
    // SAFETY: a live handle is the address of its object.
    Ok(unsafe { non_null(handle, H::NAME)?.cast().as_ref() })
}
