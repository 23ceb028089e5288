//! Buffers of a type with holes. They are packed into private memory at post, and unpacked at the
//! end, for which all their elements must pack to the same length.

use super::generic::{Access, CHECKED, Generic, client_result};
use crate::algos::Block;
use crate::engine::{AlignedBuffer, Call};
use crate::error::{Result, ensure};
use crate::runtime::Staging;
use std::sync::Arc;

/// A client's buffer of a type with holes, and its packed twin.
pub(super) struct Packing {
    generic: Arc<Generic>,
    buffer: *mut u8,
    count: usize,
    packed: *mut u8,
    /// The parts of the packed stream that the call uses.
    pieces: Vec<Block>,
    _memory: AlignedBuffer,
}

impl Packing {
    pub fn new(
        generic: Arc<Generic>,
        buffer: *mut u8,
        count: usize,
        element: usize,
    ) -> Result<Self> {
        let (mut memory, len) = (AlignedBuffer::default(), count * element);
        memory.fit(len)?;
        let pieces = vec![Block { offset: 0, len }];
        Ok(Self { generic, buffer, count, packed: memory.as_ptr(), pieces, _memory: memory })
    }

    fn transfer(&self, access: Access) -> Result<()> {
        let ops = &self.generic.ops;
        let move_piece = |state, &Block { mut offset, len }: &Block| {
            let end = offset + len;
            while offset < end {
                let (at, left) = (self.packed.wrapping_add(offset).cast(), end - offset);
                if access == Access::Write {
                    // SAFETY: the piece lies within the packed memory.
                    return client_result(
                        unsafe { ops.unpack.expect(CHECKED)(state, offset, at, left) },
                        "unpack",
                    );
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
        if self.count == 0 {
            return Ok(());
        }
        let all = |state| self.pieces.iter().try_for_each(|piece| move_piece(state, piece));
        // SAFETY: the client's buffer is valid while its request runs.
        unsafe { self.generic.with_state(self.buffer, self.count, access, all) }
    }
}

struct Packings {
    src: Option<Packing>,
    dst: Option<Packing>,
    in_place: bool,
}

/// Points `call` at the packed twins of the sides that have them.
#[cold]
pub(super) fn stage(
    call: &mut Call,
    mut src: Option<Packing>,
    mut dst: Option<Packing>,
) -> Result<Arc<dyn Staging>> {
    for (side, blocks) in [(&mut src, &call.shape.src_blocks), (&mut dst, &call.shape.dst_blocks)] {
        if let Some(side) = side.as_mut().filter(|_| !blocks.is_empty()) {
            side.pieces.clone_from(blocks);
        }
    }
    call.src = src.as_ref().map_or(call.src, |src| src.packed);
    call.dst = dst.as_ref().map_or(call.dst, |dst| dst.packed);
    #[expect(clippy::arc_with_non_send_sync, reason = "one run of the request uses it at a time")]
    Ok(Arc::new(Packings { src, dst, in_place: call.shape.in_place }))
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
