//! Heap memory that starts on a cache line, and whose allocation may fail.

use crate::error::{Result, ensure};
use crate::memory::try_reserve;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::mem::MaybeUninit;

#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "reached through pointers")] MaybeUninit<[u8; 64]>);

/// Uninitialised bytes, reached only through [`Self::as_ptr`].
#[derive(Default)]
pub(crate) struct AlignedBuffer(Vec<Line>);

impl AlignedBuffer {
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
        let has_grown = try_reserve(&mut self.0, bytes.div_ceil(size_of::<Line>()));
        ensure!(has_grown, NoMemory, "cannot allocate {bytes} bytes of working memory");
        Ok(())
    }

    pub fn as_ptr(&mut self) -> *mut u8 {
        self.0.as_mut_ptr().cast()
    }
}

/// The buffers that were used last.
#[derive(Default)]
pub(super) struct BufferPool(VecDeque<AlignedBuffer>);

impl BufferPool {
    const KEPT: usize = 16;

    pub fn take(&mut self, bytes: usize) -> Result<AlignedBuffer> {
        // A buffer much longer than its message would escape flow control.
        let fits = |buffer: &AlignedBuffer| (bytes..=2 * bytes + 64).contains(&buffer.capacity());
        let kept = self.0.iter().rposition(fits).and_then(|at| self.0.remove(at));
        let mut buffer = kept.unwrap_or_default();
        buffer.fit(bytes).map(|()| buffer)
    }

    pub fn put(&mut self, buffer: AlignedBuffer) {
        if self.0.len() == Self::KEPT {
            self.0.pop_front();
        }
        self.0.push_back(buffer);
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_short_message_does_not_hold_a_long_buffer() {
        let mut pool = super::BufferPool::default();
        let [long, short, long_again] = [1 << 20, 8, 1 << 20].map(|bytes| {
            let mut buffer = pool.take(bytes).unwrap();
            let address = buffer.as_ptr();
            pool.put(buffer);
            address
        });
        assert!(short != long && long_again == long);
    }
}
