//! Pools of device memory and of pinned host memory.
//!
//! Freeing either synchronises the device, so a pool only grows until it is dropped.

use super::context::{CudaContext, Owned};
use super::driver::Driver;
use crate::engine::Memory;
use crate::error::Result;
use crate::threads::lock;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};
use cudarc::driver::sys::{CU_MEMHOSTREGISTER_DEVICEMAP, CU_MEMHOSTREGISTER_PORTABLE};
use std::sync::{Arc, Mutex};

/// Blocks are powers of two, from this size.
const SMALLEST: usize = 1 << 8;
/// What is asked of the driver at a time, at least: one page of a GPU.
const SLAB: usize = 2 << 20;

type FreeBlocks = Arc<Mutex<Vec<usize>>>;

/// None of its locks is held while the driver is called, so giving a block back never waits for that.
pub(super) struct Pool {
    context: Arc<CudaContext>,
    memory: Memory,
    slabs: Mutex<Vec<Owned<u64>>>,
    /// By the logarithm of their size.
    free: [FreeBlocks; usize::BITS as usize],
}

/// Memory that is valid while both this and its pool live.
pub(crate) struct PoolBlock {
    pub at: usize,
    pub len: usize,
    free_list: Mutex<Option<FreeBlocks>>,
}

impl PoolBlock {
    /// Keeps it from ever being used again, as a stream may touch it after its holder has gone.
    pub fn retire(&self) {
        lock(&self.free_list).take();
    }
}

impl Drop for PoolBlock {
    fn drop(&mut self) {
        lock(&self.free_list).iter().for_each(|free| lock(free).push(self.at));
    }
}

impl Pool {
    pub fn new(context: Arc<CudaContext>, memory: Memory) -> Self {
        let free = std::array::from_fn(|_| Arc::default());
        Self { context, memory, slabs: Mutex::default(), free }
    }

    pub fn take(&self, bytes: usize) -> Result<PoolBlock> {
        let len = bytes.max(SMALLEST).next_power_of_two();
        let free_list = self.free[len.ilog2() as usize].clone();
        let reused = lock(&free_list).pop();
        let at = match reused {
            Some(at) => at,
            None => {
                let slab = self.context.allocate(self.memory, len.max(SLAB))?;
                let at = slab.handle as usize;
                lock(&self.slabs).push(slab);
                lock(&free_list).extend((at..at + SLAB).step_by(len).skip(1));
                at
            }
        };
        Ok(PoolBlock { at, len, free_list: Mutex::new(Some(free_list)) })
    }
}

impl CudaContext {
    pub fn allocate(self: &Arc<Self>, memory: Memory, bytes: usize) -> Result<Owned<u64>> {
        const FLAGS: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: either call writes only the address, which has 64 bits.
        unsafe {
            match memory {
                Memory::Device => {
                    self.create(|driver, at| driver.cuMemAlloc_v2(at, bytes), Driver::cuMemFree_v2)
                }
                Memory::Pinned => self.create(
                    |driver, at: &mut u64| {
                        driver.cuMemHostAlloc((&raw mut *at).cast(), bytes, FLAGS)
                    },
                    |driver, at| driver.cuMemFreeHost(at as *mut _),
                ),
            }
        }
    }

    /// Pins host memory, which the GPU then reaches at the same address.
    ///
    /// # Safety
    ///
    /// It is whole pages, which stay mapped until the result is dropped.
    pub unsafe fn register(self: &Arc<Self>, at: usize, bytes: usize) -> Result<Owned<u64>> {
        const FLAGS: u32 = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
        // SAFETY: the caller's promise.
        unsafe {
            let register = |driver: &Driver, handle: &mut u64| {
                *handle = at as u64;
                driver.cuMemHostRegister_v2(at as *mut _, bytes, FLAGS)
            };
            self.create(register, |driver, at| driver.cuMemHostUnregister(at as *mut _))
        }
    }
}
