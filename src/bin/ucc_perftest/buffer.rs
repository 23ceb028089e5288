//! The memory that an operation works on. Only this file knows its kind.

use std::alloc::{self, Layout};
use std::ffi::c_void;
use std::ptr::{NonNull, null_mut};
use std::slice;

use ucc::ffi::*;

use crate::world::check;
use crate::{Result, gpu};

#[derive(Clone, Copy, PartialEq)]
pub enum Memory {
    Host,
    /// Host memory from `uccx_mem_alloc`, which peers read in place.
    Shared,
    Cuda,
    CudaManaged,
}

pub const MEMORIES: [(&str, Memory); 4] = [
    ("host", Memory::Host),
    ("shared", Memory::Shared),
    ("cuda", Memory::Cuda),
    ("cuda-mng", Memory::CudaManaged),
];

impl Memory {
    pub fn code(self) -> ucc_memory_type_t {
        match self {
            Self::Host | Self::Shared => UCC_MEMORY_TYPE_HOST,
            Self::Cuda => UCC_MEMORY_TYPE_CUDA,
            Self::CudaManaged => UCC_MEMORY_TYPE_CUDA_MANAGED,
        }
    }

    pub fn is_on_gpu(self) -> bool {
        self.code() != UCC_MEMORY_TYPE_HOST
    }
}

const PAGE: usize = 4096;

/// Zeroed, page-aligned bytes. A request keeps their address, so no reference owns them.
///
/// On a GPU, the slices show a twin on the host, which is uploaded and downloaded.
pub struct Buffer {
    start: NonNull<u8>,
    length: usize,
    layout: Layout,
    memory: Memory,
    on_gpu: Option<*mut c_void>,
}

impl Buffer {
    pub fn new(length: usize, memory: Memory) -> Result<Self> {
        let layout = Layout::from_size_align(length.max(1), PAGE)?;
        let mut start = null_mut();
        // SAFETY: the size is not zero, and `start` is writable.
        unsafe {
            match memory {
                Memory::Shared => {
                    check("uccx_mem_alloc", uccx_mem_alloc(layout.size(), &mut start))?
                }
                _ => start = alloc::alloc_zeroed(layout).cast(),
            }
        }
        let start = NonNull::new(start.cast());
        let start = start.ok_or(format!("cannot allocate {length} bytes"))?;
        let mut buffer = Self { start, length, layout, memory, on_gpu: None };
        if memory.is_on_gpu() {
            buffer.on_gpu = Some(gpu::allocate(layout.size(), memory == Memory::CudaManaged)?);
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
            match self.memory {
                Memory::Shared => _ = uccx_mem_free(self.twin()),
                _ => alloc::dealloc(self.start.as_ptr(), self.layout),
            }
        }
    }
}
