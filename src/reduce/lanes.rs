//! The one loop behind every reduction.
//!
//! It takes a vector in blocks of a fixed size, and reads all of a block before it writes any. So
//! the compiler makes vector code of it with no test for overlap, and in place is as fast as not.

use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::sync::atomic::{Ordering, compiler_fence};

use super::arithmetic::{Number, Operation};

/// `into = left OP right`, under the contract of [`Reducer::combine`](super::Reducer::combine).
pub(super) type Combine = unsafe fn(into: *mut u8, left: *const u8, right: *const u8, bytes: usize);

/// An element as it lies in memory. Any bits are valid.
pub(super) trait Element: Copy {
    /// The type in which it is computed.
    type Value: Copy;

    fn widen(self) -> Self::Value;
    fn narrow(value: Self::Value) -> Self;

    /// Writes `f(left, right)` for each element of one block.
    ///
    /// # Safety
    /// The pointers are valid for `BYTES`, which is a power of two and holds a whole
    /// number of elements.
    #[inline(always)]
    unsafe fn block<const BYTES: usize>(
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        f: impl Fn(Self::Value, Self::Value) -> Self::Value,
    ) {
        let mut block = MaybeUninit::<[u8; BYTES]>::uninit();
        let results = block.as_mut_ptr().cast::<Self>();
        let mut lane = 0;
        // SAFETY: every lane lies within `BYTES`, and no access needs alignment.
        unsafe {
            while lane < BYTES / size_of::<Self>() {
                let left = left.cast::<Self>().add(lane).read_unaligned().widen();
                let right = right.cast::<Self>().add(lane).read_unaligned().widen();
                results.add(lane).write_unaligned(Self::narrow(f(left, right)));
                lane += 1;
            }
            *into.cast() = block;
        }
    }
}

/// Makes elements of types that are computed as they are stored.
macro_rules! plain_elements {
    ($($element:ty),*) => {$(
        impl Element for $element {
            type Value = Self;

            #[inline(always)]
            fn widen(self) -> Self {
                self
            }

            #[inline(always)]
            fn narrow(value: Self) -> Self {
                value
            }
        }
    )*};
}

plain_elements!(i8, i16, i32, i64, i128, u8, u16, u32, u64, u128, f32, f64, [f32; 2], [f64; 2]);
plain_elements!(super::quad::Quad, [super::quad::Quad; 2]);
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
plain_elements!(super::x87::LongDouble, [super::x87::LongDouble; 2]);

/// A `BLOCK` is 32 or 64 bytes: whole vector registers, and whole elements.
///
/// # Safety
/// As for [`Combine`].
#[inline(always)]
pub(super) unsafe fn combine<E: Element, O: Operation<E::Value>, const BLOCK: usize>(
    into: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
) {
    // SAFETY: the caller's promise.
    unsafe { by_blocks::<E, BLOCK>(into, left, right, bytes, O::apply) }
}

/// Divides each element by `ranks`.
///
/// # Safety
/// `data` is readable and writable for `bytes`, a whole number of elements.
#[inline(always)]
pub(super) unsafe fn divide<E: Element<Value: Number>, const BLOCK: usize>(
    data: *mut u8,
    bytes: usize,
    ranks: NonZeroU32,
) {
    let blocks = bytes & !(BLOCK - 1);
    // SAFETY: the caller's promise.
    unsafe { by_blocks::<E, BLOCK>(data, data, data, blocks, move |sum, _| sum.per(ranks)) };
    // One by one: a register that is not full would compute 0 / 0 in its other lanes.
    for at in (blocks..bytes).step_by(size_of::<E>()) {
        // SAFETY: an element starts there.
        unsafe {
            let element = data.add(at).cast::<E>();
            element.write_unaligned(E::narrow(element.read_unaligned().widen().per(ranks)));
        }
        compiler_fence(Ordering::SeqCst);
    }
}

/// # Safety
/// As for [`Combine`].
#[inline(always)]
unsafe fn by_blocks<E: Element, const BLOCK: usize>(
    into: *mut u8,
    left: *const u8,
    right: *const u8,
    bytes: usize,
    f: impl Fn(E::Value, E::Value) -> E::Value + Copy,
) {
    let mut at = 0;
    while at < bytes & !(BLOCK - 1) {
        // SAFETY: a whole block remains.
        unsafe { E::block::<BLOCK>(into.add(at), left.add(at), right.add(at), f) };
        at += BLOCK;
        // This orders nothing and emits nothing. It keeps LLVM from vectorising across blocks, lane
        // by lane, which is slower and many times larger.
        compiler_fence(Ordering::SeqCst);
    }
    // The rest is one smaller block for each bit of its length, after those of the higher bits.
    macro_rules! rest {
        ($($size:literal)*) => {$(
            if const { size_of::<E>() <= $size && $size < BLOCK } && bytes & $size != 0 {
                let at = bytes & !(2 * $size - 1);
                // SAFETY: `at + $size` is `bytes` less its lower bits.
                unsafe { E::block::<$size>(into.add(at), left.add(at), right.add(at), f) };
            }
        )*};
    }
    rest!(32 16 8 4 2 1);
}
