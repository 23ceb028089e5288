//! What the engine needs of a GPU.
//!
//! An operation with a buffer on a device runs the same schedule as any other, but the steps that
//! touch the device end later. `device_memory` finds their spans, `device_steps` does their work, and
//! `device_messages` moves their data. Addresses are integers, as the host may not follow them.

use crate::error::Result;
use crate::reduce::{Datatype, Op};
use alloc::boxed::Box;
use alloc::rc::Rc;
use core::any::Any;

/// A point in a device's queue.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Fence(pub u64);

/// A device's own words for where another rank of the node can read its memory.
pub(crate) type Pass = [u8; 112];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    /// Host memory that the device reaches at the same address.
    Pinned,
}

/// Memory that goes back to its device when this is dropped. No work may be using it by then.
pub(crate) struct Lease {
    pub at: usize,
    _owner: Rc<dyn Any>,
}

impl Lease {
    pub fn new(at: usize, owner: Rc<dyn Any>) -> Self {
        Self { at, _owner: owner }
    }
}

/// What a thread must be in while another library touches a device's memory.
pub(crate) trait Home: Send {
    /// The thread is in it until the result is dropped. `None` if the client has destroyed it.
    fn enter(&self) -> Option<Box<dyn Any>>;
}

/// A queue of work that runs in order, later. No call waits for it, and it waits for nobody.
pub(crate) trait Device {
    /// The memory starts on a cache line.
    fn lease(&self, memory: Memory, bytes: usize) -> Result<Lease>;

    /// Whether [`reduce`](Self::reduce) and [`divide`](Self::divide) serve this pair.
    fn computes(&self, datatype: Datatype, op: Op) -> bool;

    /// # Safety
    ///
    /// Both runs are device or pinned memory, disjoint, and valid until a later fence is passed.
    unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<()>;

    /// Combines up to 8 inputs, from the left.
    ///
    /// # Safety
    ///
    /// As for a copy, but `into` may be an input. All hold whole elements, aligned to their size.
    unsafe fn reduce(
        &self,
        how: (Datatype, Op),
        into: usize,
        inputs: &[usize],
        bytes: usize,
    ) -> Result<()>;

    /// Turns sums into averages.
    ///
    /// # Safety
    ///
    /// As for a reduction.
    unsafe fn divide(
        &self,
        datatype: Datatype,
        data: usize,
        bytes: usize,
        ranks: u32,
    ) -> Result<()>;

    fn fence(&self) -> Fence;

    /// After an error, the work before the fence will never run.
    fn has_passed(&self, fence: Fence) -> Result<bool>;

    /// Asked only after a lease.
    fn home(&self) -> Box<dyn Home>;

    /// `None` if no other rank could read this device memory.
    fn export(&self, data: usize) -> Option<Pass>;

    /// `None` if this device cannot read it.
    fn import(&self, pass: &Pass, bytes: usize) -> Option<Lease>;
}
