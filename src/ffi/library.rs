//! Starting, querying and ending an instance of the library.

#![allow(unused_variables)]

use core::ffi::c_uint;

use super::*;

/// Starts an instance of the library for a caller built against the given API version. C programs
/// call `ucc_init`. `config` may be released afterwards.
///
/// # Safety
/// `params` is readable, `config` is live and `lib_p` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_init_version(
    api_major_version: c_uint,
    api_minor_version: c_uint,
    params: *const ucc_lib_params_t,
    config: ucc_lib_config_h,
    lib_p: *mut ucc_lib_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Ends an instance of the library.
///
/// # Safety
/// `lib_p` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_finalize(lib_p: ucc_lib_h) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Fills in the fields that `lib_attr->mask` selects.
///
/// # Safety
/// `lib_p` is live and `lib_attr` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_get_attr(
    lib_p: ucc_lib_h,
    lib_attr: *mut ucc_lib_attr_t,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}
