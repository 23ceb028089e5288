//! What the engine needs of a GPU. Addresses are integers, as the host may not follow them.

use super::wire::IpcHandle;
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use alloc::boxed::Box;
use alloc::rc::Rc;
use core::any::Any;

/// A point in a device's stream.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DeviceEvent(pub u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Memory {
    Device,
    /// Host memory that the device reaches at the same address.
    Pinned,
}

/// Memory that goes back to its pool when this is dropped. No work may be using it by then.
pub(crate) struct Lease {
    pub at: usize,
    _owner: Rc<dyn Any>,
}

impl Lease {
    pub fn new(at: usize, owner: Rc<dyn Any>) -> Self {
        Self { at, _owner: owner }
    }
}

/// The address of a first row, and the distance to the next.
pub(crate) type Strided = (usize, usize);

/// The two addresses of each row.
#[inline(always)]
pub(crate) fn rows(
    into: Strided,
    from: Strided,
    count: usize,
) -> impl Iterator<Item = (usize, usize)> {
    let at = |(first, stride): Strided, row: usize| first.wrapping_add(row.wrapping_mul(stride));
    (0..count).map(move |row| (at(into, row), at(from, row)))
}

/// A stream of work that runs in order, later. No call waits for it, and it waits for nobody.
pub(crate) trait Device {
    /// The memory starts on a cache line.
    fn lease(&self, memory: Memory, bytes: usize) -> Result<Lease>;

    /// What any host memory is to it: a GPU reaches none that is not pinned.
    fn host_memory(&self) -> Option<Memory> {
        None
    }

    /// Whether [`reduce`](Self::reduce) and [`divide`](Self::divide) serve this pair.
    fn computes(&self, datatype: Datatype, op: Op) -> bool;

    /// # Safety
    ///
    /// Both runs are device or pinned memory, disjoint, and valid until a later event has passed.
    unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<()>;

    /// Copies `count` rows of `bytes` each. Both sides are a first address and a stride, which wraps.
    ///
    /// # Safety
    ///
    /// As for a copy of each row.
    unsafe fn copy_rows(
        &self,
        into: Strided,
        from: Strided,
        count: usize,
        bytes: usize,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        rows(into, from, count).try_for_each(|(into, from)| unsafe { self.copy(into, from, bytes) })
    }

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

    fn record(&self) -> DeviceEvent;

    /// After an error, the work before the event will never run.
    fn has_passed(&self, event: DeviceEvent) -> Result<bool>;

    /// Makes the device's context current on this thread until the result is dropped, as another
    /// library needs to touch its memory. `None` if the client has destroyed that context.
    fn make_current(&self) -> Option<Box<dyn Any>>;

    /// Whether a message of this length to a rank of the node should stay in device memory.
    fn would_export(&self, _bytes: usize) -> bool {
        false
    }

    /// `None` if no other rank could read this leased device memory.
    fn export(&self, data: usize) -> Option<IpcHandle>;

    /// `None` if this device cannot read it.
    fn attach(&self, handle: &IpcHandle, bytes: usize) -> Option<Lease>;
}
