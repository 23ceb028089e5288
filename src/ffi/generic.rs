//! Datatypes that the client defines: their handles and their reductions.
//!
//! A contiguous type is so many bytes. One with holes is [packed](super::packed).

use super::abi::*;
use crate::engine::{AlignedBuffer, Combine};
use crate::error::{Error, ErrorKind, Result, ensure, error};
use crate::reduce::Datatype;
use crate::threads::lock;
use std::collections::BTreeMap;
use std::ffi::c_void;
use std::rc::Rc;
use std::sync::{Arc, Mutex};

/// The largest element that can be reduced, since a segment holds at least one.
const ELEMENT_LIMIT: usize = 1 << 30;

pub(super) struct Generic {
    pub ops: ucc_generic_dt_ops_t,
    pub context: *mut c_void,
    /// The bytes of an element, unless the type has holes.
    pub size: Option<usize>,
    reduces: bool,
}

// SAFETY: it is never changed, and the client answers for its pointers on any thread that it uses.
unsafe impl Send for Generic {}
// SAFETY: as above.
unsafe impl Sync for Generic {}

/// The types that exist, so that no garbage is ever taken for a handle.
static LIVE: Mutex<BTreeMap<ucc_datatype_t, Arc<Generic>>> = Mutex::new(BTreeMap::new());

#[inline(always)]
pub(super) fn predefined(handle: ucc_datatype_t) -> Option<Datatype> {
    // The class bits of any other handle end up at the top.
    Datatype::from_id(handle.rotate_right(UCC_DATATYPE_SHIFT as u32))
}

impl Generic {
    pub fn create(ops: &ucc_generic_dt_ops_t, context: *mut c_void) -> Result<ucc_datatype_t> {
        crate::memory::admit(0)?;
        let flags = if UCC_GENERIC_DT_OPS_FIELD_FLAGS.is_in(ops.mask) { ops.flags } else { 0 };
        let size = UCC_GENERIC_DT_OPS_FLAG_CONTIG.is_in(flags).then_some(ops.contig_size);
        if size.is_some() {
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
        let generic = Arc::new(Self { ops: *ops, context, size, reduces });
        let handle =
            Arc::as_ptr(&generic) as ucc_datatype_t | UCC_DATATYPE_GENERIC as ucc_datatype_t;
        lock(&LIVE).insert(handle, generic);
        Ok(handle)
    }

    #[cold]
    pub fn from_handle(handle: ucc_datatype_t) -> Result<Arc<Self>> {
        let generic = lock(&LIVE).get(&handle).cloned();
        generic.ok_or_else(|| error!(InvalidParam, "datatype {handle:#x} is no datatype"))
    }

    /// Requests that use the type keep it until they are finalized.
    pub fn destroy(handle: ucc_datatype_t) -> Result<()> {
        if predefined(handle).is_none() {
            Self::from_handle(handle)?;
            lock(&LIVE).remove(&handle);
        }
        Ok(())
    }

    pub fn reduction(self: &Arc<Self>) -> Result<Rc<dyn Combine>> {
        ensure!(self.reduces, NotSupported, "the datatype has no reduction");
        ensure!(self.size.is_some(), NotSupported, "only contiguous datatypes can be reduced");
        let fits = self.ops.contig_size <= ELEMENT_LIMIT;
        ensure!(fits, NotSupported, "an element to reduce is over 1 GiB");
        Ok(Rc::new(self.clone()))
    }
}

pub(super) fn client_result(status: Raw<ucc_status_t>, function: &str) -> Result<()> {
    if status == UCC_OK {
        return Ok(());
    }
    let code = status.int();
    let kind = ErrorKind::from_code(code);
    Err(Error::new(kind, format_args!("the datatype's {function} returned {code}")))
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
