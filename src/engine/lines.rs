//! Heap memory that starts on a cache line, and whose allocation may fail.

use crate::error::{Result, error};
use alloc::vec::Vec;
use core::mem::MaybeUninit;

#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "reached through pointers")] MaybeUninit<[u8; 64]>);

/// Uninitialised bytes, reached only through [`Self::as_ptr`].
#[derive(Default)]
pub(crate) struct Lines(Vec<Line>);

impl Lines {
    pub fn capacity(&self) -> usize {
        self.0.capacity() * size_of::<Line>()
    }

    /// Makes room for `bytes`. The contents are lost if it has to grow.
    #[inline]
    pub fn fit(&mut self, bytes: usize) -> Result<()> {
        if bytes <= self.capacity() { Ok(()) } else { self.grow(bytes) }
    }

    #[cold]
    fn grow(&mut self, bytes: usize) -> Result<()> {
        self.0 = Vec::new();
        self.0
            .try_reserve_exact(bytes.div_ceil(size_of::<Line>()))
            .map_err(|_| error!(NoMemory, "cannot allocate {bytes} bytes of working memory"))
    }

    pub fn as_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}
