//! Words of pinned memory, by which streams and hosts wait for each other with no call to the driver.

use super::gpu::Gpu;
use super::pool::PoolBlock;
use crate::error::Result;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

/// A word that counts up and wraps, and a value for it to reach.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Flag {
    pub word: usize,
    pub value: u32,
}

impl Flag {
    /// # Safety
    ///
    /// The word is mapped, here and in the other methods.
    pub unsafe fn is_set(self) -> bool {
        // SAFETY: the caller's promise. Acquire: pairs with `set` or a stream's write.
        unsafe { self.atomic() }.load(Acquire).wrapping_sub(self.value) as i32 >= 0
    }

    pub unsafe fn set(self) {
        // SAFETY: the caller's promise. Release: pairs with `is_set` or a stream's wait.
        unsafe { self.atomic() }.store(self.value, Release);
    }

    /// The same word, so many counts later.
    pub fn ahead(self, by: i32) -> Self {
        Self { value: self.value.wrapping_add_signed(by), ..self }
    }

    unsafe fn atomic<'a>(self) -> &'a AtomicU32 {
        // SAFETY: the caller's promise.
        unsafe { &*std::ptr::with_exposed_provenance(self.word) }
    }
}

/// Some flags that are not set yet. They may be dropped while a stream still has to see a set one.
pub(crate) struct Flags<const N: usize> {
    pub all: [Flag; N],
    pub block: PoolBlock,
}

impl<const N: usize> Flags<N> {
    pub fn new(gpu: &Gpu) -> Result<Self> {
        let block = gpu.flags.take(N * size_of::<u32>())?;
        let all = std::array::from_fn(|index| {
            let flag = Flag { word: block.at + index * size_of::<u32>(), value: 0 };
            // SAFETY: the word is in the block. Relaxed: the pool's lock orders its last use.
            Flag { value: unsafe { flag.atomic() }.load(Relaxed), ..flag }.ahead(1)
        });
        Ok(Self { all, block })
    }
}

/// How a stream is kept from going on with the result of a collective that has failed.
///
/// The host sets the first word. The next of our kernels on a client's stream then sets the second and
/// traps, which ends all work in the CUDA context and fails every later call of the client's there.
pub(crate) struct Stop(PoolBlock);

impl Stop {
    pub(super) fn new(gpu: &Gpu) -> Result<Self> {
        let stop = Self(gpu.flags.take(2 * size_of::<u32>())?);
        // SAFETY: both words are in the block, which is new to any stream.
        (0..2).for_each(|index| unsafe { stop.flag(index).ahead(-1).set() });
        Ok(stop)
    }

    pub(super) fn address(&self) -> usize {
        self.0.at
    }

    fn flag(&self, index: usize) -> Flag {
        Flag { word: self.0.at + index * size_of::<u32>(), value: 1 }
    }

    /// Says whether that is news.
    pub fn request(&self) -> bool {
        let is_news = !self.is_requested();
        // SAFETY: the block is held, here and below.
        unsafe { self.flag(0).set() };
        is_news
    }

    pub fn is_requested(&self) -> bool {
        // SAFETY: as above.
        unsafe { self.flag(0).is_set() }
    }

    pub fn was_obeyed(&self) -> bool {
        // SAFETY: as above.
        unsafe { self.flag(1).is_set() }
    }
}
