//! The predefined datatypes.

use super::named_enum;

named_enum! {
    /// The type of a vector's elements. Up to [`Float128Complex`](Self::Float128Complex), the
    /// discriminants are the ids of UCC's predefined datatypes. The rest are MPI's.
    ///
    /// A pair is laid out as C's `struct { V value; I index; }`, padding included. It has
    /// [`Maxloc`](super::Op::Maxloc) and [`Minloc`](super::Op::Minloc), and no other operation.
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
        /// C's `long double`. It is reduced on x86-64, as 80 bits in 16 bytes, and on aarch64.
        Float128 = 14 => "float128",
        /// A real and an imaginary [`Float32`](Self::Float32).
        Float32Complex = 15 => "float32_complex",
        /// A real and an imaginary [`Float64`](Self::Float64).
        Float64Complex = 16 => "float64_complex",
        /// A real and an imaginary [`Float128`](Self::Float128).
        Float128Complex = 17 => "float128_complex",
        /// IEEE 754 binary128. It is computed in software, and always rounds to nearest even.
        Binary128 = 18 => "binary128",
        /// A real and an imaginary [`Binary128`](Self::Binary128).
        Binary128Complex = 19 => "binary128_complex",
        /// A pair of an `i16` value and an `i32` index.
        Int16Int32 = 20 => "int16_int32",
        /// A pair of an `i32` value and an `i32` index.
        Int32Int32 = 21 => "int32_int32",
        /// A pair of an `i64` value and an `i32` index.
        Int64Int32 = 22 => "int64_int32",
        /// A pair of an `i64` value and an `i64` index.
        Int64Int64 = 23 => "int64_int64",
        /// A pair of an `f32` value and an `i32` index.
        Float32Int32 = 24 => "float32_int32",
        /// A pair of an `f64` value and an `i32` index.
        Float64Int32 = 25 => "float64_int32",
        /// A pair of a [`Float128`](Self::Float128) value and an `i32` index.
        Float128Int32 = 26 => "float128_int32",
        /// A pair of an `f32` value and an `f32` index.
        Float32Float32 = 27 => "float32_float32",
        /// A pair of an `f64` value and an `f64` index.
        Float64Float64 = 28 => "float64_float64",
    }
}

impl Datatype {
    /// `id` is the argument of `UCC_PREDEFINED_DT`, not its value.
    #[inline]
    pub(crate) fn from_id(id: u64) -> Option<Self> {
        Self::ALL.get(usize::try_from(id).ok()?).copied().filter(|datatype| datatype.has_id())
    }

    /// Whether the C API has it.
    #[inline]
    pub(crate) fn has_id(self) -> bool {
        self as u8 <= Self::Float128Complex as u8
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
            Self::Binary128 => 16,
            Self::Float128Complex | Self::Binary128Complex => 32,
            Self::Int16Int32 | Self::Int32Int32 | Self::Float32Int32 | Self::Float32Float32 => 8,
            Self::Int64Int32 | Self::Int64Int64 | Self::Float64Int32 | Self::Float64Float64 => 16,
            Self::Float128Int32 => 32,
        }
    }
}
