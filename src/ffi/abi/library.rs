//! Parameters and attributes of a library instance.

use super::*;

pub use ucc_coll_sync_type_t::*;
pub use ucc_lib_attr_field::*;
pub use ucc_lib_params_field::*;
pub use ucc_thread_mode_t::*;

/// Which threads call the library.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_thread_mode_t {
    /// The program has one thread.
    UCC_THREAD_SINGLE = 0,
    /// Only one of the program's threads calls.
    UCC_THREAD_FUNNELED = 1,
    /// Any threads call, at the same time too.
    UCC_THREAD_MULTIPLE = 2,
}

/// Whether the end of a collective on one rank says anything about the others.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_coll_sync_type_t {
    /// It says nothing.
    UCC_NO_SYNC_COLLECTIVES = 0,
    /// Collectives synchronise as they do in MPI.
    UCC_SYNC_COLLECTIVES = 1,
}

/// Bits of `ucc_lib_params_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_lib_params_field {
    /// Selects `thread_mode`.
    UCC_LIB_PARAM_FIELD_THREAD_MODE = 1 << 0,
    /// Selects `coll_types`.
    UCC_LIB_PARAM_FIELD_COLL_TYPES = 1 << 1,
    /// Selects `reduction_types`.
    UCC_LIB_PARAM_FIELD_REDUCTION_TYPES = 1 << 2,
    /// Selects `sync_type`.
    UCC_LIB_PARAM_FIELD_SYNC_TYPE = 1 << 3,
}

/// What the caller needs from the library.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_lib_params_t {
    /// Which fields are set: `ucc_lib_params_field` bits.
    pub mask: u64,
    /// Which threads may call.
    pub thread_mode: Raw<ucc_thread_mode_t>,
    /// Collectives, as `ucc_coll_type_t` bits.
    pub coll_types: u64,
    /// Reductions, one bit for each `ucc_reduction_op_t`.
    pub reduction_types: u64,
    /// Whether collectives synchronise.
    pub sync_type: Raw<ucc_coll_sync_type_t>,
}

/// Bits of `ucc_lib_attr_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_lib_attr_field {
    /// Selects `thread_mode`.
    UCC_LIB_ATTR_FIELD_THREAD_MODE = 1 << 0,
    /// Selects `coll_types`.
    UCC_LIB_ATTR_FIELD_COLL_TYPES = 1 << 1,
    /// Selects `reduction_types`.
    UCC_LIB_ATTR_FIELD_REDUCTION_TYPES = 1 << 2,
    /// Selects `sync_type`.
    UCC_LIB_ATTR_FIELD_SYNC_TYPE = 1 << 3,
}

/// What the library provides.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_lib_attr_t {
    /// Which fields to fill in: `ucc_lib_attr_field` bits.
    pub mask: u64,
    /// Which threads may call.
    pub thread_mode: Raw<ucc_thread_mode_t>,
    /// Collectives, as `ucc_coll_type_t` bits.
    pub coll_types: u64,
    /// Reductions, one bit for each `ucc_reduction_op_t`.
    pub reduction_types: u64,
    /// Whether collectives synchronise.
    pub sync_type: Raw<ucc_coll_sync_type_t>,
}

bits!(ucc_lib_params_field, ucc_lib_attr_field);
checked!(ucc_thread_mode_t, ucc_coll_sync_type_t);
