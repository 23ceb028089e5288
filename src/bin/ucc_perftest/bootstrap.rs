//! Who the ranks are, and how they talk without the library under test. Only this file knows
//! which launcher started them.

use std::ptr;

use ucc::ffi::*;

use crate::Result;
use crate::world::check;

pub struct Bootstrap {
    pub rank: usize,
    pub size: usize,
    pub oob: ucc_oob_coll_t,
}

impl Bootstrap {
    pub fn join() -> Result<Self> {
        let mut oob = ucc_oob_coll_t::default();
        // SAFETY: `oob` is writable.
        check("uccx_run_oob", unsafe { uccx_run_oob(&mut oob) })?;
        Ok(Self { rank: oob.oob_ep as usize, size: oob.n_oob_eps as usize, oob })
    }

    /// Every rank's `block`, end to end.
    pub fn allgather(&self, block: &[u8]) -> Result<Vec<u8>> {
        let oob = &self.oob;
        let (Some(start), Some(test), Some(free)) = (oob.allgather, oob.req_test, oob.req_free)
        else {
            return Err("the OOB lacks a function".into());
        };
        let mut all = vec![0_u8; block.len() * self.size];
        let (from, into) = (block.as_ptr().cast_mut().cast(), all.as_mut_ptr().cast());
        let mut request = ptr::null_mut();
        // SAFETY: both buffers have the right length and outlive the request.
        unsafe {
            check("an OOB allgather", start(from, into, block.len(), oob.coll_info, &mut request))?;
            let mut status = test(request);
            while status == UCC_INPROGRESS {
                status = test(request);
            }
            free(request);
            check("an OOB allgather", status)?;
        }
        Ok(all)
    }

    /// Every rank's `word`.
    pub fn allgather_words(&self, word: u64) -> Result<Vec<u64>> {
        let all = self.allgather(&word.to_le_bytes())?;
        Ok(all.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect())
    }
}
