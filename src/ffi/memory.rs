//! Memory that a node's other ranks use in place.

use core::ffi::c_void;
use core::ptr::NonNull;

use super::*;
use crate::transport::shm::Arena;

/// Allocates `size` bytes of zeros, on a page boundary, that the node's other ranks can map.
/// Collectives notice such buffers by themselves, on any subset of ranks, and move long messages
/// in one copy. It needs no library or context. A forked child does not inherit the memory.
///
/// # Safety
/// `memory` is writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_mem_alloc(size: usize, memory: *mut *mut c_void) -> ucc_status_t {
    guard("uccx_mem_alloc", || {
        let out = non_null(memory, "memory")?;
        // SAFETY: the caller says that `memory` is writable.
        unsafe { out.write(Arena::get()?.allocate(size)?.as_ptr().cast()) };
        Ok(())
    })
}

/// Frees a result of `uccx_mem_alloc`. Does nothing to NULL.
///
/// # Safety
/// No collective is running on the memory, and it is not used again.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn uccx_mem_free(memory: *mut c_void) -> ucc_status_t {
    guard("uccx_mem_free", || {
        NonNull::new(memory.cast()).map_or(Ok(()), |it| Arena::get()?.free(it))
    })
}
