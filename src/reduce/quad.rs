//! IEEE 754 binary128 in software: stable Rust has no such type, nor can it pass one to the
//! compiler's runtime. It always rounds to nearest even, and raises no exception.

use core::num::NonZeroU32;
use core::ops::{Add, Mul, Sub};

use super::arithmetic::Number;

#[derive(Clone, Copy)]
#[repr(transparent)]
pub(super) struct Quad(u128);

const SIGN: u128 = 1 << 127;
const FRACTION_BITS: u32 = 112;
const BIAS: i32 = 0x3fff;
const MAX_BIASED: i32 = 0x7fff;
const INFINITY: u128 = (MAX_BIASED as u128) << FRACTION_BITS;
const NAN: Quad = Quad(INFINITY | 1 << (FRACTION_BITS - 1));

/// The magnitude `significand` × 2^`exponent`. If it is inexact, its lowest bit is set, and lies
/// at least two places below those that rounding keeps.
#[derive(Clone, Copy)]
struct Unrounded {
    significand: u128,
    exponent: i32,
}

impl Unrounded {
    /// The same number, which is not zero, with its leading one in the top bit.
    fn normalized(self) -> Self {
        let zeros = self.significand.leading_zeros();
        Self { significand: self.significand << zeros, exponent: self.exponent - zeros as i32 }
    }

    /// The significand for a greater `exponent`. Ones that fall off stick to the lowest bit.
    fn significand_at(self, exponent: i32) -> u128 {
        let shift = (exponent - self.exponent).min(127);
        let kept = self.significand >> shift;
        kept | u128::from(kept << shift != self.significand)
    }

    /// The bits of the nearest magnitude.
    fn rounded(self) -> u128 {
        const DROPPED: u32 = 127 - FRACTION_BITS;
        if self.significand == 0 {
            return 0;
        }
        let normal = self.normalized();
        // A subnormal has the exponent of the least normal number, and no leading one.
        let biased = (normal.exponent + 127 + BIAS).max(1);
        if biased >= MAX_BIASED {
            return INFINITY;
        }
        let significand = normal.significand_at(biased - BIAS - 127);
        let (kept, rest) = (significand >> DROPPED, significand % (1 << DROPPED));
        let up = rest + kept % 2 > 1 << (DROPPED - 1);
        // The leading one adds 1 to the exponent, and so does a carry out of the fraction.
        ((biased as u128 - 1) << FRACTION_BITS) + kept + u128::from(up)
    }
}

impl Quad {
    fn sign(self) -> u128 {
        self.0 & SIGN
    }

    fn magnitude(self) -> u128 {
        self.0 & !SIGN
    }

    fn negated(self) -> Self {
        Self(self.0 ^ SIGN)
    }

    /// An integer that sorts as the number does, with -0 below +0.
    fn order(self) -> i128 {
        let magnitude = self.magnitude() as i128;
        if self.sign() == 0 { magnitude } else { !magnitude }
    }

    /// A finite magnitude, with one bit of room above it for the carry of a sum.
    fn unpacked(self) -> Unrounded {
        let biased = (self.magnitude() >> FRACTION_BITS).max(1);
        let significand = self.magnitude() - ((biased - 1) << FRACTION_BITS);
        let exponent = biased as i32 - BIAS - 126;
        Unrounded { significand: significand << (126 - FRACTION_BITS), exponent }
    }

    /// The one of greater magnitude first, which is a NaN if either is.
    fn by_magnitude(self, other: Self) -> (Self, Self) {
        if self.magnitude() < other.magnitude() { (other, self) } else { (self, other) }
    }

    /// `self` if `keep`, else `other`; but NaN if either is.
    fn pick(self, keep: bool, other: Self) -> Self {
        match keep {
            _ if self.magnitude().max(other.magnitude()) > INFINITY => NAN,
            true => self,
            false => other,
        }
    }
}

impl Add for Quad {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let (large, small) = self.by_magnitude(other);
        let cancels = large.0 ^ small.0 == SIGN;
        match large.magnitude() {
            INFINITY if !cancels => return large,
            INFINITY.. => return NAN,
            _ if cancels => return Self(0),
            _ => {}
        }
        let mut sum = large.unpacked();
        let addend = small.unpacked().significand_at(sum.exponent);
        if large.sign() == small.sign() {
            sum.significand += addend;
        } else {
            sum.significand -= addend;
        }
        Self(large.sign() | sum.rounded())
    }
}

impl Sub for Quad {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        self.plus(other.negated())
    }
}

impl Mul for Quad {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        let (large, small) = self.by_magnitude(other);
        let magnitude = match (large.magnitude(), small.magnitude()) {
            (INFINITY, 1..) => INFINITY,
            (INFINITY.., _) => return NAN,
            (_, 0) => 0,
            _ => {
                let [a, b] = [large, small].map(|factor| factor.unpacked().normalized());
                let significand = upper_product(a.significand, b.significand);
                Unrounded { significand, exponent: a.exponent + b.exponent + 128 }.rounded()
            }
        };
        Self((self.sign() ^ other.sign()) | magnitude)
    }
}

/// The upper half of the product. Ones in the lower half stick to its lowest bit.
fn upper_product(a: u128, b: u128) -> u128 {
    let halves = |number: u128| (number >> 64, u128::from(number as u64));
    let ((a_high, a_low), (b_high, b_low)) = (halves(a), halves(b));
    let (carry, middle) = halves(a_high * b_low + ((a_low * b_low) >> 64));
    let upper = a_high * b_high + carry + ((a_low * b_high + middle) >> 64);
    upper | u128::from(a.wrapping_mul(b) != 0)
}

impl Number for Quad {
    fn plus(self, other: Self) -> Self {
        self + other
    }

    fn times(self, other: Self) -> Self {
        self * other
    }

    fn greater(self, other: Self) -> Self {
        self.pick(self.order() > other.order(), other)
    }

    fn lesser(self, other: Self) -> Self {
        self.pick(self.order() < other.order(), other)
    }

    fn per(self, ranks: NonZeroU32) -> Self {
        if !(1..INFINITY).contains(&self.magnitude()) {
            return self;
        }
        let (sum, ranks) = (self.unpacked().normalized(), u128::from(ranks.get()));
        // Long division, whose second step fills the bits that the first leaves empty.
        let upper = sum.significand / ranks;
        let shift = upper.leading_zeros();
        let rest = (sum.significand % ranks) << shift;
        let significand = (upper << shift) | (rest / ranks) | u128::from(rest % ranks != 0);
        let quotient = Unrounded { significand, exponent: sum.exponent - shift as i32 };
        Self(self.sign() | quotient.rounded())
    }
}
