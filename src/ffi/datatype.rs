//! Datatypes that the caller defines.

use core::ffi::c_void;

use super::generic::Generic;
use super::*;

/// Creates a datatype from `ops`, which is copied. `context` is passed to `start_pack` and
/// `start_unpack`.
///
/// # Safety
/// `ops` is readable, `datatype_p` is writable, and the callbacks stay valid while the type is in
/// use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_dt_create_generic(
    ops: *const ucc_generic_dt_ops_t,
    context: *mut c_void,
    datatype_p: *mut ucc_datatype_t,
) -> ucc_status_t {
    guard("ucc_dt_create_generic", || {
        let (ops, out) = (non_null(ops, "ops")?, non_null(datatype_p, "datatype_p")?);
        // SAFETY: the caller vouches for both.
        unsafe { out.write(Generic::create(ops.as_ref(), context)?) };
        Ok(())
    })
}

/// Frees a result of `ucc_dt_create_generic`. Does nothing to a predefined type.
///
/// # Safety
/// `datatype` is predefined or live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_dt_destroy(datatype: ucc_datatype_t) {
    guard("ucc_dt_destroy", || Generic::destroy(datatype));
}
