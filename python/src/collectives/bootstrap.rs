//! The out-of-band allgather, as a Python function that blocks.

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use std::cell::OnceCell;
use std::ffi::c_void;
use ucc::Error;
use ucc::native::{Oob, io_error};

pub struct Exchange<'a> {
    pub rank: u32,
    pub size: u32,
    /// Takes this rank's bytes, and gives those of all ranks, joined.
    pub allgather: &'a Py<PyAny>,
    /// The first exception that it raised, which says more than the library's error.
    pub raised: OnceCell<PyErr>,
}

impl Exchange<'_> {
    fn call(&self, mine: &[u8]) -> PyResult<Vec<u8>> {
        Python::attach(|py| {
            let all = self.allgather.bind(py).call1((PyBytes::new(py, mine),))?;
            let all = all.cast::<PyBytes>()?.as_bytes();
            if all.len() != mine.len() * self.size as usize {
                return Err(PyValueError::new_err("the ranks run different versions of ucc-rs"));
            }
            Ok(all.to_vec())
        })
    }
}

impl Oob for Exchange<'_> {
    fn rank(&self) -> u32 {
        self.rank
    }

    fn size(&self) -> u32 {
        self.size
    }

    unsafe fn post(&self, mine: *mut u8, all: *mut u8, len: usize) -> Result<*mut c_void, Error> {
        if let Some(raised) = self.raised.get() {
            return Err(io_error(raised));
        }
        // SAFETY: the caller says that `mine` holds `len` bytes.
        let gathered = self.call(unsafe { std::slice::from_raw_parts(mine, len) });
        let gathered = gathered.map_err(|why| io_error(self.raised.get_or_init(|| why)))?;
        // SAFETY: `all` holds `len` bytes for each rank, and `call` has checked that length.
        unsafe { all.copy_from_nonoverlapping(gathered.as_ptr(), gathered.len()) };
        Ok(std::ptr::null_mut())
    }

    unsafe fn test(&self, _request: *mut c_void) -> Result<bool, Error> {
        Ok(true)
    }

    unsafe fn free(&self, _request: *mut c_void) -> Result<(), Error> {
        Ok(())
    }
}
