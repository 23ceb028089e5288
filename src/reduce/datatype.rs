//! The predefined datatypes.

use super::named_enum;

named_enum! {
    /// The type of a vector's elements. The discriminants are the ids of UCC's predefined datatypes.
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    #[non_exhaustive]
    pub enum Datatype {
        /// `i8`.
        Int8 = 0 => "int8",
        /// `i16`.
        Int16 = 1 => "int16",
        /// `i32`.
        Int32 = 2 => "int32",
        /// `i64`.
        Int64 = 3 => "int64",
        /// `i128`.
        Int128 = 4 => "int128",
        /// `u8`.
        Uint8 = 5 => "uint8",
        /// `u16`.
        Uint16 = 6 => "uint16",
        /// `u32`.
        Uint32 = 7 => "uint32",
        /// `u64`.
        Uint64 = 8 => "uint64",
        /// `u128`.
        Uint128 = 9 => "uint128",
        /// IEEE 754 binary16.
        Float16 = 10 => "float16",
        /// `f32`.
        Float32 = 11 => "float32",
        /// `f64`.
        Float64 = 12 => "float64",
        /// The upper half of an `f32`.
        Bfloat16 = 13 => "bfloat16",
        /// C's `long double`. It can be reduced only on x86-64, where it is 80 bits in 16 bytes.
        Float128 = 14 => "float128",
        /// A real and an imaginary [`Float32`](Self::Float32).
        Float32Complex = 15 => "float32_complex",
        /// A real and an imaginary [`Float64`](Self::Float64).
        Float64Complex = 16 => "float64_complex",
        /// A real and an imaginary [`Float128`](Self::Float128).
        Float128Complex = 17 => "float128_complex",
    }
}

impl Datatype {
    /// `id` is the argument of `UCC_PREDEFINED_DT`, not its value.
    #[inline]
    pub(crate) fn from_id(id: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(id).ok()?).copied()
    }

    /// The bytes in one element: a power of two, at most 32.
    #[inline]
    pub const fn size(self) -> usize {
        match self {
            Self::Int8 | Self::Uint8 => 1,
            Self::Int16 | Self::Uint16 | Self::Float16 | Self::Bfloat16 => 2,
            Self::Int32 | Self::Uint32 | Self::Float32 => 4,
            Self::Int64 | Self::Uint64 | Self::Float64 | Self::Float32Complex => 8,
            Self::Int128 | Self::Uint128 | Self::Float128 | Self::Float64Complex => 16,
            Self::Float128Complex => 32,
        }
    }
}
