//! Who the ranks are, and how they talk without the library under test: through `ucc_run`, or
//! through the MPI whose launcher started them.

use std::{env, ptr};

use ucc::ffi::*;
use ucc::launch_wire::TICKET_VARIABLE;

use crate::Result;
use crate::mpi::Mpi;
use crate::world::check;

pub struct Bootstrap {
    pub rank: usize,
    pub size: usize,
    pub oob: ucc_oob_coll_t,
    mpi: Option<&'static Mpi>,
}

impl Bootstrap {
    pub fn join() -> Result<Self> {
        // `ucc_run` may itself have been started by another launcher.
        let mpi = if env::var_os(TICKET_VARIABLE).is_some() { None } else { Mpi::join()? };
        let mut oob = ucc_oob_coll_t::default();
        match mpi {
            Some(mpi) => oob = mpi.oob(),
            // SAFETY: `oob` is writable.
            None => check("uccx_run_oob", unsafe { uccx_run_oob(&mut oob) })?,
        }
        Ok(Self { rank: oob.oob_ep as usize, size: oob.n_oob_eps as usize, oob, mpi })
    }

    /// Waits for all ranks under MPI, so a rank that has failed alone exits without it.
    pub fn leave(self) -> Result<()> {
        self.mpi.map_or(Ok(()), Mpi::finalize)
    }

    /// Every rank's `block`, end to end. It is not empty: MPI takes the address of an empty slice
    /// for `MPI_IN_PLACE`, and need not wait for the others.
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
