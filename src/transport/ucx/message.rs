//! An eager message on its way into UCX, with its payload copied only once.
//!
//! UCX packs the payload from the caller's memory straight into its own registered buffers, through
//! a generic datatype. If it has no room just then, the message takes a copy for it to pack later.

use super::endpoint::{Endpoint, Request};
use super::sys::*;
use super::wire::{SHORT, Trailer};
use crate::error::Result;
use crate::memory::try_reserve;
use std::cell::Cell;
use std::ffi::c_void;
use std::ptr::{null_mut, slice_from_raw_parts};
use std::rc::Rc;

/// The payload and the trailer, where UCX finds them.
type Parts = Cell<[*const [u8]; 2]>;

/// The generic datatype whose buffer is a [`Parts`].
pub(super) struct Datatype(&'static Ucp, ucp_datatype_t);

impl Datatype {
    pub fn new(ucp: &'static Ucp) -> Result<Self> {
        extern "C" fn start_pack(_: *mut c_void, parts: *const c_void, _: usize) -> *mut c_void {
            parts.cast_mut()
        }
        unsafe extern "C" fn packed_size(parts: *mut c_void) -> usize {
            // SAFETY: the parts live until their request has ended.
            unsafe { &*parts.cast::<Parts>() }.get().iter().map(|part| part.len()).sum()
        }
        unsafe extern "C" fn pack(
            parts: *mut c_void,
            mut offset: usize,
            into: *mut c_void,
            room: usize,
        ) -> usize {
            let mut packed = 0;
            // SAFETY: the parts and their bytes live until their request has ended, and UCX has room.
            unsafe {
                for part in (*parts.cast::<Parts>()).get() {
                    let rest = (&*part).get(offset..).unwrap_or_default();
                    let len = rest.len().min(room - packed);
                    into.cast::<u8>().add(packed).copy_from_nonoverlapping(rest.as_ptr(), len);
                    (packed, offset) = (packed + len, offset.saturating_sub(part.len()));
                }
            }
            packed
        }
        extern "C" fn finish(_: *mut c_void) {}
        let operations = ucp_generic_dt_ops_t {
            start_pack: Some(start_pack),
            packed_size: Some(packed_size),
            pack: Some(pack),
            finish: Some(finish),
            ..Default::default()
        };
        let mut datatype = 0;
        // SAFETY: UCX copies the table. Nothing is received as this type, so nothing is unpacked.
        let status = unsafe { ucp.ucp_dt_create_generic(&operations, null_mut(), &mut datatype) };
        ucp.check("make a datatype", status).map(|()| Self(ucp, datatype))
    }
}

impl Drop for Datatype {
    fn drop(&mut self) {
        // SAFETY: it is dropped after the worker that has used it.
        unsafe { self.0.ucp_dt_destroy(self.1) };
    }
}

/// It can be sent again once its request has ended.
pub(super) struct Message {
    bytes: Vec<u8>,
    /// Shared with UCX's callbacks.
    parts: Rc<Parts>,
}

impl Default for Message {
    fn default() -> Self {
        Self { bytes: Vec::with_capacity(SHORT + 64), parts: Rc::new(Cell::new([&[], &[]])) }
    }
}

impl Message {
    /// Says whether a payload of this length will be sent whole.
    pub fn reserve(&mut self, payload: usize) -> bool {
        self.bytes.clear();
        try_reserve(&mut self.bytes, payload + size_of::<Trailer>())
    }

    /// Sends a leading part of `payload` and then `trailer`, and says how long the part was. It is
    /// shorter than the payload only if the heap is exhausted. Neither is read after this returns.
    ///
    /// # Safety
    ///
    /// The message is neither used nor dropped until the request has ended or the endpoint is closed.
    #[inline]
    pub unsafe fn send(
        &mut self,
        endpoint: &Endpoint,
        datatype: &Datatype,
        (id, payload, trailer): (u32, &[u8], &[u8]),
    ) -> (Request, usize) {
        let mut params = ucp_request_param_t {
            op_attr_mask: UCP_OP_ATTR_FIELD_FLAGS | UCP_OP_ATTR_FIELD_MEMORY_TYPE,
            flags: UCP_AM_SEND_FLAG_EAGER,
            memory_type: UCS_MEMORY_TYPE_HOST,
            ..Default::default()
        };
        let is_short = payload.len() <= SHORT || !self.reserve(payload.len());
        let Self { bytes, parts } = self;
        bytes.clear();
        // UCX's short path needs the message in one piece.
        if is_short {
            let len = payload.len().min(SHORT);
            bytes.extend_from_slice(&payload[..len]);
            bytes.extend_from_slice(trailer);
            // SAFETY: the caller's promise.
            return (unsafe { endpoint.send(id, &[], &bytes[..], &params) }, len);
        }
        parts.set([payload, trailer]);
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        params.datatype = datatype.1;
        let one_element = slice_from_raw_parts(Rc::as_ptr(parts).cast(), 1);
        // SAFETY: the caller's promise, and the parts are the message's own before UCX looks again.
        let request = unsafe { endpoint.send(id, &[], one_element, &params) };
        if request.status() == UCS_INPROGRESS {
            bytes.extend_from_slice(payload);
            bytes.extend_from_slice(trailer);
            parts.set([&bytes[..], &[]]);
        }
        (request, payload.len())
    }
}
