//! The memory that an operation works on. Only this file knows its kind.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::slice;

use ucc::ffi::*;

use crate::Result;

/// The name of the one memory type there is.
pub const MEMORY_NAME: &str = "host";
pub const MEMORY_TYPE: ucc_memory_type_t = UCC_MEMORY_TYPE_HOST;

const PAGE: usize = 4096;

/// Zeroed, page-aligned bytes. A request keeps their address, so no reference owns them.
pub struct Buffer {
    start: NonNull<u8>,
    length: usize,
    layout: Layout,
}

impl Buffer {
    pub fn new(length: usize) -> Result<Self> {
        let layout = Layout::from_size_align(length.max(1), PAGE)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        Ok(Self { start: start.ok_or(format!("cannot allocate {length} bytes"))?, length, layout })
    }

    pub fn address(&self) -> *mut c_void {
        self.start.as_ptr().cast()
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are ours and initialised; `World::init` keeps requests apart from this.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.length) }
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `bytes`.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.length) }
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: `new` allocated this with the same layout.
        unsafe { alloc::dealloc(self.start.as_ptr(), self.layout) }
    }
}
