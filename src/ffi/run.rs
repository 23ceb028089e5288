//! The OOB of a job that `ucc_run` started.

use core::ffi::c_void;
use core::{ptr, slice};

use super::*;
use crate::error::ensure;
use crate::runtime::launch::{Allgather, Job};

/// Fills `oob` with an allgather over all ranks of the job that `ucc_run` started. A process that
/// was started in another way is a job of one rank.
///
/// The OOB serves any number of contexts and teams, and lasts as long as the process. It runs one
/// allgather at a time, of any length, and never blocks. If a rank has exited without taking part,
/// or ranks give different lengths, `req_test` returns `UCC_ERR_IO_ERROR`.
///
/// Returns `UCC_ERR_NO_RESOURCE` if the descriptor inherited from `ucc_run` has been closed.
///
/// # Safety
/// `oob` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_run_oob(oob: *mut ucc_oob_coll_t) -> ucc_status_t {
    guard("uccx_run_oob", || {
        let oob = non_null(oob, "oob")?;
        let job = Job::get()?;
        let filled = ucc_oob_coll_t {
            allgather: Some(allgather),
            req_test: Some(req_test),
            req_free: Some(req_free),
            coll_info: ptr::null_mut(),
            n_oob_eps: job.size,
            oob_ep: job.rank,
        };
        // SAFETY: the caller's promise.
        unsafe { oob.write(filled) };
        Ok(())
    })
}

struct Request {
    allgather: Allgather,
    recv_buf: *mut u8,
    status: ucc_status_t,
}

/// # Safety
/// `src_buf` holds `size` bytes, and `recv_buf` that many per rank until the request ends.
unsafe extern "C" fn allgather(
    src_buf: *mut c_void,
    recv_buf: *mut c_void,
    size: usize,
    _info: *mut c_void,
    request: *mut *mut c_void,
) -> Raw<ucc_status_t> {
    let status = guard("uccx_run_oob allgather", || {
        let (request, job) = (non_null(request, "request")?, Job::get()?);
        let most = isize::MAX as usize / job.size as usize;
        ensure!(size <= most, InvalidParam, "{size} bytes per rank exceed the address space");
        let mut block: &[u8] = &[];
        if size > 0 {
            non_null(recv_buf, "recv_buf")?;
            let start = non_null(src_buf, "src_buf")?.cast().as_ptr();
            // SAFETY: the caller's promise.
            block = unsafe { slice::from_raw_parts(start, size) };
        }
        let allgather = job.allgather(block)?;
        let started = Request { allgather, recv_buf: recv_buf.cast(), status: UCC_INPROGRESS };
        // SAFETY: `request` is the caller's place for the handle.
        unsafe { request.write(Box::into_raw(Box::new(started)).cast()) };
        Ok(())
    });
    status.into()
}

/// # Safety
/// `request` comes from [`allgather`] and has not been freed.
unsafe extern "C" fn req_test(request: *mut c_void) -> Raw<ucc_status_t> {
    let status = guard_status("uccx_run_oob req_test", || {
        // SAFETY: the caller's promise.
        let request = unsafe { non_null(request, "request")?.cast::<Request>().as_mut() };
        if request.status == UCC_INPROGRESS
            && let Some(blocks) = request
                .allgather
                .test()
                .inspect_err(|error| request.status = error.kind().into())?
        {
            // SAFETY: `test` checked the length against the one promised to `allgather`.
            unsafe { request.recv_buf.copy_from_nonoverlapping(blocks.as_ptr(), blocks.len()) };
            request.status = UCC_OK;
        }
        Ok(request.status)
    });
    status.into()
}

/// # Safety
/// As for [`req_test`].
unsafe extern "C" fn req_free(request: *mut c_void) -> Raw<ucc_status_t> {
    // SAFETY: the caller's promise.
    guard("uccx_run_oob req_free", || unsafe { free(request.cast::<Request>(), "request") }).into()
}
