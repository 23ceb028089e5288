//! Pools of device memory and of pinned host memory.
//!
//! Freeing either synchronises the device, so a pool only grows until it is dropped. To grow one
//! ahead of time, take the leases and drop them.

use super::context::{CudaContext, Owned};
use super::driver::Driver;
use crate::engine::{Lease, Memory};
use crate::error::Result;
use cudarc::driver::sys::{CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE};
use std::cell::RefCell;
use std::rc::Rc;

/// Blocks are powers of two, from this size.
const SMALLEST: usize = 1 << 10;
/// What is asked of the driver at a time, at least: one page of a GPU.
const SLAB: usize = 2 << 20;

type FreeBlocks = Rc<RefCell<Vec<u64>>>;

pub(crate) struct Pool {
    context: Rc<CudaContext>,
    memory: Memory,
    slabs: Vec<Owned<u64>>,
    /// By the logarithm of their size.
    free: [FreeBlocks; usize::BITS as usize],
}

struct PoolBlock {
    at: u64,
    free_list: FreeBlocks,
}

impl Drop for PoolBlock {
    fn drop(&mut self) {
        self.free_list.borrow_mut().push(self.at);
    }
}

impl Pool {
    pub fn new(context: Rc<CudaContext>, memory: Memory) -> Self {
        Self { context, memory, slabs: Vec::new(), free: std::array::from_fn(|_| Rc::default()) }
    }

    /// The memory is valid while both the lease and the pool live.
    pub fn lease(&mut self, bytes: usize) -> Result<Lease> {
        let size = bytes.max(SMALLEST).next_power_of_two();
        let free_list = self.free[size.ilog2() as usize].clone();
        let reused = free_list.borrow_mut().pop();
        let at = match reused {
            Some(at) => at,
            None => {
                let slab = self.grow(size.max(SLAB))?;
                free_list.borrow_mut().extend((slab..slab + SLAB as u64).step_by(size).skip(1));
                slab
            }
        };
        Ok(Lease::new(at as usize, Rc::new(PoolBlock { at, free_list })))
    }

    fn grow(&mut self, bytes: usize) -> Result<u64> {
        const FLAGS: u32 = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: either call writes only the address, which has 64 bits, and a slab's leases end
        // with the pool.
        let slab = unsafe {
            match self.memory {
                Memory::Device => self
                    .context
                    .create(|driver, at| driver.cuMemAlloc_v2(at, bytes), Driver::cuMemFree_v2),
                Memory::Pinned => self.context.create(
                    |driver, at: &mut u64| {
                        driver.cuMemHostAlloc((&raw mut *at).cast(), bytes, FLAGS)
                    },
                    |driver, at| driver.cuMemFreeHost(at as *mut _),
                ),
            }
        }?;
        let at = slab.handle;
        self.slabs.push(slab);
        Ok(at)
    }
}
