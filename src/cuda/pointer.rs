//! What kind of memory an address is. Nothing here needs a current context.

use super::driver::Driver;
use cudarc::driver::sys::CUpointer_attribute::*;
use cudarc::driver::sys::{CUcontext, CUmemorytype, CUresult};
use std::ffi::{c_int, c_uint, c_void};
use std::sync::LazyLock;

/// Where device or managed memory belongs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceLocation {
    /// Null for memory from a pool, or mapped by hand.
    pub(super) context: CUcontext,
    pub(super) ordinal: c_int,
    pub managed: bool,
}

/// An allocation of device or managed memory.
#[derive(Clone, Copy, Debug)]
pub(super) struct Allocation {
    pub location: DeviceLocation,
    pub base: u64,
    pub len: u64,
    /// Unlike the address, this is never used again in the process.
    pub id: u64,
}

pub(crate) fn is_loaded() -> bool {
    Driver::loaded().is_some()
}

/// `None` is host memory, pinned or not.
#[inline]
pub(crate) fn locate(address: usize) -> Option<DeviceLocation> {
    Some(Driver::loaded()?.allocation_at(address as u64)?.location)
}

/// Whether the address lies in the program's data, its first heap or its first stack. The buffers of
/// short calls mostly do, and these are spared the loader's lock or a call to the driver.
#[inline]
pub(crate) fn is_heap_or_stack(address: usize) -> bool {
    /// Linux keeps all mappings at least twice this far below the first stack.
    const STACK_REACH: usize = 64 << 20;
    /// The bottom of the first stack and the start of the data, if the kernel tells.
    static STARTS: LazyLock<Option<(usize, usize)>> = LazyLock::new(|| {
        let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
        // The fields as proc(5) numbers them; the third follows the program's name.
        let field = |number: usize| {
            let text = stat.rsplit_once(") ")?.1.split(' ').nth(number - 3)?;
            text.parse().ok().filter(|&address: &usize| address > 1)
        };
        field(28).zip(field(45))
    });
    let Some((stack, data)) = *STARTS else { return false };
    (data..heap_end()).contains(&address) || stack.wrapping_sub(address) < STACK_REACH
}

/// The end of the first heap, or zero. Not by `sbrk`, which UCX turns into a system call.
#[inline]
fn heap_end() -> usize {
    #[cfg(target_env = "gnu")]
    {
        use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
        unsafe extern "C" {
            safe static __curbrk: AtomicUsize;
        }
        // Relaxed: the client's buffer was allocated before it made this call.
        __curbrk.load(Relaxed)
    }
    #[cfg(not(target_env = "gnu"))]
    0
}

impl Driver {
    /// `None` for host memory, and so for all memory before `cuInit`.
    pub(super) fn allocation_at(&self, address: u64) -> Option<Allocation> {
        let (mut kind, mut managed, mut ordinal): (c_uint, c_uint, c_int) = (0, 0, 0);
        let (mut base, mut len, mut id) = (0u64, 0u64, 0u64);
        let mut context: CUcontext = std::ptr::null_mut();
        let asked: [(_, *mut c_void); 7] = [
            (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (&raw mut kind).cast()),
            (CU_POINTER_ATTRIBUTE_IS_MANAGED, (&raw mut managed).cast()),
            (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (&raw mut ordinal).cast()),
            (CU_POINTER_ATTRIBUTE_CONTEXT, (&raw mut context).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, (&raw mut base).cast()),
            (CU_POINTER_ATTRIBUTE_RANGE_SIZE, (&raw mut len).cast()),
            (CU_POINTER_ATTRIBUTE_BUFFER_ID, (&raw mut id).cast()),
        ];
        let (mut which, mut values) = (asked.map(|pair| pair.0), asked.map(|pair| pair.1));
        // SAFETY: each value has the size of its attribute, and any address may be asked about.
        let status = unsafe {
            let count = asked.len() as c_uint;
            self.cuPointerGetAttributes(count, which.as_mut_ptr(), values.as_mut_ptr(), address)
        };
        let location = DeviceLocation { context, ordinal, managed: managed != 0 };
        let on_device = location.managed || kind == CUmemorytype::CU_MEMORYTYPE_DEVICE as c_uint;
        let is_found = status.is(CUresult::CUDA_SUCCESS) && on_device;
        is_found.then_some(Allocation { location, base, len, id })
    }
}
