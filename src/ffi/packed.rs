//! Buffers of a type with holes. They are packed into private memory at post, and unpacked at the
//! end, for which all their elements must pack to the same length.

use super::generic::{Generic, client_result};
use crate::algos::Block;
use crate::engine::{AlignedBuffer, Call};
use crate::error::{Result, ensure};
use crate::runtime::Staging;
use crate::runtime::staging::shared;
use std::ffi::c_void;
use std::sync::Arc;

const CHECKED: &str = "a type with holes has all its functions";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

/// A client's buffer of a type with holes.
pub(super) struct Elements {
    generic: Arc<Generic>,
    buffer: *mut u8,
    count: usize,
}

impl Elements {
    /// # Safety
    ///
    /// The type has holes, and `buffer` holds `count` elements of it whenever the result is used.
    pub unsafe fn new(generic: Arc<Generic>, buffer: *mut u8, count: usize) -> Self {
        Self { generic, buffer, count }
    }

    /// Runs `body` between the start and the finish of packing or unpacking, if there are elements.
    fn with_state<T>(&self, access: Access, body: impl FnOnce(*mut c_void) -> T) -> Option<T> {
        let (Generic { ops, context, .. }, buffer) = (&*self.generic, self.buffer.cast());
        // SAFETY: the functions are called as the header describes, on what `new` was promised.
        (self.count > 0).then(|| unsafe {
            let state = match access {
                Access::Read => ops.start_pack.expect(CHECKED)(*context, buffer, self.count),
                Access::Write => ops.start_unpack.expect(CHECKED)(*context, buffer, self.count),
            };
            let result = body(state);
            ops.finish.expect(CHECKED)(state);
            result
        })
    }

    /// The bytes that one element packs to.
    pub fn packed_element(&self, access: Access) -> Result<usize> {
        // SAFETY: the state has been started and not finished.
        let size = |state| unsafe { self.generic.ops.packed_size.expect(CHECKED)(state) };
        let Some(size) = self.with_state(access, size) else { return Ok(1) };
        let is_even = size % self.count == 0;
        ensure!(is_even, NotSupported, "the datatype's elements pack to different lengths");
        Ok(size / self.count)
    }
}

/// Such a buffer and its packed copy.
pub(super) struct Packing {
    elements: Elements,
    packed: *mut u8,
    /// The parts of the packed stream that the call uses.
    pieces: Vec<Block>,
    _bounce: AlignedBuffer,
}

impl Packing {
    /// An element packs to `element` bytes. Without `blocks`, the call uses them all.
    pub fn new(elements: Elements, element: usize, blocks: &[Block]) -> Result<Self> {
        let (mut bounce, len) = (AlignedBuffer::default(), elements.count * element);
        bounce.fit(len)?;
        let pieces = if blocks.is_empty() { vec![Block { offset: 0, len }] } else { blocks.into() };
        Ok(Self { elements, packed: bounce.as_ptr(), pieces, _bounce: bounce })
    }

    fn transfer(&self, access: Access) -> Result<()> {
        let ops = &self.elements.generic.ops;
        let move_piece = |state, &Block { mut offset, len }: &Block| {
            let end = offset + len;
            while offset < end {
                let (at, left) = (self.packed.wrapping_add(offset).cast(), end - offset);
                if access == Access::Write {
                    // SAFETY: the piece lies within the bounce buffer.
                    let status = unsafe { ops.unpack.expect(CHECKED)(state, offset, at, left) };
                    return client_result(status, "unpack");
                }
                // SAFETY: as above.
                let packed = unsafe { ops.pack.expect(CHECKED)(state, offset, at, left) };
                ensure!(
                    (1..=left).contains(&packed),
                    InvalidParam,
                    "the datatype's pack gave {packed} of {left} bytes"
                );
                offset += packed;
            }
            Ok(())
        };
        let all = |state| self.pieces.iter().try_for_each(|piece| move_piece(state, piece));
        self.elements.with_state(access, all).unwrap_or(Ok(()))
    }
}

struct Packings {
    src: Option<Packing>,
    dst: Option<Packing>,
    in_place: bool,
}

/// Points `call` at the packed copies of the sides that have them.
#[cold]
pub(super) fn stage(
    call: &mut Call,
    src: Option<Packing>,
    dst: Option<Packing>,
) -> Arc<dyn Staging> {
    call.src = src.as_ref().map_or(call.src, |src| src.packed);
    call.dst = dst.as_ref().map_or(call.dst, |dst| dst.packed);
    shared(Packings { src, dst, in_place: call.shape.in_place })
}

impl Staging for Packings {
    fn before(&self) -> Result<()> {
        let mut inputs = self.src.iter().chain(self.dst.iter().filter(|_| self.in_place));
        inputs.try_for_each(|input| input.transfer(Access::Read))
    }

    fn after(&self) -> Result<()> {
        self.dst.iter().try_for_each(|dst| dst.transfer(Access::Write))
    }
}
