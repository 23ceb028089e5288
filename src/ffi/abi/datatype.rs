//! Element types and reductions.

use super::*;

pub use ucc_generic_dt_ops_field::*;
pub use ucc_generic_dt_ops_flags_t::*;
pub use ucc_reduction_op_t::*;

/// An element type: a `UCC_DT_` constant, or a result of `ucc_dt_create_generic`.
pub type ucc_datatype_t = u64;

// The casts give the C macros their type.
/// Signed 8-bit integer.
pub const UCC_DT_INT8: ucc_datatype_t = (0 << 3) as ucc_datatype_t;
/// Signed 16-bit integer.
pub const UCC_DT_INT16: ucc_datatype_t = (1 << 3) as ucc_datatype_t;
/// Signed 32-bit integer.
pub const UCC_DT_INT32: ucc_datatype_t = (2 << 3) as ucc_datatype_t;
/// Signed 64-bit integer.
pub const UCC_DT_INT64: ucc_datatype_t = (3 << 3) as ucc_datatype_t;
/// Signed 128-bit integer.
pub const UCC_DT_INT128: ucc_datatype_t = (4 << 3) as ucc_datatype_t;
/// Unsigned 8-bit integer.
pub const UCC_DT_UINT8: ucc_datatype_t = (5 << 3) as ucc_datatype_t;
/// Unsigned 16-bit integer.
pub const UCC_DT_UINT16: ucc_datatype_t = (6 << 3) as ucc_datatype_t;
/// Unsigned 32-bit integer.
pub const UCC_DT_UINT32: ucc_datatype_t = (7 << 3) as ucc_datatype_t;
/// Unsigned 64-bit integer.
pub const UCC_DT_UINT64: ucc_datatype_t = (8 << 3) as ucc_datatype_t;
/// Unsigned 128-bit integer.
pub const UCC_DT_UINT128: ucc_datatype_t = (9 << 3) as ucc_datatype_t;
/// IEEE 754 half precision.
pub const UCC_DT_FLOAT16: ucc_datatype_t = (10 << 3) as ucc_datatype_t;
/// C `float`.
pub const UCC_DT_FLOAT32: ucc_datatype_t = (11 << 3) as ucc_datatype_t;
/// C `double`.
pub const UCC_DT_FLOAT64: ucc_datatype_t = (12 << 3) as ucc_datatype_t;
/// The upper 16 bits of a `float`.
pub const UCC_DT_BFLOAT16: ucc_datatype_t = (13 << 3) as ucc_datatype_t;
/// C `long double`: on x86-64, 80 bits stored in 16 bytes.
pub const UCC_DT_FLOAT128: ucc_datatype_t = (14 << 3) as ucc_datatype_t;
/// Two `float`s: real, imaginary.
pub const UCC_DT_FLOAT32_COMPLEX: ucc_datatype_t = (15 << 3) as ucc_datatype_t;
/// Two `double`s: real, imaginary.
pub const UCC_DT_FLOAT64_COMPLEX: ucc_datatype_t = (16 << 3) as ucc_datatype_t;
/// Two `long double`s: real, imaginary.
pub const UCC_DT_FLOAT128_COMPLEX: ucc_datatype_t = (17 << 3) as ucc_datatype_t;
/// How many predefined types there are.
pub const UCC_DT_PREDEFINED_LAST: u64 = 18;

/// How a reduction combines elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_reduction_op_t {
    /// Sum.
    UCC_OP_SUM = 0,
    /// Product.
    UCC_OP_PROD = 1,
    /// Greatest.
    UCC_OP_MAX = 2,
    /// Least.
    UCC_OP_MIN = 3,
    /// Logical and, giving 0 or 1.
    UCC_OP_LAND = 4,
    /// Logical or, giving 0 or 1.
    UCC_OP_LOR = 5,
    /// Logical exclusive or, giving 0 or 1.
    UCC_OP_LXOR = 6,
    /// Bitwise and.
    UCC_OP_BAND = 7,
    /// Bitwise or.
    UCC_OP_BOR = 8,
    /// Bitwise exclusive or.
    UCC_OP_BXOR = 9,
    /// Greatest, with its place. No predefined type has a place.
    UCC_OP_MAXLOC = 10,
    /// Least, with its place. No predefined type has a place.
    UCC_OP_MINLOC = 11,
    /// Sum divided by the team's size. Integers are truncated.
    UCC_OP_AVG = 12,
    /// How many operations there are.
    UCC_OP_LAST = 13,
}

/// Bits of `ucc_generic_dt_ops_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_generic_dt_ops_field {
    /// `flags` is set.
    UCC_GENERIC_DT_OPS_FIELD_FLAGS = 1 << 0,
}

/// Bits of `ucc_generic_dt_ops_t.flags`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_generic_dt_ops_flags_t {
    /// Each element is `contig_size` adjacent bytes, and needs no packing.
    UCC_GENERIC_DT_OPS_FLAG_CONTIG = 1 << 0,
    /// `reduce` is set, and replaces a collective's `op`.
    UCC_GENERIC_DT_OPS_FLAG_REDUCE = 1 << 1,
}

/// A job for a generic type's reduction: `dst` becomes `src1` combined with each vector of `src2`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_reduce_cb_params_t {
    /// Reserved.
    pub mask: u64,
    /// The first vector.
    pub src1: *mut c_void,
    /// The first of the other vectors.
    pub src2: *mut c_void,
    /// Where the result goes.
    pub dst: *mut c_void,
    /// How many vectors `src2` holds.
    pub n_vectors: usize,
    /// Elements per vector.
    pub count: usize,
    /// Bytes from one vector of `src2` to the next.
    pub stride: usize,
    /// The type of the elements.
    pub dt: *mut ucc_dt_generic_t,
    /// The `cb_ctx` that the type was created with.
    pub cb_ctx: *mut c_void,
}

/// The reduction of a generic type.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct GenericReduce {
    /// Does the job. An error fails the collective.
    pub cb:
        Option<unsafe extern "C" fn(params: *const ucc_reduce_cb_params_t) -> Raw<ucc_status_t>>,
    /// Passed to `cb` in its job.
    pub cb_ctx: *mut c_void,
}

/// How to pack, unpack and reduce a type of the caller's own.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_generic_dt_ops_t {
    /// Which optional fields are set: `ucc_generic_dt_ops_field` bits.
    pub mask: u64,
    /// `ucc_generic_dt_ops_flags_t` bits.
    pub flags: u64,
    /// Bytes per element of a contiguous type.
    pub contig_size: usize,
    /// Begins to pack `count` elements, and returns the state for the calls below.
    pub start_pack: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            buffer: *const c_void,
            count: usize,
        ) -> *mut c_void,
    >,
    /// Begins to unpack `count` elements, and returns the state for the calls below.
    pub start_unpack: Option<
        unsafe extern "C" fn(
            context: *mut c_void,
            buffer: *mut c_void,
            count: usize,
        ) -> *mut c_void,
    >,
    /// The length in bytes of the whole packed form.
    pub packed_size: Option<unsafe extern "C" fn(state: *mut c_void) -> usize>,
    /// Writes up to `max_length` bytes of the packed form from `offset` on, and returns how many.
    pub pack: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            offset: usize,
            dest: *mut c_void,
            max_length: usize,
        ) -> usize,
    >,
    /// Takes in the `length` bytes of the packed form that begin at `offset`.
    pub unpack: Option<
        unsafe extern "C" fn(
            state: *mut c_void,
            offset: usize,
            src: *const c_void,
            length: usize,
        ) -> Raw<ucc_status_t>,
    >,
    /// Releases a state.
    pub finish: Option<unsafe extern "C" fn(state: *mut c_void)>,
    /// The reduction, with `UCC_GENERIC_DT_OPS_FLAG_REDUCE`.
    pub reduce: GenericReduce,
}

bits!(ucc_generic_dt_ops_field, ucc_generic_dt_ops_flags_t);
checked!(ucc_reduction_op_t);
