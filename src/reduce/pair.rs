//! A value and its index, for `MAXLOC` and `MINLOC`.
//!
//! The winner is the least pair in a total order, so the order of the operands decides nothing.
//! Floats are compared by their bits, in any floating-point mode alike.

use core::mem::MaybeUninit;

use super::arithmetic::Operation;
use super::lanes::Element;

/// A number that a pair can hold.
pub(super) trait Ordered: Copy {
    /// An integer that sorts as the number does, and differs wherever the bits do.
    fn order(self) -> i128;

    /// An integer that also equals as the number does: the same for both zeros, and none for NaN.
    #[inline(always)]
    fn level(self) -> Option<i128> {
        Some(self.order())
    }

    #[inline(always)]
    fn with_zero_padding(self) -> Self {
        self
    }
}

/// The [level](Ordered::level) of a float, whose order is its magnitude or the complement of that.
#[inline(always)]
pub(super) fn float_level<F: Ordered>(float: F, infinity: F) -> Option<i128> {
    let level = float.order() + i128::from(float.order() < 0);
    (level.abs() <= infinity.order()).then_some(level)
}

macro_rules! ordered {
    ($($int:ty),*; $($float:ty),*) => {
        $(impl Ordered for $int {
            #[inline(always)]
            fn order(self) -> i128 {
                self.into()
            }
        })*

        $(impl Ordered for $float {
            #[inline(always)]
            fn order(self) -> i128 {
                let magnitude = i128::from(self.to_bits() << 1 >> 1);
                if self.is_sign_negative() { !magnitude } else { magnitude }
            }

            #[inline(always)]
            fn level(self) -> Option<i128> {
                float_level(self, Self::INFINITY)
            }
        })*
    };
}

ordered!(i16, i32, i64; f32, f64);

/// C's `struct { V value; I index; }`. Its padding is ignored in operands, and zero in results.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pair<V, I, const GAP: usize, const TAIL: usize> {
    value: V,
    gap: MaybeUninit<[u8; GAP]>,
    index: I,
    tail: MaybeUninit<[u8; TAIL]>,
}

impl<V: Ordered, I: Ordered, const GAP: usize, const TAIL: usize> Element
    for Pair<V, I, GAP, TAIL>
{
    type Value = (V, I);

    #[inline(always)]
    fn widen(self) -> (V, I) {
        (self.value, self.index)
    }

    #[inline(always)]
    fn narrow((value, index): (V, I)) -> Self {
        const { assert!(size_of::<Self>() == size_of::<V>() + GAP + size_of::<I>() + TAIL) };
        let (gap, tail) = (MaybeUninit::new([0; GAP]), MaybeUninit::new([0; TAIL]));
        Self { value: value.with_zero_padding(), gap, index, tail }
    }
}

/// `MAXLOC` or `MINLOC`. NaN wins, and of equal values the lower index.
pub(super) struct Locate<const GREATEST: bool>;

impl<V: Ordered, I: Ordered, const GREATEST: bool> Operation<(V, I)> for Locate<GREATEST> {
    #[inline(always)]
    fn apply(left: (V, I), right: (V, I)) -> (V, I) {
        let key = |(value, index): (V, I)| {
            let level = value.level().map(|level| if GREATEST { -level } else { level });
            (level, index.order(), value.order())
        };
        if key(left) <= key(right) { left } else { right }
    }
}
