//! Datatypes that the client defines: their handles, their reductions, and packing.
//!
//! A contiguous type is so many bytes. One with holes is packed into private memory at post and
//! unpacked at the end, for which all its elements must pack to the same length.

use super::abi::*;
use crate::algos::Block;
use crate::engine::{Call, Combine, Lines};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::reduce::Datatype;
use crate::runtime::Staging;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The largest element that can be reduced, since a window holds at least one.
const ELEMENT_LIMIT: usize = 1 << 30;

pub(super) struct Generic {
    ops: ucc_generic_dt_ops_t,
    flags: u64,
    context: *mut c_void,
}

// SAFETY: it is never changed, and the client answers for its pointers on any thread that it uses.
unsafe impl Send for Generic {}
// SAFETY: as above.
unsafe impl Sync for Generic {}

/// The types that exist, so that no garbage is ever taken for a handle.
fn live_types() -> MutexGuard<'static, BTreeMap<ucc_datatype_t, Arc<Generic>>> {
    static LIVE: Mutex<BTreeMap<ucc_datatype_t, Arc<Generic>>> = Mutex::new(BTreeMap::new());
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

#[inline(always)]
pub(super) fn predefined(handle: ucc_datatype_t) -> Option<Datatype> {
    // The class bits of any other handle end up at the top.
    Datatype::from_id(handle.rotate_right(UCC_DATATYPE_SHIFT as u32))
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Read,
    Write,
}

impl Generic {
    pub fn create(ops: &ucc_generic_dt_ops_t, context: *mut c_void) -> Result<ucc_datatype_t> {
        let flags = if UCC_GENERIC_DT_OPS_FIELD_FLAGS.is_in(ops.mask) { ops.flags } else { 0 };
        let generic = Arc::new(Self { ops: *ops, flags, context });
        if generic.is_contiguous() {
            ensure!(ops.contig_size > 0, InvalidParam, "contig_size is zero");
        } else {
            let starts =
                ops.start_pack.is_some() && ops.start_unpack.is_some() && ops.finish.is_some();
            let moves = ops.packed_size.is_some() && ops.pack.is_some() && ops.unpack.is_some();
            ensure!(
                starts && moves,
                InvalidParam,
                "a type without FLAG_CONTIG needs all six packing functions"
            );
        }
        let reduces = UCC_GENERIC_DT_OPS_FLAG_REDUCE.is_in(flags);
        ensure!(!reduces || ops.reduce.cb.is_some(), InvalidParam, "reduce.cb is NULL");
        let handle =
            Arc::as_ptr(&generic) as ucc_datatype_t | UCC_DATATYPE_GENERIC as ucc_datatype_t;
        live_types().insert(handle, generic);
        Ok(handle)
    }

    #[cold]
    pub fn from_handle(handle: ucc_datatype_t) -> Result<Arc<Self>> {
        let generic = live_types().get(&handle).cloned();
        generic.ok_or_else(|| error!(InvalidParam, "datatype {handle:#x} is no datatype"))
    }

    /// Requests that use the type keep it until they are finalized.
    pub fn destroy(handle: ucc_datatype_t) -> Result<()> {
        if predefined(handle).is_none() {
            Self::from_handle(handle)?;
            live_types().remove(&handle);
        }
        Ok(())
    }

    /// The bytes of an element, unless the type has holes.
    pub fn size(&self) -> Option<usize> {
        self.is_contiguous().then_some(self.ops.contig_size)
    }

    fn is_contiguous(&self) -> bool {
        UCC_GENERIC_DT_OPS_FLAG_CONTIG.is_in(self.flags)
    }

    pub fn reduction(self: &Arc<Self>) -> Result<Box<dyn Combine>> {
        ensure!(
            UCC_GENERIC_DT_OPS_FLAG_REDUCE.is_in(self.flags),
            NotSupported,
            "the datatype has no reduction"
        );
        ensure!(self.is_contiguous(), NotSupported, "only contiguous datatypes can be reduced");
        ensure!(
            self.ops.contig_size <= ELEMENT_LIMIT,
            NotSupported,
            "an element to reduce is over 1 GiB"
        );
        Ok(Box::new(self.clone()))
    }

    /// Runs `body` between the start and the finish of packing or unpacking.
    ///
    /// # Safety
    ///
    /// The type has holes, and `buffer` holds `count` elements of it.
    unsafe fn with_state<T>(
        &self,
        buffer: *mut u8,
        count: usize,
        access: Access,
        body: impl FnOnce(*mut c_void) -> T,
    ) -> T {
        let ops = &self.ops;
        // SAFETY: the functions are called as the header describes.
        unsafe {
            let state = match access {
                Access::Read => ops.start_pack.expect(CHECKED)(self.context, buffer.cast(), count),
                Access::Write => {
                    ops.start_unpack.expect(CHECKED)(self.context, buffer.cast(), count)
                }
            };
            let result = body(state);
            ops.finish.expect(CHECKED)(state);
            result
        }
    }

    /// The bytes that one element packs to.
    ///
    /// # Safety
    ///
    /// As for [`Self::with_state`].
    pub unsafe fn packed_element(
        &self,
        buffer: *mut u8,
        count: usize,
        access: Access,
    ) -> Result<usize> {
        if count == 0 {
            return Ok(1);
        }
        // SAFETY: as the caller says.
        let size = unsafe {
            self.with_state(buffer, count, access, |state| {
                self.ops.packed_size.expect(CHECKED)(state)
            })
        };
        ensure!(
            size % count == 0,
            NotSupported,
            "the datatype's elements pack to different lengths"
        );
        Ok(size / count)
    }
}

const CHECKED: &str = "a type with holes has all its functions";

fn client_result(status: Raw<ucc_status_t>, function: &str) -> Result<()> {
    let code = status.int();
    let failure = || {
        Error::new(
            ErrorKind::from_code(code),
            format_args!("the datatype's {function} returned {code}"),
        )
    };
    if status == UCC_OK { Ok(()) } else { Err(failure()) }
}

impl Combine for Arc<Generic> {
    unsafe fn combine(
        &self,
        into: *mut u8,
        left: *const u8,
        mut right: *const u8,
        bytes: usize,
    ) -> Result<()> {
        // A callback may well begin by copying its first operand to the destination.
        let mut saved = Lines::default();
        if right == into.cast_const() {
            saved.fit(bytes)?;
            // SAFETY: both hold `bytes`.
            unsafe { saved.as_ptr().copy_from_nonoverlapping(right, bytes) };
            right = saved.as_ptr();
        }
        let params = ucc_reduce_cb_params_t {
            mask: 0,
            src1: left.cast_mut().cast(),
            src2: right.cast_mut().cast(),
            dst: into.cast(),
            n_vectors: 1,
            count: bytes / self.ops.contig_size,
            stride: bytes,
            dt: Arc::as_ptr(self).cast_mut().cast(),
            cb_ctx: self.ops.reduce.cb_ctx,
        };
        let callback = self.ops.reduce.cb.expect("a type that reduces has a callback");
        // SAFETY: the vectors are as the header describes.
        client_result(unsafe { callback(&raw const params) }, "reduce.cb")
    }
}

/// A client's buffer of a type with holes, and its packed twin.
pub(super) struct Packing {
    generic: Arc<Generic>,
    buffer: *mut u8,
    count: usize,
    packed: *mut u8,
    /// The parts of the packed stream that the call uses.
    pieces: Vec<Block>,
    _memory: Lines,
}

impl Packing {
    pub fn new(
        generic: Arc<Generic>,
        buffer: *mut u8,
        count: usize,
        element: usize,
    ) -> Result<Self> {
        let (mut memory, len) = (Lines::default(), count * element);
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
