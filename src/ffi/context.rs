//! Creating, advancing and destroying contexts.

#![allow(unused_variables)]

use super::*;

/// Creates a context. With an OOB, all its endpoints call this, and it waits for them.
///
/// # Safety
/// The handles are live, `params` is readable and `context` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_create(
    lib_handle: ucc_lib_h,
    params: *const ucc_context_params_t,
    config: ucc_context_config_h,
    context: *mut ucc_context_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Advances every collective of the context, without waiting. A collective's failure shows in its
/// own status, not here.
///
/// # Safety
/// `context` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_progress(context: ucc_context_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Destroys a context.
///
/// # Safety
/// `context` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_destroy(context: ucc_context_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Fills in the fields that `context_attr->mask` selects.
///
/// # Safety
/// `context` is live and `context_attr` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_get_attr(
    context: ucc_context_h,
    context_attr: *mut ucc_context_attr_t,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}
