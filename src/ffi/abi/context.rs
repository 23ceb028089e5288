//! Parameters and attributes of a context, the out-of-band exchange, and mapped memory.

use super::*;

pub use ucc_context_attr_field::*;
pub use ucc_context_params_field::*;
pub use ucc_context_type_t::*;
pub use ucc_mem_map_mode_t::*;

/// How many teams use a context.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_context_type_t {
    /// One.
    UCC_CONTEXT_EXCLUSIVE = 0,
    /// Any number.
    UCC_CONTEXT_SHARED = 1,
}

/// An allgather that the caller supplies, over which endpoints first find each other: the out-of-
/// band exchange (OOB). The library runs one at a time.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_oob_coll_t {
    /// Starts to gather `size` bytes from each endpoint into `recv_buf`, in order of `oob_ep`. Both
    /// buffers stay in place until `req_free`.
    pub allgather: Option<
        unsafe extern "C" fn(
            src_buf: *mut c_void,
            recv_buf: *mut c_void,
            size: usize,
            allgather_info: *mut c_void,
            request: *mut *mut c_void,
        ) -> Raw<ucc_status_t>,
    >,
    /// Advances the exchange. Called until it returns something other than `UCC_INPROGRESS`.
    pub req_test: Option<unsafe extern "C" fn(request: *mut c_void) -> Raw<ucc_status_t>>,
    /// Releases the exchange. Called once.
    pub req_free: Option<unsafe extern "C" fn(request: *mut c_void) -> Raw<ucc_status_t>>,
    /// Passed to `allgather` as `allgather_info`.
    pub coll_info: *mut c_void,
    /// How many endpoints take part.
    pub n_oob_eps: u32,
    /// The caller's place among them, from 0.
    pub oob_ep: u32,
}

/// The OOB of a context. It must stay usable until the context is destroyed.
pub type ucc_context_oob_coll_t = ucc_oob_coll_t;

/// The OOB of a team. It must stay usable until the team is created.
pub type ucc_team_oob_coll_t = ucc_oob_coll_t;

/// A segment of memory.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_mem_map_t {
    /// Its first byte.
    pub address: *mut c_void,
    /// Its length in bytes.
    pub len: usize,
}

/// A list of segments.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_mem_map_params_t {
    /// The segments.
    pub segments: *mut ucc_mem_map_t,
    /// How many there are.
    pub n_segments: u64,
}

/// What `ucc_mem_map` is to do.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_mem_map_mode_t {
    /// Make a handle for a segment of this process.
    UCC_MEM_MAP_MODE_EXPORT = 0,
    /// Adopt a copy of an exported handle.
    UCC_MEM_MAP_MODE_IMPORT = 1,
    /// Export, for a device that runs collectives on the host's behalf.
    UCC_MEM_MAP_MODE_EXPORT_OFFLOAD = 2,
    /// Import, on such a device.
    UCC_MEM_MAP_MODE_IMPORT_OFFLOAD = 3,
    /// How many modes there are.
    UCC_MEM_MAP_MODE_LAST = 4,
}

/// A mapped segment: a flat block of bytes that may be copied to other ranks.
pub type ucc_mem_map_mem_h = *mut c_void;

/// Bits of `ucc_context_params_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_context_params_field {
    /// Selects `type`.
    UCC_CONTEXT_PARAM_FIELD_TYPE = 1 << 0,
    /// Selects `sync_type`.
    UCC_CONTEXT_PARAM_FIELD_SYNC_TYPE = 1 << 1,
    /// Selects `oob`.
    UCC_CONTEXT_PARAM_FIELD_OOB = 1 << 2,
    /// Selects `ctx_id`.
    UCC_CONTEXT_PARAM_FIELD_ID = 1 << 3,
    /// Selects `mem_params`.
    UCC_CONTEXT_PARAM_FIELD_MEM_PARAMS = 1 << 4,
}

/// How to create a context.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_context_params_t {
    /// Which fields are set: `ucc_context_params_field` bits. The others are not read.
    pub mask: u64,
    /// How many teams will use the context.
    pub r#type: Raw<ucc_context_type_t>,
    /// Whether collectives synchronise.
    pub sync_type: Raw<ucc_coll_sync_type_t>,
    /// The exchange among all endpoints. Without it, each team needs its own.
    pub oob: ucc_context_oob_coll_t,
    /// A name for the context.
    pub ctx_id: u64,
    /// Memory that collectives will use.
    pub mem_params: ucc_mem_map_params_t,
}

/// Bits of `ucc_context_attr_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_context_attr_field {
    /// Selects `type`.
    UCC_CONTEXT_ATTR_FIELD_TYPE = 1 << 0,
    /// Selects `sync_type`.
    UCC_CONTEXT_ATTR_FIELD_SYNC_TYPE = 1 << 1,
    /// Selects `ctx_addr`.
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR = 1 << 2,
    /// Selects `ctx_addr_len`.
    UCC_CONTEXT_ATTR_FIELD_CTX_ADDR_LEN = 1 << 3,
    /// Selects `global_work_buffer_size`.
    UCC_CONTEXT_ATTR_FIELD_WORK_BUFFER_SIZE = 1 << 4,
}

/// Facts about a context.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_context_attr_t {
    /// Which fields to fill in: `ucc_context_attr_field` bits.
    pub mask: u64,
    /// How many teams may use the context.
    pub r#type: Raw<ucc_context_type_t>,
    /// Whether collectives synchronise.
    pub sync_type: Raw<ucc_coll_sync_type_t>,
    /// Its address, which the context owns.
    pub ctx_addr: ucc_context_addr_h,
    /// The length of that address.
    pub ctx_addr_len: ucc_context_addr_len_t,
    /// How large a collective's `global_work_buffer` must be.
    pub global_work_buffer_size: u64,
}

bits!(ucc_context_params_field, ucc_context_attr_field);
checked!(ucc_context_type_t, ucc_mem_map_mode_t);
