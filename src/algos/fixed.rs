//! The numbers of the cost model.
//!
//! All ranks must choose the same algorithm. Floats would let a caller's rounding mode break a tie
//! one way on one rank and the other way on the next, and would raise its exception flags.

use core::ops::{Add, Div, Mul, Sub};

const FRACTION_BITS: u32 = 32;

/// A fixed-point number of at least 0. Results round down, and saturate at about 2^64 or more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Fixed(u128);

impl Fixed {
    pub const ZERO: Self = Self::new(0);
    pub const ONE: Self = Self::new(1);
    pub const TWO: Self = Self::new(2);

    pub const fn new(whole: u64) -> Self {
        Self((whole as u128) << FRACTION_BITS)
    }

    pub fn floor(self) -> u128 {
        self.0 >> FRACTION_BITS
    }

    /// The nearest number of 1024ths, in which two ways to compute one value still tie.
    pub fn rounded(self) -> u128 {
        (self.0 >> (FRACTION_BITS - 11)).div_ceil(2)
    }
}

impl From<u32> for Fixed {
    fn from(whole: u32) -> Self {
        Self::new(whole.into())
    }
}

/// Defines each operator between two `Fixed`, and between a `Fixed` and a `u32` in either order.
macro_rules! operators {
    ($($trait:ident $method:ident: |$left:ident, $right:ident| $bits:expr;)*) => {$(
        impl<T: Into<Fixed>> $trait<T> for Fixed {
            type Output = Fixed;

            fn $method(self, other: T) -> Fixed {
                let ($left, $right) = (self.0, other.into().0);
                Fixed($bits)
            }
        }

        impl $trait<Fixed> for u32 {
            type Output = Fixed;

            fn $method(self, other: Fixed) -> Fixed {
                Fixed::from(self).$method(other)
            }
        }
    )*};
}

operators! {
    Add add: |left, right| left.saturating_add(right);
    Sub sub: |left, right| left.saturating_sub(right);
    Mul mul: |left, right| left.saturating_mul(right).wrapping_shr(FRACTION_BITS);
    Div div: |left, right| left.saturating_mul(Fixed::ONE.0) / right.max(1);
}
