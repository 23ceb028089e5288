//! What each operation does to one pair of numbers.
//!
//! Everything here is inlined and needs no branch, so that a block of it becomes vector code.

use core::hint::black_box;
use core::num::NonZeroU32;
use core::ops::{Add, BitAnd, BitOr, BitXor, Mul, Sub};

/// An operation on two `T`s, as a type so that each loop is compiled for its own.
pub(super) trait Operation<T> {
    fn apply(left: T, right: T) -> T;
}

pub(super) trait Number: Copy {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    fn lesser(self, other: Self) -> Self;
    /// The quotient by `ranks`, which need not fit `Self`.
    fn per(self, ranks: NonZeroU32) -> Self;
}

/// An unsigned integer. Its signed twin needs loops of its own only to compare and to divide.
pub(super) trait Bits:
    Number + Eq + From<bool> + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    #[inline(always)]
    fn is_true(self) -> bool {
        self != Self::from(false)
    }
}

impl Bits for u8 {}
impl Bits for u16 {}
impl Bits for u32 {}
impl Bits for u64 {}
impl Bits for u128 {}

macro_rules! operations {
    ($($name:ident for $bound:ident: |$left:ident, $right:ident| $result:expr;)*) => {$(
        pub(super) struct $name;

        impl<T: $bound> Operation<T> for $name {
            #[inline(always)]
            fn apply($left: T, $right: T) -> T {
                $result
            }
        }
    )*};
}

operations! {
    Sum for Number: |left, right| left.plus(right);
    Prod for Number: |left, right| left.times(right);
    Max for Number: |left, right| left.greater(right);
    Min for Number: |left, right| left.lesser(right);
    Land for Bits: |left, right| T::from(left.is_true() & right.is_true());
    Lor for Bits: |left, right| T::from(left.is_true() | right.is_true());
    Lxor for Bits: |left, right| T::from(left.is_true() ^ right.is_true());
    Band for Bits: |left, right| left & right;
    Bor for Bits: |left, right| left | right;
    Bxor for Bits: |left, right| left ^ right;
}

/// The product of (real, imaginary) pairs. Their sum and average are those of the parts.
///
/// `ADDSUB` says that one instruction subtracts in one lane and adds in the next. Without it, vector
/// code would do both in both lanes, and raise the exceptions of results that it drops.
pub(super) struct ComplexProd<const ADDSUB: bool>;

impl<T, const ADDSUB: bool> Operation<[T; 2]> for ComplexProd<ADDSUB>
where
    T: Copy + Add<Output = T> + Sub<Output = T> + Mul<Output = T>,
{
    #[inline(always)]
    fn apply([a, b]: [T; 2], [c, d]: [T; 2]) -> [T; 2] {
        let real = a * c - b * d;
        [if ADDSUB { real } else { black_box(real) }, a * d + b * c]
    }
}

macro_rules! integers {
    ($($($int:ty),+ => |$sum:ident, $ranks:ident| $quotient:expr;)*) => {$($(
        impl Number for $int {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline(always)]
            fn per(self, ranks: NonZeroU32) -> Self {
                let ($sum, $ranks) = (self, ranks.get());
                $quotient
            }
        }
    )+)*};
}

integers! {
    u8, u16, u32 => |sum, ranks| quotient(sum, ranks) as Self;
    i8, i16, i32 => |sum, ranks| {
        (quotient(sum.unsigned_abs(), ranks) as Self).wrapping_mul(sum.signum())
    };
    i64, u64, i128, u128 => |sum, ranks| sum / Self::from(ranks);
}

/// Divides by a multiplication, whose factor a loop computes once. Rounded up to 64 bits, the
/// reciprocal is exact for 32-bit operands. A division in floats would raise "inexact".
#[inline(always)]
fn quotient(sum: impl Into<u128>, ranks: u32) -> u32 {
    let reciprocal = u128::from(u64::MAX / u64::from(ranks)) + 1;
    ((sum.into() * reciprocal) >> 64) as u32
}

macro_rules! floats {
    ($($float:ty),*) => {$(
        impl Number for $float {
            #[inline(always)]
            fn plus(self, other: Self) -> Self {
                self + other
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self * other
            }

            // The two picks differ only for a NaN, and for zeros of both signs, where the bitwise
            // operation settles the sign. Each pick is one instruction.
            #[inline(always)]
            fn greater(self, other: Self) -> Self {
                let pick = |a: Self, b: Self| if a > b { a } else { b }.to_bits();
                let nan = if self.is_nan() | other.is_nan() { !0 } else { 0 };
                Self::from_bits(pick(self, other) & pick(other, self) | nan)
            }

            // Here the picks are the two operands if one is NaN, and a NaN with more bits is a NaN.
            #[inline(always)]
            fn lesser(self, other: Self) -> Self {
                let pick = |a: Self, b: Self| if a < b { a } else { b }.to_bits();
                Self::from_bits(pick(self, other) | pick(other, self))
            }

            #[inline(always)]
            fn per(self, ranks: NonZeroU32) -> Self {
                self / ranks.get() as Self
            }
        }
    )*};
}

floats!(f32, f64);
