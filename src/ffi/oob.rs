//! The client's OOB functions, behind the runtime's trait.

use super::abi::*;
use crate::error::{Error, ErrorKind, Result, ensure};
use crate::runtime::Oob;
use crate::topo::Rank;
use std::ffi::c_void;

const CHECKED: &str = "an OOB has all its functions";

pub(super) struct ClientOob(ucc_oob_coll_t);

impl ClientOob {
    /// # Safety
    ///
    /// The functions work as the header describes while the result is in use.
    pub unsafe fn new(oob: &ucc_oob_coll_t) -> Result<Self> {
        let is_whole = oob.allgather.is_some() && oob.req_test.is_some() && oob.req_free.is_some();
        ensure!(is_whole, InvalidParam, "a function of the OOB is NULL");
        let (rank, size, most) = (u64::from(oob.oob_ep), u64::from(oob.n_oob_eps), Rank::LIMIT);
        ensure!(rank < size, InvalidParam, "oob_ep {rank} is not below n_oob_eps {size}");
        ensure!(size <= most, InvalidParam, "n_oob_eps {size} is over the limit of {most}");
        Ok(Self(*oob))
    }
}

/// Whether a call has ended.
fn ended(status: Raw<ucc_status_t>, function: &str) -> Result<bool> {
    match status.int() {
        code @ ..0 => Err(Error::new(
            ErrorKind::from_code(code),
            format_args!("the OOB's {function} returned {status:?}"),
        )),
        code => Ok(code == 0),
    }
}

impl Oob for ClientOob {
    fn rank(&self) -> u32 {
        self.0.oob_ep
    }

    fn size(&self) -> u32 {
        self.0.n_oob_eps
    }

    unsafe fn post(&self, mine: *mut u8, all: *mut u8, len: usize) -> Result<*mut c_void> {
        let (allgather, mut request) = (self.0.allgather.expect(CHECKED), std::ptr::null_mut());
        // SAFETY: the caller vouches for the buffers, and `new`'s for the function.
        let status =
            unsafe { allgather(mine.cast(), all.cast(), len, self.0.coll_info, &raw mut request) };
        ended(status, "allgather").map(|_| request)
    }

    unsafe fn test(&self, request: *mut c_void) -> Result<bool> {
        // SAFETY: the caller vouches for the request, and `new`'s for the function.
        ended(unsafe { self.0.req_test.expect(CHECKED)(request) }, "req_test")
    }

    unsafe fn free(&self, request: *mut c_void) -> Result<()> {
        // SAFETY: as for `test`.
        ended(unsafe { self.0.req_free.expect(CHECKED)(request) }, "req_free").map(drop)
    }
}
