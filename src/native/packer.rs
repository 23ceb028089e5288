//! Buffers with gaps, as a kind of memory that the engine can only copy to and from.
//!
//! The packed form of such a buffer gets addresses at which nothing is mapped. The engine treats
//! them as a device's, and so moves each piece through a bounce buffer while other pieces travel.
//! Our copy packs and unpacks: by itself on the host, and by 2-D copies on a GPU.

use super::Layout;
use super::pool::Pool;
use crate::engine::{Device, DeviceEvent, IpcHandle, Lease, Memory};
use crate::error::Result;
use crate::reduce::{Datatype, Op};
use std::any::Any;
use std::cell::RefCell;
use std::ops::Range;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};
use std::rc::Rc;

/// Where the packed source and the packed destination seem to be.
pub(super) const BASES: [usize; 2] = [1 << 60, 2 << 60];

pub(super) struct Packer {
    /// Of the source and the destination. One that is not packed has an empty one.
    layouts: [Layout; 2],
    /// Absent if all is host memory.
    gpu: Option<Rc<dyn Device>>,
    pool: Rc<Pool>,
    /// Between the two packed forms on a GPU, and reused in the order of its stream.
    between: RefCell<Option<Lease>>,
}

/// How much of one packed form is copied to the other at a time.
const PIECE: usize = 16 << 10;

impl Packer {
    pub fn new(layouts: [Layout; 2], gpu: Option<Rc<dyn Device>>, pool: Rc<Pool>) -> Self {
        Self { layouts, gpu, pool, between: RefCell::default() }
    }

    /// The layout and the range of its stream that these addresses stand for, if any.
    fn resolve(&self, address: usize, bytes: usize) -> Option<(&Layout, Range<usize>)> {
        let side = BASES.iter().rposition(|&base| base <= address)?;
        let start = address - BASES[side];
        Some((&self.layouts[side], start..start + bytes))
    }

    /// Copies between a range of a layout and its packed form, in the direction that `packs` says.
    ///
    /// # Safety
    ///
    /// As for [`Device::copy`].
    unsafe fn convert(
        &self,
        (layout, range): (&Layout, Range<usize>),
        packed: usize,
        packs: bool,
    ) -> Result<()> {
        let mut result = Ok(());
        // SAFETY: as the caller says.
        unsafe {
            match &self.gpu {
                None if packs => layout.pack(range, with_exposed_provenance_mut(packed)),
                None => layout.unpack(range, with_exposed_provenance(packed)),
                Some(gpu) => layout.visit(range, packed, |rows, len| {
                    let (memory, stream) = (rows.in_memory(), rows.in_stream());
                    let (into, from) = if packs { (stream, memory) } else { (memory, stream) };
                    result =
                        result.clone().and_then(|()| gpu.copy_rows(into, from, rows.count, len));
                }),
            }
        }
        result
    }
}

impl Device for Packer {
    fn lease(&self, memory: Memory, bytes: usize) -> Result<Lease> {
        self.gpu.as_ref().map_or_else(|| self.pool.lease(bytes), |gpu| gpu.lease(memory, bytes))
    }

    fn host_memory(&self) -> Option<Memory> {
        self.gpu.is_none().then_some(Memory::Pinned)
    }

    fn computes(&self, _: Datatype, _: Op) -> bool {
        false
    }

    unsafe fn copy(&self, into: usize, from: usize, bytes: usize) -> Result<()> {
        // SAFETY: as the caller says, and `between` is ours and fits a piece.
        unsafe {
            match (self.resolve(into, bytes), self.resolve(from, bytes), &self.gpu) {
                (None, Some(source), _) => self.convert(source, into, true),
                (Some(destination), None, _) => self.convert(destination, from, false),
                (Some(_), Some(_), _) => {
                    let between = match &mut *self.between.borrow_mut() {
                        Some(lease) => lease.at,
                        none => none.insert(self.lease(Memory::Device, PIECE)?).at,
                    };
                    (0..bytes).step_by(PIECE).try_for_each(|done| {
                        let len = PIECE.min(bytes - done);
                        self.copy(between, from + done, len)?;
                        self.copy(into + done, between, len)
                    })
                }
                (None, None, Some(gpu)) => gpu.copy(into, from, bytes),
                (None, None, None) => {
                    let into = with_exposed_provenance_mut::<u8>(into);
                    into.copy_from_nonoverlapping(with_exposed_provenance(from), bytes);
                    Ok(())
                }
            }
        }
    }

    unsafe fn reduce(&self, _: (Datatype, Op), _: usize, _: &[usize], _: usize) -> Result<()> {
        unreachable!("it computes nothing")
    }

    unsafe fn divide(&self, _: Datatype, _: usize, _: usize, _: u32) -> Result<()> {
        unreachable!("it computes nothing")
    }

    fn record(&self) -> DeviceEvent {
        self.gpu.as_ref().map_or(DeviceEvent(0), |gpu| gpu.record())
    }

    fn has_passed(&self, event: DeviceEvent) -> Result<bool> {
        self.gpu.as_ref().map_or(Ok(true), |gpu| gpu.has_passed(event))
    }

    fn make_current(&self) -> Option<Box<dyn Any>> {
        None
    }

    fn export(&self, _: usize) -> Option<IpcHandle> {
        None
    }

    fn attach(&self, _: &IpcHandle, _: usize) -> Option<Lease> {
        None
    }
}
