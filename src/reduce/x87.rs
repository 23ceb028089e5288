//! C's `long double` on x86-64, for which Rust has no type: the x87 unit's 80 bits, in 16 bytes.

use core::arch::asm;
use core::mem::MaybeUninit;
use core::num::NonZeroU32;
use core::ops::{Add, Mul, Sub};

use super::arithmetic::Number;
use super::pair::{Ordered, float_level};

/// C leaves the padding undefined. Ours is ignored in operands, and zero in results.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct LongDouble {
    /// With its leading one, which other formats leave out.
    significand: u64,
    sign_and_exponent: u16,
    padding: MaybeUninit<[u8; 6]>,
}

/// Runs an instruction that pops `left OP right` off the x87 stack's top two registers.
macro_rules! x87 {
    ($instruction:literal, $left:expr, $right:expr) => {{
        let mut result = LongDouble::new(0, 0);
        // SAFETY: it touches ten bytes of three live values. Naming every x87 register as clobbered
        // gives it an empty stack, and it leaves one.
        unsafe {
            asm!(
                "fld tbyte ptr [{left}]",
                "fld tbyte ptr [{right}]",
                concat!($instruction, " st(1), st"),
                "fstp tbyte ptr [{result}]",
                left = in(reg) &$left,
                right = in(reg) &$right,
                result = in(reg) &mut result,
                out("st(0)") _, out("st(1)") _, out("st(2)") _, out("st(3)") _,
                out("st(4)") _, out("st(5)") _, out("st(6)") _, out("st(7)") _,
                options(nostack),
            );
        }
        result
    }};
}

impl LongDouble {
    const SIGN: u16 = 0x8000;
    const BIAS: u16 = 0x3fff;
    const INFINITY: Self = Self::new(0x7fff, 1 << 63);
    const NAN: Self = Self::new(0x7fff, 3 << 62);

    const fn new(sign_and_exponent: u16, significand: u64) -> Self {
        Self { significand, sign_and_exponent, padding: MaybeUninit::new([0; 6]) }
    }

    fn magnitude(self) -> i128 {
        i128::from(self.sign_and_exponent & !Self::SIGN) << 64 | i128::from(self.significand)
    }

    /// `self` if `keep`, else `other`; but NaN if either is.
    fn pick(self, keep: bool, other: Self) -> Self {
        if self.magnitude().max(other.magnitude()) > Self::INFINITY.magnitude() {
            return Self::NAN;
        }
        if keep { self } else { other }.with_zero_padding()
    }
}

impl Ordered for LongDouble {
    fn order(self) -> i128 {
        if self.sign_and_exponent & Self::SIGN == 0 { self.magnitude() } else { !self.magnitude() }
    }

    fn level(self) -> Option<i128> {
        float_level(self, Self::INFINITY)
    }

    fn with_zero_padding(self) -> Self {
        Self::new(self.sign_and_exponent, self.significand)
    }
}

impl Number for LongDouble {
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
        let exponent = ranks.ilog2() as u16;
        let ranks = Self::new(Self::BIAS + exponent, u64::from(ranks.get()) << (63 - exponent));
        x87!("fdivp", self, ranks)
    }
}

macro_rules! operators {
    ($($trait:ident $method:ident: $instruction:literal),*) => {$(
        impl $trait for LongDouble {
            type Output = Self;

            fn $method(self, other: Self) -> Self {
                x87!($instruction, self, other)
            }
        }
    )*};
}

operators!(Add add: "faddp", Sub sub: "fsubp", Mul mul: "fmulp");
