//! The 16-bit floats: exactly into `f32`, and back to the nearest even. A NaN stays a NaN.
//!
//! Each conversion computes every case and then selects one, as a branch would not vectorise.

use core::hint::select_unpredictable as select;
use core::marker::PhantomData;
use core::ptr::copy_nonoverlapping;

use super::lanes::Element;

/// IEEE 754 binary16, converted in software.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Float16(pub(super) u16);

impl Float16 {
    /// How many more bits the fraction of an `f32` has.
    const SHIFT: u32 = 13;
    /// The difference of the two exponent biases, in the exponent field of an `f32`.
    const REBIAS: u32 = (127 - 15) << 23;
    const SIGN: u32 = 0x8000;
    const INFINITY: u32 = 0x7c00;
    const NAN: u32 = 0x7e00;
    const LEAST_NORMAL: u32 = 0x0400;
    /// The `f32` whose last place is worth one least subnormal, 2^-24.
    const SUBNORMAL_BASE: f32 = 0.5;
}

impl Element for Float16 {
    type Value = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        let sign = u32::from(self.0) & Self::SIGN;
        let magnitude = u32::from(self.0) ^ sign;
        let special = magnitude << Self::SHIFT | f32::INFINITY.to_bits();
        let normal = (magnitude << Self::SHIFT) + Self::REBIAS;
        let subnormal =
            f32::from_bits(Self::SUBNORMAL_BASE.to_bits() + magnitude) - Self::SUBNORMAL_BASE;
        // When rounding down, the difference of equal numbers is -0.
        let finite = select(magnitude < Self::LEAST_NORMAL, subnormal.abs().to_bits(), normal);
        let wide = select(magnitude < Self::INFINITY, finite, special);
        f32::from_bits(sign << 16 | wide)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        let magnitude = value.abs().to_bits();
        let normal = round_off(magnitude.wrapping_sub(Self::REBIAS), Self::SHIFT);
        // The addition does the rounding.
        let subnormal =
            (value.abs() + Self::SUBNORMAL_BASE).to_bits() - Self::SUBNORMAL_BASE.to_bits();
        let is_subnormal = magnitude < (Self::LEAST_NORMAL << Self::SHIFT) + Self::REBIAS;
        let number = select(is_subnormal, subnormal, normal.min(Self::INFINITY));
        let narrow = select(value.is_nan(), Self::NAN, number);
        Self((value.to_bits() >> 16 & Self::SIGN | narrow) as u16)
    }
}

/// A processor's instructions that convert eight `float16` at once.
#[allow(dead_code, reason = "some targets have none")]
pub(super) trait Convert: Copy {
    /// # Safety
    /// The processor has them, here and below.
    unsafe fn widen(halves: [u16; 8]) -> [f32; 8];
    unsafe fn narrow(values: [f32; 8]) -> [u16; 8];
}

/// A [`Float16`] whose blocks are converted by the processor.
#[derive(Clone, Copy)]
#[repr(transparent)]
#[allow(dead_code, reason = "some targets have none")]
pub(super) struct Converted<C>(Float16, PhantomData<C>);

impl<C: Convert> Element for Converted<C> {
    type Value = f32;

    fn widen(self) -> f32 {
        self.0.widen()
    }

    fn narrow(value: f32) -> Self {
        Self(Float16::narrow(value), PhantomData)
    }

    #[inline(always)]
    unsafe fn block<const BYTES: usize>(
        into: *mut u8,
        left: *const u8,
        right: *const u8,
        f: impl Fn(f32, f32) -> f32,
    ) {
        // Fewer than eight are filled up with zeros.
        let len = BYTES.min(size_of::<[u16; 8]>());
        for at in (0..BYTES / len).map(|part| part * len) {
            let (mut lefts, mut rights) = ([0; 8], [0; 8]);
            // SAFETY: `at + len` is at most `BYTES`, and only an `Isa` with `C` uses this type.
            unsafe {
                copy_nonoverlapping(left.add(at), (&raw mut lefts).cast(), len);
                copy_nonoverlapping(right.add(at), (&raw mut rights).cast(), len);
                let (mut values, rights) = (C::widen(lefts), C::widen(rights));
                for lane in 0..8 {
                    values[lane] = f(values[lane], rights[lane]);
                }
                copy_nonoverlapping(C::narrow(values).as_ptr().cast(), into.add(at), len);
            }
        }
    }
}

/// The upper half of an `f32`.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Bfloat16(pub(super) u16);

impl Element for Bfloat16 {
    type Value = f32;

    #[inline(always)]
    fn widen(self) -> f32 {
        f32::from_bits(u32::from(self.0) << 16)
    }

    #[inline(always)]
    fn narrow(value: f32) -> Self {
        const NAN: u32 = 0x7fc0;
        Self(select(value.is_nan(), NAN, round_off(value.to_bits(), 16)) as u16)
    }
}

/// Drops the `low` lowest bits, to the nearest even. A carry out of a fraction rightly raises the
/// exponent above it.
#[inline(always)]
fn round_off(bits: u32, low: u32) -> u32 {
    let odd = bits >> low & 1;
    bits.wrapping_add((1 << (low - 1)) - 1 + odd) >> low
}
