//! The right answers, one element at a time, from code that shares nothing with the loops: integers
//! in 128 bits, and floats in software by `rustc_apfloat`. Elements are their bits, in a `u128`.

use std::cmp::Ordering;

use fastrand::Rng;
use rustc_apfloat::FloatConvert;
use rustc_apfloat::ieee::{BFloat, Double, Half, Quad, Single, X87DoubleExtended};

use crate::reduce::{Datatype, Op};

pub(super) trait Oracle {
    /// The bytes in one number. A complex element is two.
    fn width(&self) -> usize;
    /// A number that is often a hard case.
    fn sample(&self, rng: &mut Rng) -> u128;
    fn apply(&self, op: Op, left: u128, right: u128) -> u128;
    fn negate(&self, number: u128) -> u128;
    fn divide(&self, sum: u128, ranks: u32) -> u128;
    /// By value, so `None` if either is NaN.
    fn compare(&self, left: u128, right: u128) -> Option<Ordering>;
    /// Gives all NaNs the same bits, and leaves everything else alone, padding included.
    fn canonical(&self, number: u128) -> u128;
}

/// The oracle of a datatype's numbers, and the operations that it must have.
pub(super) fn of(datatype: Datatype) -> (Box<dyn Oracle>, &'static [Op]) {
    use Op::{Avg, Band, Bor, Bxor, Land, Lor, Lxor, Max, Min, Prod, Sum};
    const INTEGER: &[Op] = &[Sum, Prod, Avg, Max, Min, Land, Lor, Lxor, Band, Bor, Bxor];
    const REAL: &[Op] = &[Sum, Prod, Avg, Max, Min];
    const COMPLEX: &[Op] = &[Sum, Prod, Avg];
    let long_double = match cfg!(target_arch = "x86_64") {
        true => Real::<X87DoubleExtended>::boxed,
        false => Real::<Quad>::boxed,
    };
    match datatype.name() {
        "float16" => (Real::<Half, Single>::boxed(), REAL),
        "bfloat16" => (Real::<BFloat, Single>::boxed(), REAL),
        "float32" => (Real::<Single>::boxed(), REAL),
        "float64" => (Real::<Double>::boxed(), REAL),
        "float128" => (long_double(), REAL),
        "float32_complex" => (Real::<Single>::boxed(), COMPLEX),
        "float64_complex" => (Real::<Double>::boxed(), COMPLEX),
        "float128_complex" => (long_double(), COMPLEX),
        "binary128" => (Real::<Quad>::boxed(), REAL),
        "binary128_complex" => (Real::<Quad>::boxed(), COMPLEX),
        name => {
            let (prefix, bits) = name.split_once("int").unwrap();
            (Box::new(Integer { bits: bits.parse().unwrap(), signed: prefix.is_empty() }), INTEGER)
        }
    }
}

struct Integer {
    bits: u32,
    signed: bool,
}

impl Integer {
    fn wrap(&self, number: u128) -> u128 {
        number & u128::MAX >> (128 - self.bits)
    }

    fn is_negative(&self, number: u128) -> bool {
        self.signed && number >> (self.bits - 1) == 1
    }
}

impl Oracle for Integer {
    fn width(&self) -> usize {
        self.bits as usize / 8
    }

    fn sample(&self, rng: &mut Rng) -> u128 {
        let sign = 1 << (self.bits - 1);
        let hard = [0, 0, 1, u128::MAX, sign, sign - 1, 1 << rng.u32(..self.bits)];
        self.wrap(if rng.bool() { rng.choice(hard).unwrap() } else { rng.u128(..) })
    }

    fn apply(&self, op: Op, left: u128, right: u128) -> u128 {
        let order = |number: &u128| (!self.is_negative(*number), *number);
        self.wrap(match op {
            Op::Sum | Op::Avg => left.wrapping_add(right),
            Op::Prod => left.wrapping_mul(right),
            Op::Max => std::cmp::max_by_key(left, right, order),
            Op::Min => std::cmp::min_by_key(left, right, order),
            Op::Land => u128::from(left > 0 && right > 0),
            Op::Lor => u128::from(left > 0 || right > 0),
            Op::Lxor => u128::from((left > 0) != (right > 0)),
            Op::Band => left & right,
            Op::Bor => left | right,
            Op::Bxor => left ^ right,
            Op::Maxloc | Op::Minloc => unreachable!(),
        })
    }

    fn negate(&self, number: u128) -> u128 {
        self.wrap(number.wrapping_neg())
    }

    fn divide(&self, sum: u128, ranks: u32) -> u128 {
        let ranks = u128::from(ranks);
        if self.is_negative(sum) { self.negate(self.negate(sum) / ranks) } else { sum / ranks }
    }

    fn compare(&self, left: u128, right: u128) -> Option<Ordering> {
        Some((!self.is_negative(left), left).cmp(&(!self.is_negative(right), right)))
    }

    fn canonical(&self, number: u128) -> u128 {
        number
    }
}

/// Floats that are stored as `F` and computed as `Wide`.
struct Real<F, Wide = F>(std::marker::PhantomData<(F, Wide)>);

impl<F: FloatConvert<Wide> + 'static, Wide: FloatConvert<F> + 'static> Real<F, Wide> {
    const MASK: u128 = u128::MAX >> (128 - F::BITS);

    fn boxed() -> Box<dyn Oracle> {
        Box::new(Self(std::marker::PhantomData))
    }

    fn widen(bits: u128) -> Wide {
        F::from_bits(bits & Self::MASK).convert(&mut false).value
    }

    fn narrow(value: Wide) -> u128 {
        value.convert(&mut false).value.to_bits()
    }
}

impl<F: FloatConvert<Wide> + 'static, Wide: FloatConvert<F> + 'static> Oracle for Real<F, Wide> {
    fn width(&self) -> usize {
        (F::BITS / 8).next_power_of_two()
    }

    fn sample(&self, rng: &mut Rng) -> u128 {
        let significand = F::from_u128(rng.u128(1..1 << F::PRECISION)).value;
        let scaled = |exponent: i32| significand.scalbn(exponent - F::PRECISION as i32);
        let magnitude = match rng.u8(..4) {
            0 => rng.choice([F::ZERO, F::ZERO, F::SMALLEST, F::largest(), F::INFINITY, F::NAN]),
            1 => Some(scaled(rng.i32(F::MIN_EXP - F::PRECISION as i32..=F::MAX_EXP))),
            _ => Some(scaled(rng.i32(-3..=3))),
        };
        let number = if rng.bool() { magnitude.unwrap() } else { -magnitude.unwrap() };
        let padding = if F::BITS < 8 * self.width() { rng.u128(..) & !Self::MASK } else { 0 };
        number.to_bits() | padding
    }

    fn apply(&self, op: Op, left: u128, right: u128) -> u128 {
        let (left, right) = (Self::widen(left), Self::widen(right));
        Self::narrow(match op {
            Op::Sum | Op::Avg => (left + right).value,
            Op::Prod => (left * right).value,
            Op::Max => left.maximum(right),
            Op::Min => left.minimum(right),
            _ => unreachable!(),
        })
    }

    fn negate(&self, number: u128) -> u128 {
        Self::narrow(-Self::widen(number))
    }

    fn divide(&self, sum: u128, ranks: u32) -> u128 {
        Self::narrow((Self::widen(sum) / Wide::from_u128(ranks.into()).value).value)
    }

    fn compare(&self, left: u128, right: u128) -> Option<Ordering> {
        Self::widen(left).partial_cmp(&Self::widen(right))
    }

    fn canonical(&self, number: u128) -> u128 {
        let is_nan = F::from_bits(number & Self::MASK).is_nan();
        if is_nan { F::NAN.to_bits() | number & !Self::MASK } else { number }
    }
}
