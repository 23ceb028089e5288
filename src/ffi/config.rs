//! Reading, changing and printing settings.

#![allow(unused_variables)]

use core::ffi::c_char;

use libc::FILE;

use super::*;

/// Reads the library's settings from the environment. With an `env_prefix`, `PREFIX_UCC_X`
/// overrides `UCC_X`.
///
/// # Safety
/// The strings are NULL or end in a zero byte, and `config` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_read(
    env_prefix: *const c_char,
    filename: *const c_char,
    config: *mut ucc_lib_config_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Frees the result of `ucc_lib_config_read`.
///
/// # Safety
/// `config` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_release(config: ucc_lib_config_h) {}

/// Prints the library's settings.
///
/// # Safety
/// `config` is live, `stream` is open and `title` is NULL or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_print(
    config: ucc_lib_config_h,
    stream: *mut FILE,
    title: *const c_char,
    print_flags: Raw<ucc_config_print_flags_t>,
) {
}

/// Changes one of the library's settings. `name` has no `UCC_` in front.
///
/// # Safety
/// `config` is live and the strings end in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_lib_config_modify(
    config: ucc_lib_config_h,
    name: *const c_char,
    value: *const c_char,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Reads a context's settings from the environment, under the library's prefix.
///
/// # Safety
/// `lib_handle` is live, `filename` is NULL or ends in a zero byte, and `config` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_read(
    lib_handle: ucc_lib_h,
    filename: *const c_char,
    config: *mut ucc_context_config_h,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}

/// Frees the result of `ucc_context_config_read`.
///
/// # Safety
/// `config` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_release(config: ucc_context_config_h) {}

/// Prints a context's settings.
///
/// # Safety
/// `config` is live, `stream` is open and `title` is NULL or ends in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_print(
    config: ucc_context_config_h,
    stream: *mut FILE,
    title: *const c_char,
    print_flags: Raw<ucc_config_print_flags_t>,
) {
}

/// Changes one of a context's settings. `component` is NULL for the context's own, or else a name
/// such as `tl/ucp`.
///
/// # Safety
/// `config` is live and the strings are NULL or end in a zero byte.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_config_modify(
    config: ucc_context_config_h,
    component: *const c_char,
    name: *const c_char,
    value: *const c_char,
) -> ucc_status_t {
    UCC_ERR_NOT_IMPLEMENTED
}
