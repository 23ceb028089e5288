//! Parameters and results of the planners.

use super::*;

pub use uccx_deal_params_field::*;
pub use uccx_pack_algorithm_t::*;
pub use uccx_pack_flags::*;
pub use uccx_pack_params_field::*;
pub use uccx_split_kind_t::*;
pub use uccx_split_params_field::*;

/// How `uccx_pack_sequences` fills bins.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum uccx_pack_algorithm_t {
    /// In input order. An item that does not fit the last bin opens a new one.
    UCCX_PACK_CONCATENATIVE = 0,
    /// Longest first, and of equals the higher index; each into the first bin with room.
    UCCX_PACK_FIRST_FIT_DECREASING = 1,
    /// In an order that only `seed` and `n_items` decide; each into the first bin with room.
    UCCX_PACK_FIRST_FIT_SHUFFLE = 2,
    /// Johnson and Garey's refinement of first fit decreasing. No length may be 0.
    UCCX_PACK_MODIFIED_FIRST_FIT_DECREASING = 3,
}

/// Bits of `uccx_pack_params_t.flags`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum uccx_pack_flags {
    /// Evens out the load of all bins. Otherwise each added bin gets one item.
    UCCX_PACK_FLAG_EVEN_LOAD = 1 << 0,
}

/// Bits of `uccx_pack_params_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum uccx_pack_params_field {
    /// Selects `flags`.
    UCCX_PACK_PARAM_FIELD_FLAGS = 1 << 0,
    /// Selects `min_bin_count`.
    UCCX_PACK_PARAM_FIELD_MIN_BIN_COUNT = 1 << 1,
    /// Selects `bin_count_multiple`.
    UCCX_PACK_PARAM_FIELD_BIN_COUNT_MULTIPLE = 1 << 2,
    /// Selects `seed`.
    UCCX_PACK_PARAM_FIELD_SEED = 1 << 3,
    /// Selects `costs`.
    UCCX_PACK_PARAM_FIELD_COSTS = 1 << 4,
}

/// What to pack. An item is a sequence, named by its index in `lengths`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_pack_params_t {
    /// Which optional fields are set: `uccx_pack_params_field` bits. The others are not read.
    pub mask: u64,
    /// How many items there are.
    pub n_items: u64,
    /// The length of each item.
    pub lengths: *const u64,
    /// The most that the lengths in a bin may add up to.
    pub capacity: u64,
    /// How bins are filled.
    pub algorithm: Raw<uccx_pack_algorithm_t>,
    /// Optional: `uccx_pack_flags` bits.
    pub flags: u64,
    /// Optional: bins are added until there are this many. The default is 0.
    pub min_bin_count: i64,
    /// Optional: then bins are added until their number is a multiple of this. The default is 1.
    pub bin_count_multiple: i64,
    /// Optional: decides the order of `UCCX_PACK_FIRST_FIT_SHUFFLE`. The default is 0.
    pub seed: u64,
    /// Optional: the work that each item makes, finite and not negative. Bins then come dearest
    /// first, and their costs are evened out within each step of `bin_count_multiple` bins.
    pub costs: *const f64,
}

/// Bins of items. Bin `b` holds `items[i]` for `starts[b] <= i < starts[b + 1]`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_bins_t {
    /// How many bins there are: at most `n_items`.
    pub n_bins: u64,
    /// The caller's array of `n_items + 1`, of which `n_bins + 1` are used.
    pub starts: *mut u64,
    /// The caller's array of `n_items`.
    pub items: *mut u64,
}

/// Bits of `uccx_deal_params_t.mask`. They exclude each other.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum uccx_deal_params_field {
    /// Selects `root`.
    UCCX_DEAL_PARAM_FIELD_ROOT = 1 << 0,
    /// Selects `owners`.
    UCCX_DEAL_PARAM_FIELD_OWNERS = 1 << 1,
}

/// What to deal, and where the items are now.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_deal_params_t {
    /// Which optional fields are set: `uccx_deal_params_field` bits. The others are not read.
    pub mask: u64,
    /// How many items there are.
    pub n_items: u64,
    /// The length of each item, in elements of the collective's datatype.
    pub lengths: *const u64,
    /// A result of `uccx_pack_sequences`, or a run of its bins. Its arrays are only read.
    pub bins: uccx_bins_t,
    /// The size of the team.
    pub n_ranks: u64,
    /// The rank whose transfers are asked for.
    pub rank: u64,
    /// Optional, for scatterv: the rank that holds all items. The default is 0.
    pub root: u64,
    /// Optional, for alltoallv: the rank that holds each item.
    pub owners: *const u64,
}

/// What one rank sends or receives. `counts` and `displacements` serve as those of a
/// `ucc_coll_buffer_info_v_t`, with `UCC_COLL_ARGS_FLAG_COUNT_64BIT` and
/// `UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_transfer_t {
    /// How many items the buffer holds.
    pub n_items: u64,
    /// How many elements it holds.
    pub n_elements: u64,
    /// The caller's array, as long as `lengths`. Its first `n_items` are the items in the buffer,
    /// which lie end to end: by peer, and for each peer in the order of the bins.
    pub order: *mut u64,
    /// The caller's array of `n_ranks`: the elements for, or from, each peer.
    pub counts: *mut ucc_count_t,
    /// The caller's array of `n_ranks`: where they start in the buffer.
    pub displacements: *mut ucc_aint_t,
}

/// On which side of a layer a stage ends.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum uccx_split_kind_t {
    /// Before the layer.
    UCCX_SPLIT_BEGINNING = 0,
    /// After the layer and its children.
    UCCX_SPLIT_END = 1,
}

/// A boundary between two stages.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_split_point_t {
    /// The name of a layer.
    pub name: *const c_char,
    /// The side of it.
    pub kind: Raw<uccx_split_kind_t>,
}

/// Bits of `uccx_split_params_t.mask`. Two or more stages need exactly one of the first three.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum uccx_split_params_field {
    /// Selects `n_points` and `points`.
    UCCX_SPLIT_PARAM_FIELD_POINTS = 1 << 0,
    /// Selects `n_prefixes` and `prefixes`.
    UCCX_SPLIT_PARAM_FIELD_PREFIXES = 1 << 1,
    /// Selects `costs`.
    UCCX_SPLIT_PARAM_FIELD_COSTS = 1 << 2,
    /// Selects `n_globals` and `globals`.
    UCCX_SPLIT_PARAM_FIELD_GLOBALS = 1 << 3,
}

/// A model, and how to split it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_split_params_t {
    /// Which optional fields are set: `uccx_split_params_field` bits. The others are not read.
    pub mask: u64,
    /// How many layers there are.
    pub n_layers: u64,
    /// Their distinct names, as dotted paths in pre-order: "L", "L.0", "L.0.mlp", "L.1".
    pub names: *const *const c_char,
    /// How many stages to make.
    pub n_stages: u64,
    /// Optional: how many `points` there are, which must be `n_stages - 1`.
    pub n_points: u64,
    /// Optional: the boundaries, in any order.
    pub points: *const uccx_split_point_t,
    /// Optional: how many `prefixes` there are.
    pub n_prefixes: u64,
    /// Optional: the layers called PREFIX.DIGITS are shared out evenly, and earlier stages get
    /// the remainder. A prefix that has no such layers stands for the layer of its own name.
    pub prefixes: *const *const c_char,
    /// Optional: each layer's cost without its children's, finite and not negative. The heaviest
    /// stage becomes as light as possible.
    pub costs: *const f64,
    /// Optional: how many `globals` there are.
    pub n_globals: u64,
    /// Optional: the names of the layers whose output all stages need.
    pub globals: *const *const c_char,
}

/// What to place.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct uccx_place_params_t {
    /// Which optional fields are set. There are none, so it is 0.
    pub mask: u64,
    /// The ranks to place the stages on.
    pub team: ucc_team_h,
    /// The length of each pipeline, which divides the size of the team.
    pub n_stages: u64,
}

/// The calling rank's place among the pipelines. Each map is ready for `ucc_team_create_post` on
/// the team's context, and points into the array of its name.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct uccx_placement_t {
    /// The caller's array of `n_stages`: the context endpoint of each stage of this pipeline.
    pub pipeline_eps: *mut u64,
    /// The caller's array of the team's size / `n_stages`: that of this stage in each pipeline.
    pub data_parallel_eps: *mut u64,
    /// This rank's stage, which is its `ep` in the pipeline team.
    pub stage: u64,
    /// The number of its pipeline, which is its `ep` in the data-parallel team.
    pub replica: u64,
    /// How many stage boundaries cross hosts, in all pipelines together.
    pub n_crossings: u64,
    /// The members of the pipeline team.
    pub pipeline_map: ucc_ep_map_t,
    /// The members of the data-parallel team.
    pub data_parallel_map: ucc_ep_map_t,
}

bits!(uccx_pack_flags, uccx_pack_params_field, uccx_deal_params_field, uccx_split_params_field);
checked!(uccx_pack_algorithm_t, uccx_split_kind_t);
