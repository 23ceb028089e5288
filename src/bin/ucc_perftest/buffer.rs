//! The memory that an operation works on. Only this file knows its kind.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::NonNull;
use std::slice;

use ucc::ffi::*;

use crate::{Result, gpu};

pub const MEMORIES: [(&str, ucc_memory_type_t); 3] = [
    ("host", UCC_MEMORY_TYPE_HOST),
    ("cuda", UCC_MEMORY_TYPE_CUDA),
    ("cuda-mng", UCC_MEMORY_TYPE_CUDA_MANAGED),
];

const PAGE: usize = 4096;

/// Zeroed, page-aligned bytes. A request keeps their address, so no reference owns them.
///
/// On a GPU, the slices show a twin on the host, which is uploaded and downloaded.
pub struct Buffer {
    start: NonNull<u8>,
    length: usize,
    layout: Layout,
    on_gpu: Option<*mut c_void>,
}

impl Buffer {
    pub fn new(length: usize, memory: ucc_memory_type_t) -> Result<Self> {
        let layout = Layout::from_size_align(length.max(1), PAGE)?;
        // SAFETY: the size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) });
        let start = start.ok_or(format!("cannot allocate {length} bytes"))?;
        let mut buffer = Self { start, length, layout, on_gpu: None };
        if memory != UCC_MEMORY_TYPE_HOST {
            buffer.on_gpu =
                Some(gpu::allocate(layout.size(), memory == UCC_MEMORY_TYPE_CUDA_MANAGED)?);
        }
        Ok(buffer)
    }

    pub fn address(&self) -> *mut c_void {
        self.on_gpu.unwrap_or(self.twin())
    }

    pub fn upload(&self) -> Result<()> {
        // SAFETY: both have the layout's size.
        self.on_gpu.map_or(Ok(()), |at| unsafe { gpu::copy(at, self.twin(), self.layout.size()) })
    }

    pub fn download(&mut self) -> Result<()> {
        // SAFETY: as for `upload`.
        self.on_gpu.map_or(Ok(()), |at| unsafe { gpu::copy(self.twin(), at, self.layout.size()) })
    }

    fn twin(&self) -> *mut c_void {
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
        // SAFETY: `new` allocated both, the twin with the same layout.
        unsafe {
            self.on_gpu.into_iter().for_each(|at| _ = gpu::free(at));
            alloc::dealloc(self.start.as_ptr(), self.layout);
        }
    }
}
