//! The client's OOB functions, behind the runtime's trait.

use super::abi::*;
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::runtime::Oob;
use std::ffi::c_void;

/// The most ranks of a context or a team.
pub(super) const RANK_LIMIT: u64 = crate::topo::Rank::LIMIT;

type OnRequest = unsafe extern "C" fn(*mut c_void) -> Raw<ucc_status_t>;
type Allgather = unsafe extern "C" fn(
    *mut c_void,
    *mut c_void,
    usize,
    *mut c_void,
    *mut *mut c_void,
) -> Raw<ucc_status_t>;

pub(super) struct ClientOob {
    allgather: Allgather,
    test: OnRequest,
    free: OnRequest,
    info: *mut c_void,
    rank: u32,
    size: u32,
}

impl ClientOob {
    /// # Safety
    ///
    /// The functions work as the header describes while the result is in use.
    pub unsafe fn new(oob: &ucc_oob_coll_t) -> Result<Self> {
        let (Some(allgather), Some(test), Some(free)) = (oob.allgather, oob.req_test, oob.req_free)
        else {
            return Err(error!(InvalidParam, "a function of the OOB is NULL"));
        };
        let (rank, size) = (oob.oob_ep, oob.n_oob_eps);
        ensure!(rank < size, InvalidParam, "oob_ep {rank} is not below n_oob_eps {size}");
        ensure!(
            u64::from(size) <= RANK_LIMIT,
            InvalidParam,
            "n_oob_eps {size} is over the limit of {RANK_LIMIT}"
        );
        Ok(Self { allgather, test, free, info: oob.coll_info, rank, size })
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
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    unsafe fn post(&self, mine: *mut u8, all: *mut u8, len: usize) -> Result<*mut c_void> {
        let mut request = std::ptr::null_mut();
        // SAFETY: the caller vouches for the buffers, and `new`'s for the function.
        let status =
            unsafe { (self.allgather)(mine.cast(), all.cast(), len, self.info, &raw mut request) };
        ended(status, "allgather").map(|_| request)
    }

    unsafe fn test(&self, request: *mut c_void) -> Result<bool> {
        // SAFETY: the caller vouches for the request, and `new`'s for the function.
        ended(unsafe { (self.test)(request) }, "req_test")
    }

    unsafe fn free(&self, request: *mut c_void) -> Result<()> {
        // SAFETY: as for `test`.
        ended(unsafe { (self.free)(request) }, "req_free").map(drop)
    }
}
