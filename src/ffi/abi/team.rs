//! Parameters and attributes of a team.

use super::*;

pub use ucc_ep_map_type_t::*;
pub use ucc_ep_range_type_t::*;
pub use ucc_post_ordering_t::*;
pub use ucc_team_attr_field::*;
pub use ucc_team_flags::*;
pub use ucc_team_params_field::*;

/// Bits of `ucc_team_params_t.flags`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_team_flags {
    /// Collectives will bring a `global_work_buffer`.
    UCC_TEAM_FLAG_COLL_WORK_BUFFER = 1 << 0,
}

/// Connections that the caller offers to share. The library makes its own, and calls none of these.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_team_p2p_conn_t {
    /// Finds the connection to `ep`.
    pub conn_info_lookup: Option<
        unsafe extern "C" fn(
            conn_ctx: *mut c_void,
            ep: u64,
            conn_info: *mut *mut ucc_p2p_conn_t,
            request: *mut c_void,
        ) -> c_int,
    >,
    /// Gives a connection back.
    pub conn_info_release: Option<unsafe extern "C" fn(conn_info: *mut ucc_p2p_conn_t) -> c_int>,
    /// Passed to `conn_info_lookup`.
    pub conn_ctx: *mut c_void,
    /// Advances a lookup.
    pub req_test: Option<unsafe extern "C" fn(request: *mut c_void) -> Raw<ucc_status_t>>,
    /// Releases a lookup.
    pub req_free: Option<unsafe extern "C" fn(request: *mut c_void) -> Raw<ucc_status_t>>,
}

/// Which calls all ranks promise to make in the same order.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_post_ordering_t {
    /// Posts come in the same order.
    UCC_COLLECTIVE_POST_ORDERED = 0,
    /// Posts may come in any order.
    UCC_COLLECTIVE_POST_UNORDERED = 1,
    /// Inits come in the same order.
    UCC_COLLECTIVE_INIT_ORDERED = 2,
    /// Inits may come in any order.
    UCC_COLLECTIVE_INIT_UNORDERED = 3,
    /// Both come in the same order.
    UCC_COLLECTIVE_INIT_AND_POST_ORDERED = 4,
    /// Both may come in any order.
    UCC_COLLECTIVE_INIT_AND_POST_UNORDERED = 5,
}

/// What the members' `ep` values are.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_ep_range_type_t {
    /// Their ranks: 0 up to the team's size.
    UCC_COLLECTIVE_EP_RANGE_CONTIG = 0,
    /// Any distinct numbers.
    UCC_COLLECTIVE_EP_RANGE_NONCONTIG = 1,
}

/// Team rank `i` is context endpoint `start + i * stride`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_ep_map_strided {
    /// The endpoint of rank 0.
    pub start: u64,
    /// The step, which may be negative.
    pub stride: i64,
}

/// Team rank `i` is context endpoint `map[i]`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_ep_map_array {
    /// An array of integers.
    pub map: *mut c_void,
    /// The size of each, in bytes.
    pub elem_size: usize,
}

/// Team rank `i` is context endpoint `cb(i, cb_ctx)`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_ep_map_cb {
    /// The mapping.
    pub cb: Option<unsafe extern "C" fn(ep: u64, cb_ctx: *mut c_void) -> u64>,
    /// Passed to `cb`.
    pub cb_ctx: *mut c_void,
}

/// The form of a `ucc_ep_map_t`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_ep_map_type_t {
    /// Team rank `i` is context endpoint `i`.
    UCC_EP_MAP_FULL = 1,
    /// See `strided`.
    UCC_EP_MAP_STRIDED = 2,
    /// See `array`.
    UCC_EP_MAP_ARRAY = 3,
    /// See `cb`.
    UCC_EP_MAP_CB = 4,
}

/// The mapping of a `ucc_ep_map_t`.
#[repr(C)]
#[derive(Clone, Copy)]
pub union EpMapForm {
    /// With `UCC_EP_MAP_STRIDED`.
    pub strided: ucc_ep_map_strided,
    /// With `UCC_EP_MAP_ARRAY`.
    pub array: ucc_ep_map_array,
    /// With `UCC_EP_MAP_CB`.
    pub cb: ucc_ep_map_cb,
}

/// Which endpoint of the context each rank of a team is.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ucc_ep_map_t {
    /// The form of the mapping.
    pub r#type: Raw<ucc_ep_map_type_t>,
    /// The size of the team.
    pub ep_num: u64,
    /// The mapping.
    pub unnamed: EpMapForm,
}

/// Bits of `ucc_team_params_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_team_params_field {
    /// Selects `ordering`.
    UCC_TEAM_PARAM_FIELD_ORDERING = 1 << 0,
    /// Selects `outstanding_colls`.
    UCC_TEAM_PARAM_FIELD_OUTSTANDING_COLLS = 1 << 1,
    /// Selects `ep`.
    UCC_TEAM_PARAM_FIELD_EP = 1 << 2,
    /// Selects `ep_list`.
    UCC_TEAM_PARAM_FIELD_EP_LIST = 1 << 3,
    /// Selects `ep_range`.
    UCC_TEAM_PARAM_FIELD_EP_RANGE = 1 << 4,
    /// Selects `team_size`.
    UCC_TEAM_PARAM_FIELD_TEAM_SIZE = 1 << 5,
    /// Selects `sync_type`.
    UCC_TEAM_PARAM_FIELD_SYNC_TYPE = 1 << 6,
    /// Selects `oob`.
    UCC_TEAM_PARAM_FIELD_OOB = 1 << 7,
    /// Selects `p2p_conn`.
    UCC_TEAM_PARAM_FIELD_P2P_CONN = 1 << 8,
    /// Selects `mem_params`.
    UCC_TEAM_PARAM_FIELD_MEM_PARAMS = 1 << 9,
    /// Selects `ep_map`.
    UCC_TEAM_PARAM_FIELD_EP_MAP = 1 << 10,
    /// Selects `id`.
    UCC_TEAM_PARAM_FIELD_ID = 1 << 11,
    /// Selects `flags`.
    UCC_TEAM_PARAM_FIELD_FLAGS = 1 << 12,
}

/// How to create a team. The members come from `oob`, or from `ep_map` if the context has an OOB.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ucc_team_params_t {
    /// Which fields are set: `ucc_team_params_field` bits. The others are not read.
    pub mask: u64,
    /// `ucc_team_flags` bits.
    pub flags: u64,
    /// A hint: the order of calls that the ranks promise.
    pub ordering: Raw<ucc_post_ordering_t>,
    /// A hint: how many collectives will run at once.
    pub outstanding_colls: u64,
    /// The caller's rank, if `ep_range` is `UCC_COLLECTIVE_EP_RANGE_CONTIG`.
    pub ep: u64,
    /// A hint: the `ep` of each member.
    pub ep_list: *mut u64,
    /// What `ep` means.
    pub ep_range: Raw<ucc_ep_range_type_t>,
    /// How many members there are.
    pub team_size: u64,
    /// A hint: whether collectives synchronise.
    pub sync_type: Raw<ucc_coll_sync_type_t>,
    /// The exchange among the members.
    pub oob: ucc_team_oob_coll_t,
    /// Connections on offer.
    pub p2p_conn: ucc_team_p2p_conn_t,
    /// Memory that collectives will use.
    pub mem_params: ucc_mem_map_params_t,
    /// The members, as endpoints of the context.
    pub ep_map: ucc_ep_map_t,
    /// The same on all members. It tells apart teams with equal members.
    pub id: u64,
}

/// Bits of `ucc_team_attr_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_team_attr_field {
    /// Selects `ordering`.
    UCC_TEAM_ATTR_FIELD_POST_ORDERING = 1 << 0,
    /// Selects `outstanding_colls`.
    UCC_TEAM_ATTR_FIELD_OUTSTANDING_CALLS = 1 << 1,
    /// Selects `ep`.
    UCC_TEAM_ATTR_FIELD_EP = 1 << 2,
    /// Selects `ep_range`.
    UCC_TEAM_ATTR_FIELD_EP_RANGE = 1 << 3,
    /// Selects `sync_type`.
    UCC_TEAM_ATTR_FIELD_SYNC_TYPE = 1 << 4,
    /// Selects `mem_params`.
    UCC_TEAM_ATTR_FIELD_MEM_PARAMS = 1 << 5,
    /// Selects `size`.
    UCC_TEAM_ATTR_FIELD_SIZE = 1 << 6,
    /// Selects `eps`.
    UCC_TEAM_ATTR_FIELD_EPS = 1 << 7,
}

/// Facts about a team.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_team_attr_t {
    /// Which fields to fill in: `ucc_team_attr_field` bits.
    pub mask: u64,
    /// The order of calls that ranks must keep.
    pub ordering: Raw<ucc_post_ordering_t>,
    /// How many collectives may run at once.
    pub outstanding_colls: u64,
    /// The caller's endpoint in the team.
    pub ep: u64,
    /// What `ep` means.
    pub ep_range: Raw<ucc_ep_range_type_t>,
    /// Whether collectives synchronise.
    pub sync_type: Raw<ucc_coll_sync_type_t>,
    /// The memory mapped for the team.
    pub mem_params: ucc_mem_map_params_t,
    /// How many members there are.
    pub size: u32,
    /// The endpoint of each member.
    pub eps: *mut u64,
}

bits!(ucc_team_flags, ucc_team_params_field, ucc_team_attr_field);
zeroed!(EpMapForm);
checked!(ucc_post_ordering_t, ucc_ep_range_type_t, ucc_ep_map_type_t);
