//! The predefined datatypes.

/// The type of a vector's elements. The discriminants are the ids of UCC's predefined datatypes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Datatype {
    /// `i8`.
    Int8 = 0,
    /// `i16`.
    Int16 = 1,
    /// `i32`.
    Int32 = 2,
    /// `i64`.
    Int64 = 3,
    /// `i128`.
    Int128 = 4,
    /// `u8`.
    Uint8 = 5,
    /// `u16`.
    Uint16 = 6,
    /// `u32`.
    Uint32 = 7,
    /// `u64`.
    Uint64 = 8,
    /// `u128`.
    Uint128 = 9,
    /// IEEE 754 binary16.
    Float16 = 10,
    /// `f32`.
    Float32 = 11,
    /// `f64`.
    Float64 = 12,
    /// The upper half of an `f32`.
    Bfloat16 = 13,
    /// C's `long double`. It can be reduced only on x86-64, where it is 80 bits in 16 bytes.
    Float128 = 14,
    /// A real and an imaginary [`Float32`](Self::Float32).
    Float32Complex = 15,
    /// A real and an imaginary [`Float64`](Self::Float64).
    Float64Complex = 16,
    /// A real and an imaginary [`Float128`](Self::Float128).
    Float128Complex = 17,
}

impl Datatype {
    /// Every datatype, in the order of the ids.
    pub(crate) const ALL: [Self; 18] = [
        Self::Int8,
        Self::Int16,
        Self::Int32,
        Self::Int64,
        Self::Int128,
        Self::Uint8,
        Self::Uint16,
        Self::Uint32,
        Self::Uint64,
        Self::Uint128,
        Self::Float16,
        Self::Float32,
        Self::Float64,
        Self::Bfloat16,
        Self::Float128,
        Self::Float32Complex,
        Self::Float64Complex,
        Self::Float128Complex,
    ];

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

    /// The name that libucc prints and parses.
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::Int8 => "int8",
            Self::Int16 => "int16",
            Self::Int32 => "int32",
            Self::Int64 => "int64",
            Self::Int128 => "int128",
            Self::Uint8 => "uint8",
            Self::Uint16 => "uint16",
            Self::Uint32 => "uint32",
            Self::Uint64 => "uint64",
            Self::Uint128 => "uint128",
            Self::Float16 => "float16",
            Self::Float32 => "float32",
            Self::Float64 => "float64",
            Self::Bfloat16 => "bfloat16",
            Self::Float128 => "float128",
            Self::Float32Complex => "float32_complex",
            Self::Float64Complex => "float64_complex",
            Self::Float128Complex => "float128_complex",
        }
    }
}
