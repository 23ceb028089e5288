//! The constants of the three ABIs. Each row gives Open MPI's, MPICH's and then MPI 5's, and a test
//! compares the rows with each MPI's own header.

use std::ffi::c_int;
use ucc::Op;

/// In the order of the columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Abi {
    OpenMpi,
    /// Also that of Intel's and Cray's MPI, and of MVAPICH.
    Mpich,
    Standard,
}

/// A communicator, a datatype or any other object: a pointer, or in MPICH an `int`. Both take one
/// register or stack slot, so as an argument it may have [garbage](crate::library::Mpi::clean) above.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(transparent)]
pub struct Handle(pub usize);

/// A predefined object, which in Open MPI is the address of a symbol.
#[derive(Clone, Copy)]
pub struct Object {
    pub symbol: &'static str,
    pub mpich: usize,
    pub standard: usize,
}

pub struct Integer(pub [c_int; 3]);

/// What a predefined datatype holds. Its width is asked of the MPI, as Fortran's depend on the build.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Class {
    Signed,
    /// Also bytes and truth values.
    Unsigned,
    Char,
    Real,
    LongDouble,
    Complex,
    LongDoubleComplex,
    IntegerPair,
    RealAndInt,
    RealPair,
}

macro_rules! objects {
    ($($name:ident = $symbol:ident, $mpich:literal, $standard:literal;)*) => {
        $(pub const $name: Object =
            Object { symbol: stringify!($symbol), mpich: $mpich, standard: $standard };)*
    };
    ($list:ident: $type:ident;
     $($name:ident = $symbol:ident, $mpich:literal, $standard:literal => $meaning:ident;)*) => {
        objects! { $($name = $symbol, $mpich, $standard;)* }
        pub const $list: [(Object, $type); [$($standard),*].len()] = [$(($name, $type::$meaning)),*];
    };
}

macro_rules! integers {
    ($($name:ident = $($value:literal),*;)*) => {
        $(pub const $name: Integer = Integer([$($value),*]);)*
    };
}

objects! {
    MPI_COMM_NULL = ompi_mpi_comm_null, 0x0400_0000, 0x100;
    MPI_COMM_WORLD = ompi_mpi_comm_world, 0x4400_0000, 0x101;
    MPI_COMM_SELF = ompi_mpi_comm_self, 0x4400_0001, 0x102;
    MPI_DATATYPE_NULL = ompi_mpi_datatype_null, 0x0c00_0000, 0x200;
    MPI_ERRORS_RETURN = ompi_mpi_errors_return, 0x5400_0001, 0x143;
    MPI_INFO_NULL = ompi_mpi_info_null, 0x1c00_0000, 0x130;
}

integers! {
    MPI_IN_PLACE = 1, -1, 1;
    MPI_ROOT = -4, -3, -4;
    MPI_UNDEFINED = -32766, -32766, -32766;
    MPI_THREAD_MULTIPLE = 3, 3, 4096;
    MPI_ERR_TRUNCATE = 15, 14, 15;
    MPI_ERR_OTHER = 16, 15, 16;
    MPI_ERR_NO_MEM = 39, 34, 39;
    MPI_ORDER_C = 0, 56, 12;
    MPI_DISTRIBUTE_CYCLIC = 1, 122, 18;
    MPI_DISTRIBUTE_NONE = 2, 123, 16;
    MPI_DISTRIBUTE_DFLT_DARG = -1, -49767, 19;
    MPI_COMBINER_NAMED = 0, 1, 101;
    MPI_COMBINER_DUP = 1, 2, 102;
    MPI_COMBINER_CONTIGUOUS = 2, 3, 103;
    MPI_COMBINER_VECTOR = 3, 4, 104;
    MPI_COMBINER_HVECTOR = 5, 6, 105;
    MPI_COMBINER_INDEXED = 6, 7, 106;
    MPI_COMBINER_HINDEXED = 8, 9, 107;
    MPI_COMBINER_INDEXED_BLOCK = 9, 10, 108;
    MPI_COMBINER_HINDEXED_BLOCK = 18, 19, 109;
    MPI_COMBINER_STRUCT = 11, 12, 110;
    MPI_COMBINER_SUBARRAY = 12, 13, 111;
    MPI_COMBINER_DARRAY = 13, 14, 112;
    MPI_COMBINER_F90_REAL = 14, 15, 113;
    MPI_COMBINER_F90_COMPLEX = 15, 16, 114;
    MPI_COMBINER_F90_INTEGER = 16, 17, 115;
    MPI_COMBINER_RESIZED = 17, 18, 116;
    MPI_COMBINER_VALUE_INDEX = 19, 20, 117;
}

objects! {
    OPERATIONS: Op;
    MPI_SUM = ompi_mpi_op_sum, 0x5800_0003, 0x21 => Sum;
    MPI_MAX = ompi_mpi_op_max, 0x5800_0001, 0x23 => Max;
    MPI_MIN = ompi_mpi_op_min, 0x5800_0002, 0x22 => Min;
    MPI_PROD = ompi_mpi_op_prod, 0x5800_0004, 0x24 => Prod;
    MPI_LAND = ompi_mpi_op_land, 0x5800_0005, 0x30 => Land;
    MPI_LOR = ompi_mpi_op_lor, 0x5800_0007, 0x31 => Lor;
    MPI_LXOR = ompi_mpi_op_lxor, 0x5800_0009, 0x32 => Lxor;
    MPI_BAND = ompi_mpi_op_band, 0x5800_0006, 0x28 => Band;
    MPI_BOR = ompi_mpi_op_bor, 0x5800_0008, 0x29 => Bor;
    MPI_BXOR = ompi_mpi_op_bxor, 0x5800_000a, 0x2a => Bxor;
    MPI_MAXLOC = ompi_mpi_op_maxloc, 0x5800_000c, 0x39 => Maxloc;
    MPI_MINLOC = ompi_mpi_op_minloc, 0x5800_000b, 0x38 => Minloc;
}

// Those that can be reduced. An MPI may lack any of them.
objects! {
    DATATYPES: Class;
    MPI_SIGNED_CHAR = ompi_mpi_signed_char, 0x4c00_0118, 0x244 => Signed;
    MPI_SHORT = ompi_mpi_short, 0x4c00_0203, 0x208 => Signed;
    MPI_INT = ompi_mpi_int, 0x4c00_0405, 0x209 => Signed;
    MPI_LONG = ompi_mpi_long, 0x4c00_0807, 0x20a => Signed;
    MPI_LONG_LONG = ompi_mpi_long_long_int, 0x4c00_0809, 0x20b => Signed;
    MPI_INT8_T = ompi_mpi_int8_t, 0x4c00_0137, 0x240 => Signed;
    MPI_INT16_T = ompi_mpi_int16_t, 0x4c00_0238, 0x248 => Signed;
    MPI_INT32_T = ompi_mpi_int32_t, 0x4c00_0439, 0x250 => Signed;
    MPI_INT64_T = ompi_mpi_int64_t, 0x4c00_083a, 0x258 => Signed;
    MPI_AINT = ompi_mpi_aint, 0x4c00_0843, 0x201 => Signed;
    MPI_OFFSET = ompi_mpi_offset, 0x4c00_0844, 0x203 => Signed;
    MPI_COUNT = ompi_mpi_count, 0x4c00_0845, 0x202 => Signed;
    MPI_INTEGER = ompi_mpi_integer, 0x4c00_041b, 0x219 => Signed;
    MPI_INTEGER1 = ompi_mpi_integer1, 0x4c00_012d, 0x2c1 => Signed;
    MPI_INTEGER2 = ompi_mpi_integer2, 0x4c00_022f, 0x2c9 => Signed;
    MPI_INTEGER4 = ompi_mpi_integer4, 0x4c00_0430, 0x2d1 => Signed;
    MPI_INTEGER8 = ompi_mpi_integer8, 0x4c00_0831, 0x2d9 => Signed;
    MPI_INTEGER16 = ompi_mpi_integer16, 0x4c00_1032, 0x2e1 => Signed;
    MPI_CHAR = ompi_mpi_char, 0x4c00_0101, 0x243 => Char;
    MPI_BYTE = ompi_mpi_byte, 0x4c00_010d, 0x247 => Unsigned;
    MPI_UNSIGNED_CHAR = ompi_mpi_unsigned_char, 0x4c00_0102, 0x245 => Unsigned;
    MPI_UNSIGNED_SHORT = ompi_mpi_unsigned_short, 0x4c00_0204, 0x20c => Unsigned;
    MPI_UNSIGNED = ompi_mpi_unsigned, 0x4c00_0406, 0x20d => Unsigned;
    MPI_UNSIGNED_LONG = ompi_mpi_unsigned_long, 0x4c00_0808, 0x20e => Unsigned;
    MPI_UNSIGNED_LONG_LONG = ompi_mpi_unsigned_long_long, 0x4c00_0819, 0x20f => Unsigned;
    MPI_UINT8_T = ompi_mpi_uint8_t, 0x4c00_013b, 0x241 => Unsigned;
    MPI_UINT16_T = ompi_mpi_uint16_t, 0x4c00_023c, 0x249 => Unsigned;
    MPI_UINT32_T = ompi_mpi_uint32_t, 0x4c00_043d, 0x251 => Unsigned;
    MPI_UINT64_T = ompi_mpi_uint64_t, 0x4c00_083e, 0x259 => Unsigned;
    MPI_C_BOOL = ompi_mpi_c_bool, 0x4c00_013f, 0x238 => Unsigned;
    MPI_CXX_BOOL = ompi_mpi_cxx_bool, 0x4c00_0133, 0x239 => Unsigned;
    MPI_LOGICAL = ompi_mpi_logical, 0x4c00_041d, 0x218 => Unsigned;
    MPI_LOGICAL1 = ompi_mpi_logical1, 0x4c00_0147, 0x2c0 => Unsigned;
    MPI_LOGICAL2 = ompi_mpi_logical2, 0x4c00_0248, 0x2c8 => Unsigned;
    MPI_LOGICAL4 = ompi_mpi_logical4, 0x4c00_0449, 0x2d0 => Unsigned;
    MPI_LOGICAL8 = ompi_mpi_logical8, 0x4c00_084a, 0x2d8 => Unsigned;
    MPI_LOGICAL16 = ompi_mpi_logical16, 0x4c00_104b, 0x2e0 => Unsigned;
    MPI_FLOAT = ompi_mpi_float, 0x4c00_040a, 0x210 => Real;
    MPI_DOUBLE = ompi_mpi_double, 0x4c00_080b, 0x214 => Real;
    MPI_REAL = ompi_mpi_real, 0x4c00_041c, 0x21a => Real;
    MPI_DOUBLE_PRECISION = ompi_mpi_dblprec, 0x4c00_081f, 0x21c => Real;
    MPI_REAL2 = ompi_mpi_real2, 0x4c00_0226, 0x2ca => Real;
    MPI_REAL4 = ompi_mpi_real4, 0x4c00_0427, 0x2d2 => Real;
    MPI_REAL8 = ompi_mpi_real8, 0x4c00_0829, 0x2da => Real;
    MPI_REAL16 = ompi_mpi_real16, 0x4c00_102b, 0x2e2 => Real;
    MPI_LONG_DOUBLE = ompi_mpi_long_double, 0x4c00_100c, 0x220 => LongDouble;
    MPI_C_FLOAT_COMPLEX = ompi_mpi_c_float_complex, 0x4c00_0840, 0x212 => Complex;
    MPI_C_DOUBLE_COMPLEX = ompi_mpi_c_double_complex, 0x4c00_1041, 0x216 => Complex;
    MPI_CXX_FLOAT_COMPLEX = ompi_mpi_cxx_cplex, 0x4c00_0834, 0x213 => Complex;
    MPI_CXX_DOUBLE_COMPLEX = ompi_mpi_cxx_dblcplex, 0x4c00_1035, 0x217 => Complex;
    MPI_COMPLEX = ompi_mpi_cplex, 0x4c00_081e, 0x21b => Complex;
    MPI_DOUBLE_COMPLEX = ompi_mpi_dblcplex, 0x4c00_1022, 0x21d => Complex;
    MPI_COMPLEX8 = ompi_mpi_complex8, 0x4c00_0828, 0x2db => Complex;
    MPI_COMPLEX16 = ompi_mpi_complex16, 0x4c00_102a, 0x2e3 => Complex;
    MPI_COMPLEX32 = ompi_mpi_complex32, 0x4c00_202c, 0x2eb => Complex;
    MPI_C_LONG_DOUBLE_COMPLEX = ompi_mpi_c_long_double_complex, 0x4c00_2042, 0x224 => LongDoubleComplex;
    MPI_CXX_LONG_DOUBLE_COMPLEX = ompi_mpi_cxx_ldblcplex, 0x4c00_2036, 0x225 => LongDoubleComplex;
    MPI_SHORT_INT = ompi_mpi_short_int, 0x8c00_0003, 0x22c => IntegerPair;
    MPI_2INT = ompi_mpi_2int, 0x4c00_0816, 0x22b => IntegerPair;
    MPI_LONG_INT = ompi_mpi_long_int, 0x8c00_0002, 0x22a => IntegerPair;
    MPI_2INTEGER = ompi_mpi_2integer, 0x4c00_0820, 0x232 => IntegerPair;
    MPI_FLOAT_INT = ompi_mpi_float_int, 0x8c00_0000, 0x228 => RealAndInt;
    MPI_DOUBLE_INT = ompi_mpi_double_int, 0x8c00_0001, 0x229 => RealAndInt;
    MPI_LONG_DOUBLE_INT = ompi_mpi_longdbl_int, 0x8c00_0004, 0x22d => RealAndInt;
    MPI_2REAL = ompi_mpi_2real, 0x4c00_0821, 0x230 => RealPair;
    MPI_2DOUBLE_PRECISION = ompi_mpi_2dblprec, 0x4c00_1023, 0x231 => RealPair;
}
