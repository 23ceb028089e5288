//! The datatypes, written out bit by bit so that no expected answer owes anything to the library.

use ucc::ffi::*;

#[derive(Clone, Copy, PartialEq)]
pub struct Datatype {
    pub code: ucc_datatype_t,
    format: Format,
    /// The bytes of one number.
    width: usize,
    pub complex: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Signed,
    Unsigned,
    /// The widths of the exponent and the fraction. Only x87 stores the leading 1.
    Float {
        exponent: u32,
        fraction: u32,
        leading_one: bool,
    },
}

const fn ieee(exponent: u32, fraction: u32) -> Format {
    Format::Float { exponent, fraction, leading_one: false }
}

const LONG_DOUBLE: Format = if cfg!(target_arch = "x86_64") {
    Format::Float { exponent: 15, fraction: 63, leading_one: true }
} else {
    ieee(15, 112)
};

const fn real(code: ucc_datatype_t, format: Format, width: usize) -> Datatype {
    Datatype { code, format, width, complex: false }
}

const fn complex(code: ucc_datatype_t, format: Format, width: usize) -> Datatype {
    Datatype { code, format, width, complex: true }
}

pub const FLOAT32: Datatype = real(UCC_DT_FLOAT32, ieee(8, 23), 4);

pub const DATATYPES: [(&str, Datatype); 18] = [
    ("int8", real(UCC_DT_INT8, Format::Signed, 1)),
    ("int16", real(UCC_DT_INT16, Format::Signed, 2)),
    ("int32", real(UCC_DT_INT32, Format::Signed, 4)),
    ("int64", real(UCC_DT_INT64, Format::Signed, 8)),
    ("int128", real(UCC_DT_INT128, Format::Signed, 16)),
    ("uint8", real(UCC_DT_UINT8, Format::Unsigned, 1)),
    ("uint16", real(UCC_DT_UINT16, Format::Unsigned, 2)),
    ("uint32", real(UCC_DT_UINT32, Format::Unsigned, 4)),
    ("uint64", real(UCC_DT_UINT64, Format::Unsigned, 8)),
    ("uint128", real(UCC_DT_UINT128, Format::Unsigned, 16)),
    ("float16", real(UCC_DT_FLOAT16, ieee(5, 10), 2)),
    ("bfloat16", real(UCC_DT_BFLOAT16, ieee(8, 7), 2)),
    ("float32", FLOAT32),
    ("float64", real(UCC_DT_FLOAT64, ieee(11, 52), 8)),
    ("float128", real(UCC_DT_FLOAT128, LONG_DOUBLE, 16)),
    ("float32_complex", complex(UCC_DT_FLOAT32_COMPLEX, ieee(8, 23), 4)),
    ("float64_complex", complex(UCC_DT_FLOAT64_COMPLEX, ieee(11, 52), 8)),
    ("float128_complex", complex(UCC_DT_FLOAT128_COMPLEX, LONG_DOUBLE, 16)),
];

impl Datatype {
    pub fn size(self) -> usize {
        self.width << u32::from(self.complex)
    }

    pub fn is_signed(self) -> bool {
        self.format != Format::Unsigned
    }

    /// Every integer of at most this magnitude is exact. At least 127.
    pub fn exact_up_to(self) -> i64 {
        let bits = match self.format {
            Format::Signed => 8 * self.width as u32 - 1,
            Format::Unsigned => 8 * self.width as u32,
            Format::Float { fraction, .. } => fraction + 1,
        };
        (1 << bits.min(40)) - 1
    }

    /// The bytes of `(re + i im) / divisor`: truncated for integers, else rounded to nearest even.
    pub fn encode(self, [re, im]: [i64; 2], divisor: i64) -> impl Iterator<Item = u8> {
        let number =
            move |part| self.bits(part, divisor).to_le_bytes().into_iter().take(self.width);
        number(re).chain(number(im)).take(self.size())
    }

    /// Whether two elements are equal, apart from padding and the sign of a zero.
    pub fn same_value(self, left: &[u8], right: &[u8]) -> bool {
        let Format::Float { exponent, fraction, leading_one } = self.format else {
            return left == right;
        };
        let sign = 1_u128 << (exponent + fraction + u32::from(leading_one));
        let value = |bytes: &[u8]| {
            let bits = bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u128::from(byte));
            let magnitude = bits & (sign - 1);
            (magnitude, magnitude != 0 && bits & sign != 0)
        };
        left.chunks(self.width).map(value).eq(right.chunks(self.width).map(value))
    }

    fn bits(self, dividend: i64, divisor: i64) -> u128 {
        let Format::Float { exponent, fraction, leading_one } = self.format else {
            return i128::from(dividend / divisor) as u128;
        };
        if dividend == 0 {
            return 0;
        }
        // Scale the quotient into [1, 2), or below it for a subnormal; then divide bit by bit.
        let (mut rest, mut divisor) = (u128::from(dividend.unsigned_abs()), divisor as u128);
        let mut biased = (1_u128 << (exponent - 1)) - 1;
        while rest >= 2 * divisor {
            (divisor, biased) = (2 * divisor, biased + 1);
        }
        while rest < divisor && biased > 1 {
            (rest, biased) = (2 * rest, biased - 1);
        }
        let mut significand = 0;
        for _ in 0..=fraction {
            significand = significand << 1 | (rest / divisor);
            rest = rest % divisor * 2;
        }
        let round_up = rest > divisor || rest == divisor && significand & 1 == 1;
        // The leading 1, and any carry from rounding, add to the exponent.
        let mut bits = ((biased - 1) << fraction) + significand + u128::from(round_up);
        bits |= u128::from(dividend < 0) << (exponent + fraction);
        if leading_one {
            bits = (bits >> fraction << 1 | 1) << fraction | bits & ((1 << fraction) - 1);
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bytes(name: &str, dividend: i64, divisor: i64) -> Vec<u8> {
        let datatype = crate::options::choose("-d", name, &DATATYPES).unwrap();
        datatype.encode([dividend, 0], divisor).collect()
    }

    #[test]
    fn quotients_match_the_hardware_and_known_bits() {
        for (a, b) in (-300..300).flat_map(|a| (1..40).map(move |b| (a, b))) {
            assert_eq!(bytes("float32", a, b), (a as f32 / b as f32).to_le_bytes());
            assert_eq!(bytes("float64", a, b), (a as f64 / b as f64).to_le_bytes());
            assert_eq!(bytes("int16", a, b), ((a / b) as i16).to_le_bytes());
        }
        assert_eq!(bytes("float16", 1, 3), 0x3555_u16.to_le_bytes());
        assert_eq!(bytes("float16", 1, 1 << 16), 0x0100_u16.to_le_bytes());
        assert_eq!(bytes("bfloat16", -1, 3), 0xBEAB_u16.to_le_bytes());
        #[cfg(target_arch = "x86_64")]
        assert_eq!(bytes("float128", -1, 3), 0xBFFD_AAAA_AAAA_AAAA_AAAB_u128.to_le_bytes());
    }

    #[test]
    fn only_zeros_may_differ_in_sign() {
        let same = |a: f32, b: f32| FLOAT32.same_value(&a.to_le_bytes(), &b.to_le_bytes());
        assert!(same(0.0, -0.0) && same(1.5, 1.5));
        assert!(!same(1.0, -1.0) && !same(1.0, 1.0_f32.next_up()));
    }
}
