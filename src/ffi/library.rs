//! Starting, querying and ending an instance of the library.

use core::ffi::c_uint;

use super::*;
use crate::config::Config;
use crate::config::log::log;
use crate::reduce::Op;

/// Contexts copy what they need, so a library may be finalized before them.
pub(super) struct Library {
    pub config: Config,
    pub thread_mode: ucc_thread_mode_t,
}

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
    guard("ucc_init", || {
        // SAFETY: the caller vouches for both.
        let (params, config) = unsafe { (non_null(params, "params")?.as_ref(), object(config)?) };
        let out = non_null(lib_p, "lib_p")?;
        crate::memory::admit_awaited()?;
        config.apply_logging();
        if api_major_version != UCC_API_MAJOR || api_minor_version > UCC_API_MINOR {
            log!(
                Warn,
                "the caller was built for UCC {api_major_version}.{api_minor_version}, and this is {UCC_API_MAJOR}.{UCC_API_MINOR}"
            );
        }
        let mut library = Library { config: config.clone(), thread_mode: UCC_THREAD_SINGLE };
        if UCC_LIB_PARAM_FIELD_THREAD_MODE.is_in(params.mask) {
            library.thread_mode = enumerator(params.thread_mode, "thread_mode", "thread mode")?;
        }
        // SAFETY: the caller says that `lib_p` is writable.
        unsafe { out.write(Box::into_raw(Box::new(library)).cast()) };
        Ok(())
    })
}

/// Ends an instance of the library.
///
/// # Safety
/// `lib_p` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_finalize(lib_p: ucc_lib_h) -> ucc_status_t {
    // SAFETY: a live handle is a box from `ucc_init_version`.
    guard("ucc_finalize", || unsafe { free(lib_p.cast::<Library>(), "lib_p") })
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
    guard("ucc_lib_get_attr", || {
        // SAFETY: the caller vouches for both.
        let (library, attr) = unsafe { (object(lib_p)?, non_null(lib_attr, "lib_attr")?.as_mut()) };
        let served = Op::ALL.into_iter().filter(|op| !matches!(op, Op::Maxloc | Op::Minloc));
        let (mask, ops) = (attr.mask, served.map(|op| 1 << op as u32).sum::<u64>());
        UCC_LIB_ATTR_FIELD_THREAD_MODE.fill(mask, &mut attr.thread_mode, library.thread_mode);
        UCC_LIB_ATTR_FIELD_COLL_TYPES.fill(mask, &mut attr.coll_types, u16::MAX);
        UCC_LIB_ATTR_FIELD_REDUCTION_TYPES.fill(mask, &mut attr.reduction_types, ops);
        UCC_LIB_ATTR_FIELD_SYNC_TYPE.fill(mask, &mut attr.sync_type, UCC_NO_SYNC_COLLECTIVES);
        Ok(())
    })
}
