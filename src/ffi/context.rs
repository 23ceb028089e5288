//! Creating, advancing and destroying contexts.

use super::oob::ClientOob;
use super::*;
use crate::config::Client;
use crate::error::ensure;
use crate::runtime::{Context, Oob};
use std::sync::Arc;

/// OpenSHMEM allocates this many words for a work buffer, which is never used.
const WORK_BUFFER_WORDS: u64 = 5;

/// Creates a context. With an OOB, all its endpoints call this, and it waits for them. They all
/// succeed, or all fail.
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
    guard("ucc_context_create", || {
        // SAFETY: the caller vouches for it.
        let params = unsafe { non_null(params, "params")?.as_ref() };
        let has = |field: ucc_context_params_field| field.is_in(params.mask);
        // SAFETY: the mask names the OOB, which works during this call.
        let oob = has(UCC_CONTEXT_PARAM_FIELD_OOB)
            .then(|| unsafe { ClientOob::new(&params.oob) })
            .transpose()?;
        let oob = oob.as_ref().map(|oob| oob as &dyn Oob);
        let arguments = || {
            let known = (!has(UCC_CONTEXT_PARAM_FIELD_TYPE) || params.r#type.get().is_some())
                && (!has(UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE) || params.sync_type.get().is_some());
            ensure!(known, InvalidParam, "type or sync_type is outside its enum");
            // SAFETY: the caller vouches for both handles.
            Ok(unsafe { (object(lib_handle)?, object(config)?, non_null(context, "context")?) })
        };
        let (library, config, out) = arguments().map_err(|why| Context::refuse(oob, why))?;
        // MPICH passes no prefix, but its OOB is its own code, while a program's is the program's.
        let is_mpich = config.settings().client == Client::Direct
            && oob.is_some()
            && params.oob.allgather.is_some_and(|it| mpi_library::is_part_of_mpi(it as _));
        let mpich = is_mpich.then(|| config.for_client(Client::Mpich));
        let config = mpich.as_ref().unwrap_or(config);
        // SAFETY: the mask names the list.
        let segments = has(UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS)
            .then(|| unsafe { mem_map::segments(&params.mem_params) });
        let exclusive = has(UCC_CONTEXT_PARAM_FIELD_TYPE) && params.r#type == UCC_CONTEXT_EXCLUSIVE;
        let threaded = library.thread_mode == UCC_THREAD_MULTIPLE;
        let created =
            Context::create(threaded, config, oob, exclusive, segments.unwrap_or_default())?;
        // SAFETY: the caller says that `context` is writable.
        unsafe { out.write(Arc::into_raw(created).cast_mut().cast()) };
        Ok(())
    })
}

/// Advances every collective of the context, without waiting. A collective's failure shows in its
/// own status, not here.
///
/// # Safety
/// `context` is live.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_progress(context: ucc_context_h) -> ucc_status_t {
    // Open MPI calls this on every turn of its own loop, mostly with nothing to do.
    // SAFETY: a live handle is from `ucc_context_create`.
    if unsafe { context.cast::<Context>().as_ref() }.is_some_and(Context::may_rest) {
        return UCC_OK;
    }
    // SAFETY: the caller vouches for the handle.
    unsafe { progress(context) }
}

/// Destroys a context.
///
/// # Safety
/// `context` is live, and is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn ucc_context_destroy(context: ucc_context_h) -> ucc_status_t {
    guard("ucc_context_destroy", || {
        // SAFETY: a live handle is from `ucc_context_create`, and is not used again.
        unsafe {
            if !object(context)?.is_inherited() {
                object(context)?.close()?;
                drop(Arc::from_raw(context.cast::<Context>()));
            }
        }
        Ok(())
    })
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
    guard("ucc_context_get_attr", || {
        // SAFETY: the caller vouches for both.
        let (context, attr) =
            unsafe { (object(context)?, non_null(context_attr, "context_attr")?.as_mut()) };
        let kind = if context.exclusive { UCC_CONTEXT_EXCLUSIVE } else { UCC_CONTEXT_SHARED };
        let (mask, address) = (attr.mask, (&raw const context.address).cast_mut().cast());
        let (len, words) = (size_of_val(&context.address), WORK_BUFFER_WORDS);
        UCC_CONTEXT_ATTR_FIELD_TYPE.fill(mask, &mut attr.r#type, kind);
        UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE.fill(mask, &mut attr.sync_type, UCC_NO_SYNC_COLLECTIVES);
        UCC_CONTEXT_ATTR_FIELD_CTX_ADDR.fill(mask, &mut attr.ctx_addr, address);
        UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN.fill(mask, &mut attr.ctx_addr_len, len);
        UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE.fill(
            mask,
            &mut attr.global_work_buffer_size,
            words,
        );
        Ok(())
    })
}

/// Out of line, so that an idle call sets up no stack frame.
///
/// # Safety
/// `handle` is NULL or live.
#[inline(never)]
unsafe fn progress(handle: ucc_context_h) -> ucc_status_t {
    // SAFETY: as the caller says.
    guard("ucc_context_progress", || unsafe { object(handle) }.and_then(Context::progress))
}
