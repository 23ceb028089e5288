//! Datatypes that the client defines: their handles and their reductions.
//!
//! A contiguous type is so many bytes. One with holes is [packed](super::packed).

use super::abi::*;

use crate::engine::{AlignedBuffer, Combine};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::reduce::Datatype;

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// The largest element that can be reduced, since a window holds at least one.
const ELEMENT_LIMIT: usize = 1 << 30;

pub(super) struct Generic {
    pub ops: ucc_generic_dt_ops_t,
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
    pub unsafe fn with_state<T>(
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

pub(super) const CHECKED: &str = "a type with holes has all its functions";

pub(super) fn client_result(status: Raw<ucc_status_t>, function: &str) -> Result<()> {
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
        let mut saved = AlignedBuffer::default();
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
