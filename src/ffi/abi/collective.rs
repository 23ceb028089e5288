//! The arguments of a collective.

use super::*;

pub use ucc_coll_args_field::*;
pub use ucc_coll_args_flags_t::*;
pub use ucc_coll_args_hints_t::*;
pub use ucc_coll_type_t::*;
pub use ucc_error_type_t::*;
pub use ucc_memory_type_t::*;

/// The collectives. Each is one bit, so that a mask can hold a set of them.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_coll_type_t {
    /// Every rank gets every rank's block.
    UCC_COLL_TYPE_ALLGATHER = 1 << 0,
    /// Allgather, with a length and a place for each block.
    UCC_COLL_TYPE_ALLGATHERV = 1 << 1,
    /// Every rank gets the reduction of all ranks' vectors.
    UCC_COLL_TYPE_ALLREDUCE = 1 << 2,
    /// Every rank sends a block of its own to each rank.
    UCC_COLL_TYPE_ALLTOALL = 1 << 3,
    /// Alltoall, with a length and a place for each block.
    UCC_COLL_TYPE_ALLTOALLV = 1 << 4,
    /// No rank finishes before all have posted.
    UCC_COLL_TYPE_BARRIER = 1 << 5,
    /// Every rank gets the root's vector. All ranks describe their buffer in `src`.
    UCC_COLL_TYPE_BCAST = 1 << 6,
    /// The root does not finish before all have posted.
    UCC_COLL_TYPE_FANIN = 1 << 7,
    /// No rank finishes before the root has posted.
    UCC_COLL_TYPE_FANOUT = 1 << 8,
    /// The root gets every rank's block.
    UCC_COLL_TYPE_GATHER = 1 << 9,
    /// Gather, with a length and a place for each block.
    UCC_COLL_TYPE_GATHERV = 1 << 10,
    /// The root gets the reduction of all ranks' vectors.
    UCC_COLL_TYPE_REDUCE = 1 << 11,
    /// Each rank gets its block of the reduction of all ranks' vectors.
    UCC_COLL_TYPE_REDUCE_SCATTER = 1 << 12,
    /// Reduce-scatter, with a length for each block.
    UCC_COLL_TYPE_REDUCE_SCATTERV = 1 << 13,
    /// Each rank gets its block of the root's vector.
    UCC_COLL_TYPE_SCATTER = 1 << 14,
    /// Scatter, with a length and a place for each block.
    UCC_COLL_TYPE_SCATTERV = 1 << 15,
    /// One more than the last collective.
    UCC_COLL_TYPE_LAST = (1 << 15) + 1,
}

/// Where a buffer lives.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_memory_type_t {
    /// Ordinary memory.
    UCC_MEMORY_TYPE_HOST = 0,
    /// On a CUDA device.
    UCC_MEMORY_TYPE_CUDA = 1,
    /// In CUDA managed memory.
    UCC_MEMORY_TYPE_CUDA_MANAGED = 2,
    /// On a ROCm device.
    UCC_MEMORY_TYPE_ROCM = 3,
    /// In ROCm managed memory.
    UCC_MEMORY_TYPE_ROCM_MANAGED = 4,
    /// The library is to find out.
    UCC_MEMORY_TYPE_UNKNOWN = 5,
    /// How many known places there are.
    #[cfg(false)]
    UCC_MEMORY_TYPE_LAST = UCC_MEMORY_TYPE_UNKNOWN,
}

/// How many known places there are.
/// cbindgen:ignore
pub const UCC_MEMORY_TYPE_LAST: ucc_memory_type_t = UCC_MEMORY_TYPE_UNKNOWN;

/// Bits of `ucc_coll_args_t.flags`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_coll_args_flags_t {
    /// The rank's input is in `dst` and `src` is not read. At the root of a scatter, the root's
    /// block stays in `src` and `dst` is not read.
    UCC_COLL_ARGS_FLAG_IN_PLACE = 1 << 0,
    /// The request may be posted again each time it has completed.
    UCC_COLL_ARGS_FLAG_PERSISTENT = 1 << 1,
    /// `counts` arrays have 64-bit entries. Otherwise they have 32-bit ones.
    UCC_COLL_ARGS_FLAG_COUNT_64BIT = 1 << 2,
    /// `displacements` arrays have 64-bit entries. Otherwise they have 32-bit ones.
    UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT = 1 << 3,
    /// The blocks of `src` have no gaps between them.
    UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER = 1 << 4,
    /// The blocks of `dst` have no gaps between them.
    UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER = 1 << 5,
    /// `timeout` is set.
    UCC_COLL_ARGS_FLAG_TIMEOUT = 1 << 6,
    /// The buffers lie in mapped segments.
    UCC_COLL_ARGS_FLAG_MEM_MAPPED_BUFFERS = 1 << 7,
    /// `src_memh` holds `global_memh`.
    UCC_COLL_ARGS_FLAG_SRC_MEMH_GLOBAL = 1 << 8,
    /// `dst_memh` holds `global_memh`.
    UCC_COLL_ARGS_FLAG_DST_MEMH_GLOBAL = 1 << 9,
}

/// More bits of `ucc_coll_args_t.flags`, which never change a result.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_coll_args_hints_t {
    /// Prefer to leave the CPU free.
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_CPU = 1 << 24,
    /// Prefer to leave the GPU free.
    UCC_COLL_ARGS_HINT_OPTIMIZE_OVERLAP_GPU = 1 << 25,
    /// Prefer to finish soon.
    UCC_COLL_ARGS_HINT_OPTIMIZE_LATENCY = 1 << 26,
    /// The same as `UCC_COLL_ARGS_FLAG_CONTIG_SRC_BUFFER`.
    UCC_COLL_ARGS_HINT_CONTIG_SRC_BUFFER = 1 << 4,
    /// The same as `UCC_COLL_ARGS_FLAG_CONTIG_DST_BUFFER`.
    UCC_COLL_ARGS_HINT_CONTIG_DST_BUFFER = 1 << 5,
}

/// A buffer of adjacent elements.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_coll_buffer_info_t {
    /// The first element.
    pub buffer: *mut c_void,
    /// How many elements it holds, over all ranks' blocks if it has one for each.
    pub count: ucc_count_t,
    /// The type of the elements.
    pub datatype: ucc_datatype_t,
    /// Where the buffer lives.
    pub mem_type: Raw<ucc_memory_type_t>,
}

/// A buffer with a block for each rank. Both arrays are copied at init.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ucc_coll_buffer_info_v_t {
    /// What displacements count from. It may be NULL, which makes them addresses.
    pub buffer: *mut c_void,
    /// The elements in each block. See `UCC_COLL_ARGS_FLAG_COUNT_64BIT`.
    pub counts: *mut ucc_count_t,
    /// Where each block starts, in elements. See `UCC_COLL_ARGS_FLAG_DISPLACEMENTS_64BIT`.
    pub displacements: *mut ucc_aint_t,
    /// The type of the elements.
    pub datatype: ucc_datatype_t,
    /// Where the buffer lives.
    pub mem_type: Raw<ucc_memory_type_t>,
}

/// Which ranks should learn of an error.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, TryFromBytes)]
pub enum ucc_error_type_t {
    /// The rank that met it.
    UCC_ERR_TYPE_LOCAL = 0,
    /// All ranks.
    UCC_ERR_TYPE_GLOBAL = 1,
}

/// One side of a collective.
#[repr(C)]
#[derive(Clone, Copy)]
pub union CollBuffer {
    /// For one block, or equal blocks.
    pub info: ucc_coll_buffer_info_t,
    /// For the side of a v-collective that has a block for each rank.
    pub info_v: ucc_coll_buffer_info_v_t,
}

/// The team ranks `start + i * stride`, for `i` below `size`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct ActiveSet {
    /// The first member's team rank.
    pub start: u64,
    /// The step to the next member, which may be negative.
    pub stride: i64,
    /// How many members there are.
    pub size: u64,
}

/// The mapped segments of one side of a collective.
#[repr(C)]
#[derive(Clone, Copy)]
pub union CollMemh {
    /// This rank's handle.
    pub local_memh: ucc_mem_map_mem_h,
    /// Every rank's handle.
    pub global_memh: *mut ucc_mem_map_mem_h,
}

/// Bits of `ucc_coll_args_t.mask`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ucc_coll_args_field {
    /// Selects `flags`.
    UCC_COLL_ARGS_FIELD_FLAGS = 1 << 0,
    /// Selects `tag`.
    UCC_COLL_ARGS_FIELD_TAG = 1 << 1,
    /// Selects `cb`.
    UCC_COLL_ARGS_FIELD_CB = 1 << 2,
    /// Selects `global_work_buffer`.
    UCC_COLL_ARGS_FIELD_GLOBAL_WORK_BUFFER = 1 << 3,
    /// Selects `active_set`.
    UCC_COLL_ARGS_FIELD_ACTIVE_SET = 1 << 4,
    /// Selects `src_memh`.
    UCC_COLL_ARGS_FIELD_MEM_MAP_SRC_MEMH = 1 << 5,
    /// Selects `dst_memh`.
    UCC_COLL_ARGS_FIELD_MEM_MAP_DST_MEMH = 1 << 6,
}

/// A collective, as one rank sees it. Fields that the collective does not use are not read.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ucc_coll_args_t {
    /// Which optional fields are set: `ucc_coll_args_field` bits.
    pub mask: u64,
    /// Which collective.
    pub coll_type: Raw<ucc_coll_type_t>,
    /// The input.
    pub src: CollBuffer,
    /// The output.
    pub dst: CollBuffer,
    /// How a reduction combines elements.
    pub op: Raw<ucc_reduction_op_t>,
    /// `ucc_coll_args_flags_t` and `ucc_coll_args_hints_t` bits.
    pub flags: u64,
    /// The team rank of the root.
    pub root: u64,
    /// Not read.
    pub error_type: Raw<ucc_error_type_t>,
    /// Matches this collective among the ranks, in place of the order of inits.
    pub tag: ucc_coll_id_t,
    /// Mapped scratch memory on offer.
    pub global_work_buffer: *mut c_void,
    /// What to call when the collective ends.
    pub cb: ucc_coll_callback_t,
    /// Seconds from the post until the request fails with `UCC_ERR_TIMED_OUT`.
    pub timeout: f64,
    /// The only ranks that take part in, and call, a broadcast.
    pub active_set: ActiveSet,
    /// The mapped segments of the input.
    pub src_memh: CollMemh,
    /// The mapped segments of the output.
    pub dst_memh: CollMemh,
}

bits!(ucc_coll_type_t, ucc_coll_args_flags_t, ucc_coll_args_hints_t, ucc_coll_args_field);
zeroed!(CollBuffer, CollMemh);
checked!(ucc_coll_type_t, ucc_memory_type_t, ucc_error_type_t);
