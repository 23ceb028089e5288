//! Handles and scalars: the types of `ucc_def.h`.

use super::*;

pub use ucc_config_print_flags_t::*;
pub use ucc_dt_type_t::*;

/// What a `ucc_lib_h` points to.
pub struct ucc_lib_info(());

/// An instance of the library, from `ucc_init` to `ucc_finalize`.
pub type ucc_lib_h = *mut ucc_lib_info;

/// What a `ucc_context_h` points to.
pub struct ucc_context(());

/// One endpoint of a job and its transports. Progress is made per context.
pub type ucc_context_h = *mut ucc_context;

/// What a `ucc_team_h` points to.
pub struct ucc_team(());

/// An ordered group of endpoints that run collectives together.
pub type ucc_team_h = *mut ucc_team;

/// What a `ucc_mem_h` points to.
pub struct ucc_mem_handle(());

/// A memory handle. No call takes one.
pub type ucc_mem_h = *mut ucc_mem_handle;

/// What a `ucc_lib_config_h` points to.
pub struct ucc_lib_config(());

/// Settings for `ucc_init`.
pub type ucc_lib_config_h = *mut ucc_lib_config;

/// What a `ucc_context_config_h` points to.
pub struct ucc_context_config(());

/// Settings for `ucc_context_create`.
pub type ucc_context_config_h = *mut ucc_context_config;

/// What a `ucc_ee_h` points to.
pub struct ucc_ee(());

/// An execution engine: a stream on which collectives are ordered with other work.
pub type ucc_ee_h = *mut ucc_ee;

/// What a generic `ucc_datatype_t` refers to.
pub struct ucc_dt_generic_t(());

/// The public part of a request.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_coll_req_t {
    /// The state of the request, written by the library. Read it with `ucc_collective_test`.
    pub status: Raw<ucc_status_t>,
}

/// A collective, from `ucc_collective_init` to `ucc_collective_finalize`.
pub type ucc_coll_req_h = *mut ucc_coll_req_t;

/// What to call when a collective ends.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_coll_callback_t {
    /// Called once per post, from inside that post or a progress call. It may finalize the request.
    pub cb: Option<unsafe extern "C" fn(data: *mut c_void, status: RawStatus)>,
    /// Passed to `cb`.
    pub data: *mut c_void,
}

/// A number of elements.
pub type ucc_count_t = u64;

/// A displacement, in elements.
pub type ucc_aint_t = u64;

/// The tag of a collective.
pub type ucc_coll_id_t = u16;

/// A connection that the caller owns.
pub type ucc_p2p_conn_t = *mut c_void;

/// The address of a context, as opaque bytes.
pub type ucc_context_addr_h = *mut c_void;

/// The length of a context's address, in bytes.
pub type ucc_context_addr_len_t = usize;

/// What to print of a configuration. Combine the bits with OR.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_config_print_flags_t {
    /// The settings, as `NAME=value` lines.
    UCC_CONFIG_PRINT_CONFIG = 1 << 0,
    /// The title.
    UCC_CONFIG_PRINT_HEADER = 1 << 1,
    /// A description of each setting.
    UCC_CONFIG_PRINT_DOC = 1 << 2,
    /// Settings that are normally left out.
    UCC_CONFIG_PRINT_HIDDEN = 1 << 3,
}

/// How a `ucc_datatype_t` is encoded: its low bits give the class.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_dt_type_t {
    /// The class of the `UCC_DT_` constants.
    UCC_DATATYPE_PREDEFINED = 0,
    /// The class of types from `ucc_dt_create_generic`.
    UCC_DATATYPE_GENERIC = 1,
    /// How many bits the class takes.
    UCC_DATATYPE_SHIFT = 3,
    /// The bits of the class.
    UCC_DATATYPE_CLASS_MASK = 7,
}

bits!(ucc_config_print_flags_t);
checked!(ucc_config_print_flags_t);
