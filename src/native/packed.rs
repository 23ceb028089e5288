//! A short call whose buffers have gaps runs on packed copies, and so can use a cached request.

use super::{Buffer, Collective, Layout};
use std::mem::MaybeUninit;
use std::ops::Range;

/// Longer calls are [packed piece by piece](super::packer), while other pieces travel.
pub(super) const LONGEST: usize = 32 << 10;

/// The copies, and where the result goes when the call has ended.
pub(super) struct Packed {
    _copies: Box<[MaybeUninit<u8>]>,
    result: Range<usize>,
    into: Layout,
}

impl Packed {
    /// Packs the input of `call`, and gives the call on the copies. Its `result` lies in the
    /// destination, and is to go to the start of that.
    ///
    /// # Safety
    ///
    /// The call's buffers are host memory, and readable.
    pub unsafe fn new<'a>(call: &Collective<'a>, result: Range<usize>) -> (Self, Collective<'a>) {
        let [src_len, dst_len] = [call.src, call.dst].map(|it| it.layout.map_or(0, Layout::size));
        let mut copies = Box::new_uninit_slice(src_len + dst_len);
        let start = copies.as_mut_ptr().cast::<u8>();
        let stand_in = |side: Buffer<'a>, copy: *mut u8, is_input: bool| {
            let Some(layout) = side.layout else { return side };
            if is_input {
                // SAFETY: the caller vouches for the side, and the copy has room for it.
                unsafe { layout.pack(0..layout.size(), copy) };
            }
            Buffer { base: copy.expose_provenance(), layout: None, ..side }
        };
        let src = stand_in(call.src, start.wrapping_add(dst_len), true);
        let dst = stand_in(call.dst, start, call.in_place);
        let into = match call.dst.layout {
            Some(layout) => layout.clone(),
            None if result.start > 0 => Layout::run(result.len()).at(dst.base.cast_signed()),
            None => Layout::default(),
        };
        let result =
            dst.base + result.start..dst.base + result.start + result.len().min(into.size());
        (Self { _copies: copies, result, into }, Collective { src, dst, ..*call })
    }

    /// # Safety
    ///
    /// The call has succeeded, and its destination is writable.
    pub unsafe fn deliver(&self) {
        let (from, len) = (std::ptr::with_exposed_provenance(self.result.start), self.result.len());
        let into = std::ptr::with_exposed_provenance_mut::<u8>(self.into.start());
        // SAFETY: as the caller says. Only a result that was never packed may overlap its place.
        unsafe {
            match self.into.is_run() {
                true => into.copy_from(from, len),
                false => self.into.unpack(0..len, from),
            }
        }
    }
}
